import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Broker, Cluster } from '../systems/cluster.ts';
import type { KeelsonOptions } from '../systems/keelson.ts';
import { destroyCluster, prepareCluster, startBrokers } from '../systems/systems.ts';

export interface Trial {
  readonly scratch: string;
  say(text: string): void;
  /** Prints the claim, and fails the run unless it holds. */
  claim(holds: boolean, words: string): void;
}

export interface ClusterOptions extends KeelsonOptions {
  readonly system?: 'keelson-grpc' | 'keelson-kafka';
}

/** What docs/overload.md promises of a node with default settings. */
const BUDGET_MIB = 1024;

export const SLOW_SYNCS = new URL('./slow-syncs.js', import.meta.url).href;

export const slowSyncs = (brokers: readonly Broker[], syncMs: number): Promise<unknown> =>
  Promise.all(brokers.map((broker) => broker.tell!({ syncMs })));

export async function withCluster<Value>(
  { scratch }: Trial,
  options: ClusterOptions,
  work: (cluster: Cluster) => Promise<Value>,
): Promise<Value> {
  const cluster = await prepareCluster(options.system ?? 'keelson-kafka', scratch, options);
  try {
    await startBrokers(cluster);
    return await work(cluster);
  } finally {
    await destroyCluster(cluster);
  }
}

/** How often the nodes have logged the event. */
export const countLogged = ({ folder, brokers }: Cluster, event: string): number =>
  brokers
    .map(({ id }) => readFileSync(join(folder, `${id}`, 'logs', 'keelson.log'), 'utf8'))
    .join('')
    .split(`"${event}"`).length - 1;

function peakMiB({ pid }: Broker): number {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  return Math.round(Number(/^VmHWM:\s*(\d+) kB/m.exec(status)?.[1]) / 1024);
}

/** Runs `work` on a new cluster, and claims that it kept within its memory and took no node for dead. */
export function withSteadyCluster(
  trial: Trial,
  options: ClusterOptions,
  work: (cluster: Cluster) => Promise<void>,
): Promise<void> {
  return withCluster(trial, options, async (cluster) => {
    const upsets = () =>
      countLogged(cluster, 'broker.fenced') + countLogged(cluster, 'quorum.elected');
    const before = upsets();
    await work(cluster).catch((error: Error) => {
      const warnings = cluster.brokers.map((broker) => broker.warnings!());
      trial.claim(false, [error.message, ...warnings].join('\n'));
    });
    const peaks = cluster.brokers.map(peakMiB);
    const words = `each node stayed within ${BUDGET_MIB} MiB: ${peaks.join(', ')}`;
    trial.claim(Math.max(...peaks) <= BUDGET_MIB, words);
    const count = upsets() - before;
    trial.claim(count === 0, `no node was fenced and no election held: ${count}`);
  });
}
