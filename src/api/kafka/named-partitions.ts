import type { NamedPartition } from '../../model/placement-operations.ts';

/** Groups a flat list as Kafka's replies do, in the order in which the topics first appear. */
export function byTopicName<Item extends NamedPartition, Entry>(
  items: readonly Item[],
  entryOf: (item: Item) => Entry,
): { name: string; partitions: Entry[] }[] {
  const topics = new Map<string, Entry[]>();
  for (const item of items) {
    const entries = topics.get(item.topic) ?? [];
    if (entries.push(entryOf(item)) === 1) topics.set(item.topic, entries);
  }
  return Array.from(topics, ([name, partitions]) => ({ name, partitions }));
}
