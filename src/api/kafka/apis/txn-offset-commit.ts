/** TxnOffsetCommit. Unlike Kafka, it is not served on a connection that its producer has given up. */
import { commitOffsets } from '../commit-offsets.ts';
import { claimOf } from '../group-members.ts';
import { answering } from '../handler.ts';
import { TxnOffsetCommit } from '../messages/offsets.ts';

const ENROLS_SINCE = 5;

export const txnOffsetCommit = answering(
  TxnOffsetCommit,
  async (request, { operations, speakFor }, version) => {
    const { transactionalId, producerId, producerEpoch } = request;
    const enrols = version >= ENROLS_SINCE;
    if (!enrols) speakFor(operations, 'offsets', request);
    const committer = {
      member: claimOf(request, request.generationIdOrMemberEpoch),
      transaction: { transactionalId, producerId, producerEpoch, enrols },
    };
    const wire = { api: TxnOffsetCommit, version, byId: false };
    return { topics: await commitOffsets(operations, request, committer, wire) };
  },
);
