import { endOffsetOf } from '../model/batch-header.ts';
import type { EpochStart, OffsetRange } from '../model/log.ts';
import { Unfinished } from './disk-lanes.ts';
import type { LogFiles } from './log-files.ts';
import type { Hole, SegmentRecord } from './log-record.ts';
import {
  EMPTY_INDEX,
  higher,
  NO_PEAK,
  SegmentIndex,
  type IndexEntries,
  type OffsetEntries,
  type Peak,
} from './segment-index.ts';
import { scanSegment, type Boundary, type Run, type ScanStart } from './segment-scan.ts';

const SCAN_WINDOW_BYTES = 256 * 1024;

/** The log's writes wait while this much of a segment is read to rebuild its indexes. */
const REBUILD_STEP_BYTES = 2 * 1024 * 1024;

/** For this long after a write, the page cache is taken to have the segment's last page. */
const END_CACHED_MS = 60_000;

/** What a segment needs of its log. */
export interface SegmentHome {
  readonly files: LogFiles;
  readonly epochs: readonly EpochStart[];
  indexRebuilt(path: string): void;
  damageFound(path: string, range: OffsetRange): void;
}

export interface Bookmark {
  readonly position: number;
  /** The size of the batch before it, which is the best guess at those that follow. */
  readonly batchBytes: number;
  /** What has been read ahead from here. */
  ahead?: Run | undefined;
}

/** New indexes, which cover the segment up to `next`. */
interface Rebuild {
  readonly index: SegmentIndex;
  peak: Peak;
  next: Boundary;
}

export const stemOf = (baseOffset: number) => String(baseOffset).padStart(20, '0');

export const isSegmentFileName = (name: string) =>
  /^\d{20}\.(log|index|timeindex|[0-9a-f]{16}\.swap)$/.test(name);

export function emptySegment(baseOffset: number, nowMs: number): SegmentRecord {
  const empty = { bytes: 0, isSealed: false, peak: NO_PEAK, index: EMPTY_INDEX, holes: [] };
  return { baseOffset, endOffset: baseOffset, createdMs: nowMs, writtenMs: nowMs, ...empty };
}

/** One `.log` file and its indexes. Ranges of offsets are half-open, and lie within the segment. */
export class Segment {
  readonly baseOffset: number;
  readonly createdMs: number;
  /** False from when it changes until the journal is told. */
  isRecorded = true;
  /** Where recent reads ended, by offset, so that a reader who goes on needs no index. */
  bookmarks: Map<number, Bookmark> | undefined;
  readonly #home: SegmentHome;
  readonly #stem: string;
  #swapName: string | undefined;
  #endOffset: number;
  #bytes: number;
  #writtenMs: number;
  /** The same, but only since the node started. */
  #endUsedMs = -Infinity;
  #isSealed: boolean;
  #peakTimestampMs: number;
  #peakOffset: number;
  #holes: readonly Hole[];
  #index: SegmentIndex;
  #rebuild: Rebuild | undefined;

  constructor(home: SegmentHome, record: SegmentRecord) {
    this.baseOffset = record.baseOffset;
    this.createdMs = record.createdMs;
    this.#home = home;
    this.#stem = stemOf(record.baseOffset);
    this.#swapName = record.swapName;
    this.#endOffset = record.endOffset;
    this.#bytes = record.bytes;
    this.#writtenMs = record.writtenMs;
    this.#isSealed = record.isSealed;
    this.#peakTimestampMs = record.peak.timestampMs;
    this.#peakOffset = record.peak.offset;
    this.#holes = record.holes;
    this.#index = new SegmentIndex(home.files, this.#stem, record.baseOffset, record.index);
  }

  get endOffset(): number {
    return this.#endOffset;
  }

  get bytes(): number {
    return this.#bytes;
  }

  /** A damaged one takes no more batches, so that it can be replaced whole. */
  get isSealed(): boolean {
    return this.#isSealed || this.#holes.length > 0;
  }

  get holes(): readonly Hole[] {
    return this.#holes;
  }

  get peak(): Peak {
    return { timestampMs: this.#peakTimestampMs, offset: this.#peakOffset };
  }

  get index(): SegmentIndex {
    return this.#index;
  }

  get logName(): string {
    return this.#swapName ?? `${this.#stem}.log`;
  }

  get path(): string {
    return this.#home.files.pathOf(this.logName);
  }

  get fileNames(): string[] {
    return [this.logName, `${this.#stem}.index`, `${this.#stem}.timeindex`];
  }

  get first(): Boundary {
    return { position: 0, baseOffset: this.baseOffset };
  }

  get record(): SegmentRecord {
    const { baseOffset, endOffset, bytes, createdMs, isSealed, peak, holes } = this;
    const files = { index: this.#index.record, holes, swapName: this.#swapName };
    const writtenMs = this.#writtenMs;
    return { baseOffset, endOffset, bytes, createdMs, writtenMs, isSealed, peak, ...files };
  }

  /** Accounts for one more batch, whose bytes the next `write` brings. */
  add(byteCount: number, endOffset: number, timestampMs: number): void {
    if (timestampMs > this.#peakTimestampMs) {
      this.#peakTimestampMs = timestampMs;
      this.#peakOffset = endOffset - 1;
    }
    this.#index.add(this.#bytes, endOffset - 1, this.#peakTimestampMs, this.#peakOffset);
    this.#bytes += byteCount;
    this.#endOffset = endOffset;
  }

  /** Accounts for batches up to this offset that are not to be had. */
  skipTo(endOffset: number): void {
    const place = { position: this.#bytes, endPosition: this.#bytes };
    this.#holes = [...this.#holes, { baseOffset: this.#endOffset, endOffset, ...place }];
    this.#endOffset = endOffset;
    this.isRecorded = false;
  }

  async write(pieces: readonly Buffer[], nowMs: number, isUrgent = false): Promise<void> {
    const byteCount = pieces.reduce((sum, piece) => sum + piece.length, 0);
    if (byteCount === 0) return;
    this.#writtenMs = this.#endUsedMs = nowMs;
    this.isRecorded = false;
    const write = isUrgent ? 'appendDurably' : 'write';
    await this.#home.files[write](this.logName, this.#bytes - byteCount, pieces);
  }

  async writeIndex(): Promise<void> {
    this.isRecorded = false;
    await this.#index.write();
  }

  seal(): void {
    if (this.#isSealed) return;
    this.#isSealed = true;
    this.isRecorded = false;
    this.#index.seal(this.peak);
  }

  /** Once no durable record has any other use for that name. Says whether it had another. */
  async takeOwnName(): Promise<boolean> {
    if (!this.#swapName) return false;
    await this.#home.files.rename(this.#swapName, `${this.#stem}.log`);
    this.#swapName = undefined;
    this.isRecorded = false;
    return true;
  }

  /** Trusts nothing from `endOffset` on: an attempt that a crash cut short may have replaced it. */
  async truncate(endOffset: number): Promise<void> {
    this.#endOffset = endOffset;
    this.#holes = this.#holes
      .filter((hole) => hole.baseOffset < endOffset)
      .map((hole) => ({ ...hole, endOffset: Math.min(hole.endOffset, endOffset) }));
    this.bookmarks = this.#rebuild = undefined;
    this.#isSealed = this.isRecorded = false;
    const { offsets, times } = await this.entries(Infinity);
    const kept = { offsets: offsets.before(endOffset), times: times.before(endOffset) };
    const { peak, position } = await this.measure(kept, endOffset);
    this.#index.keep(kept);
    this.#bytes = position;
    this.#endUsedMs = -Infinity;
    this.#peakTimestampMs = peak.timestampMs;
    this.#peakOffset = peak.offset;
    await this.#home.files.truncate(this.logName, position);
  }

  /**
   * Holds the file to its record. What lies past that was never acknowledged, or the journal has it.
   * Known holes are looked at again, since someone may have put a good file back.
   */
  async recover(): Promise<void> {
    const { files } = this.#home;
    const size = (await files.size(this.logName)) ?? 0;
    if (size > this.#bytes) await files.truncate(this.logName, this.#bytes);
    for (const hole of this.#holes) {
      this.#isSealed = true;
      this.#holes = this.#holes.filter((other) => other !== hole);
      await this.verify([hole], hole.endOffset);
    }
    if (size < this.#bytes) await this.#verifyEnd();
  }

  /** Before an append. A bad sector where it would begin seals the segment, even if it held only zeros. */
  async checkEnd(nowMs: number): Promise<void> {
    if (this.isSealed || nowMs - this.#endUsedMs < END_CACHED_MS) return;
    if (!(await this.#home.files.isBadAt(this.logName, this.#bytes))) return;
    await this.#verifyEnd();
    this.seal();
  }

  async #verifyEnd(): Promise<void> {
    const loaded = await this.#index.load();
    const starts = loaded ? this.startsBefore(loaded.offsets, Infinity) : [this.first];
    await this.verify(starts, this.#endOffset);
  }

  /** Reads a range only to find its holes. */
  async verify(starts: Iterable<ScanStart>, endOffset: number): Promise<void> {
    for await (const _ of this.scan(starts, endOffset));
  }

  /** Takes note of the damage that it meets. */
  async *scan(
    starts: Iterable<ScanStart>,
    endOffset: number,
    windowBytes = SCAN_WINDOW_BYTES,
  ): AsyncGenerator<Run> {
    const { files, epochs } = this.#home;
    const end = { position: this.#bytes, baseOffset: this.#endOffset };
    const file = { files, name: this.logName, end, epochs, holes: this.#holes, index: this.#index };
    for await (const run of scanSegment(file, starts, endOffset, windowBytes)) {
      const { hole } = run;
      if (hole && !this.#holes.includes(hole)) {
        this.#holes = [...this.#holes, hole].sort((a, b) => a.baseOffset - b.baseOffset);
        this.isRecorded = false;
        this.#home.damageFound(this.path, hole);
      }
      yield run;
    }
  }

  /** From the last indexed batch that ends at or before `endOffset`, back to the first batch. */
  *startsBefore(offsets: OffsetEntries, endOffset: number): Generator<ScanStart> {
    yield* offsets.before(endOffset).backwards();
    yield this.first;
  }

  /** The peak of the batches before `endOffset`, and where they end. */
  async measure({ offsets, times }: IndexEntries, endOffset: number) {
    const indexedPeak = times.before(endOffset).last;
    let peak = indexedPeak ?? NO_PEAK;
    let position = 0;
    const starts = indexedPeak ? this.startsBefore(offsets, endOffset) : [this.first];
    for await (const run of this.scan(starts, endOffset)) {
      peak = run.batches.reduce(higher, peak);
      position = run.batches.reduce((sum, batch) => sum + batch.length, run.position);
    }
    return { peak, position };
  }

  /** Rebuilds damaged indexes, and throws `Unfinished` after each `stepBytes` of that. */
  async entries(stepBytes = REBUILD_STEP_BYTES): Promise<IndexEntries> {
    const loaded = this.#rebuild ? undefined : await this.#index.load();
    if (loaded) return loaded;

    const rebuild = (this.#rebuild ??= {
      index: new SegmentIndex(this.#home.files, this.#stem, this.baseOffset, EMPTY_INDEX),
      peak: NO_PEAK,
      next: this.first,
    });
    const pausePosition = rebuild.next.position + stepBytes;
    for await (const run of this.scan([rebuild.next], this.#endOffset)) {
      let { position } = run;
      for (const batch of run.batches) {
        const peak = (rebuild.peak = higher(rebuild.peak, batch));
        rebuild.index.add(position, endOffsetOf(batch) - 1, peak.timestampMs, peak.offset);
        position += batch.length;
        rebuild.next = { position, baseOffset: endOffsetOf(batch) };
      }
      if (rebuild.next.position >= pausePosition) throw new Unfinished();
    }
    rebuild.index.seal(rebuild.peak);
    this.#index = rebuild.index;
    this.#rebuild = undefined;
    this.#home.indexRebuilt(this.path);
    return (await rebuild.index.load())!;
  }
}
