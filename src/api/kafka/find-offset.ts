import { failure, type Result } from '../../model/errors.ts';
import type { FoundOffset, OffsetRequest } from '../../model/operations.ts';
import type { Context } from './handler.ts';

const unknownPartition = failure('UNKNOWN_PARTITION', 'This node knows of no such partition.');

/** Asks this node's replica, for a request that names a topic and perhaps a leader epoch. */
export async function findOffset(
  { operations, pace }: Context,
  asked: { topic: string; partition: number; currentLeaderEpoch: number; timeoutMs: number },
  search: Pick<OffsetRequest, 'at' | 'value' | 'isolation'>,
): Promise<Result<FoundOffset>> {
  await pace();
  const { partition, currentLeaderEpoch, timeoutMs } = asked;
  const topic = operations.access.findTopic('Describe', asked.topic);
  if (topic && 'ok' in topic) return topic;
  const leaderEpoch = currentLeaderEpoch < 0 ? undefined : currentLeaderEpoch;
  return new Promise((resolve) => {
    if (!topic?.partitions[partition]) return resolve(unknownPartition);
    operations.findOffset(
      { topicId: topic.id, partition, timeoutMs, forward: false, leaderEpoch, ...search },
      resolve,
    );
  });
}
