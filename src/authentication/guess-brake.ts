import { failure, success, type Result } from '../model/errors.ts';
import { sleep } from '../model/sleep.ts';
import type { Clock } from '../platform/ports.ts';

const MAX_WAITING_PER_NAME = 1024;
const MAX_WAITING_PER_HOST = 4096;

export const tooManyAttempts = failure(
  'OVERLOADED',
  'Too many attempts to sign in are waiting from this address.',
);

const gone = failure('CANCELLED', 'The connection has closed.');

/** Settles one attempt, and resolves to whether that used up its name's turn. */
type Attempt = () => Promise<boolean>;

interface Line {
  /** The name whose turn it is comes first. */
  readonly byName: Map<string, Attempt[]>;
  waiting: number;
}

/** Whoever has one IPv6 address can use any other in its /64, so those count as one. */
function originOf(host: string): string {
  if (!host.includes(':')) return host;
  const [head = [], tail = []] = host.split('::').map((half) => half.split(':').filter(Boolean));
  const zeros = Array<string>(8 - head.length - tail.length).fill('0');
  return [...head, ...zeros, ...tail].slice(0, 4).join(':');
}

/**
 * Takes the attempts from one address one at a time. A wrong one takes a fixed time, which bounds
 * the rate of guesses and hides how long the check took. It also sends its name to the back, so that
 * many clients with an old password keep out no other user behind the same address.
 */
export class GuessBrake {
  readonly #clock: Clock;
  readonly #delayMs: number;
  readonly #lines = new Map<string, Line>();

  constructor(clock: Clock, delayMs: number) {
    this.#clock = clock;
    this.#delayMs = delayMs;
  }

  /** Resolves to whether it was right. One whose maker has gone is not even looked at. */
  async attempt(
    from: { readonly host: string; readonly isGone: boolean },
    name: string,
    isRight: () => boolean | Promise<boolean>,
  ): Promise<Result<boolean>> {
    const origin = originOf(from.host);
    const line = this.#lines.get(origin) ?? { byName: new Map<string, Attempt[]>(), waiting: 0 };
    const attempts = line.byName.get(name) ?? [];
    if (attempts.length >= MAX_WAITING_PER_NAME || line.waiting >= MAX_WAITING_PER_HOST) {
      return tooManyAttempts;
    }
    const verdict = new Promise<Result<boolean>>((resolve) => {
      attempts.push(async () => {
        if (from.isGone) {
          resolve(gone);
          return false;
        }
        const checked = this.#slowIfWrong(isRight);
        resolve(checked.then(success));
        return !(await checked.catch(() => false));
      });
    });
    line.byName.set(name, attempts);
    if (line.waiting++ === 0) void this.#serve(origin, line);
    return verdict;
  }

  async #serve(origin: string, line: Line): Promise<void> {
    this.#lines.set(origin, line);
    // The loop also meets the names that are added, or put back, while it runs.
    for (const [name, attempts] of line.byName) {
      for (let isOver = false; !isOver && attempts.length > 0; line.waiting--) {
        isOver = await attempts.shift()!();
      }
      line.byName.delete(name);
      if (attempts.length > 0) line.byName.set(name, attempts);
    }
    this.#lines.delete(origin);
  }

  async #slowIfWrong(isRight: () => boolean | Promise<boolean>): Promise<boolean> {
    const endMs = this.#clock.monotonicMs() + this.#delayMs;
    if (await isRight()) return true;
    const leftMs = Math.max(0, endMs - this.#clock.monotonicMs());
    await sleep(this.#clock, leftMs);
    return false;
  }
}
