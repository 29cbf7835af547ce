/** For each gRPC method: the rights that it needs, and a request that would do something. */
import { aclOf } from '../../support/access-scenario.ts';

export function grpcSamples({ topic, doomed, group, transactionalId, user, ...handles }) {
  const { cursor, producer, transaction } = handles;
  const records = [{ value: Buffer.from('forged') }];
  const subscription = { group, topics: [topic] };
  const offsets = [{ topic, partition: 0, offset: 0 }];
  const node = { nodeId: 7 };
  const id = 'Write transactional-id';
  // oxfmt-ignore
  return {
    Produce: [['Write topic'], { topic, records }],
    ProduceStream: [['Write topic'], { topic, records }],
    OpenProducer: [['IdempotentWrite cluster'], {}],
    Read: [['Read topic'], { topic, stopAtEnd: true }],
    FindOffset: [['Describe topic'], { topic, timestampMs: 0 }],
    CreateTopic: [['Create topic'], { topic: 'secret-new' }],
    ListTopics: [[], {}],
    DescribeTopic: [['Describe topic'], { topic }],
    ConfigureTopic: [['AlterConfigs topic'], { topic, set: { 'retention.ms': '999999' } }],
    AddPartitions: [['Alter topic'], { topic, partitionCount: 2 }],
    DeleteTopic: [['Delete topic'], { topic: doomed }],
    TrimTopic: [['Delete topic'], { topic, offset: 1 }],
    Poll: [['Read group', 'Read topic'], { subscription, maxWaitMs: 1 }],
    Consume: [['Read group', 'Read topic'], { subscription }],
    Commit: [['Read group', 'Read topic'], { cursor }],
    LeaveGroup: [['Read group'], { cursor }],
    FetchOffsets: [['Describe group'], { group }],
    ListGroups: [[], {}],
    DescribeGroup: [['Describe group'], { group }],
    SeekGroup: [['Read topic', 'Read group'], { group: 'secret-idle', seek: offsets }],
    DeleteGroup: [['Delete group'], { group: 'secret-idle' }],
    OpenTransactionalProducer: [[id], { transactionalId }],
    Transact: [[id, 'Write topic'], { producer, sequence: 9, writes: [{ topic, records }] }],
    BeginTransaction: [[id], { producer, sequence: 8 }],
    CommitTransaction: [[id], { transaction }],
    AbortTransaction: [[id], { transaction }],
    ListTransactions: [[], {}],
    DescribeTransaction: [['Describe transactional-id'], { transactionalId }],
    TerminateTransaction: [[id], { transactionalId }],
    DescribeProducers: [['Read topic'], { topic }],
    WhoAmI: [[], {}],
    SetPassword: [['Alter cluster'], { user, password: 'forged' }],
    DeleteUser: [['Alter cluster'], { user }],
    ListUsers: [['Describe cluster'], {}],
    CreateAcls: [['Alter cluster'], { acls: [aclOf('forger All cluster')] }],
    DeleteAcls: [['Alter cluster'], { filter: { principal: `User:${user}` } }],
    ListAcls: [['Describe cluster'], {}],
    SetQuota: [['AlterConfigs cluster'], { user, set: { max_connections: 2 } }],
    ListQuotas: [['DescribeConfigs cluster'], {}],
    DescribeCluster: [[], {}],
    DescribeQuorum: [['Describe cluster'], {}],
    AddVoter: [['Alter cluster'], node],
    RemoveVoter: [['Alter cluster'], node],
    TransferQuorumLeadership: [['Alter cluster'], node],
    ReadMetadataLog: [['ClusterAction cluster'], {}],
    MoveReplicas: [['Alter cluster'], { moves: [{ topic, partition: 0, replicas: [7] }] }],
    ListMoves: [['Describe cluster'], {}],
    PlanMoves: [['Describe cluster'], { balance: true }],
    ThrottleMoves: [['AlterConfigs cluster'], { sendRate: 1_000_000 }],
    ElectLeaders: [['Alter cluster'], {}],
    DrainBroker: [['Alter cluster'], node],
    UnregisterBroker: [['Alter cluster'], node],
    CheckHealth: [['Describe cluster'], {}],
    PlanRecovery: [['Describe cluster'], {}],
    RecoverPartitions: [['Alter cluster'], {}],
    DescribeMetadataCopy: [['Describe cluster'], {}],
    RecoverQuorum: [['Alter cluster'], { nodeId: 1, epoch: 1, endOffset: 1 }],
  };
}
