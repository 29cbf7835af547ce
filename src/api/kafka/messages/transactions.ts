/** The messages of transactional producers, and those that inspect them. */
import {
  bool,
  defineApi,
  int8,
  int16,
  int32,
  int64,
  listOf,
  string,
  structs,
} from '../codec/schema.ts';
import { errorCode, errorMessage, partitionErrors, throttleTimeMs } from './shared-fields.ts';

const producer = { transactionalId: string, producerId: int64, producerEpoch: int16 };
const partitionIndexes = structs({ name: string, partitionIndexes: listOf(int32) });

export const InitProducerId = defineApi({
  name: 'InitProducerId',
  key: 22,
  versions: [0, 5],
  flexibleSince: 2,
  request: {
    transactionalId: string.nullable(),
    transactionTimeoutMs: int32,
    producerId: int64.since(3).or(-1),
    producerEpoch: int16.since(3).or(-1),
  },
  response: { throttleTimeMs, errorCode, producerId: int64.or(-1), producerEpoch: int16 },
});

/** The later versions are for Kafka's brokers among themselves. */
export const AddPartitionsToTxn = defineApi({
  name: 'AddPartitionsToTxn',
  key: 24,
  versions: [0, 3],
  flexibleSince: 3,
  request: {
    v3AndBelowTransactionalId: string,
    v3AndBelowProducerId: int64,
    v3AndBelowProducerEpoch: int16,
    v3AndBelowTopics: structs({ name: string, partitions: listOf(int32) }),
  },
  response: {
    throttleTimeMs,
    resultsByTopicV3AndBelow: structs({
      name: string,
      resultsByPartition: structs({ partitionIndex: int32, partitionErrorCode: errorCode }),
    }),
  },
});

export const AddOffsetsToTxn = defineApi({
  name: 'AddOffsetsToTxn',
  key: 25,
  versions: [0, 4],
  flexibleSince: 3,
  request: { ...producer, groupId: string },
  response: { throttleTimeMs, errorCode },
});

export const EndTxn = defineApi({
  name: 'EndTxn',
  key: 26,
  versions: [0, 5],
  flexibleSince: 3,
  request: { ...producer, committed: bool },
  response: {
    throttleTimeMs,
    errorCode,
    producerId: int64.since(5).or(-1),
    producerEpoch: int16.since(5).or(-1),
  },
});

export const WriteTxnMarkers = defineApi({
  name: 'WriteTxnMarkers',
  key: 27,
  versions: [1, 2],
  flexibleSince: 1,
  request: {
    markers: structs({
      producerId: int64,
      producerEpoch: int16,
      transactionResult: bool,
      topics: partitionIndexes,
      coordinatorEpoch: int32,
      transactionVersion: int8.since(2),
    }),
  },
  response: {
    markers: structs({
      producerId: int64,
      topics: structs({ name: string, partitions: partitionErrors }),
    }),
  },
});

export const DescribeProducers = defineApi({
  name: 'DescribeProducers',
  key: 61,
  versions: [0, 0],
  flexibleSince: 0,
  request: { topics: partitionIndexes },
  response: {
    throttleTimeMs,
    topics: structs({
      name: string,
      partitions: structs({
        partitionIndex: int32,
        errorCode,
        errorMessage,
        activeProducers: structs({
          producerId: int64,
          producerEpoch: int32,
          lastSequence: int32.or(-1),
          lastTimestamp: int64.or(-1),
          coordinatorEpoch: int32,
          currentTxnStartOffset: int64.or(-1),
        }).or([]),
      }),
    }),
  },
});

export const DescribeTransactions = defineApi({
  name: 'DescribeTransactions',
  key: 65,
  versions: [0, 0],
  flexibleSince: 0,
  request: { transactionalIds: listOf(string) },
  response: {
    throttleTimeMs,
    transactionStates: structs({
      errorCode,
      transactionalId: string,
      transactionState: string.or(''),
      transactionTimeoutMs: int32.or(0),
      transactionStartTimeMs: int64.or(0),
      producerId: int64.or(0),
      producerEpoch: int16.or(0),
      topics: structs({ topic: string, partitions: listOf(int32) }).or([]),
    }),
  },
});

export const ListTransactions = defineApi({
  name: 'ListTransactions',
  key: 66,
  versions: [0, 2],
  flexibleSince: 0,
  request: {
    stateFilters: listOf(string),
    producerIdFilters: listOf(int64),
    durationFilter: int64.since(1).or(-1),
    transactionalIdPattern: string.since(2).nullable(2),
  },
  response: {
    throttleTimeMs,
    errorCode,
    unknownStateFilters: listOf(string).or([]),
    transactionStates: structs({
      transactionalId: string,
      producerId: int64,
      transactionState: string,
    }).or([]),
  },
});
