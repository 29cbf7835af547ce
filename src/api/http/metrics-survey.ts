/** Gathers what one scrape reports. Each node speaks for what it leads or coordinates. */
import { unwrap } from '../../model/errors.ts';
import type { TopicPartition } from '../../model/group-operations.ts';
import { NO_NODE, type Uuid } from '../../model/ids.ts';
import type { HeldReplica, Operations } from '../../model/operations.ts';
import type { Clock } from '../../platform/ports.ts';

/** Well within Prometheus's default of 10 s, though four steps may each take it. */
const TIMEOUT_MS = 2000;
const GROUPS_AT_ONCE = 200;

const here = { timeoutMs: TIMEOUT_MS, forward: false };

export type Survey = Awaited<ReturnType<typeof survey>>;

export async function survey(operations: Operations, clock: Clock) {
  const nodeId = operations.settings['node.id'];
  const vitals = unwrap(await operations.describeVitals(nodeId, TIMEOUT_MS));
  const [held, groups, transactions] = await Promise.all([
    operations.describeReplicas(nodeId, undefined, TIMEOUT_MS),
    groupLags(operations, clock),
    operations.transactions.list({ ...here, onlyOpen: true }),
  ]);
  return {
    operations,
    vitals,
    groups,
    topics: held.ok ? sumByTopic(operations, held.value.replicas) : undefined,
    transactionAgesMs: transactions.ok
      ? transactions.value.map(({ startedMs }) => Math.max(0, clock.now() - startedMs))
      : undefined,
  };
}

function sumByTopic({ cluster, settings }: Operations, replicas: readonly HeldReplica[]) {
  const sums = new Map<string, { name: string; bytes: number; ledOffsets: number }>();
  for (const { topicId, partition, bytes, highWatermark } of replicas) {
    const topic = cluster.topicsById.get(topicId);
    if (!topic) continue;
    const sum = sums.get(topicId) ?? { name: topic.name, bytes: 0, ledOffsets: 0 };
    sums.set(topicId, sum);
    sum.bytes += bytes;
    if (topic.partitions[partition]?.leader === settings['node.id'])
      sum.ledOffsets += highWatermark;
  }
  return [...sums.values()];
}

/** A group with a part that cannot be learnt has no lag: a partial sum would look like progress. */
async function groupLags(operations: Operations, clock: Clock) {
  const listed = await operations.groups.list(here);
  if (!listed.ok) return undefined;
  const count = listed.value.length;
  const offsetsOf = async ({ groupId }: { groupId: string }) => {
    const offsets = await operations.groups.fetchOffsets({ ...here, groupId, stable: false });
    return offsets.ok ? [{ groupId, offsets: offsets.value }] : [];
  };
  const groups = [];
  const deadlineMs = clock.monotonicMs() + TIMEOUT_MS;
  for (let at = 0; at < count; at += GROUPS_AT_ONCE) {
    if (clock.monotonicMs() > deadlineMs) return { count };
    const some = listed.value.slice(at, at + GROUPS_AT_ONCE);
    groups.push(...(await Promise.all(some.map(offsetsOf))).flat());
  }
  const leaders = await leadersReplicas(
    operations,
    groups.flatMap(({ offsets }) => offsets),
  );
  const lags = groups.flatMap(({ groupId, offsets }) => {
    let lag = 0;
    for (const { topicId, partition, offset } of offsets) {
      const replica = leaders.get(topicId)?.[partition];
      if (!replica) return [];
      lag += Math.max(0, replica.highWatermark - Math.max(offset, replica.startOffset));
    }
    return [{ groupId, lag }];
  });
  return { count, lags };
}

/** By topic and partition. Every node is scraped, so each asks only about what its own groups read. */
async function leadersReplicas(operations: Operations, wanted: readonly TopicPartition[]) {
  const { brokers, topicsById } = operations.cluster;
  const topicsByLeader = new Map<number, Set<Uuid>>();
  for (const { topicId, partition } of wanted) {
    const leader = topicsById.get(topicId)?.partitions[partition]?.leader ?? NO_NODE;
    if (brokers.get(leader)?.fenced !== false) continue;
    topicsByLeader.set(leader, (topicsByLeader.get(leader) ?? new Set<Uuid>()).add(topicId));
  }
  const found = new Map<Uuid, HeldReplica[]>();
  const askBroker = async ([id, topicIds]: [number, Set<Uuid>]) => {
    const held = await operations.describeReplicas(id, [...topicIds], TIMEOUT_MS);
    for (const replica of held.ok ? held.value.replicas : []) {
      const { topicId, partition } = replica;
      if (topicsById.get(topicId)?.partitions[partition]?.leader !== id) continue;
      if (!found.has(topicId)) found.set(topicId, []);
      found.get(topicId)![partition] = replica;
    }
  };
  await Promise.all(Array.from(topicsByLeader, askBroker));
  return found;
}
