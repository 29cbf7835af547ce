import {
  isNewcomer,
  replicaCountOf,
  type PartitionState,
  type TopicState,
} from '../../../model/cluster.ts';
import { unwrap } from '../../../model/errors.ts';
import { NO_NODE } from '../../../model/ids.ts';
import { isInternalTopic } from '../../../model/internal-topics.ts';
import type { Operations } from '../../../model/operations.ts';
import { topicSettingTable } from '../../../model/settings.ts';
import { enforce } from '../../grpc/requests.ts';
import {
  call,
  flag,
  int32,
  int64,
  listOf,
  optional,
  READ_TIMEOUT_MS,
  text,
  textsByName,
} from './call.ts';
import { askNodes, measureTopics } from './nodes.ts';
import { obstacleTo } from './obstacles.ts';
import { matcher, PAGE_ROWS, pageOf } from './paging.ts';
import { throughGrpc } from './through-grpc.ts';

const PAGE_PARTITIONS = 20;

const isOffline = ({ leader }: PartitionState) => leader === NO_NODE;
const isUnderReplicated = (state: PartitionState) => state.isr.length < replicaCountOf(state);

export const countTroubles = (partitions: readonly PartitionState[]) => ({
  offline: partitions.filter(isOffline).length,
  underReplicated: partitions.filter(isUnderReplicated).length,
});

export const findTopic = async (operations: Operations, name: string, partition = 0) =>
  unwrap(await operations.findTopic(name, partition, READ_TIMEOUT_MS));

/** In order, with the internal ones last. */
export async function topicNames({ access, cluster }: Operations): Promise<string[]> {
  // With ACLs that may be old, the node lists no topic, which would pass for there being none.
  unwrap(await access.whenCurrent(READ_TIMEOUT_MS));
  const names = [...cluster.topicsByName.keys()].sort();
  return [...names.filter((name) => !isInternalTopic(name)), ...names.filter(isInternalTopic)];
}

async function summarize(operations: Operations, topics: readonly TopicState[]) {
  const measures = await measureTopics(
    operations,
    topics.map(({ id }) => id),
  );
  return topics.map((topic) => {
    const { id, name, partitions } = topic;
    const { bytes, bounds } = measures.get(id)!;
    const offsets = [...bounds.values()].reduce(
      (sum, each) => sum + each.highWatermark - each.startOffset,
      0,
    );
    return {
      id,
      name,
      isInternal: isInternalTopic(name),
      partitionCount: partitions.length,
      replicaCount: replicaCountOf(partitions[0]!),
      policy: operations.access.permits('DescribeConfigs', 'topic', name)
        ? operations.settingsOf(topic)['cleanup.policy'].join(', ')
        : '',
      ...countTroubles(partitions),
      bytes,
      /** Unknown while a partition's leader is silent. */
      offsets: bounds.size === partitions.length ? offsets : undefined,
    };
  });
}

async function describePartitions(
  operations: Operations,
  topic: TopicState,
  partitions: readonly number[],
) {
  const logs = await askNodes(operations, (nodeId, timeoutMs) =>
    operations.inspection.describeLogs(nodeId, { topicId: topic.id, partitions }, timeoutMs),
  );
  return partitions.map((partition) => {
    const state = topic.partitions[partition]!;
    const { leader, leaderEpoch, replicas, isr } = state;
    return {
      partition,
      leader,
      leaderEpoch,
      replicas: replicas.map((nodeId) => ({
        nodeId,
        isInSync: isr.includes(nodeId),
        isJoining: isNewcomer(state, nodeId),
        log: logs.get(nodeId)?.find((log) => log.partition === partition),
      })),
    };
  });
}

export const topicCalls = {
  topics: call({ filter: text, page: int32 }, async ({ filter, page }, { operations }) => {
    const { topicsByName } = operations.cluster;
    const found = pageOf((await topicNames(operations)).filter(matcher(filter)), page);
    return {
      ...found,
      rows: await summarize(
        operations,
        found.rows.map((name) => topicsByName.get(name)!),
      ),
    };
  }),

  topic: call({ topic: text }, async ({ topic }, { operations }) => {
    const [summary] = await summarize(operations, [await findTopic(operations, topic)]);
    const obstacles = {
      grow: obstacleTo(operations, 'Alter', 'topic', topic),
      configure: obstacleTo(operations, 'AlterConfigs', 'topic', topic),
      delete: obstacleTo(operations, 'Delete', 'topic', topic),
    };
    return { ...summary!, obstacles };
  }),

  partitions: call(
    { topic: text, onlyTroubled: flag, page: int32 },
    async (request, { operations }) => {
      const topic = await findTopic(operations, request.topic);
      const wanted = topic.partitions.flatMap((state, partition) =>
        !request.onlyTroubled || isOffline(state) || isUnderReplicated(state) ? partition : [],
      );
      const found = pageOf(wanted, request.page, PAGE_PARTITIONS);
      return { ...found, rows: await describePartitions(operations, topic, found.rows) };
    },
  ),

  partition: call(
    { topic: text, partition: int32 },
    async ({ topic: name, partition }, { operations }) => {
      const topic = await findTopic(operations, name, partition);
      const [described] = await describePartitions(operations, topic, [partition]);
      return { ...described!, trimObstacle: obstacleTo(operations, 'Delete', 'topic', name) };
    },
  ),

  segments: call(
    { topic: text, partition: int32, nodeId: int32, page: int32 },
    async (request, { operations }) => {
      const { partition, nodeId, page } = request;
      const { id: topicId } = await findTopic(operations, request.topic, partition);
      const wanted = { topicId, partition, skip: page * PAGE_ROWS, count: PAGE_ROWS };
      const { total, segments } = unwrap(
        await operations.inspection.listSegments(nodeId, wanted, READ_TIMEOUT_MS),
      );
      return { rows: segments, page, pageRows: PAGE_ROWS, total };
    },
  ),

  settings: call({ topic: text }, async ({ topic }, context) => {
    enforce(context.operations.access.check('DescribeConfigs', 'topic', topic));
    const firstPartition = (await findTopic(context.operations, topic)).partitions.length - 1;
    const request = { topic, firstPartition, placementOnly: true };
    const { settings } = await throughGrpc('DescribeTopic', request, context, READ_TIMEOUT_MS);
    return settings.map(({ name, value, isDefault }) => {
      const { meaning, type } = topicSettingTable[name as keyof typeof topicSettingTable];
      return { name: name!, value: value!, isDefault: isDefault!, meaning, expects: type.expects };
    });
  }),

  createTopic: call(
    {
      topic: text,
      partitionCount: optional(int32),
      replicaCount: optional(int32),
      settings: textsByName,
    },
    (request, context) => throughGrpc('CreateTopic', request, context),
  ),

  configureTopic: call(
    { topic: text, set: textsByName, unset: listOf(text, 100) },
    (request, context) =>
      throughGrpc('ConfigureTopic', { ...request, unset: [...request.unset] }, context),
  ),

  addPartitions: call({ topic: text, partitionCount: int32 }, (request, context) =>
    throughGrpc('AddPartitions', request, context),
  ),

  trimPartition: call({ topic: text, partition: int32, offset: int64 }, (request, context) =>
    throughGrpc('TrimTopic', request, context),
  ),

  /** By id as well, so that a page left open cannot delete a later topic of the same name. */
  deleteTopic: call({ topic: text, topicId: text }, (request, context) =>
    throughGrpc('DeleteTopic', request, context),
  ),
};
