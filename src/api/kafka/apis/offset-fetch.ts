/**
 * OffsetFetch. Unlike Kafka:
 * - It is linearizable, and with `require_stable` it first waits briefly for open transactions.
 * - Offsets belong to a topic's id, so a topic that is created again has none.
 */
import { errorTable, type Result } from '../../../model/errors.ts';
import type { FetchedOffset } from '../../../model/group-operations.ts';
import { REFRESH_TIMEOUT_MS } from '../cluster-descriptions.ts';
import type { Decoded } from '../codec/schema.ts';
import { coordinatorError, kafkaError } from '../error-codes.ts';
import { answering, HERE } from '../handler.ts';
import { OffsetFetch } from '../messages/offsets.ts';
import { byTopic, locate } from '../partition-lists.ts';
import { distinct } from '../repeats.ts';

const GROUP_ERROR_SINCE = 2;
const BATCHED_SINCE = 8;
const TOPIC_IDS_SINCE = 10;

type Query = Decoded<typeof OffsetFetch.request>['groups'][number];

const describe = ({ partition, offset, leaderEpoch, metadata, isUnstable }: FetchedOffset) => ({
  partitionIndex: partition,
  committedOffset: offset,
  committedLeaderEpoch: leaderEpoch,
  metadata,
  errorCode: isUnstable ? errorTable.UNSTABLE_OFFSET_COMMIT.kafka : kafkaError.NONE,
});

const noOffset = (partitionIndex: number, errorCode: number) => ({
  partitionIndex,
  committedOffset: -1,
  metadata: '',
  errorCode,
});

const isUnknown = (found: unknown) =>
  found === errorTable.UNKNOWN_TOPIC.kafka || found === kafkaError.UNKNOWN_TOPIC_ID;

export const offsetFetch = answering(
  OffsetFetch,
  async (request, { operations, pace }, version) => {
    const { cluster, groups } = operations;
    const purpose = { operation: 'Describe', byId: version >= TOPIC_IDS_SINCE } as const;
    let refresh: Promise<Result<void>> | undefined;

    async function fetchFor({ groupId, memberId, memberEpoch, topics }: Query) {
      await pace();
      // "No offset" makes a consumer jump, so it must not come of metadata that is behind.
      const isAllKnown = (topics ?? []).every((topic) =>
        topic.partitionIndexes.every(
          (index) => !isUnknown(locate(operations, topic, index, purpose)),
        ),
      );
      const refreshed = isAllKnown
        ? undefined
        : await (refresh ??= operations.refreshCluster(REFRESH_TIMEOUT_MS));
      // A few bytes ask for kilobytes of metadata, so a repeated partition is answered once.
      const seen = new Set<string>();
      const asked = topics?.map((topic) => ({
        ...topic,
        places: topic.partitionIndexes
          .map((index) => ({
            index,
            found: locate(operations, topic, index, purpose),
          }))
          .filter(
            ({ index, found }) =>
              typeof found === 'number' || seen.size < seen.add(`${found.topicId} ${index}`).size,
          ),
      }));
      const result =
        refreshed?.ok === false
          ? refreshed
          : await groups.fetchOffsets({
              ...HERE,
              groupId,
              partitions: asked?.flatMap(({ places }) =>
                places.flatMap(({ found }) => (typeof found === 'number' ? [] : found)),
              ),
              stable: request.requireStable,
              member:
                memberId === null && memberEpoch < 0
                  ? undefined
                  : { memberId: memberId ?? '', epoch: memberEpoch },
            });
      const errorCode = coordinatorError(result, OffsetFetch, version);
      if (!result.ok && version >= GROUP_ERROR_SINCE) return { groupId, errorCode, topics: [] };
      const fetched = result.ok ? result.value : [];
      if (!asked) {
        const all = byTopic(cluster, fetched);
        return {
          groupId,
          topics: all.map((topic) => ({ ...topic, partitions: topic.items.map(describe) })),
        };
      }
      let next = 0;
      const answers = asked.map(({ name, topicId, places }) => ({
        name,
        topicId,
        partitions: places.map(({ index, found }) => {
          if (!result.ok) return noOffset(index, errorCode);
          if (typeof found !== 'number') return describe(fetched[next++]!);
          return noOffset(
            index,
            found === errorTable.UNKNOWN_TOPIC.kafka ? kafkaError.NONE : found,
          );
        }),
      }));
      return { groupId, topics: answers };
    }

    if (version >= BATCHED_SINCE) {
      return {
        groups: await Promise.all(distinct(request.groups, ({ groupId }) => groupId).map(fetchFor)),
      };
    }
    const topics = request.topics?.map((topic) => ({ ...topic, topicId: '' })) ?? null;
    return fetchFor({ groupId: request.groupId, memberId: null, memberEpoch: -1, topics });
  },
);
