/** What an operator does when data is gone for good: see what is lost, and then go on without it. */
import type { MetadataLog } from '../actors/quorum/metadata-log.ts';
import type { PlacedPartition } from '../metadata/image.ts';
import { changedSincePlanned } from '../metadata/recovery-rules.ts';
import type { Trouble } from '../metadata/survey.ts';
import { isTrusted, takesReplicas } from '../model/cluster.ts';
import { failure, success, type Result } from '../model/errors.ts';
import { NO_NODE } from '../model/ids.ts';
import type {
  CopyPosition,
  MetadataCopy,
  PartitionRecovery,
} from '../model/placement-operations.ts';
import type { Peers } from '../peers/peers.ts';
import type { Clock } from '../platform/ports.ts';
import type { Member } from '../raft/majority.ts';
import { positionOf } from '../replication/epochs.ts';
import { chooseSurvivor, knownCommits, type Standing } from '../replication/succession.ts';
import type { ControllerLink } from './controller-link.ts';
import type { NodeCalls } from './node-calls.ts';
import type { Repairs } from './repairs.ts';
import { gatherTroubles } from './troubles.ts';

export interface RecoveryOptions {
  readonly member: Member;
  readonly metadata: MetadataLog;
  readonly controller: ControllerLink;
  readonly calls: NodeCalls;
  readonly repairs: Repairs;
  readonly peers: Peers;
  readonly clock: Clock;
}

/** How many partitions are looked into at a time. */
const PLANS_AT_ONCE = 100;

const unheardFrom = (nodeId: number) =>
  failure('UNAVAILABLE', `Node ${nodeId} is live but did not answer, and may hold the best copy.`);

const keyOf = (topicId: string, partition: number) => `${topicId}/${partition}`;

/** The metadata has just been refreshed. */
export async function planRecovery(
  node: RecoveryOptions,
  deadlineMs: number,
  isWanted = (_key: string) => true,
) {
  const { image } = node.metadata;
  const { troubles, unheard } = await gatherTroubles(node.calls, image, deadlineMs);
  if (unheard.length > 0) return unheardFrom(unheard[0]!);
  const byLabel = new Map<string, Trouble[]>();
  for (const one of troubles) byLabel.set(one.label, [...(byLabel.get(one.label) ?? []), one]);
  const troublesOf = ({ topic, index }: PlacedPartition) => byLabel.get(`${topic.name}/${index}`);
  const ailing = [...image.partitions()].filter(
    (one) =>
      (one.state.leader === NO_NODE || troublesOf(one)) && isWanted(keyOf(one.topic.id, one.index)),
  );
  const plan: PartitionRecovery[] = [];
  while (ailing.length > 0) {
    const some = ailing.splice(0, PLANS_AT_ONCE);
    for (const step of await Promise.all(
      some.map((one) => planOne(node, one, troublesOf(one) ?? [])),
    )) {
      if (!step.ok) return { ...step, outcome: 'failed' } as const;
      if (step.value) plan.push(step.value);
    }
  }
  return success(plan);
}

/** A leader may go on taking writes, so where its log ends is no part of the loss. */
const lossOf = (step: PartitionRecovery) =>
  JSON.stringify([
    step.partitionEpoch,
    step.survivor,
    step.brokerEpoch,
    step.isLeading || [step.endOffset, step.resumeOffset],
    step.damage.map(({ baseOffset, endOffset }) => [baseOffset, endOffset]),
    step.overruled,
  ]);

/** It plans again, since a replica can return with more and change nothing in the partition's record. */
export async function recoverPartitions(
  node: RecoveryOptions,
  accepted: readonly PartitionRecovery[],
  deadlineMs: number,
): Promise<Result<void>> {
  const keys = new Set(accepted.map(({ topicId, partition }) => keyOf(topicId, partition)));
  const plan = await planRecovery(node, deadlineMs, (key) => keys.has(key));
  if (!plan.ok) return plan;
  const losses = new Map(plan.value.map((one) => [keyOf(one.topicId, one.partition), lossOf(one)]));
  const stale = accepted.find(
    (one) => losses.get(keyOf(one.topicId, one.partition)) !== lossOf(one),
  );
  if (stale) return changedSincePlanned(stale.topic, stale.partition);
  const partitions = plan.value.map((one) => ({
    ...one,
    damage: [...one.damage],
    overruled: [...one.overruled],
  }));
  const timeoutMs = deadlineMs - node.clock.monotonicMs();
  const result = await node.controller.command({ recover: { partitions } }, timeoutMs);
  return result.ok ? success(undefined) : result;
}

async function planOne(
  { member, metadata: { image }, repairs, peers }: RecoveryOptions,
  { topic, index: partition, state }: PlacedPartition,
  troubles: readonly Trouble[],
): Promise<Result<PartitionRecovery | undefined>> {
  const own = troubles.find(({ nodeId, kind }) => nodeId === state.leader && kind !== 'mending');
  const forked = troubles.filter(({ kind }) => kind === 'forked');
  if (state.leader !== NO_NODE && !own && forked.length === 0) return success(undefined);

  const name = { topicId: topic.id, topic: topic.name, partition };
  const standings: Standing[] = [];
  for (const id of state.replicas.filter((one) => image.isLive(one))) {
    const answer = await new Promise<Result<Standing>>((reply) => repairs.ask(id, name, reply));
    if (!answer.ok) return unheardFrom(id);
    standings.push(answer.value);
  }
  const leading = standings.find(({ nodeId }) => nodeId === state.leader);
  const isLeading = !!leading && !state.doubted.includes(state.leader);
  if (!isLeading) {
    // A leader in doubt gives way to that one by itself.
    if (standings.some(({ nodeId }) => isTrusted(state, nodeId))) return success(undefined);
    const runs = (id: number) =>
      id === member.id || (!!peers.channel(id, 'data') && !peers.isLost(id, 'data'));
    const fenced = state.replicas.find(
      (id) => runs(id) && !standings.some(({ nodeId }) => nodeId === id),
    );
    if (fenced !== undefined) {
      const message = `Node ${fenced} runs but is fenced, and may hold the best copy of ${topic.name}/${partition}. Wait for it, or stop it.`;
      return failure('UNAVAILABLE', message);
    }
  }
  const chosen = isLeading ? leading : chooseSurvivor(state, standings);
  // With no copy left, the partition starts again, empty, on any broker.
  const spares = [...image.brokers.values()].filter((one) => !one.fenced && takesReplicas(one));
  spares.sort((left, right) => left.id - right.id);
  const spare = spares[partition % spares.length];
  const kept = chosen ?? (spare && { nodeId: spare.id, brokerEpoch: spare.epoch, endOffset: 0 });
  if (!kept) return failure('UNAVAILABLE', 'No live broker can take replicas.');
  const { nodeId: survivor, brokerEpoch, endOffset } = kept;
  const committed = isLeading ? [] : knownCommits(state, standings).map((one) => one.endOffset);
  const usedBefore = state.recovery?.resumeOffset ?? 0;
  const offline =
    state.isr.length > 0
      ? `Its in-sync replicas (${state.isr.join(', ')}) are all down.`
      : 'Its last in-sync replica lost its disk.';
  return success({
    ...name,
    partitionEpoch: state.partitionEpoch,
    reason: (own ?? forked[0])?.reason ?? offline,
    survivor,
    brokerEpoch,
    endOffset,
    resumeOffset: Math.max(endOffset, state.startOffset, usedBefore, ...committed),
    damage: isLeading ? (own?.damage ?? []) : [],
    overruled: isLeading
      ? forked.map(({ nodeId }) => nodeId)
      : state.replicas.filter((id) => id !== survivor),
    isLeading,
  });
}

export function describeMetadataCopy({
  member,
  metadata,
  controller,
}: RecoveryOptions): MetadataCopy {
  const { voters, brokers, topicsById } = metadata.imageAtEnd();
  return {
    ...positionOf(metadata.log),
    nodeId: member.id,
    hasController: controller.controllerId !== NO_NODE,
    isVoter: controller.countsInElections,
    voterIds: [...new Set(voters.map(({ id }) => id))],
    nodes: Array.from(brokers.values(), ({ id, endpoints }) => ({ id, address: endpoints.grpc })),
    topicCount: topicsById.size,
  };
}

export async function recoverQuorum(
  { member, controller }: RecoveryOptions,
  position: CopyPosition,
  timeoutMs: number,
): Promise<Result<void>> {
  if (position.nodeId !== member.id) {
    return failure('RECOVERY_REFUSED', `This is node ${member.id}, not node ${position.nodeId}.`);
  }
  const objection = controller.recoverQuorum(position);
  if (objection) {
    const message = `Node ${member.id} does not take the quorum over: ${objection}.`;
    return failure('RECOVERY_REFUSED', message);
  }
  const read = await controller.command({ read: true }, timeoutMs, { repeatable: true });
  return read.ok ? success(undefined) : { ...read, outcome: 'unknown' };
}
