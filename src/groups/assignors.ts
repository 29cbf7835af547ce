/** The assignors that run on the server. Each gives every partition to exactly one subscriber. */
import type { TopicPartitions } from '../model/group-operations.ts';
import type { Uuid } from '../model/ids.ts';
import { assignSticky } from './sticky-assignor.ts';

export interface SubscribedTopic {
  readonly id: Uuid;
  readonly partitionCount: number;
  /** Members by their number, rising. Never empty. Topics with the same ones share the list. */
  readonly subscribers: readonly number[];
}

/** Gives, for each topic, the number of the member that gets each partition. */
export type Assignor = (
  topics: readonly SubscribedTopic[],
  previous: readonly (readonly TopicPartitions[])[],
) => number[][];

const assignRanges: Assignor = (topics) =>
  topics.map(({ partitionCount, subscribers }) => {
    const share = Math.floor(partitionCount / subscribers.length);
    const larger = partitionCount % subscribers.length;
    const inLarger = larger * (share + 1);
    return Array.from({ length: partitionCount }, (_, partition) => {
      const rank =
        partition < inLarger ? partition / (share + 1) : larger + (partition - inLarger) / share;
      return subscribers[Math.floor(rank)]!;
    });
  });

const assignInTurn: Assignor = (topics) => {
  let last = -1;
  return topics.map(({ partitionCount, subscribers }) => {
    const first = Math.max(
      0,
      subscribers.findIndex((member) => member > last),
    );
    const owners = Array.from(
      { length: partitionCount },
      (_, at) => subscribers[(first + at) % subscribers.length]!,
    );
    last = owners.at(-1)!;
    return owners;
  });
};

export const assignors: ReadonlyMap<string, Assignor> = new Map([
  ['range', assignRanges],
  ['roundrobin', assignInTurn],
  ['uniform', assignSticky],
  ['sticky', assignSticky],
]);

/** Each member's partitions, in the order of `topics`. `previous` has an entry for every member. */
export function assign(
  assignor: Assignor,
  ...[topics, previous]: Parameters<Assignor>
): TopicPartitions[][] {
  const targets = previous.map((): { topicId: Uuid; partitions: number[] }[] => []);
  assignor(topics, previous).forEach((owners, at) => {
    const topicId = topics[at]!.id;
    owners.forEach((member, partition) => {
      const last = targets[member]!.at(-1);
      if (last?.topicId === topicId) last.partitions.push(partition);
      else targets[member]!.push({ topicId, partitions: [partition] });
    });
  });
  return targets;
}
