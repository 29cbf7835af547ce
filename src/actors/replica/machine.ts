import { and, assertEvent } from 'xstate';
import { replicaSetup } from './setup.ts';

const refuseOtherEpoch = { guard: 'namesOtherEpoch', actions: 'refuseEpoch' } as const;
const refuseAsNotLeader = [refuseOtherEpoch, { actions: 'refuseAsNotLeader' }] as const;
const refuseIfCutOff = { guard: 'isCutOff', actions: 'refuseAsCutOff' } as const;
const hold = { actions: 'hold' } as const;

/** One replica of one partition. The metadata gives it its role, and each leader epoch starts afresh. */
export const replicaMachine = replicaSetup.createMachine({
  id: 'replica',
  context: ({ input }) => ({ ...input, held: [], lead: undefined, subscription: undefined }),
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
        { guard: 'needsReplay', target: 'restoring' },
        { guard: 'isLeader', target: 'leader' },
        { guard: 'hasLeader', target: 'follower' },
        { target: 'offline' },
      ],
    },

    restoring: {
      description: 'Replays the log from the last checkpoint, to learn its producers.',
      invoke: { src: 'replayLog', input: ({ context }) => context.partition, onDone: 'choosing' },
      on: {
        assigned: { actions: 'adopt' },
        append: hold,
        fetch: hold,
        findOffset: hold,
        follow: hold,
        tick: { actions: 'expireHeld' },
      },
    },

    offline: { description: 'No in-sync replica is live.' },

    leader: {
      entry: ['beginLeadership', 'applyAssignment'],
      exit: 'endLeadership',
      initial: 'establishing',
      on: {
        assigned: [
          { guard: 'isNewEpoch', target: 'choosing', actions: 'adopt' },
          { actions: ['adopt', 'applyAssignment'] },
        ],
        follow: { guard: 'followsThisEpoch', actions: 'admitFollower' },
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
              { guard: 'isBacklogged', actions: 'refuseAsOverloaded' },
              { guard: 'isOutsideTransaction', actions: 'refuseOutsideTransaction' },
              { guard: 'breaksSequence', actions: 'refuseSequence' },
              { guard: 'missesExpectedOffset', actions: 'refuseExpectedOffset' },
              { actions: 'write' },
            ],
            handOver: 'handingOver',
          },
        },
        handingOver: {
          description: 'Takes no writes, so that the change of leader leaves none in doubt.',
          initial: 'draining',
          after: { handOverTimeout: 'serving' },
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
              { guard: and(['acceptsFollower', 'isPastEnd']), actions: 'refuseAsBehind' },
              { guard: 'acceptsFollower', actions: 'serveFetch' },
            ],
          },
          states: {
            reconciling: {
              description: 'Waits to hear whether its log is a prefix of the leader’s.',
              on: {
                batches: { target: 'replicating', actions: 'copy' },
                diverged: { target: '#replica.choosing', actions: 'truncateToDivergence' },
              },
            },
            replicating: { on: { batches: { actions: 'copy' } } },
          },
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

    stopped: { entry: ['release', 'notifyWatchers'] },
  },
});
