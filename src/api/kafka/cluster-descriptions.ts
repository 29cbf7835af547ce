/** The cluster's brokers and partitions, as Kafka's replies show them. */
import type { BrokerState, ClusterView, PartitionState } from '../../model/cluster.ts';
import { KeelsonError } from '../../model/errors.ts';
import { NO_NODE } from '../../model/ids.ts';
import { sleep } from '../../model/sleep.ts';
import { DEFAULT_TIMEOUT_MS, type Context } from './handler.ts';

const JOIN_POLL_MS = 10;

/** How long a description waits for the quorum before it makes do with what this node knows. */
export const REFRESH_TIMEOUT_MS = 2000;

export function hostAndPort(address: string): { host: string; port: number } {
  const colon = address.lastIndexOf(':');
  const host = address.slice(0, colon).replace(/^\[(.*)\]$/, '$1');
  return { host, port: Number(address.slice(colon + 1)) };
}

/** Empty for a node that is only a controller, or has no listener of that name. With no name, any will do. */
export function addressOf({ endpoints, isControllerOnly }: BrokerState, listener?: string): string {
  if (isControllerOnly) return '';
  const { kafka, kafkaListeners = {} } = endpoints;
  if (listener === undefined || Object.keys(kafkaListeners).length === 0) return kafka;
  return kafkaListeners[listener] ?? '';
}

export const isReachable = (
  broker: BrokerState | undefined,
  listener?: string,
): broker is BrokerState =>
  broker !== undefined && !broker.fenced && addressOf(broker, listener) !== '';

export const reachableBrokers = (cluster: ClusterView, listener?: string): BrokerState[] =>
  [...cluster.brokers.values()].filter((broker) => isReachable(broker, listener));

export const describeBroker = (broker: BrokerState, listener: string) => ({
  nodeId: broker.id,
  ...hostAndPort(addressOf(broker, listener)),
  rack: broker.rack || null,
});

/**
 * A node listens before it has joined, and clients take a cluster with no brokers for an error. So
 * this waits for one; and if none comes, closing the connection sends the client to another node.
 */
export async function untilBrokersAreKnown(context: Context): Promise<void> {
  const { operations, clock, leaving, listener } = context;
  const deadlineMs = clock.monotonicMs() + DEFAULT_TIMEOUT_MS;
  while (reachableBrokers(operations.cluster, listener).length === 0) {
    if (leaving.aborted || clock.monotonicMs() > deadlineMs) {
      throw new KeelsonError('UNAVAILABLE', 'This node has not joined its cluster.');
    }
    await sleep(clock, JOIN_POLL_MS);
  }
}

/** Clients send their changes to the broker that is named here, and any broker passes them on. */
export function advertisedControllerId({ operations, listener }: Context): number {
  const { cluster, controllerId, settings } = operations;
  const candidates = [controllerId, settings['node.id'], ...cluster.brokers.keys()];
  return candidates.find((id) => isReachable(cluster.brokers.get(id), listener)) ?? NO_NODE;
}

export function describePartition(
  cluster: ClusterView,
  partition: PartitionState,
  partitionIndex: number,
  listener: string,
) {
  const isLive = (id: number) => isReachable(cluster.brokers.get(id), listener);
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
  readonly #listener: string;

  constructor(cluster: ClusterView, listener: string) {
    this.#listener = listener;
    this.#cluster = cluster;
  }

  currentLeader(
    topicId: string,
    partition: number,
  ): { leaderId: number; leaderEpoch: number } | undefined {
    const state = this.#cluster.topicsById.get(topicId)?.partitions[partition];
    const leader = state && this.#cluster.brokers.get(state.leader);
    if (!state || !isReachable(leader, this.#listener)) return undefined;
    this.#leaders.add(leader);
    return { leaderId: leader.id, leaderEpoch: state.leaderEpoch };
  }

  /** Of the leaders that were named. */
  get nodeEndpoints(): ReturnType<typeof describeBroker>[] | undefined {
    if (this.#leaders.size === 0) return undefined;
    return [...this.#leaders].map((leader) => describeBroker(leader, this.#listener));
  }
}
