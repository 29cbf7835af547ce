import { baseOffsetOf, leaderEpochOf, offsetCountOf } from '../model/batch-header.ts';
import { invariant } from '../model/invariant.ts';
import type {
  BatchStream,
  EpochStart,
  Log,
  LogName,
  OffsetRange,
  SegmentLimits,
  SegmentSummary,
} from '../model/log.ts';
import { DirectWriter, type WrittenLog } from './direct-writer.ts';
import type { Change } from './journal-frame.ts';
import type { Committer } from './journal.ts';
import type { LogFolder } from './log-folder.ts';
import { LogReader } from './log-reader.ts';
import {
  BEFORE_ALL,
  clipRanges,
  epochsBefore,
  type LogRecord,
  type LogState,
} from './log-record.ts';
import { patch, rewrite, type RewrittenLog } from './log-rewrite.ts';
import { LogTail } from './log-tail.ts';
import { summarizeSegments } from './segment-summaries.ts';
import type { StoreServices } from './store-services.ts';
import { UpdateQueue } from './update-queue.ts';

export interface LogServices extends StoreServices {
  /** Called at least on the first change since `takeUpdate`. */
  changed(log: JournaledLog): void;
  appended(byteCount: number): void;
  isFolderTaken(log: JournaledLog): boolean;
  /** The logs whose tails are suspect. Each keeps its own entry. */
  readonly suspects: Set<JournaledLog>;
}

/** A log as it is now. A change goes to the tail and the journal at once, and to the folder later. */
export class JournaledLog implements Log, Committer, WrittenLog {
  readonly id: number;
  readonly name: LogName;
  readonly folder: LogFolder;
  onSynced: () => void = () => {};
  readonly #services: LogServices;
  readonly #tail: LogTail;
  readonly #reader: LogReader;
  readonly #updates: UpdateQueue;
  readonly #writer: DirectWriter;
  #limits: SegmentLimits;
  #epochs: readonly EpochStart[];
  #startOffset: number;
  #endOffset: number;
  #syncedOffset: number;
  /** What `syncedOffset` becomes when the commit in flight ends. */
  #committingOffset: number;
  /** Where the latest change other than an append has got to. */
  #lastChange: 'waiting' | 'committing' | 'synced' = 'synced';
  #life: 'unrecorded' | 'recorded' | 'deleted';
  #isInNextCommit = false;
  /** These four are about the next update. */
  #hasUpdate = false;
  #updateBeganMs = 0;
  #cutOffset = Infinity;
  #shouldSeal = false;

  constructor(services: LogServices, folder: LogFolder, state: LogState, isRecorded: boolean) {
    this.id = state.id;
    this.name = state.name;
    this.folder = folder;
    this.#services = services;
    this.#tail = new LogTail(services.cache);
    this.#reader = new LogReader(services, this, this.#tail);
    this.#updates = new UpdateQueue(services, folder);
    this.#writer = new DirectWriter(services, this);
    this.#limits = state.limits;
    this.#epochs = state.epochs;
    this.#startOffset = state.startOffset;
    this.#endOffset = this.#syncedOffset = this.#committingOffset = state.endOffset;
    if (state.isTailSuspect) services.suspects.add(this);
    this.#life = isRecorded ? 'recorded' : 'unrecorded';
  }

  get startOffset(): number {
    return this.#startOffset;
  }

  get endOffset(): number {
    return this.#endOffset;
  }

  get syncedOffset(): number {
    return this.#syncedOffset;
  }

  get epochs(): readonly EpochStart[] {
    return this.#epochs;
  }

  get isTailSuspect(): boolean {
    return this.#services.suspects.has(this);
  }

  get bytes(): number {
    return this.segments.reduce((sum, segment) => sum + segment.bytes, 0);
  }

  get segments(): SegmentSummary[] {
    const bytes = this.#tail.untakenBytes + this.#updates.bytes;
    const nowMs = this.#services.ports.clock.now();
    const unwritten = { tail: this.#tail, bytes, beganMs: this.#updateBeganMs, nowMs };
    return summarizeSegments(this, this.folder, this.folderEnd, unwritten);
  }

  get damage(): OffsetRange[] {
    const { segments } = this.folder;
    if (segments.every(({ holes }) => holes.length === 0)) return [];
    return clipRanges(
      segments.flatMap(({ holes }) => holes),
      this.#startOffset,
      this.folderEnd,
    );
  }

  /** What the folder holds from here on is no longer in the log. */
  get folderEnd(): number {
    return Math.min(this.#cutOffset, this.#updates.cutOffset);
  }

  get isSettled(): boolean {
    return this.#lastChange === 'synced';
  }

  get isDeleted(): boolean {
    return this.#life === 'deleted';
  }

  get isFolderTaken(): boolean {
    return this.#services.isFolderTaken(this);
  }

  get segmentLimits(): SegmentLimits {
    return this.#limits;
  }

  set segmentLimits({ bytes, ageMs }: SegmentLimits) {
    if (bytes === this.#limits.bytes && ageMs === this.#limits.ageMs) return;
    this.#limits = { bytes, ageMs };
    if (this.#life === 'recorded') this.#record(this.#description);
  }

  append(batch: Buffer): void {
    const baseOffset = this.#endOffset;
    const epoch = leaderEpochOf(batch);
    const lastEpoch = this.#epochs[this.#epochs.length - 1]?.epoch ?? -Infinity;
    invariant(baseOffsetOf(batch) === baseOffset, 'a batch starts at the end of its log');
    invariant(epoch >= lastEpoch, 'epochs never go back in a log');
    if (!this.#hasUpdate) this.#willChange();
    if (this.#tail.untakenBytes === 0) this.#updateBeganMs = this.#services.ports.clock.now();
    if (epoch > lastEpoch) this.#epochs = [...this.#epochs, { epoch, startOffset: baseOffset }];
    this.#endOffset += offsetCountOf(batch);
    this.#tail.append(batch, baseOffset, this.#endOffset);
    this.#services.appended(batch.length);
    if (!this.#writer.withhold(batch)) this.journalBatch(batch);
  }

  truncate(endOffset: number): void {
    if (endOffset === this.#endOffset) return;
    const isWithin = endOffset >= this.#startOffset && endOffset < this.#endOffset;
    invariant(isWithin, 'a log is truncated within its range');
    this.#record({ type: 'truncate', offset: endOffset });
    const { topic, partition } = this.name;
    const fields = { topic, partition, from: this.#endOffset, to: endOffset };
    this.#services.ports.logger.info('log.truncated', fields);
    this.#cut(endOffset);
    this.#endOffset = endOffset;
    this.#epochs = epochsBefore(this.#epochs, endOffset);
  }

  trim(startOffset: number): void {
    if (startOffset <= this.#startOffset) return;
    invariant(startOffset <= this.#endOffset, 'a log is trimmed within its range');
    this.#record({ type: 'trim', offset: startOffset });
    this.#startOffset = startOffset;
    this.#reader.disturb();
    this.#writer.writeSoon();
  }

  /** Nothing of the new history is durable until the reset is, so `syncedOffset` starts from 0. */
  reset(offset: number, epochs: readonly EpochStart[]): void {
    const history = epochsBefore(epochs, offset).map(({ epoch, startOffset }) => ({
      epoch,
      startOffset,
    }));
    this.#record({ type: 'reset', offset, epochs: history });
    const { topic, partition } = this.name;
    this.#services.ports.logger.info('log.reset', { topic, partition, offset });
    this.#cut(BEFORE_ALL);
    this.#startOffset = this.#endOffset = offset;
    this.#epochs = history;
  }

  roll(): void {
    if (this.#startOffset === this.#endOffset) return;
    this.#willChange();
    this.#shouldSeal = true;
    this.#writer.writeSoon();
  }

  rollIfOld(nowMs: number): void {
    const last = this.folder.segments.at(-1);
    const isOpen = last !== undefined && !last.isSealed;
    if (!isOpen && this.#tail.untakenBytes === 0) return;
    if (nowMs - (isOpen ? last.createdMs : this.#updateBeganMs) >= this.#limits.ageMs) this.roll();
  }

  setTailSuspect(isSuspect: boolean): void {
    if (isSuspect === this.isTailSuspect) return;
    this.#record({ type: 'suspect', isSuspect });
    if (isSuspect) this.#services.suspects.add(this);
    else this.#services.suspects.delete(this);
  }

  /** Says whether the disk may hold anything of it. */
  delete(): boolean {
    const wasRecorded = this.#life === 'recorded';
    if (wasRecorded) this.#record({ type: 'delete' });
    this.#cut(BEFORE_ALL);
    this.#services.cache.written(this.#tail.takeUnwritten().map((run) => run.entry));
    this.#startOffset = this.#endOffset;
    this.#life = 'deleted';
    this.#services.suspects.delete(this);
    this.#hasUpdate = false;
    return wasRecorded;
  }

  read(offset: number, endOffset: number, maxBytes: number): Promise<Buffer[]> {
    return this.#reader.read('read', offset, endOffset, maxBytes);
  }

  readInBackground(offset: number, endOffset: number, maxBytes: number): Promise<Buffer[]> {
    return this.#reader.read('readForUpkeep', offset, endOffset, maxBytes);
  }

  readRecent(offset: number, endOffset: number, maxBytes: number): Buffer[] | undefined {
    return this.#reader.recent(offset, endOffset, maxBytes);
  }

  findByTimestamp(
    timestampMs: number,
    endOffset: number,
    fromOffset = 0,
  ): Promise<Buffer | undefined> {
    return this.#reader.findByTimestamp(timestampMs, endOffset, fromOffset);
  }

  findLatestTimestamp(endOffset: number, fromOffset = 0): Promise<Buffer | undefined> {
    return this.#reader.findLatestTimestamp(endOffset, fromOffset);
  }

  rewrite(range: OffsetRange, batches: BatchStream): Promise<boolean> {
    return rewrite(this.#rewritten, range, batches);
  }

  patch(range: OffsetRange, batches: BatchStream): Promise<boolean> {
    return patch(this.#rewritten, range, batches);
  }

  commitBegan(): void {
    this.#isInNextCommit = false;
    this.#committingOffset = Math.min(this.#endOffset, this.#writer.withheldOffset);
    if (this.#lastChange === 'waiting') this.#lastChange = 'committing';
  }

  commitEnded(): void {
    if (this.#lastChange === 'committing') this.#lastChange = 'synced';
    if (this.#life === 'deleted' || this.#committingOffset <= this.#syncedOffset) return;
    this.#syncedOffset = this.#committingOffset;
    if (this.#hasOutgrownSegment) this.#writer.writeSoon();
    this.onSynced();
  }

  journalBatch(batch: Buffer): void {
    this.#join();
    this.#services.journal.append(this.id, batch);
  }

  journalRecord(record: LogRecord): void {
    this.#join();
    this.#services.journal.record(this.id, { type: 'written', record });
  }

  /** For a pass, which needs the log as the journal has it at this very place. */
  takeJournaledUpdate<Value>(then: () => Promise<Value>): () => Promise<Value> {
    this.#writer.giveUp();
    return this.#queueUpdate(false, then);
  }

  /** The log stays among the changed, so that a pass overtakes no direct write unawares. */
  takeUpdate<Value>(isUrgent: boolean, then: () => Promise<Value>): () => Promise<Value> {
    this.#willChange();
    return this.#queueUpdate(isUrgent, then);
  }

  finishUpdates(): Promise<void> {
    return this.#updates.finish();
  }

  get #description(): Change {
    return { type: 'describe', name: this.name, limits: this.#limits };
  }

  get #hasOutgrownSegment(): boolean {
    const last = this.folder.segments.at(-1);
    const { untakenBytes } = this.#tail;
    const writtenBytes = !last || last.isSealed ? 0 : last.bytes;
    return untakenBytes > 0 && writtenBytes + untakenBytes > this.#limits.bytes;
  }

  get #rewritten(): RewrittenLog {
    const replaced = (endOffset: number) => {
      this.#tail.forgetBefore(Math.min(endOffset, this.folderEnd));
      this.#reader.disturb();
    };
    const parts = { folder: this.folder, reader: this.#reader, writer: this.#writer };
    return { services: this.#services, log: this, ...parts, replaced };
  }

  #queueUpdate<Value>(isUrgent: boolean, then: () => Promise<Value>): () => Promise<Value> {
    const { id, name, startOffset, endOffset, epochs, isTailSuspect } = this;
    const update = {
      state: { id, name, limits: this.#limits, startOffset, endOffset, epochs, isTailSuspect },
      cutOffset: this.#cutOffset,
      shouldSeal: this.#shouldSeal,
      beganMs: this.#updateBeganMs,
      isUrgent,
      runs: this.#tail.takeUnwritten(),
    };
    this.#cutOffset = Infinity;
    this.#hasUpdate = this.#shouldSeal = false;
    return this.#updates.add(update, then);
  }

  #record(change: Change): void {
    this.#willChange();
    this.#writer.giveUp();
    this.#journalChange(change);
  }

  #journalChange(change: Change): void {
    this.#join();
    this.#services.journal.record(this.id, change);
    this.#lastChange = 'waiting';
  }

  #join(): void {
    if (!this.#isInNextCommit) this.#services.journal.join(this);
    this.#isInNextCommit = true;
  }

  #willChange(): void {
    invariant(this.#life !== 'deleted', 'a deleted log never changes');
    if (this.#life === 'unrecorded') this.#journalChange(this.#description);
    this.#life = 'recorded';
    if (this.#hasUpdate) return;
    this.#hasUpdate = true;
    this.#services.changed(this);
  }

  #cut(offset: number): void {
    this.#tail.truncate(offset);
    this.#cutOffset = Math.min(this.#cutOffset, offset);
    this.#syncedOffset = Math.min(this.#syncedOffset, Math.max(offset, 0));
    this.#committingOffset = Math.min(this.#committingOffset, offset);
    this.#reader.disturb(offset);
  }
}
