/** Kafka lists partitions by topic, by name or id. Operations take flat lists, by id. */
import type { AclOperation } from '../../model/access-operations.ts';
import type { ClusterView } from '../../model/cluster.ts';
import { errorTable } from '../../model/errors.ts';
import type { TopicPartition } from '../../model/group-operations.ts';
import type { Operations } from '../../model/operations.ts';
import type { Context } from './handler.ts';
import { distinct } from './repeats.ts';
import { topicFor } from './rights.ts';

/** A version has the name or the id, and the other is empty. */
export interface TopicName {
  readonly name: string;
  readonly topicId?: string | undefined;
}

/** What a request wants of the topics that it lists, and how it names them. */
interface Purpose {
  readonly operation: AclOperation;
  readonly byId?: boolean;
  /** Set if the whole request is refused, which every partition is then told. */
  readonly errorCode?: number | undefined;
}

/** The partition, or the error to report for it. */
export function locate(
  operations: Operations,
  { name, topicId = '' }: TopicName,
  partition: number,
  { operation, byId, errorCode }: Purpose,
): TopicPartition | number {
  const topic = errorCode ?? topicFor(operations, operation, byId ? topicId : name, byId);
  if (typeof topic === 'number') return topic;
  return topic.partitions[partition]
    ? { topicId: topic.id, partition }
    : errorTable.UNKNOWN_PARTITION.kafka;
}

/**
 * Makes one change to all the listed partitions that exist, and lays out the reply. `change` gives
 * the error of each of those, by its place among them.
 */
export async function changeTogether<Item extends { readonly partitionIndex: number }>(
  operations: Operations,
  topics: readonly (TopicName & { readonly partitions: readonly Item[] })[],
  purpose: Purpose,
  change: (known: (Item & TopicPartition)[]) => Promise<(place: number) => number>,
) {
  const known: (Item & TopicPartition)[] = [];
  const awaited: { errorCode: number }[] = [];
  const replies = topics.map((topic) => ({
    name: topic.name,
    topicId: topic.topicId,
    partitions: topic.partitions.map((item) => {
      const { partitionIndex } = item;
      const found = locate(operations, topic, partitionIndex, purpose);
      if (typeof found === 'number') return { partitionIndex, errorCode: found };
      const reply = { partitionIndex, errorCode: errorTable.INTERNAL.kafka };
      known.push({ ...item, ...found });
      awaited.push(reply);
      return reply;
    }),
  }));
  const errorAt = await change(known);
  for (const [place, reply] of awaited.entries()) reply.errorCode = errorAt(place);
  return replies;
}

/** Makes a call for each listed partition that exists, side by side, and lays out the reply. */
export function askEach<Item, Answer>(
  { operations, pace }: Context,
  topics: readonly { readonly name: string; readonly partitions: readonly Item[] }[],
  purpose: Purpose,
  indexOf: (item: Item) => number,
  ask: (partition: TopicPartition, item: Item) => Promise<Answer>,
) {
  const answer = async (name: string, item: Item) => {
    await pace();
    const partitionIndex = indexOf(item);
    const found = locate(operations, { name }, partitionIndex, purpose);
    return {
      partitionIndex,
      ...(typeof found === 'number' ? { errorCode: found } : await ask(found, item)),
    };
  };
  return Promise.all(
    topics.map(async ({ name, partitions }) => ({
      name,
      partitions: await Promise.all(
        distinct(partitions, (item) => String(indexOf(item))).map((item) => answer(name, item)),
      ),
    })),
  );
}

/** Topics that have been deleted are left out. */
export function byTopic<Item extends { readonly topicId: string }>(
  { topicsById }: ClusterView,
  items: readonly Item[],
): { name: string; topicId: string; items: Item[] }[] {
  const topics = new Map<string, { name: string; topicId: string; items: Item[] }>();
  for (const item of items) {
    const { topicId } = item;
    const name = topicsById.get(topicId)?.name;
    if (name === undefined) continue;
    if (!topics.has(topicId)) topics.set(topicId, { name, topicId, items: [] });
    topics.get(topicId)!.items.push(item);
  }
  return [...topics.values()];
}
