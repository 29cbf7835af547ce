/**
 * AlterPartitionReassignments. Unlike Kafka, a cancellation is never refused for want of old replicas
 * in sync: it stays listed until they are. A target below the topic's `min.insync.replicas` is refused.
 */
import { errorFields } from '../error-codes.ts';
import { answering, timeoutFor } from '../handler.ts';
import { AlterPartitionReassignments } from '../messages/placement.ts';
import { byTopicName } from '../named-partitions.ts';

export const alterPartitionReassignments = answering(
  AlterPartitionReassignments,
  async ({ topics, timeoutMs, allowReplicationFactorChange }, { operations }) => {
    const moves = topics.flatMap(({ name: topic, partitions }) =>
      partitions.map(({ partitionIndex: partition, replicas }) => ({
        topic,
        partition,
        replicas: replicas ?? undefined,
      })),
    );
    const request = { moves, keepReplicaCount: !allowReplicationFactorChange };
    const result = await operations.placement.move(request, timeoutFor(timeoutMs));
    const outcomes = result.ok
      ? moves.map((move, at) => ({ ...move, result: result.value[at]! }))
      : [];
    return {
      ...errorFields(result),
      allowReplicationFactorChange,
      responses: byTopicName(outcomes, (one) => ({
        partitionIndex: one.partition,
        ...errorFields(one.result),
      })),
    };
  },
);
