/** Heartbeat, of the classic protocol. */
import { coordinatorError } from '../error-codes.ts';
import { claimOf } from '../group-members.ts';
import { answering, HERE } from '../handler.ts';
import { Heartbeat } from '../messages/membership.ts';

export const heartbeat = answering(Heartbeat, async (request, { operations }, version) => {
  const member = claimOf(request, request.generationId);
  const result = await operations.groups.heartbeatClassic({
    ...HERE,
    groupId: request.groupId,
    member,
  });
  return { errorCode: coordinatorError(result, Heartbeat, version) };
});
