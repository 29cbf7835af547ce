import type { Clock } from '../../platform/ports.ts';
import { peekClientId } from './codec/frames.ts';
import type { Context, Handler } from './handler.ts';

/** So that a quota that is raised soon ends the wait. */
const RECHECK_MS = 1000;

/**
 * Holds a connection's next write or fetch while its client is past its byte rate. The reply before
 * has told the client how long to wait; this is for one that does not, or that connects again.
 */
export class Muting {
  readonly #clock: Clock;
  readonly #onUnmuted: () => void;
  #timer: unknown;

  constructor(clock: Clock, onUnmuted: () => void) {
    this.#clock = clock;
    this.#onUnmuted = onUnmuted;
  }

  holds({ rate }: Handler, frame: Buffer, { operations: { access } }: Context): boolean {
    if (!rate || !access.isMetered) return false;
    const waitMs = Math.min(access.charge(rate, peekClientId(frame), 0), RECHECK_MS);
    if (waitMs === 0) return false;
    this.#timer ??= this.#clock.setTimeout(() => {
      this.#timer = undefined;
      this.#onUnmuted();
    }, waitMs);
    return true;
  }

  close(): void {
    this.#clock.clearTimeout(this.#timer);
  }
}
