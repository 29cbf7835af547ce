import { KeelsonError } from '../../model/errors.ts';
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

  /** Throws, and so closes the connection, if it holds a fetch that nobody waits for. */
  holds({ rate }: Handler, frame: Buffer, { operations: { access }, leaving }: Context): boolean {
    if (!rate || !access.isMetered) return false;
    const waitMs = Math.min(access.charge(rate, peekClientId(frame), 0), RECHECK_MS);
    if (waitMs === 0) return false;
    // It would be charged, and keep the client's next connection waiting. A write may need no reply.
    if (rate === 'consumer_byte_rate' && leaving.aborted) {
      throw new KeelsonError('QUOTA_EXCEEDED', `The client left while it was past its ${rate}.`);
    }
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
