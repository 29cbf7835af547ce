/** The messages that write and read partitions. */
import {
  bool,
  defineApi,
  int8,
  int16,
  int32,
  int64,
  listOf,
  records,
  string,
  structs,
  uuid,
} from '../codec/schema.ts';
import {
  currentLeader,
  errorCode,
  errorMessage,
  leaderEpoch,
  nodeEndpoints,
  throttleTimeMs,
} from './shared-fields.ts';

export const Produce = defineApi({
  name: 'Produce',
  key: 0,
  versions: [3, 13],
  flexibleSince: 9,
  request: {
    transactionalId: string.nullable(),
    acks: int16,
    timeoutMs: int32,
    topicData: structs({
      name: string.until(12),
      topicId: uuid.since(13),
      partitionData: structs({ index: int32, records: records.nullable() }),
    }),
  },
  response: {
    responses: structs({
      name: string.until(12),
      topicId: uuid.since(13),
      partitionResponses: structs({
        index: int32,
        errorCode,
        baseOffset: int64,
        logAppendTimeMs: int64.or(-1),
        logStartOffset: int64.since(5).or(-1),
        recordErrors: structs({ batchIndex: int32, batchIndexErrorMessage: errorMessage }).since(8),
        errorMessage: errorMessage.since(8),
        currentLeader: currentLeader.since(10).tag(0),
      }),
    }),
    throttleTimeMs,
    nodeEndpoints: nodeEndpoints.since(10).tag(0),
  },
});

const fetchTopic = { topic: string.until(12), topicId: uuid.since(13) };

export const Fetch = defineApi({
  name: 'Fetch',
  key: 1,
  versions: [4, 18],
  flexibleSince: 12,
  request: {
    replicaId: int32.until(14).or(-1),
    maxWaitMs: int32,
    minBytes: int32,
    maxBytes: int32.or(2 ** 31 - 1),
    isolationLevel: int8.or(0),
    sessionId: int32.since(7),
    sessionEpoch: int32.since(7).or(-1),
    topics: structs({
      ...fetchTopic,
      partitions: structs({
        partition: int32,
        currentLeaderEpoch: leaderEpoch.since(9),
        fetchOffset: int64,
        lastFetchedEpoch: leaderEpoch.since(12),
        logStartOffset: int64.since(5).or(-1),
        partitionMaxBytes: int32,
      }),
    }),
    forgottenTopicsData: structs({ ...fetchTopic, partitions: listOf(int32) }).since(7),
    rackId: string.since(11),
  },
  response: {
    throttleTimeMs,
    errorCode: errorCode.since(7),
    sessionId: int32.since(7),
    responses: structs({
      ...fetchTopic,
      partitions: structs({
        partitionIndex: int32,
        errorCode,
        highWatermark: int64,
        lastStableOffset: int64.or(-1),
        logStartOffset: int64.since(5).or(-1),
        currentLeader: currentLeader.since(12).tag(1),
        abortedTransactions: structs({ producerId: int64, firstOffset: int64 }).nullable(),
        preferredReadReplica: int32.since(11).or(-1),
        records: records.nullable(),
      }),
    }),
    nodeEndpoints: nodeEndpoints.since(16).tag(0),
  },
});

export const ListOffsets = defineApi({
  name: 'ListOffsets',
  key: 2,
  versions: [1, 11],
  flexibleSince: 6,
  request: {
    replicaId: int32,
    isolationLevel: int8.since(2),
    topics: structs({
      name: string,
      partitions: structs({
        partitionIndex: int32,
        currentLeaderEpoch: leaderEpoch.since(4),
        timestamp: int64,
      }),
    }),
    timeoutMs: int32.since(10),
  },
  response: {
    throttleTimeMs: throttleTimeMs.since(2),
    topics: structs({
      name: string,
      partitions: structs({
        partitionIndex: int32,
        errorCode,
        timestamp: int64.or(-1),
        offset: int64.or(-1),
        leaderEpoch: leaderEpoch.since(4),
      }),
    }),
  },
});

export const OffsetForLeaderEpoch = defineApi({
  name: 'OffsetForLeaderEpoch',
  key: 23,
  versions: [2, 4],
  flexibleSince: 4,
  request: {
    replicaId: int32.since(3).or(-2),
    topics: structs({
      topic: string,
      partitions: structs({
        partition: int32,
        currentLeaderEpoch: leaderEpoch,
        leaderEpoch: int32,
      }),
    }),
  },
  response: {
    throttleTimeMs,
    topics: structs({
      topic: string,
      partitions: structs({ errorCode, partition: int32, leaderEpoch, endOffset: int64.or(-1) }),
    }),
  },
});

export const DeleteRecords = defineApi({
  name: 'DeleteRecords',
  key: 21,
  versions: [0, 2],
  flexibleSince: 2,
  request: {
    topics: structs({
      name: string,
      partitions: structs({ partitionIndex: int32, offset: int64 }),
    }),
    timeoutMs: int32,
  },
  response: {
    throttleTimeMs,
    topics: structs({
      name: string,
      partitions: structs({ partitionIndex: int32, lowWatermark: int64, errorCode }),
    }),
  },
});

export const DescribeLogDirs = defineApi({
  name: 'DescribeLogDirs',
  key: 35,
  versions: [1, 5],
  flexibleSince: 2,
  request: { topics: structs({ topic: string, partitions: listOf(int32) }).nullable() },
  response: {
    throttleTimeMs,
    errorCode: errorCode.since(3),
    results: structs({
      errorCode,
      logDir: string,
      topics: structs({
        name: string,
        partitions: structs({
          partitionIndex: int32,
          partitionSize: int64,
          offsetLag: int64,
          isFutureKey: bool.or(false),
        }),
      }),
      totalBytes: int64.since(4).or(-1),
      usableBytes: int64.since(4).or(-1),
      isCordoned: bool.since(5),
    }),
  },
});
