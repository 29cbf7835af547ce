/** The client against real nodes, over real gRPC. */
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { compressions } from '../../src/model/compression/codecs.ts';
import { partitionForKey } from '../../src/model/partitioner.ts';
import { freePortRange } from '../support/free-ports.ts';
import { startPatientCluster } from '../support/patient-cluster.ts';
import { numbered, readValues } from '../support/reading.ts';

let cluster;
let topicCount = 0;
test.before(async () => (cluster = await startPatientCluster({ nodes: 3 })));
test.after.always(() => cluster?.stop());

function clientOf(t, bootstrap = cluster.grpc) {
  const client = new Client({ bootstrap });
  t.teardown(() => client.close());
  return client;
}

async function setUp(t, options = {}) {
  const client = clientOf(t);
  const topic = `topic-${++topicCount}`;
  await client.createTopic(topic, options);
  return { client, topic };
}

/** Resolves to what the script prints, once it exits. Its first argument is the client's module. */
async function runScript(script, ...args) {
  const entry = import.meta.resolve('../../src/client/index.js');
  const argv = ['--input-type=module', '-e', script, entry, ...args];
  return (await promisify(execFile)(process.execPath, argv)).stdout;
}

test('a topic is created, configured, grown and deleted, and every node sees it at once', async (t) => {
  const [first, second, third] = cluster.grpc.map((address) => clientOf(t, address));
  const made = await first.createTopic('life', { partitions: 2, settings: { 'segment.ms': 5000 } });
  t.like(made, { name: 'life', partitionCount: 2, replicaCount: 3 });
  t.deepEqual(
    (await second.listTopics()).find(({ name }) => name === 'life'),
    made,
  );

  await second.configureTopic('life', { set: { 'max.message.bytes': 900 }, unset: ['segment.ms'] });
  await second.addPartitions('life', 9, { validateOnly: true });
  await second.addPartitions('life', 3);
  const { partitions, settings } = await third.describeTopic('life');
  t.is(partitions.length, 3);
  t.like(partitions[2], { partition: 2, leader: partitions[2].replicas[0], outOfSync: [] });
  t.deepEqual(
    partitions[2].isr.toSorted((a, b) => a - b),
    [1, 2, 3],
  );
  t.deepEqual(
    settings.filter(({ isDefault }) => !isDefault),
    [{ name: 'max.message.bytes', value: '900', isDefault: false }],
  );
  t.is(settings.find(({ name }) => name === 'min.insync.replicas').value, '2');

  await third.deleteTopic('life');
  await t.throwsAsync(first.describeTopic('life'), { code: 'UNKNOWN_TOPIC' });
});

test('bad input is refused by name, and changes nothing', async (t) => {
  const { client, topic } = await setUp(t, { partitions: 2 });
  const before = await client.describeTopic(topic);
  const cases = [
    ['INVALID_TOPIC', () => client.createTopic('../bad')],
    ['INVALID_TOPIC', () => client.createTopic('')],
    ['TOPIC_EXISTS', () => client.createTopic(topic)],
    ['INVALID_REPLICATION_FACTOR', () => client.createTopic('bad', { replicas: 4 })],
    ['INVALID_PARTITIONS', () => client.createTopic('bad', { partitions: 0 })],
    ['INVALID_REQUEST', () => client.createTopic('bad', { partitions: 1.5 })],
    ['INVALID_CONFIG', () => client.createTopic('bad', { settings: { colour: 'red' } })],
    ['INVALID_CONFIG', () => client.configureTopic(topic, { set: { 'segment.ms': 'soon' } })],
    ['INVALID_PARTITIONS', () => client.addPartitions(topic, 1)],
    ['UNKNOWN_TOPIC', () => client.deleteTopic('bad')],
    ['UNKNOWN_TOPIC', () => client.producer('bad')],
    ['UNKNOWN_TOPIC', () => readValues(client, 'bad')],
    ['INVALID_VOTER_CHANGE', () => client.addVoter(9)],
    ['UNKNOWN_PARTITION', () => client.append(topic, 2, [{}])],
    ['INVALID_REQUEST', () => client.append(topic, Number.NaN, [{}])],
    ['INVALID_REQUEST', () => client.append(topic, 0, [{}], { acks: 1 })],
    ['INVALID_RECORD', () => client.append(topic, 0, [{ value: 7 }])],
    ['RECORD_TOO_LARGE', () => client.append(topic, 0, [{ value: Buffer.alloc(2 ** 21) }])],
    ['UNEXPECTED_OFFSET', () => client.append(topic, 0, [{}], { expectedOffset: 1 })],
    ['OFFSET_OUT_OF_RANGE', () => readValues(client, topic, 0, { from: 1 })],
    ['INVALID_REQUEST', () => client.findOffset(topic, 0, new Date('never'))],
  ];
  for (const [code, attempt] of cases) {
    t.like(await t.throwsAsync(attempt), { code, outcome: 'failed' }, String(attempt));
  }
  t.deepEqual((await client.describeTopic(topic)).settings, before.settings);
  t.is(await client.findOffset(topic, 0, 'end'), 0);
  t.false((await client.listTopics()).some(({ name }) => name === 'bad'));
});

test('appended records are found and read by offset and by time', async (t) => {
  const { client, topic } = await setUp(t);
  const records = ['a', 'b', 'c'].map((value, index) => ({ value, timestampMs: 100 * index }));
  t.is(await client.append(topic, 0, records, { expectedOffset: 0 }), 0);
  t.is(await client.append(topic, 0, [{ value: 'd' }]), 3);
  t.is(await client.findOffset(topic, 0, new Date(150)), 2);
  t.deepEqual(await readValues(client, topic, 0, { from: 1, until: 2 }), ['b']);
  t.deepEqual(await readValues(client, topic, 0, { from: new Date(150) }), ['c', 'd']);
  t.deepEqual(await readValues(client, topic, 0, { from: 'end' }), []);
  t.deepEqual(await readValues(client, topic, 0, { from: 3, fromFollower: true }), ['d']);
});

test('a reader follows the tail until its signal is aborted', async (t) => {
  const { client, topic } = await setUp(t);
  const stop = new AbortController();
  const reader = client.read(topic, 0, { signal: stop.signal });
  const batches = reader[Symbol.asyncIterator]();
  const first = batches.next();
  await client.append(topic, 0, [{ key: '', headers: [{ key: 'h', value: 'v' }] }]);
  t.like((await first).value[0], { offset: 0, key: Buffer.alloc(0), value: null });
  const second = batches.next();
  stop.abort();
  t.true((await second).done);
  t.is(reader.nextOffset, 1);
});

test('a producer places records by key, and says where each one is', async (t) => {
  const { client, topic } = await setUp(t, { partitions: 4 });
  for (const compression of compressions) {
    const producer = await client.producer(topic, { compression });
    const keys = numbered(20);
    const sent = await Promise.all(keys.map((key) => producer.send({ key, value: key })));
    await producer.close();
    const stored = await Promise.all([0, 1, 2, 3].map((each) => readValues(client, topic, each)));
    t.deepEqual(
      sent.map(({ partition, offset }) => stored[partition][offset]),
      keys,
    );
    t.deepEqual(
      sent.map(({ partition }) => partition),
      keys.map((key) => partitionForKey(Buffer.from(key), 4)),
    );
  }
});

test('a producer with a small buffer spreads many records, within the topic’s limit', async (t) => {
  const settings = { 'max.message.bytes': 2000 };
  const { client, topic } = await setUp(t, { partitions: 3, settings });
  const places = [];
  const onOutcome = ({ partition, offset, recordNumbers }) =>
    recordNumbers.forEach((number, delta) => (places[number] = [partition, offset + delta]));
  const producer = await client.producer(topic, { bufferBytes: 20_000, onOutcome });
  const values = numbered(20_000);
  let waits = 0;
  for (const value of values) {
    if (producer.write({ value })) continue;
    waits++;
    await producer.ready();
  }
  await producer.close();
  const stored = await Promise.all([0, 1, 2].map((each) => readValues(client, topic, each)));
  t.true(waits > 10);
  t.true(stored.every(({ length }) => length > 5000));
  t.deepEqual(
    places.map(([partition, offset]) => stored[partition][offset]),
    values,
  );
});

test('it fails at once when nothing listens, and passes over a dead address', async (t) => {
  const dead = `127.0.0.1:${await freePortRange(t)}`;
  const error = await t.throwsAsync(clientOf(t, dead).createTopic('never'));
  t.like(error, { code: 'UNAVAILABLE', outcome: 'failed', message: `No node answers at ${dead}.` });
  const { brokers } = await clientOf(t, `${dead}, ${cluster.grpc[0]}`).describeCluster();
  t.deepEqual(
    brokers.map(({ grpc }) => grpc),
    cluster.grpc,
  );
  for (const bootstrap of ['', 'host', 'host:0', 'unix:/path', []]) {
    t.throws(() => new Client({ bootstrap }), { code: 'INVALID_REQUEST' });
  }
});

test('a closed client lets the process exit, whatever it was doing', async (t) => {
  const { topic } = await setUp(t);
  const script = `
    const { Client } = await import(process.argv[1]);
    const client = new Client({ bootstrap: process.argv[2] });
    const producer = await client.producer(process.argv[3], { lingerMs: 600_000 });
    await Promise.all([producer.send({ value: 'a' }), producer.flush()]);
    for await (const records of client.read(process.argv[3], 0)) {
      producer.send({ value: 'b' }).catch((error) => console.log(error.outcome));
      client.listTopics().catch((error) => console.log(error.outcome));
      await client.close();
    }`;
  t.is(await runScript(script, cluster.grpc[0], topic), 'failed\nfailed\n');
});

test('a consumer and a transaction that are closed let the process exit', async (t) => {
  const { topic } = await setUp(t);
  const script = `
    const { Client } = await import(process.argv[1]);
    const client = new Client({ bootstrap: process.argv[2] });
    const topic = process.argv[3];
    const producer = await client.producer(topic, { transactionalId: topic });
    await producer.transaction((transaction) => transaction.send({ value: 'a' }));
    const [closed, forgotten] = [1, 2].map((n) => client.consumer({ group: topic + n, topics: [topic] }));
    await forgotten.poll();
    for await (const { value } of closed) {
      console.log(String(value));
      await closed.close();
    }
    await client.close();`;
  t.is(await runScript(script, cluster.grpc[0], topic), 'a\n');
});

test('importing the client loads no server code', async (t) => {
  const script = `
    const { Session } = await import('node:inspector');
    const session = new Session();
    session.connect();
    session.on('Debugger.scriptParsed', ({ params }) => console.log(params.url));
    session.post('Debugger.enable');
    await import(process.argv[1]);`;
  const loaded = (await runScript(script)).split('\n').filter((url) => url.startsWith('file:'));
  const own = loaded.flatMap((url) => /\/dist\/src\/(.+)\.js$/.exec(url)?.[1] ?? []);
  t.true(own.includes('client/consumer'));
  t.deepEqual(
    own.filter((name) => !/^(client|model|platform)\//.test(name)),
    ['api/grpc/contract'],
  );
  const serverOnly =
    /\/node_modules\/(xstate|level|pino|commander|re2js|@grpc\/reflection)\/|generated\/internal/;
  t.deepEqual(
    loaded.filter((url) => serverOnly.test(url)),
    [],
  );
});

test.serial('voters are added and removed, and the quorum is handed over', async (t) => {
  const client = clientOf(t);
  const { leaderId } = await client.describeQuorum();
  const [next, other] = [1, 2, 3].filter((id) => id !== leaderId);
  await client.transferQuorumLeadership(next);
  t.like(await client.describeQuorum(), { leaderId: next });
  const voters = async () => (await client.describeQuorum()).voters.map(({ id }) => id);
  await client.removeVoter(other);
  t.false((await voters()).includes(other));
  await client.addVoter(other);
  t.true((await voters()).includes(other));
});

test.serial('a producer and a reader outlive the only node that they were given', async (t) => {
  const { client: admin, topic } = await setUp(t);
  const leader = cluster.node((await admin.describeTopic(topic)).partitions[0].leader);
  const client = clientOf(t, leader.grpc);
  const producer = await client.producer(topic, { batchBytes: 1000, bufferBytes: 10_000 });
  const values = numbered(20_000);
  const reading = readValues(client, topic, 0, { until: values.length });
  let stopped;
  for (const [index, value] of values.entries()) {
    if (index === 1000) stopped = leader.stop();
    if (index === 19_000) await stopped;
    if (!producer.write({ value })) await producer.ready();
  }
  await producer.close();
  t.deepEqual(await reading, values);
  t.is(await client.findOffset(topic, 0, 'end'), values.length);
  await leader.start();
});
