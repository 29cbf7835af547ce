import type { keelson } from '#generated/api';
import { KeelsonError, unwrap } from '../../../model/errors.ts';
import type { TopicPartition } from '../../../model/group-operations.ts';
import type { Isolation, Operations } from '../../../model/operations.ts';
import { resolveOffset } from '../offsets.ts';
import { keyOf } from './holdings.ts';

export interface Destination extends TopicPartition {
  readonly topic: string;
  readonly offset: number;
}

/**
 * The offset for each partition that the seeks name and `wants` accepts. Where two name the same
 * one, the later counts. Rejects with a `KeelsonError`.
 */
export async function resolveSeeks(
  operations: Operations,
  seeks: readonly keelson.v1.Seek.$Properties[],
  options: { isolation: Isolation; leftMs: () => number; wants(each: TopicPartition): boolean },
): Promise<Destination[]> {
  const { isolation, leftMs } = options;
  const chosen = new Map<string, TopicPartition & { seek: keelson.v1.Seek }>();
  const wholeTopics = new Set<string>();
  for (const seek of (seeks as keelson.v1.Seek[]).toReversed()) {
    if (!seek.to) {
      throw new KeelsonError('INVALID_REQUEST', 'A seek needs an offset, a time or a position.');
    }
    const topic = unwrap(await operations.findTopic(seek.topic, seek.partition ?? 0, leftMs()));
    if (wholeTopics.has(topic.id)) continue;
    if (seek.partition === null) wholeTopics.add(topic.id);
    for (const partition of seek.partition === null ? topic.partitions.keys() : [seek.partition]) {
      const each = { topicId: topic.id, partition, seek };
      if (!chosen.has(keyOf(each)) && options.wants(each)) chosen.set(keyOf(each), each);
    }
  }
  return Promise.all(
    Array.from(chosen.values(), async ({ topicId, partition, seek }) => {
      const where = { topicId, partition, isolation, timeoutMs: leftMs() };
      const offset = await resolveOffset(operations, where, seek);
      return { topic: seek.topic, topicId, partition, offset };
    }),
  );
}
