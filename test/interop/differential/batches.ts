/** Seeded batches: plain, compressed, broken, or from one idempotent producer that errs now and then. */
import {
  baseSequenceOf,
  batchField,
  offsetCountOf,
  producerEpochOf,
} from '../../../src/model/batch-header.ts';
import { compressions } from '../../../src/model/compression/codecs.ts';
import { encodeBatch } from '../../../src/model/records.ts';
import { altered, recordOf } from '../../support/batch-forgery.ts';

const badBatches = [
  (batch) => Buffer.concat([batch.subarray(0, -1), Buffer.of(1)]),
  (batch) => Buffer.concat([batch, batch]),
  (batch) => batch.subarray(0, -1),
  () => Buffer.alloc(0),
  (batch) => altered(batch, (copy) => copy.writeInt32BE(9, batchField.recordCount)),
  (batch) => altered(batch, (copy) => copy.writeInt32BE(9, batchField.lastOffsetDelta)),
  (batch) => altered(batch, (copy) => copy.writeInt16BE(0x20, batchField.attributes)),
];

/** `last` is the producer's last batch that the partition took, if any. */
export function seededBatch(random, producerId, time, last) {
  const rarely = (odd) => (random.chance(0.15) ? random.pick(odd) : 0);
  const records = Array.from({ length: random.integer(1, 4) }, () =>
    recordOf('v'.repeat(random.integer(0, 150)), time()),
  );
  const idempotent = (epoch, baseSequence) =>
    encodeBatch(records, { producer: { id: producerId, epoch, baseSequence } });
  if (random.chance(0.12)) return random.pick(badBatches)(encodeBatch(records));
  if (random.chance(0.5)) return encodeBatch(records, { compression: random.pick(compressions) });
  if (!last) return idempotent(0, 0);
  if (random.chance(0.2)) return last;
  const epoch = Math.max(0, producerEpochOf(last) + rarely([1, -1]));
  const next = epoch === producerEpochOf(last) ? baseSequenceOf(last) + offsetCountOf(last) : 0;
  return idempotent(epoch, next + rarely([3]));
}
