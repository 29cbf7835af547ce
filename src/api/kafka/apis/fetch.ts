/**
 * Fetch. Unlike Kafka:
 * - It serves consumers only: `replica_id` and `last_fetched_epoch` are ignored.
 * - A session belongs to its connection, which holds one at a time.
 * - `client.rack` needs no selector on the broker, and only a client that sends it is served by a follower.
 * - It returns whole batches, never the start of one that did not fit.
 * - A fetch past `consumer_byte_rate` waits, where Kafka answers it with no records.
 * - It reads on past batches that compaction has emptied, and they do not count toward `min_bytes`.
 */
import { errorTable } from '../../../model/errors.ts';
import type { AbortedTransaction } from '../../../model/operations.ts';
import { LeaderHints } from '../cluster-descriptions.ts';
import type { Draft } from '../codec/schema.ts';
import type { PartitionNews } from '../fetching/long-poll.ts';
import { throttleTime, type Handler } from '../handler.ts';
import { isolationOf } from '../isolation.ts';
import { Fetch } from '../messages/data.ts';
import { distinct } from '../repeats.ts';

const LEADER_HINTS_SINCE = 16;
const wrongLeaderErrors = new Set([
  errorTable.NOT_LEADER.kafka,
  errorTable.FENCED_LEADER_EPOCH.kafka,
]);

type PartitionResponse = Draft<typeof Fetch.response>['responses'][number]['partitions'][number];

/** KafkaJS does not sort them. */
const inOrder = (aborted: AbortedTransaction[]) =>
  aborted.length < 2
    ? aborted
    : distinct(aborted, ({ producerId, firstOffset }) => `${producerId}/${firstOffset}`).sort(
        (one, other) => one.firstOffset - other.firstOffset,
      );

export const fetch: Handler<typeof Fetch> = {
  api: Fetch,
  rate: 'consumer_byte_rate',
  handle(call, { operations, fetchSessions, listener }) {
    const { request, version } = call;
    fetchSessions.fetch(request, version, ({ errorCode, sessionId, partitions }) => {
      const hints = new LeaderHints(operations.cluster, listener);
      const describe = ({ source, errorCode, ...news }: PartitionNews): PartitionResponse => ({
        partitionIndex: source.partition,
        errorCode,
        highWatermark: news.highWatermark,
        lastStableOffset: news.lastStableOffset,
        logStartOffset: news.logStartOffset,
        currentLeader:
          version >= LEADER_HINTS_SINCE && wrongLeaderErrors.has(errorCode)
            ? hints.currentLeader(source.topicId, source.partition)
            : undefined,
        abortedTransactions:
          isolationOf(request) === 'committed' && !errorCode ? inOrder(news.aborted) : null,
        preferredReadReplica: news.preferredReplica,
        records: news.batches,
      });
      const byTopic = new Map<string, PartitionResponse[]>();
      for (const news of partitions) {
        const listed = byTopic.get(news.source.topicKey);
        if (listed) listed.push(describe(news));
        else byTopic.set(news.source.topicKey, [describe(news)]);
      }
      // A version has the name or the id, never both.
      const responses = [...byTopic].map(([key, partitions]) => ({
        topic: key,
        topicId: key,
        partitions,
      }));
      const bytes = partitions.reduce((sum, news) => sum + news.bytes, 0);
      const throttleTimeMs = throttleTime(call, operations, 'consumer_byte_rate', bytes);
      const { nodeEndpoints } = hints;
      call.respond({ throttleTimeMs, errorCode, sessionId, responses, nodeEndpoints });
    });
  },
};
