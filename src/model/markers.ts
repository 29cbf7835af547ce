/** The control batch that ends a transaction in a partition, in Kafka's format. */
import {
  baseOffsetOf,
  baseSequenceOf,
  batchField,
  batchFlag,
  hasFlag,
  producerEpochOf,
  producerIdOf,
  seal,
  writeInt64,
} from './batch-header.ts';
import type { AbortedTransaction } from './operations.ts';
import { RecordCursor } from './record-cursor.ts';
import { encodeBatch } from './records.ts';
import type { Producer } from './transaction-operations.ts';

export interface Marker {
  readonly producer: Producer;
  readonly commit: boolean;
  readonly coordinatorEpoch: number;
  /**
   * Which of the transactional id's transactions it ends, or `NO_TURN`. It takes the place of the
   * base sequence, which Kafka leaves at -1 in a marker.
   */
  readonly turn: number;
}

export const NO_TURN = -1;

const ABORT = 0;
const COMMIT = 1;

export const isMarker = (batch: Buffer): boolean => hasFlag(batch, batchFlag.control);

export const isTransactional = (batch: Buffer): boolean => hasFlag(batch, batchFlag.transactional);

/** Makes the batch part of that producer's transaction, in place. It must be intact. */
export function makeTransactional(batch: Buffer, producer: Producer, baseSequence: number): Buffer {
  return claim(batch, producer, baseSequence, batchFlag.transactional);
}

export function encodeMarker(marker: Marker, timestampMs: number): Buffer {
  // Both begin with a 16-bit version, which is 0.
  const key = Buffer.from([0, 0, 0, marker.commit ? COMMIT : ABORT]);
  const value = Buffer.from([0, 0, 0, 0, 0, 0]);
  value.writeInt32BE(marker.coordinatorEpoch, 2);
  const batch = encodeBatch([{ key, value, headers: [], timestampMs }]);
  return claim(batch, marker.producer, marker.turn, batchFlag.transactional | batchFlag.control);
}

/** Undefined for a batch of data, and for a marker that compaction has emptied. */
export function decodeMarker(batch: Buffer): Marker | undefined {
  if (!isMarker(batch)) return undefined;
  const cursor = new RecordCursor(batch);
  if (!cursor.next()) return undefined;
  return {
    producer: { id: producerIdOf(batch), epoch: producerEpochOf(batch) },
    commit: cursor.key()!.readInt16BE(2) === COMMIT,
    coordinatorEpoch: cursor.value()!.readInt32BE(2),
    turn: baseSequenceOf(batch),
  };
}

function claim(batch: Buffer, producer: Producer, baseSequence: number, flags: number): Buffer {
  batch.writeInt16BE(batch.readInt16BE(batchField.attributes) | flags, batchField.attributes);
  writeInt64(batch, producer.id, batchField.producerId);
  batch.writeInt16BE(producer.epoch, batchField.producerEpoch);
  batch.writeInt32BE(baseSequence, batchField.baseSequence);
  seal(batch);
  return batch;
}

/** Tells a reader which batches hold no records for it: markers, and those of aborted transactions. */
export class BatchFilter {
  readonly #aborted: readonly AbortedTransaction[];
  readonly #abortingProducers = new Set<number>();
  #next = 0;

  /** `aborted` is in the order of first offsets, as a fetch gives it. */
  constructor(aborted: readonly AbortedTransaction[]) {
    this.#aborted = aborted;
  }

  /** It must be asked about every batch, in order. */
  skips(batch: Buffer): boolean {
    if (!isTransactional(batch)) return isMarker(batch);
    const offset = baseOffsetOf(batch);
    while ((this.#aborted[this.#next]?.firstOffset ?? Infinity) <= offset) {
      this.#abortingProducers.add(this.#aborted[this.#next++]!.producerId);
    }
    if (!isMarker(batch)) return this.#abortingProducers.has(producerIdOf(batch));
    this.#abortingProducers.delete(producerIdOf(batch));
    return true;
  }
}
