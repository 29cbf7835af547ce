/**
 * Reads committed records by KafkaJS's fetch request, and not by its consumer. That one takes aborted
 * transactions in the order of the reply and at most one for each record, so when they interleave it
 * delivers aborted records and drops committed ones. It also moves by itself after an error.
 */
import type { Cluster } from 'kafkajs';
import type { QueueRecord } from '../../workloads/queue-client.ts';

const READ_COMMITTED = 1;
const MAX_WAIT_MS = 100;
const PARTITION_BYTES = 64 * 1024;

export interface Position {
  readonly topic: string;
  readonly partition: number;
  offset: number;
}

export interface FetchedPartition {
  readonly partition: number;
  readonly abortedTransactions: readonly { producerId: string; firstOffset: string }[];
  readonly messages: readonly {
    readonly offset: string;
    readonly value: Buffer | null;
    readonly isControlRecord: boolean;
    readonly batchContext: { readonly producerId: string; readonly inTransaction: boolean };
  }[];
}

/** A transaction lasts from its first offset to its producer's next marker. */
export function committedOf({
  abortedTransactions,
  messages,
}: Omit<FetchedPartition, 'partition'>) {
  const coming = abortedTransactions.toSorted(
    (a, b) => Number(b.firstOffset) - Number(a.firstOffset),
  );
  const aborting = new Set<string>();
  return messages.filter(({ offset, isControlRecord, batchContext }) => {
    while (Number(coming.at(-1)?.firstOffset) <= Number(offset))
      aborting.add(coming.pop()!.producerId);
    if (isControlRecord) aborting.delete(batchContext.producerId);
    return (
      !isControlRecord && !(batchContext.inTransaction && aborting.has(batchContext.producerId))
    );
  });
}

/** Gives what follows each position, and moves it on. */
export async function fetchFrom(
  cluster: Cluster,
  positions: readonly Position[],
): Promise<QueueRecord[]> {
  await cluster.addMultipleTargetTopics(positions.map(({ topic }) => topic));
  const byLeader = new Map<string, Position[]>();
  for (const position of positions) {
    const [leader] = Object.keys(
      cluster.findLeaderForPartitions(position.topic, [position.partition]),
    );
    if (leader === undefined)
      throw new Error(`${position.topic}/${position.partition} has no leader.`);
    byLeader.set(leader, [...(byLeader.get(leader) ?? []), position]);
  }
  const fetches = [...byLeader].map(([nodeId, own]) => fetchAt(cluster, nodeId, own));
  return (await Promise.all(fetches)).flat();
}

async function fetchAt(cluster: Cluster, nodeId: string, positions: readonly Position[]) {
  const of = (topic: string) => positions.filter((position) => position.topic === topic);
  const topics = [...new Set(positions.map(({ topic }) => topic))].map((topic) => ({
    topic,
    partitions: of(topic).map(({ partition, offset }) => ({
      partition,
      fetchOffset: String(offset),
      maxBytes: PARTITION_BYTES,
    })),
  }));
  const broker = await cluster.findBroker({ nodeId });
  const request = { isolationLevel: READ_COMMITTED, maxWaitTime: MAX_WAIT_MS, topics };
  const { responses } = (await broker.fetch(request)) as {
    responses: { topicName: string; partitions: FetchedPartition[] }[];
  };
  return responses.flatMap(({ topicName: topic, partitions }) =>
    partitions.flatMap((fetched) => {
      const { partition, messages } = fetched;
      const position = of(topic).find((one) => one.partition === partition)!;
      const from = position.offset;
      position.offset = Math.max(from, Number(messages.at(-1)?.offset ?? -1) + 1);
      // A reply begins with a whole batch, which may begin before the offset that was asked for.
      return committedOf(fetched)
        .map(({ offset, value }) => ({
          topic,
          partition,
          offset: Number(offset),
          value: String(value),
        }))
        .filter(({ offset }) => offset >= from);
    }),
  );
}
