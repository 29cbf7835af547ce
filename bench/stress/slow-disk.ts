/** What slow syncs cost, on all three nodes at once. */
import { table } from '../../src/cli/output.ts';
import { underLoad, type Shape } from '../load.ts';
import { shapes } from '../rows/pre-encoded.ts';
import { quantile } from '../statistics.ts';
import type { Cluster } from '../systems/cluster.ts';
import { Topic } from '../topic.ts';
import { timed } from '../waiting.ts';
import { SLOW_SYNCS, slowSyncs, withSteadyCluster, type Trial } from './row.ts';

const SYNCS_MS = [0, 2, 10];
const WARM_UP_SECONDS = 4;
const SETTLING_SECONDS = 0.3;
const SECONDS = 2;

/** The share of its throughput that a load with enough in flight must keep. */
const KEPT_SHARE = 0.5;

const loads = {
  chatty: { ...shapes.chatty, window: 32 },
  wide: { ...shapes.wide, window: 8 },
  bulk: { ...shapes.bulk, window: 8 },
  'bulk over 48 partitions': { ...shapes.bulk, partitions: 48, connections: 48 },
} satisfies Record<string, Shape>;

async function atEachSpeed(cluster: Cluster, shape: Shape) {
  const topic = await new Topic(cluster, shape.partitions).create();
  const figures = await underLoad(topic, shape, async (load) => {
    await load.run(WARM_UP_SECONDS);
    const found = [];
    for (const syncMs of SYNCS_MS) {
      await slowSyncs(cluster.brokers, syncMs);
      await load.run(SETTLING_SECONDS);
      load.takeLatenciesMs();
      const before = load.recordCount();
      const seconds = await timed(() => load.run(SECONDS));
      const rate = (load.recordCount() - before) / seconds;
      found.push({ syncMs, rate, latenciesMs: load.takeLatenciesMs() });
    }
    await slowSyncs(cluster.brokers, 0);
    return found;
  });
  await topic.delete();
  return figures;
}

export function slowDisk(trial: Trial): Promise<void> {
  return withSteadyCluster(trial, { preload: SLOW_SYNCS }, async (cluster) => {
    const lines: string[][] = [];
    for (const [name, shape] of Object.entries(loads)) {
      const rates = (await atEachSpeed(cluster, shape)).map(({ rate }) => rate);
      lines.push([`${name}, records/s`, ...rates.map((rate) => rate.toFixed(0))]);
      const kept = Math.min(...rates) / rates[0]!;
      trial.claim(kept >= KEPT_SHARE, `${name} kept half its rate: ${(100 * kept).toFixed(0)}%`);
    }
    const single = await atEachSpeed(cluster, shapes.single);
    for (const [name, share] of Object.entries({ median: 0.5, p99: 0.99 })) {
      const times = single.map(({ latenciesMs }) => quantile(latenciesMs, share).toFixed(1));
      lines.push([`single, ${name} ms`, ...times]);
    }
    // The lower bound shows that the delay reached the journal.
    const { syncMs, latenciesMs } = single.at(-1)!;
    const syncs = quantile(latenciesMs, 0.5) / syncMs;
    trial.claim(syncs > 0.9 && syncs < 1.5, `a lone write waits for one sync: ${syncs.toFixed(2)}`);
    trial.say(table(['Added to each sync', ...SYNCS_MS.map((ms) => `${ms} ms`)], lines));
  });
}
