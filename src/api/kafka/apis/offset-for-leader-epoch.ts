/** OffsetForLeaderEpoch. Unlike Kafka, a leader first confirms that it still leads. */
import { readError } from '../error-codes.ts';
import { findOffset } from '../find-offset.ts';
import { answering, DEFAULT_TIMEOUT_MS } from '../handler.ts';
import { OffsetForLeaderEpoch } from '../messages/data.ts';

export const offsetForLeaderEpoch = answering(
  OffsetForLeaderEpoch,
  async (request, context, version) => {
    const topics = request.topics.map(async ({ topic, partitions }) => {
      const answers = partitions.map(async ({ partition, currentLeaderEpoch, leaderEpoch }) => {
        const result = await findOffset(
          context,
          { topic, partition, currentLeaderEpoch, timeoutMs: DEFAULT_TIMEOUT_MS },
          { at: 'epochEnd', value: leaderEpoch },
        );
        if (!result.ok)
          return { partition, errorCode: readError(result, OffsetForLeaderEpoch, version) };
        if (!result.value.found || leaderEpoch === -1) return { partition };
        return { partition, leaderEpoch: result.value.leaderEpoch, endOffset: result.value.offset };
      });
      return { topic, partitions: await Promise.all(answers) };
    });
    return { topics: await Promise.all(topics) };
  },
);
