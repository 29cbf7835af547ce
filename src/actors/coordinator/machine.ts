import { enqueueActions, fromPromise, setup } from 'xstate';
import { failure, KeelsonError, type Reply } from '../../model/errors.ts';
import type { Uuid } from '../../model/ids.ts';
import { narrowing } from '../narrowing.ts';
import { MAX_LOG_WAIT_MS } from './seat.ts';
import type { Tenancy } from './tenancy.ts';

export interface CommandEvent {
  readonly type: 'command';
  readonly command: Buffer;
  readonly deadlineMs: number;
  readonly reply: Reply<Buffer>;
}

type Event =
  | CommandEvent
  | { type: 'topicsChanged'; topicIds: readonly Uuid[] }
  | { type: 'xstate.error.actor.load'; error: unknown }
  | { type: 'tick' }
  | { type: 'stop' };

export interface CoordinatorContext {
  readonly tenancy: Tenancy;
  /** What arrived while the log loaded, in order. */
  readonly held: { readonly event: CommandEvent; readonly untilMs: number }[];
}

const MAX_HELD_COMMANDS = 10_000;

const on = narrowing<CoordinatorContext, Event>();

const stillLoading = failure('COORDINATOR_NOT_AVAILABLE', 'The coordinator is loading its state.');
const deposed = failure('NOT_COORDINATOR', 'The coordinator has moved to another node.');

/** A group or transaction coordinator, for one epoch of leading one partition of its topic. */
export const coordinatorMachine = setup({
  types: {} as { context: CoordinatorContext; events: Event; input: Tenancy },
  delays: { repairWait: 500 },
  actors: {
    load: fromPromise<void, Tenancy>(({ input, signal }) => input.load(signal)),
  },
  guards: {
    metDamage: on(
      'xstate.error.actor.load',
      (_, { error }) => error instanceof KeelsonError && error.retriable,
    ),
  },
  actions: {
    hold: on('command', ({ held, tenancy: { seat } }, event) => {
      const untilMs = Math.min(event.deadlineMs, seat.clock.monotonicMs() + MAX_LOG_WAIT_MS);
      if (held.length < MAX_HELD_COMMANDS) held.push({ event, untilMs });
      else event.reply(stillLoading);
    }),
    expireHeld: ({ context: { held, tenancy } }) => {
      for (const each of held.splice(0)) {
        if (each.untilMs > tenancy.seat.clock.monotonicMs()) held.push(each);
        else each.event.reply(stillLoading);
      }
    },
    release: enqueueActions(({ context, enqueue }) => {
      for (const { event } of context.held.splice(0)) enqueue.raise(event);
    }),
    activate: ({ context: { tenancy } }) => tenancy.coordinator.activate(),
    runCommand: on('command', ({ tenancy }, { command, deadlineMs, reply }) => {
      tenancy.coordinator.command(command, deadlineMs, reply);
    }),
    checkDeadlines: ({ context: { tenancy } }) => tenancy.coordinator.tick(),
    noteTopics: on('topicsChanged', ({ tenancy }, { topicIds }) => {
      tenancy.coordinator.topicsChanged(topicIds);
    }),
    dropState: ({ context: { tenancy } }) => tenancy.coordinator.close(),
    refuse: on('command', (_, { reply }) => reply(deposed)),
    stopNode: on('xstate.error.actor.load', ({ tenancy }, { error }) => tenancy.seat.fail(error)),
  },
}).createMachine({
  id: 'coordinator',
  context: ({ input }) => ({ tenancy: input, held: [] }),
  initial: 'loading',
  states: {
    loading: {
      initial: 'replaying',
      on: { command: { actions: 'hold' }, tick: { actions: 'expireHeld' }, stop: 'stopped' },
      states: {
        replaying: {
          invoke: {
            id: 'load',
            src: 'load',
            input: ({ context }) => context.tenancy,
            onDone: '#coordinator.active',
            onError: [{ guard: 'metDamage', target: 'awaitingRepair' }, { actions: 'stopNode' }],
          },
        },
        awaitingRepair: { after: { repairWait: 'replaying' } },
      },
    },
    active: {
      entry: ['activate', 'release'],
      on: {
        command: { actions: 'runCommand' },
        tick: { actions: 'checkDeadlines' },
        topicsChanged: { actions: 'noteTopics' },
        stop: 'stopped',
      },
    },
    stopped: { entry: ['dropState', 'release'], on: { command: { actions: 'refuse' } } },
  },
});
