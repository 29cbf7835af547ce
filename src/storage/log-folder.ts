import { batchField, declaredBytesAt, readInt64 } from '../model/batch-header.ts';
import type { EpochStart, OffsetRange } from '../model/log.ts';
import type { Ports } from '../platform/ports.ts';
import { countWhile } from '../model/binary-search.ts';
import { mendEpochs, writeEpochs } from './epochs-file.ts';
import type { LogFiles } from './log-files.ts';
import { MAX_SEGMENT_OFFSETS, overlaps, type LogRecord, type LogState } from './log-record.ts';
import { timestampAt } from './segment-index.ts';
import { findByTimestamp, latestTimestamp, readBatches } from './segment-reads.ts';
import { emptySegment, isSegmentFileName, Segment, type SegmentHome } from './segment.ts';

/** With the appended batches, what brings a log's files from one state to the next. */
export interface LogUpdate {
  readonly state: LogState;
  /** What the files hold from this offset on has been dropped. */
  readonly cutOffset: number;
  /** When the first of its batches was appended, if that is known. */
  readonly beganMs?: number;
  /** The last segment is sealed afterwards. */
  readonly shouldSeal?: boolean;
  /** An acknowledgement waits for it. */
  readonly isUrgent?: boolean;
}

/** Whole batches end to end, or the offsets of some that the journal has lost. */
export type Appended = Buffer | OffsetRange;

/**
 * One log as its own files have it, some way behind the log in memory. Its methods run one at a
 * time, and drop only what the journal durably says to: replay makes good whatever a crash leaves
 * half done.
 */
export class LogFolder implements SegmentHome {
  readonly files: LogFiles;
  /** Called when a reader has changed what the checkpoint should say. */
  onFinding: (isDamage: boolean) => void = () => {};
  readonly #ports: Pick<Ports, 'clock' | 'logger'>;
  #state: LogState;
  #segments: Segment[];
  #isSwept = false;
  #isDiscarded = false;

  constructor(ports: Pick<Ports, 'clock' | 'logger'>, files: LogFiles, record: LogRecord) {
    const { segments, ...state } = record;
    this.files = files;
    this.#ports = ports;
    this.#state = state;
    this.#segments = segments.map((segment) => new Segment(this, segment));
  }

  get epochs(): readonly EpochStart[] {
    return this.#state.epochs;
  }

  get segments(): readonly Segment[] {
    return this.#segments;
  }

  get record(): LogRecord {
    return this.recordOf(this.#segments);
  }

  recordOf(segments: readonly Segment[]): LogRecord {
    return { ...this.#state, segments: segments.map((segment) => segment.record) };
  }

  indexRebuilt(path: string): void {
    this.#ports.logger.info('index.rebuilt', { path });
    this.onFinding(false);
  }

  damageFound(path: string, { baseOffset, endOffset }: OffsetRange): void {
    this.#ports.logger.error('segment.damaged', { path, baseOffset, endOffset });
    this.onFinding(true);
  }

  /** Checks the files against their record, but for those that the replayed changes drop or cut. */
  async recover(replayed: LogUpdate | undefined): Promise<void> {
    let wasReplacing = false;
    for (const segment of this.#segments) if (await segment.takeOwnName()) wasReplacing = true;
    if (wasReplacing) await this.sweep();
    for (const segment of replayed ? this.#survivors(replayed) : this.#segments) {
      if (segment.endOffset <= (replayed?.cutOffset ?? Infinity)) await segment.recover();
    }
    if (replayed) this.files.distrustListing();
  }

  /** Removes, once, the segments that a crash left unrecorded or half replaced. */
  async sweep(): Promise<void> {
    if (this.#isSwept || this.#isDiscarded) return;
    this.#isSwept = true;
    await this.#removeUnused((await this.files.list()).filter(isSegmentFileName));
  }

  async mendEpochs(): Promise<void> {
    if (this.#segments.length === 0 || !(await mendEpochs(this.files, this.epochs))) return;
    this.#ports.logger.warn('epochs.rewritten', { path: this.files.path });
  }

  /** `appended` follows what is left after the cut. */
  async update(update: LogUpdate, appended: readonly Appended[]): Promise<void> {
    if (this.#isDiscarded) return;
    const { state, cutOffset, shouldSeal, isUrgent = false } = update;
    await this.sweep();

    const before = this.#segments;
    if (cutOffset < Infinity || state.startOffset > this.#state.startOffset) {
      this.#segments = this.#survivors(update);
      await this.#removeUnused(before.flatMap((segment) => segment.fileNames));
    }
    const last = this.#segments.at(-1);
    if (last && last.endOffset > cutOffset) await last.truncate(cutOffset);

    const hasNewEpochs = state.epochs !== this.#state.epochs;
    this.#state = state;
    await this.#append(appended, update);
    if (shouldSeal) this.#seal();
    if (hasNewEpochs) await writeEpochs(this.files, state.epochs);
    for (const segment of this.#segments) {
      if (segment.index.isDue(isUrgent)) await segment.writeIndex();
    }
  }

  async writeIndexes(): Promise<void> {
    for (const segment of this.#segments) {
      if (segment.index.hasUnwritten) await segment.writeIndex();
    }
  }

  /**
   * Puts a rewritten segment, whose batches are in the synced file at `path`, in the place of some
   * that it has. Their files stay until `finishReplacing`, which comes after a durable record of this.
   */
  async replace(old: readonly Segment[], rewritten: Segment, path: string): Promise<void> {
    await this.files.adopt(path, rewritten.logName);
    this.#segments = this.#segments.toSpliced(
      this.#segments.indexOf(old[0]!),
      old.length,
      rewritten,
    );
  }

  async finishReplacing(old: readonly Segment[], rewritten: Segment): Promise<void> {
    if (this.#isDiscarded) return;
    const oldNames = old.flatMap((segment) => segment.fileNames);
    if (this.#segments.includes(rewritten)) await rewritten.takeOwnName();
    await this.#removeUnused(oldNames);
  }

  /** Updates that are still on their way come to nothing. */
  abandon(): void {
    this.#segments = [];
    this.#isDiscarded = true;
  }

  async discard(trashPath: string): Promise<void> {
    this.abandon();
    await this.files.discard(trashPath);
  }

  segmentAt(offset: number): Segment | undefined {
    const segments = this.#segments;
    const found = segments[countWhile(segments.length, (at) => segments[at]!.endOffset <= offset)];
    return found && found.baseOffset <= offset ? found : undefined;
  }

  /** The reads find nothing where the log has been cut or trimmed since they were asked for. */
  async read(offset: number, endOffset: number, maxBytes: number): Promise<Buffer[]> {
    const segment = this.segmentAt(offset);
    if (!segment) return [];
    return readBatches(segment, offset, Math.min(endOffset, segment.endOffset), maxBytes);
  }

  async findByTimestamp(
    timestampMs: number,
    startOffset: number,
    endOffset: number,
  ): Promise<Buffer | undefined> {
    for (const { segment, from, to } of this.#spans(startOffset, endOffset)) {
      const found = await findByTimestamp(segment, timestampMs, from, to);
      if (found) return found;
    }
    return undefined;
  }

  async latestTimestamp(startOffset: number, endOffset: number): Promise<number> {
    let latestMs = -Infinity;
    for (const { segment, from, to } of this.#spans(startOffset, endOffset)) {
      latestMs = Math.max(latestMs, await latestTimestamp(segment, from, to));
    }
    return latestMs;
  }

  #spans(startOffset: number, endOffset: number) {
    return this.#segments
      .filter((segment) => overlaps(segment, startOffset, endOffset))
      .map((segment) => ({
        segment,
        from: Math.max(segment.baseOffset, startOffset),
        to: Math.min(segment.endOffset, endOffset),
      }));
  }

  #survivors({ state, cutOffset }: LogUpdate): Segment[] {
    return this.#segments.filter((segment) => overlaps(segment, state.startOffset, cutOffset));
  }

  async #removeUnused(names: readonly string[]): Promise<void> {
    const used = new Set(this.#segments.flatMap((segment) => segment.fileNames));
    for (const name of names) if (!used.has(name)) await this.files.remove(name);
  }

  async #append(appended: readonly Appended[], { beganMs, isUrgent }: LogUpdate): Promise<void> {
    const { startOffset, limits } = this.#state;
    const nowMs = this.#ports.clock.now();
    let segment = this.#segments.at(-1);
    if (appended.length > 0) await segment?.checkEnd(nowMs);
    let pieces: Buffer[] = [];
    for (const run of appended) {
      if (!Buffer.isBuffer(run)) {
        if (run.endOffset <= startOffset) continue;
        await segment?.write(pieces.splice(0), nowMs);
        segment = await this.#roll(run.baseOffset, nowMs);
        segment.skipTo(run.endOffset);
        this.damageFound(segment.path, run);
        continue;
      }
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
          segment.isSealed ||
          segment.bytes + byteCount > limits.bytes ||
          endOffset - segment.baseOffset > MAX_SEGMENT_OFFSETS
        ) {
          await segment?.write([...pieces, run.subarray(pieceStart, at)], nowMs);
          segment = await this.#roll(baseOffset, beganMs ?? nowMs);
          pieces = [];
          pieceStart = at;
        }
        segment.add(byteCount, endOffset, timestampAt(run, at));
        at += byteCount;
      }
      pieces.push(run.subarray(pieceStart));
    }
    await segment?.write(pieces, nowMs, isUrgent);
  }

  async #roll(baseOffset: number, createdMs: number): Promise<Segment> {
    this.#seal();
    const segment = new Segment(this, emptySegment(baseOffset, createdMs));
    await this.files.create(segment.logName);
    this.#segments.push(segment);
    return segment;
  }

  #seal(): void {
    const last = this.#segments.at(-1);
    if (!last || last.isSealed) return;
    last.seal();
    const { topic, partition } = this.#state.name;
    this.#ports.logger.info('segment.rolled', { topic, partition, baseOffset: last.endOffset });
  }
}
