/**
 * The controller's decisions on moves. A move first adds replicas, which join the in-sync set as any
 * follower does, and then drops the old ones in one record. A cancellation is a move back.
 */
import type { wire } from '#generated/internal';
import { isTrusted, replicaCountOf, type PartitionState } from '../model/cluster.ts';
import { failure, success, type Failure, type Result } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import { minInSyncReplicas, topicSettings } from '../model/settings.ts';
import type { Cluster } from './broker-rules.ts';
import type { Topic } from './image.ts';
import { changed } from './partition-rules.ts';
import { partitionRecord, type NewRecord } from './records.ts';
import { findReplicasFlaw, unknownTopic } from './topic-rules.ts';

type IsLive = (nodeId: number) => boolean;

export function decideMoves(cluster: Cluster, { moves, keepReplicaCount }: wire.Moves) {
  const records = new Map<PartitionState, NewRecord>();
  const refused = new Map<number, Failure>();
  for (const [position, { topic: name, partition, target }] of moves.entries()) {
    const topic = cluster.image.topicsByName.get(name);
    const state = topic?.partitions[partition];
    const next = topic
      ? decideMove(cluster, topic, partition, target?.replicas, keepReplicaCount)
      : unknownTopic(name);
    if (!next.ok) refused.set(position, next);
    else if (next.value !== state)
      records.set(state!, partitionRecord(topic!.id, partition, next.value));
  }
  return { records: [...records.values()], refused };
}

function decideMove(
  { image }: Cluster,
  topic: Topic,
  index: number,
  to: readonly number[] | undefined,
  keepReplicaCount: boolean,
): Result<PartitionState> {
  const state = topic.partitions[index];
  const label = `${topic.name}/${index}`;
  const isLive = (id: number) => image.isLive(id);
  if (!state) {
    return failure('UNKNOWN_PARTITION', `Topic ${quote(topic.name)} has no partition ${index}.`);
  }
  if (!to) {
    if (state.move) return success(redirect(state, state.move.from, isLive));
    return failure('NO_MOVE_UNDER_WAY', `${label} is not being moved.`);
  }
  const flaw = findReplicasFlaw(to, image.brokers, state.replicas);
  if (flaw) return failure('INVALID_REPLICA_ASSIGNMENT', `The target of ${label} ${flaw}.`);
  const count = state.move?.to.length ?? replicaCountOf(state);
  if (keepReplicaCount && to.length !== count) {
    const message = `${label} has ${count} replicas, and the move may not make that ${to.length}.`;
    return failure('INVALID_REPLICATION_FACTOR', message);
  }
  const minimum = Number(topic.settings['min.insync.replicas']);
  if (to.length < minimum) {
    const message = `${label} cannot go down to ${to.length} replicas while its min.insync.replicas is ${minimum}.`;
    return failure('INVALID_REPLICATION_FACTOR', message);
  }
  return success(redirect(state, to, isLive));
}

/**
 * What an earlier target added goes at once only if no commit rests on it, and a trusted leader
 * shows that it is not the last copy of anything.
 */
export function redirect(state: PartitionState, to: readonly number[], isLive: IsLive) {
  if (String(to) === String(state.move?.to ?? state.replicas)) return state;
  const from = state.move?.from ?? state.replicas;
  const isSound = isLive(state.leader) && isTrusted(state, state.leader);
  const kept = state.replicas.filter(
    (id) => from.includes(id) || state.isr.includes(id) || !isSound,
  );
  const replicas = [...new Set([...to, ...kept])];
  const joined = Object.fromEntries(
    replicas
      .filter((id) => !from.includes(id))
      .map((id) => [id, state.move?.joined[id] ?? state.partitionEpoch + 1]),
  );
  const isOnlyOrder = replicas.length === to.length && replicas.length === from.length;
  return changed(state, { replicas, move: isOnlyOrder ? undefined : { from, to, joined } });
}

/**
 * Whether the replicas that stay can do without the others. Every new one is in sync, they make up
 * their own minimum, and they are as many good copies as the old ones are, or as were asked for.
 */
export function isMoveReady(state: PartitionState, minimum: number, isLive: IsLive): boolean {
  const { from, to } = state.move!;
  const isGood = (id: number) => isTrusted(state, id) && isLive(id);
  const needed = Math.max(minimum, Math.min(to.length, from.filter(isGood).length));
  return to.every((id) => from.includes(id) || isGood(id)) && to.filter(isGood).length >= needed;
}

/**
 * The replicas that would be left with all that is committed, if the target drops others and makes
 * no fresh copy. A fresh one could not join before every record had been read.
 */
export function soleHeirs(state: PartitionState, target: readonly number[] | undefined) {
  const from = state.move?.from ?? state.replicas;
  const to = target ?? from;
  const copies = to.some((id) => !from.includes(id) && !isTrusted(state, id));
  const drops = state.replicas.some((id) => !to.includes(id));
  return drops && !copies ? to : undefined;
}

/** A leader that is to go first hands over by itself, so that no write is left in doubt. */
export function finishMoves({ image, settings }: Cluster): NewRecord[] {
  const records: NewRecord[] = [];
  const isLive = (id: number) => image.isLive(id);
  for (const { topic, index, state } of image.movingPartitions()) {
    const { to } = state.move!;
    if (!to.includes(state.leader) || !isTrusted(state, state.leader)) continue;
    // The minimum is at least 1, and this spares most moves the parsing of their settings.
    if (!isMoveReady(state, 1, isLive)) continue;
    const minimum = minInSyncReplicas(topicSettings(topic.settings, settings), to.length);
    if (!isMoveReady(state, minimum, isLive)) continue;
    const next = changed(state, { replicas: to, move: undefined });
    records.push(partitionRecord(topic.id, index, next));
  }
  return records;
}
