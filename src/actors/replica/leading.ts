/** What a partition's leader does. The chart decides when. */
import { isMoveReady } from '../../metadata/move-rules.ts';
import { offsetCountOf } from '../../model/batch-header.ts';
import { failure, success, type Failure } from '../../model/errors.ts';
import { fillerBatch } from '../../model/filler.ts';
import { invariant } from '../../model/invariant.ts';
import type { Feed } from '../../peers/feed.ts';
import { InSyncSet } from '../../replication/in-sync-set.ts';
import { Leadership } from '../../replication/leadership.ts';
import type { AppendEvent, Lead, ReplicaContext, Request } from './context.ts';
import { encodeSnapshot } from './snapshot.ts';

export const PROPOSAL_REPEAT_MS = 300;
const MAX_FILLER_OFFSETS = 2 ** 30;

export function leadOf({ lead }: ReplicaContext): Lead {
  invariant(lead, 'a leader has a leadership');
  return lead;
}

export function beginLead(context: ReplicaContext, onCaughtUp: () => void): Lead {
  const { host, partition, assignment, wantTick, wantCheckpoint } = context;
  const inSync = new InSyncSet(host, assignment.state, assignment.minInSyncReplicas);
  const leadership: Leadership = new Leadership({
    log: partition.log,
    epoch: assignment.state.leaderEpoch,
    highWatermark: partition.highWatermark,
    rule: inSync,
    onCommit(highWatermark) {
      partition.commit(highWatermark);
      wantCheckpoint();
    },
    onProgress(follower) {
      if (!inSync.isOutside(follower)) return;
      // Under load a follower is level only for an instant, which a tick would miss.
      if (inSync.mayJoin(follower, leadership)) onCaughtUp();
      else wantTick();
    },
    onBehindStart: (follower) => (follower as Feed).sendSnapshot(encodeSnapshot(partition)),
    throttleOf: ({ nodeId }) => (inSync.mayThrottle(nodeId) ? host.throttle : undefined),
  });
  return { leadership, inSync, tenant: undefined, lastProposal: undefined };
}

/** Offsets that a recovery gave up stay empty, so that no reader's position comes to mean another record. */
export function skipLostOffsets(context: ReplicaContext): void {
  const { partition, assignment } = context;
  const { leadership } = leadOf(context);
  const resumeOffset = assignment.state.recovery?.resumeOffset ?? 0;
  while (partition.log.endOffset < resumeOffset) {
    const count = Math.min(MAX_FILLER_OFFSETS, resumeOffset - partition.log.endOffset);
    const filler = fillerBatch(0, count, leadership.epoch);
    leadership.append(filler);
    partition.apply(filler);
  }
}

export function write(context: ReplicaContext, event: AppendEvent): void {
  const { batch } = event.request;
  const { leadership, tenant } = leadOf(context);
  const baseOffset = leadership.append(batch);
  context.partition.apply(batch);
  acknowledge(context, event, baseOffset);
  tenant?.appended(batch);
}

/** Answers once the batch at `baseOffset` is as safe as the request asks. */
export function acknowledge(context: ReplicaContext, event: AppendEvent, baseOffset: number): void {
  const { leadership } = leadOf(context);
  const { request, deadlineMs, reply } = event;
  const endOffset = baseOffset + offsetCountOf(request.batch);
  // The batch is in the log. Whatever ends the wait, another leader may yet commit it.
  const settle = (why?: Failure) =>
    reply(
      why
        ? { ...why, outcome: 'unknown' }
        : success({ baseOffset, logStartOffset: context.partition.startOffset }),
    );
  if (request.acks === 'all') leadership.whenCommitted(endOffset, deadlineMs, settle);
  else leadership.whenSynced(endOffset, deadlineMs, settle);
  context.wantTick();
}

export function refuseWhenCertain(context: ReplicaContext, event: Request, refusal: Failure): void {
  leadOf(context).leadership.whenCertain(event.deadlineMs, (why) =>
    event.reply(why ? { ...why, outcome: refusal.outcome } : refusal),
  );
  context.wantTick();
}

export function whenConfirmed(context: ReplicaContext, event: Request, read: () => void): void {
  leadOf(context).leadership.whenConfirmed(event.deadlineMs, (why) =>
    why ? event.reply(why) : read(),
  );
  context.wantTick();
}

export function transactionFlaw({ partition }: ReplicaContext, { request }: AppendEvent) {
  return partition.producers.checkPlace(request.batch, request.transaction?.turn);
}

export function sequenceFlaw({ partition, assignment }: ReplicaContext, { request }: AppendEvent) {
  const { batch, sparseSequence = false } = request;
  return partition.producers.check(batch, sparseSequence, assignment.earlierProducerIds);
}

export function notEnoughReplicas({ partition, assignment }: ReplicaContext): Failure {
  const { state, minInSyncReplicas } = assignment;
  const message = `${partition.label} needs ${minInSyncReplicas} live replicas in sync, and has fewer (its in-sync set is ${state.isr.join(', ')}).`;
  return failure('NOT_ENOUGH_REPLICAS', message);
}

export function diskFull({ partition }: ReplicaContext, nodeId: number): Failure {
  const message = `${partition.label} takes no writes while the disk of node ${nodeId} is nearly full. Free some space there, or delete or trim a topic.`;
  return failure('DISK_FULL', message);
}

export function wakeFollowers(context: ReplicaContext): void {
  for (const follower of leadOf(context).leadership.followers.values()) follower.wake();
}

/** Proposes a change of the in-sync set or of the leader, if one is due. */
export function review(context: ReplicaContext, resign: boolean): void {
  const { host, partition, assignment, wantTick } = context;
  const lead = leadOf(context);
  const { leadership, inSync, lastProposal } = lead;
  const { partitionEpoch, move } = assignment.state;
  // Writes now wait for the new replicas, which must not wait for their turn at the throttle.
  if (move && !inSync.hasEnoughLiveMembers) wakeFollowers(context);
  if (
    lastProposal?.partitionEpoch === partitionEpoch &&
    host.uptimeMs - lastProposal.atMs < PROPOSAL_REPEAT_MS
  ) {
    return wantTick();
  }
  const change = inSync.review(leadership, resign && inSync.hasSuccessor);
  if (change) {
    const { topicId, partition: index } = partition.log.name;
    lead.lastProposal = { partitionEpoch, atMs: host.uptimeMs };
    host.propose({ topicId, partition: index, partitionEpoch, ...change });
  }
  if (change || !leadership.isSettled || inSync.needsReview(leadership)) return wantTick();
  inSync.rest();
  // A broker's return can make the move ready to end, and changes nothing in the partition.
  if (isLastToLeave(context, () => true)) wantTick();
}

/** Whether its move lacks nothing but that this leader hands over. */
export function isLastToLeave(
  { host, assignment }: ReplicaContext,
  isLive: (id: number) => boolean,
) {
  const { state, minInSyncAfterMove } = assignment;
  const isLeaving = state.move?.to.includes(host.nodeId) === false;
  return isLeaving && isMoveReady(state, minInSyncAfterMove, isLive);
}
