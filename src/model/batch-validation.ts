/** What a broker demands of a client's batch. Where Kafka refuses one too, the code is Kafka's. */
import {
  BATCH_HEADER_BYTES,
  BATCH_MAGIC,
  baseSequenceOf,
  hasFlag,
  recordCountOf,
  batchField,
  batchFlag,
  declaredBytesAt,
  hasValidChecksum,
  maxTimestampOf,
  NO_PRODUCER_ID,
  offsetCountOf,
  producerEpochOf,
  producerIdOf,
  seal,
  writeInt64,
} from './batch-header.ts';
import { failure, KeelsonError, type Failure } from './errors.ts';
import { RecordCursor } from './record-cursor.ts';
import { MAX_BATCH_BYTES, type TopicSettings } from './settings.ts';

const NO_TIMESTAMP = -1;

/** Copies can skip offsets by the billion. This leaves room to count on exactly. */
const MAX_COPIED_OFFSET = 2 ** 52;

const invalid = (why: string) => failure('INVALID_RECORD', `The batch ${why}.`);

/**
 * A batch that passes can be decoded. If its header misstates the latest timestamp, as some clients'
 * do, that is corrected in place, since the time index relies on it. So is the append time set, for a
 * topic that uses it.
 *
 * The base offset is not looked at: a batch that is tried again may have been stamped already.
 */
export function checkBatch(
  batch: Buffer,
  topic: TopicSettings,
  nowMs: number,
): Failure | undefined {
  const maxBytes = topic['max.message.bytes'];
  if (batch.length > maxBytes) {
    const message = `The batch has ${batch.length} bytes, and max.message.bytes is ${maxBytes}.`;
    return failure('RECORD_TOO_LARGE', message);
  }
  return (
    checkIntact(batch) ??
    checkHeader(batch) ??
    checkProducer(batch) ??
    decoding(() => checkRecords(batch, topic, nowMs))
  );
}

/**
 * A batch from another log has passed that log's limits, and may have been compacted there. So this
 * demands only that it can be decoded and indexed, and that no producer's state follows from it.
 */
export function checkCopy(batch: Buffer, atOffset = Infinity): Failure | undefined {
  if (batch.length > MAX_BATCH_BYTES) {
    return failure('RECORD_TOO_LARGE', `The batch has more than ${MAX_BATCH_BYTES} bytes.`);
  }
  const damage = checkIntact(batch);
  if (damage) return damage;
  const [count, span] = [recordCountOf(batch), offsetCountOf(batch)];
  if (count < 0 || span < Math.max(count, 1) || span >= 2 ** 31) {
    return invalid(`has ${count} records, but spans ${span} offsets`);
  }
  if (atOffset + span > MAX_COPIED_OFFSET)
    return invalid('is a copy, and needs an expected offset below 2^52');
  if (
    producerIdOf(batch) !== NO_PRODUCER_ID ||
    hasFlag(batch, batchFlag.control | batchFlag.transactional)
  ) {
    return invalid('is a copy, so it cannot belong to a producer or a transaction');
  }
  return decoding(() => {
    let [lastDelta, maxTimestampMs] = [-1, -1];
    for (
      const cursor = new RecordCursor(batch, 'borrowed');
      cursor.next();
      lastDelta = cursor.offsetDelta
    ) {
      const { index, offsetDelta, timestampMs } = cursor;
      if (offsetDelta <= lastDelta || offsetDelta >= span)
        return invalid(`has record ${index} at offset ${offsetDelta}`);
      if (!Number.isSafeInteger(timestampMs))
        return invalid('has a timestamp that is out of range');
      maxTimestampMs = Math.max(maxTimestampMs, timestampMs);
    }
    return maxTimestampOf(batch) === maxTimestampMs
      ? undefined
      : invalid('misstates its latest timestamp');
  });
}

/** Turns what a cursor throws into a refusal. */
function decoding(check: () => Failure | undefined): Failure | undefined {
  try {
    return check();
  } catch (error) {
    if (error instanceof KeelsonError) return failure(error.code, error.message);
    throw error;
  }
}

/** Whether these are exactly the bytes of one batch, as its writer sealed them. */
export function checkIntact(batch: Buffer): Failure | undefined {
  // Older formats have the magic byte in the same place, but a shorter header.
  const magic = batch[batchField.magic];
  if (magic !== undefined && magic < BATCH_MAGIC) {
    return invalid(`is in format ${magic}, and only format ${BATCH_MAGIC} is accepted`);
  }
  const corrupt = (why: string) => failure('CORRUPT_BATCH', `The batch ${why}.`);
  if (batch.length < BATCH_HEADER_BYTES) return corrupt('is shorter than a header');
  if (declaredBytesAt(batch, 0) !== batch.length) {
    return corrupt(`has ${batch.length} bytes, but declares ${declaredBytesAt(batch, 0)}`);
  }
  if (magic !== BATCH_MAGIC) return corrupt(`is in the unknown format ${magic}`);
  return hasValidChecksum(batch) ? undefined : corrupt('has a wrong checksum');
}

function checkHeader(batch: Buffer): Failure | undefined {
  const count = batch.readInt32BE(batchField.recordCount);
  if (count <= 0) return invalid('has no records');
  if (count !== offsetCountOf(batch)) {
    return invalid(`has ${count} records, but spans ${offsetCountOf(batch)} offsets`);
  }
  const flags = batch.readInt16BE(batchField.attributes);
  if (flags & batchFlag.control) return invalid('holds control records, which only brokers write');
  if (flags & batchFlag.deleteHorizon)
    return invalid('has a delete horizon, which only brokers set');
  if (flags & batchFlag.transactional && producerIdOf(batch) === NO_PRODUCER_ID) {
    return invalid('is transactional, but has no producer id');
  }
  if (flags & batchFlag.logAppendTime) {
    return failure('INVALID_TIMESTAMP', 'Only a broker may give a batch the log’s append time.');
  }
  return undefined;
}

function checkProducer(batch: Buffer): Failure | undefined {
  const id = producerIdOf(batch);
  if (id === NO_PRODUCER_ID) return undefined;
  if (id < 0 || !Number.isSafeInteger(id)) return invalid('has a producer id that is out of range');
  if (producerEpochOf(batch) < 0) return invalid('has a producer id, but no epoch');
  if (baseSequenceOf(batch) < 0) return invalid('has a producer id, but no sequence number');
  return undefined;
}

function checkRecords(batch: Buffer, topic: TopicSettings, nowMs: number): Failure | undefined {
  const needsKeys = topic['cleanup.policy'].includes('compact');
  const takesNow = topic['message.timestamp.type'] === 'LogAppendTime';
  const earliestMs = takesNow ? -Infinity : nowMs - topic['message.timestamp.before.max.ms'];
  const latestMs = takesNow ? Infinity : nowMs + topic['message.timestamp.after.max.ms'];
  let maxTimestampMs = -1;
  for (const cursor = new RecordCursor(batch, 'borrowed'); cursor.next();) {
    const { index, offsetDelta, timestampMs } = cursor;
    if (offsetDelta !== index) return invalid(`has record ${index} at offset ${offsetDelta}`);
    if (!Number.isSafeInteger(timestampMs)) {
      return failure('INVALID_TIMESTAMP', `Record ${index} has a timestamp that is out of range.`);
    }
    if (timestampMs > latestMs || (timestampMs < earliestMs && timestampMs !== NO_TIMESTAMP)) {
      const limit = `message.timestamp.${timestampMs > latestMs ? 'after' : 'before'}.max.ms`;
      const message = `Record ${index} has the timestamp ${timestampMs}, further from the broker’s time, ${nowMs}, than ${limit} allows.`;
      return failure('INVALID_TIMESTAMP', message);
    }
    if (needsKeys && !cursor.hasKey) {
      const message = `Record ${index} has no key, which a compacted topic needs.`;
      return failure('INVALID_RECORD', message);
    }
    if (timestampMs > maxTimestampMs) maxTimestampMs = timestampMs;
  }
  if (takesNow) batch[batchField.attributes + 1]! |= batchFlag.logAppendTime;
  if (takesNow || maxTimestampOf(batch) !== maxTimestampMs) {
    writeInt64(batch, takesNow ? nowMs : maxTimestampMs, batchField.maxTimestamp);
    seal(batch);
  }
  return undefined;
}
