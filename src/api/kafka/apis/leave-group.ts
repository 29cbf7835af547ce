/** LeaveGroup. */
import { LEAVE_EPOCH } from '../../../model/group-operations.ts';
import { coordinatorError } from '../error-codes.ts';
import { claimOf } from '../group-members.ts';
import { answering, HERE } from '../handler.ts';
import { LeaveGroup } from '../messages/membership.ts';

const BATCHED_SINCE = 3;

export const leaveGroup = answering(LeaveGroup, async (request, { operations }, version) => {
  const { groupId, memberId } = request;
  const leaving = version < BATCHED_SINCE ? [{ memberId, groupInstanceId: null }] : request.members;
  const result = await operations.groups.removeMembers({
    ...HERE,
    groupId,
    members: leaving.map((member) => claimOf(member, LEAVE_EPOCH)),
  });
  if (!result.ok) return { errorCode: coordinatorError(result, LeaveGroup, version) };
  const members = leaving.map((member, place) => ({
    ...member,
    errorCode: coordinatorError(result.value.get(place) ?? result, LeaveGroup, version),
  }));
  return version < BATCHED_SINCE ? { errorCode: members[0]!.errorCode } : { members };
});
