import { once } from 'node:events';
import test from 'ava';
import { Metadata } from '../../../src/api/kafka/messages/cluster.ts';
import { Produce } from '../../../src/api/kafka/messages/data.ts';
import { listenKafka } from '../../../src/api/kafka/server.ts';
import { Client } from '../../../src/client/index.ts';
import { compressions } from '../../../src/model/compression/codecs.ts';
import { unwrap } from '../../../src/model/errors.ts';
import { decodeBatch } from '../../../src/model/records.ts';
import { parseNodeSettings } from '../../../src/model/settings.ts';
import { startCluster } from '../../../src/server/index.ts';
import { batchOf, KafkaClient, produceRequest, valuesOf } from '../../support/kafka-client.ts';
import { openListenerOptions } from '../../support/open-listener.ts';
import { startPatientCluster } from '../../support/patient-cluster.ts';

let cluster;

test.before(async () => {
  cluster = await startPatientCluster({ nodes: 3 });
});

test.after.always(() => cluster?.stop());

/** Auto-creates the topic, and gives a way to connect to the address that its leader advertises. */
async function leaderOf(name) {
  const bootstrap = await KafkaClient.connect(cluster.kafka[0]);
  const { brokers, topics } = await bootstrap.call(Metadata, { topics: [{ name }] });
  const { host, port } = brokers.find(({ nodeId }) => nodeId === topics[0].partitions[0].leaderId);
  return () => KafkaClient.connect(`${host}:${port}`);
}

const listen = async (t, port, operations) =>
  listenKafka({ ...(await openListenerOptions(t, operations)), port });

test.serial('a batch of any codec and size is served as it came', async (t) => {
  const client = await (await leaderOf('codecs'))();
  for (const [offset, compression] of compressions.entries()) {
    const batch = batchOf('text '.repeat(100_000), { compression });
    t.like(await client.produce('codecs', batch), { errorCode: 0, baseOffset: offset });
    const { records } = await client.fetch('codecs', offset);
    t.true(records.subarray(16).equals(batch.subarray(16)), compression);
  }
});

test.serial('a record written over either protocol reads the same over the other', async (t) => {
  const kafka = await (await leaderOf('both'))();
  const grpc = new Client({ bootstrap: cluster.grpc });
  t.teardown(() => grpc.close());
  const headers = [
    { key: 'h', value: null },
    { key: 'h', value: Buffer.from('é') },
  ];
  const record = { key: Buffer.alloc(0), value: null, headers, timestampMs: 5 };
  await grpc.append('both', 0, [record]);
  const { records: batch } = await kafka.fetch('both', 0);
  t.deepEqual(decodeBatch(batch), [{ ...record, offset: 0 }]);

  await kafka.produce('both', batch);
  const read = [];
  for await (const records of grpc.read('both', 0, { from: 1, until: 2 })) read.push(...records);
  t.deepEqual(read, [{ ...record, offset: 1 }]);
});

test.serial('a client that writes with acks=0 and closes at once loses nothing', async (t) => {
  const connect = await leaderOf('hasty');
  const writer = await connect();
  for (let index = 0; index < 2000; index++)
    writer.post(Produce, produceRequest('hasty', batchOf(`${index}`), { acks: 0 }), 12);
  writer.wire.end();
  await writer.closed;
  t.deepEqual(valuesOf(await (await connect()).fetch('hasty', 1999, { maxWaitMs: 30_000 })), [
    '1999',
  ]);
});

test.serial(
  'a client that stops reading, or speaks another protocol, holds up nobody',
  async (t) => {
    const connect = await leaderOf('crowded');
    const [stalled, browser, other] = await Promise.all([connect(), connect(), connect()]);
    await other.produce('crowded', batchOf('x'.repeat(500_000)));
    stalled.wire.pause();
    const unread = Array.from({ length: 100 }, () =>
      stalled.fetch('crowded', 0, { partitionMaxBytes: 1 }),
    );
    browser.wire.write('GET / HTTP/1.1\r\n\r\n');
    await browser.closed;
    t.like(await other.produce('crowded', batchOf('later')), { errorCode: 0 });

    // 50 MB do not fit the socket's buffers, so the last fetch can only be read after the later write.
    stalled.wire.resume();
    t.like((await Promise.all(unread)).at(-1), { highWatermark: 2 });
  },
);

test('connections wait for the broker, and are closed if it cannot start', async (t) => {
  let fail;
  const listener = await listen(t, 0, new Promise((_, reject) => (fail = reject)));
  t.teardown(() => listener.close());
  const client = await KafkaClient.connect(`127.0.0.1:${listener.port}`);
  const reply = client.call(Metadata, { topics: [] });
  await t.throwsAsync(listen(t, listener.port, new Promise(() => {})), { code: 'EADDRINUSE' });
  fail(new Error('The node could not start.'));
  await t.throwsAsync(reply, { message: /closed/ });
});

test('a probe that leaves before the broker has started is not kept open', async (t) => {
  let start;
  const listener = await listen(t, 0, new Promise((resolve) => (start = resolve)));
  t.teardown(() => listener.close());
  const probe = await KafkaClient.connect(`127.0.0.1:${listener.port}`);
  await once(probe.wire.end(), 'finish');
  await KafkaClient.connect(`127.0.0.1:${listener.port}`);
  start({ settings: unwrap(parseNodeSettings({})) });
  await t.notThrowsAsync(probe.closed);
});

test('a node that stops ends a waiting fetch', async (t) => {
  const own = await startCluster({ topics: ['topic'] });
  const client = await KafkaClient.connect(own.kafka[0]);
  await client.fetch('topic', 0);
  const waiting = client.fetch('topic', 0, { maxWaitMs: 300_000 }).catch(() => ({ errorCode: 6 }));
  await own.stop();
  await client.closed;
  t.like(await waiting, { errorCode: 6 });
});
