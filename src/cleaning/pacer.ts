import { KeelsonError } from '../model/errors.ts';
import type { Clock } from '../platform/ports.ts';

/** About a fifth of a millisecond of work, in records. */
const SLICE_WORK = 256;
/** How long a write makes a node count as busy. So the rarer writes are, the less they hold work up. */
const BUSY_MS = 50;
/** On a busy node, background work rests this many times as long as it ran. */
const REST_FACTOR = 9;
/** A slice that took longer was waiting for the disk, or the node was paused. */
const MAX_SLICE_MS = 5;

/** Cuts background work into slices. Traffic gets a turn after each, and most of the time if it needs it. */
export class Pacer {
  readonly #clock: Clock;
  readonly #traffic: () => number;
  #work = 0;
  #lastTraffic = 0;
  #busyUntilMs = 0;
  #resumedAtMs = 0;
  #isClosed = false;

  /** `traffic` gives a number that changes with each write that the node takes, and only then. */
  constructor(clock: Clock, traffic: () => number) {
    this.#clock = clock;
    this.#traffic = traffic;
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  readonly pace = async (work: number): Promise<void> => {
    if (this.#isClosed) throw new KeelsonError('CANCELLED', 'The node is stopping.');
    if ((this.#work += work) < SLICE_WORK) return;
    const clock = this.#clock;
    const nowMs = clock.monotonicMs();
    const traffic = this.#traffic();
    // Not counted from now: the first slice of a job also sees all that was written since the last job.
    if (traffic !== this.#lastTraffic) this.#busyUntilMs = this.#resumedAtMs + BUSY_MS;
    this.#lastTraffic = traffic;
    this.#work = 0;
    const restMs = REST_FACTOR * Math.min(nowMs - this.#resumedAtMs, MAX_SLICE_MS);
    await new Promise<void>((resolve) => {
      if (nowMs < this.#busyUntilMs) clock.setTimeout(resolve, restMs);
      else clock.defer(resolve);
    });
    this.#resumedAtMs = clock.monotonicMs();
  };

  close(): void {
    this.#isClosed = true;
  }
}
