/** The named guards and actions of a transactional id's chart. */
import { setup } from 'xstate';
import { errorTable, failure, success } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import { TICK_MS } from '../../model/uptime.ts';
import { checkWritable, holdsAll, partitionsOf } from '../../transactions/enrolment.ts';
import * as outcomes from '../../transactions/outcomes.ts';
import { causes, failureOf, isSame } from '../../transactions/outcomes.ts';
import { NO_SEQUENCE, type Cause } from '../../transactions/records.ts';
import * as steps from '../../transactions/steps.ts';
import { narrowing } from '../narrowing.ts';
import type { Desk } from './desk.ts';
import type { Asking, Request, TransactionEvent } from './events.ts';

export interface TransactionContext {
  readonly desk: Desk;
}

const REST_AFTER_MS = 10_000;
const PRODUCER_ID_TIMEOUT_MS = 5000;

const on = narrowing<TransactionContext, TransactionEvent>();

const named = ['begin', 'finish', 'transact'] satisfies Request['type'][];
const requests: Request['type'][] = ['start', 'enrol', 'end', 'abort', 'awaitAbort', ...named];

const log = ({ seat, transactionalId }: Desk, event: string) =>
  seat.logger.debug(event, { transactionalId });

function abortFor(desk: Desk, cause: Cause): void {
  desk.write(steps.decide(desk.record, { committed: false, cause }));
}

/** A caller whose epoch has just run out waits for the new producer id, and then asks again. */
function answerWithProducer(desk: Desk, request: Request): void {
  const { producer, instances } = desk.record;
  if (steps.isExhausted(desk.record)) desk.holdFirst(request);
  else desk.answer(request, { producer, instance: instances[0]!.instance });
}

function writeContent(desk: Desk, request: Asking<'transact'>): void {
  const { seat, host, record, endOffset } = desk;
  const deadlineMs = Math.min(request.deadlineMs, seat.clock.monotonicMs() + record.timeoutMs);
  const post = (result: Awaited<ReturnType<typeof host.writeContent>>) =>
    desk.isClosed
      ? request.reply(failure('NOT_COORDINATOR', 'The coordinator has moved.', 'unknown'))
      : desk.post({ type: 'written', request, result });
  seat.log.whenCommitted(endOffset, deadlineMs, (why) => {
    if (why) post(why);
    else host.writeContent(request.command, record, deadlineMs).then(post).catch(seat.fail);
  });
}

export const transactionSetup = setup({
  types: {} as { context: TransactionContext; events: TransactionEvent; input: Desk },
  guards: {
    cannotWrite: ({ context }) => context.desk.seat.log.refusal !== undefined,
    // A decision is small, and until it is written no reader or retention gets past its transaction.
    cannotDecide: ({ context }) => {
      const { refusal } = context.desk.seat.log;
      return refusal !== undefined && refusal.code !== 'DISK_FULL';
    },
    isExhausted: ({ context: { desk } }) => desk.last !== undefined && steps.isExhausted(desk.last),
    isOneCall: ({ context }) => context.desk.record.isOneCall,
    hasCallers: ({ context }) => context.desk.hasCallers,

    isFenced: on(['enrol', 'end'], ({ desk }, { command }) => {
      return !isSame(command.producer, desk.record.producer);
    }),
    isFencedStart: on('start', ({ desk: { record } }, { command: { producer } }) => {
      const isKnown = isSame(producer, record.producer) || isSame(producer, record.previous);
      return producer !== undefined && !isKnown && record.instances.length > 0;
    }),
    namesOtherEpoch: on('abort', ({ desk }, { command: { producer } }) => {
      return producer !== undefined && !isSame(producer, desk.record.producer);
    }),
    isRepeatedStart: on('start', ({ desk }, { command }) => {
      return isSame(command.producer, desk.record.previous);
    }),
    // A producer that names its transactions must begin each one.
    mayOpen: on('enrol', ({ desk }, { command }) => {
      return command.enrols && desk.record.instances[0]?.sequence === NO_SEQUENCE;
    }),
    mayEnrol: on('enrol', (_, { command }) => command.enrols),
    isEnrolled: on('enrol', ({ desk }, { command }) =>
      holdsAll(desk.record.topics, command.topics),
    ),
    abortsNewEpoch: on('end', ({ desk }, { command: { producer, commit, bumpsEpoch } }) => {
      const { producer: current, instances } = desk.record;
      return bumpsEpoch && !commit && isSame(producer, current) && instances.length > 0;
    }),

    isDecided: on(named, ({ desk }, { command }) => {
      return outcomes.findEnding(desk.record, command) !== undefined;
    }),
    namesOpenTransaction: on(named, ({ desk }, { command }) => {
      return command.sequence === desk.record.instances[0]!.sequence;
    }),
    commits: on('finish', (_, { command }) => command.commit),
    namesBadPartition: on('transact', ({ desk }, { command }) => {
      return checkWritable(desk.seat.cluster, command.writes) !== undefined;
    }),
    mayWriteLater: on(
      'written',
      (_, { result }) => !result.ok && errorTable[result.code].retriable,
    ),
  },
  actions: {
    hold: on(requests, ({ desk }, request) => desk.hold(request)),
    awaitOutcome: on(requests, ({ desk }, request) => desk.holdFirst(request)),
    release: ({ context }) => context.desk.release(),
    restSoon: ({ context }) => context.desk.dueIn(REST_AFTER_MS),
    rest: ({ context }) => context.desk.rest(),

    refuseUnwritable: on(requests, ({ desk }, { reply }) => reply(desk.seat.log.refusal!)),
    refuseUnknownId: on(requests, ({ desk }, request) => {
      const message = `Transactional id ${quote(desk.transactionalId)} has expired, or was never started.`;
      const code = request.type === 'abort' ? 'UNKNOWN_TRANSACTIONAL_ID' : 'INVALID_PRODUCER_ID';
      // What it asks about may have committed before the id expired.
      const isEnd = ['end', 'finish', 'transact'].includes(request.type);
      desk.answerWhenCertain(request, failure(code, message, isEnd ? 'unknown' : 'failed'));
    }),
    refuseAsFenced: on(['start', 'enrol'], ({ desk }, request) => {
      log(desk, 'transaction.zombie-refused');
      const refusal =
        request.type === 'start'
          ? failureOf(causes.fenced)
          : outcomes.refuseStale(desk.record, request.command.producer);
      desk.answerWhenCertain(request, refusal);
    }),
    refuseAsNotOpen: on(['enrol', 'finish'], ({ desk }, request) => {
      desk.answerWhenCertain(request, outcomes.noneOpen);
    }),
    refuseAsNotEnrolled: on('enrol', ({ desk }, request) => {
      const message = 'The partition is not enrolled in the transaction.';
      desk.answerWhenCertain(request, failure('INVALID_TRANSACTION_STATE', message));
    }),

    askForProducerId: ({ context: { desk } }) => {
      desk.dueIn(Infinity);
      desk.host
        .newProducerId(PRODUCER_ID_TIMEOUT_MS)
        .then((id) => (id.ok ? desk.post({ type: 'producerId', id: id.value }) : desk.dueIn(0)))
        .catch(desk.seat.fail);
    },
    bindProducerId: on('producerId', ({ desk }, { id }) => {
      if (desk.last) log(desk, 'transaction.epoch-exhausted');
      desk.write(desk.last ? steps.renew(desk.last, id) : steps.create(id));
    }),
    startProducer: on('start', ({ desk }, { command }) => {
      // An offset is unique to this start, even if the id has expired and come back.
      desk.write(steps.start(desk.record, command, desk.seat.log.endOffset + 1));
    }),
    answerWithProducer: on(['start', 'end', 'begin'], ({ desk }, request) => {
      answerWithProducer(desk, request);
    }),
    forget: ({ context: { desk } }) => {
      log(desk, 'transaction.id-expired');
      desk.write(undefined);
    },

    open: on('enrol', ({ desk }, { command }) => {
      desk.write(steps.open(desk.record, command.topics, desk.seat.clock.now()));
    }),
    openNamed: on('begin', ({ desk }, { command }) => {
      desk.write(steps.open(steps.name(desk.record, command.sequence), [], desk.seat.clock.now()));
    }),
    openAndWrite: on('transact', ({ desk }, request) => {
      const { sequence, topics } = request.command;
      const next = steps.open(steps.name(desk.record, sequence), topics, desk.seat.clock.now());
      desk.write({ ...next, isOneCall: true });
      writeContent(desk, request);
    }),
    enrol: on('enrol', ({ desk }, { command }) => {
      desk.write(steps.enrol(desk.record, command.topics));
    }),
    // The partition compares this with its markers, so a deposed coordinator's word does no harm.
    answerWithTurn: on('enrol', ({ desk }, request) => {
      desk.answer(request, { turn: desk.record.turn });
    }),
    startTimeout: ({ context: { desk } }) => {
      const { timeoutMs, startedMs } = desk.record;
      desk.dueIn(timeoutMs - Math.max(0, desk.seat.clock.now() - startedMs));
    },
    stopTimeout: ({ context }) => context.desk.dueIn(Infinity),

    decide: on(['end', 'finish'], ({ desk }, { command }) => {
      const keepsEpoch = command.kind === 'end' && !command.bumpsEpoch;
      desk.write(steps.decide(desk.record, { committed: command.commit, keepsEpoch }));
    }),
    decideWritten: on('written', ({ desk }, { request, result }) => {
      const decision = result.ok
        ? { committed: true, baseOffsets: result.value }
        : { committed: false, cause: result };
      desk.write(steps.decide(desk.record, decision));
      desk.holdFirst(request);
    }),
    interrupt: ({ context: { desk }, event }) => {
      log(desk, 'transaction.interrupted');
      desk.write(steps.interrupt(desk.record));
      if (event.type === 'written' && !event.result.ok) event.request.reply(event.result);
    },
    abortForStart: on('start', ({ desk }, { command }) => {
      log(desk, 'transaction.fenced');
      abortFor(desk, command.producer ? causes.superseded : causes.fenced);
    }),
    abortAsSuperseded: ({ context }) => abortFor(context.desk, causes.superseded),
    abortAsTimedOut: ({ context: { desk } }) => {
      desk.seat.logger.info('transaction.timed-out', { transactionalId: desk.transactionalId });
      abortFor(desk, causes.timedOut);
    },
    abortForOperator: on('abort', ({ desk }, { deadlineMs, reply }) => {
      abortFor(desk, causes.operator);
      desk.holdFirst({ type: 'awaitAbort', deadlineMs, reply });
    }),
    forestall: on(['end', 'finish', 'transact'], ({ desk }, { command }) => {
      const { record, seat } = desk;
      const next = command.kind === 'end' ? record : steps.name(record, command.sequence);
      const writes = command.kind === 'transact' ? command.writes : [];
      desk.write(steps.forestall(next, checkWritable(seat.cluster, writes)));
    }),

    writeMarkersOnceDurable: ({ context: { desk } }) => {
      const { state, producer, turn, topics } = desk.record;
      const commit = state === 'PrepareCommit';
      const marker = { producer, turn, commit, coordinatorEpoch: desk.seat.epoch };
      const done = () => desk.post({ type: 'marked' });
      desk.dueIn(Infinity);
      desk.whenDurable(() => {
        desk.host.writeMarkers(marker, partitionsOf(topics), () => !desk.isClosed, done);
      });
    },
    noteInheritedDecision: ({ context }) => log(context.desk, 'transaction.decision-inherited'),
    completeSoon: ({ context }) => context.desk.dueIn(2 * TICK_MS),
    complete: ({ context: { desk } }) => desk.write(steps.complete(desk.record)),

    repeatEnd: on('end', ({ desk }, request) => {
      log(desk, 'transaction.end-repeated');
      const result = outcomes.repeatEnd(desk.record, request.command);
      if (result.ok) desk.answer(request, { producer: result.value });
      else desk.answerWhenCertain(request, result);
    }),
    tellOutcome: on(named, ({ desk }, request) => {
      const { command } = request;
      const found = outcomes.findEnding(desk.record, command)!;
      if (!found.ok) return desk.answerWhenCertain(request, found);
      const { committed, cause, baseOffsets } = found.value;
      if (command.kind === 'begin' && committed) desk.answerWhenCertain(request, outcomes.noneOpen);
      else if (committed) desk.answer(request, { committed, baseOffsets });
      else if (command.kind === 'finish' && !command.commit) desk.answer(request, { committed });
      else desk.answerWhenCertain(request, success({ cause: cause ?? causes.asked }));
    }),
    tellOperator: on(['abort', 'awaitAbort'], ({ desk }, request) => {
      desk.answerWhenCertain(request, success({ aborted: request.type === 'awaitAbort' }));
    }),
  },
});
