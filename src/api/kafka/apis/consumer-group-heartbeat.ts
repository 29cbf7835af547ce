/** ConsumerGroupHeartbeat. Unlike Kafka, it does not take over a classic group that has members. */
import { errorTable } from '../../../model/errors.ts';
import { JOIN_EPOCH, LEAVE_EPOCH, STEP_AWAY_EPOCH } from '../../../model/group-operations.ts';
import type { Decoded } from '../codec/schema.ts';
import { coordinatorError } from '../error-codes.ts';
import { claimOf } from '../group-members.ts';
import { answering, HERE } from '../handler.ts';
import { ConsumerGroupHeartbeat } from '../messages/membership.ts';

const OWN_MEMBER_ID_SINCE = 1;
const UNCHANGED = -1;

type Request = Decoded<typeof ConsumerGroupHeartbeat.request>;

/** What this protocol asks of the message. Its values are for the coordinator to judge. */
function findFault(request: Request, version: number): string | undefined {
  const { memberEpoch, instanceId } = request;
  const needsId =
    version >= OWN_MEMBER_ID_SINCE || memberEpoch > JOIN_EPOCH || memberEpoch === LEAVE_EPOCH;
  const texts = [request.groupId, instanceId, request.rackId, needsId ? request.memberId : null];
  if (texts.some((text) => text?.trim() === ''))
    return 'A group, member, instance or rack id is empty.';
  if (memberEpoch < STEP_AWAY_EPOCH) return `There is no member epoch ${memberEpoch}.`;
  if (memberEpoch === STEP_AWAY_EPOCH && instanceId === null)
    return 'Only a static member can step away.';
  const isWhole =
    request.rebalanceTimeoutMs !== UNCHANGED &&
    request.topicPartitions?.length === 0 &&
    (request.subscribedTopicNames ?? request.subscribedTopicRegex) !== null;
  return memberEpoch === JOIN_EPOCH && !isWhole
    ? 'A join needs a rebalance timeout, a subscription, and an empty list of partitions.'
    : undefined;
}

export const consumerGroupHeartbeat = answering(
  ConsumerGroupHeartbeat,
  async (request, { operations, clientHost }, version, clientId) => {
    const fault = findFault(request, version);
    if (fault) return { errorCode: errorTable.INVALID_REQUEST.kafka, errorMessage: fault };
    const { groupId, memberId, instanceId, rebalanceTimeoutMs } = request;
    const result = await operations.groups.heartbeat({
      ...HERE,
      origin: 'kafka',
      groupId,
      member: claimOf({ memberId, groupInstanceId: instanceId }, request.memberEpoch),
      clientId,
      clientHost,
      rackId: request.rackId ?? undefined,
      topics: request.subscribedTopicNames ?? undefined,
      pattern: request.subscribedTopicRegex ?? undefined,
      assignor: request.serverAssignor ?? undefined,
      rebalanceTimeoutMs: rebalanceTimeoutMs === UNCHANGED ? undefined : rebalanceTimeoutMs,
      owned: request.topicPartitions ?? undefined,
    });
    if (!result.ok) {
      // That is what Kafka says when it is set not to convert groups.
      const errorCode =
        result.code === 'INCONSISTENT_GROUP_PROTOCOL'
          ? errorTable.UNKNOWN_GROUP.kafka
          : coordinatorError(result, ConsumerGroupHeartbeat, version);
      return { errorCode, errorMessage: result.message };
    }
    const { epoch, heartbeatIntervalMs, assignment, isNews } = result.value;
    return {
      memberId: result.value.memberId,
      memberEpoch: epoch,
      heartbeatIntervalMs: epoch < JOIN_EPOCH ? 0 : heartbeatIntervalMs,
      assignment: isNews ? { topicPartitions: assignment } : null,
    };
  },
);
