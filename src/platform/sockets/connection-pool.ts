import type { Socket } from 'node:net';
import type { Warn } from './rationed-log.ts';
import { ResponseBudget } from './response-budget.ts';
import { Visitor, type Host, type TimeLimits } from './visitor.ts';

export interface PoolLimits extends TimeLimits {
  readonly connections: () => number;
  readonly connectionsFrom: (host: string) => number;
  readonly partialBytes: number;
  readonly unsentBytes: number;
}

const MAX_STEP_MS = 1000;

const largestOf = (visitors: Iterable<Visitor>) =>
  [...visitors].reduce((most, each) => (each.heldBytes > most.heldBytes ? each : most));

/** The connections that share one set of limits. */
export class ConnectionPool implements Host {
  readonly limits: PoolLimits;
  readonly warn: Warn;
  readonly responses: ResponseBudget;
  readonly #visitors = new Set<Visitor>();
  /** Oldest first. */
  readonly #strangers = new Set<Visitor>();
  readonly #countByHost = new Map<string, number>();
  #heldBytes = 0;
  #timer: NodeJS.Timeout | undefined;

  constructor(limits: PoolLimits, warn: Warn) {
    this.limits = limits;
    this.warn = warn;
    this.responses = new ResponseBudget(limits.unsentBytes);
  }

  /** Undefined if it is turned away. */
  take(socket: Socket, listener: string): Visitor | undefined {
    const host = socket.remoteAddress?.replace(/^::ffff:(?=.*\.)/, '');
    const reason = host && this.#makeRoomFor(host);
    if (!host || reason) {
      if (reason) this.warn('connection.refused', { listener, client: host, reason });
      return void socket.destroy();
    }
    const visitor = new Visitor(socket, host, listener, this);
    this.#visitors.add(visitor);
    this.#strangers.add(visitor);
    this.#count(host, 1);
    this.#timer ??= this.#startInspecting();
    return visitor;
  }

  admitted(visitor: Visitor): void {
    this.#strangers.delete(visitor);
  }

  /** Pausing instead could leave every request unfinished, each waiting for another's room. */
  held(changeBytes: number): void {
    this.#heldBytes += changeBytes;
    while (changeBytes > 0 && this.#heldBytes > this.limits.partialBytes) {
      const largest = largestOf(this.#visitors);
      // Strangers count as one, or many small ones could have those cut who have authenticated.
      const ofStrangers = [...this.#strangers].reduce((sum, each) => sum + each.heldBytes, 0);
      (ofStrangers >= largest.heldBytes ? largestOf(this.#strangers) : largest).cut(
        'It held the largest part of partial.requests.max.bytes, which is used up.',
      );
    }
  }

  left(visitor: Visitor): void {
    this.#visitors.delete(visitor);
    this.#strangers.delete(visitor);
    this.#count(visitor.host, -1);
    if (this.#visitors.size > 0) return;
    clearInterval(this.#timer);
    this.#timer = undefined;
  }

  /** Gives the reason if there is none. Strangers cannot keep anyone out: the oldest makes way. */
  #makeRoomFor(host: string): string | undefined {
    const [fromHost, inAll] = [this.limits.connectionsFrom(host), this.limits.connections()];
    const isHostFull = (this.#countByHost.get(host) ?? 0) >= fromHost;
    if (!isHostFull && this.#visitors.size < inAll) return undefined;
    for (const stranger of this.#strangers) {
      if (isHostFull && stranger.host !== host) continue;
      stranger.cut('It had not authenticated, and another needed its place.');
      return undefined;
    }
    return isHostFull
      ? `Its address has ${fromHost} connections, which is the limit.`
      : `There are ${inAll} connections, which is the limit.`;
  }

  #count(host: string, change: number): void {
    const count = (this.#countByHost.get(host) ?? 0) + change;
    if (count === 0) this.#countByHost.delete(host);
    else this.#countByHost.set(host, count);
  }

  #startInspecting(): NodeJS.Timeout {
    const { setupMs, idleMs, receiveMs } = this.limits;
    const stepMs = Math.min(MAX_STEP_MS, Math.max(100, Math.min(setupMs, idleMs, receiveMs)) / 4);
    const inspect = () => {
      for (const visitor of this.#visitors) visitor.inspect(stepMs);
      this.responses.inspect(stepMs);
    };
    return setInterval(inspect, stepMs).unref();
  }
}
