/** DescribeLogDirs. Unlike Kafka, a broker has one folder, and sizes leave out its shared journal. */
import { errorTable } from '../../../model/errors.ts';
import { errorFields } from '../error-codes.ts';
import { answering, DEFAULT_TIMEOUT_MS } from '../handler.ts';
import { DescribeLogDirs } from '../messages/data.ts';
import { byTopic } from '../partition-lists.ts';

export const describeLogDirs = answering(DescribeLogDirs, async ({ topics }, { operations }) => {
  const { cluster, settings } = operations;
  const wanted = topics && new Map<string, Set<number>>();
  for (const { topic, partitions } of topics ?? []) {
    const id = cluster.topicsByName.get(topic)?.id;
    if (id === undefined) continue;
    const listed = wanted?.get(id) ?? new Set();
    for (const partition of partitions) listed.add(partition);
    wanted?.set(id, listed);
  }
  const topicIds = wanted ? [...wanted.keys()] : undefined;
  const held = await operations.describeReplicas(settings['node.id'], topicIds, DEFAULT_TIMEOUT_MS);
  if (!held.ok) {
    const refusal = operations.access.check('Describe', 'cluster');
    if (refusal) return { ...errorFields(refusal), results: [] };
    const errorCode = errorTable.STORAGE_FAILED.kafka;
    return { results: [{ errorCode, logDir: settings['log.dirs'], topics: [] }] };
  }
  const { path, totalBytes, freeBytes, replicas } = held.value;
  const listed = replicas.filter(
    ({ topicId, partition }) => !wanted || wanted.get(topicId)?.has(partition),
  );
  const described = byTopic(cluster, listed).map(({ name, items }) => ({
    name,
    partitions: items.map(({ partition, bytes, highWatermark, endOffset }) => ({
      partitionIndex: partition,
      partitionSize: bytes,
      offsetLag: Math.max(0, highWatermark - endOffset),
    })),
  }));
  return { results: [{ logDir: path, topics: described, totalBytes, usableBytes: freeBytes }] };
});
