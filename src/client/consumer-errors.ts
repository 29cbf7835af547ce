import { KeelsonError, type ErrorCode } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import { messageOf } from './callbacks.ts';
import type { ConsumerRecord } from './consumer-options.ts';
import type { PartitionOffset } from './inputs.ts';

/** The consumer cannot read on in a partition. It stays at `offset` until you `seek`. */
export class PartitionError extends KeelsonError implements PartitionOffset {
  readonly topic: string;
  readonly partition: number;
  readonly offset: number;

  constructor(code: ErrorCode, at: PartitionOffset, why: string, options?: ErrorOptions) {
    const where = `At offset ${at.offset} in partition ${at.partition} of ${quote(at.topic)}`;
    super(code, `${where}: ${why}`, 'failed', options);
    this.topic = at.topic;
    this.partition = at.partition;
    this.offset = at.offset;
  }
}

/** A deserializer threw `cause`. */
export class BadRecordError extends PartitionError {
  /** As it is stored. */
  readonly record: ConsumerRecord;

  constructor(record: ConsumerRecord, cause: unknown) {
    super('INVALID_RECORD', record, `The record cannot be deserialized. ${messageOf(cause)}`, {
      cause,
    });
    this.record = record;
  }
}

/** Retention or a trim has deleted the records from `offset` to before `startOffset`, unread. */
export class OffsetGapError extends PartitionError {
  readonly startOffset: number;

  constructor(at: PartitionOffset, startOffset: number) {
    super(
      'OFFSET_OUT_OF_RANGE',
      at,
      `The records before offset ${startOffset} were deleted unread.`,
    );
    this.startOffset = startOffset;
  }
}

/** The member no longer holds what it tried to commit. Its next request for records sorts that out. */
export const isLapse = ({ code }: KeelsonError): boolean =>
  code === 'UNKNOWN_MEMBER' || code === 'STALE_MEMBER_EPOCH' || code === 'FENCED_MEMBER_EPOCH';
