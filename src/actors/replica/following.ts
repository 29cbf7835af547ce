/** What a partition's follower does. The chart decides when. */
import { clipFiller } from '../../model/filler.ts';
import type { LogPosition } from '../../model/log.ts';
import type { BatchesEvent, LeaderEvent, Subscription } from '../../peers/subscriptions.ts';
import { truncationOffset } from '../../replication/epochs.ts';
import type { ReplicaContext } from './context.ts';

export function subscribe(
  { host, partition, assignment }: ReplicaContext,
  send: (event: LeaderEvent) => void,
): Subscription {
  const { topicId, partition: index } = partition.log.name;
  const { leader, leaderEpoch } = assignment.state;
  const { brokerEpoch, metadataOffset } = host;
  const epochs = { leaderEpoch, brokerEpoch, joinedEpoch: partition.joinedEpoch };
  const target = { topicId, partition: index, metadataOffset, ...epochs };
  return host.subscriptionsTo(leader)!.follow(partition.log, target, send);
}

export function copy(context: ReplicaContext, event: BatchesEvent): void {
  const { partition, subscription } = context;
  const { needsReplay } = partition;
  for (const sent of event.batches) {
    const batch = clipFiller(sent, partition.log.endOffset);
    partition.log.append(batch);
    if (!needsReplay) partition.apply(batch);
  }
  subscription!.confirm(event.round);
  learnCommit(context, event);
}

/** Only a full disk makes the chart do other than copy, so until then it is spared these events. */
export function copyAsTheyCome(context: ReplicaContext): void {
  const { host, subscription } = context;
  subscription!.onBatches = (event) =>
    host.isFull(host.nodeId) ? subscription!.send(event) : copy(context, event);
}

export function learnCommit(
  { partition, wantCheckpoint }: ReplicaContext,
  { highWatermark }: BatchesEvent,
): void {
  wantCheckpoint();
  partition.commit(Math.min(highWatermark, partition.log.endOffset));
}

export function truncate({ host, partition }: ReplicaContext, divergence: LogPosition): void {
  const { label, log } = partition;
  const to = truncationOffset(log, divergence);
  host.logger.info('replica.truncated', { partition: label, from: log.endOffset, to });
  partition.truncate(to);
}
