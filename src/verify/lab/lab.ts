import { KeelsonError, unwrap } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import { TRANSACTIONS_TOPIC } from '../../model/internal-topics.ts';
import type { SimulatedNode } from '../simulator/simulated-node.ts';
import { Ledger } from './ledger.ts';
import { Player } from './player.ts';
import { logOf, SETUP_TIMEOUT_MS, type Theatre } from './theatre.ts';
import type { Parcel } from './trace/recorder.ts';
import { SUBJECTS, type Subject } from './trace/trace.ts';

/** A node's id, or a client. */
export type Party = number | Player;

/** Which message. What is left out may be anything. */
export interface MessageFilter {
  readonly from?: Party | undefined;
  readonly to?: Party | undefined;
  readonly about?: Subject | undefined;
}

export interface Hold {
  /** Resolves when the message has been sent, and is stuck. */
  readonly caught: Promise<void>;
  /** Lets it go on, if its connection is still there. A message that is never released is lost. */
  release(): void;
}

const PATIENCE_MS = 60_000;
/** Longer than any run. */
const FOR_EVER_MS = 24 * 3_600_000;

const nameOf = (party: Party) => (typeof party === 'number' ? `node ${party}` : party.name);

/** What a story can do: three production nodes, their clients, and what goes wrong between them. */
export class Lab {
  /** False while the lesson's safeguard is switched off. */
  readonly isSafe: boolean;
  readonly #theatre: Theatre;

  constructor(theatre: Theatre, isSafe: boolean) {
    this.#theatre = theatre;
    this.isSafe = isSafe;
  }

  /** Narrates. The trace begins with the first narration, so what comes before sets the scene. */
  say(text: string): void {
    const { recorder } = this.#theatre;
    recorder.isRecording = true;
    recorder.add({ kind: 'narration', text: String(text).trim().replaceAll(/\s+/g, ' ') });
  }

  /** A topic of one partition, on every node. */
  async topic(name: string, { leader = 1 }: { leader?: number } = {}): Promise<void> {
    const { cluster, topics } = this.#theatre;
    const replicas = [leader, ...cluster.others(this.#node(leader)).map(({ id }) => id)];
    const request = { name, assignments: [replicas], settings: {} };
    unwrap(await this.#node(this.controller).operations.createTopic(request, SETUP_TIMEOUT_MS));
    topics.push(name);
  }

  /** Tells the checkers that each record of `input` must lead to exactly one of each of `outputs`. */
  job(input: string, ...outputs: string[]): void {
    this.#theatre.history.note('job', { type: 'pipeline', log: logOf(input), roles: outputs });
  }

  /** A process that runs the production client. It calls the node `near` first. */
  client(name: string, { near = 1 }: { near?: number } = {}): Player {
    return new Player(this.#theatre, name, this.#node(near));
  }

  /** A system outside the cluster, such as a bank, which no transaction covers. */
  outside(name: string): Ledger {
    return new Ledger(this.#theatre, name);
  }

  get controller(): number {
    return this.#found(this.#theatre.cluster.controller, 'No node is the controller now.');
  }

  /** Whether the node takes itself for the controller. In a split network, two may. */
  isController(node: number): boolean {
    const found = this.#node(node);
    return found.state === 'ready' && found.operations.controllerId === node;
  }

  /** Undefined while it has none. */
  leaderOf(topic: string): number | undefined {
    return this.#theatre.cluster.leaderOf(topic)?.id;
  }

  inSyncOf(topic: string): readonly number[] {
    return this.#theatre.cluster.partition(topic)?.isr ?? [];
  }

  /** How many offsets of the topic the node has on its disk. */
  syncedOffsetOf(topic: string, node: number): number {
    return this.#theatre.recorder.logOn(this.#node(node), logOf(topic))?.syncedOffset ?? 0;
  }

  /** The node that coordinates every transactional id. */
  get coordinator(): number {
    const node = this.#theatre.cluster.leaderOf(TRANSACTIONS_TOPIC);
    return this.#found(node, 'No node coordinates transactions now.');
  }

  others(...nodes: number[]): number[] {
    return this.#theatre.cluster.nodes.map(({ id }) => id).filter((id) => !nodes.includes(id));
  }

  /** Its process is killed. Its disk stays. */
  crash(node: number): void {
    this.#theatre.recorder.catchUp();
    this.#node(node).crash();
  }

  restart(node: number): void {
    const fallen = this.#node(node);
    if (fallen.state !== 'down')
      throw new KeelsonError('INVALID_REQUEST', `Node ${node} is running.`);
    this.#theatre.recorder.catchUp();
    void fallen.start();
  }

  /** Nothing passes between the two sides until `heal`. By default, the other is all other nodes. */
  split(side: readonly Party[], other?: readonly Party[]): void {
    const { cluster, mends } = this.#theatre;
    const rest = other ?? this.others(...side.filter((party) => typeof party === 'number'));
    const [near = [], far = []] = [side, rest].map((all) => all.map((one) => this.#host(one)));
    const [first, second] = [side, rest].map((all) =>
      new Intl.ListFormat('en').format(all.map(nameOf)),
    );
    this.#fault(`The network splits: ${first} on one side, ${second} on the other.`, 'bad');
    mends.push(cluster.network.cut(near, far), cluster.network.cut(far, near));
  }

  heal(): void {
    this.#fault('The network heals.', 'good');
    for (const mend of this.#theatre.mends.splice(0)) mend();
  }

  /** Holds up the next such message in the network, with all that follows it on its connection. */
  hold(filter: MessageFilter): Hold {
    let release = () => {};
    const { seen, stop } = this.#await(filter, 'sent', (parcel) => {
      const toward = parcel.to === parcel.stream.dialler ? 'dialler' : 'acceptor';
      parcel.isHeld = true;
      parcel.stream.delay(toward, FOR_EVER_MS);
      release = () => {
        release = () => {};
        this.#fault('The network lets go of the message that it held.', 'warn');
        parcel.stream.delay(toward, 0);
      };
    });
    return {
      caught: seen,
      release() {
        stop();
        release();
      },
    };
  }

  /** Resolves when the next such message has arrived, and rejects after a simulated minute. */
  arrival(filter: MessageFilter): Promise<void> {
    return this.#await(filter, 'arrived').seen;
  }

  /** Waits until `holds` gives something, and fails the lesson after a simulated minute. */
  until<Value>(what: string, holds: () => Value | false | undefined): Promise<Value> {
    return this.#theatre.cluster.until(what, holds);
  }

  /** Lets simulated time pass. */
  sleep(delayMs: number): Promise<void> {
    return this.#theatre.cluster.sleep(delayMs);
  }

  #await(filter: MessageFilter, moment: 'sent' | 'arrived', act?: (parcel: Parcel) => void) {
    const { cluster, recorder } = this.#theatre;
    const [from, to] = [filter.from, filter.to].map((party) => party && this.#host(party));
    const { about } = filter;
    if (about !== undefined && !SUBJECTS.includes(about)) {
      const message = `No message is about ${quote(about)}. They are about ${SUBJECTS.join(', ')}.`;
      throw new KeelsonError('INVALID_REQUEST', message);
    }
    const fits = (parcel: Parcel) =>
      (parcel.arrivedMs === undefined) === (moment === 'sent') &&
      (from ?? parcel.from) === parcel.from &&
      (to ?? parcel.to) === parcel.to &&
      parcel.messages.some((one) => (about ? one.about === about : one.layer === 'story'));
    // Made now, so that its stack has the story's line.
    const inVain = new KeelsonError(
      'TIMED_OUT',
      `For a simulated minute, no such message ${moment === 'sent' ? 'was sent' : moment}.`,
    );
    let listener!: (parcel: Parcel) => void;
    const stop = () => recorder.listeners.delete(listener);
    const seen = new Promise<void>((resolve, reject) => {
      listener = (parcel) => {
        if (!fits(parcel)) return;
        stop();
        act?.(parcel);
        resolve();
      };
      recorder.listeners.add(listener);
      cluster.scheduler.after(PATIENCE_MS, () => reject(inVain));
    });
    // It is no failure unless the story waits for it.
    seen.catch(() => {});
    return { seen, stop };
  }

  #fault(text: string, tone: 'good' | 'warn' | 'bad'): void {
    this.#theatre.recorder.add({ kind: 'fault', text, tone });
  }

  #host(party: Party): string {
    return party instanceof Player ? party.name : this.#node(party).host;
  }

  #node(id: number): SimulatedNode {
    const node = this.#theatre.cluster.nodes.find((each) => each.id === id);
    if (node) return node;
    throw new KeelsonError('INVALID_REQUEST', `The nodes are 1, 2 and 3, not ${String(id)}.`);
  }

  #found(node: SimulatedNode | undefined, otherwise: string): number {
    if (node) return node.id;
    throw new KeelsonError('UNAVAILABLE', otherwise);
  }
}
