/** The controller's decisions on who leads a partition and who is in sync. */
import type { wire } from '#generated/internal';
import { isTrusted, type BrokerState, type PartitionState } from '../model/cluster.ts';
import { NO_NODE, type Uuid } from '../model/ids.ts';
import type { ClusterImage } from './image.ts';
import { partitionRecord, type NewRecord } from './records.ts';

export interface LostBroker {
  readonly id: number;
  /** Its old disk, if it has come back with another. */
  readonly wipedDiskId?: Uuid | undefined;
  /** It has come back from an unclean stop, or with a damaged journal. */
  readonly isInDoubt?: boolean;
}

type IsLive = (nodeId: number) => boolean;

type Members = Pick<PartitionState, 'replicas' | 'isr' | 'doubted'>;

/**
 * The first live in-sync replica in assignment order. There is no unclean election: one in doubt is
 * the last choice, and only finds out who should lead.
 */
function chooseLeader(members: Members, isLive: IsLive): number {
  const live = members.replicas.filter((id) => members.isr.includes(id) && isLive(id));
  return live.find((id) => isTrusted(members, id)) ?? live[0] ?? NO_NODE;
}

/** The next state, in a partition epoch that voids every proposal in flight. */
export function changed(
  state: PartitionState,
  change: Partial<Pick<PartitionState, keyof Members | 'leader' | 'move' | 'recovery'>>,
): PartitionState {
  const next = { ...state, ...change };
  const isr = next.replicas.filter((id) => next.isr.includes(id));
  return {
    ...next,
    isr,
    doubted: isr.filter((id) => next.doubted.includes(id)),
    leaderEpoch: state.leaderEpoch + (next.leader === state.leader ? 0 : 1),
    partitionEpoch: state.partitionEpoch + 1,
    lostDiskId: isr.length > 0 ? '' : state.lostDiskId,
  };
}

export function newPartition(replicas: number[], minimum: number, isLive: IsLive): PartitionState {
  // An empty log is in sync on any replica, so fenced ones may make up the minimum.
  const live = replicas.filter(isLive);
  const fenced = replicas.filter((id) => !isLive(id));
  const isr = [...live, ...fenced].slice(0, Math.max(live.length, minimum));
  return {
    replicas,
    isr,
    doubted: [],
    leader: chooseLeader({ replicas, isr, doubted: [] }, isLive),
    leaderEpoch: 0,
    partitionEpoch: 0,
    startOffset: 0,
    lostDiskId: '',
  };
}

/**
 * A dead member stays in an in-sync set that is down to its minimum: nothing commits without it, so
 * it still holds everything and can lead when it returns. A wiped one holds nothing, and goes.
 *
 * After a power loss the members come back one by one, and any of them may turn out to have the only
 * whole copy. So one in doubt is marked and not dropped, and the last that is trusted stays too.
 */
export function withoutBroker(
  state: PartitionState,
  lost: LostBroker,
  minimum: number,
  isLive: IsLive,
): PartitionState | undefined {
  if (!state.isr.includes(lost.id)) return undefined;
  const others = state.isr.filter((id) => id !== lost.id);
  const isSpare = others.length >= minimum && others.some((id) => isTrusted(state, id));
  const leaves = lost.wipedDiskId !== undefined || (isSpare && !lost.isInDoubt);
  if (!leaves && !lost.isInDoubt && state.leader !== lost.id) return undefined;
  const next = changed(state, {
    isr: leaves ? others : state.isr,
    doubted: lost.isInDoubt ? [...state.doubted, lost.id] : state.doubted,
    leader:
      state.leader === lost.id ? chooseLeader({ ...state, isr: others }, isLive) : state.leader,
  });
  return next.isr.length > 0 ? next : { ...next, lostDiskId: lost.wipedDiskId! };
}

export function withBroker(
  state: PartitionState,
  { id: leader, diskId }: BrokerState,
): PartitionState | undefined {
  // The disk was not wiped after all, only missing for a while. Nothing was written meanwhile.
  if (state.lostDiskId === diskId) {
    return changed(state, { isr: [leader], doubted: [leader], leader });
  }
  const canLead = state.leader === NO_NODE && state.isr.includes(leader);
  return canLead ? changed(state, { leader }) : undefined;
}

/** Settles the proposals of one leader. One that names an old partition epoch is dropped. */
export function decideProposals(
  image: ClusterImage,
  leaderId: number,
  proposals: readonly wire.Proposal[],
): NewRecord[] {
  const decided = new Map<PartitionState, NewRecord>();
  for (const proposal of proposals) {
    const { topicId, partition, partitionEpoch, nominee } = proposal;
    const state = image.topicsById.get(topicId)?.partitions[partition];
    if (state?.partitionEpoch !== partitionEpoch || state.leader !== leaderId) continue;
    const next = nominee ? appoint(image, state, nominee) : changeMembers(image, state, proposal);
    decided.set(state, partitionRecord(topicId, partition, next));
  }
  return [...decided.values()];
}

/** A replica that has restarted since it showed its log may have come back with less. */
function isSameProcess(image: ClusterImage, nodeId: number, brokerEpoch: number | undefined) {
  return image.isLive(nodeId) && image.brokers.get(nodeId)?.epoch === brokerEpoch;
}

function appoint(image: ClusterImage, state: PartitionState, nominee: wire.Nominee) {
  const { nodeId: leader, brokerEpoch } = nominee;
  if (!isSameProcess(image, leader, brokerEpoch)) return changed(state, {});
  const doubted = state.doubted.filter((id) => id !== leader);
  return changed(state, { isr: [...new Set([...state.isr, leader])], doubted, leader });
}

function changeMembers(image: ClusterImage, state: PartitionState, proposal: wire.Proposal) {
  const proven = proposal.isr.filter((id, index) =>
    isSameProcess(image, id, proposal.brokerEpochs[index]),
  );
  const isAdmissible = proposal.isr.every((id) => state.isr.includes(id) || proven.includes(id));
  const members = {
    replicas: state.replicas,
    isr: isAdmissible ? proposal.isr : state.isr,
    doubted: state.doubted.filter((id) => !proven.includes(id)),
  };
  if (!proposal.resign) return changed(state, members);
  // A leader that a move is about to drop passes to one that stays, or the move would never end.
  const staying = state.move?.to.includes(state.leader) === false ? state.move.to : [];
  const heir = staying.find((id) => isTrusted(members, id) && image.isLive(id));
  const hasRoom = !image.brokers.get(state.leader)!.isFull;
  const leader = heir !== undefined && hasRoom ? heir : chooseHeir(image, members, state.leader);
  return changed(state, { ...members, leader });
}

/** A leader in doubt may pass to another in doubt. They take turns, so that each gets to ask. */
function chooseHeir(image: ClusterImage, members: Members, leader: number): number {
  const live = members.replicas.filter((id) => members.isr.includes(id) && image.isLive(id));
  const heirs = live.filter((id) => id !== leader && isTrusted(members, id));
  const heir = heirs.find((id) => !image.brokers.get(id)!.isFull) ?? heirs[0];
  if (heir !== undefined || isTrusted(members, leader)) return heir ?? leader;
  return live[live.indexOf(leader) + 1] ?? live[0] ?? leader;
}
