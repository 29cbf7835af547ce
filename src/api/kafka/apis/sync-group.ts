/** SyncGroup. */
import { failure } from '../../../model/errors.ts';
import { coordinatorError } from '../error-codes.ts';
import { claimOf, HELD } from '../group-members.ts';
import { answering } from '../handler.ts';
import { SyncGroup } from '../messages/membership.ts';

const PROTOCOL_NAMED_SINCE = 5;
const NO_ASSIGNMENT = Buffer.alloc(0);

export const syncGroup = answering(SyncGroup, async (request, { operations }, version) => {
  const { groupId, protocolType, protocolName, assignments } = request;
  const result =
    version >= PROTOCOL_NAMED_SINCE && (protocolType === null || protocolName === null)
      ? failure('INCONSISTENT_GROUP_PROTOCOL', 'The request names no protocol.')
      : await operations.groups.syncClassic({
          ...HELD,
          groupId,
          member: claimOf(request, request.generationId),
          protocolType: protocolType ?? undefined,
          protocolName: protocolName ?? undefined,
          assignments,
        });
  if (result.ok) return result.value;
  return { errorCode: coordinatorError(result, SyncGroup, version), assignment: NO_ASSIGNMENT };
});
