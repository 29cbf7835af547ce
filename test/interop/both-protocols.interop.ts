import test from 'ava';
import { encodeBatch } from '../../src/model/records.ts';
import { call, createTopic, readPartition, startKeelson } from './keelson-cluster.ts';
import { javaClient, kafkaClients } from './peers/clients.ts';
import { run } from './peers/program.ts';
import { byPartition, startConsumer } from './running-consumer.ts';

const topic = 'events';
const bytes = (...values) => Buffer.from(values);
const everyByte = Buffer.from(Array.from({ length: 256 }, (_, value) => value));

const awkward = [
  { timestampMs: 1_700_000_000_123, key: everyByte, value: everyByte, headers: [] },
  { timestampMs: 0, key: null, value: bytes(), headers: [] },
  { timestampMs: 1_600_000_000_000, key: bytes(), value: null, headers: [] },
  {
    timestampMs: 5,
    key: null,
    value: null,
    headers: [
      { key: 'twice', value: bytes(255, 0) },
      { key: 'ключ 🔑', value: null },
      { key: '', value: bytes() },
      { key: 'twice', value: bytes(1) },
    ],
  },
];

const hex = (field) => field?.toString('hex') ?? '-';
const base64 = (field) => field?.toString('base64');
const fromBase64 = (field) => (field === undefined ? null : Buffer.from(field, 'base64'));

const toJava = ({ timestampMs, key, value, headers }) => {
  const pairs = headers.flatMap((header) => [Buffer.from(header.key), header.value]);
  return [timestampMs, ...[key, value, ...pairs].map(hex)].join('\t');
};

const toGrpc = ({ timestampMs, key, value, headers }) => ({
  timestampMs,
  key: base64(key),
  value: base64(value),
  headers: headers.map((header) => ({ key: header.key, value: base64(header.value) })),
});

const fromGrpc = ({ timestampMs = 0, key, value, headers = [] }) => ({
  timestampMs: Number(timestampMs),
  key: fromBase64(key),
  value: fromBase64(value),
  headers: headers.map((header) => ({ key: header.key ?? '', value: fromBase64(header.value) })),
});

test('a record written over either protocol reads the same over both (quick)', async (t) => {
  const { nodes, bootstrap } = await startKeelson(t);
  await createTopic(nodes[0], topic, 1);
  await call(nodes[1], 'LogService/Produce', { topic, records: awkward.map(toGrpc) });
  const producer = await javaClient('produce-exact', bootstrap, topic, 'zstd');
  await run(producer, `${awkward.map(toJava).join('\n')}\n`);

  const expected = [...awkward, ...awkward];
  t.deepEqual((await readPartition(nodes[2], topic, 0)).map(fromGrpc), expected);
  const consumer = startConsumer(t, await javaClient('consume-exact', bootstrap, topic));
  await consumer.until('all of them', (lines) => lines.length >= expected.length);
  t.deepEqual(
    consumer.lines,
    expected.map((record, offset) => `0\t${offset}\t${toJava(record)}`),
  );
});

test('a key sent over gRPC lands where the Java client puts it (quick)', async (t) => {
  const { nodes, bootstrap } = await startKeelson(t);
  await createTopic(nodes[0], topic, 7);
  const records = Array.from({ length: 200 }, (_, index) => ({
    timestampMs: 0,
    key: everyByte.subarray(index, index + (index % 13)),
    value: Buffer.from(`${index}`),
    headers: [],
  }));
  await call(nodes[0], 'LogService/Produce', { topic, records: records.map(toGrpc) });
  const producer = await javaClient('produce-exact', bootstrap, topic, 'none');
  await run(producer, `${records.map(toJava).join('\n')}\n`);

  let total = 0;
  for (let partition = 0; partition < 7; partition++) {
    const values = (await readPartition(nodes[0], topic, partition)).map(({ value }) => value);
    total += values.length;
    const fromJava = values.splice(values.length / 2);
    t.deepEqual(values, fromJava);
  }
  t.is(total, 2 * records.length);
});

test('every consumer reads batches that Keelson compressed', async (t) => {
  const { nodes, bootstrap } = await startKeelson(t);
  // More than one block, in the codecs that have blocks.
  const values = Array.from({ length: 300 }, (_, index) => `${index}`.padEnd(1000, 'keelson '));
  const records = values.map((value) => ({
    timestampMs: 1000,
    key: Buffer.from('key'),
    value: Buffer.from(value),
    headers: [],
  }));
  for (const [name, client] of Object.entries(kafkaClients)) {
    await createTopic(nodes[0], name, client.codecs.length);
    const batches = client.codecs.map((compression, partition) => ({
      partition,
      data: base64(encodeBatch(records, { compression })),
    }));
    await call(nodes[0], 'LogService/Produce', { topic: name, batches });
    const expected = client.codecs.flatMap((_, partition) =>
      values.map((value, offset) => `${partition}\t${offset}\tkey\t${value}`),
    );
    const consumer = startConsumer(t, await client.consumer(bootstrap, name));
    await consumer.until(`all of them, in ${name}`, (lines) => lines.length >= expected.length);
    t.deepEqual(byPartition(consumer.lines), expected, name);
  }
});
