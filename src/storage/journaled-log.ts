import { baseOffsetOf, leaderEpochOf, offsetCountOf } from '../model/batch-header.ts';
import { invariant } from '../model/invariant.ts';
import type { EpochStart, Log, LogName, SegmentLimits } from '../model/log.ts';
import type { Logger } from '../platform/ports.ts';
import type { BatchCache } from './batch-cache.ts';
import type { DiskLanes } from './disk-lanes.ts';
import type { Change } from './journal-frame.ts';
import type { Committer, Journal } from './journal.ts';
import type { LogFolder, LogState, LogUpdate } from './log-folder.ts';
import { LogTail, type UnwrittenRun } from './log-tail.ts';

/** Before every offset, so a cut here leaves nothing. */
const BEFORE_ALL = -1;

/** What the logs of one store share. */
export interface LogServices {
  readonly journal: Journal;
  readonly cache: BatchCache;
  readonly lanes: DiskLanes;
  readonly logger: Logger;
  /** Called on the first change since `takeUpdate`. */
  changed(log: JournaledLog): void;
}

export interface PendingUpdate extends LogUpdate {
  readonly runs: readonly UnwrittenRun[];
}

/** A read of the disk under way, and what has become of its range since it began. */
interface Reading {
  endOffset: number;
  isDisturbed: boolean;
}

/**
 * A log as it is now. A change goes to the tail and the journal at once, and to the folder later.
 * Offsets before the tail are always right in the folder, whatever cut it has yet to make.
 */
export class JournaledLog implements Log, Committer {
  readonly id: number;
  readonly name: LogName;
  readonly folder: LogFolder;
  onSynced: () => void = () => {};
  readonly #services: LogServices;
  readonly #tail: LogTail;
  #limits: SegmentLimits;
  #epochs: readonly EpochStart[];
  #startOffset: number;
  #endOffset: number;
  #syncedOffset: number;
  /** What `syncedOffset` becomes when the commit in flight ends. */
  #committingOffset: number;
  #cutOffset = Infinity;
  #life: 'unrecorded' | 'recorded' | 'deleted';
  #isInNextCommit = false;
  #hasUpdate = false;
  #readings: Reading[] = [];

  constructor(services: LogServices, folder: LogFolder, state: LogState, isRecorded: boolean) {
    this.id = state.id;
    this.name = state.name;
    this.folder = folder;
    this.#services = services;
    this.#tail = new LogTail(services.cache);
    this.#limits = state.limits;
    this.#epochs = state.epochs;
    this.#startOffset = state.startOffset;
    this.#endOffset = this.#syncedOffset = this.#committingOffset = state.endOffset;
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
    if (!this.#isInNextCommit || !this.#hasUpdate) this.#willChange();
    if (epoch > lastEpoch) this.#epochs = [...this.#epochs, { epoch, startOffset: baseOffset }];
    this.#endOffset += offsetCountOf(batch);
    this.#tail.append(batch, baseOffset, this.#endOffset);
    this.#services.journal.append(this.id, batch);
  }

  truncate(endOffset: number): void {
    if (endOffset === this.#endOffset) return;
    invariant(this.#holds(endOffset), 'a log is truncated within its range');
    this.#record({ type: 'truncate', offset: endOffset });
    const { topic, partition } = this.name;
    const fields = { topic, partition, from: this.#endOffset, to: endOffset };
    this.#services.logger.info('log.truncated', fields);
    this.#cut(endOffset);
    this.#endAt(endOffset, this.#epochs);
  }

  trim(startOffset: number): void {
    if (startOffset <= this.#startOffset) return;
    invariant(startOffset <= this.#endOffset, 'a log is trimmed within its range');
    this.#record({ type: 'trim', offset: startOffset });
    this.#startOffset = startOffset;
    this.#disturbReadings(Infinity);
  }

  /** Nothing of the new history is durable until the reset is, so `syncedOffset` starts from 0. */
  reset(offset: number, epochs: readonly EpochStart[]): void {
    const history = epochs.map(({ epoch, startOffset }) => ({ epoch, startOffset }));
    this.#record({ type: 'reset', offset, epochs: history });
    const { topic, partition } = this.name;
    this.#services.logger.info('log.reset', { topic, partition, offset });
    this.#cut(BEFORE_ALL);
    this.#startOffset = offset;
    this.#endAt(offset, history);
  }

  /** Says whether the disk may hold anything of it. */
  delete(): boolean {
    const wasRecorded = this.#life === 'recorded';
    if (wasRecorded) this.#record({ type: 'delete' });
    this.#cut(BEFORE_ALL);
    this.#services.cache.written(this.#tail.takeUnwritten().map((run) => run.entry));
    this.#startOffset = this.#endOffset;
    this.#life = 'deleted';
    this.#hasUpdate = false;
    return wasRecorded;
  }

  async read(offset: number, endOffset: number, maxBytes: number): Promise<Buffer[]> {
    return (
      this.readRecent(offset, endOffset, maxBytes) ??
      this.#undisturbed(endOffset, async (end) => {
        if (offset < this.#startOffset || offset >= end) return [];
        return this.#fromDisk(end, (diskEnd) => this.folder.read(offset, diskEnd, maxBytes));
      })
    );
  }

  readRecent(offset: number, endOffset: number, maxBytes: number): Buffer[] | undefined {
    if (offset < this.#tail.startOffset || !this.#holds(offset)) return undefined;
    return this.#tail.read(offset, endOffset, maxBytes);
  }

  findByTimestamp(timestampMs: number, endOffset: number): Promise<Buffer | undefined> {
    return this.#undisturbed(endOffset, (end) => this.#find(timestampMs, end));
  }

  findLatestTimestamp(endOffset: number): Promise<Buffer | undefined> {
    return this.#undisturbed(endOffset, async (end) => {
      const start = this.#startOffset;
      const recentMs = this.#tail.latestTimestamp(start, end);
      const olderMs = await this.#fromDisk(end, (to) => this.folder.latestTimestamp(start, to));
      return this.#find(Math.max(recentMs, olderMs), end);
    });
  }

  commitBegan(): void {
    this.#isInNextCommit = false;
    this.#committingOffset = this.#endOffset;
  }

  commitEnded(): void {
    if (this.#life === 'deleted' || this.#committingOffset <= this.#syncedOffset) return;
    this.#syncedOffset = this.#committingOffset;
    this.onSynced();
  }

  /** Everything that the folder has not been given yet. */
  takeUpdate(): PendingUpdate {
    const { id, name, startOffset, endOffset, epochs } = this;
    const update = {
      state: { id, name, limits: this.#limits, startOffset, endOffset, epochs },
      cutOffset: this.#cutOffset,
      runs: this.#tail.takeUnwritten(),
    };
    this.#cutOffset = Infinity;
    this.#hasUpdate = false;
    return update;
  }

  get #description(): Change {
    return { type: 'describe', name: this.name, limits: this.#limits };
  }

  #holds(offset: number): boolean {
    return offset >= this.#startOffset && offset < this.#endOffset;
  }

  #record(change: Change): void {
    this.#willChange();
    this.#services.journal.record(this.id, change);
  }

  #willChange(): void {
    invariant(this.#life !== 'deleted', 'a deleted log never changes');
    const { journal } = this.#services;
    if (this.#life === 'unrecorded') journal.record(this.id, this.#description);
    if (!this.#isInNextCommit) journal.join(this);
    if (!this.#hasUpdate) this.#services.changed(this);
    this.#life = 'recorded';
    this.#isInNextCommit = this.#hasUpdate = true;
  }

  #cut(offset: number): void {
    this.#tail.truncate(offset);
    this.#cutOffset = Math.min(this.#cutOffset, offset);
    this.#syncedOffset = Math.min(this.#syncedOffset, Math.max(offset, 0));
    this.#committingOffset = Math.min(this.#committingOffset, offset);
    this.#disturbReadings(offset);
  }

  #endAt(endOffset: number, epochs: readonly EpochStart[]): void {
    this.#endOffset = endOffset;
    this.#epochs = epochs.filter(({ startOffset }) => startOffset < endOffset);
  }

  #disturbReadings(cutOffset: number): void {
    for (const reading of this.#readings) {
      reading.endOffset = Math.min(reading.endOffset, cutOffset);
      reading.isDisturbed = true;
    }
  }

  /** Tries again, on what is left of the range, whenever the log lost batches during an attempt. */
  async #undisturbed<Value>(
    endOffset: number,
    attempt: (endOffset: number) => Promise<Value>,
  ): Promise<Value> {
    const reading = { endOffset: Math.min(endOffset, this.#endOffset), isDisturbed: false };
    this.#readings.push(reading);
    try {
      for (;;) {
        const value = await attempt(reading.endOffset);
        if (!reading.isDisturbed) return value;
        reading.isDisturbed = false;
      }
    } finally {
      this.#readings.splice(this.#readings.indexOf(reading), 1);
    }
  }

  async #find(timestampMs: number, endOffset: number): Promise<Buffer | undefined> {
    const start = this.#startOffset;
    // Memory is searched first, since it may be evicted while the disk is.
    const recent = this.#tail.findByTimestamp(timestampMs, start, endOffset);
    const older = await this.#fromDisk(endOffset, (diskEnd) =>
      this.folder.findByTimestamp(timestampMs, start, diskEnd),
    );
    return older ?? recent;
  }

  #fromDisk<Value>(endOffset: number, task: (diskEnd: number) => Promise<Value>): Promise<Value> {
    const diskEnd = Math.min(endOffset, this.#tail.startOffset);
    return this.#services.lanes.read(this.folder, () => task(diskEnd));
  }
}
