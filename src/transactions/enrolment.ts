/** The set of partitions that a transaction may write to. */
import type { ClusterView } from '../model/cluster.ts';
import { failure, type Failure } from '../model/errors.ts';
import type { TopicPartition, TopicPartitions } from '../model/group-operations.ts';
import { quote, type Uuid } from '../model/ids.ts';
import { checkTakesWrites } from '../model/writable.ts';

/** Each partition once. */
export function byTopic(partitions: readonly TopicPartition[]): TopicPartitions[] {
  const topics = new Map<Uuid, Set<number>>();
  for (const { topicId, partition } of partitions) {
    topics.set(topicId, (topics.get(topicId) ?? new Set()).add(partition));
  }
  return Array.from(topics, ([topicId, indexes]) => ({ topicId, partitions: [...indexes] }));
}

export function partitionsOf(topics: readonly TopicPartitions[]): TopicPartition[] {
  const all: TopicPartition[] = [];
  for (const { topicId, partitions } of topics) {
    for (const partition of partitions) all.push({ topicId, partition });
  }
  return all;
}

export const unite = (a: readonly TopicPartitions[], b: readonly TopicPartitions[]) =>
  a.length === 0 ? b : byTopic(partitionsOf([...a, ...b]));

export function holdsAll(enrolled: readonly TopicPartitions[], wanted: readonly TopicPartitions[]) {
  const count = (topics: readonly TopicPartitions[]) =>
    topics.reduce((sum, { partitions }) => sum + partitions.length, 0);
  return count(unite(enrolled, wanted)) === count(enrolled);
}

/** Why a client may not write to one of these, if so. */
export function checkWritable(
  cluster: ClusterView,
  partitions: readonly TopicPartition[],
): Failure | undefined {
  for (const { topicId, partition } of partitions) {
    const topic = cluster.topicsById.get(topicId);
    if (!topic) return failure('UNKNOWN_TOPIC', `There is no topic with the id ${quote(topicId)}.`);
    if (!topic.partitions[partition]) {
      return failure('UNKNOWN_PARTITION', `Topic ${topic.name} has no partition ${partition}.`);
    }
    const refusal = checkTakesWrites(topic);
    if (refusal) return refusal;
  }
  return undefined;
}
