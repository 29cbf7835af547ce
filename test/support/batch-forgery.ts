/** Batches that are sealed, so that they pass the checksum, but are otherwise what a test makes them. */
import {
  BATCH_HEADER_BYTES,
  BATCH_PREFIX_BYTES,
  batchField,
  seal,
} from '../../src/model/batch-header.ts';
import { compressions } from '../../src/model/compression/codecs.ts';
import { encodeBatch } from '../../src/model/records.ts';

export const recordOf = (value, timestampMs = 1000) => ({
  key: null,
  value: Buffer.from(value),
  headers: [],
  timestampMs,
});

export function altered(batch, change) {
  const copy = Buffer.from(batch);
  change(copy);
  seal(copy);
  return copy;
}

export const payloadOf = (batch) => batch.subarray(BATCH_HEADER_BYTES);

/** The payload under the header of `like`, marked as being in that compression. */
export function withPayload(payload, compression = 'none', like = encodeBatch([recordOf('')])) {
  const batch = Buffer.concat([like.subarray(0, BATCH_HEADER_BYTES), Buffer.from(payload)]);
  batch.writeInt32BE(batch.length - BATCH_PREFIX_BYTES, batchField.length);
  batch.writeInt16BE(compressions.indexOf(compression), batchField.attributes);
  seal(batch);
  return batch;
}
