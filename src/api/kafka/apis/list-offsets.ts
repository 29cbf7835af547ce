/**
 * ListOffsets. Unlike Kafka:
 * - The answer is linearizable: a leader first confirms that it still leads.
 * - Only the leader answers, and only of committed records, whatever `replica_id` says.
 */
import { errorTable } from '../../../model/errors.ts';
import type { OffsetRequest } from '../../../model/operations.ts';
import type { Decoded } from '../codec/schema.ts';
import { kafkaError, readError } from '../error-codes.ts';
import { findOffset } from '../find-offset.ts';
import { answering, timeoutFor } from '../handler.ts';
import { isolationOf } from '../isolation.ts';
import { ListOffsets } from '../messages/data.ts';
import { distinct, repeatedKeys } from '../repeats.ts';

/** Negative timestamps name places. Those with no `at` are in tiered storage, so nothing is there. */
const places = new Map<number, { since: number; at?: OffsetRequest['at'] }>([
  [-1, { since: 1, at: 'end' }],
  [-2, { since: 1, at: 'start' }],
  [-3, { since: 7, at: 'latestTimestamp' }],
  [-4, { since: 8, at: 'start' }],
  [-5, { since: 9 }],
  [-6, { since: 11 }],
]);

type Query = Decoded<typeof ListOffsets.request>['topics'][number]['partitions'][number];

/** No real topic has a longer name, and each partition would otherwise hold a copy of it. */
const keyOf = (topic: string, { partitionIndex }: Query) =>
  `${partitionIndex} ${topic.slice(0, 256)}`;

export const listOffsets = answering(ListOffsets, async (request, context, version) => {
  const timeoutMs = timeoutFor(request.timeoutMs);
  const repeated = repeatedKeys(
    request.topics.flatMap(({ name, partitions }) => partitions.map((query) => keyOf(name, query))),
    String,
  );

  async function answer(topic: string, query: Query) {
    const { partitionIndex, currentLeaderEpoch, timestamp } = query;
    if (repeated.has(keyOf(topic, query)))
      return { partitionIndex, errorCode: errorTable.INVALID_REQUEST.kafka };
    const place = timestamp >= 0 ? ({ since: 1, at: 'timestamp' } as const) : places.get(timestamp);
    if (!place || version < place.since)
      return { partitionIndex, errorCode: kafkaError.UNSUPPORTED_VERSION };
    const result = await findOffset(
      context,
      { topic, partition: partitionIndex, currentLeaderEpoch, timeoutMs },
      { at: place.at ?? 'start', value: timestamp, isolation: isolationOf(request) },
    );
    if (!result.ok) return { partitionIndex, errorCode: readError(result, ListOffsets, version) };
    const { found, offset, timestampMs, leaderEpoch } = result.value;
    return found && place.at
      ? { partitionIndex, timestamp: timestampMs, offset, leaderEpoch }
      : { partitionIndex };
  }

  const topics = request.topics.map(async ({ name, partitions }) => ({
    name,
    partitions: await Promise.all(
      distinct(partitions, (query) => keyOf(name, query)).map((query) => answer(name, query)),
    ),
  }));
  return { topics: await Promise.all(topics) };
});
