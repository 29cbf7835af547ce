import type { Failure } from '../model/errors.ts';

/** Called once: with nothing when the wait is over, or with the reason why it never will be. */
export type Settle = (failure?: Failure) => void;

interface Waiter {
  readonly until: number;
  readonly deadlineMs: number;
  readonly settle: Settle;
}

/** Waits for a number that only rises, such as an offset. Equal waits end in the order of arrival. */
export class WaitQueue {
  #waiters: Waiter[] = [];

  get isEmpty(): boolean {
    return this.#waiters.length === 0;
  }

  add(until: number, deadlineMs: number, settle: Settle): void {
    const waiters = this.#waiters;
    let index = waiters.length;
    while (index > 0 && waiters[index - 1]!.until > until) index--;
    if (index === waiters.length) waiters.push({ until, deadlineMs, settle });
    else waiters.splice(index, 0, { until, deadlineMs, settle });
  }

  release(reached: number): void {
    const waiters = this.#waiters;
    let count = 0;
    while (count < waiters.length && waiters[count]!.until <= reached) count++;
    if (count === 0) return;
    // Taken out first, because a waiter may add to the queue.
    this.#waiters = count === waiters.length ? [] : waiters.slice(count);
    for (let index = 0; index < count; index++) waiters[index]!.settle();
  }

  /** Fails those whose deadline has come. With `Infinity`, that is all of them. */
  expire(nowMs: number, failure: Failure): void {
    if (!this.#waiters.some(({ deadlineMs }) => deadlineMs <= nowMs)) return;
    const waiters = this.#waiters;
    this.#waiters = waiters.filter(({ deadlineMs }) => deadlineMs > nowMs);
    for (const { deadlineMs, settle } of waiters) if (deadlineMs <= nowMs) settle(failure);
  }
}
