/** What processes cost, from Linux's /proc. */
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Broker } from './cluster.ts';

type Process = Pick<Broker, 'id' | 'pid'>;

/** USER_HZ, which Linux fixes for user space. */
const TICKS_PER_SECOND = 100;

/** More than this, and brokers are not idle. */
const QUIET_CORES = 0.25;
const QUIET_MS = 200;
const MAX_SETTLING_MS = 3000;

function sumOf(brokers: readonly Process[], file: string, read: (text: string) => number): number {
  return brokers.reduce((sum, { id, pid }) => {
    if (pid === undefined) throw new Error(`Broker ${id} has ended.`);
    return sum + read(readFileSync(`/proc/${pid}/${file}`, 'utf8'));
  }, 0);
}

/** User and system time so far, of all threads. */
export const cpuSeconds = (brokers: readonly Process[]): number =>
  sumOf(brokers, 'stat', (text) => {
    const [userTicks, systemTicks] = text.split(') ')[1]!.split(' ').slice(11);
    return (Number(userTicks) + Number(systemTicks)) / TICKS_PER_SECOND;
  });

/** Of the children of this process that have ended, which Linux adds to its account. */
export function endedCpuSeconds(): number {
  const fields = readFileSync('/proc/self/stat', 'utf8').split(') ')[1]!.split(' ');
  return (Number(fields[13]) + Number(fields[14])) / TICKS_PER_SECOND;
}

export const residentMiB = (brokers: readonly Process[]): number =>
  sumOf(brokers, 'status', (text) => Number(/^VmRSS:\s*(\d+) kB/m.exec(text)?.[1]) / 1024);

/** Starts counting. The result gives the cores that they have kept busy since. */
export function countCores(brokers: readonly Process[]): () => number {
  const [startMs, before] = [performance.now(), cpuSeconds(brokers)];
  return () => ((cpuSeconds(brokers) - before) * 1000) / (performance.now() - startMs);
}

/** Gives their compilers and collectors a few seconds to finish. */
export async function untilQuiet(
  brokers: readonly Process[],
  limitMs = MAX_SETTLING_MS,
): Promise<void> {
  for (let waitedMs = 0; waitedMs < limitMs; waitedMs += QUIET_MS) {
    const cores = countCores(brokers);
    await sleep(QUIET_MS);
    if (cores() <= QUIET_CORES) return;
  }
}
