/**
 * The header of Kafka's record batch, format 2. A batch is a `Buffer` that holds exactly one, from
 * socket to disk to reader; these functions read it in place.
 */
import { crc32c } from '@node-rs/crc32';

/** Where each field starts. The checksum covers everything from `attributes` on. */
export const batchField = {
  baseOffset: 0,
  length: 8,
  leaderEpoch: 12,
  magic: 16,
  checksum: 17,
  attributes: 21,
  lastOffsetDelta: 23,
  baseTimestamp: 27,
  maxTimestamp: 35,
  producerId: 43,
  producerEpoch: 51,
  baseSequence: 53,
  recordCount: 57,
} as const;

export const CODEC_MASK = 0x07;

/** The bits of `attributes` above the three that name the codec. */
export const batchFlag = {
  logAppendTime: 0x08,
  transactional: 0x10,
  control: 0x20,
  deleteHorizon: 0x40,
} as const;

export const BATCH_MAGIC = 2;

export const BATCH_HEADER_BYTES = 61;

/** The base offset and the length itself, which the length field does not count. */
export const BATCH_PREFIX_BYTES = 12;

export const NO_PRODUCER_ID = -1;

const HIGH_WORD = 2 ** 32;

export function readInt64(bytes: Buffer, at: number): number {
  return bytes.readInt32BE(at) * HIGH_WORD + bytes.readUInt32BE(at + 4);
}

export function writeInt64(bytes: Buffer, value: number, at: number): void {
  const high = Math.floor(value / HIGH_WORD);
  bytes.writeInt32BE(high, at);
  bytes.writeUInt32BE(value - high * HIGH_WORD, at + 4);
}

export const baseOffsetOf = (batch: Buffer): number => readInt64(batch, batchField.baseOffset);

/** How many offsets the batch spans. */
export const offsetCountOf = (batch: Buffer): number =>
  batch.readInt32BE(batchField.lastOffsetDelta) + 1;

/** The offset after the batch's last. */
export const endOffsetOf = (batch: Buffer): number => baseOffsetOf(batch) + offsetCountOf(batch);

export const leaderEpochOf = (batch: Buffer): number => batch.readInt32BE(batchField.leaderEpoch);

export const codecIdOf = (batch: Buffer): number =>
  batch.readInt16BE(batchField.attributes) & CODEC_MASK;

export const maxTimestampOf = (batch: Buffer): number => readInt64(batch, batchField.maxTimestamp);

export const hasFlag = (batch: Buffer, flag: number): boolean =>
  (batch.readInt16BE(batchField.attributes) & flag) !== 0;

/** The timestamp of all its records, if a broker has given them one. */
export const appendTimeOf = (batch: Buffer): number | undefined =>
  hasFlag(batch, batchFlag.logAppendTime) ? maxTimestampOf(batch) : undefined;

/** After compaction, fewer than its offsets. */
export const recordCountOf = (batch: Buffer): number => batch.readInt32BE(batchField.recordCount);

export const producerIdOf = (batch: Buffer): number => readInt64(batch, batchField.producerId);

export const producerEpochOf = (batch: Buffer): number =>
  batch.readInt16BE(batchField.producerEpoch);

export const baseSequenceOf = (batch: Buffer): number => batch.readInt32BE(batchField.baseSequence);

/** The size that the batch starting at `at` declares for itself. Needs `BATCH_PREFIX_BYTES` there. */
export const declaredBytesAt = (bytes: Buffer, at: number): number =>
  BATCH_PREFIX_BYTES + bytes.readInt32BE(at + batchField.length);

const computeChecksum = (batch: Buffer): number => crc32c(batch.subarray(batchField.attributes));

export const hasValidChecksum = (batch: Buffer): boolean =>
  batch.readUInt32BE(batchField.checksum) === computeChecksum(batch);

/** Writes the checksum, after a change to what it covers. */
export function seal(batch: Buffer): void {
  batch.writeUInt32BE(computeChecksum(batch), batchField.checksum);
}

/** Gives the batch its place in a log. Neither field is under the checksum. */
export function stamp(batch: Buffer, baseOffset: number, leaderEpoch: number): void {
  writeInt64(batch, baseOffset, batchField.baseOffset);
  batch.writeInt32BE(leaderEpoch, batchField.leaderEpoch);
}
