import { GrpcTransport } from '../../client/grpc-transport.ts';
import type { SecurityOptions } from '../../client/security.ts';
import type { Call, Transport } from '../../client/transport.ts';
import { nodeClock } from '../../platform/node-clock.ts';
import type { Clock } from '../../platform/ports.ts';
import { History } from '../history.ts';
import { seededRandom, type SeededRandom } from '../simulator/seeded-random.ts';
import type { ClientHost } from '../workloads/client-process.ts';
import { Pace } from '../workloads/pace.ts';

const UNANSWERED: Call = { send() {}, end() {}, pause() {}, resume() {}, cancel() {} };

/** Where a cluster is, and what a run may call its own there. */
export interface Venue extends Pick<ClientHost, 'bootstrap' | 'prefix'> {
  readonly security?: SecurityOptions | undefined;
}

/** Real time and real sockets for a run's clients. Closing it stops them wherever they are. */
export class RealStage {
  readonly random: SeededRandom;
  readonly history: History;
  readonly pace: Pace;
  readonly clock: Clock;
  readonly #startMs = performance.now();
  readonly #timers = new Set<unknown>();
  readonly #transports: Transport[] = [];
  #isClosed = false;

  /** `rate` is how many operations a second each client would begin if they took no time. */
  constructor(seed: number, rate: number) {
    this.random = seededRandom(seed);
    this.history = new History(() => this.nowMs);
    this.clock = {
      ...nodeClock,
      setTimeout: (callback, delayMs) => {
        if (this.#isClosed) return undefined;
        const timer = nodeClock.setTimeout(() => {
          this.#timers.delete(timer);
          callback();
        }, delayMs);
        this.#timers.add(timer);
        return timer;
      },
      clearTimeout: (timer) => {
        this.#timers.delete(timer);
        nodeClock.clearTimeout(timer);
      },
    };
    this.pace = new Pace(this.clock, this.random.fork(), 2000 / rate);
  }

  /** Since the run began. */
  get nowMs(): number {
    return Math.round((performance.now() - this.#startMs) * 1000) / 1000;
  }

  hostAt({ bootstrap, prefix, security }: Venue): ClientHost {
    const sockets = new GrpcTransport(security);
    this.#transports.push(sockets);
    const transport: Transport = {
      call: (...details) => (this.#isClosed ? UNANSWERED : sockets.call(...details)),
      close: () => sockets.close(),
    };
    return { bootstrap, prefix, transport, clock: this.clock, random: this.random.fork() };
  }

  close(): void {
    this.#isClosed = true;
    this.pace.enter('over');
    for (const timer of this.#timers) this.clock.clearTimeout(timer);
    for (const transport of this.#transports) transport.close();
  }
}
