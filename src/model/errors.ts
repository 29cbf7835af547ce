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
  CANCELLED: kind('CANCELLED', -1, 'final', 'The caller gave the operation up.'),
  UNAVAILABLE: kind('UNAVAILABLE', 13, 'retriable', 'A node could not be reached, or is stopping.'),
  OVERLOADED: kind('RESOURCE_EXHAUSTED', 7, 'retriable', 'The node holds too much unfinished work.'),
  UNAUTHENTICATED: kind('UNAUTHENTICATED', 58, 'final', 'The caller’s password or certificate is missing, or was not accepted.'),
  TLS_FAILED: kind('UNAUTHENTICATED', 58, 'final', 'A node’s certificate is untrusted, expired or for another name, or it does not speak TLS.'),

  TOPIC_AUTHORIZATION_FAILED: kind('PERMISSION_DENIED', 29, 'final', 'The caller lacks a right on the topic, which may or may not exist.'),
  GROUP_AUTHORIZATION_FAILED: kind('PERMISSION_DENIED', 30, 'final', 'The caller lacks a right on the group.'),
  CLUSTER_AUTHORIZATION_FAILED: kind('PERMISSION_DENIED', 31, 'final', 'The caller lacks a right on the cluster.'),
  TRANSACTIONAL_ID_AUTHORIZATION_FAILED: kind('PERMISSION_DENIED', 53, 'final', 'The caller lacks a right on the transactional id.'),
  QUOTA_EXCEEDED: kind('RESOURCE_EXHAUSTED', 7, 'retriable', 'The user has as many connections as it may, or its byte rate allows nothing before the deadline.'),
  UNKNOWN_USER: kind('NOT_FOUND', 91, 'final', 'No user has that name, or that credential.'),
  UNACCEPTABLE_CREDENTIAL: kind('INVALID_ARGUMENT', 93, 'final', 'A user’s name, password or credential is not allowed.'),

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
  UNKNOWN_BROKER: kind('NOT_FOUND', 102, 'final', 'No registered node has that id.'),
  BROKER_IN_USE: kind('FAILED_PRECONDITION', 42, 'final', 'The node is running, holds replicas or votes, so it cannot be removed.'),
  NO_MOVE_UNDER_WAY: kind('FAILED_PRECONDITION', 85, 'final', 'The partition has no move to cancel.'),
  ELECTION_NOT_NEEDED: kind('FAILED_PRECONDITION', 84, 'final', 'The preferred replica leads already.'),
  PREFERRED_LEADER_NOT_AVAILABLE: kind('UNAVAILABLE', 80, 'retriable', 'The preferred replica is down or out of sync.'),
  RECOVERY_REFUSED: kind('FAILED_PRECONDITION', 42, 'final', 'The cluster has changed since the recovery was planned, or needs none.'),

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

  NOT_COORDINATOR: kind('UNAVAILABLE', 16, 'retriable', 'Another node, or none, coordinates that group or transactional id.'),
  COORDINATOR_NOT_AVAILABLE: kind('UNAVAILABLE', 15, 'retriable', 'The coordinator cannot be reached, or cannot write to its log.'),

  INVALID_GROUP_ID: kind('INVALID_ARGUMENT', 24, 'final', 'The group id is empty or too long.'),
  UNKNOWN_GROUP: kind('NOT_FOUND', 69, 'final', 'No group has that id.'),
  GROUP_NOT_EMPTY: kind('FAILED_PRECONDITION', 68, 'final', 'The group has members.'),
  GROUP_FULL: kind('RESOURCE_EXHAUSTED', 81, 'final', 'The group has as many members as it may.'),
  GROUP_SUBSCRIBED_TO_TOPIC: kind('FAILED_PRECONDITION', 86, 'final', 'A member of the group reads that topic.'),
  INCONSISTENT_GROUP_PROTOCOL: kind('FAILED_PRECONDITION', 23, 'final', 'The member shares no protocol with the group.'),
  UNSUPPORTED_ASSIGNOR: kind('INVALID_ARGUMENT', 112, 'final', 'No assignor has that name.'),
  INVALID_PATTERN: kind('INVALID_ARGUMENT', 128, 'final', 'The topic pattern is malformed, or too costly.'),
  INVALID_SESSION_TIMEOUT: kind('INVALID_ARGUMENT', 26, 'final', 'The session timeout is out of range.'),
  UNKNOWN_MEMBER: kind('ABORTED', 25, 'final', 'The group has no such member: it has left or lapsed.'),
  MEMBER_ID_REQUIRED: kind('FAILED_PRECONDITION', 79, 'final', 'A classic member must join again with the id that it was given.'),
  ILLEGAL_GENERATION: kind('FAILED_PRECONDITION', 22, 'final', 'The classic group has gone on to another generation.'),
  REBALANCE_IN_PROGRESS: kind('ABORTED', 27, 'final', 'The classic group is rebalancing, so the member must join again.'),
  FENCED_MEMBER_EPOCH: kind('ABORTED', 110, 'final', 'The member’s epoch has ended. It must give up its partitions and join again.'),
  STALE_MEMBER_EPOCH: kind('ABORTED', 113, 'final', 'The member does not hold that partition in the epoch that it named.'),
  FENCED_INSTANCE_ID: kind('FAILED_PRECONDITION', 82, 'final', 'Another member has taken over that instance id.'),
  UNRELEASED_INSTANCE_ID: kind('FAILED_PRECONDITION', 111, 'final', 'A live member still has that instance id.'),
  OFFSET_METADATA_TOO_LARGE: kind('INVALID_ARGUMENT', 12, 'final', 'An offset’s metadata is longer than `offset.metadata.max.bytes`.'),
  UNSTABLE_OFFSET_COMMIT: kind('UNAVAILABLE', 88, 'retriable', 'An open transaction holds an offset for that partition.'),

  PRODUCER_FENCED: kind('FAILED_PRECONDITION', 90, 'final', 'Another producer has started with the same transactional id.'),
  INVALID_PRODUCER_ID: kind('FAILED_PRECONDITION', 49, 'final', 'The transactional id has expired, or belongs to another producer id.'),
  INVALID_TRANSACTION_STATE: kind('FAILED_PRECONDITION', 48, 'final', 'The transaction is not in a state that allows this.'),
  INVALID_TRANSACTION_TIMEOUT: kind('INVALID_ARGUMENT', 50, 'final', 'The timeout is not from 1 to `transaction.max.timeout.ms`.'),
  CONCURRENT_TRANSACTIONS: kind('UNAVAILABLE', 51, 'retriable', 'The transaction before this one is still being completed.'),
  TRANSACTION_ABORTED: kind('ABORTED', 120, 'final', 'The transaction was aborted, or can only be. The producer may begin another.'),
  COORDINATOR_FENCED: kind('FAILED_PRECONDITION', 52, 'final', 'A later transaction coordinator has written to the partition.'),
  UNKNOWN_TRANSACTIONAL_ID: kind('NOT_FOUND', 105, 'final', 'No producer has that transactional id.'),

  POLICY_VIOLATION: kind('FAILED_PRECONDITION', 44, 'final', 'A setting, such as the topic’s `cleanup.policy`, does not allow that.'),
  DISK_FULL: kind('RESOURCE_EXHAUSTED', 56, 'retriable', 'A replica’s disk is nearly full. Writes resume once it has room.'),
  DATA_DAMAGED: kind('UNAVAILABLE', 56, 'retriable', 'Those offsets are damaged here, and no replica has supplied a good copy yet.'),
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
