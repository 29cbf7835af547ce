import type { KeelsonOptions } from '../systems/keelson.ts';
import type { Cluster } from '../systems/cluster.ts';
import { destroyCluster, prepareCluster, startBrokers } from '../systems/systems.ts';

export interface Trial {
  readonly scratch: string;
  /** Prints the claim, and fails the run unless it holds. */
  claim(holds: boolean, words: string): void;
}

export async function withCluster<Value>(
  { scratch }: Trial,
  options: KeelsonOptions,
  work: (cluster: Cluster) => Promise<Value>,
): Promise<Value> {
  const cluster = await prepareCluster('keelson-kafka', scratch, options);
  try {
    await startBrokers(cluster);
    return await work(cluster);
  } finally {
    await destroyCluster(cluster);
  }
}
