/** Copies a backlog between two clusters: `keelson mirror` on Keelson, and MirrorMaker 2 on Kafka. */
import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { program } from 'commander';
import { packageRoot } from '../../test/interop/peers/installation.ts';
import { startMirrorMaker } from '../../test/interop/peers/connect.ts';
import { launch } from '../../test/interop/peers/program.ts';
import { underLoad, type Shape } from '../load.ts';
import { describeMachine } from '../report.ts';
import { quantile } from '../statistics.ts';
import type { Cluster } from '../systems/cluster.ts';
import { keelsonCommand } from '../systems/keelson.ts';
import {
  destroyCluster,
  prepareCluster,
  startBrokers,
  type SystemName,
} from '../systems/systems.ts';
import { Topic } from '../topic.ts';

const load = { partitions: 6, connections: 6, window: 2, batchesPerRequest: 1 };
const backlogs: Record<string, Shape & { records: number }> = {
  '1 KiB records, 256 a batch': {
    ...load,
    recordsPerBatch: 256,
    recordBytes: 1024,
    records: 500_000,
  },
  '100 B records, 10 a batch': {
    ...load,
    recordsPerBatch: 10,
    recordBytes: 100,
    records: 1_000_000,
  },
};

const flags = program
  .name('npm run bench:mirror --')
  .option('--rounds <n>', 'measured rounds, after one that warms up', Number, 3)
  .option('--scale <factor>', 'multiplies every size', Number, 1)
  .option('--dir <dir>', 'a real disk with 10 GB free', join(packageRoot, '.cache'))
  .parse()
  .opts<{ rounds: number; scale: number; dir: string }>();

mkdirSync(flags.dir, { recursive: true });
const scratch = mkdtempSync(join(resolve(flags.dir), 'bench-'));
process.on('exit', () => rmSync(scratch, { recursive: true, force: true, maxRetries: 10 }));
console.log(await describeMachine(scratch, true));

const kafkaAddresses = ({ brokers }: Cluster) => brokers.map(({ kafka }) => kafka).join();

const mirrors: Partial<
  Record<SystemName, (from: Cluster, to: Cluster, topic: string) => Promise<ChildProcess>>
> = {
  'keelson-kafka': async (from, to, topic) =>
    launch(
      keelsonCommand(
        'mirror',
        `--from=${from.brokers[0]!.grpc}`,
        `--to=${to.brokers[0]!.grpc}`,
        `--topics=${topic}`,
      ),
      'ignore',
    ),
  'kafka-tuned': (from, to, topic) =>
    startMirrorMaker(
      scratch,
      `clusters=a,b
      a.bootstrap.servers=${kafkaAddresses(from)}
      b.bootstrap.servers=${kafkaAddresses(to)}
      a->b.enabled=true
      a->b.topics=${topic}
      replication.policy.class=org.apache.kafka.connect.mirror.IdentityReplicationPolicy
      emit.heartbeats.enabled=false
      emit.checkpoints.enabled=false
      offset.storage.partitions=1
      status.storage.partitions=1
      plugin.discovery=service_load
      a.consumer.max.poll.records=5000
      a.consumer.receive.buffer.bytes=-1
      b.producer.batch.size=262144
      b.producer.send.buffer.bytes=-1`,
      ['-Xmx2G'],
    ),
};

const sum = (offsets: number[]) => offsets.reduce((total, offset) => total + offset);

/** In records a second, over the last four fifths, so that neither mirror's start counts. */
async function copyRate(
  name: SystemName,
  from: Cluster,
  to: Cluster,
  shape: (typeof backlogs)[string],
) {
  const source = await new Topic(from, shape.partitions).create();
  await underLoad(source, shape, async (writing) => {
    while (writing.recordCount() < shape.records * flags.scale) await writing.run(0.1);
  });
  const total = sum(await source.endOffsets());
  const target = await new Topic(to, shape.partitions, source.name).create();
  const mirror = await mirrors[name]!(from, to, source.name);
  const reach = async (count: number) => {
    for (; mirror.exitCode === null; await sleep(50)) {
      const copied = sum(await target.endOffsets());
      if (copied >= count) return { copied, atMs: performance.now() };
    }
    throw new Error('The mirror ended.');
  };
  const [first, last] = [await reach(total / 5), await reach(total)];
  mirror.kill('SIGKILL');
  await once(mirror, 'exit');
  await Promise.all([source.delete(), target.delete()]);
  return ((last.copied - first.copied) * 1000) / (last.atMs - first.atMs);
}

for (const name of Object.keys(mirrors) as SystemName[]) {
  const clusters = [
    await prepareCluster(name, scratch, {}),
    await prepareCluster(name, scratch, {}),
  ] as const;
  await Promise.all(clusters.map(startBrokers));
  for (const [label, shape] of Object.entries(backlogs)) {
    const rates = [];
    for (let round = 0; round <= flags.rounds; round++)
      rates.push(await copyRate(name, ...clusters, shape));
    const [least, median, most] = [0, 0.5, 1].map((share) =>
      Math.round(quantile(rates.slice(1), share)),
    );
    console.log(`${name}, ${label}: ${median} records/s (${least} to ${most})`);
  }
  await Promise.all(clusters.map(destroyCluster));
}
