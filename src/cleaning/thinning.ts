/** Takes records out of a batch. What stays keeps its offset, its timestamp and its very bytes. */
import {
  BATCH_HEADER_BYTES,
  BATCH_PREFIX_BYTES,
  batchField,
  batchFlag,
  CODEC_MASK,
  seal,
  writeInt64,
} from '../model/batch-header.ts';
import { compress } from '../model/compression/codecs.ts';
import { compressionOf } from '../model/records.ts';

/**
 * The batch with only these encoded records, in its own codec. Its transaction is settled, so it no
 * longer belongs to one, and readers will not need the marker.
 */
export function thinned(batch: Buffer, records: Buffer[], maxTimestampMs: number): Buffer {
  const compression = records.length > 0 ? compressionOf(batch)! : 'none';
  const body = compression === 'none' ? records : [compress(compression, Buffer.concat(records))];
  const thin = Buffer.concat([batch.subarray(0, BATCH_HEADER_BYTES), ...body]);
  thin.writeInt32BE(thin.length - BATCH_PREFIX_BYTES, batchField.length);
  thin.writeInt32BE(records.length, batchField.recordCount);
  writeInt64(thin, maxTimestampMs, batchField.maxTimestamp);
  return settle(thin, compression === 'none' ? CODEC_MASK : 0);
}

/** The same with all of its records. */
export const settled = (batch: Buffer): Buffer => settle(Buffer.from(batch), 0);

function settle(batch: Buffer, cleared: number): Buffer {
  const attributes = batch.readInt16BE(batchField.attributes);
  batch.writeInt16BE(attributes & ~(cleared | batchFlag.transactional), batchField.attributes);
  seal(batch);
  return batch;
}
