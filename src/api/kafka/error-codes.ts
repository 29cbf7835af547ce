/** Chooses the Kafka error for a failure, by what a client will do about it. */
import { errorTable, type ErrorCode, type Failure, type Result } from '../../model/errors.ts';
import type { Api } from './codec/schema.ts';

/** The errors that only this protocol has. All others are in the model's table. */
export const kafkaError = {
  NONE: 0,
  LEADER_NOT_AVAILABLE: 5,
  COORDINATOR_LOAD_IN_PROGRESS: 14,
  NOT_ENOUGH_REPLICAS_AFTER_APPEND: 20,
  INVALID_REQUIRED_ACKS: 21,
  UNSUPPORTED_SASL_MECHANISM: 33,
  ILLEGAL_SASL_STATE: 34,
  UNSUPPORTED_VERSION: 35,
  SECURITY_DISABLED: 54,
  OPERATION_NOT_ATTEMPTED: 55,
  FETCH_SESSION_ID_NOT_FOUND: 70,
  INVALID_FETCH_SESSION_EPOCH: 71,
  DUPLICATE_RESOURCE: 92,
  UNKNOWN_TOPIC_ID: 100,
  FETCH_SESSION_TOPIC_ID_ERROR: 106,
  MISMATCHED_ENDPOINT_TYPE: 114,
  UNSUPPORTED_ENDPOINT_TYPE: 115,
} as const;

interface NewerError {
  /** The first version that knows it, by API. No version of any other API does. */
  readonly since: Readonly<Record<string, number>>;
  /** What the others get in its place. */
  readonly before: ErrorCode;
}

const NEVER = Infinity;

const storageError: NewerError = {
  since: { Produce: 4, Fetch: 6, ListOffsets: 0, OffsetForLeaderEpoch: 0 },
  before: 'NOT_LEADER',
};

const memberEpochError: NewerError = {
  since: { ConsumerGroupHeartbeat: 0, OffsetCommit: 9, OffsetFetch: 9 },
  before: 'ILLEGAL_GENERATION',
};

const abortable: NewerError = {
  since: { Produce: 11, InitProducerId: 5, AddOffsetsToTxn: 4, EndTxn: 4, TxnOffsetCommit: 4 },
  before: 'INVALID_PRODUCER_EPOCH',
};

/** A client dies of an error that the version of its request does not know. */
const newerErrors: Partial<Record<ErrorCode, NewerError>> = {
  STORAGE_FAILED: storageError,
  DATA_DAMAGED: storageError,
  DISK_FULL: storageError,
  OFFSET_NOT_AVAILABLE: { since: { Fetch: 11, ListOffsets: 5 }, before: 'NOT_LEADER' },
  FENCED_MEMBER_EPOCH: memberEpochError,
  STALE_MEMBER_EPOCH: memberEpochError,
  UNKNOWN_GROUP: {
    since: {
      OffsetCommit: 9,
      OffsetDelete: 0,
      DeleteGroups: 0,
      DescribeGroups: 6,
      ConsumerGroupDescribe: 0,
      ConsumerGroupHeartbeat: 0,
    },
    before: 'ILLEGAL_GENERATION',
  },
  PRODUCER_FENCED: {
    since: { InitProducerId: 4, AddPartitionsToTxn: 2, AddOffsetsToTxn: 2, EndTxn: 2 },
    before: 'INVALID_PRODUCER_EPOCH',
  },
  TRANSACTION_ABORTED: abortable,
};

function inVersion(code: ErrorCode, { name }: Api, version: number): number {
  // A write outside its transaction spoils only that transaction, which later versions can be told.
  const isWrite = name === 'Produce' || name === 'TxnOffsetCommit';
  if (code === 'INVALID_TRANSACTION_STATE' && isWrite && version >= abortable.since[name]!) {
    return errorTable.TRANSACTION_ABORTED.kafka;
  }
  const newer = newerErrors[code];
  return errorTable[newer && version < (newer.since[name] ?? NEVER) ? newer.before : code].kafka;
}

/** A topic is asked for by its id when it has no name. */
export const unknownTopicError = (byId: boolean): number =>
  byId ? kafkaError.UNKNOWN_TOPIC_ID : errorTable.UNKNOWN_TOPIC.kafka;

/** No retry could end otherwise, and these say nothing to a client of its earlier attempts. */
const aboutTheProducer = new Set<ErrorCode>([
  'OUT_OF_ORDER_SEQUENCE',
  'INVALID_PRODUCER_EPOCH',
  'PRODUCER_FENCED',
  'INVALID_PRODUCER_ID',
]);

/**
 * Clients take `NOT_LEADER` and most other errors to mean that nothing was written. Only a timeout
 * and "after append" tell them that it may have been, and both are retried.
 */
export function appendError({ code, outcome }: Failure, api: Api, version: number): number {
  if (outcome === 'unknown' && !aboutTheProducer.has(code)) {
    return code === 'NOT_ENOUGH_REPLICAS'
      ? kafkaError.NOT_ENOUGH_REPLICAS_AFTER_APPEND
      : errorTable.TIMED_OUT.kafka;
  }
  switch (code) {
    case 'UNAVAILABLE':
      return errorTable.NOT_LEADER.kafka;
    // No client expects a coordinator's error from a write. As in Kafka, it gets one that it retries.
    case 'NOT_COORDINATOR':
    case 'COORDINATOR_NOT_AVAILABLE':
    case 'CONCURRENT_TRANSACTIONS':
    case 'NOT_CONTROLLER':
      return errorTable.NOT_ENOUGH_REPLICAS.kafka;
    default:
      return inVersion(code, api, version);
  }
}

/**
 * A consumer dies of an error that it does not expect from a read, such as a timeout. So whatever
 * else may pass is `NOT_LEADER`, on which every client looks the leader up and tries again.
 */
export function readError({ code }: Failure, api: Api, version: number): number {
  const isExpected =
    code === 'FENCED_LEADER_EPOCH' || code === 'UNKNOWN_LEADER_EPOCH' || code in newerErrors;
  return inVersion(errorTable[code].retriable && !isExpected ? 'NOT_LEADER' : code, api, version);
}

/**
 * From a coordinator, clients retry few errors but these two, which also send them to look it up
 * again. Neither says whether the request took effect, so both serve for an unknown outcome. A
 * final error stays one even then, or a zombie would retry for ever.
 */
export function coordinatorError(result: Result<unknown>, api: Api, version: number): number {
  if (result.ok) return kafkaError.NONE;
  const { code } = result;
  if (code === 'NOT_COORDINATOR' || code === 'NOT_LEADER' || code === 'STORAGE_FAILED') {
    return errorTable.NOT_COORDINATOR.kafka;
  }
  const mayPass = errorTable[code].retriable && code !== 'CONCURRENT_TRANSACTIONS';
  return inVersion(mayPass ? 'COORDINATOR_NOT_AVAILABLE' : code, api, version);
}

/** The error fields of an administrative reply. */
export function errorFields(result: Result<unknown>): {
  errorCode: number;
  errorMessage: string | null;
} {
  if (result.ok) return { errorCode: kafkaError.NONE, errorMessage: null };
  // On `NOT_CONTROLLER` a client repeats the request, which is safe only if it had no effect.
  const { code, outcome, message } = result;
  const timedOut = outcome === 'unknown' || code === 'UNAVAILABLE';
  return { errorCode: errorTable[timedOut ? 'TIMED_OUT' : code].kafka, errorMessage: message };
}
