/** Many partitions, many topics, and a long backlog. */
import assert from 'node:assert/strict';
import { Metadata } from '../../src/api/kafka/messages/cluster.ts';
import { CreateTopics, DeleteTopics } from '../../src/api/kafka/messages/topics.ts';
import { decodeBatch } from '../../src/model/records.ts';
import { BROKER_COUNT, type Broker } from '../systems/cluster.ts';
import { findController } from '../systems/controller.ts';
import { startBrokers } from '../systems/systems.ts';
import { Topic, type Content } from '../topic.ts';
import { eventually } from '../waiting.ts';
import { ask, expectNoError } from '../wire/kafka-protocol.ts';
import { REQUEST_TIMEOUT_MS } from '../wire/protocol.ts';
import { withCallers } from './callers.ts';
import type { Dimension } from './trial.ts';

const BACKLOG_PARTITIONS = 6;
const RECORDS_PER_MIB = 1024;
const RECORDS_PER_BATCH = 256;

/** Reads from the start until that many records have come, and checks each batch's last. */
async function readBack(topic: Topic, recordCount: number, content: Content): Promise<void> {
  let stop!: () => void;
  await new Promise<void>((done, failed) => {
    stop = topic.cluster.consumers.read(topic, {
      batch(partition, batch) {
        const records = decodeBatch(batch);
        const { offset, value } = records.at(-1)!;
        assert(value?.equals(content(partition, offset)), `Wrong content in ${partition}.`);
        if ((recordCount -= records.length) === 0) done();
      },
      failed,
    });
  }).finally(() => stop());
}

/** Kills the node, and waits until others serve all that it led. */
export async function failOver(topic: Topic, lost: Broker): Promise<void> {
  topic.informant = topic.cluster.brokers.find((broker) => broker !== lost)!;
  await lost.kill();
  await eventually('new leaders', async () => {
    await topic.findLeaders(BROKER_COUNT - 1);
    assert(!topic.leaders.includes(lost));
  });
  await topic.endOffsets();
}

/** Waits until leadership has gone back, so that no later step meets a handover. */
const untilBalanced = (topic: Topic, preferred: readonly Broker[]) =>
  eventually('the preferred leaders', async () => {
    await topic.findLeaders(BROKER_COUNT);
    assert(topic.leaders.every((leader, partition) => leader === preferred[partition]));
  });

export const partitions: Dimension = {
  size: 1000,
  openFiles: 1024,
  async run(trial) {
    const { cluster, size } = trial;
    const topic = new Topic(cluster, size);
    const content: Content = (partition) => Buffer.from(`record of ${partition}`);
    await trial.step('create', () => topic.create());
    await trial.step('write to each', () => topic.writeToEach(content));
    await trial.weigh();
    const preferred = topic.leaders;
    const controller = await findController(cluster);
    await trial.step('kill the controller', () => failOver(topic, controller));
    await trial.step('it rejoins', () => controller.start().then(() => topic.untilInSync()));
    await untilBalanced(topic, preferred);
    await trial.step('read each', () => readBack(topic, size, content));
    await trial.step('stop all', () => Promise.all(cluster.brokers.map((one) => one.stop!())));
    await trial.step('start all', () => startBrokers(cluster).then(() => topic.untilInSync()));
    await topic.expect(Array<number>(size).fill(1), content);
  },
};

/** Each has one partition, and a request of its own. */
export const topics: Dimension = {
  size: 400,
  async run(trial) {
    const broker = trial.cluster.brokers[0]!;
    const names = trial.units.map((unit) => `topic-${unit}`);
    const timeoutMs = REQUEST_TIMEOUT_MS;
    const expectTopics = async (count: number) =>
      assert.equal((await ask(broker, Metadata, 12, { topics: null })).topics.length, count);
    await trial.step('create', () =>
      withCallers(names, async (name, dial) => {
        const topic = { name, numPartitions: 1, replicationFactor: BROKER_COUNT };
        const reply = await dial(broker)(CreateTopics, 7, { topics: [topic], timeoutMs });
        expectNoError(reply.topics[0]!);
      }),
    );
    await trial.weigh();
    await trial.step('describe all', () => expectTopics(trial.size));
    await trial.step('delete', () =>
      withCallers(names, async (name, dial) => {
        const reply = await dial(broker)(DeleteTopics, 5, { topicNames: [name], timeoutMs });
        expectNoError(reply.responses[0]!);
      }),
    );
    await expectTopics(0);
  },
};

/** In MiB, written while one node is away. */
export const backlog: Dimension = {
  size: 100,
  async run(trial) {
    const { cluster, size } = trial;
    const topic = await new Topic(cluster, BACKLOG_PARTITIONS).create();
    const away = cluster.brokers.at(-1)!;
    await failOver(topic, away);
    const content: Content = (partition, offset) =>
      Buffer.alloc(1024, `${partition}:${offset % RECORDS_PER_BATCH} `);
    const batchCount = Math.ceil((size * RECORDS_PER_MIB) / RECORDS_PER_BATCH / BACKLOG_PARTITIONS);
    const fill = (partition: number) =>
      new Promise<void>((done, failed) => {
        const request = topic.request([partition], RECORDS_PER_BATCH, content);
        let left = batchCount;
        const connection = cluster.protocol.connect(topic.leaders[partition]!, {
          acknowledged() {
            if (--left > 0) return connection.send(request);
            connection.close();
            done();
          },
          failed,
        });
        connection.send(request);
      });
    const recordCount = batchCount * RECORDS_PER_BATCH * BACKLOG_PARTITIONS;
    await trial.step('write', () => Promise.all(topic.partitions.map(fill)));
    await trial.step('read', () => readBack(topic, recordCount, content));
    await trial.step('a replica catches up', () => away.start().then(() => topic.untilInSync()));
    await trial.weigh();
  },
};
