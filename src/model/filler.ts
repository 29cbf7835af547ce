/**
 * A filler stands for batches that compaction has removed whole. It has no records and no producer,
 * and spans their offsets, so a log never has a gap and keeps its history of epochs.
 */
import {
  BATCH_HEADER_BYTES,
  BATCH_MAGIC,
  BATCH_PREFIX_BYTES,
  baseOffsetOf,
  batchField,
  endOffsetOf,
  leaderEpochOf,
  NO_PRODUCER_ID,
  producerIdOf,
  recordCountOf,
  seal,
  stamp,
} from './batch-header.ts';
import { invariant } from './invariant.ts';

export const isFiller = (batch: Buffer): boolean =>
  recordCountOf(batch) === 0 && producerIdOf(batch) === NO_PRODUCER_ID;

export function fillerBatch(baseOffset: number, endOffset: number, leaderEpoch: number): Buffer {
  // Both timestamps and the producer's three fields are -1.
  const batch = Buffer.alloc(BATCH_HEADER_BYTES);
  batch.fill(0xff, batchField.baseTimestamp, batchField.recordCount);
  stamp(batch, baseOffset, leaderEpoch);
  batch.writeInt32BE(BATCH_HEADER_BYTES - BATCH_PREFIX_BYTES, batchField.length);
  batch.writeInt8(BATCH_MAGIC, batchField.magic);
  batch.writeInt32BE(endOffset - baseOffset - 1, batchField.lastOffsetDelta);
  seal(batch);
  return batch;
}

/**
 * The part of a batch within these offsets. Replicas compact by themselves, so a boundary on one may
 * lie within a filler on another, but never within any other batch.
 */
export function clipFiller(batch: Buffer, fromOffset: number, toOffset = Infinity): Buffer {
  const baseOffset = baseOffsetOf(batch);
  const endOffset = endOffsetOf(batch);
  if (baseOffset >= fromOffset && endOffset <= toOffset) return batch;
  invariant(isFiller(batch), 'only a filler spans another replica’s batch boundary');
  return fillerBatch(
    Math.max(baseOffset, fromOffset),
    Math.min(endOffset, toOffset),
    leaderEpochOf(batch),
  );
}
