/** A long, mixed, checked load at a fixed rate, under which nothing that a node holds may grow. */
import { appendFileSync, readdirSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { counted, remark } from '../../../src/cli/output.ts';
import { quantile } from '../../statistics.ts';
import type { Broker, Cluster } from '../../systems/cluster.ts';
import type { Holdings } from '../../systems/holdings.ts';
import { countCores } from '../../systems/usage.ts';
import { eventually } from '../../waiting.ts';
import { withCluster, type Trial } from '../row.ts';
import { activities } from './activities.ts';
import { connect, overGrpc, overKafka } from './dialects.ts';

export interface SoakOptions {
  readonly minutes: number;
  readonly rate: number;
  readonly samples: string;
}

type Sample = Holdings & { readonly diskMiB: number; readonly files: number };

const SAMPLE_COUNT = 60;
const MIN_SAMPLE_MS = 10_000;

/** Until then the caches and logs are still filling, and nothing has expired. */
const SETTLING_MINUTES = 10;

/** By how much the median of the last third may exceed that of the middle third. */
const ALLOWED_GROWTH: Record<keyof Sample, number> = {
  residentMiB: 0.1,
  heapMiB: 0.05,
  buffersMiB: 0.1,
  descriptors: 0.1,
  diskMiB: 0.05,
  files: 0.1,
};

/** What takes days by default takes minutes, so that an hour sees it happen many times. */
const HASTENED = {
  'log.retention.check.interval.ms': '10000',
  'producer.id.expiration.ms': '180000',
  'transactional.id.expiration.ms': '180000',
  'offsets.retention.minutes': '3',
  'offsets.retention.check.interval.ms': '10000',
  'offsets.topic.segment.bytes': '16384',
  'transaction.state.log.segment.bytes': '16384',
  'log.cleaner.delete.retention.ms': '60000',
  'metadata.log.max.record.bytes.between.snapshots': '32768',
  'log.scrub.interval.ms': '300000',
};

/** Leaves out the node's own log, which rotates only after tens of megabytes. */
function diskUse(folder: string): Pick<Sample, 'diskMiB' | 'files'> {
  const sizes = readdirSync(folder, { recursive: true, encoding: 'utf8' })
    .filter((path) => !path.startsWith('logs'))
    .map((path) => statSync(join(folder, path), { throwIfNoEntry: false })?.blocks ?? 0);
  const blocks = sizes.reduce((sum, size) => sum + size, 0);
  return { diskMiB: blocks / 2048, files: sizes.length };
}

async function sampleOf({ folder }: Cluster, broker: Broker): Promise<Sample> {
  const holdings = (await broker.tell!({})) as Holdings;
  // A folder may go while it is being listed.
  return {
    ...holdings,
    ...(await eventually('a listing', async () => diskUse(join(folder, `${broker.id}`)))),
  };
}

function judge(trial: Trial, byNode: readonly (readonly Sample[])[]): void {
  for (const name of Object.keys(ALLOWED_GROWTH) as (keyof Sample)[]) {
    const medians = byNode.map((samples) => {
      const values = samples.map((sample) => sample[name]);
      const third = Math.floor(values.length / 3);
      const [middle, last] = [values.slice(-2 * third, -third), values.slice(-third)];
      return [quantile(middle, 0.5), quantile(last, 0.5)] as const;
    });
    const figures = medians.map((pair) => pair.map((value) => value.toFixed(1)).join(' to '));
    trial.claim(
      medians.every(([middle, last]) => last <= middle * (1 + ALLOWED_GROWTH[name])),
      `${name} grows by at most ${100 * ALLOWED_GROWTH[name]}%: ${figures.join(', ')}`,
    );
  }
}

async function runActivities(trial: Trial, { brokers }: Cluster, rate: number, over: AbortSignal) {
  await using admin = connect(brokers);
  const counts = new Map<string, number>();
  const count = (what: string, amount = 1) => counts.set(what, (counts.get(what) ?? 0) + amount);
  const [grpc, kafka] = [overGrpc(brokers), overKafka(brokers)];
  const scenes = [
    { writing: grpc, reading: kafka },
    { writing: kafka, reading: grpc },
  ].map((dialects) => ({ ...dialects, admin, over, count, recordsPerSecond: rate / 2 }));
  await Promise.all(
    scenes.flatMap((scene) =>
      Object.entries(activities).map(([name, activity]) => {
        const words = `${name}, written over ${scene.writing.name}, read back as acknowledged`;
        return activity(scene).then(
          () => trial.claim(true, words),
          (error: unknown) => trial.claim(false, `${words}: ${inspect(error)}`),
        );
      }),
    ),
  );
  trial.say(Array.from(counts, ([what, amount]) => `${amount} ${what}`).join(', '));
}

export function soak(trial: Trial, { minutes, rate, samples }: SoakOptions): Promise<void> {
  const preload = new URL('../probe.js', import.meta.url).href;
  return withCluster(trial, { set: HASTENED, preload }, async (cluster) => {
    trial.say(`${counted(minutes, 'minute')} at ${rate} records/s`);
    remark(`Samples go to ${samples}`);
    writeFileSync(samples, '');
    const [startMs, lengthMs] = [performance.now(), minutes * 60_000];
    const over = AbortSignal.timeout(lengthMs);
    const cores = countCores(cluster.brokers);
    const working = runActivities(trial, cluster, rate, over);
    const byNode = cluster.brokers.map((): Sample[] => []);
    const stepMs = Math.max(MIN_SAMPLE_MS, lengthMs / SAMPLE_COUNT);
    for (let dueMs = stepMs / 2; dueMs < lengthMs; dueMs += stepMs) {
      await sleep(Math.max(0, startMs + dueMs - performance.now()));
      for (const [index, broker] of cluster.brokers.entries()) {
        const sample = await sampleOf(cluster, broker);
        byNode[index]!.push(sample);
        const line = { seconds: Math.round(dueMs / 1000), node: broker.id, ...sample };
        appendFileSync(samples, `${JSON.stringify(line)}\n`);
      }
    }
    await working;
    trial.say(`The nodes kept ${cores().toFixed(2)} cores busy.`);
    if (minutes >= 3 * SETTLING_MINUTES) judge(trial, byNode);
    else trial.say(`Growth is judged only in runs of ${3 * SETTLING_MINUTES} minutes or more.`);
  });
}
