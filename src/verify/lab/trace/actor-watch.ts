/** Follows the charts that nodes run, and the logs that those hold. It only reads them. */
import type { AnyActorScope, AnyEventObject, AnyMachineSnapshot, AnyStateMachine } from 'xstate';
import type { ContextFrom } from 'xstate';
import type { Machines } from '../../../actors/machines.ts';
import { chartOf, nameOfEvent, stateIdOf } from '../../../actors/statechart.ts';
import type { Log } from '../../../model/log.ts';
import type { Statechart } from '../../../model/statechart.ts';
import type { SimulatedNode } from '../../simulator/simulated-node.ts';
import { BatchTree } from './batch-tree.ts';
import type { BatchWords } from './batch-words.ts';
import { METADATA_LOG, type Actor, type ActorState, type Change } from './trace.ts';

type Writable<Value> = { -readonly [Key in keyof Value]: Value[Key] };

/** What the trace says of one kind of chart, besides its state. */
interface Reading<Context> {
  subject?(context: Context, words: BatchWords): string;
  log?(context: Context): Log;
  facts?(context: Context): Partial<ActorState>;
  /** For one that is dropped without being stopped. */
  isOver?(context: Context): boolean;
}

const readings: { readonly [Name in keyof Machines]?: Reading<ContextFrom<Machines[Name]>> } = {
  replica: {
    subject({ partition: { log, label } }, words) {
      words.topicNames.set(log.name.topicId, log.name.topic);
      return label;
    },
    log: ({ partition }) => partition.log,
    facts: ({ partition, assignment, host }) => ({
      startOffset: partition.startOffset,
      highWatermark: partition.highWatermark,
      lastStableOffset: partition.lastStableOffset,
      leaderEpoch: assignment.state.leaderEpoch,
      isInSync: assignment.state.isr.includes(host.nodeId),
    }),
  },
  quorum: {
    subject: () => METADATA_LOG,
    log: ({ metadata }) => metadata.log,
    facts: ({ metadata, ballot }) => ({
      startOffset: metadata.log.startOffset,
      highWatermark: metadata.image.offset,
      leaderEpoch: ballot.epoch,
    }),
  },
  coordinator: {
    subject: ({ tenancy: { seat } }, words) => words.logName(seat.topicId, seat.partition),
  },
  group: { subject: ({ group }) => group.id },
  transaction: { subject: ({ desk }) => desk.transactionalId, isOver: ({ desk }) => desk.isClosed },
};

interface Running {
  readonly index: number;
  readonly node: SimulatedNode;
  readonly reading: Reading<unknown>;
  readonly tipOf: (() => number) | undefined;
  readonly now: Writable<ActorState>;
  snapshot: AnyMachineSnapshot;
}

export class ActorWatch {
  readonly actors: Actor[] = [];
  readonly charts: Record<string, Statechart> = {};
  readonly tree: BatchTree;
  readonly #words: BatchWords;
  readonly #indexes = new Map<string, number>();
  readonly #running = new Map<number, Running>();
  readonly #reported: Record<string, unknown>[] = [];

  constructor(words: BatchWords) {
    this.#words = words;
    this.tree = new BatchTree(words);
  }

  /** The same charts, for one run of a node. */
  wrap(node: SimulatedNode, machines: Machines): Machines {
    for (const running of this.#running.values()) if (running.node === node) running.now.state = '';
    const entries = Object.entries(machines) as [keyof Machines, AnyStateMachine][];
    const wrapped = entries.map(([name, machine]) => [name, this.#wrap(node, name, machine)]);
    return Object.fromEntries(wrapped) as Machines;
  }

  logOn({ host }: SimulatedNode, name: string): Log | undefined {
    const running = this.#running.get(this.#indexes.get(`${host} replica ${name}`) ?? -1);
    return running?.reading.log?.(running.snapshot.context);
  }

  /** What has changed since it was last asked. */
  changes(): Change[] {
    const changes: Change[] = [];
    for (const { index, node, reading, tipOf, now, snapshot } of this.#running.values()) {
      const { context, status } = snapshot;
      const isOver = node.state === 'down' || status !== 'active' || now.state === 'stopped';
      if (isOver || reading.isOver?.(context)) now.state = '';
      if (now.state === '') this.#running.delete(index);
      else if (tipOf) {
        Object.assign(now, reading.facts!(context));
        now.tip = tipOf();
        now.endOffset = reading.log!(context).endOffset;
      }
      const reported = (this.#reported[index] ??= {});
      let fields: Record<string, unknown> | undefined;
      for (const key in now) {
        const value = now[key as keyof ActorState];
        if (reported[key] !== value) (fields ??= {})[key] = reported[key] = value;
      }
      if (fields) changes.push([index, fields]);
    }
    return changes;
  }

  #wrap(node: SimulatedNode, name: keyof Machines, machine: AnyStateMachine): AnyStateMachine {
    this.charts[name] ??= chartOf(machine);
    const byActor = new WeakMap<object, Running>();
    return Object.assign(Object.create(machine) as AnyStateMachine, {
      start: (snapshot: AnyMachineSnapshot, { self }: AnyActorScope) => {
        byActor.set(self, this.#begin(node, name, snapshot));
        machine.start(snapshot);
      },
      transition: (snapshot: AnyMachineSnapshot, event: AnyEventObject, scope: AnyActorScope) => {
        const running = byActor.get(scope.self)!;
        const next = (running.snapshot = machine.transition(snapshot, event, scope));
        const [previous, state] = [running.now.state, stateIdOf(next.value)];
        if (previous !== '' && state !== previous) {
          Object.assign(running.now, { state, previous, event: nameOfEvent(event.type) });
        }
        return next;
      },
    });
  }

  #begin(node: SimulatedNode, chart: keyof Machines, snapshot: AnyMachineSnapshot): Running {
    const reading = (readings[chart] ?? {}) as Reading<unknown>;
    const subject = reading.subject?.(snapshot.context, this.#words) ?? '';
    const key = `${node.host} ${chart} ${subject}`;
    const index =
      this.#indexes.get(key) ?? this.actors.push({ lane: node.host, chart, subject }) - 1;
    this.#indexes.set(key, index);
    const log = reading.log?.(snapshot.context);
    const tipOf = log && this.tree.follow(log, subject);
    const now = { state: stateIdOf(snapshot.value), previous: '', event: '' };
    const running = { index, node, reading, tipOf, now, snapshot };
    this.#running.set(index, running);
    return running;
  }
}
