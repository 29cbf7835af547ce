/** The controller's decisions on topics. */
import { wire } from '#generated/internal';
import { replicaCountOf, takesReplicas, targetOf, type BrokerState } from '../model/cluster.ts';
import { startOfEra } from '../model/eras.ts';
import { failure, success, type Failure, type Result } from '../model/errors.ts';
import { checkTopicName, newUuid, quote, type Uuid } from '../model/ids.ts';
import { checkNotInternal, OFFSETS_TOPIC } from '../model/internal-topics.ts';
import { list } from '../model/setting-types.ts';
import {
  defaultReplicaCount,
  minInSyncReplicas,
  parseTopicSettings,
  topicSettings,
  topicSettingTable,
  unknownSettingMessage,
  type SettingTexts,
} from '../model/settings.ts';
import type { Random } from '../platform/ports.ts';
import type { Cluster } from './broker-rules.ts';
import type { ClusterImage } from './image.ts';
import { newPartition } from './partition-rules.ts';
import { placeReplicas } from './placement.ts';
import { partitionRecord, topicRecord, type NewRecord } from './records.ts';

/** The records to write, and what to answer once they have committed. */
export interface Decided {
  readonly records: readonly NewRecord[];
  readonly decision?: wire.Decision.$Properties;
}

const MAX_TOPIC_PARTITIONS = 20_000;
const MAX_CLUSTER_PARTITIONS = 200_000;
const MAX_SETTING_LENGTH = 256;

export const unknownTopic = (name: string): Failure =>
  failure('UNKNOWN_TOPIC', `There is no topic ${quote(name)}.`);

const openBrokers = ({ brokers }: ClusterImage) => [...brokers.values()].filter(takesReplicas);

export const createTopic = (cluster: Cluster, request: wire.CreateTopic, random: Random) =>
  checkNotInternal(request.name, 'create') ?? newTopic(cluster, request, random);

/** It gets as many replicas as a new topic would, and up to three if there are the brokers. */
export function createInternalTopic(cluster: Cluster, name: string, random: Random) {
  const { image, settings: node } = cluster;
  const prefix = name === OFFSETS_TOPIC ? 'offsets.topic' : 'transaction.state.log';
  const minimum = name === OFFSETS_TOPIC ? null : node['transaction.state.log.min.isr'];
  const request = new wire.CreateTopic({
    name,
    partitionCount: node[`${prefix}.num.partitions`],
    replicaCount:
      node[`${prefix}.replication.factor`] ??
      Math.max(defaultReplicaCount(node), Math.min(3, openBrokers(image).length)),
    settings: {
      'cleanup.policy': 'compact',
      ...(minimum !== null && { 'min.insync.replicas': String(minimum) }),
      'segment.bytes': String(node[`${prefix}.segment.bytes`]),
    },
  });
  return newTopic(cluster, request, random);
}

function newTopic(cluster: Cluster, request: wire.CreateTopic, random: Random): Result<Decided> {
  const { image, settings: node } = cluster;
  const { name, settings, assignments } = request;
  const badName = checkTopicName(name);
  if (badName) return badName;
  if (image.topicsByName.has(name)) {
    return failure('TOPIC_EXISTS', `Topic ${quote(name)} already exists.`);
  }
  const isAssigned = assignments.length > 0;
  if (isAssigned && (request.partitionCount !== null || request.replicaCount !== null)) {
    return failure('INVALID_REQUEST', 'Give either assignments or counts, not both.');
  }
  const partitionCount = assignments.length || (request.partitionCount ?? node['num.partitions']);
  const replicaCount =
    assignments[0]?.replicas.length ?? request.replicaCount ?? defaultReplicaCount(node);
  const id = newUuid(random);
  const range = { from: 0, to: partitionCount, replicaCount, assignments };
  const placed = place(cluster, range, random);
  if (!placed.ok) return placed;
  const badSetting = checkSettings(cluster, settings, replicaCount);
  if (badSetting) return badSetting;

  const earlierProducerIds = image.deletedNames.has(name) ? image.nextProducerId : 0;
  return success({
    records: [
      topicRecord({ id, name, settings, earlierProducerIds }),
      ...newPartitions(cluster, { id, settings }, 0, placed.value),
    ],
    decision: { createdTopic: { topicId: id, partitionCount, replicaCount } },
  });
}

export function deleteTopic(
  { image }: Cluster,
  { name, topicId }: wire.DeleteTopic,
): Result<Decided> {
  const topic = image.topicsByName.get(name);
  if (!topic || (topicId ?? topic.id) !== topic.id) return unknownTopic(name);
  return (
    checkNotInternal(name, 'delete') ??
    success({ records: [{ deletion: { topicId: topic.id, name } }] })
  );
}

export function configureTopic(cluster: Cluster, request: wire.ConfigureTopic): Result<Decided> {
  const topic = cluster.image.topicsByName.get(request.name);
  if (!topic) return unknownTopic(request.name);
  const unknown = request.unset.find(
    (name) => ![topicSettingTable, topic.settings].some((known) => Object.hasOwn(known, name)),
  );
  if (unknown !== undefined) {
    return failure('INVALID_CONFIG', unknownSettingMessage('topic', unknown));
  }
  const kept = Object.entries(request.replace ? {} : topic.settings).filter(
    ([name]) => !request.unset.includes(name),
  );
  const settings = { ...Object.fromEntries(kept), ...request.set };
  const inForce: Record<string, unknown> = topicSettings(topic.settings, cluster.settings);
  for (const name of Object.keys({ ...request.append, ...request.subtract })) {
    const items = inForce[name];
    if (!Array.isArray(items)) {
      return failure('INVALID_CONFIG', `The setting ${quote(name)} is not a list.`);
    }
    const added = list.parse(request.append[name] ?? '')!;
    const removed = list.parse(request.subtract[name] ?? '')!;
    const all = new Set([...(items as string[]), ...added]);
    settings[name] = [...all].filter((item) => !removed.includes(item)).join();
  }
  const keepsPolicy = settings['cleanup.policy'] === topic.settings['cleanup.policy'];
  // A move may be cancelled, and until it ends the old count caps the minimum.
  const replicaCount = Math.min(
    ...topic.partitions.map((state) => Math.min(replicaCountOf(state), targetOf(state).length)),
  );
  const badSetting =
    (keepsPolicy ? undefined : checkNotInternal(topic.name, 'change the cleanup.policy of')) ??
    checkSettings(cluster, settings, replicaCount);
  return badSetting ?? success({ records: [topicRecord({ ...topic, settings })] });
}

export function addPartitions(
  cluster: Cluster,
  request: wire.AddPartitions,
  random: Random,
): Result<Decided> {
  const { name, partitionCount: to, assignments } = request;
  const topic = cluster.image.topicsByName.get(name);
  if (!topic) return unknownTopic(name);
  const internal = checkNotInternal(name, 'add partitions to');
  if (internal) return internal;
  const from = topic.partitions.length;
  if (to <= from) {
    const message = `Topic ${quote(name)} has ${from} partitions. Partitions can only be added, so the new count must be above that, not ${to}.`;
    return failure('INVALID_PARTITIONS', message);
  }
  const replicaCount = targetOf(topic.partitions[0]!).length;
  const placed = place(cluster, { from, to, replicaCount, assignments }, random);
  return placed.ok
    ? success({ records: newPartitions(cluster, topic, from, placed.value) })
    : placed;
}

/** The partition epoch stays, since no proposal rests on the start. */
export function trim({ image }: Cluster, { partitions }: wire.Trims): Result<Decided> {
  const records = partitions.flatMap(({ topicId, partition, offset }) => {
    const state = image.topicsById.get(topicId)?.partitions[partition];
    if (!state || offset <= state.startOffset) return [];
    return [partitionRecord(topicId, partition, { ...state, startOffset: offset })];
  });
  return success({ records });
}

function checkSettings(cluster: Cluster, texts: SettingTexts, replicaCount: number) {
  const [longName] =
    Object.entries(texts).find(([, text]) => text.length > MAX_SETTING_LENGTH) ?? [];
  if (longName !== undefined) {
    const message = `The value of ${quote(longName)} is longer than ${MAX_SETTING_LENGTH} characters.`;
    return failure('INVALID_CONFIG', message);
  }
  const parsed = parseTopicSettings(texts, cluster.settings);
  if (!parsed.ok) return parsed;
  if (parsed.value['max.compaction.lag.ms'] < parsed.value['min.compaction.lag.ms']) {
    return failure('INVALID_CONFIG', 'max.compaction.lag.ms is below min.compaction.lag.ms.');
  }
  const minimum = Number(texts['min.insync.replicas']);
  if (minimum > replicaCount) {
    const message = `min.insync.replicas is ${minimum}, but the topic has ${replicaCount} replicas.`;
    return failure('INVALID_CONFIG', message);
  }
  return undefined;
}

interface NewPartitions {
  readonly from: number;
  readonly to: number;
  readonly replicaCount: number;
  readonly assignments: readonly wire.Assignment[];
}

function place({ image }: Cluster, range: NewPartitions, random: Random): Result<number[][]> {
  const { from, to, replicaCount, assignments } = range;
  if (to < 1 || to > MAX_TOPIC_PARTITIONS) {
    const message = `A topic has from 1 to ${MAX_TOPIC_PARTITIONS} partitions, not ${to}.`;
    return failure('INVALID_PARTITIONS', message);
  }
  if (image.partitionCount + to - from > MAX_CLUSTER_PARTITIONS) {
    const message = `A cluster holds at most ${MAX_CLUSTER_PARTITIONS} partitions, and this one has ${image.partitionCount}.`;
    return failure('INVALID_PARTITIONS', message);
  }
  const brokers = openBrokers(image);
  if (assignments.length > 0) {
    const flaw = findAssignmentFlaw(range, image.brokers);
    if (flaw) return failure('INVALID_REPLICA_ASSIGNMENT', flaw);
    return success(assignments.map(({ replicas }) => replicas));
  }
  if (replicaCount < 1 || replicaCount > brokers.length) {
    const others = image.brokers.size > brokers.length ? ' that can take new replicas' : '';
    const message = `A topic cannot have ${replicaCount} replicas: it needs at least 1, and the cluster has ${brokers.length} broker${brokers.length === 1 ? '' : 's'}${others}.`;
    return failure('INVALID_REPLICATION_FACTOR', message);
  }
  if (brokers.every(({ fenced }) => fenced)) return failure('UNAVAILABLE', 'No broker is live.');
  return success(placeReplicas(brokers, to - from, replicaCount, random));
}

type Brokers = ReadonlyMap<number, BrokerState>;

function findAssignmentFlaw(range: NewPartitions, brokers: Brokers) {
  const { from, to, replicaCount, assignments } = range;
  if (assignments.length !== to - from) {
    return `${assignments.length} assignments were given for ${to - from} new partitions.`;
  }
  for (const [index, { replicas }] of assignments.entries()) {
    const flaw =
      replicas.length > 0 && replicas.length !== replicaCount
        ? `has ${replicas.length} replicas, but the others have ${replicaCount}`
        : findReplicasFlaw(replicas, brokers);
    if (flaw) return `Partition ${from + index} ${flaw}.`;
  }
  return undefined;
}

/** Completes "The partition …". The brokers that it is `held` on need not take new replicas. */
export function findReplicasFlaw(
  replicas: readonly number[],
  brokers: Brokers,
  held: readonly number[] = [],
): string | undefined {
  if (replicas.length === 0) return 'has no replicas';
  if (new Set(replicas).size < replicas.length) return 'names a broker twice';
  for (const id of replicas) {
    const broker = brokers.get(id);
    if (!broker || broker.isControllerOnly) return `names ${id}, which is not a broker`;
    if (broker.isDraining && !held.includes(id)) return `names ${id}, which is being drained`;
  }
  return undefined;
}

function newPartitions(
  { image, settings }: Cluster,
  topic: { id: Uuid; settings: SettingTexts },
  from: number,
  placed: number[][],
): NewRecord[] {
  const inForce = topicSettings(topic.settings, settings);
  // A forced recovery may have lost an earlier partition of this number, whose logs remain.
  const leaderEpoch = startOfEra(image.topicsById.get(topic.id)?.partitions[0]?.leaderEpoch ?? 0);
  return placed.map((replicas, index) => {
    const minimum = minInSyncReplicas(inForce, replicas.length);
    const state = newPartition(replicas, minimum, (id) => image.isLive(id));
    return partitionRecord(topic.id, from + index, { ...state, leaderEpoch });
  });
}
