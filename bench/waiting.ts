import { setTimeout as sleep } from 'node:timers/promises';

const POLL_MS = 10;
const PATIENCE_MS = 120_000;

/** Repeats `attempt` until it stops throwing. Slow attempts come less often, to spare the brokers. */
export async function eventually<Value>(
  what: string,
  attempt: () => Promise<Value>,
): Promise<Value> {
  for (const deadlineMs = performance.now() + PATIENCE_MS; ;) {
    const { user, system } = process.cpuUsage();
    try {
      return await attempt();
    } catch (cause) {
      if (performance.now() > deadlineMs) {
        throw new Error(`Gave up waiting for ${what}: ${(cause as Error).message}`, { cause });
      }
    }
    const spent = process.cpuUsage({ user, system });
    await sleep(Math.min(10 * POLL_MS, POLL_MS + (spent.user + spent.system) / 200));
  }
}

/** Calls `send` at a fixed rate. Each call is told when it was due, on the clock of `performance`. */
export async function paced(
  count: number,
  perSecond: number,
  send: (index: number, dueMs: number) => void,
): Promise<void> {
  const startMs = performance.now();
  for (let index = 0; index < count; index++) {
    const dueMs = startMs + (index * 1000) / perSecond;
    while (performance.now() < dueMs) await sleep(1);
    send(index, dueMs);
  }
}

/** Calls each again as soon as it has finished, for that long. */
export async function backToBack(
  callers: readonly (() => Promise<unknown>)[],
  seconds: number,
): Promise<{ count: number; seconds: number }> {
  const endMs = performance.now() + seconds * 1000;
  let count = 0;
  const repeat = async (call: () => Promise<unknown>) => {
    do {
      await call();
      count++;
    } while (performance.now() < endMs);
  };
  const tookSeconds = await timed(() => Promise.all(callers.map(repeat)));
  return { count, seconds: tookSeconds };
}

/** How long `work` took, in seconds. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / 1000;
}
