import type { TopicPartitions } from '../model/group-operations.ts';
import type { Uuid } from '../model/ids.ts';

export class PartitionMap<Value> {
  readonly #topics = new Map<Uuid, Map<number, Value>>();

  static of(lists: readonly TopicPartitions[]): PartitionMap<true> {
    const map = new PartitionMap<true>();
    for (const { topicId, partitions } of lists) {
      for (const partition of partitions) map.set(topicId, partition, true);
    }
    return map;
  }

  get isEmpty(): boolean {
    return this.#topics.size === 0;
  }

  get size(): number {
    return [...this.#topics.values()].reduce((sum, { size }) => sum + size, 0);
  }

  get(topicId: Uuid, partition: number): Value | undefined {
    return this.#topics.get(topicId)?.get(partition);
  }

  set(topicId: Uuid, partition: number, value: Value): void {
    let partitions = this.#topics.get(topicId);
    if (!partitions) this.#topics.set(topicId, (partitions = new Map()));
    partitions.set(partition, value);
  }

  delete(topicId: Uuid, partition: number): void {
    const partitions = this.#topics.get(topicId);
    if (partitions?.delete(partition) && partitions.size === 0) this.#topics.delete(topicId);
  }

  /** Sorted, so that the order does not depend on how the map was built. */
  byTopic(): { topicId: Uuid; partitions: number[]; values: Value[] }[] {
    return [...this.#topics.keys()].sort().map((topicId) => {
      const held = this.#topics.get(topicId)!;
      const partitions = [...held.keys()].sort((a, b) => a - b);
      return { topicId, partitions, values: partitions.map((partition) => held.get(partition)!) };
    });
  }

  *[Symbol.iterator](): Generator<[topicId: Uuid, partition: number, value: Value]> {
    for (const [topicId, partitions] of this.#topics) {
      for (const [partition, value] of partitions) yield [topicId, partition, value];
    }
  }
}

/** For lists that are sorted by topic id, and then by partition. */
export function areSamePartitions(
  some: readonly TopicPartitions[],
  others: readonly TopicPartitions[],
): boolean {
  if (some === others) return true;
  return (
    some.length === others.length &&
    some.every(({ topicId, partitions }, at) => {
      const other = others[at]!;
      return (
        topicId === other.topicId &&
        partitions.length === other.partitions.length &&
        partitions.every((partition, index) => partition === other.partitions[index])
      );
    })
  );
}
