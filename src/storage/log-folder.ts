import { batchField, declaredBytesAt, readInt64 } from '../model/batch-header.ts';
import type { EpochStart, LogName, SegmentLimits } from '../model/log.ts';
import type { Ports } from '../platform/ports.ts';
import { countWhile } from './binary-search.ts';
import type { LogFiles } from './log-files.ts';
import { timestampAt } from './segment-index.ts';
import { isSegmentFileName, Segment, type SegmentHome, type SegmentRecord } from './segment.ts';

const EPOCHS_FILE = 'leader-epoch-checkpoint';

/** An index entry holds its offset as an int32, relative to the segment's. */
const MAX_SEGMENT_OFFSETS = 2 ** 31;

export interface LogState {
  /** Stands for the name in the journal. A log that is deleted and opened again gets a new one. */
  readonly id: number;
  readonly name: LogName;
  readonly limits: SegmentLimits;
  readonly startOffset: number;
  readonly endOffset: number;
  readonly epochs: readonly EpochStart[];
}

/** A log's line in the checkpoint. */
export interface LogRecord extends LogState {
  readonly segments: readonly SegmentRecord[];
}

/** With the appended batches, what brings a log's files from one state to the next. */
export interface LogUpdate {
  readonly state: LogState;
  /** What the files hold from this offset on has been dropped. */
  readonly cutOffset: number;
}

/**
 * One log as its own files have it, some way behind the log in memory. Its methods run one at a
 * time, and only with changes that the journal has synced: replay makes good whatever a crash leaves
 * half done.
 */
export class LogFolder implements SegmentHome {
  readonly files: LogFiles;
  readonly #ports: Pick<Ports, 'clock' | 'logger'>;
  readonly #onIndexRebuilt: () => void;
  #state: LogState;
  #segments: Segment[];

  constructor(
    ports: Pick<Ports, 'clock' | 'logger'>,
    files: LogFiles,
    { segments, ...state }: LogRecord,
    onIndexRebuilt: () => void,
  ) {
    this.files = files;
    this.#ports = ports;
    this.#onIndexRebuilt = onIndexRebuilt;
    this.#state = state;
    this.#segments = segments.map((record) => new Segment(this, record));
  }

  get epochs(): readonly EpochStart[] {
    return this.#state.epochs;
  }

  get record(): LogRecord {
    return { ...this.#state, segments: this.#segments.map((segment) => segment.record) };
  }

  get hasUnwrittenIndex(): boolean {
    return this.#segments.some((segment) => segment.index.hasUnwritten);
  }

  indexRebuilt(path: string): void {
    this.#ports.logger.info('index.rebuilt', { path });
    this.#onIndexRebuilt();
  }

  /**
   * Checks the files against the checkpoint, but for those that the replayed changes drop or cut.
   * If there are such changes, it also removes the segments that an earlier attempt made of them.
   */
  async recover(replayed: LogUpdate | undefined): Promise<void> {
    const kept = replayed ? this.#survivors(replayed) : this.#segments;
    for (const segment of kept) {
      if (segment.endOffset <= (replayed?.cutOffset ?? Infinity)) await segment.restoreSize();
    }
    if (!replayed) return;
    this.files.distrustListing();
    const keptNames = new Set(kept.flatMap((segment) => segment.fileNames));
    for (const name of await this.files.list()) {
      if (isSegmentFileName(name) && !keptNames.has(name)) await this.files.remove(name);
    }
  }

  /** `runs` are whole batches that follow what is left after the cut. */
  async update(update: LogUpdate, runs: readonly Buffer[]): Promise<void> {
    const { state, cutOffset } = update;
    if (this.#segments.length === 0) await this.files.makeFolder();

    const kept = new Set(this.#survivors(update));
    for (const segment of this.#segments.filter((each) => !kept.has(each))) {
      for (const name of segment.fileNames) await this.files.remove(name);
    }
    this.#segments = [...kept];
    const last = this.#segments.at(-1);
    if (last && last.endOffset > cutOffset) await last.truncate(cutOffset);

    const hasNewEpochs = state.epochs !== this.#state.epochs;
    this.#state = state;
    await this.#append(runs);
    if (hasNewEpochs) await this.#writeEpochs();
    for (const { index } of this.#segments) if (index.isDue) await index.write();
  }

  async writeIndexes(): Promise<void> {
    for (const { index } of this.#segments) if (index.hasUnwritten) await index.write();
  }

  async discard(trashPath: string): Promise<void> {
    this.#segments = [];
    await this.files.discard(trashPath);
  }

  /** The reads find nothing where the log has been cut or trimmed since they were asked for. */
  async read(offset: number, endOffset: number, maxBytes: number): Promise<Buffer[]> {
    const segments = this.#segments;
    const segment =
      segments[countWhile(segments.length, (at) => segments[at]!.endOffset <= offset)];
    if (!segment || segment.baseOffset > offset) return [];
    return segment.read(offset, Math.min(endOffset, segment.endOffset), maxBytes);
  }

  async findByTimestamp(
    timestampMs: number,
    startOffset: number,
    endOffset: number,
  ): Promise<Buffer | undefined> {
    for (const { segment, from, to } of this.#spans(startOffset, endOffset)) {
      const found = await segment.findByTimestamp(timestampMs, from, to);
      if (found) return found;
    }
    return undefined;
  }

  async latestTimestamp(startOffset: number, endOffset: number): Promise<number> {
    let latestMs = -Infinity;
    for (const { segment, from, to } of this.#spans(startOffset, endOffset)) {
      latestMs = Math.max(latestMs, await segment.latestTimestamp(from, to));
    }
    return latestMs;
  }

  #spans(startOffset: number, endOffset: number) {
    return this.#segments
      .map((segment) => ({
        segment,
        from: Math.max(segment.baseOffset, startOffset),
        to: Math.min(segment.endOffset, endOffset),
      }))
      .filter(({ from, to }) => from < to);
  }

  #survivors({ state, cutOffset }: LogUpdate): Segment[] {
    return this.#spans(state.startOffset, cutOffset).map(({ segment }) => segment);
  }

  async #append(runs: readonly Buffer[]): Promise<void> {
    const { startOffset, limits } = this.#state;
    const nowMs = this.#ports.clock.now();
    let segment = this.#segments.at(-1);
    let pieces: Buffer[] = [];
    for (const run of runs) {
      let pieceStart = 0;
      for (let at = 0; at < run.length;) {
        const byteCount = declaredBytesAt(run, at);
        const baseOffset = readInt64(run, at + batchField.baseOffset);
        const endOffset = baseOffset + run.readInt32BE(at + batchField.lastOffsetDelta) + 1;
        if (endOffset <= startOffset) {
          pieceStart = at += byteCount;
          continue;
        }
        if (
          !segment ||
          segment.bytes + byteCount > limits.bytes ||
          nowMs - segment.createdMs >= limits.ageMs ||
          endOffset - segment.baseOffset > MAX_SEGMENT_OFFSETS
        ) {
          await segment?.write([...pieces, run.subarray(pieceStart, at)]);
          segment = await this.#roll(baseOffset, nowMs);
          pieces = [];
          pieceStart = at;
        }
        segment.add(byteCount, endOffset, timestampAt(run, at));
        at += byteCount;
      }
      pieces.push(run.subarray(pieceStart));
    }
    await segment?.write(pieces);
  }

  async #roll(baseOffset: number, nowMs: number): Promise<Segment> {
    const full = this.#segments.at(-1);
    if (full) {
      const { topic, partition } = this.#state.name;
      full.seal();
      this.#ports.logger.info('segment.rolled', { topic, partition, baseOffset });
    }
    const segment = await Segment.create(this, baseOffset, nowMs);
    this.#segments.push(segment);
    return segment;
  }

  /** A copy in Kafka's layout, for people and tools. Recovery takes the epochs from the checkpoint. */
  async #writeEpochs(): Promise<void> {
    const entries = this.epochs.map(({ epoch, startOffset }) => `${epoch} ${startOffset}\n`);
    await this.files.create(EPOCHS_FILE);
    await this.files.write(EPOCHS_FILE, 0, [
      Buffer.from(`0\n${entries.length}\n${entries.join('')}`),
    ]);
  }
}
