/**
 * DescribeQuorum. Unlike Kafka, the listeners that it names speak gRPC, and a member that is behind
 * has no time at which it was last caught up.
 */
import { errorTable } from '../../../model/errors.ts';
import type { QuorumMember } from '../../../model/operations.ts';
import { hostAndPort } from '../cluster-descriptions.ts';
import { errorFields } from '../error-codes.ts';
import { answering, DEFAULT_TIMEOUT_MS } from '../handler.ts';
import { DescribeQuorum } from '../messages/cluster.ts';

const METADATA_TOPIC = '__cluster_metadata';

export const describeQuorum = answering(
  DescribeQuorum,
  async ({ topics }, { operations, clock }) => {
    const [topic, ...otherTopics] = topics;
    const [partition, ...otherPartitions] = topic?.partitions ?? [];
    const isAlone = otherTopics.length + otherPartitions.length === 0;
    if (!isAlone || topic?.topicName !== METADATA_TOPIC || partition?.partitionIndex !== 0) {
      const errorCode = errorTable.UNKNOWN_PARTITION.kafka;
      return {
        topics: topics.map(({ topicName, partitions }) => ({
          topicName,
          partitions: partitions.map(({ partitionIndex }) => ({ partitionIndex, errorCode })),
        })),
      };
    }
    const result = await operations.describeQuorum(DEFAULT_TIMEOUT_MS);
    if (!result.ok) return { ...errorFields(result), topics: [] };

    const { leaderId, epoch, highWatermark, voters, observers } = result.value;
    const nowMs = clock.now();
    const describeMember = ({ id, diskId, endOffset, silentMs }: QuorumMember) => {
      const heardAtMs = silentMs < 0 ? -1 : Math.round(nowMs - silentMs);
      return {
        replicaId: id,
        replicaDirectoryId: diskId,
        logEndOffset: endOffset,
        lastFetchTimestamp: heardAtMs,
        lastCaughtUpTimestamp: endOffset >= highWatermark ? heardAtMs : -1,
      };
    };
    const quorum = {
      partitionIndex: 0,
      leaderId,
      leaderEpoch: epoch,
      highWatermark,
      currentVoters: voters.map(describeMember),
      observers: observers.map(describeMember),
    };
    return {
      topics: [{ topicName: METADATA_TOPIC, partitions: [quorum] }],
      nodes: operations.cluster.voters.map(({ id, address }) => ({
        nodeId: id,
        listeners: [{ name: 'PEER', ...hostAndPort(address) }],
      })),
    };
  },
);
