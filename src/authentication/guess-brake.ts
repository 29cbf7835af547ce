import { failure, success, type Result } from '../model/errors.ts';
import type { Clock } from '../platform/ports.ts';

const MAX_WAITING_PER_HOST = 1024;

const tooMany = failure(
  'OVERLOADED',
  'Too many attempts to sign in are waiting from this address.',
);

/**
 * Takes the attempts from one address in turn. A wrong one keeps its turn for a fixed time, which
 * bounds the rate of guesses and hides how long the check took. Nobody is ever locked out.
 */
export class GuessBrake {
  readonly #clock: Clock;
  readonly #delayMs: number;
  readonly #lines = new Map<string, { last: Promise<unknown>; waiting: number }>();

  constructor(clock: Clock, delayMs: number) {
    this.#clock = clock;
    this.#delayMs = delayMs;
  }

  /** Resolves to whether it was right. One whose maker has gone is not even looked at. */
  async attempt(
    from: { readonly host: string; readonly isGone: boolean },
    isRight: () => boolean | Promise<boolean>,
  ): Promise<Result<boolean>> {
    const line = this.#lines.get(from.host) ?? { last: Promise.resolve(), waiting: 0 };
    if (line.waiting >= MAX_WAITING_PER_HOST) return tooMany;
    this.#lines.set(from.host, line);
    line.waiting++;
    const turn = line.last.then(() => !from.isGone && this.#slowIfWrong(isRight));
    line.last = turn.catch(() => {});
    try {
      return success(await turn);
    } finally {
      if (--line.waiting === 0) this.#lines.delete(from.host);
    }
  }

  async #slowIfWrong(isRight: () => boolean | Promise<boolean>): Promise<boolean> {
    const endMs = this.#clock.monotonicMs() + this.#delayMs;
    if (await isRight()) return true;
    const leftMs = Math.max(0, endMs - this.#clock.monotonicMs());
    await new Promise<void>((resolve) => this.#clock.setTimeout(resolve, leftMs));
    return false;
  }
}
