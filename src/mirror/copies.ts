/** Turns a source's batches into those that give its records the same offsets on the target. */
import { KeptRecords, settled } from '../cleaning/thinning.ts';
import { baseOffsetOf, batchField, NO_PRODUCER_ID, producerIdOf } from '../model/batch-header.ts';
import { checkIntact } from '../model/batch-validation.ts';
import { KeelsonError } from '../model/errors.ts';
import { fillerBatch } from '../model/filler.ts';
import { RecordCursor } from '../model/record-cursor.ts';

const MAX_FILLER_OFFSETS = 2 ** 31 - 1;

/** They stand for markers, and for records that were aborted, compacted away or deleted. */
export function fillersBetween(fromOffset: number, toOffset: number): Buffer[] {
  const fillers = [];
  for (let offset = fromOffset; offset < toOffset; offset += MAX_FILLER_OFFSETS) {
    fillers.push(fillerBatch(offset, Math.min(toOffset, offset + MAX_FILLER_OFFSETS), 0));
  }
  return fillers;
}

/**
 * A committed batch with no transaction and no producer, whose ids mean nothing on another cluster,
 * and with no record before the source's `startOffset`. It is not inflated unless it has such records.
 */
export function copyOf(batch: Buffer, startOffset: number): Buffer {
  const baseOffset = baseOffsetOf(batch);
  // The target checks the checksum, unless a new one is about to hide the damage.
  if (producerIdOf(batch) === NO_PRODUCER_ID && baseOffset >= startOffset) return batch;
  const damage = checkIntact(batch);
  if (damage) throw KeelsonError.from(damage);
  batch.fill(0xff, batchField.producerId, batchField.recordCount);
  if (baseOffset >= startOffset) return settled(batch);
  const kept = new KeptRecords();
  for (const cursor = new RecordCursor(batch); cursor.next();) {
    if (baseOffset + cursor.offsetDelta >= startOffset) kept.add(cursor);
  }
  return kept.asBatch(batch);
}
