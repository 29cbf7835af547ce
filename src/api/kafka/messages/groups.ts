/** The messages that find, inspect and delete groups. */
import {
  bool,
  bytes,
  defineApi,
  int8,
  int32,
  listOf,
  string,
  struct,
  structs,
  uuid,
} from '../codec/schema.ts';
import { authorizedOperations, errorCode, errorMessage, throttleTimeMs } from './shared-fields.ts';

export const FindCoordinator = defineApi({
  name: 'FindCoordinator',
  key: 10,
  versions: [0, 6],
  flexibleSince: 3,
  request: {
    key: string.until(3),
    keyType: int8.since(1),
    coordinatorKeys: listOf(string).since(4),
  },
  response: {
    throttleTimeMs: throttleTimeMs.since(1),
    errorCode: errorCode.until(3),
    errorMessage: errorMessage.since(1).until(3),
    nodeId: int32.until(3),
    host: string.until(3),
    port: int32.until(3),
    coordinators: structs({
      key: string,
      nodeId: int32,
      host: string,
      port: int32,
      errorCode,
      errorMessage,
    }).since(4),
  },
});

export const DescribeGroups = defineApi({
  name: 'DescribeGroups',
  key: 15,
  versions: [0, 6],
  flexibleSince: 5,
  request: { groups: listOf(string), includeAuthorizedOperations: bool.since(3) },
  response: {
    throttleTimeMs: throttleTimeMs.since(1),
    groups: structs({
      errorCode,
      errorMessage: errorMessage.since(6),
      groupId: string,
      groupState: string.or(''),
      protocolType: string.or(''),
      protocolData: string.or(''),
      members: structs({
        memberId: string,
        groupInstanceId: string.nullable().since(4),
        clientId: string,
        clientHost: string,
        memberMetadata: bytes,
        memberAssignment: bytes,
      }).or([]),
      authorizedOperations: authorizedOperations.since(3),
    }),
  },
});

const describedAssignment = struct({
  topicPartitions: structs({ topicId: uuid, topicName: string, partitions: listOf(int32) }),
});

export const ConsumerGroupDescribe = defineApi({
  name: 'ConsumerGroupDescribe',
  key: 69,
  versions: [0, 1],
  flexibleSince: 0,
  request: { groupIds: listOf(string), includeAuthorizedOperations: bool },
  response: {
    throttleTimeMs,
    groups: structs({
      errorCode,
      errorMessage,
      groupId: string,
      groupState: string.or(''),
      groupEpoch: int32.or(0),
      assignmentEpoch: int32.or(0),
      assignorName: string.or(''),
      members: structs({
        memberId: string,
        instanceId: string.nullable(),
        rackId: string.nullable(),
        memberEpoch: int32,
        clientId: string,
        clientHost: string,
        subscribedTopicNames: listOf(string),
        subscribedTopicRegex: string.nullable(),
        assignment: describedAssignment,
        targetAssignment: describedAssignment,
        memberType: int8.since(1).or(-1),
      }).or([]),
      authorizedOperations,
    }),
  },
});

export const ListGroups = defineApi({
  name: 'ListGroups',
  key: 16,
  versions: [0, 5],
  flexibleSince: 3,
  request: { statesFilter: listOf(string).since(4), typesFilter: listOf(string).since(5) },
  response: {
    throttleTimeMs: throttleTimeMs.since(1),
    errorCode,
    groups: structs({
      groupId: string,
      protocolType: string,
      groupState: string.since(4),
      groupType: string.since(5),
    }),
  },
});

export const DeleteGroups = defineApi({
  name: 'DeleteGroups',
  key: 42,
  versions: [0, 2],
  flexibleSince: 2,
  request: { groupsNames: listOf(string) },
  response: { throttleTimeMs, results: structs({ groupId: string, errorCode }) },
});
