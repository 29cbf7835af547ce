/** How long a cluster takes to start, to grow and to fail over. Kafka's tuning bears on none of it. */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { startUpFloor } from '../floor/floors.ts';
import { contentOf, fill } from '../load.ts';
import { BROKER_COUNT, type Broker } from '../systems/cluster.ts';
import { findController } from '../systems/controller.ts';
import { startBrokers } from '../systems/systems.ts';
import { countCores, residentMiB, untilQuiet } from '../systems/usage.ts';
import { Topic, type Content } from '../topic.ts';
import { eventually, timed } from '../waiting.ts';
import { shapes } from './pre-encoded.ts';
import type { Row } from './row.ts';

const MANY_PARTITIONS = 2000;
const IDLE_MS = 1500;
const RECOVERED_BYTES = 200e6;

const systems = ['keelson-grpc', 'kafka-default'] as const;
const content: Content = (partition) => Buffer.alloc(200, `${partition} `);

async function createAndWrite(topic: Topic): Promise<void> {
  await topic.create();
  await topic.writeToEach(content);
}

const expectOneEach = (topic: Topic) =>
  topic.expect(
    topic.partitions.map(() => 1),
    content,
  );

export const partitionsRow: Row = {
  name: 'partitions',
  description: `create ${MANY_PARTITIONS} partitions, and write a record to each`,
  systems,
  async run(round) {
    const topic = new Topic(round.cluster, MANY_PARTITIONS);
    const { seconds } = await round.measure(() => createAndWrite(topic));
    await expectOneEach(topic);
    await topic.delete();
    return { seconds };
  },
};

export const startUpRow: Row = {
  name: 'startup',
  description: 'from the launch of three new nodes to an acknowledged write; then their idle cost',
  systems,
  startsCluster: true,
  floor: ({ nodes }) => startUpFloor(nodes),
  async run({ cluster }) {
    const topic = new Topic(cluster, 1);
    const [seconds] = await Promise.all([
      timed(() => createAndWrite(topic)),
      startBrokers(cluster),
    ]);
    await expectOneEach(topic);
    await untilQuiet(cluster.brokers);
    const cores = countCores(cluster.brokers);
    await sleep(IDLE_MS);
    return {
      seconds,
      'idle MiB/node': residentMiB(cluster.brokers) / BROKER_COUNT,
      'idle CPU %/node': (cores() * 100) / BROKER_COUNT,
    };
  },
};

const faults = {
  kill: { signal: 'SIGKILL', mend: (victim: Broker) => victim.start() },
  freeze: { signal: 'SIGSTOP', mend: (victim: Broker) => process.kill(victim.pid!, 'SIGCONT') },
};

/** The client is as prompt as one can be: it polls a survivor, and never waits on the victim. */
function failoverRow(fault: keyof typeof faults, isController: boolean): Row {
  const { signal, mend } = faults[fault];
  const timesRecovery = fault === 'kill' && !isController;
  return {
    name: `failover-${fault}${isController ? '-controller' : ''}`,
    description: `from ${signal} of a leader that is ${isController ? 'also' : 'not'} the controller to the next acknowledged write${timesRecovery ? `; then from its launch, with ${RECOVERED_BYTES / 1e6} MB just written, until it is in sync` : ''}`,
    systems,
    harmsBroker: true,
    async run({ cluster }) {
      const backlog = timesRecovery && (await new Topic(cluster, shapes.bulk.partitions).create());
      if (backlog) await fill(backlog, shapes.bulk, RECOVERED_BYTES);
      const backlogEnds = backlog ? await backlog.endOffsets() : [];
      const topic = await new Topic(cluster, BROKER_COUNT).create();
      const controller = await findController(cluster);
      const partition = topic.leaders.findIndex((each) => (each === controller) === isController);
      assert(partition >= 0, 'The leaders are not spread over the brokers.');
      const victim = topic.leaders[partition]!;
      topic.informant = cluster.brokers.find((broker) => broker !== victim)!;
      await topic.write([partition], content);

      let attemptCount = 0;
      process.kill(victim.pid!, signal);
      const seconds = await timed(() =>
        eventually('a write to a new leader', async () => {
          await topic.findLeaders(1);
          assert(topic.leaders[partition] !== victim, 'The leader has not changed.');
          attemptCount++;
          await topic.write([partition], content);
        }),
      );

      if (backlog) backlog.informant = topic.informant;
      const recoverySeconds = await timed(async () => {
        await mend(victim);
        await topic.untilInSync();
        if (backlog) await backlog.untilInSync();
      });
      // An attempt that failed may still have been written.
      const endOffsets = await topic.endOffsets();
      const addedCount = endOffsets[partition]! - 1;
      assert(addedCount >= 1 && addedCount <= attemptCount, `${addedCount} records were added.`);
      await topic.expect(endOffsets, content);
      await topic.delete();
      if (!backlog) return { seconds };
      await backlog.expect(backlogEnds, contentOf(shapes.bulk));
      await backlog.delete();
      return { seconds, 'recovery seconds': recoverySeconds };
    },
  };
}

export const failoverRows = [failoverRow('freeze', false), failoverRow('kill', false)];
export const controllerFailoverRows = [failoverRow('freeze', true), failoverRow('kill', true)];
