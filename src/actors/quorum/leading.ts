/** What the quorum's leader does. The chart decides when. */
import { encodeRecords, type NewRecord } from '../../metadata/records.ts';
import { newUuid } from '../../model/ids.ts';
import { invariant } from '../../model/invariant.ts';
import type { Channel } from '../../peers/channel.ts';
import type { Feed } from '../../peers/feed.ts';
import { majorityRule, sessionOf } from '../../raft/majority.ts';
import { positionOf } from '../../replication/epochs.ts';
import { Leadership, type Follower } from '../../replication/leadership.ts';
import type { QuorumContext } from './context.ts';
import { seizureRecords } from './seizure.ts';

export function leadershipOf({ leadership }: QuorumContext): Leadership {
  invariant(leadership, 'a leader has a leadership');
  return leadership;
}

export function beginLeadership(context: QuorumContext, onProgress: () => void): Leadership {
  const { member, metadata, ballot, logger } = context;
  const leadership: Leadership = new Leadership({
    log: metadata.log,
    epoch: ballot.epoch,
    highWatermark: metadata.image.offset,
    rule: majorityRule(member, () => metadata.voters),
    onCommit(highWatermark) {
      // Brokers act on metadata only once they know it committed, so this news does not wait.
      for (const follower of leadership.followers.values()) follower.wake();
      metadata.commit(highWatermark);
      onProgress();
    },
    onProgress,
    onBehindStart(follower) {
      logger.info('metadata.snapshot-sent', { to: follower.nodeId });
      (follower as Feed).sendSnapshot(metadata.latestSnapshot);
    },
  });
  return leadership;
}

/**
 * Nothing commits in an epoch until it has a record of its own. The very first founds the cluster,
 * and that of a leader which nobody elected recovers it.
 */
export function openEpoch(context: QuorumContext): void {
  const { member, metadata, election, settings, random, clock } = context;
  const records: NewRecord[] = [{ epochBegan: member.id }];
  const voters = election?.foundingVoters;
  if (voters) {
    const foundingId = newUuid(random);
    const founding = { foundingId, clusterId: settings['cluster.id'] || foundingId };
    records.unshift({ founding }, { voters: { voters } });
  }
  const batch = encodeRecords(records.concat(election ? [] : seizureRecords(context)), clock.now());
  leadershipOf(context).append(batch);
  metadata.track(batch);
}

/** A round is both the leader's heartbeat and its check that a majority still follows. */
export function beat(context: QuorumContext): void {
  const { peers, contact, uptime, clock } = context;
  const leadership = leadershipOf(context);
  const begun = { uptimeMs: uptime.nowMs, monotonicMs: clock.monotonicMs() };
  leadership.whenConfirmed(Infinity, (why) => {
    if (!why) Object.assign(contact, begun);
  });
  for (const channel of peers.channels('control')) {
    if (!leadership.followers.get(channel.nodeId)?.isOpen) sendNotice(context, channel);
  }
}

export function sendNotice({ ballot, leaderId, metadata }: QuorumContext, to: Channel): void {
  const leaderAddress = metadata.voters.find(({ id }) => id === leaderId)?.address ?? '';
  const { epoch: lastEpoch, endOffset } = positionOf(metadata.log);
  to.post('notices', { epoch: ballot.epoch, leaderId, leaderAddress, lastEpoch, endOffset });
}

/** The voter that was asked for, or else the one furthest ahead, if it follows this leader now. */
export function findSuccessor(context: QuorumContext, wanted?: number): Follower | undefined {
  return context.metadata.voters
    .flatMap((voter) => sessionOf(voter, leadershipOf(context)) ?? [])
    .filter(({ nodeId, isOpen }) => isOpen && (wanted ?? nodeId) === nodeId)
    .sort((a, b) => b.syncedOffset - a.syncedOffset || b.confirmedRound - a.confirmedRound)[0];
}
