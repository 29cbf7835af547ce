import type { Clock, Random } from '../../platform/ports.ts';

const MAX_RUSHED_THINK_MS = 4;

/** When workers act. They are mostly idle, and rush when a fault is near, so that it catches them at work. */
export class Pace {
  readonly #clock: Clock;
  readonly #random: Random;
  readonly #maxThinkMs: number;
  readonly #thinking = new Set<() => void>();
  readonly #spells = new Set<AbortController>();
  #over = false;
  #rushUntilMs = 0;

  constructor(clock: Clock, random: Random, maxThinkMs: number) {
    this.#clock = clock;
    this.#random = random;
    this.#maxThinkMs = maxThinkMs;
  }

  /** Waits before a worker's next operation. False once the run is over. */
  async next(): Promise<boolean> {
    if (this.#over) return false;
    const rushed = this.#clock.monotonicMs() < this.#rushUntilMs;
    const thinkMs = (rushed ? MAX_RUSHED_THINK_MS : this.#maxThinkMs) * this.#random.fraction();
    await new Promise<void>((resolve) => {
      const wake = () => {
        this.#clock.clearTimeout(timer);
        this.#thinking.delete(wake);
        resolve();
      };
      const timer = this.#clock.setTimeout(wake, thinkMs);
      this.#thinking.add(wake);
    });
    return !this.#over;
  }

  /** Aborts after this long, or when the run ends. */
  signal(afterMs: number): AbortSignal {
    const spell = new AbortController();
    this.#spells.add(spell);
    this.#clock.setTimeout(() => {
      this.#spells.delete(spell);
      spell.abort();
    }, afterMs);
    return spell.signal;
  }

  rush(durationMs: number): void {
    this.#rushUntilMs = this.#clock.monotonicMs() + durationMs;
    for (const wake of this.#thinking) wake();
  }

  stop(): void {
    this.#over = true;
    for (const spell of this.#spells) spell.abort();
    this.rush(0);
  }
}
