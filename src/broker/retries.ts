import type { ErrorCode, Failure } from '../model/errors.ts';

const passing = new Set<ErrorCode>([
  'NOT_LEADER',
  'NOT_CONTROLLER',
  'NOT_COORDINATOR',
  'COORDINATOR_NOT_AVAILABLE',
  'UNAVAILABLE',
]);

/** Whether the refusal only says "not here, or not now", which a change in the cluster may cure. */
export function isPassing({ code }: Failure): boolean {
  return passing.has(code);
}

/** Calls that wait for a change of metadata, controller or connection, or failing that, a tick. */
export class Retries {
  #waiting = new Set<() => void>();
  #isClosed = false;

  /** The node is stopping, so nothing will be retried. */
  get isClosed(): boolean {
    return this.#isClosed;
  }

  add(retry: () => void): void {
    this.#waiting.add(retry);
  }

  run(): void {
    if (this.#waiting.size === 0) return;
    const waiting = this.#waiting;
    this.#waiting = new Set();
    for (const retry of waiting) retry();
  }

  close(): void {
    this.#isClosed = true;
    this.run();
  }
}
