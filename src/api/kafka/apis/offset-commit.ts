/** OffsetCommit. Unlike Kafka, it ignores `retention_time_ms`: offsets expire with their group. */
import { commitOffsets } from '../commit-offsets.ts';
import { claimOf } from '../group-members.ts';
import { answering } from '../handler.ts';
import { OffsetCommit } from '../messages/offsets.ts';

const TOPIC_IDS_SINCE = 10;

export const offsetCommit = answering(OffsetCommit, async (request, { operations }, version) => {
  const member = claimOf(request, request.generationIdOrMemberEpoch);
  const wire = { api: OffsetCommit, version, byId: version >= TOPIC_IDS_SINCE };
  return { topics: await commitOffsets(operations, request, { member }, wire) };
});
