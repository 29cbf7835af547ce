import type { wire } from '#generated/internal';
import {
  baseOffsetOf,
  baseSequenceOf,
  NO_PRODUCER_ID,
  offsetCountOf,
  producerEpochOf,
  producerIdOf,
} from '../model/batch-header.ts';
import { failure, type Failure } from '../model/errors.ts';
import type { Clock } from '../platform/ports.ts';

export interface WrittenBatch {
  readonly baseSequence: number;
  readonly count: number;
  readonly baseOffset: number;
}

interface Producer {
  readonly id: number;
  readonly epoch: number;
  /** Monotonic, so that neither old timestamps nor a jump of the wall clock expire a producer. */
  lastSeenMs: number;
  /** Oldest first, and never empty. */
  readonly batches: WrittenBatch[];
}

/** As many as a Kafka producer may have in flight. */
const REMEMBERED_BATCHES = 5;
const SEQUENCE_SPACE = 2 ** 31;

/** What one partition remembers of its idempotent producers. It follows from the log alone. */
export class ProducerTable {
  readonly #producers = new Map<number, Producer>();
  readonly #clock: Pick<Clock, 'monotonicMs'>;
  #forgottenIds: number;

  constructor(clock: Pick<Clock, 'monotonicMs'>, checkpoint?: wire.PartitionCheckpoint) {
    this.#clock = clock;
    this.#forgottenIds = checkpoint?.forgottenProducerIds ?? 0;
    for (const { id, epoch, idleMs, batches } of checkpoint?.producers ?? []) {
      const written = batches.map(({ baseSequence, count, baseOffset }) => ({
        baseSequence,
        count,
        baseOffset,
      }));
      this.#producers.set(id, {
        id,
        epoch,
        lastSeenMs: clock.monotonicMs() - idleMs,
        batches: written,
      });
    }
  }

  /** Where this batch was written before, if it is a retry. */
  findDuplicate(batch: Buffer): WrittenBatch | undefined {
    const producer = this.#producers.get(producerIdOf(batch));
    if (producer?.epoch !== producerEpochOf(batch)) return undefined;
    const baseSequence = baseSequenceOf(batch);
    const count = offsetCountOf(batch);
    return producer.batches.find((old) => old.baseSequence === baseSequence && old.count === count);
  }

  /**
   * Why a batch that is no duplicate must not be written, if so. Producers with an id below
   * `earlierIds` may be carrying on from a deleted topic of the same name.
   */
  check(batch: Buffer, isSparse: boolean, earlierIds: number): Failure | undefined {
    const id = producerIdOf(batch);
    if (id === NO_PRODUCER_ID) return undefined;
    const producer = this.#producers.get(id);
    const epoch = producerEpochOf(batch);
    const sequence = baseSequenceOf(batch);
    if (producer && epoch < producer.epoch) {
      const message = `Producer ${id} wrote with epoch ${epoch}, but has gone on to ${producer.epoch}.`;
      // Its batches of that epoch are forgotten, and this may be one of them.
      return failure('INVALID_PRODUCER_EPOCH', message, 'unknown');
    }
    if (producer?.epoch === epoch) return checkSequence(producer, sequence, isSparse);

    // A first batch can be refused, say by a leader that is not ready, while the second one gets
    // through. So only a producer that may have been forgotten can start in the middle.
    const mayBeForgotten = !producer && id < Math.max(this.#forgottenIds, earlierIds);
    if (sequence === 0 || isSparse || mayBeForgotten) return undefined;
    return failure('OUT_OF_ORDER_SEQUENCE', `Producer ${id} began at sequence ${sequence}, not 0.`);
  }

  /** Takes note of a batch in the log. Leaders, followers and recovery all come through here. */
  apply(batch: Buffer): void {
    const id = producerIdOf(batch);
    if (id === NO_PRODUCER_ID) return;
    const epoch = producerEpochOf(batch);
    let producer = this.#producers.get(id);
    if (producer?.epoch !== epoch) {
      producer = { id, epoch, lastSeenMs: 0, batches: [] };
      this.#producers.set(id, producer);
    }
    producer.lastSeenMs = this.#clock.monotonicMs();
    if (producer.batches.length === REMEMBERED_BATCHES) producer.batches.shift();
    producer.batches.push({
      baseSequence: baseSequenceOf(batch),
      count: offsetCountOf(batch),
      baseOffset: baseOffsetOf(batch),
    });
  }

  forgetIdle(maxIdleMs: number): void {
    const beforeMs = this.#clock.monotonicMs() - maxIdleMs;
    for (const { id, lastSeenMs } of this.#producers.values()) {
      if (lastSeenMs >= beforeMs) continue;
      this.#producers.delete(id);
      this.#forgottenIds = Math.max(this.#forgottenIds, id + 1);
    }
  }

  /** To be encoded at once: it shares the table's objects. */
  describe(): wire.PartitionCheckpoint.$Properties {
    const nowMs = this.#clock.monotonicMs();
    const producers = Array.from(
      this.#producers.values(),
      ({ id, epoch, lastSeenMs, batches }) => ({
        id,
        epoch,
        batches,
        idleMs: Math.round(nowMs - lastSeenMs),
      }),
    );
    return { producers, forgottenProducerIds: this.#forgottenIds };
  }
}

function checkSequence(producer: Producer, sequence: number, isSparse: boolean) {
  const { id, batches } = producer;
  const last = batches.at(-1)!;
  const next = (last.baseSequence + (isSparse ? 1 : last.count)) % SEQUENCE_SPACE;
  const isAhead = isSparse
    ? sequence > last.baseSequence
    : (sequence - next + SEQUENCE_SPACE) % SEQUENCE_SPACE < SEQUENCE_SPACE / 2;
  if (isSparse ? isAhead : sequence === next) return undefined;
  const wasSkipped =
    isSparse &&
    batches.every((old) => old.baseSequence !== sequence) &&
    (batches.length < REMEMBERED_BATCHES || sequence > batches[0]!.baseSequence);
  return failure(
    'OUT_OF_ORDER_SEQUENCE',
    `Producer ${id} sent sequence ${sequence}, but the next is ${next}${isSparse ? ' or above' : ''}.`,
    // An old batch that is no longer remembered may well have been written.
    isAhead || wasSkipped ? 'failed' : 'unknown',
  );
}
