/** The messages through which a client learns what the cluster is and speaks. */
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
  uint16,
  uuid,
} from '../codec/schema.ts';
import {
  authorizedOperations,
  errorCode,
  errorMessage,
  leaderEpoch,
  throttleTimeMs,
} from './shared-fields.ts';

export const ApiVersions = defineApi({
  name: 'ApiVersions',
  key: 18,
  versions: [0, 4],
  flexibleSince: 3,
  request: { clientSoftwareName: string.since(3), clientSoftwareVersion: string.since(3) },
  response: {
    errorCode,
    apiKeys: structs({ apiKey: int16, minVersion: int16, maxVersion: int16 }),
    throttleTimeMs: throttleTimeMs.since(1),
    supportedFeatures: structs({ name: string, minVersion: int16, maxVersion: int16 })
      .since(3)
      .tag(0),
    finalizedFeaturesEpoch: int64.since(3).tag(1),
    finalizedFeatures: structs({ name: string, maxVersionLevel: int16, minVersionLevel: int16 })
      .since(3)
      .tag(2),
  },
});

export const Metadata = defineApi({
  name: 'Metadata',
  key: 3,
  versions: [0, 13],
  flexibleSince: 9,
  request: {
    topics: structs({ topicId: uuid.since(10), name: string.nullable(10) }).nullable(1),
    allowAutoTopicCreation: bool.since(4).or(true),
    includeClusterAuthorizedOperations: bool.since(8).until(10),
    includeTopicAuthorizedOperations: bool.since(8),
  },
  response: {
    throttleTimeMs: throttleTimeMs.since(3),
    brokers: structs({
      nodeId: int32,
      host: string,
      port: int32,
      rack: string.since(1).nullable(),
    }),
    clusterId: string.since(2).nullable(),
    controllerId: int32.since(1).or(-1),
    topics: structs({
      errorCode,
      name: string.nullable(12),
      topicId: uuid.since(10),
      isInternal: bool.since(1),
      partitions: structs({
        errorCode,
        partitionIndex: int32,
        leaderId: int32,
        leaderEpoch: leaderEpoch.since(7),
        replicaNodes: listOf(int32),
        isrNodes: listOf(int32),
        offlineReplicas: listOf(int32).since(5),
      }),
      topicAuthorizedOperations: authorizedOperations.since(8),
    }),
    clusterAuthorizedOperations: authorizedOperations.since(8).until(10),
    errorCode: errorCode.since(13),
  },
});

export const DescribeCluster = defineApi({
  name: 'DescribeCluster',
  key: 60,
  versions: [0, 2],
  flexibleSince: 0,
  request: {
    includeClusterAuthorizedOperations: bool,
    endpointType: int8.since(1).or(1),
    includeFencedBrokers: bool.since(2),
  },
  response: {
    throttleTimeMs,
    errorCode,
    errorMessage,
    endpointType: int8.since(1).or(1),
    clusterId: string,
    controllerId: int32.or(-1),
    brokers: structs({
      brokerId: int32,
      host: string,
      port: int32,
      rack: string.nullable(),
      isFenced: bool.since(2),
    }),
    clusterAuthorizedOperations: authorizedOperations,
  },
});

const quorumMembers = structs({
  replicaId: int32,
  replicaDirectoryId: uuid.since(2),
  logEndOffset: int64,
  lastFetchTimestamp: int64.since(1).or(-1),
  lastCaughtUpTimestamp: int64.since(1).or(-1),
}).or([]);

export const DescribeQuorum = defineApi({
  name: 'DescribeQuorum',
  key: 55,
  versions: [0, 2],
  flexibleSince: 0,
  request: {
    topics: structs({ topicName: string, partitions: structs({ partitionIndex: int32 }) }),
  },
  response: {
    errorCode,
    errorMessage: errorMessage.since(2),
    topics: structs({
      topicName: string,
      partitions: structs({
        partitionIndex: int32,
        errorCode,
        errorMessage: errorMessage.since(2),
        leaderId: int32.or(0),
        leaderEpoch: int32.or(0),
        highWatermark: int64.or(0),
        currentVoters: quorumMembers,
        observers: quorumMembers,
      }),
    }),
    nodes: structs({
      nodeId: int32,
      listeners: structs({ name: string, host: string, port: uint16 }),
    }).since(2),
  },
});
