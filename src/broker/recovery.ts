/** What an operator does when data is gone for good: see what is lost, and then go on without it. */
import type { MetadataLog } from '../actors/quorum/metadata-log.ts';
import type { PlacedPartition } from '../metadata/image.ts';
import type { Trouble } from '../metadata/survey.ts';
import { takesReplicas } from '../model/cluster.ts';
import { failure, success, type Result } from '../model/errors.ts';
import { NO_NODE } from '../model/ids.ts';
import type {
  CopyPosition,
  MetadataCopy,
  PartitionRecovery,
} from '../model/placement-operations.ts';
import { isSameMember, type Member } from '../raft/majority.ts';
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
}

/** How many partitions are looked into at a time. */
const PLANS_AT_ONCE = 100;

const unheardFrom = (nodeId: number) =>
  failure('UNAVAILABLE', `Node ${nodeId} is live but did not answer, and may hold the best copy.`);

/** The metadata has just been refreshed. */
export async function planRecovery(node: RecoveryOptions, deadlineMs: number) {
  const { image } = node.metadata;
  const { troubles, unheard } = await gatherTroubles(node.calls, image, deadlineMs);
  if (unheard.length > 0) return unheardFrom(unheard[0]!);
  const byLabel = new Map<string, Trouble[]>();
  for (const one of troubles) byLabel.set(one.label, [...(byLabel.get(one.label) ?? []), one]);
  const troublesOf = ({ topic, index }: PlacedPartition) => byLabel.get(`${topic.name}/${index}`);
  const ailing = [...image.partitions()].filter(
    (one) => one.state.leader === NO_NODE || troublesOf(one),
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

async function planOne(
  { metadata: { image }, repairs }: RecoveryOptions,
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
  const chosen = isLeading ? leading : chooseSurvivor(state, standings);
  // With no copy left, the partition starts again, empty, on any broker.
  const spares = [...image.brokers.values()].filter((one) => !one.fenced && takesReplicas(one));
  const spare = spares[partition % spares.length];
  const kept = chosen ?? (spare && { nodeId: spare.id, brokerEpoch: spare.epoch, endOffset: 0 });
  if (!kept) return failure('UNAVAILABLE', 'No live broker can take replicas.');
  const { nodeId: survivor, brokerEpoch, endOffset } = kept;
  const committed = isLeading ? [] : knownCommits(state, standings).map((one) => one.endOffset);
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
    resumeOffset: Math.max(endOffset, state.startOffset, ...committed),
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
    isVoter: voters.some((voter) => isSameMember(voter, member)),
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
  if (!controller.recoverQuorum(position)) {
    const message = `Node ${member.id} has a controller, or its metadata is not as it was when the recovery was planned.`;
    return failure('RECOVERY_REFUSED', message);
  }
  const read = await controller.command({ read: true }, timeoutMs, { repeatable: true });
  return read.ok ? success(undefined) : { ...read, outcome: 'unknown' };
}
