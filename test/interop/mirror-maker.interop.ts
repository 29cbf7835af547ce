import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import test from 'ava';
import { Kafka, logLevel } from 'kafkajs';
import { Client } from '../../src/client/index.ts';
import { startKeelson } from './keelson-cluster.ts';
import { packageRoot } from './peers/installation.ts';
import { startKafka } from './peers/kafka-cluster.ts';
import { startMirrorMaker } from './peers/connect.ts';
import { until } from './pipeline.ts';

test('MirrorMaker 2 moves a topic and a group from Kafka, as the guide sets it up', async (t) => {
  const [kafka, keelson] = await Promise.all([startKafka(), startKeelson(t)]);
  t.teardown(() => kafka.stop());
  const source = new Kafka({ brokers: [kafka.bootstrap], logLevel: logLevel.NOTHING });
  const [admin, producer] = [source.admin(), source.producer()];
  await Promise.all([admin.connect(), producer.connect()]);
  t.teardown(() => Promise.all([admin.disconnect(), producer.disconnect()]));
  const configEntries = [
    { name: 'retention.ms', value: '123456789' },
    { name: 'compression.type', value: 'gzip' },
  ];
  await admin.createTopics({
    topics: [{ topic: 'orders', numPartitions: 2, configEntries }],
    waitForLeaders: false,
  });
  const timestampMs = Date.now() - 60_000;
  const messages = Array.from({ length: 200 }, (_, n) => ({
    partition: n % 2,
    key: `key ${n}`,
    value: `value ${n}`,
    headers: { n: `${n}` },
    timestamp: `${timestampMs + n}`,
  }));
  const messagesOf = (partition) => messages.filter((message) => message.partition === partition);
  // If one partition of a request is not ready yet, KafkaJS writes the others again.
  for (const partition of [0, 1])
    await producer.send({ topic: 'orders', messages: messagesOf(partition) });
  const partitions = [0, 1].map((partition) => ({ partition, offset: '100' }));
  await admin.setOffsets({ groupId: 'billing', topic: 'orders', partitions });

  const guide = await readFile(join(packageRoot, 'docs/mirror.md'), 'utf8');
  const properties = /```properties\n([^]*?)```/
    .exec(guide)[1]
    .replace('kafka-1:9092', kafka.bootstrap)
    .replace('keelson-1:9092', keelson.bootstrap);
  const mirrorMaker = await startMirrorMaker(keelson.dir, properties);
  t.teardown(async () => {
    mirrorMaker.kill('SIGKILL');
    if (!t.passed)
      t.log((await readFile(join(keelson.dir, 'mirror-maker.log'), 'utf8')).slice(-6000));
  });
  const client = new Client({ bootstrap: keelson.nodes[0].grpc });
  t.teardown(() => client.close());
  await until(
    'the group has offsets',
    async () =>
      (await client.committedOffsets('billing')).filter(({ offset }) => offset === 100).length ===
      2,
  );

  for (const partition of [0, 1]) {
    const copied = [];
    for await (const records of client.read('orders', partition, { until: 100 })) {
      for (const { key, value, headers, timestampMs: at } of records) {
        copied.push({
          partition,
          key: String(key),
          value: String(value),
          headers: { n: String(headers[0].value) },
          timestamp: `${at}`,
        });
      }
    }
    t.deepEqual(copied, messagesOf(partition));
  }
  const { settings } = await client.describeTopic('orders');
  t.is(settings.find(({ name }) => name === 'retention.ms').value, '123456789');
  t.notRegex(await readFile(join(keelson.dir, 'mirror-maker.log'), 'utf8'), /Could not alter/);
});
