/** The messages that change where replicas are, who leads, and who votes. */
import {
  bool,
  defineApi,
  int8,
  int32,
  listOf,
  string,
  structs,
  uint16,
  uuid,
} from '../codec/schema.ts';
import { errorCode, errorMessage, throttleTimeMs } from './shared-fields.ts';

const timeoutMs = int32.or(60_000);
const outcome = { throttleTimeMs, errorCode, errorMessage };

export const ElectLeaders = defineApi({
  name: 'ElectLeaders',
  key: 43,
  versions: [0, 2],
  flexibleSince: 2,
  request: {
    electionType: int8.since(1),
    topicPartitions: structs({ topic: string, partitions: listOf(int32) }).nullable(),
    timeoutMs,
  },
  response: {
    throttleTimeMs,
    errorCode: errorCode.since(1),
    replicaElectionResults: structs({
      topic: string,
      partitionResult: structs({ partitionId: int32, errorCode, errorMessage }),
    }),
  },
});

export const AlterPartitionReassignments = defineApi({
  name: 'AlterPartitionReassignments',
  key: 45,
  versions: [0, 1],
  flexibleSince: 0,
  request: {
    timeoutMs,
    allowReplicationFactorChange: bool.since(1).or(true),
    topics: structs({
      name: string,
      partitions: structs({ partitionIndex: int32, replicas: listOf(int32).nullable() }),
    }),
  },
  response: {
    throttleTimeMs,
    allowReplicationFactorChange: bool.since(1).or(true),
    errorCode,
    errorMessage,
    responses: structs({
      name: string,
      partitions: structs({ partitionIndex: int32, errorCode, errorMessage }),
    }),
  },
});

export const ListPartitionReassignments = defineApi({
  name: 'ListPartitionReassignments',
  key: 46,
  versions: [0, 0],
  flexibleSince: 0,
  request: {
    timeoutMs,
    topics: structs({ name: string, partitionIndexes: listOf(int32) }).nullable(),
  },
  response: {
    ...outcome,
    topics: structs({
      name: string,
      partitions: structs({
        partitionIndex: int32,
        replicas: listOf(int32),
        addingReplicas: listOf(int32),
        removingReplicas: listOf(int32),
      }),
    }),
  },
});

export const UnregisterBroker = defineApi({
  name: 'UnregisterBroker',
  key: 64,
  versions: [0, 0],
  flexibleSince: 0,
  request: { brokerId: int32 },
  response: outcome,
});

export const AddRaftVoter = defineApi({
  name: 'AddRaftVoter',
  key: 80,
  versions: [0, 1],
  flexibleSince: 0,
  request: {
    clusterId: string.nullable(),
    timeoutMs: int32,
    voterId: int32,
    voterDirectoryId: uuid,
    listeners: structs({ name: string, host: string, port: uint16 }),
    ackWhenCommitted: bool.since(1).or(true),
  },
  response: outcome,
});

export const RemoveRaftVoter = defineApi({
  name: 'RemoveRaftVoter',
  key: 81,
  versions: [0, 0],
  flexibleSince: 0,
  request: { clusterId: string.nullable(), voterId: int32, voterDirectoryId: uuid },
  response: outcome,
});
