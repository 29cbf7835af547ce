import { useEffect, useState } from 'preact/hooks';
import type { Failure } from '../../src/model/errors.ts';
import { changeCount, read, type Answer, type CallName, type Request } from './api.ts';

export interface Polled<Value> {
  /** The last answer. It stays through a failure, and until that to a changed request comes. */
  readonly value?: Value | undefined;
  readonly failure?: Failure | undefined;
}

const POLL_MS = 2000;
/** A slow answer is asked for less often, so that a large cluster spends little on being watched. */
const REST_FACTOR = 10;
const MAX_REST_MS = 4000;

/** Waits that long, and then for the tab to be seen: a hidden one costs the cluster nothing. */
export async function pause(delayMs: number): Promise<void> {
  await new Promise((resolve) => setTimeout(resolve, delayMs));
  if (!document.hidden) return;
  await new Promise((resolve) =>
    document.addEventListener('visibilitychange', resolve, { once: true }),
  );
}

/** Runs a task until its inputs change, or the component goes. */
export function useTask(task: (unwanted: AbortSignal) => Promise<void>, inputs: unknown[]): void {
  useEffect(() => {
    const controller = new AbortController();
    void task(controller.signal);
    return () => controller.abort();
  }, inputs);
}

/** Keeps asking, one call at a time. With no request, it asks nothing. */
export function usePolled<Name extends CallName>(
  name: Name,
  request: Request<Name> | undefined,
  everyMs = POLL_MS,
): Polled<Answer<Name>> {
  const [polled, setPolled] = useState<Polled<Answer<Name>>>({});
  useTask(
    async (unwanted) => {
      while (request && !unwanted.aborted) {
        const beganMs = performance.now();
        const result = await read(name, request, unwanted);
        if (unwanted.aborted) return;
        setPolled(({ value }) =>
          result.ok ? { value: result.value } : { value, failure: result },
        );
        const restMs = Math.min(MAX_REST_MS, REST_FACTOR * (performance.now() - beganMs));
        await pause(result.ok ? Math.max(everyMs, restMs) : Math.min(everyMs, POLL_MS));
      }
    },
    [name, JSON.stringify(request), changeCount.use()],
  );
  return polled;
}
