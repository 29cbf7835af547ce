/** What the cluster says of itself, as plain data. */
import type { keelson } from '#generated/api';
import type { Nodes, RequestOptions } from './nodes.ts';

export interface TopicSummary {
  readonly name: string;
  readonly id: string;
  readonly partitionCount: number;
  readonly replicaCount: number;
  /** A coordinator's topic, which clients may only read. */
  readonly internal: boolean;
}

export interface PartitionDescription {
  readonly partition: number;
  /** Null while no in-sync replica is live. */
  readonly leader: number | null;
  readonly leaderEpoch: number;
  readonly replicas: number[];
  readonly isr: number[];
  readonly outOfSync: number[];
  /** The oldest offset that is kept. */
  readonly startOffset: number;
  /** What each replica holds. One that does not answer within a second is left out. */
  readonly copies: CopyDescription[];
}

export interface CopyDescription {
  readonly nodeId: number;
  readonly sizeBytes: number;
  readonly highWatermark: number;
  readonly endOffset: number;
  /** What it cannot read, and has not yet got back from another replica. */
  readonly damage: { readonly startOffset: number; readonly endOffset: number }[];
}

export interface TopicDescription {
  readonly name: string;
  readonly id: string;
  readonly partitions: PartitionDescription[];
  readonly settings: {
    readonly name: string;
    readonly value: string;
    readonly isDefault: boolean;
  }[];
}

export interface BrokerDescription {
  readonly id: number;
  /** Empty if it has none. */
  readonly rack: string;
  /** A fenced broker is taken for dead. */
  readonly fenced: boolean;
  readonly grpc: string;
  /** Empty if it has no Kafka listener. */
  readonly kafka: string;
  readonly peer: string;
  /** `broker` if it can hold replicas, and `controller` if it can vote. */
  readonly roles: string[];
  /** It gets no new replicas. */
  readonly draining: boolean;
  /** Its throttles on moves, in bytes a second, or 0 for the default. */
  readonly sendRate: number;
  readonly receiveRate: number;
}

export interface ClusterDescription {
  readonly clusterId: string;
  /** Null during an election. */
  readonly controllerId: number | null;
  readonly brokers: BrokerDescription[];
}

export interface QuorumMemberDescription {
  readonly id: number;
  readonly diskId: string;
  /** Null if the leader has not heard from it. */
  readonly endOffset: number | null;
  readonly silentMs: number | null;
}

export interface QuorumDescription {
  readonly leaderId: number;
  readonly epoch: number;
  readonly highWatermark: number;
  readonly voters: QuorumMemberDescription[];
  readonly observers: QuorumMemberDescription[];
}

export function toSummary(topic: keelson.v1.TopicSummary): TopicSummary {
  const { name, id, partitionCount, replicaCount, internal } = topic;
  return { name, id, partitionCount, replicaCount, internal };
}

function toPartition(state: keelson.v1.Partition): PartitionDescription {
  const { partition, leader, leaderEpoch, replicas, isr, outOfSync, startOffset } = state;
  const copies = state.copies.map(({ nodeId, sizeBytes, highWatermark, endOffset, damage }) => ({
    nodeId,
    sizeBytes,
    highWatermark,
    endOffset,
    damage: damage.map(({ startOffset, endOffset }) => ({ startOffset, endOffset })),
  }));
  return { partition, leader, leaderEpoch, replicas, isr, outOfSync, startOffset, copies };
}

export function toBroker(broker: keelson.v1.Broker): BrokerDescription {
  const { id, rack, fenced, roles, draining, sendRate, receiveRate } = broker;
  const { grpcAddress: grpc, kafkaAddress: kafka, peerAddress: peer } = broker;
  return { id, rack, fenced, grpc, kafka, peer, roles, draining, sendRate, receiveRate };
}

export function toMember(member: keelson.v1.QuorumMember): QuorumMemberDescription {
  const { id, diskId, endOffset, silentMs } = member;
  return { id, diskId, endOffset, silentMs };
}

/** Joins the pages. */
export async function describeTopic(
  nodes: Nodes,
  name: string,
  { copies = false, ...options }: RequestOptions & { readonly copies?: boolean } = {},
): Promise<TopicDescription> {
  let id: string | undefined;
  let partitions: PartitionDescription[] = [];
  for (;;) {
    const request = { topic: name, firstPartition: partitions.length, placementOnly: !copies };
    const page = await nodes.request('DescribeTopic', request, 'reads', options);
    const topic = page.topic!;
    const replaced = partitions.length > 0 && topic.id !== id;
    id = topic.id;
    partitions = replaced ? [] : partitions.concat(page.partitions.map(toPartition));
    if (partitions.length < topic.partitionCount) continue;
    const settings = page.settings.map(({ name, value, isDefault }) => ({
      name,
      value,
      isDefault,
    }));
    return { name, id, partitions, settings };
  }
}
