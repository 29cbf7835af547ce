/** The messages of a group's members, in the classic protocol and in the consumer protocol. */
import {
  bool,
  bytes,
  defineApi,
  int32,
  listOf,
  string,
  struct,
  structs,
  uuid,
} from '../codec/schema.ts';
import { errorCode, errorMessage, throttleTimeMs } from './shared-fields.ts';

const groupInstanceId = string.nullable();

export const JoinGroup = defineApi({
  name: 'JoinGroup',
  key: 11,
  versions: [0, 9],
  flexibleSince: 6,
  request: {
    groupId: string,
    sessionTimeoutMs: int32,
    rebalanceTimeoutMs: int32.since(1).or(-1),
    memberId: string,
    groupInstanceId: groupInstanceId.since(5),
    protocolType: string,
    protocols: structs({ name: string, metadata: bytes }),
    reason: string.nullable().since(8),
  },
  response: {
    throttleTimeMs: throttleTimeMs.since(2),
    errorCode,
    generationId: int32.or(-1),
    protocolType: string.nullable().since(7),
    protocolName: string.nullable(7),
    leader: string.or(''),
    skipAssignment: bool.since(9),
    memberId: string,
    members: structs({
      memberId: string,
      groupInstanceId: groupInstanceId.since(5),
      metadata: bytes,
    }).or([]),
  },
});

const classicMember = {
  groupId: string,
  generationId: int32,
  memberId: string,
  groupInstanceId: groupInstanceId.since(3),
};

export const Heartbeat = defineApi({
  name: 'Heartbeat',
  key: 12,
  versions: [0, 4],
  flexibleSince: 4,
  request: classicMember,
  response: { throttleTimeMs: throttleTimeMs.since(1), errorCode },
});

export const LeaveGroup = defineApi({
  name: 'LeaveGroup',
  key: 13,
  versions: [0, 5],
  flexibleSince: 4,
  request: {
    groupId: string,
    memberId: string.until(2),
    members: structs({
      memberId: string,
      groupInstanceId,
      reason: string.nullable().since(5),
    }).since(3),
  },
  response: {
    throttleTimeMs: throttleTimeMs.since(1),
    errorCode,
    members: structs({ memberId: string, groupInstanceId, errorCode }).since(3),
  },
});

const chosenProtocol = {
  protocolType: string.nullable().since(5),
  protocolName: string.nullable().since(5),
};

export const SyncGroup = defineApi({
  name: 'SyncGroup',
  key: 14,
  versions: [0, 5],
  flexibleSince: 4,
  request: {
    ...classicMember,
    ...chosenProtocol,
    assignments: structs({ memberId: string, assignment: bytes }),
  },
  response: {
    throttleTimeMs: throttleTimeMs.since(1),
    errorCode,
    ...chosenProtocol,
    assignment: bytes,
  },
});

const topicPartitions = structs({ topicId: uuid, partitions: listOf(int32) });

export const ConsumerGroupHeartbeat = defineApi({
  name: 'ConsumerGroupHeartbeat',
  key: 68,
  versions: [0, 1],
  flexibleSince: 0,
  request: {
    groupId: string,
    memberId: string,
    memberEpoch: int32,
    instanceId: string.nullable(),
    rackId: string.nullable(),
    rebalanceTimeoutMs: int32.or(-1),
    subscribedTopicNames: listOf(string).nullable(),
    subscribedTopicRegex: string.nullable().since(1),
    serverAssignor: string.nullable(),
    topicPartitions: topicPartitions.nullable(),
  },
  response: {
    throttleTimeMs,
    errorCode,
    errorMessage,
    memberId: string.nullable(),
    memberEpoch: int32.or(0),
    heartbeatIntervalMs: int32.or(0),
    assignment: struct({ topicPartitions }).nullable(),
  },
});
