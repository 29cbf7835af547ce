/** ConsumerGroupDescribe. Members that came over gRPC are listed like the others. */
import { failure } from '../../../model/errors.ts';
import type { GroupDescription, TopicPartitions } from '../../../model/group-operations.ts';
import { coordinatorError } from '../error-codes.ts';
import { describeHost } from '../group-members.ts';
import { answering, HERE } from '../handler.ts';
import { ConsumerGroupDescribe } from '../messages/groups.ts';
import { byTopic } from '../partition-lists.ts';
import { answerEach } from '../repeats.ts';
import { authorizedOperations } from '../rights.ts';

const CONSUMER_MEMBER = 1;

/** On this error the Java client asks again with DescribeGroups. */
const isClassic = failure('UNKNOWN_GROUP', 'That group is of the classic protocol.');

const isPartlyHidden = failure(
  'TOPIC_AUTHORIZATION_FAILED',
  'The group reads a topic that the caller may not describe.',
);

function checkShowable({ type, hidesAssignments }: GroupDescription) {
  if (type === 'classic') return isClassic;
  return hidesAssignments ? isPartlyHidden : undefined;
}

export const consumerGroupDescribe = answering(
  ConsumerGroupDescribe,
  async (request, { operations, pace }, version) => {
    const named = (assignment: readonly TopicPartitions[]) => ({
      topicPartitions: byTopic(operations.cluster, assignment).map(({ name, topicId, items }) => ({
        topicId,
        topicName: name,
        partitions: items.flatMap(({ partitions }) => partitions),
      })),
    });
    const groups = await answerEach(pace, request.groupIds, async (groupId) => {
      const found = await operations.groups.describe({ ...HERE, groupId });
      const result = (found.ok && checkShowable(found.value)) || found;
      if (!result.ok) {
        const errorCode = coordinatorError(result, ConsumerGroupDescribe, version);
        return { groupId, errorCode, errorMessage: result.message };
      }
      const { state, epoch, assignmentEpoch, protocolName, members } = result.value;
      return {
        groupId,
        groupState: state,
        groupEpoch: epoch,
        assignmentEpoch,
        assignorName: protocolName,
        members: members.map((member) => ({
          memberId: member.memberId,
          instanceId: member.instanceId || null,
          rackId: member.rackId || null,
          memberEpoch: member.epoch,
          clientId: member.clientId,
          clientHost: describeHost(member.clientHost),
          subscribedTopicNames: member.topics,
          subscribedTopicRegex: member.pattern,
          assignment: named(member.assignment),
          targetAssignment: named(member.target),
          memberType: CONSUMER_MEMBER,
        })),
        authorizedOperations: request.includeAuthorizedOperations
          ? authorizedOperations(operations, 'group', groupId)
          : undefined,
      };
    });
    return { groups };
  },
);
