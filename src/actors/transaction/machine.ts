import { not } from 'xstate';
import { transactionSetup } from './setup.ts';

const hold = { actions: 'hold' } as const;
const holdRequests = {
  start: hold,
  enrol: hold,
  end: hold,
  begin: hold,
  finish: hold,
  transact: hold,
  abort: hold,
  awaitAbort: hold,
};
const refuseUnknownId = { actions: 'refuseUnknownId' } as const;
const refuseIfUnwritable = { guard: 'cannotWrite', actions: 'refuseUnwritable' } as const;
const refuseIfUndecidable = { guard: 'cannotDecide', actions: 'refuseUnwritable' } as const;
const refuseIfFenced = { guard: 'isFenced', actions: 'refuseAsFenced' } as const;
const tellIfDecided = { guard: 'isDecided', actions: 'tellOutcome' } as const;
const refuseIfFencedStart = { guard: 'isFencedStart', actions: 'refuseAsFenced' } as const;
const enrolMore = [
  refuseIfFenced,
  { guard: 'isEnrolled', actions: 'answerWithTurn' },
  { guard: not('mayEnrol'), actions: 'refuseAsNotEnrolled' },
  refuseIfUnwritable,
  { actions: ['enrol', 'answerWithTurn'] },
] as const;
const supersede = { actions: ['abortAsSuperseded', 'awaitOutcome'] } as const;

/**
 * One transactional id. A request only ever writes a record; the record, replayed under the name of
 * its state, is what moves the chart. A caller that awaits an outcome asks again once the id is idle.
 */
export const transactionMachine = transactionSetup.createMachine({
  id: 'transaction',
  context: ({ input }) => ({ desk: input }),
  initial: 'absent',
  states: {
    absent: {
      description: 'Has no record yet. An id that was resting is now given its last one.',
      on: {
        Empty: 'idle.empty',
        Ongoing: [{ guard: 'isOneCall', target: 'ongoing.abandoned' }, 'ongoing.open'],
        PrepareCommit: { target: 'marking.prepareCommit', actions: 'noteInheritedDecision' },
        PrepareAbort: { target: 'marking.prepareAbort', actions: 'noteInheritedDecision' },
        CompleteCommit: 'idle.completeCommit',
        CompleteAbort: 'idle.completeAbort',
        start: { target: 'binding', actions: 'hold' },
        enrol: refuseUnknownId,
        end: refuseUnknownId,
        begin: refuseUnknownId,
        finish: refuseUnknownId,
        transact: refuseUnknownId,
        abort: refuseUnknownId,
        due: { actions: 'rest' },
      },
    },

    binding: {
      description: 'Gets a producer id: its first, or one in place of an id with no epochs left.',
      entry: 'askForProducerId',
      on: {
        ...holdRequests,
        producerId: { actions: 'bindProducerId' },
        due: [{ guard: 'hasCallers', actions: 'askForProducerId' }, { actions: 'rest' }],
        Empty: 'idle.empty',
        CompleteCommit: 'idle.completeCommit',
        CompleteAbort: 'idle.completeAbort',
      },
    },

    idle: {
      entry: 'release',
      initial: 'empty',
      always: { guard: 'isExhausted', target: 'binding' },
      on: {
        Empty: '.empty',
        CompleteCommit: '.completeCommit',
        CompleteAbort: '.completeAbort',
        Ongoing: [{ guard: 'isOneCall', target: 'ongoing.writing' }, 'ongoing.open'],
        Dead: 'absent',
        start: [
          refuseIfFencedStart,
          refuseIfUnwritable,
          { actions: ['startProducer', 'answerWithProducer'] },
        ],
        enrol: [
          refuseIfFenced,
          { guard: not('mayOpen'), actions: 'refuseAsNotOpen' },
          refuseIfUnwritable,
          { actions: ['open', 'answerWithTurn'] },
        ],
        end: [
          { guard: not('abortsNewEpoch'), actions: 'repeatEnd' },
          refuseIfUnwritable,
          { actions: ['forestall', 'answerWithProducer'] },
        ],
        begin: [
          tellIfDecided,
          refuseIfUnwritable,
          { actions: ['openNamed', 'answerWithProducer'] },
        ],
        finish: [
          tellIfDecided,
          { guard: 'commits', actions: 'refuseAsNotOpen' },
          refuseIfUnwritable,
          { actions: ['forestall', 'tellOutcome'] },
        ],
        transact: [
          tellIfDecided,
          refuseIfUnwritable,
          { guard: 'namesBadPartition', actions: ['forestall', 'tellOutcome'] },
          { actions: 'openAndWrite' },
        ],
        abort: { actions: 'tellOperator' },
        awaitAbort: { actions: 'tellOperator' },
        due: { actions: 'rest' },
        expire: { actions: 'forget' },
      },
      states: {
        empty: { entry: 'restSoon' },
        marked: {
          description: 'Complete, but puts off the record that says so: the next one may imply it.',
          entry: 'completeSoon',
          on: { due: [{ guard: 'cannotWrite' }, { actions: 'complete' }] },
        },
        completeCommit: { entry: 'restSoon' },
        completeAbort: { entry: 'restSoon' },
      },
    },

    ongoing: {
      initial: 'open',
      on: { PrepareCommit: 'marking.prepareCommit', PrepareAbort: 'marking.prepareAbort' },
      states: {
        open: {
          description: 'Its producer writes to the partitions.',
          entry: 'startTimeout',
          on: {
            start: [
              refuseIfFencedStart,
              { guard: 'isRepeatedStart', actions: 'answerWithProducer' },
              refuseIfUndecidable,
              { actions: ['abortForStart', 'awaitOutcome'] },
            ],
            enrol: enrolMore,
            end: [
              { guard: 'isFenced', actions: 'repeatEnd' },
              refuseIfUndecidable,
              { actions: ['decide', 'answerWithProducer'] },
            ],
            begin: [
              tellIfDecided,
              { guard: 'namesOpenTransaction', actions: 'answerWithProducer' },
              refuseIfUndecidable,
              supersede,
            ],
            finish: [
              tellIfDecided,
              refuseIfUndecidable,
              { guard: 'namesOpenTransaction', actions: ['decide', 'awaitOutcome'] },
              { guard: 'commits', actions: 'refuseAsNotOpen' },
              supersede,
            ],
            transact: [tellIfDecided, refuseIfUndecidable, supersede],
            abort: [
              { guard: 'namesOtherEpoch', actions: 'tellOperator' },
              refuseIfUndecidable,
              { actions: 'abortForOperator' },
            ],
            due: [{ guard: 'cannotDecide' }, { actions: 'abortAsTimedOut' }],
          },
        },
        writing: {
          description: 'The coordinator writes a one-call transaction. A repeat of the call waits.',
          entry: 'stopTimeout',
          on: {
            ...holdRequests,
            enrol: enrolMore,
            written: [
              { guard: 'mayWriteLater', actions: 'interrupt' },
              { actions: 'decideWritten' },
            ],
          },
        },
        abandoned: {
          description: 'An earlier coordinator was writing it, and took its records along.',
          entry: 'interrupt',
        },
      },
    },

    marking: {
      description: 'The outcome is decided. Requests wait until every partition has its marker.',
      entry: 'writeMarkersOnceDurable',
      initial: 'prepareAbort',
      on: { ...holdRequests, marked: 'idle.marked' },
      states: { prepareCommit: {}, prepareAbort: {} },
    },
  },
});
