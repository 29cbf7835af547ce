import { createActor, type ActorRefFrom } from 'xstate';
import { wire } from '#generated/internal';
import type { LedLog } from '../actors/coordinator-runtime.ts';
import { MAX_LOG_WAIT_MS, type Coordinator, type Seat } from '../actors/coordinator/seat.ts';
import { Tenancy } from '../actors/coordinator/tenancy.ts';
import type { Machines } from '../actors/machines.ts';
import type { Tenant } from '../actors/replica/context.ts';
import type { TopicState } from '../model/cluster.ts';
import { failure, success, type Reply, type Result } from '../model/errors.ts';
import { NO_NODE, type Uuid } from '../model/ids.ts';
import { nextTurn } from '../model/in-slices.ts';
import { coordinatorPartition, type InternalTopic } from '../model/internal-topics.ts';
import type { Log, LogName } from '../model/log.ts';
import type { ControllerLink } from './controller-link.ts';
import type { NodeCalls } from './node-calls.ts';
import { isPassing, type Retries } from './retries.ts';

interface Options {
  readonly node: Omit<Seat, 'topicId' | 'partition' | 'epoch' | 'log'>;
  readonly machine: Machines['coordinator'];
  readonly calls: NodeCalls;
  readonly controller: ControllerLink;
  readonly retries: Retries;
}

interface Command {
  readonly topic: InternalTopic;
  readonly command: Buffer;
  readonly timeoutMs: number;
  /** If true it goes to whichever node coordinates, and waits out a change. Else only to this one. */
  readonly forward: boolean;
}

export type CoordinatorCall = Command & {
  /** It may be sent again after an attempt whose outcome is unknown. */
  readonly repeatable: boolean;
} & ({ readonly key: string } | { readonly partition: number });

interface Listing<Item> {
  readonly decode: (answer: Buffer) => readonly Item[];
  /** They come in the order of this. */
  readonly keyOf: (item: Item) => string;
}

/** How long one attempt to create an internal topic may take. All who wait for it share it. */
const CREATION_TIMEOUT_MS = 5000;

const labelOf = (topic: string, partition: number) => `${topic}/${partition}`;

/** The coordinators that run on this node, and its way to all the others. */
export class Coordinators {
  readonly #options: Options;
  readonly #kinds = new Map<string, (seat: Seat) => Coordinator>();
  readonly #actors = new Map<string, ActorRefFrom<Machines['coordinator']>>();
  readonly #creating = new Set<InternalTopic>();

  constructor(options: Options) {
    this.#options = options;
  }

  /** From now on, each partition of the topic that this node comes to lead gets a coordinator. */
  host(topic: InternalTopic, create: (seat: Seat) => Coordinator): void {
    const { calls, node } = this.#options;
    this.#kinds.set(topic, create);
    calls.serve(topic, (payload, deadlineMs, reply) => {
      const { partition, command } = wire.CoordinatorCall.decode(payload);
      const timeoutMs = deadlineMs - node.clock.monotonicMs();
      const here = { forward: false, repeatable: false };
      this.call({ topic, partition, command: command as Buffer, timeoutMs, ...here }, reply);
    });
  }

  /** A replica has begun to serve as leader. */
  seat(stored: Log, epoch: number, log: LedLog): Tenant | undefined {
    const { node, machine, retries } = this.#options;
    const { topic, topicId, partition } = stored.name;
    const create = this.#kinds.get(topic);
    if (!create) return undefined;
    const seat = { ...node, topicId, partition, epoch, log };
    const tenancy = new Tenancy(seat, stored, create(seat));
    const actor = createActor(machine, { input: tenancy, clock: node.clock });
    actor.subscribe({ error: node.fail });
    this.#actors.set(labelOf(topic, partition), actor.start());
    node.clock.defer(() => retries.run());
    return {
      appended: (batch) => tenancy.offer(batch),
      evict: () => {
        this.#actors.delete(labelOf(topic, partition));
        actor.send({ type: 'stop' });
      },
    };
  }

  actorOf(topic: string, partition: number): ActorRefFrom<Machines['coordinator']> | undefined {
    return this.#actors.get(labelOf(topic, partition));
  }

  isLoading({ topic, partition }: LogName): boolean {
    return this.actorOf(topic, partition)?.getSnapshot().matches('loading') ?? false;
  }

  tick(): void {
    for (const actor of this.#actors.values()) actor.send({ type: 'tick' });
  }

  topicsChanged(topicIds: readonly Uuid[]): void {
    if (topicIds.length === 0) return;
    for (const actor of this.#actors.values()) actor.send({ type: 'topicsChanged', topicIds });
  }

  /** The node that coordinates the key. It waits for there to be one. */
  find(topic: InternalTopic, key: string, timeoutMs: number): Promise<Result<number>> {
    return new Promise((resolve) =>
      this.#persist<number>(topic, timeoutMs, resolve, ({ partitions }, _, { retry }) => {
        const partition = coordinatorPartition(key, partitions.length);
        const { leader } = partitions[partition]!;
        retry(leader === NO_NODE ? leaderless(topic, partition) : success(leader));
      }),
    );
  }

  call(call: CoordinatorCall, reply: Reply<Buffer>): void {
    const { calls, node } = this.#options;
    const { topic, command, forward, repeatable } = call;
    const nodeId = node.settings['node.id'];
    const seatByMs = forward ? Infinity : node.clock.monotonicMs() + MAX_LOG_WAIT_MS;
    this.#persist(topic, call.timeoutMs, reply, ({ partitions }, deadlineMs, { retry, end }) => {
      const partition =
        'key' in call ? coordinatorPartition(call.key, partitions.length) : call.partition;
      const leader = partitions[partition]?.leader ?? NO_NODE;
      const answered: Reply<Buffer> = (result) =>
        forward && !result.ok && (repeatable || result.outcome === 'failed')
          ? retry(result)
          : end(result);
      if (leader === nodeId) {
        const actor = this.#actors.get(labelOf(topic, partition));
        if (actor) actor.send({ type: 'command', command, deadlineMs, reply: answered });
        else (node.clock.monotonicMs() < seatByMs ? retry : end)(leaderless(topic, partition));
      } else if (!forward) {
        const message = `Node ${nodeId} does not lead ${labelOf(topic, partition)}.`;
        end(failure('NOT_COORDINATOR', message));
      } else if (leader === NO_NODE) {
        retry(leaderless(topic, partition));
      } else {
        const payload = wire.CoordinatorCall.encode({ partition, command }).finish() as Buffer;
        calls.call(leader, topic, payload, deadlineMs, answered);
      }
    });
  }

  /** Gathers a listing from every coordinator, or without `forward` from those here. */
  async list<Item>(command: Command, { decode, keyOf }: Listing<Item>): Promise<Result<Item[]>> {
    const { node, controller, retries } = this.#options;
    const { topic, timeoutMs, forward } = command;
    const deadlineMs = node.clock.monotonicMs() + timeoutMs;
    if (forward && !node.cluster.topicsByName.has(topic)) {
      const refreshed = await controller.command({ read: true }, timeoutMs, { repeatable: true });
      if (!refreshed.ok) return { ...refreshed, outcome: 'failed' };
    }
    const byKey = (a: Item, b: Item) => (keyOf(a) < keyOf(b) ? -1 : 1);
    const runs: Item[][] = [];
    // Idle ids stay for days. A node that listed all of its own in one turn would fall silent.
    const askInTurn = async (partitions: readonly number[]) => {
      for (const partition of partitions) {
        const leftMs = Math.max(1, Math.ceil(deadlineMs - node.clock.monotonicMs()));
        const result = await new Promise<Result<Buffer>>((resolve) =>
          this.call({ ...command, timeoutMs: leftMs, partition, repeatable: true }, resolve),
        );
        if (!result.ok) return result;
        runs.push(decode(result.value).toSorted(byKey));
        if (!retries.isClosed) await nextTurn(node.clock);
      }
      return undefined;
    };
    const byLeader = new Map<number, number[]>();
    for (const [index, { leader }] of node.cluster.topicsByName.get(topic)?.partitions.entries() ??
      []) {
      if (forward || leader === node.settings['node.id'])
        byLeader.set(leader, [...(byLeader.get(leader) ?? []), index]);
    }
    const refusal = (await Promise.all(Array.from(byLeader.values(), askInTurn))).find(Boolean);
    // V8's sort finds the runs, and only merges them.
    return refusal ? { ...refusal, outcome: 'failed' } : success(runs.flat().sort(byKey));
  }

  /**
   * Makes attempts on the topic, which is created if need be. An attempt gives its result to `end`,
   * or to `retry` if a passing refusal is worth another.
   */
  #persist<Value>(
    name: InternalTopic,
    timeoutMs: number,
    reply: Reply<Value>,
    attempt: (
      topic: TopicState,
      deadlineMs: number,
      then: Record<'retry' | 'end', Reply<Value>>,
    ) => void,
  ): void {
    const { node, retries } = this.#options;
    const deadlineMs = node.clock.monotonicMs() + timeoutMs;
    let mayHaveHappened = false;
    const end: Reply<Value> = (result) =>
      reply(!result.ok && mayHaveHappened ? { ...result, outcome: 'unknown' } : result);
    const retry: Reply<Value> = (result) => {
      const hasTime = node.clock.monotonicMs() < deadlineMs && !retries.isClosed;
      if (result.ok || !hasTime || !isPassing(result)) return end(result);
      mayHaveHappened ||= result.outcome === 'unknown';
      refusal = result;
      retries.add(again);
    };
    let refusal: Result<Value> | undefined;
    const again = () => {
      const topic = node.cluster.topicsByName.get(name);
      if (refusal && node.clock.monotonicMs() >= deadlineMs) return end(refusal);
      if (topic) return attempt(topic, deadlineMs, { retry, end });
      this.#create(name);
      const message = `Topic ${name} could not be created yet. That takes a controller, and a registered broker for each replica.`;
      retry(failure('COORDINATOR_NOT_AVAILABLE', message));
    };
    again();
  }

  #create(topic: InternalTopic): void {
    if (this.#creating.has(topic)) return;
    this.#creating.add(topic);
    void this.#options.controller
      .command({ createInternalTopic: topic }, CREATION_TIMEOUT_MS, { repeatable: true })
      .then(() => this.#creating.delete(topic));
  }
}

const leaderless = (topic: string, partition: number) =>
  failure('COORDINATOR_NOT_AVAILABLE', `${labelOf(topic, partition)} has no leader that serves.`);
