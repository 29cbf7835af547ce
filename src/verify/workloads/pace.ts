import type { Clock, Random } from '../../platform/ports.ts';

const MAX_RUSHED_THINK_MS = 4;
const EASED_THINK_FACTOR = 4;

/** When workers act. They are mostly idle, and rush when a fault is near, so that it catches them at work. */
export class Pace {
  /** Set once enough work is done, so that waiting for the remaining faults costs little. */
  isEased = false;
  readonly #clock: Clock;
  readonly #random: Random;
  readonly #maxThinkMs: number;
  readonly #thinking = new Set<() => void>();
  readonly #spells = new Set<AbortController>();
  readonly #awaitingCommit = new Set<() => void>();
  #phase: 'faulty' | 'draining' | 'over' = 'faulty';
  #rushUntilMs = 0;

  constructor(clock: Clock, random: Random, maxThinkMs: number) {
    this.#clock = clock;
    this.#random = random;
    this.#maxThinkMs = maxThinkMs;
  }

  get isFaulty(): boolean {
    return this.#phase === 'faulty';
  }

  get isOver(): boolean {
    return this.#phase === 'over';
  }

  /** Waits before a worker's next operation. False once the faults have ended. */
  async next(): Promise<boolean> {
    if (this.isFaulty) await this.think();
    return this.isFaulty;
  }

  async think(maxThinkMs = this.#maxThinkMs): Promise<void> {
    const rushed = this.#clock.monotonicMs() < this.#rushUntilMs;
    const usualMs = maxThinkMs * (this.isEased && this.isFaulty ? EASED_THINK_FACTOR : 1);
    const thinkMs = (rushed ? MAX_RUSHED_THINK_MS : usualMs) * this.#random.fraction();
    await new Promise<void>((resolve) => {
      const wake = () => {
        this.#clock.clearTimeout(timer);
        this.#thinking.delete(wake);
        resolve();
      };
      const timer = this.#clock.setTimeout(wake, thinkMs);
      this.#thinking.add(wake);
    });
  }

  /** Aborts after this long, or when the phase ends. */
  signal(afterMs: number): AbortSignal {
    const spell = new AbortController();
    this.#spells.add(spell);
    this.#clock.setTimeout(() => {
      this.#spells.delete(spell);
      spell.abort();
    }, afterMs);
    return spell.signal;
  }

  /** A worker is about to commit a transaction or offsets. */
  announceCommit(): void {
    for (const wake of this.#awaitingCommit) wake();
    this.#awaitingCommit.clear();
  }

  /** Resolves at the next such moment, or after this long. */
  nextCommit(timeoutMs: number): Promise<void> {
    return new Promise((resolve) => {
      this.#awaitingCommit.add(resolve);
      this.#clock.setTimeout(resolve, timeoutMs);
    });
  }

  rush(durationMs: number): void {
    this.#rushUntilMs = this.#clock.monotonicMs() + durationMs;
    for (const wake of this.#thinking) wake();
  }

  /** While `draining`, no more is written, and consumers catch up undisturbed. */
  enter(phase: 'draining' | 'over'): void {
    this.#phase = phase;
    for (const spell of this.#spells) spell.abort();
    this.rush(0);
  }
}
