import type { wire } from '#generated/internal';
import {
  baseOffsetOf,
  baseSequenceOf,
  maxTimestampOf,
  NO_PRODUCER_ID,
  offsetCountOf,
  producerEpochOf,
  producerIdOf,
} from '../model/batch-header.ts';
import { failure, type Failure } from '../model/errors.ts';
import { decodeMarker, isMarker, isTransactional, NO_TURN } from '../model/markers.ts';
import type { ProducerDescription } from '../model/transaction-operations.ts';
import type { Clock } from '../platform/ports.ts';
import type { Abort, AbortedRange } from './aborted-index.ts';
import { checkSequence, lastSequenceOf, REMEMBERED_BATCHES } from './sequences.ts';
import type { WrittenBatch } from './sequences.ts';
import { isOver } from './turns.ts';

interface WrittenMarker {
  readonly baseOffset: number;
  readonly turn: number;
  readonly coordinatorEpoch: number;
}

interface Producer {
  readonly id: number;
  epoch: number;
  /** Monotonic, so that neither old timestamps nor a jump of the wall clock expire a producer. */
  lastSeenMs: number;
  lastTimestampMs: number;
  /** Of this epoch, oldest first. */
  batches: WrittenBatch[];
  marker: WrittenMarker | undefined;
}

/** A marker is what stops a late write, so it outlasts any request, whatever the expiry is set to. */
const MIN_MARKER_MEMORY_MS = 15 * 60_000;

/** What one partition remembers of its producers and their transactions. It follows from the log. */
export class ProducerTable {
  readonly #producers = new Map<number, Producer>();
  /** The first offset of each producer's open transaction, oldest first. */
  readonly #open = new Map<number, number>();
  /** Transactions whose markers may not be committed yet, in the order of those. */
  readonly #closing: Omit<AbortedRange, 'producerId'>[] = [];
  readonly #clock: Pick<Clock, 'monotonicMs'>;
  #forgottenIds: number;
  /** Every marker of a forgotten producer lies before this. */
  #forgottenOffset: number;

  constructor(
    clock: Pick<Clock, 'monotonicMs'>,
    checkpoint: Pick<
      wire.PartitionCheckpoint,
      'producers' | 'forgottenProducerIds' | 'forgottenOffset'
    >,
  ) {
    this.#clock = clock;
    this.#forgottenIds = checkpoint.forgottenProducerIds;
    this.#forgottenOffset = checkpoint.forgottenOffset;
    const open: [id: number, firstOffset: number][] = [];
    for (const record of checkpoint.producers) {
      const { id, epoch, idleMs, lastTimestampMs, batches, marker, transactionOffset } = record;
      this.#producers.set(id, {
        id,
        epoch,
        lastSeenMs: clock.monotonicMs() - idleMs,
        lastTimestampMs,
        batches: batches.map(({ baseSequence, count, baseOffset }) => ({
          baseSequence,
          count,
          baseOffset,
        })),
        marker: marker ?? undefined,
      });
      if (transactionOffset !== null) open.push([id, transactionOffset]);
    }
    for (const [id, offset] of open.sort((a, b) => a[1] - b[1])) this.#open.set(id, offset);
  }

  get size(): number {
    return this.#producers.size;
  }

  /** Where this batch or marker was written before, if it is a retry. */
  findDuplicate(batch: Buffer): { readonly baseOffset: number } | undefined {
    const producer = this.#producers.get(producerIdOf(batch));
    if (!producer) return undefined;
    const baseSequence = baseSequenceOf(batch);
    if (isMarker(batch)) {
      const { marker } = producer;
      const isRepeat = marker && isOver(baseSequence, marker.turn) && !this.#checkMarker(batch);
      return isRepeat ? marker : undefined;
    }
    if (producer.epoch !== producerEpochOf(batch)) return undefined;
    const count = offsetCountOf(batch);
    return producer.batches.find((old) => old.baseSequence === baseSequence && old.count === count);
  }

  /** Whether compaction must keep the header of this batch, so that a replay gives this table. */
  remembers(batch: Buffer): boolean {
    const producer = this.#producers.get(producerIdOf(batch));
    const offset = baseOffsetOf(batch);
    if (producer?.marker?.baseOffset === offset) return true;
    return producer?.batches.some(({ baseOffset }) => baseOffset === offset) ?? false;
  }

  /**
   * Why a batch that is no duplicate must not be written, if so. Producers with an id below
   * `earlierIds` may be carrying on from a deleted topic of the same name.
   */
  check(batch: Buffer, isSparse: boolean, earlierIds: number): Failure | undefined {
    const id = producerIdOf(batch);
    if (id === NO_PRODUCER_ID) return undefined;
    if (isMarker(batch)) return this.#checkMarker(batch);
    const producer = this.#producers.get(id);
    const epoch = producerEpochOf(batch);
    const sequence = baseSequenceOf(batch);
    if (producer && epoch < producer.epoch) return staleEpoch(producer, epoch);
    if (producer?.epoch === epoch && producer.batches.length > 0) {
      return checkSequence(producer, sequence, isSparse);
    }

    // A first batch can be refused, say by a leader that is not ready, while the second one gets
    // through. So only a producer that may have been forgotten can start in the middle.
    const mayBeForgotten = !producer && id < Math.max(this.#forgottenIds, earlierIds);
    if (sequence === 0 || isSparse || mayBeForgotten) return undefined;
    return failure('OUT_OF_ORDER_SEQUENCE', `Producer ${id} began at sequence ${sequence}, not 0.`);
  }

  /** Whether only its coordinator can say if this producer may write in a transaction here. */
  needsVerifying(id: number, epoch: number): boolean {
    const known = this.#producers.get(id)?.epoch ?? -1;
    return epoch > known || (epoch === known && !this.#open.has(id));
  }

  /** Why a batch is on the wrong side of its producer's transaction, if it is. */
  checkPlace(batch: Buffer, turn: number | undefined): Failure | undefined {
    const id = producerIdOf(batch);
    if (id === NO_PRODUCER_ID || isMarker(batch)) return undefined;
    if (isTransactional(batch)) return this.checkTransaction(id, producerEpochOf(batch), turn);
    if (!this.#open.has(id)) return undefined;
    const message = `Producer ${id} has a transaction open, and its batch is not transactional.`;
    return failure('INVALID_TRANSACTION_STATE', message);
  }

  /**
   * Why the producer must not write in a transaction now, if so. `turn` is the one for which its
   * coordinator has vouched. If that turn's marker came first, no other would ever follow the write.
   */
  checkTransaction(id: number, epoch: number, turn: number | undefined): Failure | undefined {
    const producer = this.#producers.get(id);
    if (producer && epoch < producer.epoch) return staleEpoch(producer, epoch);
    const hasEnded = isOver(turn ?? NO_TURN, producer?.marker?.turn ?? NO_TURN);
    const belongs = this.#open.has(id) ? producer?.epoch === epoch : turn !== undefined;
    if (belongs && !hasEnded) return undefined;
    const message = `Producer ${id} has no transaction open here in epoch ${epoch}.`;
    return failure('INVALID_TRANSACTION_STATE', message);
  }

  /**
   * Takes note of a batch in the log. Leaders, followers and recovery all come through here.
   * Returns the transaction that it aborts, if any.
   */
  apply(batch: Buffer): Abort | undefined {
    const id = producerIdOf(batch);
    if (id === NO_PRODUCER_ID) return undefined;
    const producer = this.#touch(id, batch);
    if (isMarker(batch)) return this.#applyMarker(producer, batch);
    const baseOffset = baseOffsetOf(batch);
    if (isTransactional(batch) && !this.#open.has(id)) this.#open.set(id, baseOffset);
    const baseSequence = baseSequenceOf(batch);
    // A group's offsets are written by its coordinator, which needs no sequence.
    if (baseSequence < 0) return undefined;
    if (producer.batches.length === REMEMBERED_BATCHES) producer.batches.shift();
    producer.batches.push({ baseSequence, count: offsetCountOf(batch), baseOffset });
    return undefined;
  }

  /** The last stable offset, when all before `committedOffset` is committed. That never falls. */
  stableOffset(committedOffset: number): number {
    if (this.#open.size === 0 && this.#closing.length === 0) return committedOffset;
    const settled = this.#closing.findIndex(({ lastOffset }) => lastOffset >= committedOffset);
    this.#closing.splice(0, settled < 0 ? Infinity : settled);
    let offset = Math.min(committedOffset, this.#open.values().next().value ?? Infinity);
    for (const { firstOffset } of this.#closing) offset = Math.min(offset, firstOffset);
    return offset;
  }

  dropOpen(): void {
    this.#open.clear();
  }

  forgetIdle(maxIdleMs: number): void {
    const nowMs = this.#clock.monotonicMs();
    for (const { id, lastSeenMs, marker } of this.#producers.values()) {
      const keptMs = marker ? Math.max(maxIdleMs, MIN_MARKER_MEMORY_MS) : maxIdleMs;
      if (nowMs - lastSeenMs <= keptMs || this.#open.has(id)) continue;
      this.#producers.delete(id);
      this.#forgottenIds = Math.max(this.#forgottenIds, id + 1);
      if (marker) this.#forgottenOffset = Math.max(this.#forgottenOffset, marker.baseOffset + 1);
    }
  }

  /** Its part of a checkpoint at `offset`. A replay from there supplies what that leaves out. */
  snapshot(offset: number): wire.PartitionCheckpoint.$Properties {
    const nowMs = this.#clock.monotonicMs();
    const producers: wire.ProducerRecord.$Properties[] = [];
    for (const written of this.#producers.values()) {
      const { id, epoch, lastSeenMs, lastTimestampMs } = written;
      const batches = written.batches.filter(({ baseOffset }) => baseOffset < offset);
      const marker = (written.marker?.baseOffset ?? Infinity) < offset ? written.marker : undefined;
      const firstOffset = this.#open.get(id) ?? Infinity;
      const transactionOffset = firstOffset < offset ? firstOffset : null;
      if (batches.length === 0 && !marker && transactionOffset === null) continue;
      const idleMs = Math.round(nowMs - lastSeenMs);
      producers.push({ id, epoch, idleMs, lastTimestampMs, batches, marker, transactionOffset });
    }
    const forgottenOffset = Math.min(this.#forgottenOffset, offset);
    return { producers, forgottenProducerIds: this.#forgottenIds, forgottenOffset };
  }

  describe(): ProducerDescription[] {
    return Array.from(this.#producers.values(), ({ id, epoch, batches, ...producer }) => ({
      id,
      epoch,
      lastSequence: batches.length > 0 ? lastSequenceOf(batches.at(-1)!) : -1,
      lastTimestampMs: producer.lastTimestampMs,
      coordinatorEpoch: producer.marker?.coordinatorEpoch ?? -1,
      transactionStartOffset: this.#open.get(id) ?? -1,
    })).sort((a, b) => a.id - b.id);
  }

  #touch(id: number, batch: Buffer): Producer {
    const epoch = producerEpochOf(batch);
    let producer = this.#producers.get(id);
    if (!producer) {
      producer = { id, epoch, lastSeenMs: 0, lastTimestampMs: 0, batches: [], marker: undefined };
      this.#producers.set(id, producer);
    } else if (epoch > producer.epoch || (epoch < producer.epoch && !isMarker(batch))) {
      // The epoch falls only in a replay from the log's start, or for a producer once forgotten.
      producer.epoch = epoch;
      producer.batches = [];
    }
    producer.lastSeenMs = this.#clock.monotonicMs();
    producer.lastTimestampMs = maxTimestampOf(batch);
    return producer;
  }

  #applyMarker(producer: Producer, batch: Buffer): Abort | undefined {
    const { id: producerId, marker: last } = producer;
    // Compaction empties a marker only after it has removed or unflagged all that the marker ends.
    const marker = decodeMarker(batch);
    const lastOffset = baseOffsetOf(batch);
    const turn = baseSequenceOf(batch);
    producer.marker = {
      baseOffset: lastOffset,
      turn: turn === NO_TURN ? (last?.turn ?? NO_TURN) : turn,
      coordinatorEpoch: marker?.coordinatorEpoch ?? last?.coordinatorEpoch ?? -1,
    };
    const firstOffset = this.#open.get(producerId) ?? lastOffset;
    if (this.#open.delete(producerId)) this.#closing.push({ firstOffset, lastOffset });
    if (marker?.commit !== false) return undefined;
    const sinceOffset = last ? last.baseOffset + 1 : Math.min(this.#forgottenOffset, firstOffset);
    return { producerId, sinceOffset, firstOffset, lastOffset };
  }

  #checkMarker(batch: Buffer): Failure | undefined {
    const { producer, coordinatorEpoch } = decodeMarker(batch)!;
    const latest = this.#producers.get(producer.id)?.marker?.coordinatorEpoch ?? -1;
    if (coordinatorEpoch >= latest) return undefined;
    const message = `A marker came from coordinator epoch ${coordinatorEpoch}, after one from ${latest}.`;
    return failure('COORDINATOR_FENCED', message);
  }
}

function staleEpoch({ id, epoch: latest }: Producer, epoch: number): Failure {
  const message = `Producer ${id} wrote with epoch ${epoch}, but has gone on to ${latest}.`;
  // Its batches of that epoch are forgotten, and this may be one of them.
  return failure('INVALID_PRODUCER_EPOCH', message, 'unknown');
}
