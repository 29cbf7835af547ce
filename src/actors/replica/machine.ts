import { and, assertEvent, not, or } from 'xstate';
import { replicaSetup } from './setup.ts';

const refuseOtherEpoch = { guard: 'namesOtherEpoch', actions: 'refuseEpoch' } as const;
const refuseAsNotLeader = [refuseOtherEpoch, { actions: 'refuseAsNotLeader' }] as const;
const refuseIfCutOff = { guard: 'isCutOff', actions: 'refuseAsCutOff' } as const;
const hold = { actions: 'hold' } as const;
const holdRequests = { append: hold, fetch: hold, findOffset: hold } as const;
const refuseAsHalted = { actions: 'refuseAsHalted' } as const;
const refuseRequests = {
  append: refuseAsHalted,
  fetch: refuseAsHalted,
  findOffset: refuseAsHalted,
} as const;
const stopIfFull = {
  guard: 'mustStopCopying',
  target: '#replica.follower.full',
  actions: 'learnCommit',
} as const;

/** One replica of one partition. The metadata gives it its role, and each leader epoch starts afresh. */
export const replicaMachine = replicaSetup.createMachine({
  id: 'replica',
  context: ({ input }) => ({
    ...input,
    held: [],
    lead: undefined,
    inquiry: undefined,
    subscription: undefined,
  }),
  initial: 'unassigned',
  on: {
    assigned: [
      { guard: 'isNewEpoch', target: '.choosing', actions: 'adopt' },
      { actions: 'adopt' },
    ],
    append: refuseAsNotLeader,
    findOffset: refuseAsNotLeader,
    fetch: [
      refuseOtherEpoch,
      { guard: 'wantsWhatIsHere', actions: 'serveFetch' },
      { actions: 'refuseAsNotLeader' },
    ],
    stop: '.stopped',
  },
  states: {
    unassigned: { on: { assigned: { target: 'choosing', actions: 'adopt' } } },

    choosing: {
      exit: ['notifyWatchers', 'release'],
      always: [
        { guard: 'isLeaderInDoubt', target: 'inquiring' },
        { guard: 'needsReplay', target: 'restoring' },
        { guard: 'isLeader', target: 'leader' },
        { guard: 'hasLeader', target: 'follower' },
        { target: 'offline' },
      ],
    },

    inquiring: {
      description: 'May have lost its last writes, so it finds out whose log should lead.',
      entry: ['beginInquiry', 'inquire'],
      exit: 'endInquiry',
      always: { guard: not('isLeaderInDoubt'), target: 'choosing' },
      initial: 'asking',
      on: {
        follow: hold,
        heard: { actions: 'inquire' },
        tick: { actions: ['expireHeld', 'inquire'] },
      },
      states: {
        asking: {
          always: [
            { guard: and([not('isPatient'), 'damageRulesOutAll']), target: 'halted' },
            { guard: not(or(['isPatient', 'hasSuccessor'])), target: 'alone' },
          ],
          on: holdRequests,
        },
        alone: {
          description:
            'Hears too few replicas to commit anything. It may be the one that is cut off.',
          entry: 'release',
          always: {
            guard: or(['isPatient', 'hasSuccessor', 'damageRulesOutAll']),
            target: 'asking',
          },
          on: {
            ...holdRequests,
            append: { actions: 'refuseAsAlone' },
            tick: { actions: ['expireHeld', 'inquire', 'offerToResign'] },
          },
        },
        halted: {
          entry: ['reportHalt', 'release'],
          always: { guard: not('damageRulesOutAll'), target: 'asking' },
          on: refuseRequests,
        },
      },
    },

    restoring: {
      description: 'Replays the log from the last checkpoint, to learn its producers.',
      invoke: {
        src: 'replayLog',
        input: ({ context }) => context.partition,
        onDone: 'choosing',
        onError: [
          { guard: not('metDamage'), actions: 'failNode' },
          { guard: or([not('hasDamage'), 'isLeaderInDoubt']), target: 'choosing' },
          { guard: 'isLeader', target: 'mending' },
          { guard: 'hasLeader', target: 'follower', actions: 'release' },
          { target: 'offline', actions: 'release' },
        ],
      },
      on: {
        assigned: { actions: 'adopt' },
        ...holdRequests,
        follow: hold,
        tick: { actions: 'expireHeld' },
      },
    },

    mending: {
      description: 'Should lead, but its replay has met damage.',
      initial: 'waiting',
      on: {
        follow: hold,
        tick: { actions: 'expireHeld' },
        repairTried: { target: 'choosing', actions: 'seekRelief' },
      },
      states: {
        waiting: { on: holdRequests, after: { repairTimeout: 'halted' } },
        halted: { entry: 'release', on: refuseRequests },
      },
    },

    offline: { description: 'No in-sync replica is live.' },

    leader: {
      entry: ['beginLeadership', 'skipLostOffsets', 'applyAssignment'],
      exit: 'endLeadership',
      initial: 'establishing',
      on: {
        assigned: [
          { guard: 'isNewEpoch', target: 'choosing', actions: 'adopt' },
          { actions: ['adopt', 'applyAssignment'] },
        ],
        follow: { guard: 'followsThisEpoch', actions: 'admitFollower' },
        repairTried: { actions: ['wakeFollowers', 'seekRelief'] },
        caughtUp: { actions: 'reviewInSyncSet' },
        tick: { actions: ['expireWaits', 'reviewInSyncSet'] },
        fetch: [
          refuseOtherEpoch,
          { guard: 'isPastEnd', actions: 'refuseOffset' },
          { actions: 'serveFetch' },
        ],
        findOffset: [refuseOtherEpoch, refuseIfCutOff, { actions: 'findOffsetOnceConfirmed' }],
      },
      states: {
        establishing: {
          description: 'Serves nothing until all that it inherited is committed.',
          entry: 'awaitCommit',
          always: {
            guard: 'hasCommittedEpochStart',
            target: 'serving',
            actions: ['seatCoordinator', 'release'],
          },
          on: {
            append: [
              { guard: 'isRetry', ...hold },
              { guard: 'lacksReplicas', actions: 'refuseForLackOfReplicas' },
              hold,
            ],
            fetch: [{ guard: 'wantsWhatIsHere', actions: 'serveFetch' }, hold],
            findOffset: hold,
            tick: { actions: ['expireHeld', 'reviewInSyncSet'] },
          },
        },
        serving: {
          tags: 'takesWrites',
          on: {
            append: [
              refuseOtherEpoch,
              { guard: 'isRetry', actions: 'acknowledgeFirstAttempt' },
              { guard: 'lacksReplicas', actions: 'refuseForLackOfReplicas' },
              refuseIfCutOff,
              { guard: 'hasRoomierSuccessor', target: 'handingOver', actions: 'refuseAsNotLeader' },
              { guard: 'lacksRoom', actions: 'refuseAsFull' },
              { guard: 'isBacklogged', actions: 'refuseAsOverloaded' },
              { guard: 'isOutsideTransaction', actions: 'refuseOutsideTransaction' },
              { guard: 'breaksSequence', actions: 'refuseSequence' },
              { guard: 'missesExpectedOffset', actions: 'refuseExpectedOffset' },
              { actions: 'write' },
            ],
            handOver: 'handingOver',
            tick: {
              guard: or(['hasRoomierSuccessor', 'isLastToLeave']),
              target: 'handingOver',
              actions: 'wantTick',
            },
          },
        },
        handingOver: {
          description: 'Takes no writes, so that the change of leader leaves none in doubt.',
          initial: 'draining',
          after: { handOverTimeout: { target: 'serving', actions: 'wantTick' } },
          states: {
            draining: {
              entry: 'awaitCommit',
              always: { guard: 'hasCommittedAll', target: 'resigning' },
            },
            resigning: {
              entry: 'proposeSuccessor',
              on: { tick: { actions: ['expireWaits', 'proposeSuccessor'] } },
            },
          },
        },
      },
    },

    follower: {
      initial: 'disconnected',
      on: { repairTried: { guard: 'needsReplay', target: 'choosing' } },
      states: {
        disconnected: {
          entry: 'notifyWatchers',
          always: { guard: 'canReachLeader', target: 'subscribed' },
        },
        subscribed: {
          entry: 'statePosition',
          exit: 'unsubscribe',
          initial: 'reconciling',
          on: {
            disconnected: 'disconnected',
            snapshot: 'installing',
            fetch: [
              refuseOtherEpoch,
              {
                guard: and(['acceptsFollower', or(['isPastEnd', 'mayBeLeftBehind'])]),
                actions: 'refuseAsBehind',
              },
              { guard: 'acceptsFollower', actions: 'serveFetch' },
            ],
          },
          states: {
            reconciling: {
              description: 'Waits to hear whether its log is a prefix of the leader’s.',
              on: {
                batches: [stopIfFull, { target: 'replicating', actions: 'copy' }],
                diverged: [
                  {
                    guard: and(['wouldLoseCommitted', 'isOverruled']),
                    target: '#replica.overruled',
                  },
                  { guard: 'wouldLoseCommitted', target: '#replica.follower.forked' },
                  { target: '#replica.choosing', actions: 'truncateToDivergence' },
                ],
              },
            },
            replicating: {
              entry: 'copyAsTheyCome',
              on: { batches: [stopIfFull, { actions: 'copy' }] },
            },
          },
        },
        full: {
          description: 'Copies nothing until its disk has room.',
          entry: [{ type: 'log', params: 'replica.paused-full' }, 'wantTick'],
          always: { guard: not('mustStopCopying'), target: 'disconnected' },
          on: {
            tick: { actions: 'wantTick' },
            // To let go of what lies before a new start, it must hear from its leader again.
            assigned: { guard: not('isNewEpoch'), target: 'disconnected', actions: 'adopt' },
          },
        },
        forked: {
          description: 'Its leader lacks records that it knows were committed. It keeps them.',
          entry: 'reportFork',
          always: { guard: 'isOverruled', target: '#replica.overruled' },
          on: { fetch: refuseAsNotLeader },
        },
        installing: {
          description: 'Its leader has deleted what comes next, so it starts over from there.',
          invoke: {
            src: 'installSnapshot',
            input: ({ context, event }) => {
              assertEvent(event, 'snapshot');
              return { context, snapshot: event.snapshot };
            },
            onDone: '#replica.choosing',
          },
        },
      },
    },

    overruled: {
      description: 'An operator has given up records that it holds, so it drops its log.',
      entry: [{ type: 'log', params: 'replica.overruled' }, 'startOver'],
      on: { assigned: {} },
    },

    stopped: { entry: ['release', 'notifyWatchers'] },
  },
});
