import { decode, type MethodName } from '../../api/grpc/contract.ts';
import type { Call, CallListener, Transport } from '../../client/transport.ts';
import { failure, type Result } from '../../model/errors.ts';
import type { GroupOperations } from '../../model/group-operations.ts';
import { nextTurn } from '../../model/in-slices.ts';
import { sleep } from '../../model/sleep.ts';
import type { Clock } from '../../platform/ports.ts';
import type { SeededRandom } from '../simulator/seeded-random.ts';

/** One request of Kafka's protocols to a group's coordinator. It rejects with a `KeelsonError`. */
export type GroupLink = <Value>(groupId: string, action: GroupCall<Value>) => Promise<Value>;
export type GroupCall<Value> = (groups: GroupOperations) => Promise<Result<Value>>;

/** Where a worker runs. */
export interface ClientHost {
  readonly bootstrap: string[];
  readonly transport: Transport;
  readonly clock: Clock;
  readonly random: SeededRandom;
  /** Without it, no member speaks Kafka's group protocols. */
  readonly groups?: GroupLink | undefined;
  /** Begins the name of every topic, group and transactional id, in a cluster that others use too. */
  readonly prefix?: string | undefined;
}

const MAX_DELAY_MS = 3000;
const DEAF: CallListener = { message() {}, closed() {} };

/** The unary calls that may arrive late, as they can through a proxy, and twice. */
const STRAGGLERS: readonly MethodName[] = [
  'Poll',
  'Commit',
  'LeaveGroup',
  'Produce',
  'OpenTransactionalProducer',
  'Transact',
  'BeginTransaction',
  'CommitTransaction',
  'AbortTransaction',
];

/**
 * A client's process, which can be frozen and killed, and whose requests may straggle. It wraps
 * only what the host offers, so it serves a real cluster as well as a simulated one.
 */
export class ClientProcess {
  readonly host: ClientHost;
  readonly #outer: ClientHost;
  readonly #straggles: () => boolean;
  readonly #calls = new Set<Call>();
  /** Defined while it is frozen. */
  #held: (() => void)[] | undefined;
  #isDead = false;

  constructor(outer: ClientHost, straggles: () => boolean) {
    this.#outer = outer;
    this.#straggles = straggles;
    const { clock, groups } = outer;
    const timers = new Set<unknown>();
    this.host = {
      ...outer,
      transport: { call: (...details) => this.#call(...details), close() {} },
      groups:
        groups && ((groupId, action) => groups(groupId, action).finally(() => this.running())),
      clock: {
        now: () => clock.now(),
        monotonicMs: () => clock.monotonicMs(),
        defer: (callback) => clock.defer(() => this.#run(callback)),
        setTimeout: (callback, delayMs) => {
          const fire = () => {
            if (timers.delete(timer)) callback();
          };
          const timer = clock.setTimeout(() => this.#run(fire), delayMs);
          timers.add(timer);
          return timer;
        },
        clearTimeout(timer) {
          if (timers.delete(timer)) clock.clearTimeout(timer);
        },
      },
    };
  }

  /** Resolves once it can run, which after a kill is never. */
  running(): Promise<void> {
    return new Promise((resolve) => this.#run(resolve));
  }

  async freeze(durationMs: number): Promise<void> {
    const { clock } = this.#outer;
    const held = (this.#held = [] as (() => void)[]);
    await sleep(clock, durationMs);
    // Each gets its own turn, so that the promises which it settles run before the next.
    for (const callback of held) {
      if (!this.#isDead) callback();
      await nextTurn(clock);
    }
    this.#held = undefined;
  }

  kill(): void {
    this.#isDead = true;
    for (const call of this.#calls) call.cancel();
  }

  #run(callback: () => void): void {
    if (this.#held) this.#held.push(callback);
    else if (!this.#isDead) callback();
  }

  #call(address: string, method: MethodName, listener: CallListener, timeoutMs?: number): Call {
    const { transport, clock, random } = this.#outer;
    let request: Buffer | undefined;
    const sendLate = () =>
      clock.setTimeout(
        () => {
          const late = transport.call(address, method, DEAF, timeoutMs);
          late.send(request!);
          late.end();
        },
        MAX_DELAY_MS * random.fraction() ** 2,
      );
    const straggles = STRAGGLERS.includes(method) && this.#straggles();
    const isDelayed = straggles && random.chance(0.5);
    const inner = transport.call(
      address,
      method,
      {
        message: (message) => this.#run(() => this.#calls.has(inner) && listener.message(message)),
        closed: (reason) => {
          // A request that surely failed must not come back.
          if (straggles && !reason && request && isRepeatable(method, request)) sendLate();
          this.#run(() => this.#calls.delete(inner) && listener.closed(reason));
        },
      },
      timeoutMs,
    );
    this.#calls.add(inner);
    if (this.#isDead) inner.cancel();
    return {
      send: (message) => {
        request = message;
        if (!isDelayed) return inner.send(message);
        inner.cancel();
        sendLate();
        const lost = failure('UNAVAILABLE', `The connection to ${address} broke.`, 'unknown');
        this.host.clock.defer(() => this.#calls.delete(inner) && listener.closed(lost));
      },
      end: () => {
        if (!isDelayed) inner.end();
      },
      pause: () => inner.pause(),
      resume: () => inner.resume(),
      cancel: () => {
        this.#calls.delete(inner);
        inner.cancel();
      },
    };
  }
}

const isRepeatable = (method: MethodName, request: Buffer) =>
  method !== 'Produce' || decode(method, 'request', request).transaction !== '';
