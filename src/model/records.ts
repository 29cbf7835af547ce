/** Records into batches, and back. */
import {
  BATCH_HEADER_BYTES,
  BATCH_MAGIC,
  BATCH_PREFIX_BYTES,
  baseOffsetOf,
  batchField,
  batchFlag,
  codecIdOf,
  declaredBytesAt,
  NO_PRODUCER_ID,
  seal,
  stamp,
  writeInt64,
} from './batch-header.ts';
import { checkIntact } from './batch-validation.ts';
import { compress, compressions, type Compression } from './compression/codecs.ts';
import { failure, KeelsonError, success, type Result } from './errors.ts';
import { NO_EPOCH } from './ids.ts';
import { NULL_LENGTH, RecordCursor, type RecordHeader } from './record-cursor.ts';
import { varintBytes, writeVarint } from './varint.ts';

export type { Compression, RecordHeader };

export interface NewRecord {
  readonly key: Uint8Array | null;
  readonly value: Uint8Array | null;
  readonly headers: readonly RecordHeader[];
  readonly timestampMs: number;
}

export interface StoredRecord extends NewRecord {
  readonly offset: number;
  readonly key: Buffer | null;
  readonly value: Buffer | null;
}

export interface BatchOptions {
  compression?: Compression | undefined;
  producer?: { id: number; epoch: number; baseSequence: number } | undefined;
  transactional?: boolean | undefined;
}

const NO_PRODUCER = { id: NO_PRODUCER_ID, epoch: -1, baseSequence: -1 };

/** Throws a `KeelsonError` if there are no records, or a timestamp is not a whole number. */
export function encodeBatch(records: readonly NewRecord[], options: BatchOptions = {}): Buffer {
  const { compression = 'none', producer = NO_PRODUCER } = options;
  const baseTimestampMs = records[0]?.timestampMs;
  if (baseTimestampMs === undefined) {
    throw new KeelsonError('INVALID_RECORD', 'A batch needs at least one record.');
  }

  let batch = layOut(records, baseTimestampMs);
  if (compression !== 'none') {
    const packed = compress(compression, batch.subarray(BATCH_HEADER_BYTES));
    batch = Buffer.concat([batch.subarray(0, BATCH_HEADER_BYTES), packed]);
  }

  const maxTimestampMs = records.reduce((max, { timestampMs }) => Math.max(max, timestampMs), -1);
  stamp(batch, 0, NO_EPOCH);
  batch.writeInt32BE(batch.length - BATCH_PREFIX_BYTES, batchField.length);
  batch.writeInt8(BATCH_MAGIC, batchField.magic);
  const flags = options.transactional ? batchFlag.transactional : 0;
  batch.writeInt16BE(flags | compressions.indexOf(compression), batchField.attributes);
  batch.writeInt32BE(records.length - 1, batchField.lastOffsetDelta);
  writeInt64(batch, baseTimestampMs, batchField.baseTimestamp);
  writeInt64(batch, maxTimestampMs, batchField.maxTimestamp);
  writeInt64(batch, producer.id, batchField.producerId);
  batch.writeInt16BE(producer.epoch, batchField.producerEpoch);
  batch.writeInt32BE(producer.baseSequence, batchField.baseSequence);
  batch.writeInt32BE(records.length, batchField.recordCount);
  seal(batch);
  return batch;
}

/** The records, uncompressed, after room for the header. */
function layOut(records: readonly NewRecord[], baseTimestampMs: number): Buffer {
  let total = BATCH_HEADER_BYTES;
  const lengths = records.map((record, index) => {
    const { timestampMs } = record;
    const deltaMs = timestampMs - baseTimestampMs;
    if (!Number.isSafeInteger(timestampMs) || !Number.isSafeInteger(deltaMs)) {
      const message = `The timestamp ${timestampMs} is not a time in whole milliseconds.`;
      throw new KeelsonError('INVALID_TIMESTAMP', message);
    }
    const length = bodyBytes(record, deltaMs, index);
    total += varintBytes(length) + length;
    return length;
  });

  const bytes = Buffer.allocUnsafe(total);
  let at = BATCH_HEADER_BYTES;
  records.forEach((record, index) => {
    at = writeVarint(bytes, lengths[index]!, at);
    bytes[at++] = 0; // Attributes.
    at = writeVarint(bytes, record.timestampMs - baseTimestampMs, at);
    at = writeVarint(bytes, index, at);
    at = writeField(bytes, record.key, at);
    at = writeField(bytes, record.value, at);
    at = writeVarint(bytes, record.headers.length, at);
    for (const { key, value } of record.headers) {
      at = writeVarint(bytes, Buffer.byteLength(key), at);
      at = writeField(bytes, value, at + bytes.write(key, at));
    }
  });
  return bytes;
}

function writeField(bytes: Buffer, field: Uint8Array | null, at: number): number {
  if (field === null) return writeVarint(bytes, NULL_LENGTH, at);
  const start = writeVarint(bytes, field.length, at);
  bytes.set(field, start);
  return start + field.length;
}

const prefixedBytes = (length: number): number => varintBytes(length) + length;

const fieldBytes = (field: Uint8Array | null): number =>
  field === null ? varintBytes(NULL_LENGTH) : prefixedBytes(field.length);

/** All of a record but its own length. */
function bodyBytes(record: NewRecord, timestampDeltaMs: number, offsetDelta: number): number {
  let total = 1 + varintBytes(timestampDeltaMs) + varintBytes(offsetDelta);
  total += fieldBytes(record.key) + fieldBytes(record.value) + varintBytes(record.headers.length);
  for (const { key, value } of record.headers) {
    total += prefixedBytes(Buffer.byteLength(key)) + fieldBytes(value);
  }
  return total;
}

/** The most that a record adds to an uncompressed batch, wherever in it the record comes. */
export function encodedRecordBytes(record: NewRecord): number {
  return prefixedBytes(bodyBytes(record, Number.MAX_SAFE_INTEGER, 2 ** 27 - 1));
}

/**
 * Keys and values are views of the batch, or of its inflated records. Throws a `KeelsonError` if the
 * batch is damaged.
 */
export function decodeBatch(batch: Buffer): StoredRecord[] {
  const damage = checkIntact(batch);
  if (damage) throw KeelsonError.from(damage);
  const baseOffset = baseOffsetOf(batch);
  const records: StoredRecord[] = [];
  for (const cursor = new RecordCursor(batch); cursor.next();) {
    records.push({
      offset: baseOffset + cursor.offsetDelta,
      timestampMs: cursor.timestampMs,
      key: cursor.key(),
      value: cursor.value(),
      headers: cursor.headers(),
    });
  }
  return records;
}

/** Undefined if the batch names a codec that does not exist. */
export const compressionOf = (batch: Buffer): Compression | undefined =>
  compressions[codecIdOf(batch)];

/** Cuts by the length fields, without copying. Each piece is long enough to have a header. */
export function splitBatches(bytes: Buffer): Result<Buffer[]> {
  const batches: Buffer[] = [];
  for (let at = 0; at < bytes.length;) {
    const left = bytes.length - at;
    const size = left < BATCH_PREFIX_BYTES ? 0 : declaredBytesAt(bytes, at);
    if (size < BATCH_HEADER_BYTES || size > left) {
      return failure('CORRUPT_BATCH', `The ${left} bytes from byte ${at} are not a whole batch.`);
    }
    batches.push(size === bytes.length ? bytes : bytes.subarray(at, at + size));
    at += size;
  }
  return success(batches);
}
