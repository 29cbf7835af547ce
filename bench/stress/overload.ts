/** More writes than the cluster can take: twice its top rate, or a usual rate while one disk crawls. */
import { underLoad, type Shape } from '../load.ts';
import { shapes } from '../rows/pre-encoded.ts';
import type { Cluster } from '../systems/cluster.ts';
import { Topic } from '../topic.ts';
import { timed } from '../waiting.ts';
import { OpenLoad, type Stretch } from './open-load.ts';
import { SLOW_SYNCS, slowSyncs, withSteadyCluster, type Trial } from './row.ts';

const WARM_UP_SECONDS = 3;
const TOP_SECONDS = 2;
const CALM_SECONDS = 1.5;
const STRAIN_SECONDS = 5;
const MAX_DRAIN_SECONDS = 30;
const DRAINED_LAG_MS = 200;
/** Of the top rate. */
const CALM_SHARE = 0.05;
const CRAWLING_SYNC_MS = 500;

/** Each has enough in flight for the top rate, and enough connections to pass the node's budget for writes. */
const loads = {
  small: { ...shapes.chatty, window: 32 },
  large: { ...shapes.bulk, connections: 48, window: 1 },
} satisfies Record<string, Shape>;

const times = ({ medianMs, p99Ms }: Stretch) => `${medianMs.toFixed(1)} (p99 ${p99Ms.toFixed(0)})`;

/** In requests a second. */
async function topRate(cluster: Cluster, shape: Shape): Promise<number> {
  const topic = await new Topic(cluster, shape.partitions).create();
  const rate = await underLoad(topic, shape, async (load) => {
    await load.run(WARM_UP_SECONDS);
    const before = load.recordCount();
    const seconds = await timed(() => load.run(TOP_SECONDS));
    return (load.recordCount() - before) / shape.recordsPerBatch / seconds;
  });
  await topic.delete();
  return rate;
}

/** `strain` runs between two calm stretches, and must leave the clients with a backlog. */
async function strainAndRecover(
  trial: Trial,
  cluster: Cluster,
  shape: Shape,
  strain: (offer: (shareOfTop: number) => Promise<Stretch>) => Promise<Stretch>,
): Promise<void> {
  const top = await topRate(cluster, shape);
  using load = new OpenLoad(await new Topic(cluster, shape.partitions).create(), shape);
  const calm = () => load.offer(CALM_SHARE * top, (seconds) => seconds > CALM_SECONDS);
  const before = await calm();
  const during = await strain((share) => load.offer(share * top, (past) => past > STRAIN_SECONDS));
  const backlog = load.unansweredCount;
  const isDrained = () => load.lagMs < DRAINED_LAG_MS;
  const drainSeconds = await timed(() =>
    load.offer(CALM_SHARE * top, (seconds) => isDrained() || seconds > MAX_DRAIN_SECONDS),
  );
  const after = await calm();
  await load.check();

  trial.say(`Requests/s: ${top.toFixed(0)} at most, ${during.rate.toFixed(0)} under strain`);
  trial.claim(
    backlog > 2 * shape.connections,
    `clients were held back, and no write was refused or lost: ${backlog} waited, and drained in ${drainSeconds.toFixed(1)} s`,
  );
  trial.claim(
    after.medianMs <= 2 * before.medianMs + 2,
    `median latency recovered: ${times(before)} ms before, ${times(after)} after`,
  );
}

export async function overload(trial: Trial): Promise<void> {
  for (const system of ['keelson-grpc', 'keelson-kafka'] as const) {
    for (const [name, shape] of Object.entries(loads)) {
      trial.say(`${system}, ${name} batches`);
      await withSteadyCluster(trial, { system }, (cluster) =>
        strainAndRecover(trial, cluster, shape, (offer) => offer(2)),
      );
    }
  }
}

export function slowFollower(trial: Trial): Promise<void> {
  return withSteadyCluster(trial, { preload: SLOW_SYNCS }, (cluster) =>
    strainAndRecover(trial, cluster, loads.large, async (offer) => {
      const slow = cluster.brokers.slice(-1);
      await slowSyncs(slow, CRAWLING_SYNC_MS);
      return offer(0.75).finally(() => slowSyncs(slow, 0));
    }),
  );
}
