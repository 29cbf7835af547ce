/** Batches that are sealed, so that they pass the checksum, but are otherwise what a test makes them. */
import {
  BATCH_HEADER_BYTES,
  BATCH_PREFIX_BYTES,
  batchField,
  seal,
} from '../../src/model/batch-header.ts';
import { compressions } from '../../src/model/compression/codecs.ts';
import { encodeBatch } from '../../src/model/records.ts';
import { checkBatch } from '../../src/model/batch-validation.ts';
import { unwrap } from '../../src/model/errors.ts';
import { parseNodeSettings, topicSettings } from '../../src/model/settings.ts';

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

/** The settings of a topic that takes any size and any time, unless these say otherwise. */
export const lenientTopic = (settings = {}) => ({
  ...topicSettings({}, unwrap(parseNodeSettings({}))),
  'max.message.bytes': Infinity,
  'message.timestamp.before.max.ms': Infinity,
  'message.timestamp.after.max.ms': Infinity,
  ...settings,
});

const lenient = lenientTopic();

export const checkWithin = (batch, maxBytes) =>
  checkBatch(batch, { ...lenient, 'max.message.bytes': maxBytes }, 0);
