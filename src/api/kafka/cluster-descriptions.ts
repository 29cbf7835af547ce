/** The cluster's brokers and partitions, as Kafka's replies show them. */
import type { BrokerState, ClusterView, PartitionState } from '../../model/cluster.ts';
import { KeelsonError } from '../../model/errors.ts';
import { NO_NODE } from '../../model/ids.ts';
import type { Operations } from '../../model/operations.ts';
import { DEFAULT_TIMEOUT_MS, type Context } from './handler.ts';

const JOIN_POLL_MS = 10;

/** How long a description waits for the quorum before it makes do with what this node knows. */
export const REFRESH_TIMEOUT_MS = 2000;

const bits = (...operations: number[]) =>
  operations.reduce((all, operation) => all | (1 << operation), 0);

/** Nothing is restricted, so these are all of Kafka's ACL operations on each kind of resource. */
export const TOPIC_OPERATIONS = bits(3, 4, 5, 6, 7, 8, 10, 11);
export const GROUP_OPERATIONS = bits(3, 6, 8, 10, 11);
export const CLUSTER_OPERATIONS = bits(5, 7, 8, 9, 10, 11, 12);

export function hostAndPort(address: string): { host: string; port: number } {
  const colon = address.lastIndexOf(':');
  const host = address.slice(0, colon).replace(/^\[(.*)\]$/, '$1');
  return { host, port: Number(address.slice(colon + 1)) };
}

export const isReachable = (broker: BrokerState | undefined): broker is BrokerState =>
  broker !== undefined && !broker.fenced && broker.endpoints.kafka !== '';

export const reachableBrokers = (cluster: ClusterView): BrokerState[] =>
  [...cluster.brokers.values()].filter(isReachable);

export const describeBroker = ({ id, endpoints, rack }: BrokerState) => ({
  nodeId: id,
  ...hostAndPort(endpoints.kafka),
  rack: rack || null,
});

/**
 * A node listens before it has joined, and clients take a cluster with no brokers for an error. So
 * this waits for one; and if none comes, closing the connection sends the client to another node.
 */
export async function untilBrokersAreKnown({ operations, clock, leaving }: Context): Promise<void> {
  const deadlineMs = clock.monotonicMs() + DEFAULT_TIMEOUT_MS;
  while (reachableBrokers(operations.cluster).length === 0) {
    if (leaving.aborted || clock.monotonicMs() > deadlineMs) {
      throw new KeelsonError('UNAVAILABLE', 'This node has not joined its cluster.');
    }
    await new Promise<void>((resolve) => clock.setTimeout(resolve, JOIN_POLL_MS));
  }
}

/** Clients send their changes to the broker that is named here, and any broker passes them on. */
export function advertisedControllerId({ cluster, controllerId, settings }: Operations): number {
  const candidates = [controllerId, settings['node.id'], ...cluster.brokers.keys()];
  return candidates.find((id) => isReachable(cluster.brokers.get(id))) ?? NO_NODE;
}

export function describePartition(
  cluster: ClusterView,
  partition: PartitionState,
  partitionIndex: number,
) {
  const isLive = (id: number) => isReachable(cluster.brokers.get(id));
  return {
    partitionIndex,
    leaderId: isLive(partition.leader) ? partition.leader : NO_NODE,
    leaderEpoch: partition.leaderEpoch,
    replicaNodes: partition.replicas,
    isrNodes: partition.isr,
    offlineReplicas: partition.replicas.filter((id) => !isLive(id)),
  };
}

/** Tells a client that came to the wrong broker where to go, which saves it a metadata request. */
export class LeaderHints {
  readonly #cluster: ClusterView;
  readonly #leaders = new Set<BrokerState>();

  constructor(cluster: ClusterView) {
    this.#cluster = cluster;
  }

  currentLeader(
    topicId: string,
    partition: number,
  ): { leaderId: number; leaderEpoch: number } | undefined {
    const state = this.#cluster.topicsById.get(topicId)?.partitions[partition];
    const leader = state && this.#cluster.brokers.get(state.leader);
    if (!state || !isReachable(leader)) return undefined;
    this.#leaders.add(leader);
    return { leaderId: leader.id, leaderEpoch: state.leaderEpoch };
  }

  /** Of the leaders that were named. */
  get nodeEndpoints(): ReturnType<typeof describeBroker>[] | undefined {
    return this.#leaders.size > 0 ? [...this.#leaders].map(describeBroker) : undefined;
  }
}
