/** What both ends of the public API know: its methods, their messages, and how errors travel. */
import { keelson } from '#generated/api';
import { errorTable, failure, isErrorCode, type Failure } from '../../model/errors.ts';

export const wire = keelson.v1;

/** The types of the messages, under the same name as their codecs. */
export type { keelson } from '#generated/api';

interface Codec {
  encode(message: never): { finish(): Uint8Array };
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
  DescribeCluster: method('ClusterService', wire.DescribeClusterRequest, wire.DescribeClusterResponse),
  DescribeQuorum: method('ClusterService', wire.DescribeQuorumRequest, wire.DescribeQuorumResponse),
  AddVoter: method('ClusterService', wire.AddVoterRequest, wire.AddVoterResponse),
  RemoveVoter: method('ClusterService', wire.RemoveVoterRequest, wire.RemoveVoterResponse),
  TransferQuorumLeadership: method('ClusterService', wire.TransferQuorumLeadershipRequest, wire.TransferQuorumLeadershipResponse),
};

export type MethodName = keyof typeof methods;
export type UnaryMethodName = Exclude<MethodName, 'ProduceStream' | 'Read'>;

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

export function encode<Name extends MethodName, Which extends Side>(
  name: Name,
  which: Which,
  message: Sent<Name, Which>,
): Buffer {
  const codec: Codec = methods[name][which];
  return codec.encode(message as never).finish() as Buffer;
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
