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

/** How long `work` took, in seconds. */
export async function timed(work: () => Promise<unknown>): Promise<number> {
  const startMs = performance.now();
  await work();
  return (performance.now() - startMs) / 1000;
}
