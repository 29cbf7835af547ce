import type { Clock } from '../../platform/ports.ts';

/** Wakes the one loop that waits on it. A notice that comes while it is busy is kept. */
export class Signal {
  readonly #clock: Clock;
  #isRaised = false;
  #wake: (() => void) | undefined;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  readonly raise = (): void => {
    this.#isRaised = true;
    this.#wake?.();
  };

  /** Resolves at the end of a turn, so that all the news of that turn is handled together. */
  async wait(timeoutMs: number): Promise<void> {
    if (!this.#isRaised) {
      let timer: unknown;
      await new Promise<void>((resolve) => {
        this.#wake = resolve;
        timer = this.#clock.setTimeout(resolve, Math.max(1, Math.ceil(timeoutMs)));
      });
      this.#wake = undefined;
      this.#clock.clearTimeout(timer);
    }
    await new Promise<void>((resolve) => this.#clock.defer(resolve));
    this.#isRaised = false;
  }
}
