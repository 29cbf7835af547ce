import type { keelson } from '#generated/api';
import { replicaCountOf, type PartitionState, type TopicState } from '../../model/cluster.ts';
import { KeelsonError, unwrap } from '../../model/errors.ts';
import { NO_NODE } from '../../model/ids.ts';
import { isInternalTopic } from '../../model/internal-topics.ts';
import type { Operations } from '../../model/operations.ts';
import { minInSyncReplicas } from '../../model/settings.ts';
import { pageOf, type Handlers } from './handler.ts';
import { END, resolveOffset } from './offsets.ts';
import { freshTopic } from './requests.ts';

/** At 300 bytes each, at most. */
const TOPICS_PER_PAGE = 10_000;

/** The most that a partition takes in a response, and that each replica and range of damage adds. */
const PARTITION_BYTES = 48;
const REPLICA_BYTES = 48;
const DAMAGE_BYTES = 20;
const MAX_DAMAGE_RANGES = 16;

/** How long a description waits for a node's sizes. */
const COPIES_TIMEOUT_MS = 1000;

/** These are shown to a caller without DescribeConfigs, since a producer has to go by them. */
const NEEDED_BY_WRITERS = new Set(['max.message.bytes', 'cleanup.policy']);

export const topicHandlers = {
  async CreateTopic(request, { operations }, leftMs) {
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

  async ListTopics({ after }, { operations }, leftMs) {
    unwrap(await operations.refreshCluster(leftMs()));
    const { topicsByName } = operations.cluster;
    const names = [...topicsByName.keys()].filter((name) => name > after).sort();
    return {
      topics: names.slice(0, TOPICS_PER_PAGE).map((name) => summaryOf(topicsByName.get(name)!)),
      more: names.length > TOPICS_PER_PAGE,
    };
  },

  async DescribeTopic({ topic: name, firstPartition, placementOnly }, { operations }, leftMs) {
    const topic = await freshTopic(operations, name, firstPartition, leftMs);
    const { access } = operations;
    const showsCopies = !placementOnly && access.permits('Describe', 'cluster');
    const copies = showsCopies ? await findCopies(operations, topic, leftMs()) : undefined;
    const { items: partitions } = pageOf(
      topic.partitions
        .map((state, index) => describePartition(state, index, copies?.get(index) ?? []))
        .slice(firstPartition),
      (each) =>
        each.copies.reduce(
          (bytes, { damage }) => bytes + DAMAGE_BYTES * damage!.length,
          PARTITION_BYTES + REPLICA_BYTES * each.replicas.length,
        ),
    );
    const showsSettings = access.permits('DescribeConfigs', 'topic', name);
    const settings = describeSettings(operations, topic).filter(
      (setting) => showsSettings || NEEDED_BY_WRITERS.has(setting.name),
    );
    return { topic: summaryOf(topic), partitions, settings };
  },

  async ConfigureTopic({ topic: name, set, unset }, { operations }, leftMs) {
    unwrap(await operations.configureTopic({ name, set, unset }, leftMs()));
    return {};
  },

  async AddPartitions({ topic: name, partitionCount, validateOnly }, { operations }, leftMs) {
    unwrap(await operations.addPartitions({ name, partitionCount, validateOnly }, leftMs()));
    return {};
  },

  async DeleteTopic({ topic: name, topicId }, { operations }, leftMs) {
    unwrap(await operations.deleteTopic({ name, topicId: topicId || undefined }, leftMs()));
    return {};
  },

  async TrimTopic(request, { operations }, leftMs) {
    if (!request.before || request.end === false) {
      throw new KeelsonError('INVALID_REQUEST', 'Name an offset, a timestamp_ms or the end.');
    }
    const topic = await freshTopic(operations, request.topic, request.partition ?? 0, leftMs);
    const partitions =
      request.partition === null ? [...topic.partitions.keys()] : [request.partition];
    // All are checked first, so that an offset that one partition lacks trims none.
    const trims = await Promise.all(
      partitions.map(async (partition) => {
        const where = { topicId: topic.id, partition, isolation: 'uncommitted' } as const;
        const find = (target: Parameters<typeof resolveOffset>[2]) =>
          resolveOffset(operations, { ...where, timeoutMs: leftMs() }, target);
        const endOffset = await find(END);
        const offset = request.end ? endOffset : await find(request);
        if (offset <= endOffset || request.offset === null) return { ...where, offset };
        const message = `Offset ${offset} is past the high watermark of ${topic.name}/${partition}, ${endOffset}.`;
        throw new KeelsonError('OFFSET_OUT_OF_RANGE', message);
      }),
    );
    const results = await Promise.all(trims.map((trim) => operations.trim(trim, leftMs())));
    const isPartial = results.some((result) => result.ok || result.outcome === 'unknown');
    const starts = results.map((result) =>
      unwrap(!result.ok && isPartial ? { ...result, outcome: 'unknown' } : result),
    );
    return { startOffsets: Object.fromEntries(partitions.map((each, at) => [each, starts[at]!])) };
  },
} satisfies Partial<Handlers>;

function summaryOf({ name, id, partitions }: TopicState) {
  return {
    name,
    id,
    partitionCount: partitions.length,
    replicaCount: replicaCountOf(partitions[0]!),
    internal: isInternalTopic(name),
  };
}

type Copy = keelson.v1.Copy.$Properties;

/** By partition. A fenced node is not asked, and one that does not answer in time is left out. */
async function findCopies(operations: Operations, topic: TopicState, leftMs: number) {
  const timeoutMs = Math.min(COPIES_TIMEOUT_MS, Math.ceil(leftMs / 2));
  const nodeIds = [...new Set(topic.partitions.flatMap(({ replicas }) => replicas))]
    .filter((id) => operations.cluster.brokers.get(id)?.fenced === false)
    .sort((a, b) => a - b);
  const answers = await Promise.all(
    nodeIds.map((nodeId) => operations.describeReplicas(nodeId, [topic.id], timeoutMs)),
  );
  const copies = new Map<number, Copy[]>();
  answers.forEach((answer, at) => {
    for (const replica of answer.ok ? answer.value.replicas : []) {
      const { partition, bytes: sizeBytes, highWatermark, endOffset } = replica;
      const damage = replica.damage.slice(0, MAX_DAMAGE_RANGES);
      const copy = { nodeId: nodeIds[at]!, sizeBytes, highWatermark, endOffset, damage };
      copies.set(partition, [...(copies.get(partition) ?? []), copy]);
    }
  });
  return copies;
}

function describePartition(
  { leader, leaderEpoch, replicas, isr, startOffset }: PartitionState,
  partition: number,
  copies: Copy[],
) {
  return {
    partition,
    leader: leader === NO_NODE ? null : leader,
    leaderEpoch,
    replicas: [...replicas],
    isr: [...isr],
    outOfSync: replicas.filter((id) => !isr.includes(id)),
    startOffset,
    copies,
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
