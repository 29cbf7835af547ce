/** Real consumers on a log in which compaction has left emptied batches, also at its very end. */
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import test from 'ava';
import { compressions } from '../../src/model/compression/codecs.ts';
import { encodeBatch } from '../../src/model/records.ts';
import { startCluster } from '../../src/server/index.ts';
import { KafkaClient, valuesOf } from '../support/kafka-client.ts';
import { kafkaClients } from './peers/clients.ts';
import { startConsumer } from './running-consumer.ts';

const configs = Object.entries({
  'cleanup.policy': 'compact',
  'max.compaction.lag.ms': '200',
  'delete.retention.ms': '0',
}).map(([name, value]) => ({ name, value }));

async function kafkaJsReader(bootstrap, topic) {
  const script = fileURLToPath(new URL('clients/kafkajs-reader.js', import.meta.url));
  return {
    ...(await kafkaClients.KafkaJS.producer(bootstrap, topic, 'none')),
    args: [script, bootstrap, topic],
  };
}

for (const [name, library] of Object.entries(kafkaClients)) {
  test(`${name} reads past emptied batches, and on from those that end the log`, async (t) => {
    const cluster = await startCluster({
      settings: { 'log.cleaner.backoff.ms': 50, 'log.retention.check.interval.ms': 50 },
    });
    t.teardown(() => cluster.stop());
    const client = await KafkaClient.connect(cluster.kafka[0]);
    await client.createTopic('table', { configs });
    let producers = 0;
    // A live producer's last batch stays when it is emptied, so no one filler covers a run of these.
    const write = (pairs, compression = 'none') => {
      const records = pairs.map(([key, value]) => ({
        key: Buffer.from(key),
        value: value && Buffer.from(value),
        headers: [],
        timestampMs: Date.now(),
      }));
      return client.produce(
        'table',
        encodeBatch(records, {
          compression,
          producer: { id: producers++, epoch: 0, baseSequence: 0 },
        }),
      );
    };
    for (let round = 0; round < 4; round++)
      for (const codec of compressions) await write([['a', 'old']], codec);
    await write(
      [
        ['b', 'old'],
        ['b', 'kept'],
        ['a', 'old'],
        ['gone', 'old'],
      ],
      'gzip',
    );
    await write([['a', 'old']]);
    await write([['a', 'kept']]);
    for (const codec of compressions) await write([['gone', null]], codec);
    while (valuesOf(await client.fetch('table', 26)).length > 0) await setTimeout(50);

    const { lines, until } = startConsumer(
      t,
      await (library.consumer?.(cluster.kafka[0], 'table') ??
        kafkaJsReader(cluster.kafka[0], 'table')),
    );
    await until('what was kept', () => lines.length >= 2);
    await write([['c', 'new']]);
    await until('the next record', () => lines.length >= 3);
    t.deepEqual(lines, ['0\t21\tb\tkept', '0\t25\ta\tkept', '0\t31\tc\tnew']);
  });
}
