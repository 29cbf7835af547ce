/** The controller's decisions on brokers. Each is one batch, however many partitions it moves. */
import type { wire } from '#generated/internal';
import { replicaCountOf, type BrokerState, type PartitionState } from '../model/cluster.ts';
import { failure, success, type Failure, type Result } from '../model/errors.ts';
import { minInSyncReplicas, topicSettings, type NodeSettings } from '../model/settings.ts';
import type { ClusterImage } from './image.ts';
import { withBroker, withoutBroker, type LostBroker } from './partition-rules.ts';
import { brokerRecord, partitionRecord, type NewRecord } from './records.ts';

export interface Cluster {
  readonly image: ClusterImage;
  readonly settings: NodeSettings;
}

/**
 * A broker that starts is first taken for dead, so it never leads again in an epoch that it held:
 * its followers may have batches of that epoch which it had not synced.
 */
export function registerBroker(
  cluster: Cluster,
  id: number,
  heartbeat: wire.Heartbeat,
): NewRecord[] {
  const { incarnation, diskId, voterDiskId, rack, isFull, isInDoubt } = heartbeat;
  const { peerAddress: peer, grpcAddress: grpc, kafkaAddress: kafka } = heartbeat;
  const previous = cluster.image.brokers.get(id);
  const epoch = cluster.image.offset;
  // Clients must still find the replicas that it holds, so it is drained before it takes that role.
  const mustDrain = heartbeat.isControllerOnly && countReplicas(cluster.image, id) > 0;
  const isDrained = heartbeat.isControllerOnly && !previous?.isControllerOnly;
  const endpoints = { peer, grpc, kafka, kafkaListeners: heartbeat.kafkaListeners };
  return [
    brokerRecord({
      id,
      epoch,
      incarnation,
      diskId,
      voterDiskId,
      rack,
      endpoints,
      isFull,
      fenced: true,
      isControllerOnly: heartbeat.isControllerOnly && !mustDrain,
      isBrokerOnly: heartbeat.isBrokerOnly,
      isDraining: mustDrain || (!isDrained && (previous?.isDraining ?? false)),
      sendRate: previous?.sendRate ?? 0,
      receiveRate: previous?.receiveRate ?? 0,
    }),
    ...evict(cluster, {
      id,
      isInDoubt,
      wipedDiskId: previous?.diskId === diskId ? undefined : previous?.diskId,
    }),
  ];
}

export function fenceBroker(cluster: Cluster, broker: BrokerState): NewRecord[] {
  const eviction = evict(cluster, broker);
  return [brokerRecord({ ...broker, fenced: true }), ...eviction];
}

export function unfenceBroker(cluster: Cluster, broker: BrokerState): NewRecord[] {
  const elections = changePartitions(cluster, (state) => withBroker(state, broker));
  return [brokerRecord({ ...broker, fenced: false }), ...elections];
}

export const unknownBroker = (id: number): Failure =>
  failure('UNKNOWN_BROKER', `Node ${id} is not registered in this cluster.`);

export function setDraining({ image }: Cluster, { nodeId, isDraining }: wire.Draining) {
  const broker = image.brokers.get(nodeId);
  return broker ? success([brokerRecord({ ...broker, isDraining })]) : unknownBroker(nodeId);
}

export function throttle({ image }: Cluster, request: wire.Throttle): Result<NewRecord[]> {
  const { nodeId } = request;
  if (nodeId !== null && !image.brokers.has(nodeId)) return unknownBroker(nodeId);
  return success(
    [...image.brokers.values()].flatMap((broker) => {
      const sendRate = request.sendRate ?? broker.sendRate;
      const receiveRate = request.receiveRate ?? broker.receiveRate;
      const isSame = sendRate === broker.sendRate && receiveRate === broker.receiveRate;
      if (isSame || (nodeId ?? broker.id) !== broker.id) return [];
      return [brokerRecord({ ...broker, sendRate, receiveRate })];
    }),
  );
}

/** A node that still ran would register again with its next heartbeat. */
export function unregister({ image }: Cluster, id: number): Result<NewRecord[]> {
  if (!image.brokers.has(id)) return unknownBroker(id);
  const count = countReplicas(image, id);
  const refuse = (why: string) => failure('BROKER_IN_USE', `Node ${id} ${why}.`);
  if (count > 0) return refuse(`holds ${count} replica${count === 1 ? '' : 's'}. Drain it first`);
  if (image.voters.some((voter) => voter.id === id)) {
    return refuse('is a voter. Remove it from the voters first');
  }
  return image.isLive(id) ? refuse('is running. Stop it first') : success([{ unregistered: id }]);
}

function countReplicas(image: ClusterImage, id: number): number {
  let count = 0;
  for (const { state } of image.partitions()) if (state.replicas.includes(id)) count++;
  return count;
}

function evict(cluster: Cluster, lost: LostBroker): NewRecord[] {
  const isLive = (id: number) => cluster.image.isLive(id);
  return changePartitions(cluster, (state, minimum) => withoutBroker(state, lost, minimum, isLive));
}

function changePartitions(
  { image, settings }: Cluster,
  change: (state: PartitionState, minimum: number) => PartitionState | undefined,
): NewRecord[] {
  return [...image.topicsById.values()].flatMap((topic) => {
    const inForce = topicSettings(topic.settings, settings);
    return topic.partitions.flatMap((state, index) => {
      const next = change(state, minInSyncReplicas(inForce, replicaCountOf(state)));
      return next ? [partitionRecord(topic.id, index, next)] : [];
    });
  });
}
