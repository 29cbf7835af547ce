/** The calls that take one request and give one response, but for `Produce`. */
import type { keelson } from '#generated/api';
import type { PartitionState, TopicState } from '../../model/cluster.ts';
import { KeelsonError, unwrap } from '../../model/errors.ts';
import { NO_NODE } from '../../model/ids.ts';
import type { Operations, QuorumMember } from '../../model/operations.ts';
import { minInSyncReplicas } from '../../model/settings.ts';
import { MAX_RESPONSE_BYTES, type Received, type Sent, type UnaryMethodName } from './contract.ts';
import { findOffset } from './offsets.ts';
import { formatHandle } from './producer-handle.ts';
import { resolveTopic } from './requests.ts';

export type SimpleMethodName = Exclude<UnaryMethodName, 'Produce'>;

/** Rejects with a `KeelsonError`. */
type Handler<Name extends SimpleMethodName> = (
  request: Received<Name, 'request'>,
  operations: Operations,
  leftMs: () => number,
) => Promise<Sent<Name, 'response'>>;

/** At 300 bytes each, at most. */
const TOPICS_PER_PAGE = 10_000;

/** The most that a partition takes in a response, and that each of its replicas adds. */
const PARTITION_BYTES = 40;
const REPLICA_BYTES = 10;

export const unaryHandlers: { [Name in SimpleMethodName]: Handler<Name> } = {
  async OpenProducer({ topic: name }, operations, leftMs) {
    const topic = await freshTopic(operations, name, 0, leftMs);
    const producerId = unwrap(await operations.newProducerId(leftMs()));
    const handle = { producerId, partitionCount: topic.partitions.length, topicId: topic.id };
    return { producerHandle: formatHandle(handle), producerId };
  },

  async FindOffset(request, operations, leftMs) {
    const topicId = unwrap(await resolveTopic(operations, request, leftMs)).id;
    const where = { topicId, partition: request.partition, timeoutMs: leftMs() };
    const { found, offset, timestampMs } = await findOffset(operations, where, request);
    return { offset, timestampMs: found && request.timestampMs !== null ? timestampMs : null };
  },

  async CreateTopic(request, operations, leftMs) {
    const name = request.topic;
    const wanted = {
      name,
      partitionCount: request.partitionCount ?? undefined,
      replicaCount: request.replicaCount ?? undefined,
      settings: request.settings,
    };
    const { topicId, ...counts } = unwrap(await operations.createTopic(wanted, leftMs()));
    return { topic: { name, id: topicId, ...counts } };
  },

  async ListTopics({ after }, operations, leftMs) {
    unwrap(await operations.refreshCluster(leftMs()));
    const { topicsByName } = operations.cluster;
    const names = [...topicsByName.keys()].filter((name) => name > after).sort();
    return {
      topics: names.slice(0, TOPICS_PER_PAGE).map((name) => summaryOf(topicsByName.get(name)!)),
      more: names.length > TOPICS_PER_PAGE,
    };
  },

  async DescribeTopic({ topic: name, firstPartition }, operations, leftMs) {
    const topic = await freshTopic(operations, name, firstPartition, leftMs);
    const partitions = [];
    let room = MAX_RESPONSE_BYTES / 2;
    for (let index = firstPartition; index < topic.partitions.length && room > 0; index++) {
      const state = topic.partitions[index]!;
      partitions.push(describePartition(state, index));
      room -= PARTITION_BYTES + REPLICA_BYTES * state.replicas.length;
    }
    return { topic: summaryOf(topic), partitions, settings: describeSettings(operations, topic) };
  },

  async ConfigureTopic({ topic: name, set, unset }, operations, leftMs) {
    unwrap(await operations.configureTopic({ name, set, unset }, leftMs()));
    return {};
  },

  async AddPartitions({ topic: name, partitionCount, validateOnly }, operations, leftMs) {
    unwrap(await operations.addPartitions({ name, partitionCount, validateOnly }, leftMs()));
    return {};
  },

  async DeleteTopic({ topic: name, topicId }, operations, leftMs) {
    unwrap(await operations.deleteTopic({ name, topicId: topicId || undefined }, leftMs()));
    return {};
  },

  async DescribeCluster(_request, operations, leftMs) {
    unwrap(await operations.refreshCluster(leftMs()));
    const { cluster, controllerId, settings } = operations;
    const brokers = [...cluster.brokers.values()].map(({ id, rack, fenced, endpoints }) => ({
      id,
      rack,
      fenced,
      grpcAddress: endpoints.grpc,
      kafkaAddress: endpoints.kafka,
      peerAddress: endpoints.peer,
    }));
    return {
      clusterId: cluster.clusterId,
      nodeId: settings['node.id'],
      controllerId: nodeOrAbsent(controllerId),
      brokers: brokers.sort((a, b) => a.id - b.id),
    };
  },

  async DescribeQuorum(_request, operations, leftMs) {
    const { voters, observers, ...quorum } = unwrap(await operations.describeQuorum(leftMs()));
    return {
      ...quorum,
      voters: voters.map(describeMember),
      observers: observers.map(describeMember),
    };
  },

  async AddVoter(request, operations, leftMs) {
    unwrap(await operations.addVoter(nodeIdOf(request), leftMs()));
    return {};
  },

  async RemoveVoter(request, operations, leftMs) {
    unwrap(await operations.removeVoter(nodeIdOf(request), leftMs()));
    return {};
  },

  async TransferQuorumLeadership(request, operations, leftMs) {
    unwrap(await operations.transferQuorumLeadership(nodeIdOf(request), leftMs()));
    return {};
  },
};

async function freshTopic(
  operations: Operations,
  name: string,
  partition: number,
  leftMs: () => number,
): Promise<TopicState> {
  unwrap(await operations.refreshCluster(leftMs()));
  return unwrap(await operations.findTopic(name, partition, leftMs()));
}

/** Node 0 may exist, so a forgotten field must not stand for it. */
function nodeIdOf({ nodeId }: { nodeId: number | null }): number {
  if (nodeId === null) throw new KeelsonError('INVALID_REQUEST', 'node_id is required.');
  return nodeId;
}

const nodeOrAbsent = (id: number) => (id === NO_NODE ? null : id);

function summaryOf({ name, id, partitions }: TopicState) {
  return {
    name,
    id,
    partitionCount: partitions.length,
    replicaCount: partitions[0]!.replicas.length,
  };
}

function describePartition(
  { leader, leaderEpoch, replicas, isr }: PartitionState,
  partition: number,
): keelson.v1.Partition.$Properties {
  return {
    partition,
    leader: nodeOrAbsent(leader),
    leaderEpoch,
    replicas: [...replicas],
    isr: [...isr],
    outOfSync: replicas.filter((id) => !isr.includes(id)),
  };
}

function describeSettings(operations: Operations, topic: TopicState) {
  const settings = operations.settingsOf(topic);
  const minimum = minInSyncReplicas(settings, summaryOf(topic).replicaCount);
  const inForce = {
    ...settings,
    'min.insync.replicas': settings['min.insync.replicas'] ?? minimum,
  };
  return Object.entries(inForce).map(([name, value]) => ({
    name,
    value: String(value),
    isDefault: !Object.hasOwn(topic.settings, name),
  }));
}

function describeMember({ id, diskId, endOffset, silentMs }: QuorumMember) {
  return {
    id,
    diskId,
    endOffset: endOffset < 0 ? null : endOffset,
    silentMs: silentMs < 0 ? null : Math.round(silentMs),
  };
}
