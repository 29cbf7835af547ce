/** What the metadata log says of a cluster. */
import type { Uuid } from './ids.ts';
import type { OffsetRange } from './log.ts';
import type { SettingTexts } from './settings.ts';

/** Advertised addresses, each `host:port`. */
export interface Endpoints {
  readonly peer: string;
  readonly grpc: string;
  /** Empty if the node has no Kafka listener. */
  readonly kafka: string;
  /** Every Kafka listener, by its name. `kafka` is the first. */
  readonly kafkaListeners?: Readonly<Record<string, string>> | undefined;
}

export interface BrokerState {
  readonly id: number;
  /** Rises with every start of the broker. */
  readonly epoch: number;
  /** Names one run of the process. */
  readonly incarnation: Uuid;
  readonly diskId: Uuid;
  /** The disk id under which it would vote. It changes when the node discards its metadata. */
  readonly voterDiskId: Uuid;
  /** Its disk takes no more records. */
  readonly isFull: boolean;
  /** Empty if it has none. */
  readonly rack: string;
  readonly endpoints: Endpoints;
  /** A fenced broker is taken for dead: it leads nothing and joins no in-sync set. */
  readonly fenced: boolean;
  /** It holds no replicas, and Kafka clients are not told of it. */
  readonly isControllerOnly: boolean;
  /** It cannot be made a voter. */
  readonly isBrokerOnly: boolean;
  /** It gets no new replicas. This and the rates outlast its restarts. */
  readonly isDraining: boolean;
  /** Its throttles on moves, in bytes a second, or 0 for the default. */
  readonly sendRate: number;
  readonly receiveRate: number;
}

export const takesReplicas = ({ isControllerOnly, isDraining }: BrokerState): boolean =>
  !isControllerOnly && !isDraining;

export interface PartitionState {
  /** In order of preference for leading. During a move, the new ones and then those that will go. */
  readonly replicas: readonly number[];
  readonly isr: readonly number[];
  /** Members of `isr` that may have lost their last writes. None leads before it has compared logs. */
  readonly doubted: readonly number[];
  /** `NO_NODE` while no in-sync replica is live. */
  readonly leader: number;
  readonly leaderEpoch: number;
  /** Rises with every change to the partition. */
  readonly partitionEpoch: number;
  /** While `isr` is empty: the disk that its last member came back without. Otherwise empty. */
  readonly lostDiskId: Uuid;
  /** Retention or a trim has deleted all before this, whatever a replica still has on disk. */
  readonly startOffset: number;
  readonly move?: MoveState | undefined;
  readonly recovery?: RecoveryState | undefined;
}

export interface MoveState {
  readonly from: readonly number[];
  /** The same as `from` once the move has been cancelled. */
  readonly to: readonly number[];
  /** For each replica that is not in `from`, the partition epoch in which it was added. */
  readonly joined: Readonly<Record<number, number>>;
}

/** What an operator last gave up of a partition. */
export interface RecoveryState {
  /** Records of earlier leader epochs count only if the leader has them. */
  readonly leaderEpoch: number;
  /** No new record gets an offset below this. */
  readonly resumeOffset: number;
  /** Damaged offsets that may be left empty. */
  readonly abandoned: readonly OffsetRange[];
  readonly timeMs: number;
}

/** The replicas that it will have once its move, if any, has ended. */
export const targetOf = ({ move, replicas }: PartitionState): readonly number[] =>
  move?.to ?? replicas;

/** What its default `min.insync.replicas` follows. That changes only when a move ends. */
export const replicaCountOf = ({ move, replicas }: PartitionState): number =>
  (move?.from ?? replicas).length;

/** Whether a move has added that replica, and no commit rests on it. */
export const isNewcomer = ({ move, isr }: PartitionState, nodeId: number): boolean =>
  move?.joined[nodeId] !== undefined && !isr.includes(nodeId);

/** Whether that replica is known to hold all that is committed. */
export const isTrusted = (
  { isr, doubted }: Pick<PartitionState, 'isr' | 'doubted'>,
  nodeId: number,
): boolean => isr.includes(nodeId) && !doubted.includes(nodeId);

export interface TopicState {
  readonly id: Uuid;
  readonly name: string;
  /** Only what was set on this topic. */
  readonly settings: SettingTexts;
  readonly partitions: readonly PartitionState[];
}

/** A voter is a node together with its disk, so one that has forgotten anything is another voter. */
export interface Voter {
  readonly id: number;
  readonly diskId: Uuid;
  readonly address: string;
}

export interface ClusterView {
  /** Empty until the cluster is founded. */
  readonly clusterId: Uuid;
  /** The offset in the metadata log up to which this view reaches. */
  readonly offset: number;
  readonly voters: readonly Voter[];
  readonly brokers: ReadonlyMap<number, BrokerState>;
  readonly topicsByName: ReadonlyMap<string, TopicState>;
  readonly topicsById: ReadonlyMap<Uuid, TopicState>;
}

/** Whether that replica could take the partition over, and take its writes. */
export function canLead({ brokers }: ClusterView, state: PartitionState, nodeId: number): boolean {
  const broker = brokers.get(nodeId);
  return isTrusted(state, nodeId) && broker?.fenced === false && !broker.isFull;
}
