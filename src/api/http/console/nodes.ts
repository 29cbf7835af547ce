/** Gathers what each node knows for itself. */
import type { Result } from '../../../model/errors.ts';
import type { Uuid } from '../../../model/ids.ts';
import type { Operations } from '../../../model/operations.ts';

/** A frozen node delays a page by this much, until it is fenced. */
const NODE_TIMEOUT_MS = 700;

/** By node id. A fenced node is not asked, and one that refuses or does not answer is left out. */
export async function askNodes<Answer>(
  { cluster }: Operations,
  ask: (nodeId: number, timeoutMs: number) => Promise<Result<Answer>>,
): Promise<Map<number, Answer>> {
  const ids = [...cluster.brokers.values()].filter(({ fenced }) => !fenced).map(({ id }) => id);
  const results = await Promise.all(ids.map((id) => ask(id, NODE_TIMEOUT_MS)));
  return new Map(results.flatMap((result, at) => (result.ok ? [[ids[at]!, result.value]] : [])));
}

interface Bounds {
  readonly startOffset: number;
  readonly lastStableOffset: number;
  readonly highWatermark: number;
}

/** Each topic's size over all replicas, and the offsets of the partitions whose leaders answered. */
export async function measureTopics(operations: Operations, topicIds: readonly Uuid[]) {
  const answers = await askNodes(operations, (nodeId, timeoutMs) =>
    operations.inspection.measureTopics(nodeId, { topicIds }, timeoutMs),
  );
  const topics = new Map(
    topicIds.map((id) => [id, { bytes: 0, bounds: new Map<number, Bounds>() }]),
  );
  for (const { topicId, bytes, led } of [...answers.values()].flat()) {
    const topic = topics.get(topicId)!;
    topic.bytes += bytes;
    for (const [partition, startOffset, lastStableOffset, highWatermark] of led) {
      topic.bounds.set(partition, { startOffset, lastStableOffset, highWatermark });
    }
  }
  return topics;
}
