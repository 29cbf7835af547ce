import { failure, KeelsonError, type Outcome } from '../model/errors.ts';

export interface CallOptions {
  /** Gives the call up with `CANCELLED`, whose outcome says whether it may still happen. */
  readonly signal?: AbortSignal | undefined;
}

export const cancelled = failure('CANCELLED', 'The operation was cancelled by its signal.');

/** Calls `stop` when the signal aborts, if it has not yet. Returns what withdraws this. */
export function onAbort(signal: AbortSignal | undefined, stop: () => void): () => void {
  signal?.addEventListener('abort', stop, { once: true });
  return () => signal?.removeEventListener('abort', stop);
}

/** Stops waiting when the signal aborts. The work itself goes on. */
export function unlessAborted<Value>(
  work: Promise<Value>,
  signal: AbortSignal | undefined,
  outcome: Outcome,
): Promise<Value> {
  if (!signal) return work;
  return new Promise((resolve, reject) => {
    const stop = () => reject(KeelsonError.from({ ...cancelled, outcome }));
    if (signal.aborted) stop();
    void work.then(resolve, reject).finally(onAbort(signal, stop));
  });
}
