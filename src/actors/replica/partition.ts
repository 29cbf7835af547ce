import { wire } from '#generated/internal';
import { endOffsetOf } from '../../model/batch-header.ts';
import type { PartitionState } from '../../model/cluster.ts';
import { invariant } from '../../model/invariant.ts';
import type { EpochStart, Log } from '../../model/log.ts';
import type { Clock } from '../../platform/ports.ts';
import { epochBefore } from '../../replication/epochs.ts';
import { ProducerTable } from '../../transactions/producer-table.ts';

/** What the metadata says of a partition. */
export interface Assignment {
  readonly state: PartitionState;
  readonly minInSyncReplicas: number;
  readonly earlierProducerIds: number;
}

interface Checkpoint {
  readonly offset: number;
  /** An encoded `PartitionCheckpoint`. */
  readonly bytes: Buffer;
}

const REPLAY_BYTES = 1024 * 1024;

/** What a replica holds in every role: its log, how much of that is committed, and its producers. */
export class Partition {
  readonly log: Log;
  /** Names it in messages. */
  readonly label: string;
  readonly watchers = new Set<() => void>();
  readonly #clock: Clock;
  #highWatermark: number;
  #startOffset = 0;
  #storedOffset: number;
  #patchCount = 0;
  #producers!: ProducerTable;
  /** How much of the log the producer table reflects. */
  #appliedOffset = 0;
  /** Lies below the high watermark, so no truncation reaches it, and replay can start there. */
  #checkpoint: Checkpoint | undefined;
  /** The next checkpoint, taken at the end of the log and waiting for that to commit. */
  #candidate: Checkpoint | undefined;

  constructor(log: Log, clock: Clock, stored: Buffer | undefined) {
    this.log = log;
    this.label = `${log.name.topic}/${log.name.partition}`;
    this.#clock = clock;
    this.#checkpoint = stored && crossCheck(log, stored);
    this.#highWatermark = this.#checkpoint?.offset ?? log.startOffset;
    this.#storedOffset = this.#checkpoint?.offset ?? 0;
    this.#rewind();
  }

  /** Where readers may begin. The log lets go of whole segments, and so may hold more. */
  get startOffset(): number {
    return Math.max(this.#startOffset, this.log.startOffset);
  }

  /** Where the checkpoint on disk stands. A restart replays from there, so cleaning stops short of it. */
  get storedOffset(): number {
    return this.#storedOffset;
  }

  /** Rises whenever batches that were here are replaced by another replica's. */
  get patchCount(): number {
    return this.#patchCount;
  }

  get highWatermark(): number {
    return this.#highWatermark;
  }

  get producers(): ProducerTable {
    return this.#producers;
  }

  get needsReplay(): boolean {
    return this.#appliedOffset < this.log.endOffset;
  }

  get needsCheckpoint(): boolean {
    return (this.#checkpoint?.offset ?? 0) < this.#highWatermark;
  }

  /** Takes note of the next batch of the log. */
  apply(batch: Buffer): void {
    this.#producers.apply(batch);
    this.#appliedOffset = endOffsetOf(batch);
  }

  async replay(signal: AbortSignal): Promise<void> {
    while (this.needsReplay && !signal.aborted) {
      const batches = await this.log.read(this.#appliedOffset, this.log.endOffset, REPLAY_BYTES);
      for (const batch of batches) this.apply(batch);
    }
  }

  commit(offset: number): void {
    if (offset <= this.#highWatermark) return;
    this.#highWatermark = offset;
    this.notify();
  }

  raiseStart(offset: number): void {
    if (offset <= this.#startOffset) return;
    this.#startOffset = offset;
    this.notify();
  }

  onPatched(): void {
    this.#patchCount++;
  }

  /** The checkpoint that was last taken has reached the disk. */
  onCheckpointStored(): void {
    this.#storedOffset = this.#checkpoint?.offset ?? 0;
  }

  /** A checkpoint from which a replay of this whole log gives its producers. */
  checkpointAtStart(): Buffer {
    const offset = this.log.startOffset;
    const table = this.#producers.describe();
    const producers = (table.producers ?? []).flatMap((producer) => {
      const batches = (producer.batches ?? []).filter(({ baseOffset }) => baseOffset! < offset);
      return batches.length > 0 ? [{ ...producer, batches }] : [];
    });
    const record = { ...table, producers, offset, epoch: epochBefore(this.log, offset) };
    return wire.PartitionCheckpoint.encode(record).finish() as Buffer;
  }

  /** Drops the log, and carries on from a checkpoint that is already stored. */
  reset(offset: number, epochs: readonly EpochStart[], bytes: Buffer): void {
    this.log.reset(offset, epochs);
    this.#checkpoint = { offset, bytes };
    this.#highWatermark = this.#storedOffset = offset;
    this.onPatched();
    this.#rewind();
  }

  notify(): void {
    for (const watcher of this.watchers) watcher();
  }

  truncate(offset: number): void {
    invariant(offset >= this.#highWatermark, 'nothing committed is ever truncated');
    this.log.truncate(offset);
    this.#rewind();
  }

  /** A later checkpoint than the last, once one is both committed and on this disk. */
  takeCheckpoint(maxProducerIdleMs: number): Buffer | undefined {
    if (!this.#candidate && !this.needsReplay) {
      this.#producers.forgetIdle(maxProducerIdleMs);
      const offset = this.#appliedOffset;
      const record = {
        ...this.#producers.describe(),
        offset,
        epoch: epochBefore(this.log, offset),
      };
      this.#candidate = {
        offset,
        bytes: wire.PartitionCheckpoint.encode(record).finish() as Buffer,
      };
    }
    const candidate = this.#candidate;
    if (!candidate || candidate.offset > Math.min(this.#highWatermark, this.log.syncedOffset))
      return;
    this.#checkpoint = candidate;
    this.#candidate = undefined;
    return candidate.bytes;
  }

  #rewind(): void {
    const checkpoint = this.#checkpoint;
    this.#producers = new ProducerTable(
      this.#clock,
      checkpoint && wire.PartitionCheckpoint.decode(checkpoint.bytes),
    );
    this.#appliedOffset = checkpoint?.offset ?? this.log.startOffset;
    this.#candidate = undefined;
  }
}

/** A stored checkpoint only saves time. If it does not fit the log, the whole log is replayed. */
function crossCheck(log: Log, bytes: Buffer): Checkpoint | undefined {
  const { offset, epoch } = wire.PartitionCheckpoint.decode(bytes);
  const fits =
    offset >= log.startOffset && offset <= log.endOffset && epochBefore(log, offset) === epoch;
  return fits ? { offset, bytes } : undefined;
}
