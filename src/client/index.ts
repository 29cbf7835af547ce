export { KeelsonError, type ErrorCode, type Outcome } from '../model/errors.ts';
export type { Compression, RecordHeader, StoredRecord } from '../model/records.ts';
export type { SettingChanges, SettingValues, TopicOptions } from './admin.ts';
export { Client, type AppendOptions, type ClientOptions } from './client.ts';
export type {
  BrokerDescription,
  ClusterDescription,
  PartitionDescription,
  QuorumDescription,
  QuorumMemberDescription,
  TopicDescription,
  TopicSummary,
} from './descriptions.ts';
export type { Acks, Bytes, Place, RecordInput } from './inputs.ts';
export type { BatchOutcome } from './partition-queue.ts';
export type { Producer, ProducerOptions, ProducerRecord, RecordPosition } from './producer.ts';
export type { Reader, ReadOptions } from './reader.ts';
export type { Call, CallListener, Transport } from './transport.ts';
