import { and, not, or, raise } from 'xstate';
import { NO_NODE } from '../../model/ids.ts';
import { quorumSetup } from './setup.ts';

const adoptLaterEpoch = {
  guard: 'hasLaterEpoch',
  target: '#quorum.electing.waiting',
  reenter: true,
  actions: 'adoptEpoch',
} as const;

/**
 * This node's Raft role for the metadata log. An observer is a node that the log does not list as a
 * voter: it follows like any other, and never stands.
 */
export const quorumMachine = quorumSetup.createMachine({
  id: 'quorum',
  context: ({ input }) => ({
    ...input,
    leaderId: NO_NODE,
    hint: undefined,
    logEnds: new WeakMap(),
    attempts: 0,
    election: undefined,
    subscription: undefined,
    leadership: undefined,
    successorId: NO_NODE,
  }),
  initial: 'starting',
  on: {
    notice: [
      adoptLaterEpoch,
      { guard: 'hasEarlierEpoch', actions: ['noteLogEnd', 'sendNotice'] },
      { actions: ['noteLogEnd', 'takeHint'] },
    ],
    voteRequest: [adoptLaterEpoch, { actions: 'sendNotice' }],
    // A node that hears a leader, or is one, refuses: so a partly connected node deposes nobody.
    preVoteRequest: { actions: 'sendNotice' },
    connected: { actions: ['reportForgetfulVoter', 'sendNotice'] },
    snapshotSaved: { guard: 'reachesPastLog', actions: 'installSnapshot' },
    tick: { actions: 'dialVoters' },
    stop: '.stopped',
  },
  states: {
    starting: { on: { start: { target: 'electing', actions: 'dialVoters' } } },

    electing: {
      entry: 'forgetLeader',
      initial: 'unattached',
      on: {
        notice: { guard: 'isFromLeader', target: 'follower', actions: 'followSender' },
        preVoteRequest: { guard: 'wouldVote', actions: 'grantPreVote' },
        recover: { guard: 'maySeize', target: '.seizing' },
        voteRequest: {
          guard: and(['hasNotVoted', 'candidateIsUpToDate']),
          target: '.waiting',
          actions: 'grantVote',
        },
      },
      states: {
        unattached: {
          description: 'Knows no leader.',
          after: {
            campaignDelay: [
              {
                guard: and(['knowsItsEra', or(['isVoter', 'isOutgoingVoter', 'mayFound'])]),
                target: 'prospective',
              },
              { target: 'waiting' },
            ],
          },
        },
        waiting: {
          description: 'Gives another candidate time to win.',
          after: { electionTimeout: 'unattached' },
        },
        prospective: {
          description: 'Asks whether it would win, without disturbing anyone’s epoch.',
          entry: ['beginElection', 'countOwnPreVote', 'askForPreVotes'],
          always: { guard: 'hasWon', target: 'candidate' },
          after: { electionTimeout: 'unattached' },
          on: {
            connected: { actions: ['reportForgetfulVoter', 'askNewcomer'] },
            preVote: { guard: 'isNextEpoch', actions: 'countVote' },
            preVoteRequest: {
              guard: and(['wouldVote', 'isBetterCandidate']),
              target: 'waiting',
              actions: 'grantPreVote',
            },
          },
        },
        candidate: {
          entry: ['countAttempt', 'beginElection', 'voteForSelf'],
          always: { guard: 'hasWon', target: '#quorum.leader' },
          after: { electionTimeout: 'unattached' },
          on: {
            ballotSaved: { guard: 'ballotIsSaved', actions: ['countOwnVote', 'askForVotes'] },
            vote: { guard: 'isThisEpoch', actions: 'countVote' },
          },
        },
        seizing: {
          description: 'Begins a new era with no election, as its only voter.',
          entry: 'beginEra',
          on: { ballotSaved: { guard: 'ballotIsSaved', target: '#quorum.leader' } },
        },
      },
    },

    follower: {
      entry: 'touch',
      initial: 'joining',
      on: {
        notice: { guard: 'isFromLeader', actions: 'touch' },
        tick: { guard: 'hasLostContact', target: 'electing' },
        takeover: { guard: and(['isThisEpoch', 'isVoter']), target: 'electing.candidate' },
        snapshotSaved: [
          { guard: 'reachesPastLog', target: '.joining', actions: 'installSnapshot' },
          { target: '.joining' },
        ],
      },
      states: {
        joining: {
          description: 'Acknowledges nothing until the epoch is on its disk.',
          always: { guard: and(['ballotIsSaved', 'canReachLeader']), target: 'subscribed' },
        },
        subscribed: {
          entry: 'statePosition',
          exit: 'unsubscribe',
          initial: 'reconciling',
          on: {
            // A broken connection is a fast hint. If the leader is alive, the others refuse to vote.
            disconnected: '#quorum.electing',
            snapshot: { target: 'installing', actions: 'saveSnapshot' },
          },
          states: {
            reconciling: {
              on: {
                batches: { target: 'replicating', actions: ['touch', 'resetAttempts', 'copy'] },
                diverged: { target: '#quorum.follower.joining', actions: 'truncateToDivergence' },
              },
            },
            replicating: { on: { batches: { actions: ['touch', 'copy'] } } },
          },
        },
        installing: { description: 'Saves the leader’s snapshot.' },
      },
    },

    leader: {
      entry: ['touch', 'beginLeadership', 'openEpoch', 'beat'],
      exit: 'endLeadership',
      initial: 'establishing',
      on: {
        follow: { guard: 'followsThisEpoch', actions: 'admitFollower' },
        tick: [
          { guard: 'hasLostContact', target: 'electing' },
          { actions: ['dialAbsentNodes', 'expireWaits', 'beat'] },
        ],
      },
      states: {
        establishing: {
          description: 'Decides nothing until a record of its own epoch has committed.',
          always: { guard: 'hasCommittedAll', target: 'active' },
        },
        active: {
          entry: ['resetAttempts', 'activateController'],
          exit: 'deactivateController',
          on: {
            // An outgoing voter leads only until its removal has committed.
            progressed: { guard: not('isVoter'), actions: raise({ type: 'transfer' }) },
            transfer: { guard: 'hasSuccessor', target: 'transferring', actions: 'chooseSuccessor' },
          },
        },
        transferring: {
          initial: 'levelling',
          after: { transferTimeout: 'establishing' },
          states: {
            levelling: {
              always: { guard: and(['hasCommittedAll', 'successorIsLevel']), target: 'handedOver' },
            },
            handedOver: { entry: 'sendTakeover' },
          },
        },
      },
    },

    stopped: { type: 'final' },
  },
});
