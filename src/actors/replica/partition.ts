import { wire } from '#generated/internal';
import { endOffsetOf } from '../../model/batch-header.ts';
import type { PartitionState } from '../../model/cluster.ts';
import { isFiller } from '../../model/filler.ts';
import { invariant } from '../../model/invariant.ts';
import type { EpochStart, Log } from '../../model/log.ts';
import type { Clock } from '../../platform/ports.ts';
import { epochBefore } from '../../replication/epochs.ts';
import { AbortedIndex, type AbortedRange } from '../../transactions/aborted-index.ts';
import type { Pages, SavedIndex } from '../../transactions/aborted-index.ts';
import { ProducerTable } from '../../transactions/producer-table.ts';

/** What the metadata says of a partition. */
export interface Assignment {
  readonly state: PartitionState;
  readonly minInSyncReplicas: number;
  /** The same once its move has ended. */
  readonly minInSyncAfterMove: number;
  readonly earlierProducerIds: number;
}

interface Checkpoint {
  readonly offset: number;
  /** An encoded `PartitionCheckpoint`. */
  readonly bytes: Buffer;
}

/** An encoded `PartitionCheckpoint`, and the pages of aborted transactions that it may lead to. */
export interface StoredCheckpoint {
  readonly bytes: Buffer;
  readonly pages: Pages;
}

export interface TakenCheckpoint extends Omit<SavedIndex, 'fields'> {
  readonly bytes: Buffer;
}

const REPLAY_BYTES = 1024 * 1024;

/** A checkpoint lists every producer. For each of them, it waits for this much log or time. */
const CHECKPOINT_BYTES_PER_PRODUCER = 256;
const CHECKPOINT_MS_PER_PRODUCER = 10;
const MAX_CHECKPOINT_WAIT_MS = 60_000;

/** What a replica holds in every role: its log, how much of that is committed, and its producers. */
export class Partition {
  readonly log: Log;
  /** Names it in messages. */
  readonly label: string;
  readonly watchers = new Set<() => void>();
  /** The partition epoch in which a move added this copy, or 0. Its checkpoints record that. */
  joinedEpoch = 0;
  readonly #clock: Clock;
  readonly #earlierProducerIds: number;
  #highWatermark: number;
  #stableOffset = 0;
  #startOffset = 0;
  #storedOffset: number;
  #patchCount = 0;
  #producers!: ProducerTable;
  /** Unlike the table, it is never rewound: reads of what is stable may be under way. */
  #aborted: AbortedIndex;
  /** How much of the log the producer table reflects. */
  #appliedOffset = 0;
  /** Lies below the high watermark, so no truncation reaches it, and replay can start there. */
  #checkpoint: Checkpoint | undefined;
  /** The next checkpoint, taken at the end of the log and waiting for that to commit. */
  #candidate: Checkpoint | undefined;
  #bytesSinceCandidate = 0;
  #candidateAtMs: number;

  /** No producer with an id from `nextProducerId` on has written to the log yet. */
  constructor(
    log: Log,
    clock: Clock,
    stored: StoredCheckpoint | undefined,
    nextProducerId: number,
  ) {
    this.#earlierProducerIds = nextProducerId;
    this.log = log;
    this.label = `${log.name.topic}/${log.name.partition}`;
    this.#clock = clock;
    this.#candidateAtMs = clock.monotonicMs();
    const restored = stored && crossCheck(log, stored);
    this.#checkpoint = restored?.checkpoint;
    this.#aborted = restored?.aborted ?? new AbortedIndex();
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

  /** Every transaction with records from the start up to here has a committed marker. */
  get lastStableOffset(): number {
    return Math.max(this.#stableOffset, Math.min(this.startOffset, this.#highWatermark));
  }

  get aborted(): Pick<AbortedIndex, 'among'> {
    return this.#aborted;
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

  /** Whether one would save as much as it costs, or retention waits for it. */
  get isCheckpointDue(): boolean {
    const { size } = this.#producers;
    const waitMs = Math.min(MAX_CHECKPOINT_WAIT_MS, size * CHECKPOINT_MS_PER_PRODUCER);
    return (
      this.#candidate !== undefined ||
      this.#storedOffset < this.#startOffset ||
      this.#bytesSinceCandidate >= size * CHECKPOINT_BYTES_PER_PRODUCER ||
      this.#clock.monotonicMs() - this.#candidateAtMs >= waitMs
    );
  }

  /** The aborted transactions that may have batches among these offsets, by first offset. */
  abortedBetween(from: number, to: number): AbortedRange[] {
    return this.#aborted.between(from, to);
  }

  /** No record of a transaction that was aborted before this offset is left to read. */
  forgetAbortedBefore(offset: number): void {
    this.#aborted.forgetBefore(offset);
  }

  /** Takes note of the next batch of the log. */
  apply(batch: Buffer): void {
    const aborted = this.#producers.apply(batch);
    if (aborted) this.#aborted.add(aborted);
    this.#appliedOffset = endOffsetOf(batch);
    this.#bytesSinceCandidate += batch.length;
    // Before the start, a repair may put a filler in place of a marker that no replica has kept.
    // No reader can reach what is open so far, and a later batch of it opens it again.
    if (this.#appliedOffset <= this.#startOffset && isFiller(batch)) this.#producers.dropOpen();
  }

  async replay(signal: AbortSignal): Promise<void> {
    while (this.needsReplay && !signal.aborted) {
      const batches = await this.log.read(this.#appliedOffset, this.log.endOffset, REPLAY_BYTES);
      for (const batch of batches) this.apply(batch);
      this.#settle();
    }
  }

  commit(offset: number): void {
    if (offset <= this.#highWatermark) return;
    this.#highWatermark = offset;
    this.#settle();
    this.notify();
  }

  raiseStart(offset: number): void {
    if (offset <= this.#startOffset) return;
    this.#startOffset = offset;
    this.#aborted.forgetBefore(offset);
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
    return this.#snapshot(this.log.startOffset).bytes;
  }

  /** Drops the log, and carries on from a checkpoint that is already stored. */
  reset(offset: number, epochs: readonly EpochStart[], bytes: Buffer): void {
    this.log.reset(offset, epochs);
    this.#checkpoint = { offset, bytes };
    this.#aborted = new AbortedIndex();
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
    this.#aborted.truncate(offset);
    this.#rewind();
  }

  /** A later checkpoint than the last, once one is both committed and on this disk. */
  takeCheckpoint(maxProducerIdleMs: number): TakenCheckpoint | undefined {
    if (!this.#candidate && !this.needsReplay) {
      this.#producers.forgetIdle(maxProducerIdleMs);
      this.#candidate = this.#snapshot(this.#appliedOffset);
      this.#candidateAtMs = this.#clock.monotonicMs();
      this.#bytesSinceCandidate = 0;
    }
    const candidate = this.#candidate;
    if (!candidate || candidate.offset > Math.min(this.#highWatermark, this.log.syncedOffset))
      return;
    this.#checkpoint = candidate;
    this.#candidate = undefined;
    const { fields, ...pages } = this.#aborted.save(candidate.offset);
    // Two protobuf messages end to end read as one.
    const bytes = Buffer.concat([
      candidate.bytes,
      wire.PartitionCheckpoint.encode({ ...fields, joinedEpoch: this.joinedEpoch }).finish(),
    ]);
    return { bytes, ...pages };
  }

  #snapshot(offset: number): Checkpoint {
    const epoch = epochBefore(this.log, offset);
    const record = { ...this.#producers.snapshot(offset), offset, epoch };
    return { offset, bytes: wire.PartitionCheckpoint.encode(record).finish() as Buffer };
  }

  #settle(): void {
    const offset = this.#producers.stableOffset(Math.min(this.#highWatermark, this.#appliedOffset));
    if (offset > this.#stableOffset) this.#stableOffset = offset;
  }

  #rewind(): void {
    const checkpoint = this.#checkpoint;
    // With no checkpoint, any earlier producer may have written to the part of the log that is gone.
    const forgottenProducerIds = this.log.startOffset > 0 ? this.#earlierProducerIds : 0;
    this.#producers = new ProducerTable(
      this.#clock,
      checkpoint
        ? wire.PartitionCheckpoint.decode(checkpoint.bytes)
        : { producers: [], forgottenProducerIds, forgottenOffset: 0 },
    );
    this.#appliedOffset = checkpoint?.offset ?? this.log.startOffset;
    this.#candidate = undefined;
    this.#settle();
  }
}

/** A stored checkpoint only saves time. If it does not fit the log, the whole log is replayed. */
function crossCheck(log: Log, { bytes, pages }: StoredCheckpoint) {
  const record = wire.PartitionCheckpoint.decode(bytes);
  const { offset, epoch } = record;
  const fits =
    offset >= log.startOffset && offset <= log.endOffset && epochBefore(log, offset) === epoch;
  const aborted = fits ? AbortedIndex.restore(record, pages) : undefined;
  return aborted && { checkpoint: { offset, bytes }, aborted };
}
