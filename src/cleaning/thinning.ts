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
import type { RecordCursor } from '../model/record-cursor.ts';
import { compressionOf } from '../model/records.ts';

/** Some records of one batch. Neighbours are held as one piece, so that few objects are made. */
export class KeptRecords {
  count = 0;
  readonly #pieces: Buffer[] = [];
  #cursor: RecordCursor | undefined;
  #startPosition = 0;
  #endPosition = 0;
  #maxTimestampMs = -1;

  add(cursor: RecordCursor): void {
    if (cursor.startPosition !== this.#endPosition) {
      this.#endPiece();
      this.#startPosition = cursor.startPosition;
    }
    this.#cursor = cursor;
    this.#endPosition = cursor.endPosition;
    this.#maxTimestampMs = Math.max(this.#maxTimestampMs, cursor.timestampMs);
    this.count++;
  }

  /**
   * The batch with only these records, in its own codec. Its transaction is settled, so it no longer
   * belongs to one, and readers will not need the marker.
   */
  asBatch(batch: Buffer): Buffer {
    this.#endPiece();
    const pieces = this.#pieces;
    const compression = this.count > 0 ? compressionOf(batch)! : 'none';
    const body = compression === 'none' ? pieces : [compress(compression, Buffer.concat(pieces))];
    const thin = Buffer.concat([batch.subarray(0, BATCH_HEADER_BYTES), ...body]);
    thin.writeInt32BE(thin.length - BATCH_PREFIX_BYTES, batchField.length);
    thin.writeInt32BE(this.count, batchField.recordCount);
    writeInt64(thin, this.#maxTimestampMs, batchField.maxTimestamp);
    return settle(thin, compression === 'none' ? CODEC_MASK : 0);
  }

  #endPiece(): void {
    if (this.#cursor)
      this.#pieces.push(this.#cursor.encoded(this.#startPosition, this.#endPosition));
  }
}

/** The batch with all of its records, and likewise in no transaction. */
export const settled = (batch: Buffer): Buffer => settle(Buffer.from(batch), 0);

function settle(batch: Buffer, cleared: number): Buffer {
  const attributes = batch.readInt16BE(batchField.attributes);
  batch.writeInt16BE(attributes & ~(cleared | batchFlag.transactional), batchField.attributes);
  seal(batch);
  return batch;
}
