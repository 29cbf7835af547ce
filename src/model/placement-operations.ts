/** What an operator does to a cluster's shape: moving replicas, retiring brokers, and recovery. */
import type { Result } from './errors.ts';
import type { LogPosition, OffsetRange } from './log.ts';

export interface PlacementOperations {
  /**
   * Starts, redirects or cancels moves, and gives an outcome for each, in order. It returns once
   * they are recorded. The copying goes on by itself, through any failure.
   */
  move(request: MoveRequest, timeoutMs: number): Promise<Result<readonly Result<void>[]>>;
  /** The moves under way, with their progress. */
  listMoves(timeoutMs: number): Promise<Result<readonly MoveProgress[]>>;
  /** The moves that would reach the goal. It changes nothing. */
  planMoves(goal: PlacementGoal, timeoutMs: number): Promise<Result<readonly PlannedMove[]>>;
  throttleMoves(throttle: MoveThrottle, timeoutMs: number): Promise<Result<void>>;
  /** Waits for each preferred replica to lead. With no partitions named, it takes all that need it. */
  electLeaders(
    partitions: readonly NamedPartition[] | undefined,
    timeoutMs: number,
  ): Promise<Result<readonly ElectionOutcome[]>>;

  /** A draining broker gets no new replicas, and every plan moves off those that it has. */
  setDraining(nodeId: number, isDraining: boolean, timeoutMs: number): Promise<Result<void>>;
  /** Forgets a node that has stopped, holds no replica and does not vote. */
  unregister(nodeId: number, timeoutMs: number): Promise<Result<void>>;

  /** It answers with no controller too, from what this node last knew. */
  checkHealth(timeoutMs: number): Promise<Result<Health>>;

  /** The partitions that cannot go on without giving records up. It changes nothing. */
  planRecovery(timeoutMs: number): Promise<Result<readonly PartitionRecovery[]>>;
  /** Gives those records up. It refuses all if any partition has changed since the plan. */
  recoverPartitions(plan: readonly PartitionRecovery[], timeoutMs: number): Promise<Result<void>>;
  /** This node's own copy of the metadata. It needs no controller. */
  describeMetadataCopy(): Promise<Result<MetadataCopy>>;
  /** Makes this node the only voter, if it has no controller and its copy still ends there. */
  recoverQuorum(position: CopyPosition, timeoutMs: number): Promise<Result<void>>;
}

export interface NamedPartition {
  readonly topic: string;
  readonly partition: number;
}

export interface MoveRequest {
  readonly moves: readonly Move[];
  /** Refuses a move that would change a partition's number of replicas. */
  readonly keepReplicaCount?: boolean | undefined;
  readonly validateOnly?: boolean | undefined;
}

export interface Move extends NamedPartition {
  /** The preferred leader comes first. Undefined cancels the move under way. */
  readonly replicas: readonly number[] | undefined;
}

export interface PlannedMove extends NamedPartition {
  readonly from: readonly number[];
  readonly to: readonly number[];
}

export interface MoveProgress extends PlannedMove {
  /** What the new replicas must hold in all, and what they do. A silent node counts for nothing. */
  readonly totalBytes: number;
  readonly copiedBytes: number;
  /** The brokers that are down or full, and without which it cannot end. */
  readonly waitsFor: readonly number[];
}

export interface PlacementGoal {
  /** Only these topics' partitions move. Undefined stands for all, the coordinators' included. */
  readonly topics?: readonly string[] | undefined;
  /** Gives each of their partitions this many replicas. */
  readonly replicaCount?: number | undefined;
  /** Takes these brokers for draining, as well as those that are. */
  readonly without?: readonly number[] | undefined;
  /** Also evens out racks, replicas and leaders. If false, only what must move does. */
  readonly balance: boolean;
}

/** In bytes a second. 0 goes back to the default, and undefined leaves a rate as it is. */
export interface MoveThrottle {
  /** Undefined stands for every broker. */
  readonly nodeId?: number | undefined;
  readonly sendRate?: number | undefined;
  readonly receiveRate?: number | undefined;
}

export interface ElectionOutcome extends NamedPartition {
  readonly result: Result<void>;
}

export interface Health {
  /** The gravest first. A healthy cluster has only notices, or none. */
  readonly findings: readonly Finding[];
  readonly nodes: readonly NodeHealth[];
}

export interface Finding {
  /** `critical`: something cannot be read or written. `warning`: it has less to spare than it should. */
  readonly severity: 'critical' | 'warning' | 'notice';
  /** A constant name for its kind, such as `partitions-offline`. */
  readonly code: string;
  readonly problem: string;
  readonly remedy: string;
}

export interface NodeHealth {
  readonly id: number;
  /** Rises with every start of the node. */
  readonly epoch: number;
  /** It is live, and in sync wherever it should be. */
  readonly isCaughtUp: boolean;
  readonly replicaCount: number;
  readonly leaderCount: number;
  /** What would stop working if it stopped now. Empty if nothing would. */
  readonly stopRisk: string;
  /** No wait ends that risk: there are too few replicas or voters to spare one. */
  readonly isIndispensable: boolean;
}

export interface PartitionRecovery extends NamedPartition {
  readonly topicId: string;
  readonly partitionEpoch: number;
  /** Why it cannot go on. */
  readonly reason: string;
  /** The replica whose log is kept, as the process that showed it. */
  readonly survivor: number;
  readonly brokerEpoch: number;
  /** Where that log ends. */
  readonly endOffset: number;
  /** New records start here, if that is later. The offsets between are known to be lost. */
  readonly resumeOffset: number;
  /** Ranges of the kept log that no live replica can read. */
  readonly damage: readonly OffsetRange[];
  /** The replicas that may hold what the survivor lacks, and that will drop it. */
  readonly overruled: readonly number[];
  /** The survivor leads already, and keeps its in-sync followers. */
  readonly isLeading: boolean;
}

export interface CopyPosition extends LogPosition {
  readonly nodeId: number;
}

export interface MetadataCopy extends CopyPosition {
  readonly hasController: boolean;
  /** It is a voter that still counts in elections. */
  readonly isVoter: boolean;
  readonly voterIds: readonly number[];
  /** Every node that the copy knows of, with its gRPC address. */
  readonly nodes: readonly { readonly id: number; readonly address: string }[];
  readonly topicCount: number;
}
