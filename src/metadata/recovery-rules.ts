/** What the metadata becomes when an operator gives data up. Nothing here happens by itself. */
import type { wire } from '#generated/internal';
import { targetOf, type PartitionState } from '../model/cluster.ts';
import { failure, success, type Result } from '../model/errors.ts';
import type { Cluster } from './broker-rules.ts';
import type { ClusterImage } from './image.ts';
import { redirect } from './move-rules.ts';
import { changed } from './partition-rules.ts';
import { partitionRecord, type NewRecord } from './records.ts';

/** The last era's ids are still safe integers. */
const PRODUCER_IDS_PER_EPOCH = 2 ** 20;

export const changedSincePlanned = (topic: string, partition: number) =>
  failure(
    'RECOVERY_REFUSED',
    `${topic}/${partition} has changed since its recovery was planned. Plan it again.`,
  );

export function recoverPartitions(
  { image }: Cluster,
  plan: wire.Recoveries,
  timeMs: number,
): Result<NewRecord[]> {
  const records = new Map<PartitionState, NewRecord>();
  for (const recovery of plan.partitions) {
    const { topicId, partition, survivor } = recovery;
    const topic = image.topicsById.get(topicId);
    const state = topic?.partitions[partition];
    const isCurrent =
      state?.partitionEpoch === recovery.partitionEpoch &&
      image.isLive(survivor) &&
      image.brokers.get(survivor)!.epoch === recovery.brokerEpoch &&
      (!recovery.isLeading ||
        (state.leader === survivor && !recovery.overruled.includes(survivor)));
    if (!isCurrent) return changedSincePlanned(topic?.name ?? topicId, partition);
    records.set(state, partitionRecord(topicId, partition, recovered(state, recovery, timeMs)));
  }
  return success([...records.values()]);
}

function recovered(state: PartitionState, plan: wire.Recovery, timeMs: number): PartitionState {
  const { survivor, overruled } = plan;
  const abandoned = [...(state.recovery?.abandoned ?? []), ...plan.damage];
  if (plan.isLeading) {
    const { leaderEpoch = 0, resumeOffset = 0 } = state.recovery ?? {};
    return changed(state, {
      isr: state.isr.filter((id) => !overruled.includes(id)),
      recovery: {
        leaderEpoch: overruled.length > 0 ? state.leaderEpoch : leaderEpoch,
        resumeOffset,
        abandoned,
        timeMs,
      },
    });
  }
  const placed = state.replicas.includes(survivor)
    ? state
    : redirect(state, [survivor, ...targetOf(state).slice(1)], () => false);
  const leaderEpoch = state.leaderEpoch + 1;
  const resumeOffset = Math.max(plan.resumeOffset, state.startOffset);
  // Later offsets are used again, and damage to those has not been given up.
  const stillLost = abandoned.filter(({ endOffset }) => endOffset <= resumeOffset);
  const recovery = { leaderEpoch, resumeOffset, abandoned: stillLost, timeMs };
  const next = changed(placed, { isr: [survivor], doubted: [], leader: survivor, recovery });
  return { ...next, leaderEpoch };
}

/**
 * For a copy of the metadata that may lack its last changes. Any in-sync set may have shrunk in them,
 * so its members compare logs first. Epochs and producer ids go on from the era's first epoch, which
 * is drawn: so none is used again that those changes gave out, or another recovery from a like copy.
 */
export function afterQuorumLoss(image: ClusterImage, firstEpoch: number): NewRecord[] {
  const partitions = Array.from(image.partitions(), ({ topic, index, state }) =>
    partitionRecord(topic.id, index, {
      ...state,
      doubted: state.isr,
      leaderEpoch: Math.max(firstEpoch, state.leaderEpoch + 1),
      partitionEpoch: Math.max(firstEpoch, state.partitionEpoch + 1),
    }),
  );
  const nextProducerId = Math.max(firstEpoch * PRODUCER_IDS_PER_EPOCH, image.nextProducerId);
  return [{ nextProducerId }, ...partitions];
}
