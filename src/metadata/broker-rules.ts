/** The controller's decisions on brokers. Each is one batch, however many partitions it moves. */
import type { wire } from '#generated/internal';
import type { BrokerState, PartitionState } from '../model/cluster.ts';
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
      const next = change(state, minInSyncReplicas(inForce, state.replicas.length));
      return next ? [partitionRecord(topic.id, index, next)] : [];
    });
  });
}
