/** What both ends of the public API know: its methods, their messages, and how errors travel. */
import protobuf from 'protobufjs/minimal.js';
import { keelson } from '#generated/api';
import { allocateDisposable } from '../../model/disposable-buffers.ts';
import { errorTable, failure, isErrorCode, type Failure } from '../../model/errors.ts';
import { MAX_BATCH_BYTES } from '../../model/settings.ts';

export const wire = keelson.v1;

interface Codec {
  encode(message: never, writer: protobuf.Writer): protobuf.Writer;
  decode(bytes: Uint8Array): object;
}

const method = <Request extends Codec, Response extends Codec>(
  service: string,
  request: Request,
  response: Response,
) => ({ service: `keelson.v1.${service}`, request, response });

// oxfmt-ignore
export const methods = {
  Produce: method('LogService', wire.ProduceRequest, wire.ProduceResponse),
  ProduceStream: method('LogService', wire.ProduceRequest, wire.ProduceResponse),
  OpenProducer: method('LogService', wire.OpenProducerRequest, wire.OpenProducerResponse),
  Read: method('LogService', wire.ReadRequest, wire.ReadResponse),
  FindOffset: method('LogService', wire.FindOffsetRequest, wire.FindOffsetResponse),
  CreateTopic: method('TopicService', wire.CreateTopicRequest, wire.CreateTopicResponse),
  ListTopics: method('TopicService', wire.ListTopicsRequest, wire.ListTopicsResponse),
  DescribeTopic: method('TopicService', wire.DescribeTopicRequest, wire.DescribeTopicResponse),
  ConfigureTopic: method('TopicService', wire.ConfigureTopicRequest, wire.ConfigureTopicResponse),
  AddPartitions: method('TopicService', wire.AddPartitionsRequest, wire.AddPartitionsResponse),
  DeleteTopic: method('TopicService', wire.DeleteTopicRequest, wire.DeleteTopicResponse),
  TrimTopic: method('TopicService', wire.TrimTopicRequest, wire.TrimTopicResponse),
  Poll: method('GroupService', wire.PollRequest, wire.PollResponse),
  Consume: method('GroupService', wire.ConsumeRequest, wire.ConsumeResponse),
  Commit: method('GroupService', wire.CommitRequest, wire.CommitResponse),
  LeaveGroup: method('GroupService', wire.LeaveGroupRequest, wire.LeaveGroupResponse),
  FetchOffsets: method('GroupService', wire.FetchOffsetsRequest, wire.FetchOffsetsResponse),
  ListGroups: method('GroupService', wire.ListGroupsRequest, wire.ListGroupsResponse),
  DescribeGroup: method('GroupService', wire.DescribeGroupRequest, wire.DescribeGroupResponse),
  SeekGroup: method('GroupService', wire.SeekGroupRequest, wire.SeekGroupResponse),
  DeleteGroup: method('GroupService', wire.DeleteGroupRequest, wire.DeleteGroupResponse),
  OpenTransactionalProducer: method('TransactionService', wire.OpenTransactionalProducerRequest, wire.OpenTransactionalProducerResponse),
  Transact: method('TransactionService', wire.TransactRequest, wire.TransactResponse),
  BeginTransaction: method('TransactionService', wire.BeginTransactionRequest, wire.BeginTransactionResponse),
  CommitTransaction: method('TransactionService', wire.CommitTransactionRequest, wire.CommitTransactionResponse),
  AbortTransaction: method('TransactionService', wire.AbortTransactionRequest, wire.AbortTransactionResponse),
  ListTransactions: method('TransactionService', wire.ListTransactionsRequest, wire.ListTransactionsResponse),
  DescribeTransaction: method('TransactionService', wire.DescribeTransactionRequest, wire.DescribeTransactionResponse),
  TerminateTransaction: method('TransactionService', wire.TerminateTransactionRequest, wire.TerminateTransactionResponse),
  DescribeProducers: method('TransactionService', wire.DescribeProducersRequest, wire.DescribeProducersResponse),
  WhoAmI: method('AccessService', wire.WhoAmIRequest, wire.WhoAmIResponse),
  SetPassword: method('AccessService', wire.SetPasswordRequest, wire.SetPasswordResponse),
  DeleteUser: method('AccessService', wire.DeleteUserRequest, wire.DeleteUserResponse),
  ListUsers: method('AccessService', wire.ListUsersRequest, wire.ListUsersResponse),
  CreateAcls: method('AccessService', wire.CreateAclsRequest, wire.CreateAclsResponse),
  DeleteAcls: method('AccessService', wire.DeleteAclsRequest, wire.DeleteAclsResponse),
  ListAcls: method('AccessService', wire.ListAclsRequest, wire.ListAclsResponse),
  SetQuota: method('AccessService', wire.SetQuotaRequest, wire.SetQuotaResponse),
  ListQuotas: method('AccessService', wire.ListQuotasRequest, wire.ListQuotasResponse),
  DescribeCluster: method('ClusterService', wire.DescribeClusterRequest, wire.DescribeClusterResponse),
  DescribeQuorum: method('ClusterService', wire.DescribeQuorumRequest, wire.DescribeQuorumResponse),
  AddVoter: method('ClusterService', wire.AddVoterRequest, wire.AddVoterResponse),
  RemoveVoter: method('ClusterService', wire.RemoveVoterRequest, wire.RemoveVoterResponse),
  TransferQuorumLeadership: method('ClusterService', wire.TransferQuorumLeadershipRequest, wire.TransferQuorumLeadershipResponse),
  ReadMetadataLog: method('ClusterService', wire.ReadMetadataLogRequest, wire.ReadMetadataLogResponse),
  MoveReplicas: method('PlacementService', wire.MoveReplicasRequest, wire.MoveReplicasResponse),
  ListMoves: method('PlacementService', wire.ListMovesRequest, wire.ListMovesResponse),
  PlanMoves: method('PlacementService', wire.PlanMovesRequest, wire.PlanMovesResponse),
  ThrottleMoves: method('PlacementService', wire.ThrottleMovesRequest, wire.ThrottleMovesResponse),
  ElectLeaders: method('PlacementService', wire.ElectLeadersRequest, wire.ElectLeadersResponse),
  DrainBroker: method('PlacementService', wire.DrainBrokerRequest, wire.DrainBrokerResponse),
  UnregisterBroker: method('PlacementService', wire.UnregisterBrokerRequest, wire.UnregisterBrokerResponse),
  CheckHealth: method('PlacementService', wire.CheckHealthRequest, wire.CheckHealthResponse),
  PlanRecovery: method('PlacementService', wire.PlanRecoveryRequest, wire.PlanRecoveryResponse),
  RecoverPartitions: method('PlacementService', wire.RecoverPartitionsRequest, wire.RecoverPartitionsResponse),
  DescribeMetadataCopy: method('PlacementService', wire.DescribeMetadataCopyRequest, wire.DescribeMetadataCopyResponse),
  RecoverQuorum: method('PlacementService', wire.RecoverQuorumRequest, wire.RecoverQuorumResponse),
};

export type MethodName = keyof typeof methods;
export type UnaryMethodName = Exclude<MethodName, 'ProduceStream' | 'Read' | 'Consume'>;

type Side = 'request' | 'response';

/** A message as it is decoded: every field is there, and an absent optional one is null. */
export type Received<Name extends MethodName, Which extends Side> = InstanceType<
  (typeof methods)[Name][Which]
>;

/** A message as it is written: defaults may be left out. */
export type Sent<Name extends MethodName, Which extends Side> = Parameters<
  (typeof methods)[Name][Which]['encode']
>[0];

export const pathOf = (name: MethodName): string => `/${methods[name].service}/${name}`;

/** With `expectedBytes`, a large message is written in place rather than grown by doubling. */
export function encode<Name extends MethodName, Which extends Side>(
  name: Name,
  which: Which,
  message: Sent<Name, Which>,
  expectedBytes = 0,
): Buffer {
  const codec: Codec = methods[name][which];
  const writer = protobuf.Writer.create();
  if (expectedBytes > writer.buf.length) writer.buf = allocateDisposable(expectedBytes);
  return codec.encode(message as never, writer).finish(true) as Buffer;
}

/** Throws if the bytes are not such a message. Its `bytes` fields are views of them. */
export function decode<Name extends MethodName, Which extends Side>(
  name: Name,
  which: Which,
  bytes: Buffer,
): Received<Name, Which> {
  return methods[name][which].decode(bytes) as Received<Name, Which>;
}

export const CODE_TRAILER = 'keelson-code';
export const OUTCOME_TRAILER = 'keelson-outcome';

/** The name by which quotas know a client, URI-encoded. */
export const CLIENT_ID_HEADER = 'keelson-client-id';

/** What a gRPC client takes by default. No response is larger, unless the caller asked for that. */
export const MAX_RESPONSE_BYTES = 4 * 1024 * 1024;

/** Room for the largest batch, or for the largest record that one can inflate to. */
export const LARGEST_RESPONSE_BYTES = MAX_BATCH_BYTES + MAX_RESPONSE_BYTES;

/** How long a stream that has nothing to say stays silent. */
export const HEARTBEAT_MS = 2000;

export function errorToWire({ code, message, outcome }: Failure): keelson.v1.Error.$Properties {
  return {
    code,
    message,
    outcome: outcome === 'failed' ? wire.Outcome.OUTCOME_FAILED : wire.Outcome.OUTCOME_UNKNOWN,
    retriable: errorTable[code].retriable,
  };
}

export function errorFromWire({ code, message, outcome }: keelson.v1.Error): Failure {
  const known = isErrorCode(code) ? code : 'INTERNAL';
  return failure(
    known,
    message || errorTable[known].meaning,
    outcome === wire.Outcome.OUTCOME_FAILED ? 'failed' : 'unknown',
  );
}
