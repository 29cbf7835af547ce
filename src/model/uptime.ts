/** How often a node looks at its timeouts. */
export const TICK_MS = 100;

/**
 * The time for which this node has been awake. Failure detection reads it, so that a node which was
 * paused does not take the silence that it slept through for the death of its peers.
 */
export class Uptime {
  #nowMs = 0;
  #tickedAtMs: number;

  constructor(monotonicMs: number) {
    this.#tickedAtMs = monotonicMs;
  }

  get nowMs(): number {
    return this.#nowMs;
  }

  tick(monotonicMs: number): void {
    this.#nowMs += Math.min(monotonicMs - this.#tickedAtMs, 2 * TICK_MS);
    this.#tickedAtMs = monotonicMs;
  }
}

/** For work that is done at some ticks only. */
export class Interval {
  readonly #uptime: Uptime;
  readonly #periodMs: number;
  #lastAtMs: number;

  constructor(uptime: Uptime, periodMs: number) {
    this.#uptime = uptime;
    this.#periodMs = periodMs;
    this.#lastAtMs = uptime.nowMs;
  }

  /** True once per period, at the tick nearest to its end. */
  isDue(): boolean {
    const { nowMs } = this.#uptime;
    if (nowMs - this.#lastAtMs < this.#periodMs - TICK_MS / 2) return false;
    this.#lastAtMs = nowMs;
    return true;
  }
}
