import { assign, fromCallback, fromPromise, not, or, setup, type AnyActorRef } from 'xstate';
import type { BrokerState } from '../model/cluster.ts';
import { KeelsonError } from '../model/errors.ts';
import { TICK_MS } from '../model/uptime.ts';
import type { Clock, Logger } from '../platform/ports.ts';

/** The parts of a node, as its chart directs them. */
export interface BrokerParts {
  readonly clock: Clock;
  readonly logger: Logger;
  /** What the metadata says of this very process, once it says anything. */
  readonly registration: BrokerState | undefined;
  readonly hasController: boolean;
  /** It leads the quorum, or nobody does yet, while another voter could. */
  readonly quorumNeedsHandOver: boolean;
  /** It leads a partition that has writes under way, or that another replica could lead. */
  readonly partitionsNeedHandOver: boolean;
  readonly hasPendingWrites: boolean;
  open(): void;
  tick(): void;
  heartbeat(options: { stopping: boolean; onlyIfDue: boolean }): void;
  hostReplicas(): void;
  announceReady(): void;
  restorePreferredLeadersIfDue(): void;
  handOverPartitions(): void;
  handOverQuorum(): void;
  refuseWrites(): void;
  close(): Promise<void>;
}

export interface BrokerContext {
  readonly parts: BrokerParts;
  /** Why the node stops, if not because it was asked to. */
  readonly cause: Error | undefined;
}

type Event =
  | { type: 'tick' }
  /** The metadata, or who the controller is. */
  | { type: 'clusterChanged' }
  | { type: 'stop' }
  | { type: 'failed'; error: unknown };

const asError = (error: unknown) => (error instanceof Error ? error : new Error(String(error)));

/** The life of a node: it joins, serves, and hands over what it leads before it goes. */
export const brokerMachine = setup({
  types: {} as {
    context: BrokerContext;
    events: Event;
    input: BrokerParts;
    output: Pick<BrokerContext, 'cause'>;
  },
  // A stopping node waits this long for each step, since the others may be stopping too.
  delays: { stepTimeout: 900 },
  actors: {
    ticker: fromCallback<Event, { clock: Clock; broker: AnyActorRef }>(({ input, sendBack }) => {
      const { clock, broker } = input;
      const tick = () => {
        // xstate does not stop the children of an actor that has thrown.
        if (broker.getSnapshot().status === 'error') return;
        timer = clock.setTimeout(tick, TICK_MS);
        sendBack({ type: 'tick' });
      };
      let timer = clock.setTimeout(tick, TICK_MS);
      return () => clock.clearTimeout(timer);
    }),
    close: fromPromise<void, BrokerParts>(({ input }) => input.close()),
  },
  guards: {
    isRegistered: ({ context }) => context.parts.registration !== undefined,
    isFenced: ({ context }) => context.parts.registration?.fenced !== false,
    hasController: ({ context }) => context.parts.hasController,
    quorumNeedsHandOver: ({ context }) => context.parts.quorumNeedsHandOver,
    partitionsNeedHandOver: ({ context }) => context.parts.partitionsNeedHandOver,
    hasPendingWrites: ({ context }) => context.parts.hasPendingWrites,
  },
  actions: {
    open: ({ context }) => context.parts.open(),
    tick: ({ context }) => context.parts.tick(),
    heartbeat: ({ context, event }) =>
      context.parts.heartbeat({ stopping: false, onlyIfDue: event.type === 'tick' }),
    askToBeFenced: ({ context, event }) =>
      context.parts.heartbeat({ stopping: true, onlyIfDue: event.type === 'tick' }),
    hostReplicas: ({ context }) => context.parts.hostReplicas(),
    announceReady: ({ context }) => context.parts.announceReady(),
    restorePreferredLeaders: ({ context }) => context.parts.restorePreferredLeadersIfDue(),
    handOverPartitions: ({ context }) => context.parts.handOverPartitions(),
    handOverQuorum: ({ context }) => context.parts.handOverQuorum(),
    refuseWrites: ({ context }) => context.parts.refuseWrites(),
    log: ({ context }, event: string) => context.parts.logger.info(event),
    noteFailure: assign(({ context, event }) => {
      const cause = context.cause ?? asError('error' in event ? event.error : undefined);
      context.parts.logger.error('node.failed', { error: cause.stack });
      return { cause };
    }),
    noteReplacement: assign(() => ({
      cause: new KeelsonError(
        'DATA_FOLDER_UNUSABLE',
        'Another process has registered with this node.id, or the node was removed from its cluster.',
      ),
    })),
  },
}).createMachine({
  id: 'broker',
  context: ({ input }) => ({ parts: input, cause: undefined }),
  output: ({ context: { cause } }) => ({ cause }),
  initial: 'open',
  states: {
    open: {
      entry: 'open',
      invoke: {
        src: 'ticker',
        input: ({ context, self }) => ({ clock: context.parts.clock, broker: self }),
      },
      initial: 'registering',
      on: {
        tick: { actions: ['tick', 'heartbeat'] },
        clusterChanged: { actions: 'heartbeat' },
        failed: { target: 'closing', actions: 'noteFailure' },
      },
      states: {
        registering: {
          description: 'Acts on no partition until the metadata shows this very process.',
          always: { guard: 'isRegistered', target: 'registered' },
          on: { stop: '#broker.closing' },
        },
        registered: {
          entry: 'hostReplicas',
          always: {
            guard: not('isRegistered'),
            target: '#broker.closing',
            actions: 'noteReplacement',
          },
          initial: 'fenced',
          on: { stop: 'handingOver' },
          states: {
            fenced: { always: { guard: not('isFenced'), target: 'live' } },
            live: {
              entry: ['announceReady', { type: 'log', params: 'node.live' }],
              always: { guard: 'isFenced', target: 'fenced' },
              on: { tick: { actions: ['tick', 'heartbeat', 'restorePreferredLeaders'] } },
            },
          },
        },
        handingOver: {
          description: 'Lets the writes under way commit, and passes each partition on.',
          entry: [{ type: 'log', params: 'node.stopping' }, 'handOverPartitions'],
          always: {
            guard: or([not('partitionsNeedHandOver'), not('hasController')]),
            target: 'leaving',
          },
          after: { stepTimeout: 'leaving' },
        },
        leaving: {
          on: {
            tick: { actions: ['tick', 'askToBeFenced'] },
            clusterChanged: { actions: 'askToBeFenced' },
          },
          initial: 'fencing',
          states: {
            fencing: {
              description: 'Leaves every in-sync set, so that no write waits for it.',
              entry: 'askToBeFenced',
              always: { guard: or(['isFenced', not('hasController')]), target: 'resigning' },
              after: { stepTimeout: 'resigning' },
            },
            resigning: {
              entry: 'handOverQuorum',
              always: { guard: not('quorumNeedsHandOver'), target: 'finishing' },
              after: { stepTimeout: 'finishing' },
            },
            finishing: {
              description: 'Waits for the answers to the writes that it forwarded.',
              entry: 'refuseWrites',
              always: { guard: not('hasPendingWrites'), target: '#broker.closing' },
              after: { stepTimeout: '#broker.closing' },
            },
          },
        },
      },
    },
    closing: {
      invoke: {
        src: 'close',
        input: ({ context }) => context.parts,
        onDone: 'closed',
        onError: { target: 'closed', actions: 'noteFailure' },
      },
      on: { failed: { actions: 'noteFailure' } },
    },
    closed: { type: 'final', entry: { type: 'log', params: 'node.stopped' } },
  },
});
