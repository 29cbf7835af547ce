/** The one set of operations that a broker offers. Each protocol is a thin adapter over it. */
import type { AccessOperations } from './access-operations.ts';
import type { ClusterView, TopicState } from './cluster.ts';
import type { Reply, Result } from './errors.ts';
import type { GroupOperations } from './group-operations.ts';
import type { Uuid } from './ids.ts';
import type { InspectionOperations } from './inspection-operations.ts';
import type { InternalTopic } from './internal-topics.ts';
import type { PlacementOperations } from './placement-operations.ts';
import type { NodeSettings, SettingTexts, TopicSettings } from './settings.ts';
import type { TransactionOperations } from './transaction-operations.ts';
import type { NodeVitals } from './vitals.ts';

export interface Operations {
  readonly settings: NodeSettings;
  /** This node's view of the committed metadata. It changes in place, and may be behind. */
  readonly cluster: ClusterView;
  /** The quorum's leader as far as this node knows, or `NO_NODE`. */
  readonly controllerId: number;
  /** So many writes await their answer that each client should have only one request under way. */
  readonly isCrowded: boolean;
  readonly access: AccessOperations;
  readonly groups: GroupOperations;
  readonly transactions: TransactionOperations;
  readonly placement: PlacementOperations;
  readonly inspection: InspectionOperations;
  /** The settings in force for a topic, defaults included. */
  settingsOf(topic: TopicState): TopicSettings;

  /** Once it succeeds, `cluster` holds every change committed before the call. */
  refreshCluster(timeoutMs: number): Promise<Result<void>>;
  /** From `cluster` if it is there with that partition. It refuses only after a refresh. */
  findTopic(name: string, partition: number, timeoutMs: number): Promise<Result<TopicState>>;

  /**
   * Checks the batch, and appends it. Calls for one partition take effect in the order in which
   * they were made. The reply does not outlast `timeoutMs` by more than a tick of 100 ms.
   */
  append(request: AppendRequest, reply: Reply<Appended>): void;
  fetch(request: FetchRequest, reply: Reply<Fetched>): void;
  /** Linearizable. */
  findOffset(request: OffsetRequest, reply: Reply<FoundOffset>): void;
  /**
   * Calls `listener` whenever a fetch from this node's replica may give another answer: its high
   * watermark or role changed, or it is gone. The listener must only take note, and fetch later.
   * Returns the function that stops this.
   */
  watch(topicId: Uuid, partition: number, listener: () => void): () => void;

  /** Each returns once every live broker, this one included, knows of the change. */
  createTopic(request: CreateTopic, timeoutMs: number): Promise<Result<CreatedTopic>>;
  deleteTopic(request: DeleteTopic, timeoutMs: number): Promise<Result<void>>;
  configureTopic(request: ConfigureTopic, timeoutMs: number): Promise<Result<void>>;
  addPartitions(request: AddPartitions, timeoutMs: number): Promise<Result<void>>;

  /**
   * Raises the partition's start to `offset`, or for -1 to its high watermark. It never lowers it.
   * Gives the start, once every live broker knows of it.
   */
  trim(request: TrimPartition, timeoutMs: number): Promise<Result<number>>;
  /** What one broker holds of these topics, or of all. */
  describeReplicas(
    nodeId: number,
    topicIds: readonly Uuid[] | undefined,
    timeoutMs: number,
  ): Promise<Result<HeldReplicas>>;
  describeVitals(nodeId: number, timeoutMs: number): Promise<Result<NodeVitals>>;

  /**
   * The broker that coordinates a group or a transactional id, as far as this node knows. The first
   * call creates the coordinators' topic.
   */
  findCoordinator(topic: InternalTopic, key: string, timeoutMs: number): Promise<Result<number>>;

  /** An id that this cluster has never given out, and never will again. */
  newProducerId(timeoutMs: number): Promise<Result<number>>;

  /** Committed batches of this node's metadata log, from `offset` or from where it starts. None at its end. Credentials are zeroed. */
  readMetadataLog(offset: number, maxBytes: number): Promise<Result<readonly Buffer[]>>;
  describeQuorum(timeoutMs: number): Promise<Result<QuorumState>>;
  /** The node must be a registered broker. It becomes a voter once it has caught up. */
  addVoter(nodeId: number, timeoutMs: number): Promise<Result<void>>;
  removeVoter(nodeId: number, timeoutMs: number): Promise<Result<void>>;
  /** Returns once that voter leads the quorum. */
  transferQuorumLeadership(nodeId: number, timeoutMs: number): Promise<Result<void>>;
}

export interface PartitionRequest {
  readonly topicId: Uuid;
  readonly partition: number;
  readonly timeoutMs: number;
  /**
   * If true, the call goes to whichever node leads the partition, and waits out a change of leader.
   * If false, it is refused with `NOT_LEADER` unless this node can serve it.
   */
  readonly forward: boolean;
  /** The leader epoch that the caller knows, to be checked against the replica's. */
  readonly leaderEpoch?: number | undefined;
}

export interface AppendRequest extends PartitionRequest {
  /** One batch. It is stamped in place and kept, so the caller never reuses its bytes. */
  readonly batch: Buffer;
  /** Whose disks must hold the batch before the reply. For `acks=0`, answer without waiting for it. */
  readonly acks: 'leader' | 'all';
  /** Append only if the log ends here. */
  readonly expectedOffset?: number | undefined;
  /**
   * For a batch with a producer id. Normally its sequence numbers count the partition's records,
   * with no gaps. If this is true, its base sequence counts the producer's requests to any
   * partition, and need only rise.
   */
  readonly sparseSequence?: boolean | undefined;
  /**
   * For a mirror topic, with `expectedOffset`: a batch as another log holds it. It keeps its
   * timestamps, and may skip offsets or have no records.
   */
  readonly isCopy?: boolean | undefined;
  /** Needed for a transactional batch. */
  readonly transaction?: TransactionClaim | undefined;
}

/** The transaction that a write says it belongs to. Its coordinator is asked before the first one. */
export interface TransactionClaim {
  readonly transactionalId: string;
  /** If false, the producer must have enrolled the partition itself, as in Kafka's first protocol. */
  readonly enrols: boolean;
  /** Set only by its coordinator, which has just enrolled the partition for this turn. */
  readonly turn?: number | undefined;
}

/** `committed` stops at the last stable offset, and names the aborted transactions before it. */
export type Isolation = 'committed' | 'uncommitted';

export interface AbortedTransaction {
  readonly producerId: number;
  readonly firstOffset: number;
}

export interface Appended {
  /** For a producer's retry, where its first attempt was written. */
  readonly baseOffset: number;
  readonly logStartOffset: number;
  /** The timestamp that its records were given, if the topic uses `LogAppendTime`. */
  readonly appendTimeMs?: number | undefined;
}

export interface FetchRequest extends PartitionRequest {
  /** Absent, it is `uncommitted`. */
  readonly isolation?: Isolation | undefined;
  readonly offset: number;
  /** The first batch is returned even if it is larger. With 0, only the offsets are. */
  readonly maxBytes: number;
  /** How long to wait when nothing is committed at `offset` yet. With 0 the reply is empty at once. */
  readonly maxWaitMs: number;
  /** Lets this node answer from its own replica, if it has one, even as a follower. */
  readonly fromFollower: boolean;
}

export interface Fetched {
  /**
   * Whole, committed batches, with no offsets between them. The first may begin before the offset
   * asked for. Markers are among them, and compaction leaves some with few records or none. Do not
   * alter them. The caller may `dispose` of them.
   */
  readonly batches: readonly Buffer[];
  /** Under `committed`: those with records in the batches, by first offset. */
  readonly aborted: readonly AbortedTransaction[];
  /** The first offset of the oldest transaction that is not settled, or else the high watermark. */
  readonly lastStableOffset: number;
  /** As the answering replica knows it. Only `findOffset` gives a linearizable end. */
  readonly highWatermark: number;
  readonly logStartOffset: number;
}

export interface OffsetRequest extends PartitionRequest {
  /**
   * `end`: the high watermark. `timestamp`: the first committed record at or after `value` ms.
   * `latestTimestamp`: the first record with the latest timestamp. `epochEnd`: where leader epoch
   * `value`, or the last one before it, ends.
   */
  readonly at: 'start' | 'end' | 'timestamp' | 'latestTimestamp' | 'epochEnd';
  readonly value?: number | undefined;
  /** Under `committed`, the last stable offset takes the place of the high watermark. */
  readonly isolation?: Isolation | undefined;
}

export interface FoundOffset {
  /** If false, nothing matched, and `offset` is the high watermark. */
  readonly found: boolean;
  readonly offset: number;
  /** Of the record found by time, else -1. */
  readonly timestampMs: number;
  /** The epoch in which `offset` was or would be written; for `epochEnd`, the epoch that ends there. */
  readonly leaderEpoch: number;
}

export interface CreateTopic {
  readonly name: string;
  /** Undefined takes the controller's default. */
  readonly partitionCount?: number | undefined;
  readonly replicaCount?: number | undefined;
  /** The replicas of each partition, in place of both counts. */
  readonly assignments?: readonly (readonly number[])[] | undefined;
  readonly settings: SettingTexts;
  readonly validateOnly?: boolean | undefined;
}

export interface CreatedTopic {
  readonly topicId: Uuid;
  readonly partitionCount: number;
  readonly replicaCount: number;
}

export interface DeleteTopic {
  readonly name: string;
  /** If given, the topic is deleted only if it has this id. */
  readonly topicId?: Uuid | undefined;
}

export interface ConfigureTopic {
  readonly name: string;
  readonly set: SettingTexts;
  /** Items, with commas, to add to the list in force or take from it. */
  readonly append?: SettingTexts | undefined;
  readonly subtract?: SettingTexts | undefined;
  /** These go back to their defaults. */
  readonly unset: readonly string[];
  /** So does everything that `set` does not name. */
  readonly replace?: boolean | undefined;
  readonly validateOnly?: boolean | undefined;
}

export interface AddPartitions {
  readonly name: string;
  /** The new total. */
  readonly partitionCount: number;
  /** The replicas of each new partition. */
  readonly assignments?: readonly (readonly number[])[] | undefined;
  readonly validateOnly?: boolean | undefined;
}

export interface TrimPartition {
  readonly topicId: Uuid;
  readonly partition: number;
  readonly offset: number;
}

export interface HeldReplicas {
  /** The broker's data folder, and the size and free space of its filesystem. */
  readonly path: string;
  readonly totalBytes: number;
  readonly freeBytes: number;
  readonly replicas: readonly HeldReplica[];
}

export interface HeldReplica {
  readonly topicId: Uuid;
  readonly partition: number;
  readonly bytes: number;
  readonly startOffset: number;
  readonly highWatermark: number;
  readonly endOffset: number;
  /** What it cannot read, and has not yet got back from another replica. */
  readonly damage: readonly { readonly startOffset: number; readonly endOffset: number }[];
}

export interface QuorumState {
  readonly leaderId: number;
  readonly epoch: number;
  readonly highWatermark: number;
  readonly voters: readonly QuorumMember[];
  readonly observers: readonly QuorumMember[];
}

export interface QuorumMember {
  readonly id: number;
  readonly diskId: Uuid;
  /** How far it has synced the metadata log, or -1 if the leader has not heard. */
  readonly endOffset: number;
  /** How long ago the leader heard from it, or -1. */
  readonly silentMs: number;
}
