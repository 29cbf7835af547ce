/**
 * DescribeTopicPartitions. Unlike Kafka, it first catches up with the quorum, and its lists of
 * eligible leaders are always empty: the in-sync set never loses a replica that could lead.
 */
import { errorTable } from '../../../model/errors.ts';
import { checkTopicName } from '../../../model/ids.ts';
import { isInternalTopic } from '../../../model/internal-topics.ts';
import { describePartition, REFRESH_TIMEOUT_MS } from '../cluster-descriptions.ts';
import type { Draft } from '../codec/schema.ts';
import { answering } from '../handler.ts';
import { DescribeTopicPartitions } from '../messages/topics.ts';
import { authorizedOperations, isTopicRefusal, topicFor, untilRightsAreKnown } from '../rights.ts';

const MAX_PARTITIONS_PER_PAGE = 2000;

type TopicResponse = Draft<typeof DescribeTopicPartitions.response>['topics'][number];

export const describeTopicPartitions = answering(
  DescribeTopicPartitions,
  async (request, { operations, listener }) => {
    const { cursor } = request;
    const asked = new Set(request.topics.map(({ name }) => name));
    if (cursor && (cursor.partitionIndex < 0 || (asked.size > 0 && !asked.has(cursor.topicName)))) {
      const errorCode = errorTable.INVALID_REQUEST.kafka;
      return { topics: request.topics.map(({ name }) => ({ errorCode, name, partitions: [] })) };
    }
    await operations.refreshCluster(REFRESH_TIMEOUT_MS);
    await untilRightsAreKnown(operations);
    const { cluster } = operations;
    const names = [...(asked.size > 0 ? asked : cluster.topicsByName.keys())]
      .filter((name) => name >= (cursor?.topicName ?? ''))
      .sort();

    const topics: TopicResponse[] = [];
    let room = Math.max(1, Math.min(request.responsePartitionLimit, MAX_PARTITIONS_PER_PAGE));
    for (const name of names) {
      if (room === 0) return { topics, nextCursor: { topicName: name, partitionIndex: 0 } };
      const found = topicFor(operations, 'Describe', name);
      if (isTopicRefusal(found)) {
        topics.push({ errorCode: found, name, partitions: [] });
        continue;
      }
      const topic = cluster.topicsByName.get(name);
      const first = name === cursor?.topicName ? cursor.partitionIndex : 0;
      const partitions = (topic?.partitions.slice(first, first + room) ?? []).map(
        (state, index) => ({
          ...describePartition(cluster, state, first + index, listener),
          eligibleLeaderReplicas: [],
          lastKnownElr: [],
        }),
      );
      const errorCode = topic
        ? undefined
        : errorTable[checkTopicName(name)?.code ?? 'UNKNOWN_TOPIC'].kafka;
      topics.push({
        errorCode,
        name,
        topicId: topic?.id,
        isInternal: topic && isInternalTopic(name),
        partitions,
        topicAuthorizedOperations: authorizedOperations(operations, 'topic', name),
      });
      if (topic && first + room < topic.partitions.length) {
        return { topics, nextCursor: { topicName: name, partitionIndex: first + room } };
      }
      room -= partitions.length;
    }
    return { topics };
  },
);
