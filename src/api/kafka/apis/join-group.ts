/** JoinGroup. Unlike Kafka, a classic member cannot join a group of the consumer protocol. */
import { errorTable } from '../../../model/errors.ts';
import { coordinatorError } from '../error-codes.ts';
import { HELD } from '../group-members.ts';
import { answering } from '../handler.ts';
import { JoinGroup } from '../messages/membership.ts';

const REBALANCE_TIMEOUT_SINCE = 1;
const ID_FIRST_SINCE = 4;
const SKIP_ASSIGNMENT_SINCE = 9;

export const joinGroup = answering(
  JoinGroup,
  async (request, { operations, clientHost }, version, clientId) => {
    const { groupId, memberId, sessionTimeoutMs, protocolType, protocols } = request;
    const result = await operations.groups.joinClassic({
      ...HELD,
      groupId,
      memberId,
      instanceId: request.groupInstanceId ?? undefined,
      clientId,
      clientHost,
      sessionTimeoutMs,
      rebalanceTimeoutMs:
        version < REBALANCE_TIMEOUT_SINCE ? sessionTimeoutMs : request.rebalanceTimeoutMs,
      protocolType,
      protocols,
      takesIdFirst: version >= ID_FIRST_SINCE,
      canSkipAssignment: version >= SKIP_ASSIGNMENT_SINCE,
    });
    if (!result.ok) return { errorCode: coordinatorError(result, JoinGroup, version), memberId };
    const joined = result.value;
    if (joined.isIdOnly) {
      return { errorCode: errorTable.MEMBER_ID_REQUIRED.kafka, memberId: joined.memberId };
    }
    return {
      ...joined,
      generationId: joined.generation,
      leader: joined.leaderId,
      members: joined.members.map((member) => ({
        ...member,
        groupInstanceId: member.instanceId || null,
      })),
    };
  },
);
