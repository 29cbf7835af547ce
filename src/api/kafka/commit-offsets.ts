/** What OffsetCommit and TxnOffsetCommit share. */
import { success } from '../../model/errors.ts';
import type { CommitOffsets, Refusals } from '../../model/group-operations.ts';
import type { Operations } from '../../model/operations.ts';
import type { Api, Decoded } from './codec/schema.ts';
import { coordinatorError } from './error-codes.ts';
import { HERE } from './handler.ts';
import type { TxnOffsetCommit } from './messages/offsets.ts';
import { changeTogether } from './partition-lists.ts';

export function commitOffsets(
  operations: Operations,
  { groupId, topics }: Pick<Decoded<typeof TxnOffsetCommit.request>, 'groupId' | 'topics'>,
  committer: Pick<CommitOffsets, 'member' | 'transaction'>,
  { api, version, byId }: { api: Api; version: number; byId: boolean },
) {
  const { access, groups } = operations;
  const { transaction } = committer;
  const refusal =
    (transaction && access.check('Write', 'transactional-id', transaction.transactionalId)) ??
    access.check('Read', 'group', groupId);
  const errorCode = refusal && coordinatorError(refusal, api, version);
  return changeTogether(
    operations,
    topics,
    { operation: 'Read', byId, errorCode },
    async (known) => {
      const offsets = known.map(({ topicId, partition, ...commit }) => ({
        topicId,
        partition,
        offset: commit.committedOffset,
        leaderEpoch: commit.committedLeaderEpoch,
        metadata: commit.committedMetadata ?? '',
      }));
      const result =
        offsets.length === 0
          ? success<Refusals>(new Map())
          : await groups.commitOffsets({
              ...HERE,
              origin: 'kafka',
              groupId,
              offsets,
              ...committer,
            });
      return (place) =>
        coordinatorError((result.ok && result.value.get(place)) || result, api, version);
    },
  );
}
