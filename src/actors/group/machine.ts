import { not, raise, setup } from 'xstate';
import type { GroupState } from '../../model/group-operations.ts';
import { classicActions, classicGuards } from './classic.ts';
import { consumerActions, consumerGuards } from './consumer.ts';
import { contextOf, type GroupContext, type GroupEvent, type GroupInput } from './context.ts';
import { memberActions } from './members.ts';
import { offsetActions, offsetGuards } from './offsets.ts';

const screenJoin = [
  { guard: 'isUnfitJoin', actions: 'refuseJoin' },
  { guard: 'needsId', actions: 'promiseId' },
] as const;
const screenSync = { guard: 'isUnfitSync', actions: 'refuseSync' } as const;
const screenClassicHeartbeat = {
  guard: 'isOutOfGeneration',
  actions: 'refuseClassicHeartbeat',
} as const;
const screenCommit = { guard: 'isFencedCommit', actions: 'refuseCommit' } as const;
const screenUnknown = { guard: 'isUnknown', actions: 'refuseUnknown' } as const;
const keepDeadlines = ['reviewHeldCalls', 'dropLapsed'] as const;

/**
 * One group. Commands only write records, and only replayed records change the state. Compaction
 * may leave any milestone as the first, so each leads to its state from anywhere.
 */
export const groupMachine = setup({
  types: {} as {
    context: GroupContext;
    events: GroupEvent;
    input: GroupInput;
    meta: { name: GroupState };
    /** In a calm state, a tick does nothing unless `hasDeadlineDue`, so it need not be sent. */
    tags: 'calm';
  },
  guards: { ...consumerGuards, ...classicGuards, ...offsetGuards },
  actions: {
    ...consumerActions,
    ...classicActions,
    ...memberActions,
    ...offsetActions,
    // A timer may fire up to a millisecond early.
    advanceWhenGathered: raise(
      { type: 'advance' },
      { delay: ({ context }) => context.seat.settings['group.initial.rebalance.delay.ms'] + 1 },
    ),
  },
}).createMachine({
  id: 'group',
  context: ({ input }) => contextOf(input),
  initial: 'empty',
  on: {
    emptied: '.empty',
    deleted: '.empty',
    epochRaised: '.consumer.assigning',
    targetAssigned: '.consumer.reconciling',
    rebalanceBegan: '.classic.preparing',
    generationFormed: '.classic.completing',
    generationAssigned: '.classic.stable',
    memberRemoved: { actions: 'forgetMember' },

    heartbeat: [
      { guard: 'isLeaving', actions: 'letGo' },
      { guard: 'isNotAdmitted', actions: 'refuseAdmission' },
      { actions: 'takeHeartbeat' },
    ],
    sync: { actions: 'refuseNonMember' },
    classicHeartbeat: { actions: 'refuseNonMember' },
    remove: { actions: 'removeMembers' },
    commit: [screenCommit, { actions: 'storeOffsets' }],
    reset: { actions: 'refuseNotEmpty' },
    delete: { actions: 'refuseNotEmpty' },
    deleteOffsets: [screenUnknown, { actions: 'deleteOffsets' }],
    sweep: { actions: 'dropOrphans' },
    abandon: { actions: 'abandonHeldCalls' },
  },
  states: {
    empty: {
      meta: { name: 'Empty' },
      on: {
        join: [
          ...screenJoin,
          { actions: ['allowTimeToGather', 'advanceWhenGathered', 'joinRebalance'] },
        ],
        reset: { actions: 'storeOffsets' },
        delete: [screenUnknown, { actions: 'deleteGroup' }],
        sweep: { actions: ['dropOrphans', 'expireOffsets'] },
        tick: { actions: 'reviewHeldCalls' },
      },
    },
    consumer: {
      initial: 'assigning',
      on: {
        join: { actions: 'refuseOtherProtocol' },
        advance: { actions: 'serveHeartbeats' },
        tick: { actions: ['dropLapsed', 'serveHeartbeats'] },
        topicsChanged: { actions: 'followTopics' },
      },
      states: {
        assigning: {
          meta: { name: 'Assigning' },
          on: {
            advance: { actions: ['assignTargets', 'serveHeartbeats'] },
            tick: { actions: ['dropLapsed', 'assignTargets', 'serveHeartbeats'] },
            topicsChanged: {},
          },
        },
        reconciling: {
          meta: { name: 'Reconciling' },
          tags: 'calm',
          always: { guard: 'isSettled', target: 'stable' },
        },
        stable: {
          meta: { name: 'Stable' },
          tags: 'calm',
          always: { guard: not('isSettled'), target: 'reconciling' },
        },
      },
    },
    classic: {
      initial: 'preparing',
      on: {
        heartbeat: { actions: 'refuseOtherProtocol' },
        classicHeartbeat: [
          screenClassicHeartbeat,
          { actions: ['noteClassicHeartbeat', 'acknowledge'] },
        ],
        commit: [screenCommit, { actions: ['noteClassicCommit', 'storeOffsets'] }],
        deleteOffsets: { guard: 'hidesItsTopics', actions: 'refuseNotEmpty' },
        tick: { actions: keepDeadlines },
      },
      states: {
        preparing: {
          meta: { name: 'PreparingRebalance' },
          entry: ['beginPhase', 'refuseSyncs'],
          on: {
            rebalanceBegan: {},
            join: [...screenJoin, { actions: 'joinRebalance' }],
            sync: [screenSync, { actions: ['holdSync', 'refuseSyncs'] }],
            classicHeartbeat: [
              screenClassicHeartbeat,
              { actions: ['noteClassicHeartbeat', 'callToRejoin'] },
            ],
            advance: { guard: 'isGathered', actions: 'formGeneration' },
            tick: { guard: 'isGathered', actions: [...keepDeadlines, 'formGeneration'] },
          },
        },
        completing: {
          meta: { name: 'CompletingRebalance' },
          entry: ['beginPhase', 'answerJoins'],
          on: {
            join: [
              ...screenJoin,
              { guard: 'isRepeat', actions: 'repeatJoinAnswer' },
              { actions: 'joinRebalance' },
            ],
            sync: [
              screenSync,
              { guard: 'isFromLeader', actions: ['holdSync', 'adoptAssignments'] },
              { actions: 'holdSync' },
            ],
            commit: [screenCommit, { guard: 'isOutsideTransaction', actions: 'callToRejoin' }],
            tick: { guard: 'isPhaseOverdue', actions: 'dropThoseNotSynced' },
          },
        },
        stable: {
          meta: { name: 'Stable' },
          tags: 'calm',
          entry: 'answerSyncs',
          on: {
            join: [
              ...screenJoin,
              { guard: 'isFollowerRepeat', actions: 'repeatJoinAnswer' },
              { guard: 'canSucceed', actions: 'succeed' },
              { actions: 'joinRebalance' },
            ],
            sync: [screenSync, { actions: ['holdSync', 'answerSyncs'] }],
          },
        },
      },
    },
  },
});
