/** The controller's decisions on who leads a partition and who is in sync. */
import type { wire } from '#generated/internal';
import type { BrokerState, PartitionState } from '../model/cluster.ts';
import { NO_NODE, type Uuid } from '../model/ids.ts';
import type { ClusterImage } from './image.ts';
import { partitionRecord, type NewRecord } from './records.ts';

export interface LostBroker {
  readonly id: number;
  /** Its old disk, if it has come back with another. */
  readonly wipedDiskId?: Uuid | undefined;
}

type IsLive = (nodeId: number) => boolean;

/** The first live in-sync replica in assignment order. There is no unclean election. */
function chooseLeader(replicas: readonly number[], isr: readonly number[], isLive: IsLive): number {
  return replicas.find((id) => isr.includes(id) && isLive(id)) ?? NO_NODE;
}

function changed(state: PartitionState, isr: readonly number[], leader: number): PartitionState {
  return {
    replicas: state.replicas,
    isr: state.replicas.filter((id) => isr.includes(id)),
    leader,
    leaderEpoch: state.leaderEpoch + (leader === state.leader ? 0 : 1),
    partitionEpoch: state.partitionEpoch + 1,
    startOffset: state.startOffset,
    lostDiskId: '',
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
    leader: chooseLeader(replicas, isr, isLive),
    leaderEpoch: 0,
    partitionEpoch: 0,
    startOffset: 0,
    lostDiskId: '',
  };
}

/**
 * A dead member stays in an in-sync set that is down to its minimum: nothing commits without it, so
 * it still holds everything and can lead when it returns. A wiped one holds nothing, and goes.
 */
export function withoutBroker(
  state: PartitionState,
  lost: LostBroker,
  minimum: number,
  isLive: IsLive,
): PartitionState | undefined {
  if (!state.isr.includes(lost.id)) return undefined;
  const leaves = lost.wipedDiskId !== undefined || state.isr.length > minimum;
  if (!leaves && state.leader !== lost.id) return undefined;
  const others = state.isr.filter((id) => id !== lost.id);
  const leader =
    state.leader === lost.id ? chooseLeader(state.replicas, others, isLive) : state.leader;
  const next = changed(state, leaves ? others : state.isr, leader);
  return next.isr.length > 0 ? next : { ...next, lostDiskId: lost.wipedDiskId! };
}

export function withBroker(
  state: PartitionState,
  { id: nodeId, diskId }: BrokerState,
): PartitionState | undefined {
  // The disk was not wiped after all, only missing for a while. Nothing was written meanwhile.
  if (state.lostDiskId === diskId) return changed(state, [nodeId], nodeId);
  const canLead = state.leader === NO_NODE && state.isr.includes(nodeId);
  return canLead ? changed(state, state.isr, nodeId) : undefined;
}

/** Settles the proposals of one leader. One that names an old partition epoch is dropped. */
export function decideProposals(
  image: ClusterImage,
  leaderId: number,
  proposals: readonly wire.Proposal[],
): NewRecord[] {
  const decided = new Map<PartitionState, NewRecord>();
  for (const proposal of proposals) {
    const { topicId, partition, partitionEpoch } = proposal;
    const state = image.topicsById.get(topicId)?.partitions[partition];
    if (state?.partitionEpoch !== partitionEpoch || state.leader !== leaderId) continue;
    const isr = isAdmissible(image, state, proposal) ? proposal.isr : state.isr;
    const successor = proposal.resign
      ? chooseLeader(state.replicas, isr, (id) => id !== leaderId && image.isLive(id))
      : NO_NODE;
    const next = changed(state, isr, successor === NO_NODE ? leaderId : successor);
    decided.set(state, partitionRecord(topicId, partition, next));
  }
  return [...decided.values()];
}

/** A replica that has restarted since it caught up may have come back with an empty disk. */
function isAdmissible(
  image: ClusterImage,
  state: PartitionState,
  proposal: wire.Proposal,
): boolean {
  return proposal.isr.every(
    (id, index) =>
      state.isr.includes(id) ||
      (image.isLive(id) && image.brokers.get(id)?.epoch === proposal.brokerEpochs[index]),
  );
}
