interface ErrorKind {
  /** The name of the gRPC status that carries it. */
  readonly grpc: string;
  /** Its number in the Kafka protocol. */
  readonly kafka: number;
  /** Whether the same request may succeed later, unchanged. */
  readonly retriable: boolean;
  readonly meaning: string;
}

const kind = <const Status extends string>(
  grpc: Status,
  kafka: number,
  retry: 'retriable' | 'final',
  meaning: string,
) => ({ grpc, kafka, retriable: retry === 'retriable', meaning }) satisfies ErrorKind;

/** The one table of expected failures. */
// oxfmt-ignore
export const errorTable = {
  INTERNAL: kind('INTERNAL', -1, 'final', 'The node met an error that it did not expect.'),
  INVALID_REQUEST: kind('INVALID_ARGUMENT', 42, 'final', 'The request is malformed or contradicts itself.'),
  REQUEST_TOO_LARGE: kind('RESOURCE_EXHAUSTED', 18, 'final', 'The request is past the size limit.'),
  TIMED_OUT: kind('DEADLINE_EXCEEDED', 7, 'retriable', 'The deadline passed.'),
  UNAVAILABLE: kind('UNAVAILABLE', 13, 'retriable', 'A node could not be reached, or is stopping.'),
  OVERLOADED: kind('RESOURCE_EXHAUSTED', 7, 'retriable', 'The node holds too much unfinished work.'),

  NOT_CONTROLLER: kind('UNAVAILABLE', 41, 'retriable', 'The metadata quorum has no leader, or another one.'),
  NOT_LEADER: kind('UNAVAILABLE', 6, 'retriable', 'The partition has no leader, or another one.'),
  NOT_ENOUGH_REPLICAS: kind('UNAVAILABLE', 19, 'retriable', 'Fewer replicas than `min.insync.replicas` are live and in sync.'),
  FENCED_LEADER_EPOCH: kind('UNAVAILABLE', 74, 'retriable', 'The caller named a leader epoch that has ended.'),
  UNKNOWN_LEADER_EPOCH: kind('UNAVAILABLE', 75, 'retriable', 'The caller named a leader epoch that this node has not heard of.'),

  UNKNOWN_TOPIC: kind('NOT_FOUND', 3, 'final', 'No topic has that name.'),
  UNKNOWN_PARTITION: kind('NOT_FOUND', 3, 'final', 'The topic has no such partition.'),
  TOPIC_EXISTS: kind('ALREADY_EXISTS', 36, 'final', 'A topic already has that name.'),
  INVALID_TOPIC: kind('INVALID_ARGUMENT', 17, 'final', 'The topic name is not allowed.'),
  INVALID_PARTITIONS: kind('INVALID_ARGUMENT', 37, 'final', 'The partition count is out of range, or not above the current one.'),
  INVALID_REPLICATION_FACTOR: kind('INVALID_ARGUMENT', 38, 'final', 'The replica count is below one or above the number of brokers.'),
  INVALID_REPLICA_ASSIGNMENT: kind('INVALID_ARGUMENT', 39, 'final', 'An explicit list of replicas is not usable.'),
  INVALID_CONFIG: kind('INVALID_ARGUMENT', 40, 'final', 'A setting is unknown, or its value is not allowed.'),
  INVALID_VOTER_CHANGE: kind('FAILED_PRECONDITION', 42, 'final', 'That node cannot be added to the voters, removed from them, or lead them.'),

  RECORD_TOO_LARGE: kind('INVALID_ARGUMENT', 10, 'final', 'A batch is larger than `max.message.bytes`, or inflates past the limit.'),
  CORRUPT_BATCH: kind('INVALID_ARGUMENT', 2, 'final', 'A batch has a wrong checksum or length.'),
  INVALID_RECORD: kind('INVALID_ARGUMENT', 87, 'final', 'A batch is intact, but its records break a rule.'),
  INVALID_TIMESTAMP: kind('INVALID_ARGUMENT', 32, 'final', 'A timestamp is out of range, or of a type that only a broker may set.'),
  UNSUPPORTED_COMPRESSION: kind('INVALID_ARGUMENT', 76, 'final', 'A batch names an unknown codec.'),
  OFFSET_OUT_OF_RANGE: kind('OUT_OF_RANGE', 1, 'final', 'The offset is before the start of the log or past its end.'),
  OFFSET_NOT_AVAILABLE: kind('UNAVAILABLE', 78, 'retriable', 'This replica has not reached that offset yet.'),
  UNEXPECTED_OFFSET: kind('ABORTED', 42, 'final', 'The log does not end at `expected_offset`.'),
  OUT_OF_ORDER_SEQUENCE: kind('FAILED_PRECONDITION', 45, 'final', 'The sequence number does not follow the producer’s last one.'),
  INVALID_PRODUCER_EPOCH: kind('FAILED_PRECONDITION', 47, 'final', 'The producer has written under a later epoch.'),

  STORAGE_FAILED: kind('DATA_LOSS', 56, 'final', 'Stored data is damaged, or the disk failed.'),
  DATA_FOLDER_UNUSABLE: kind('FAILED_PRECONDITION', -1, 'final', 'The data folder is locked, or belongs to another node, cluster or format.'),
  LISTENER_UNUSABLE: kind('FAILED_PRECONDITION', -1, 'final', 'A listener’s port is taken, or its address is not allowed.'),
} as const;

export type ErrorCode = keyof typeof errorTable;

/** `failed`: it surely had no effect, and never will. `unknown`: it may have happened, or may yet. */
export type Outcome = 'failed' | 'unknown';

export interface Failure {
  readonly ok: false;
  readonly code: ErrorCode;
  readonly message: string;
  readonly outcome: Outcome;
}

export interface Success<Value> {
  readonly ok: true;
  readonly value: Value;
}

export type Result<Value> = Success<Value> | Failure;

/** Called exactly once, possibly before the call that took it returns. It must not throw. */
export type Reply<Value> = (result: Result<Value>) => void;

export const success = <Value>(value: Value): Success<Value> => ({ ok: true, value });

export const failure = (
  code: ErrorCode,
  message: string,
  outcome: Outcome = 'failed',
): Failure => ({
  ok: false,
  code,
  message,
  outcome,
});

export const isErrorCode = (text: string): text is ErrorCode => Object.hasOwn(errorTable, text);

/** A failure as an exception, for the edges: start-up, the client and the command line. */
export class KeelsonError extends Error {
  override readonly name = 'KeelsonError';
  readonly code: ErrorCode;
  readonly outcome: Outcome;

  constructor(
    code: ErrorCode,
    message: string,
    outcome: Outcome = 'failed',
    options?: ErrorOptions,
  ) {
    super(message, options);
    this.code = code;
    this.outcome = outcome;
  }

  static from({ code, message, outcome }: Failure): KeelsonError {
    return new KeelsonError(code, message, outcome);
  }

  get retriable(): boolean {
    return errorTable[this.code].retriable;
  }
}

export function unwrap<Value>(result: Result<Value>): Value {
  if (!result.ok) throw KeelsonError.from(result);
  return result.value;
}
