/** The messages that create, grow, describe and delete topics. */
import {
  bool,
  defineApi,
  int8,
  int16,
  int32,
  listOf,
  string,
  struct,
  structs,
  uuid,
} from '../codec/schema.ts';
import {
  authorizedOperations,
  errorCode,
  errorMessage,
  leaderEpoch,
  throttleTimeMs,
} from './shared-fields.ts';

export const CreateTopics = defineApi({
  name: 'CreateTopics',
  key: 19,
  versions: [2, 7],
  flexibleSince: 5,
  request: {
    topics: structs({
      name: string,
      numPartitions: int32,
      replicationFactor: int16,
      assignments: structs({ partitionIndex: int32, brokerIds: listOf(int32) }).or([]),
      configs: structs({ name: string, value: string.nullable() }).or([]),
    }),
    timeoutMs: int32.or(60_000),
    validateOnly: bool.or(false),
  },
  response: {
    throttleTimeMs,
    topics: structs({
      name: string,
      topicId: uuid.since(7),
      errorCode,
      errorMessage,
      topicConfigErrorCode: int16.since(5).tag(0),
      numPartitions: int32.since(5).or(-1),
      replicationFactor: int16.since(5).or(-1),
      configs: structs({
        name: string,
        value: string.nullable(),
        readOnly: bool,
        configSource: int8.or(-1),
        isSensitive: bool,
      })
        .since(5)
        .nullable()
        .or([]),
    }),
  },
});

export const DeleteTopics = defineApi({
  name: 'DeleteTopics',
  key: 20,
  versions: [1, 6],
  flexibleSince: 4,
  request: {
    topics: structs({ name: string.nullable(), topicId: uuid.or('') }).since(6),
    topicNames: listOf(string).until(5),
    timeoutMs: int32,
  },
  response: {
    throttleTimeMs,
    responses: structs({
      name: string.nullable(6),
      topicId: uuid.since(6),
      errorCode,
      errorMessage: errorMessage.since(5),
    }),
  },
});

export const CreatePartitions = defineApi({
  name: 'CreatePartitions',
  key: 37,
  versions: [0, 3],
  flexibleSince: 2,
  request: {
    topics: structs({
      name: string,
      count: int32,
      assignments: structs({ brokerIds: listOf(int32) }).nullable(),
    }),
    timeoutMs: int32,
    validateOnly: bool.or(false),
  },
  response: { throttleTimeMs, results: structs({ name: string, errorCode, errorMessage }) },
});

const cursor = struct({ topicName: string, partitionIndex: int32 }).nullable();

export const DescribeTopicPartitions = defineApi({
  name: 'DescribeTopicPartitions',
  key: 75,
  versions: [0, 0],
  flexibleSince: 0,
  request: { topics: structs({ name: string }), responsePartitionLimit: int32.or(2000), cursor },
  response: {
    throttleTimeMs,
    topics: structs({
      errorCode,
      name: string.nullable(),
      topicId: uuid.or(''),
      isInternal: bool.or(false),
      partitions: structs({
        errorCode,
        partitionIndex: int32,
        leaderId: int32,
        leaderEpoch,
        replicaNodes: listOf(int32),
        isrNodes: listOf(int32),
        eligibleLeaderReplicas: listOf(int32).nullable(),
        lastKnownElr: listOf(int32).nullable(),
        offlineReplicas: listOf(int32),
      }),
      topicAuthorizedOperations: authorizedOperations,
    }),
    nextCursor: cursor,
  },
});
