/** What the metadata becomes when an operator gives data up. Nothing here happens by itself. */
import type { wire } from '#generated/internal';
import { targetOf, type PartitionState } from '../model/cluster.ts';
import { failure, success, type Result } from '../model/errors.ts';
import type { Cluster } from './broker-rules.ts';
import type { ClusterImage } from './image.ts';
import { redirect } from './move-rules.ts';
import { changed } from './partition-rules.ts';
import { partitionRecord, type NewRecord } from './records.ts';

/** Far more than the lost part of the metadata log can have used. */
const EPOCH_GAP = 100_000;
const PRODUCER_ID_GAP = 1_000_000_000;

export function recoverPartitions({ image }: Cluster, plan: wire.Recoveries): Result<NewRecord[]> {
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
    if (!isCurrent) {
      const message = `${topic?.name ?? topicId}/${partition} has changed since its recovery was planned. Plan it again.`;
      return failure('RECOVERY_REFUSED', message);
    }
    records.set(state, partitionRecord(topicId, partition, recovered(state, recovery)));
  }
  return success([...records.values()]);
}

function recovered(state: PartitionState, plan: wire.Recovery): PartitionState {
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
      },
    });
  }
  const placed = state.replicas.includes(survivor)
    ? state
    : redirect(state, [survivor, ...targetOf(state).slice(1)], () => false);
  const leaderEpoch = state.leaderEpoch + 1;
  const resumeOffset = Math.max(plan.resumeOffset, state.startOffset);
  const recovery = { leaderEpoch, resumeOffset, abandoned };
  const next = changed(placed, { isr: [survivor], doubted: [], leader: survivor, recovery });
  return { ...next, leaderEpoch };
}

/**
 * For a copy of the metadata that may lack its last changes. No epoch or producer id that those gave
 * out is used again. Any in-sync set may have shrunk in them, so its members compare logs first.
 */
export function afterQuorumLoss(image: ClusterImage): NewRecord[] {
  const partitions = Array.from(image.partitions(), ({ topic, index, state }) =>
    partitionRecord(topic.id, index, {
      ...state,
      doubted: state.isr,
      leaderEpoch: state.leaderEpoch + EPOCH_GAP,
      partitionEpoch: state.partitionEpoch + EPOCH_GAP,
    }),
  );
  return [{ nextProducerId: image.nextProducerId + PRODUCER_ID_GAP }, ...partitions];
}
