/** What the group coordinator offers. The gRPC and Kafka adapters see nothing else of it. */
import type { Failure, Result } from './errors.ts';
import type { Uuid } from './ids.ts';
import type { TransactionClaim } from './operations.ts';

export interface GroupOperations {
  /**
   * The whole of the consumer protocol (KIP-848), which gRPC members speak too: it joins, reports,
   * releases partitions and leaves. A repeat is harmless. A classic group with members refuses it
   * with `INCONSISTENT_GROUP_PROTOCOL`.
   */
  heartbeat(request: Heartbeat): Promise<Result<Membership>>;

  /** Held until the generation forms, so `timeoutMs` should exceed the rebalance timeout. */
  joinClassic(request: ClassicJoin): Promise<Result<ClassicJoined>>;
  /** Held until the group's leader has assigned. */
  syncClassic(request: ClassicSync): Promise<Result<ClassicSynced>>;
  heartbeatClassic(request: GroupRequest & { readonly member: MemberClaim }): Promise<Result<void>>;
  /** An empty `memberId` with an instance id removes a static member. It works on any group. */
  removeMembers(request: RemoveMembers): Promise<Result<Refusals>>;

  /** A member that is fenced fails the whole call. A bad offset is refused by itself. */
  commitOffsets(request: CommitOffsets): Promise<Result<Refusals>>;
  /** A commit by no member, which a group with members refuses with `GROUP_NOT_EMPTY`. */
  resetOffsets(request: ResetOffsets): Promise<Result<Refusals>>;
  /** Linearizable. In the order asked for. An unknown group has no offsets, which is no error. */
  fetchOffsets(request: FetchOffsets): Promise<Result<readonly FetchedOffset[]>>;
  deleteOffsets(request: DeleteOffsets): Promise<Result<Refusals>>;

  describe(request: GroupRequest): Promise<Result<GroupDescription>>;
  /** By id. With `forward`, the cluster's groups; without, those that this node coordinates. */
  list(request: Omit<GroupRequest, 'groupId'>): Promise<Result<readonly GroupSummary[]>>;
  /** With its offsets. Only a group with no members can be deleted. */
  delete(request: GroupRequest): Promise<Result<void>>;
}

export interface GroupRequest {
  readonly groupId: string;
  readonly timeoutMs: number;
  /**
   * If true, the call goes to whichever node coordinates the group, and waits out a failover. If
   * false, it is refused with `NOT_COORDINATOR` unless this node does.
   */
  readonly forward: boolean;
}

export interface TopicPartition {
  readonly topicId: Uuid;
  readonly partition: number;
}

export interface TopicPartitions {
  readonly topicId: Uuid;
  readonly partitions: readonly number[];
}

/** Who a caller says it is. With the group's id, this is the token that fences commits. */
export interface MemberClaim {
  readonly memberId: string;
  /** The last member epoch that it saw, or in a classic group its generation. */
  readonly epoch: number;
  readonly instanceId?: string | undefined;
}

/** The parts of a request that were refused, by their place in it. The others took effect. */
export type Refusals = ReadonlyMap<number, Failure>;

export const JOIN_EPOCH = 0;
export const LEAVE_EPOCH = -1;
/** A static member steps away. Its partitions wait one session for a member with its instance id. */
export const STEP_AWAY_EPOCH = -2;

/** An optional field that is absent stays as it was. */
export interface Heartbeat extends GroupRequest {
  /**
   * A `grpc` member differs from Kafka's in these ways. Its epoch rises with every change to its
   * assignment, and only then. It can commit only what it holds. It takes an instance id over from
   * a live member. A group that it founds defaults to `range`, not `uniform`.
   */
  readonly origin: 'kafka' | 'grpc';
  /**
   * The joiner picks its own id, so that a repeated join adds no second member; an empty one is
   * filled in. After that, any epoch that the member has been told will do.
   */
  readonly member: MemberClaim;
  readonly clientId?: string | undefined;
  readonly clientHost?: string | undefined;
  readonly rackId?: string | undefined;
  /** It reads these topics, and those whose whole name matches the RE2 pattern, if not empty. */
  readonly topics?: readonly string[] | undefined;
  readonly pattern?: string | undefined;
  /** Set by the guard: the pattern matches only topics that this caller has a right to. */
  readonly principal?: string | undefined;
  readonly principalHost?: string | undefined;
  /** `range`, `roundrobin`, or `uniform`, also called `sticky`. The members' majority decides. */
  readonly assignor?: string | undefined;
  /** It lapses this long after its last heartbeat arrived. */
  readonly sessionTimeoutMs?: number | undefined;
  /** It lapses if it has not released a partition this long after it was told to. At first 5 min. */
  readonly rebalanceTimeoutMs?: number | undefined;
  /**
   * It lapses this long from now, whatever heartbeats come, unless one of them sets this again.
   * 0 lifts the deadline, and so does a failover, so send what is left of it every time.
   */
  readonly processingTimeoutMs?: number | undefined;
  /**
   * What it still works on. A partition that it was told to give up is released by a heartbeat that
   * leaves it out of this, and, from gRPC, carries the epoch that told it so, or a later one.
   */
  readonly owned?: readonly TopicPartitions[] | undefined;
  /**
   * Holds the answer until the member's epoch is other than `member.epoch`, for at most this long,
   * a third of its session, and most of `timeoutMs`. Other calls of the member may overlap it.
   */
  readonly waitMs?: number | undefined;
}

export interface Membership {
  readonly memberId: string;
  /** After leaving, the negative epoch of the request. */
  readonly epoch: number;
  readonly heartbeatIntervalMs: number;
  readonly sessionTimeoutMs: number;
  /** All that it may read. */
  readonly assignment: readonly Grant[];
  /** What it must finish with, commit and release. Nobody else gets these until then. */
  readonly revoking: readonly Grant[];
  /** Whether a Kafka client needs `assignment`: it changed, or the request was a full or stale one. */
  readonly isNews: boolean;
}

export interface Grant extends TopicPartitions {
  /**
   * The member epoch in which it got each partition. A commit must name that epoch or a later one,
   * and a cursor from an earlier one is void.
   */
  readonly epochs: readonly number[];
}

export interface ClassicJoin extends GroupRequest {
  /** Empty for a new member. */
  readonly memberId: string;
  readonly instanceId?: string | undefined;
  readonly clientId: string;
  readonly clientHost: string;
  readonly sessionTimeoutMs: number;
  readonly rebalanceTimeoutMs: number;
  readonly protocolType: string;
  readonly protocols: readonly { readonly name: string; readonly metadata: Uint8Array }[];
  /** From JoinGroup 4, a new dynamic member is first only given its id. */
  readonly takesIdFirst: boolean;
  /** From JoinGroup 9. */
  readonly canSkipAssignment: boolean;
}

export interface ClassicJoined {
  /** If true, only `memberId` counts, and the client is to be told `MEMBER_ID_REQUIRED`. */
  readonly isIdOnly: boolean;
  readonly memberId: string;
  readonly generation: number;
  readonly protocolType: string;
  readonly protocolName: string;
  readonly leaderId: string;
  readonly skipAssignment: boolean;
  /** Only the leader gets them. A dynamic member's instance id is empty. */
  readonly members: readonly {
    readonly memberId: string;
    readonly instanceId: string;
    readonly metadata: Uint8Array;
  }[];
}

export interface ClassicSync extends GroupRequest {
  readonly member: MemberClaim;
  readonly protocolType?: string | undefined;
  readonly protocolName?: string | undefined;
  readonly assignments: readonly { readonly memberId: string; readonly assignment: Uint8Array }[];
}

export interface ClassicSynced {
  readonly protocolType: string;
  readonly protocolName: string;
  readonly assignment: Uint8Array;
}

export interface RemoveMembers extends GroupRequest {
  readonly members: readonly Omit<MemberClaim, 'epoch'>[];
}

export interface NewOffset extends TopicPartition {
  /** The next offset to read. */
  readonly offset: number;
  /** Absent, it is -1. */
  readonly leaderEpoch?: number | undefined;
  readonly metadata?: string | undefined;
  /**
   * Refuses it with `UNEXPECTED_OFFSET` unless the committed offset, or -1, is in this range, and
   * with `UNSTABLE_OFFSET_COMMIT` while another producer's transaction may yet change that.
   */
  readonly follows?: { readonly atLeast: number; readonly atMost: number } | undefined;
}

export interface ResetOffsets extends GroupRequest {
  readonly offsets: readonly NewOffset[];
}

export interface CommitOffsets extends ResetOffsets {
  /** As in a heartbeat, Kafka's members are told `UNKNOWN_GROUP` if their whole group is gone. */
  readonly origin?: Heartbeat['origin'] | undefined;
  /**
   * Without one, the group must have no members. Kafka's way to say "none" is an empty id and epoch
   * -1; as in Kafka, a transaction that says it that way is not fenced by the group at all.
   */
  readonly member?: MemberClaim | undefined;
  /**
   * Passes over an offset that repeats the committed one, or is below it or its own transaction's,
   * so that a late or repeated call is harmless. Only such a call is sent again after a failover has
   * left its outcome unknown.
   */
  readonly onlyForward?: boolean | undefined;
  /** The offsets count once this transaction commits. */
  readonly transaction?: OffsetTransaction | undefined;
}

export interface OffsetTransaction extends TransactionClaim {
  readonly producerId: number;
  readonly producerEpoch: number;
}

export interface FetchOffsets extends GroupRequest {
  /** Absent, it is all that have an offset. */
  readonly partitions?: readonly TopicPartition[] | undefined;
  /** Waits up to half a second for open transactions that hold an offset for one of them. */
  readonly stable: boolean;
  /** Checked if given, in a consumer group. */
  readonly member?: MemberClaim | undefined;
}

/** With nothing committed, or if unstable, the numbers are -1 and the metadata is empty. */
export interface FetchedOffset extends TopicPartition {
  readonly offset: number;
  readonly leaderEpoch: number;
  readonly metadata: string;
  readonly commitTimeMs: number;
  /** A stable fetch waited in vain: the caller is to be told `UNSTABLE_OFFSET_COMMIT`. */
  readonly isUnstable: boolean;
}

export interface DeleteOffsets extends GroupRequest {
  readonly partitions: readonly TopicPartition[];
}

/** Kafka's names. */
export type GroupState =
  | 'Empty'
  | 'PreparingRebalance'
  | 'CompletingRebalance'
  | 'Assigning'
  | 'Reconciling'
  | 'Stable';

export interface GroupSummary {
  readonly groupId: string;
  /** A group that has only ever had offsets is `classic`, with an empty protocol type. */
  readonly type: 'classic' | 'consumer';
  readonly protocolType: string;
  readonly state: GroupState;
  readonly memberCount: number;
}

export interface GroupDescription extends GroupSummary {
  /** The assignor, or the protocol that a classic group chose. */
  readonly protocolName: string;
  /** In a classic group, both are its generation. */
  readonly epoch: number;
  readonly assignmentEpoch: number;
  readonly members: readonly MemberDescription[];
  /** Set by the guard, if it has left out partitions of topics that the caller may not describe. */
  readonly hidesAssignments?: boolean | undefined;
}

/** A text that the member lacks is empty. */
export interface MemberDescription {
  readonly memberId: string;
  readonly instanceId: string;
  readonly rackId: string;
  readonly clientId: string;
  readonly clientHost: string;
  readonly epoch: number;
  /** For a classic member, these and its assignment are read from its bytes, if it is a consumer. */
  readonly topics: readonly string[];
  readonly pattern: string;
  readonly assignment: readonly TopicPartitions[];
  readonly target: readonly TopicPartitions[];
  /** A classic member's own bytes: its metadata while the group is stable, and its last assignment. */
  readonly classicMetadata: Uint8Array;
  readonly classicAssignment: Uint8Array;
}
