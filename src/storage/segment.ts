import { baseOffsetOf, endOffsetOf } from '../model/batch-header.ts';
import { invariant } from '../model/invariant.ts';
import type { EpochStart } from '../model/log.ts';
import { Unfinished } from './disk-lanes.ts';
import type { LogFiles } from './log-files.ts';
import {
  EMPTY_INDEX,
  INDEX_INTERVAL_BYTES,
  SegmentIndex,
  timestampAt,
  type IndexEntries,
  type IndexRecord,
  type OffsetEntries,
  type Peak,
} from './segment-index.ts';
import { scanSegment, type Run, type ScanStart } from './segment-scan.ts';
import { damaged } from './storage-failure.ts';

const MIN_WINDOW_BYTES = 64 * 1024;
const SCAN_WINDOW_BYTES = 256 * 1024;
const MAX_WINDOW_BYTES = 4 * 1024 * 1024;
const MAX_BOOKMARKS = 32;

/** The log's writes wait while this much of a segment is read to rebuild its indexes. */
const REBUILD_STEP_BYTES = 8 * 1024 * 1024;

/** Earlier than any int64, and unlike -Infinity it can be written as JSON. */
const NO_PEAK: Peak = { timestampMs: -(2 ** 64), offset: -1 };

export interface SegmentRecord {
  readonly baseOffset: number;
  readonly endOffset: number;
  readonly bytes: number;
  readonly createdMs: number;
  readonly peak: Peak;
  readonly index: IndexRecord;
}

/** What a segment needs of its log. */
export interface SegmentHome {
  readonly files: LogFiles;
  readonly epochs: readonly EpochStart[];
  indexRebuilt(path: string): void;
}

/** New indexes, which cover the segment up to `next`. */
interface Rebuild {
  readonly index: SegmentIndex;
  peak: Peak;
  next: ScanStart;
}

export const isSegmentFileName = (name: string) => /^\d{20}\.(log|index|timeindex)$/.test(name);

function higher(peak: Peak, batch: Buffer): Peak {
  const timestampMs = timestampAt(batch);
  return timestampMs > peak.timestampMs ? { timestampMs, offset: endOffsetOf(batch) - 1 } : peak;
}

/** One `.log` file and its indexes. Ranges of offsets are half-open, and lie within the segment. */
export class Segment {
  readonly baseOffset: number;
  readonly createdMs: number;
  readonly #home: SegmentHome;
  readonly #stem: string;
  #endOffset: number;
  #bytes: number;
  #peakTimestampMs: number;
  #peakOffset: number;
  #index: SegmentIndex;
  #rebuild: Rebuild | undefined;
  /** Positions where recent reads ended, by offset, so that a reader who goes on needs no index. */
  #bookmarks: Map<number, number> | undefined;

  static async create(home: SegmentHome, baseOffset: number, createdMs: number): Promise<Segment> {
    const empty = { endOffset: baseOffset, bytes: 0, peak: NO_PEAK, index: EMPTY_INDEX };
    const segment = new Segment(home, { baseOffset, createdMs, ...empty });
    await home.files.create(segment.#logName);
    return segment;
  }

  constructor(home: SegmentHome, record: SegmentRecord) {
    this.baseOffset = record.baseOffset;
    this.createdMs = record.createdMs;
    this.#home = home;
    this.#stem = String(record.baseOffset).padStart(20, '0');
    this.#endOffset = record.endOffset;
    this.#bytes = record.bytes;
    this.#peakTimestampMs = record.peak.timestampMs;
    this.#peakOffset = record.peak.offset;
    this.#index = new SegmentIndex(home.files, this.#stem, record.baseOffset, record.index);
  }

  get endOffset(): number {
    return this.#endOffset;
  }

  get bytes(): number {
    return this.#bytes;
  }

  get index(): SegmentIndex {
    return this.#index;
  }

  get fileNames(): string[] {
    return [this.#logName, `${this.#stem}.index`, `${this.#stem}.timeindex`];
  }

  get record(): SegmentRecord {
    const { baseOffset, endOffset, bytes, createdMs } = this;
    return { baseOffset, endOffset, bytes, createdMs, peak: this.#peak, index: this.#index.record };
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

  async write(pieces: readonly Buffer[]): Promise<void> {
    const byteCount = pieces.reduce((sum, piece) => sum + piece.length, 0);
    if (byteCount > 0) await this.#home.files.write(this.#logName, this.#bytes - byteCount, pieces);
  }

  seal(): void {
    this.#index.seal(this.#peak);
  }

  /** Reads nothing from `endOffset` on: an attempt that a crash cut short may have replaced it. */
  async truncate(endOffset: number): Promise<void> {
    this.#endOffset = endOffset;
    this.#bookmarks = undefined;
    this.#rebuild = undefined;
    const { offsets, times } = await this.#entries(Infinity);
    const kept = { offsets: offsets.before(endOffset), times: times.before(endOffset) };
    const { peak, position } = await this.#measure(kept, endOffset);
    this.#index.keep(kept);
    this.#bytes = position;
    this.#peakTimestampMs = peak.timestampMs;
    this.#peakOffset = peak.offset;
    await this.#home.files.truncate(this.#logName, position);
  }

  /** Holds the file to the checkpoint. What lies past that was never synced; the journal has it. */
  async restoreSize(): Promise<void> {
    const { files } = this.#home;
    const size = await files.size(this.#logName);
    if (size === undefined || size < this.#bytes) {
      const problem = size === undefined ? 'is missing' : `has ${size} of ${this.#bytes} bytes`;
      const offsets = `offsets ${this.baseOffset} to ${this.#endOffset - 1}`;
      throw damaged(files.pathOf(this.#logName), `${problem}; it held the synced ${offsets}`);
    }
    if (size > this.#bytes) await files.truncate(this.#logName, this.#bytes);
  }

  async read(offset: number, endOffset: number, maxBytes: number): Promise<Buffer[]> {
    const wantedBytes = Math.max(maxBytes + INDEX_INTERVAL_BYTES, MIN_WINDOW_BYTES);
    const windowBytes = Math.min(wantedBytes, MAX_WINDOW_BYTES);
    for await (const run of this.#scan(await this.#seek(offset), endOffset, windowBytes)) {
      const found: Buffer[] = [];
      let { position } = run;
      let bytesLeft = maxBytes;
      for (const batch of run.batches) {
        if (endOffsetOf(batch) > offset) {
          bytesLeft -= batch.length;
          if (bytesLeft < 0 && found.length > 0) break;
          found.push(batch);
        }
        position += batch.length;
      }
      if (found.length > 0) {
        this.#bookmark(endOffsetOf(found.at(-1)!), position);
        return found;
      }
    }
    return [];
  }

  async findByTimestamp(
    timestampMs: number,
    startOffset: number,
    endOffset: number,
  ): Promise<Buffer | undefined> {
    if (this.#peakTimestampMs < timestampMs) return undefined;
    const { offsets, times } = await this.#entries();
    const bound = Math.max(times.boundFor(timestampMs), startOffset);
    const start = this.#startAt(offsets, Math.min(bound, endOffset));
    for await (const { batches } of this.#scan(start, endOffset, MIN_WINDOW_BYTES)) {
      const found = batches.find(
        (batch) => baseOffsetOf(batch) >= startOffset && timestampAt(batch) >= timestampMs,
      );
      if (found) return found;
    }
    return undefined;
  }

  async latestTimestamp(startOffset: number, endOffset: number): Promise<number> {
    let peak = this.#peak;
    if (peak.offset >= endOffset)
      ({ peak } = await this.#measure(await this.#entries(), endOffset));
    if (peak.offset >= startOffset) return peak.timestampMs;

    // The indexes know only of the peak, and that has been trimmed away.
    peak = NO_PEAK;
    for await (const { batches } of this.#scan(await this.#seek(startOffset), endOffset)) {
      peak = batches.filter((batch) => baseOffsetOf(batch) >= startOffset).reduce(higher, peak);
    }
    return peak.timestampMs;
  }

  get #logName(): string {
    return `${this.#stem}.log`;
  }

  get #peak(): Peak {
    return { timestampMs: this.#peakTimestampMs, offset: this.#peakOffset };
  }

  get #first(): ScanStart {
    return { position: 0, baseOffset: this.baseOffset };
  }

  /** The peak of the batches before `endOffset`, and where they end. */
  async #measure({ offsets, times }: IndexEntries, endOffset: number) {
    const indexedPeak = times.before(endOffset).last;
    let peak = indexedPeak ?? NO_PEAK;
    let position = 0;
    const start = indexedPeak ? this.#startAt(offsets, endOffset) : this.#first;
    for await (const run of this.#scan(start, endOffset)) {
      invariant(endOffsetOf(run.batches.at(-1)!) <= endOffset, 'a range ends between batches');
      peak = run.batches.reduce(higher, peak);
      position = run.batches.reduce((sum, batch) => sum + batch.length, run.position);
    }
    return { peak, position };
  }

  #scan(start: ScanStart, endOffset: number, windowBytes = SCAN_WINDOW_BYTES): AsyncGenerator<Run> {
    const { files, epochs } = this.#home;
    const name = this.#logName;
    return scanSegment({ files, name, bytes: this.#bytes, epochs, start, endOffset, windowBytes });
  }

  async #seek(offset: number): Promise<ScanStart> {
    const position = offset === this.baseOffset ? 0 : this.#bookmarks?.get(offset);
    if (position !== undefined) return { position, baseOffset: offset };
    return this.#startAt((await this.#entries()).offsets, offset + 1);
  }

  /** The last indexed batch that ends at or before `endOffset`. */
  #startAt(offsets: OffsetEntries, endOffset: number): ScanStart {
    return offsets.before(endOffset).last ?? this.#first;
  }

  #bookmark(offset: number, position: number): void {
    if (offset === this.#endOffset && position === this.#bytes) {
      this.#bookmarks = undefined;
      return;
    }
    const bookmarks = (this.#bookmarks ??= new Map<number, number>());
    bookmarks.set(offset, position);
    if (bookmarks.size > MAX_BOOKMARKS) bookmarks.delete(bookmarks.keys().next().value!);
  }

  /** Rebuilds damaged indexes, and throws `Unfinished` after each `stepBytes` of that. */
  async #entries(stepBytes = REBUILD_STEP_BYTES): Promise<IndexEntries> {
    const loaded = this.#rebuild ? undefined : await this.#index.load();
    if (loaded) return loaded;

    const { files } = this.#home;
    const rebuild = (this.#rebuild ??= {
      index: new SegmentIndex(files, this.#stem, this.baseOffset, EMPTY_INDEX),
      peak: NO_PEAK,
      next: this.#first,
    });
    const pausePosition = rebuild.next.position + stepBytes;
    for await (const { batches } of this.#scan(rebuild.next, this.#endOffset)) {
      for (const batch of batches) {
        const { position } = rebuild.next;
        const peak = (rebuild.peak = higher(rebuild.peak, batch));
        rebuild.index.add(position, endOffsetOf(batch) - 1, peak.timestampMs, peak.offset);
        rebuild.next = { position: position + batch.length, baseOffset: endOffsetOf(batch) };
      }
      if (rebuild.next.position >= pausePosition) throw new Unfinished();
    }
    rebuild.index.seal(rebuild.peak);
    this.#index = rebuild.index;
    this.#rebuild = undefined;
    this.#home.indexRebuilt(files.pathOf(this.#logName));
    return (await rebuild.index.load())!;
  }
}
