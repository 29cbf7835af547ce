/** For each Kafka API: the rights that Kafka asks, and a request with the fields of every version. */
import { batchOf, fetchRequest, produceRequest } from '../../support/kafka-client.ts';
import { joinRequest } from '../../support/kafka-coordinated.ts';

/** A client sends these before it has signed in. */
export const BEFORE_SIGNING_IN = ['ApiVersions', 'SaslHandshake', 'SaslAuthenticate'];

export function kafkaSamples({ topic: name, topicId, doomed, group, user, ...more }) {
  const { transactionalId, producerId, producerEpoch } = more;
  const topic = { name, topicId };
  const groupId = group;
  const member = { groupId, memberId: 'm', generationId: 1, generationIdOrMemberEpoch: -1 };
  const claim = { transactionalId, producerId, producerEpoch };
  const partition = { partitionIndex: 0, committedOffset: 0, timestamp: -1, offset: 1 };
  const topics = [{ ...topic, partitions: [partition], partitionIndexes: [0] }];
  const setting = { name: 'retention.ms', value: '999999', configOperation: 0 };
  const resources = [{ resourceType: 2, resourceName: name, configs: [setting] }];
  const anyAcl = { resourceTypeFilter: 1, patternTypeFilter: 1, operation: 1, permissionType: 1 };
  const aclFilter = { ...anyAcl, principalFilter: `User:${user}` };
  const acl = { resourceType: 2, resourceName: name, principal: 'User:forger', host: '*' };
  const entity = [{ entityType: 'user', entityName: user }];
  const voter = { voterId: 7, voterDirectoryId: topicId, timeoutMs: 1000, listeners: [] };
  const id = 'Write transactional-id';
  // oxfmt-ignore
  return {
    ApiVersions: [[], {}],
    SaslHandshake: [[], { mechanism: 'PLAIN' }],
    SaslAuthenticate: [[], { authBytes: Buffer.alloc(0) }],
    Produce: [['Write topic'], produceRequest(topic, batchOf('forged'))],
    Fetch: [['Read topic'], fetchRequest(topic, { 0: 0 })],
    ListOffsets: [['Describe topic'], { replicaId: -1, topics }],
    Metadata: [['Describe topic'], { topics: [{ name }, { name: 'secret-new' }] }],
    OffsetForLeaderEpoch: [['Describe topic'], { topics: [{ topic: name, partitions: [{ partition: 0, leaderEpoch: 0 }] }] }],
    CreateTopics: [['Create topic'], { topics: [{ name: 'secret-new', numPartitions: 1, replicationFactor: 1 }] }],
    DeleteTopics: [['Delete topic'], { topicNames: [doomed], topics: [{ name: doomed, topicId: '' }], timeoutMs: 5000 }],
    DeleteRecords: [['Delete topic'], { topics, timeoutMs: 5000 }],
    CreatePartitions: [['Alter topic'], { topics: [{ name, count: 3 }], timeoutMs: 5000, validateOnly: false }],
    DescribeTopicPartitions: [['Describe topic'], { topics }],
    DescribeConfigs: [['DescribeConfigs topic'], { resources }],
    AlterConfigs: [['AlterConfigs topic'], { resources }],
    IncrementalAlterConfigs: [['AlterConfigs topic'], { resources }],
    ListConfigResources: [['DescribeConfigs cluster'], {}],
    FindCoordinator: [['Describe group'], { key: groupId, coordinatorKeys: [groupId] }],
    JoinGroup: [['Read group'], joinRequest('secret-classic')],
    SyncGroup: [['Read group'], { ...member, protocolType: 'a', protocolName: 'b', assignments: [] }],
    Heartbeat: [['Read group'], member],
    LeaveGroup: [['Read group'], { ...member, members: [member] }],
    ConsumerGroupHeartbeat: [['Read group', 'Describe topic'], { groupId: 'secret-consumer', memberId: 'm', memberEpoch: 0, rebalanceTimeoutMs: 1000, subscribedTopicNames: [name], topicPartitions: [] }],
    DescribeGroups: [['Describe group'], { groups: [groupId] }],
    ConsumerGroupDescribe: [['Describe group', 'Describe topic'], { groupIds: [groupId] }],
    ListGroups: [[], {}],
    DeleteGroups: [['Delete group'], { groupsNames: ['secret-idle'] }],
    OffsetCommit: [['Read group', 'Read topic'], { ...member, groupId: 'secret-idle', memberId: '', topics }],
    OffsetFetch: [['Describe group', 'Describe topic'], { groupId, topics, groups: [{ groupId, topics }] }],
    OffsetDelete: [['Delete group', 'Read topic'], { groupId: 'secret-idle', topics }],
    InitProducerId: [[id], { transactionalId, transactionTimeoutMs: 60_000 }],
    AddPartitionsToTxn: [[id, 'Write topic'], { v3AndBelowTransactionalId: transactionalId, v3AndBelowProducerId: producerId, v3AndBelowProducerEpoch: producerEpoch, v3AndBelowTopics: [{ name, partitions: [0] }] }],
    AddOffsetsToTxn: [[id, 'Read group'], { ...claim, groupId }],
    TxnOffsetCommit: [[id, 'Read group', 'Read topic'], { ...claim, ...member, topics }],
    EndTxn: [[id], { ...claim, committed: true }],
    WriteTxnMarkers: [['Alter cluster', 'Describe topic'], { markers: [{ ...claim, transactionResult: false, topics, coordinatorEpoch: 0 }] }],
    DescribeProducers: [['Read topic'], { topics }],
    DescribeTransactions: [['Describe transactional-id'], { transactionalIds: [transactionalId] }],
    ListTransactions: [[], { stateFilters: [], producerIdFilters: [] }],
    DescribeCluster: [[], {}],
    // Its first versions have no place for the error, and get an empty list.
    DescribeLogDirs: [['Describe cluster'], { topics: null }, { silentBefore: 3 }],
    DescribeQuorum: [['Describe cluster'], { topics: [{ topicName: '__cluster_metadata', partitions: [partition] }] }],
    ElectLeaders: [['Alter cluster'], { topicPartitions: [{ topic: name, partitions: [0] }] }],
    AlterPartitionReassignments: [['Alter cluster'], { topics: [{ name, partitions: [{ ...partition, replicas: [7] }] }] }],
    ListPartitionReassignments: [['Describe cluster'], { topics: null }],
    UnregisterBroker: [['Alter cluster'], { brokerId: 7 }],
    AddRaftVoter: [['Alter cluster'], voter],
    RemoveRaftVoter: [['Alter cluster'], voter],
    DescribeAcls: [['Describe cluster'], anyAcl],
    CreateAcls: [['Alter cluster'], { creations: [{ ...acl, operation: 2, permissionType: 3 }] }],
    DeleteAcls: [['Alter cluster'], { filters: [aclFilter] }],
    DescribeClientQuotas: [['DescribeConfigs cluster'], { components: [] }],
    AlterClientQuotas: [['AlterConfigs cluster'], { entries: [{ entity, ops: [{ key: 'producer_byte_rate', value: 1 }] }] }],
    DescribeUserScramCredentials: [['Describe cluster'], {}],
    AlterUserScramCredentials: [['Alter cluster'], { deletions: [{ name: user, mechanism: 1 }] }],
  };
}
