/** The named guards, actions and delays of the quorum's chart. */
import { assign, enqueueActions, setup, type AnyActorRef } from 'xstate';
import type { wire } from '#generated/internal';
import { firstEpochOfNextEra } from '../../model/eras.ts';
import { failure } from '../../model/errors.ts';
import { NO_NODE } from '../../model/ids.ts';
import type { Channel } from '../../peers/channel.ts';
import { Election } from '../../raft/election.ts';
import { isSameMember } from '../../raft/majority.ts';
import { comparePositions, positionOf, truncationOffset } from '../../replication/epochs.ts';
import { DOUBT_PATIENCE_MS } from '../../replication/succession.ts';
import { narrowing } from '../narrowing.ts';
import type { QuorumContext, QuorumEvent, QuorumInput } from './context.ts';
import * as leading from './leading.ts';
import { leadershipOf } from './leading.ts';
import { findObjection, knowsItsEra } from './seizure.ts';
import { decodeSnapshot } from './snapshot.ts';

const on = narrowing<QuorumContext, QuorumEvent>();

/** A sole first voter with an empty disk may be a wiped one. This is time for its cluster to redial it. */
const SOLE_FOUNDER_DELAY_MS = 1000;

/** Positive if the candidate's log is more up to date than this node's. */
function compareLogs({ metadata }: QuorumContext, { lastEpoch, endOffset }: wire.VoteRequest) {
  return comparePositions({ epoch: lastEpoch, endOffset }, positionOf(metadata.log));
}

/** A node that has belonged to a cluster helps to found no other, whatever it has forgotten. */
function mayBack(context: QuorumContext, request: wire.VoteRequest): boolean {
  const wouldFound = request.endOffset === 0;
  return compareLogs(context, request) >= 0 && !(wouldFound && context.ballot.hasJoinedCluster);
}

/** The node may have stopped during the write, and xstate's development build would print that. */
function tellBallotSaved(self: AnyActorRef): void {
  if (self.getSnapshot().status === 'active') self.send({ type: 'ballotSaved' });
}

const isInDoubt = ({ ballot, uptime }: QuorumContext) =>
  ballot.isInDoubt && uptime.nowMs < DOUBT_PATIENCE_MS;

const knownVoters = ({ hint, metadata, founders }: QuorumContext) => [
  ...(hint ? [hint] : []),
  ...metadata.voters,
  ...founders,
];

function askForVotes(context: QuorumContext, preVote: boolean, channels: Iterable<Channel>): void {
  const { epoch: lastEpoch, endOffset } = positionOf(context.metadata.log);
  const epoch = context.ballot.epoch + (preVote ? 1 : 0);
  for (const channel of channels) {
    if (!context.election?.includes(channel.nodeId)) continue;
    channel.post('voteRequests', { epoch, preVote, endOffset, lastEpoch });
  }
}

export const quorumSetup = setup({
  types: {} as { context: QuorumContext; events: QuorumEvent; input: QuorumInput },
  delays: {
    // Followers that lose their leader together should not all stand at once.
    campaignDelay: ({ context: { settings, random, metadata } }) => {
      const listed = settings['controller.quorum.voters'].length;
      if (metadata.voters.length === 0 && listed === 1) return SOLE_FOUNDER_DELAY_MS;
      if ((metadata.voters.length || listed) <= 1) return 0;
      return (random.fraction() * settings['controller.quorum.election.timeout.ms']) / 3;
    },
    // It grows, or a disk that takes longer than this to save a vote would never see one counted.
    electionTimeout: ({ context: { settings, random, attempts } }) =>
      settings['controller.quorum.election.timeout.ms'] *
      (1 + random.fraction()) *
      Math.min(8, Math.max(1, attempts)),
    transferTimeout: ({ context }) => context.settings['controller.quorum.fetch.timeout.ms'],
  },
  guards: {
    isVoter: ({ context: { metadata, member } }) =>
      metadata.voters.some((voter) => isSameMember(voter, member)),
    // Its removal may be in no other log, and then the others need its vote but can never get it.
    isOutgoingVoter: ({ context: { metadata, member } }) =>
      metadata.outgoingVoters.some((voter) => isSameMember(voter, member)),
    mayFound: ({ context: { metadata, member, founders, peers, ballot } }) =>
      !metadata.foundingId &&
      !ballot.hasJoinedCluster &&
      !peers.knowsFoundedNode &&
      founders.some(({ id }) => id === member.id),
    knowsItsEra: ({ context }) => knowsItsEra(context),
    maySeize: on('recover', (context, { position }) => !findObjection(context, position)),
    hasLaterEpoch: on(['notice', 'voteRequest'], ({ ballot }, { message }) => {
      return message.epoch > ballot.epoch;
    }),
    hasEarlierEpoch: on('notice', ({ ballot }, { message }) => message.epoch < ballot.epoch),
    isFromLeader: on('notice', ({ ballot }, { from, message }) => {
      return message.epoch === ballot.epoch && message.leaderId === from.nodeId;
    }),
    isThisEpoch: on(
      ['vote', 'takeover'],
      ({ ballot }, { message }) => message.epoch === ballot.epoch,
    ),
    isNextEpoch: on('preVote', ({ ballot }, { message }) => message.epoch === ballot.epoch + 1),
    wouldVote: on('preVoteRequest', (context, { message }) => {
      return message.epoch > context.ballot.epoch && mayBack(context, message);
    }),
    // Two that canvass at once would split the vote, so the same one of them always gives way.
    isBetterCandidate: on('preVoteRequest', (context, { from, message }) => {
      return compareLogs(context, message) > 0 || from.nodeId < context.member.id;
    }),
    hasNotVoted: on('voteRequest', ({ ballot }, { message }) => {
      return message.epoch === ballot.epoch && !ballot.hasVoted;
    }),
    candidateIsUpToDate: on('voteRequest', (context, { message }) => mayBack(context, message)),
    hasWon: ({ context }) => context.election!.isWon,
    ballotIsSaved: ({ context }) => context.ballot.isSaved,
    hasLostContact: ({ context: { uptime, contact, settings } }) =>
      uptime.nowMs - contact.uptimeMs > settings['controller.quorum.fetch.timeout.ms'],

    canReachLeader: ({ context }) => !!context.peers.channel(context.leaderId, 'control'),
    reachesPastLog: on('snapshotSaved', ({ metadata }, { snapshot }) => {
      return snapshot.endOffset > metadata.log.endOffset;
    }),

    followsThisEpoch: on('follow', ({ ballot }, { feed }) => feed.leaderEpoch === ballot.epoch),
    hasCommittedAll: ({ context: { metadata } }) =>
      metadata.image.offset === metadata.log.endOffset,
    hasSuccessor: on('transfer', (context, { to }) => !!leading.findSuccessor(context, to)),
    successorIsLevel: ({ context }) =>
      leading.findSuccessor(context, context.successorId)?.syncedOffset ===
      context.metadata.log.endOffset,
  },
  actions: {
    dialVoters: ({ context }) => context.peers.want('control', knownVoters(context)),
    // A node that was away while the voters changed may know none of them.
    dialAbsentNodes: ({ context }) => {
      const absent = [...context.metadata.image.brokers.values()]
        .filter(({ fenced }) => fenced)
        .map(({ id, endpoints }) => ({ id, address: endpoints.peer }));
      context.peers.want('control', [...absent, ...knownVoters(context)]);
    },
    noteLogEnd: on('notice', ({ logEnds }, { from, message: { lastEpoch, endOffset } }) => {
      logEnds.set(from, { epoch: lastEpoch, endOffset });
    }),
    takeHint: assign(
      on('notice', ({ hint }, { message: { leaderId: id, leaderAddress: address } }) => ({
        hint: address ? { id, address } : hint,
      })),
    ),
    sendNotice: on(['notice', 'preVoteRequest', 'voteRequest', 'connected'], (context, { from }) =>
      leading.sendNotice(context, from),
    ),
    // With a majority of these no leader is ever elected, and the log must say why.
    reportForgetfulVoter: on('connected', ({ metadata, logger }, { from }) => {
      const seats = metadata.voters.filter(({ id }) => id === from.nodeId);
      if (seats.length === 0 || seats.some(({ diskId }) => diskId === from.diskId)) return;
      logger.warn('quorum.voter-lost-metadata', { voter: from.nodeId });
    }),
    adoptEpoch: enqueueActions(({ context, event, enqueue, self }) => {
      const { epoch } = (event as Extract<QuorumEvent, { type: 'notice' }>).message;
      context.ballot.cast(epoch, NO_NODE, () => tellBallotSaved(self));
      enqueue.raise(event);
    }),
    forgetLeader: assign({ leaderId: NO_NODE }),
    touch: ({ context: { contact, uptime, clock } }) => {
      contact.uptimeMs = uptime.nowMs;
      contact.monotonicMs = clock.monotonicMs();
    },

    beginElection: assign(({ context }) => ({
      election: new Election(context.metadata.voters, context.founders),
    })),
    countAttempt: assign({ attempts: ({ context }) => context.attempts + 1 }),
    resetAttempts: assign({ attempts: 0 }),
    voteForSelf: ({ context: { ballot, member, logger }, self }) => {
      ballot.cast(ballot.epoch + 1, member.id, () => tellBallotSaved(self));
      logger.info('quorum.candidate', { epoch: ballot.epoch });
    },
    beginEra: assign(({ context: { ballot, member, random, logger }, self }) => {
      const epoch = firstEpochOfNextEra(ballot.epoch, random.fraction());
      ballot.cast(epoch, member.id, () => tellBallotSaved(self));
      logger.warn('quorum.recovered', { epoch });
      return { election: undefined };
    }),
    countOwnPreVote: ({ context }) => context.election!.grant(context.member, isInDoubt(context)),
    countOwnVote: ({ context }) => context.election!.grant(context.member),
    countVote: on(['vote', 'preVote'], ({ election }, { from, message }) => {
      election!.grant({ id: from.nodeId, diskId: from.diskId }, message.isInDoubt);
    }),
    askForPreVotes: ({ context }) => askForVotes(context, true, context.peers.channels('control')),
    askNewcomer: on('connected', (context, { from }) => askForVotes(context, true, [from])),
    askForVotes: ({ context }) => askForVotes(context, false, context.peers.channels('control')),
    grantPreVote: on('preVoteRequest', (context, { from, message: { epoch } }) => {
      from.post('votes', { epoch, preVote: true, isInDoubt: isInDoubt(context) });
    }),
    grantVote: ({ context, event, self }) => {
      const { from, message } = event as Extract<QuorumEvent, { type: 'voteRequest' }>;
      context.ballot.cast(message.epoch, from.nodeId, () => {
        from.post('votes', { epoch: message.epoch });
        tellBallotSaved(self);
      });
    },

    followSender: assign(
      on('notice', ({ logger, ballot }, { from }) => {
        logger.info('quorum.following', { leader: from.nodeId, epoch: ballot.epoch });
        return { leaderId: from.nodeId };
      }),
    ),
    statePosition: assign(({ context: { peers, leaderId, metadata, ballot }, self }) => {
      const { subscriptions } = peers.conversation(leaderId, 'control')!;
      const target = { leaderEpoch: ballot.epoch };
      return { subscription: subscriptions.follow(metadata.log, target, self.send) };
    }),
    unsubscribe: assign(({ context }) => {
      context.subscription?.close();
      return { subscription: undefined };
    }),
    copy: on('batches', ({ metadata, subscription }, { batches, highWatermark, round }) => {
      for (const batch of batches) {
        metadata.log.append(batch);
        metadata.track(batch);
      }
      subscription!.confirm(round);
      metadata.commit(highWatermark);
    }),
    truncateToDivergence: on('diverged', ({ metadata, logger }, { divergence }) => {
      const to = truncationOffset(metadata.log, divergence);
      logger.info('metadata.truncated', { from: metadata.log.endOffset, to });
      metadata.truncate(to);
    }),
    saveSnapshot: ({ context, event, self }) => {
      const bytes = (event as Extract<QuorumEvent, { type: 'snapshot' }>).snapshot;
      const snapshot = decodeSnapshot(bytes);
      context.metadata.saveSnapshot(snapshot.endOffset, bytes, () =>
        self.send({ type: 'snapshotSaved', snapshot }),
      );
    },
    installSnapshot: on('snapshotSaved', ({ metadata, logger }, { snapshot }) => {
      logger.info('metadata.snapshot-installed', { endOffset: snapshot.endOffset });
      metadata.install(snapshot);
    }),

    beginLeadership: assign(({ context, self }) => {
      context.logger.info('quorum.elected', { epoch: context.ballot.epoch });
      const leadership = leading.beginLeadership(context, () => self.send({ type: 'progressed' }));
      return { leadership, leaderId: context.member.id };
    }),
    openEpoch: ({ context }) => leading.openEpoch(context),
    endLeadership: assign(({ context }) => {
      const message = `Node ${context.member.id} stopped being the controller.`;
      context.logger.info('quorum.resigned', { epoch: leadershipOf(context).epoch });
      leadershipOf(context).end(failure('NOT_CONTROLLER', message));
      return { leadership: undefined };
    }),
    beat: ({ context }) => leading.beat(context),
    expireWaits: ({ context }) => leadershipOf(context).expire(context.clock.monotonicMs()),
    admitFollower: on('follow', (context, { feed }) => leadershipOf(context).admit(feed)),
    activateController: ({ context }) => context.activateController(leadershipOf(context)),
    deactivateController: ({ context }) => context.deactivateController(),
    chooseSuccessor: assign(
      on('transfer', (context, { to }) => ({
        successorId: leading.findSuccessor(context, to)!.nodeId,
      })),
    ),
    sendTakeover: ({ context: { peers, successorId, ballot, logger } }) => {
      logger.info('quorum.transferring', { to: successorId });
      peers.channel(successorId, 'control')?.post('takeovers', ballot.epoch);
    },
  },
});
