/**
 * A segment's `.index` and `.timeindex`, in Kafka's layouts.
 *
 * Wherever there is an offset entry, the last time entry up to it holds the latest timestamp so
 * far. Nothing else is assumed, so entries that a crash takes from memory only leave a wider gap.
 */
import { batchField, endOffsetOf, readInt64, writeInt64 } from '../model/batch-header.ts';
import { countWhile } from '../model/binary-search.ts';
import { IndexFile, type IndexFileRecord } from './index-file.ts';
import type { LogFiles } from './log-files.ts';

export const INDEX_INTERVAL_BYTES = 4096;

/** Entries wait in memory until they cover this much of the segment. */
const WRITE_INTERVAL_BYTES = 2 * 1024 * 1024;

/** Or this much, where an acknowledgement waits for the write. It bounds the gap that a crash leaves. */
const URGENT_WRITE_INTERVAL_BYTES = 8 * 1024 * 1024;

const OFFSET_ENTRY_BYTES = 8;
const TIME_ENTRY_BYTES = 12;

/** Kafka's "no timestamp". Only later ones are indexed. */
const NO_TIMESTAMP = -1;

/** The latest timestamp in the batch at `at`, kept within what a number holds exactly. */
export const timestampAt = (bytes: Buffer, at = 0): number =>
  Math.min(readInt64(bytes, at + batchField.maxTimestamp), Number.MAX_SAFE_INTEGER);

/** The latest timestamp of some batches, and the last offset of the first one that has it. */
export interface Peak {
  readonly timestampMs: number;
  readonly offset: number;
}

/** Earlier than any int64, and unlike -Infinity it can be written as JSON. */
export const NO_PEAK: Peak = { timestampMs: -(2 ** 64), offset: -1 };

export function higher(peak: Peak, batch: Buffer): Peak {
  const timestampMs = timestampAt(batch);
  return timestampMs > peak.timestampMs ? { timestampMs, offset: endOffsetOf(batch) - 1 } : peak;
}

export interface IndexedBatch {
  readonly position: number;
  readonly lastOffset: number;
}

export interface IndexRecord {
  readonly offsets: IndexFileRecord;
  readonly times: IndexFileRecord;
  /** Of the last entries that were written. */
  readonly position: number;
  readonly timestampMs: number;
}

export const EMPTY_INDEX: IndexRecord = {
  offsets: [0, 0],
  times: [0, 0],
  position: 0,
  timestampMs: NO_TIMESTAMP,
};

/** No files match it, so the indexes are rebuilt when they are first needed. */
export const LOST_INDEX: IndexRecord = { ...EMPTY_INDEX, offsets: [1, 0] };

/** The entries of an `.index`, read for one lookup. */
export class OffsetEntries {
  readonly bytes: Buffer;
  readonly #baseOffset: number;

  constructor(bytes: Buffer, baseOffset: number) {
    this.bytes = bytes;
    this.#baseOffset = baseOffset;
  }

  get last(): IndexedBatch | undefined {
    const [last] = this.backwards();
    return last;
  }

  /** The last entry, and then earlier ones in strides that double. */
  *backwards(): Generator<IndexedBatch> {
    for (let back = OFFSET_ENTRY_BYTES; back <= this.bytes.length; back *= 2) {
      const at = this.bytes.length - back;
      yield { lastOffset: this.#offsetAt(at), position: this.bytes.readInt32BE(at + 4) };
    }
  }

  before(offset: number): OffsetEntries {
    const isBefore = (index: number) => this.#offsetAt(index * OFFSET_ENTRY_BYTES) < offset;
    const count = countWhile(this.bytes.length / OFFSET_ENTRY_BYTES, isBefore);
    return new OffsetEntries(this.bytes.subarray(0, count * OFFSET_ENTRY_BYTES), this.#baseOffset);
  }

  #offsetAt(at: number): number {
    return this.#baseOffset + this.bytes.readInt32BE(at);
  }
}

/** The entries of a `.timeindex`, read for one lookup. */
class TimeEntries {
  readonly bytes: Buffer;
  readonly #baseOffset: number;

  constructor(bytes: Buffer, baseOffset: number) {
    this.bytes = bytes;
    this.#baseOffset = baseOffset;
  }

  get last(): Peak | undefined {
    return this.bytes.length > 0 ? this.#at(this.#count - 1) : undefined;
  }

  before(offset: number): TimeEntries {
    const count = countWhile(this.#count, (index) => this.#at(index).offset < offset);
    return new TimeEntries(this.bytes.subarray(0, count * TIME_ENTRY_BYTES), this.#baseOffset);
  }

  /** No batch up to the last offset entry before the result has a timestamp this late. */
  boundFor(timestampMs: number): number {
    if (timestampMs <= NO_TIMESTAMP) return this.#baseOffset;
    const count = countWhile(this.#count, (index) => this.#at(index).timestampMs < timestampMs);
    return count < this.#count ? this.#at(count).offset : Infinity;
  }

  get #count(): number {
    return this.bytes.length / TIME_ENTRY_BYTES;
  }

  #at(index: number): Peak {
    const at = index * TIME_ENTRY_BYTES;
    const offset = this.#baseOffset + this.bytes.readInt32BE(at + 8);
    return { timestampMs: readInt64(this.bytes, at), offset };
  }
}

export interface IndexEntries {
  readonly offsets: OffsetEntries;
  readonly times: TimeEntries;
}

export class SegmentIndex {
  readonly #baseOffset: number;
  readonly #offsets: IndexFile;
  readonly #times: IndexFile;
  #written: IndexRecord;
  #lastPosition: number;
  #lastTimestampMs: number;
  #mustWrite = false;

  constructor(files: LogFiles, stem: string, baseOffset: number, record: IndexRecord) {
    this.#baseOffset = baseOffset;
    this.#offsets = new IndexFile(files, `${stem}.index`, record.offsets);
    this.#times = new IndexFile(files, `${stem}.timeindex`, record.times);
    this.#written = record;
    this.#lastPosition = record.position;
    this.#lastTimestampMs = record.timestampMs;
  }

  get record(): IndexRecord {
    return this.#written;
  }

  get hasUnwritten(): boolean {
    return this.#mustWrite || this.#lastPosition > this.#written.position;
  }

  isDue(isUrgent: boolean): boolean {
    const intervalBytes = isUrgent ? URGENT_WRITE_INTERVAL_BYTES : WRITE_INTERVAL_BYTES;
    return this.#mustWrite || this.#lastPosition - this.#written.position >= intervalBytes;
  }

  /** Takes each batch in turn, with the peak of the segment up to and including it. */
  add(position: number, lastOffset: number, peakTimestampMs: number, peakOffset: number): void {
    if (position - this.#lastPosition <= INDEX_INTERVAL_BYTES) return;
    const entries = this.#offsets.unwritten;
    const at = entries.extend(OFFSET_ENTRY_BYTES);
    entries.bytes.writeInt32BE(lastOffset - this.#baseOffset, at);
    entries.bytes.writeInt32BE(position, at + 4);
    this.#lastPosition = position;
    this.#addPeak(peakTimestampMs, peakOffset);
  }

  /** As in Kafka, the last time entry of a full segment is its latest timestamp. */
  seal(peak: Peak): void {
    this.#addPeak(peak.timestampMs, peak.offset);
    this.#mustWrite = true;
  }

  /** Undefined if either file is damaged: the entries of one hold only beside the other's. */
  async load(): Promise<IndexEntries | undefined> {
    const offsets = await this.#offsets.load();
    const times = await this.#times.load();
    if (!offsets || !times) return undefined;
    return {
      offsets: new OffsetEntries(offsets, this.#baseOffset),
      times: new TimeEntries(times, this.#baseOffset),
    };
  }

  keep({ offsets, times }: IndexEntries): void {
    this.#offsets.keep(offsets.bytes);
    this.#times.keep(times.bytes);
    this.#lastPosition = offsets.last?.position ?? 0;
    this.#lastTimestampMs = times.last?.timestampMs ?? NO_TIMESTAMP;
    this.#mustWrite = true;
  }

  async write(): Promise<void> {
    await this.#offsets.write();
    await this.#times.write();
    this.#written = {
      offsets: this.#offsets.record,
      times: this.#times.record,
      position: this.#lastPosition,
      timestampMs: this.#lastTimestampMs,
    };
    this.#mustWrite = false;
  }

  #addPeak(timestampMs: number, offset: number): void {
    if (timestampMs <= this.#lastTimestampMs) return;
    const entries = this.#times.unwritten;
    const at = entries.extend(TIME_ENTRY_BYTES);
    writeInt64(entries.bytes, timestampMs, at);
    entries.bytes.writeInt32BE(offset - this.#baseOffset, at + 8);
    this.#lastTimestampMs = timestampMs;
  }
}
