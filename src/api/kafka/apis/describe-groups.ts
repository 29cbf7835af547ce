/**
 * DescribeGroups, for classic groups. Unlike Kafka:
 * - A group that is named twice is described once.
 * - A member's bytes are left out if they name a topic that the caller may not describe.
 */
import { errorTable } from '../../../model/errors.ts';
import { coordinatorError } from '../error-codes.ts';
import { describeHost } from '../group-members.ts';
import { answering, HERE } from '../handler.ts';
import { DescribeGroups } from '../messages/groups.ts';
import { answerEach } from '../repeats.ts';
import * as rights from '../rights.ts';

const NOT_FOUND_SINCE = 6;

export const describeGroups = answering(
  DescribeGroups,
  async (request, { operations, pace }, version) => {
    const groups = await answerEach(pace, request.groups, async (groupId) => {
      const result = await operations.groups.describe({ ...HERE, groupId });
      if (!result.ok && result.code !== 'UNKNOWN_GROUP') {
        const errorCode = coordinatorError(result, DescribeGroups, version);
        return { groupId, errorCode, errorMessage: result.message };
      }
      const authorizedOperations = request.includeAuthorizedOperations
        ? rights.authorizedOperations(operations, 'group', groupId)
        : undefined;
      if (!result.ok || result.value.type !== 'classic') {
        const dead = { groupId, groupState: 'Dead' };
        if (version < NOT_FOUND_SINCE) return { ...dead, authorizedOperations };
        return {
          ...dead,
          errorCode: errorTable.UNKNOWN_GROUP.kafka,
          errorMessage: 'No classic group has that id.',
        };
      }
      const { state, protocolType, protocolName, members } = result.value;
      return {
        groupId,
        groupState: state,
        protocolType,
        protocolData: state === 'Stable' ? protocolName : '',
        members: members.map((member) => ({
          memberId: member.memberId,
          groupInstanceId: member.instanceId || null,
          clientId: member.clientId,
          clientHost: describeHost(member.clientHost),
          memberMetadata: member.classicMetadata,
          memberAssignment: member.classicAssignment,
        })),
        authorizedOperations,
      };
    });
    return { groups };
  },
);
