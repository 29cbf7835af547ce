/** Chooses the Kafka error for a failure, by what a client will do about it. */
import { errorTable, type Failure, type Result } from '../../model/errors.ts';

/** The errors that only this protocol has. All others are in the model's table. */
export const kafkaError = {
  NONE: 0,
  LEADER_NOT_AVAILABLE: 5,
  NOT_ENOUGH_REPLICAS_AFTER_APPEND: 20,
  COORDINATOR_LOAD_IN_PROGRESS: 14,
  INVALID_REQUIRED_ACKS: 21,
  UNSUPPORTED_VERSION: 35,
  FETCH_SESSION_ID_NOT_FOUND: 70,
  INVALID_FETCH_SESSION_EPOCH: 71,
  UNKNOWN_TOPIC_ID: 100,
  FETCH_SESSION_TOPIC_ID_ERROR: 106,
  MISMATCHED_ENDPOINT_TYPE: 114,
  UNSUPPORTED_ENDPOINT_TYPE: 115,
} as const;

/** A topic is asked for by its id when it has no name. */
export const unknownTopicError = (byId: boolean): number =>
  byId ? kafkaError.UNKNOWN_TOPIC_ID : errorTable.UNKNOWN_TOPIC.kafka;

/**
 * Clients take `NOT_LEADER` and most other errors to mean that nothing was written. Only a timeout
 * and "after append" tell them that it may have been, and both are retried.
 */
export function appendError({ code, outcome }: Failure, version: number): number {
  // No retry could end otherwise, and these two say nothing to a client of its earlier attempts.
  const isAboutProducer = code === 'OUT_OF_ORDER_SEQUENCE' || code === 'INVALID_PRODUCER_EPOCH';
  if (outcome === 'unknown' && !isAboutProducer) {
    return code === 'NOT_ENOUGH_REPLICAS'
      ? kafkaError.NOT_ENOUGH_REPLICAS_AFTER_APPEND
      : errorTable.TIMED_OUT.kafka;
  }
  const elsewhere = code === 'UNAVAILABLE' || (code === 'STORAGE_FAILED' && version < 4);
  return errorTable[elsewhere ? 'NOT_LEADER' : code].kafka;
}

/** The first version of a reading API that knows each of these errors. */
export interface ReadErrorsSince {
  readonly STORAGE_FAILED: number;
  readonly OFFSET_NOT_AVAILABLE: number;
}

/**
 * A consumer dies of an error that it does not expect from a read, such as a timeout. So whatever
 * else may pass is `NOT_LEADER`, on which every client looks the leader up and tries again.
 */
export function readError({ code }: Failure, version: number, since: ReadErrorsSince): number {
  const { kafka, retriable } = errorTable[code];
  switch (code) {
    case 'FENCED_LEADER_EPOCH':
    case 'UNKNOWN_LEADER_EPOCH':
      return kafka;
    case 'STORAGE_FAILED':
    case 'OFFSET_NOT_AVAILABLE':
      return version >= since[code] ? kafka : errorTable.NOT_LEADER.kafka;
    default:
      return retriable ? errorTable.NOT_LEADER.kafka : kafka;
  }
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
