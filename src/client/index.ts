/// <reference types="node" preserve="true" />
export type { Acl, AclFilter, QuotaEntity, UserDescription } from '../model/access-operations.ts';
export { KeelsonError, type ErrorCode, type Outcome } from '../model/errors.ts';
export type {
  Finding,
  Health,
  MetadataCopy,
  Move,
  MoveProgress,
  MoveThrottle,
  NodeHealth,
  PartitionRecovery,
  PlacementGoal,
  PlannedMove,
} from '../model/placement-operations.ts';
export type { Compression, RecordHeader, StoredRecord } from '../model/records.ts';
export type { AccessAdmin, NewAcl, QuotaDescription } from './access-admin.ts';
export type { SettingChanges, SettingValues, TopicOptions, TrimOptions } from './admin.ts';
export type { CallOptions } from './cancellation.ts';
export { Client, type AppendOptions } from './client.ts';
export { BadRecordError, OffsetGapError, PartitionError } from './consumer-errors.ts';
export type { ConsumerOptions, ConsumerRecord } from './consumer-options.ts';
export type { Consumer, PollOptions } from './consumer.ts';
export type {
  BrokerDescription,
  ClusterDescription,
  CopyDescription,
  PartitionDescription,
  QuorumDescription,
  QuorumMemberDescription,
  TopicDescription,
  TopicSummary,
} from './descriptions.ts';
export type {
  CommittedOffset,
  GroupDescription,
  GroupMemberDescription,
  GroupPartitionDescription,
  GroupSeek,
  GroupSummary,
} from './group-admin.ts';
export type {
  Acks,
  Bytes,
  Isolation,
  PartitionOffset,
  Place,
  RecordInput,
  TopicPartition,
} from './inputs.ts';
export type { KeyedState } from './keyed-state.ts';
export type { ClientOptions } from './open-nodes.ts';
export type { BatchOutcome } from './partition-queue.ts';
export type { PartitionOutcome, PlacementAdmin } from './placement-admin.ts';
export type {
  Partitioner,
  ProducerInterceptor,
  ProducerOptions,
  ProducerRecord,
  RecordPosition,
  SendCallback,
} from './producer-options.ts';
export type { Producer } from './producer.ts';
export type { Reader, ReadOptions } from './reader.ts';
export { json, text, type Deserializer, type Serializer } from './serialization.ts';
export type { ProcessContext, ProcessOptions } from './stream-processor.ts';
export type {
  BlockingTransaction,
  TransactionDescription,
  TransactionSummary,
} from './transaction-admin.ts';
export type { Transaction } from './transaction.ts';
export type { TransactionOptions } from './transactor.ts';
export type { Call, CallListener, Transport } from './transport.ts';
export type { SecurityOptions, TlsOptions } from './security.ts';
