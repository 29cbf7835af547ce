import test from 'ava';
import { Kafka, logLevel, Partitioners } from 'kafkajs';
import { Client } from '../../../src/client/index.ts';
import { startCluster } from '../../../src/server/index.ts';
import { stubAt } from '../../support/grpc-stub.ts';

let cluster;
let client;

test.before(async () => {
  const settings = { 'offsets.topic.num.partitions': 1, 'transaction.state.log.num.partitions': 1 };
  cluster = await startCluster({ faults: true, settings, topics: ['in', 'kafka', 'stub', 'own'] });
  client = new Client({ bootstrap: cluster.grpc });
  await client.append('in', 0, [{ value: 'a' }, { value: 'b' }]);
});

test.after.always(async () => {
  await client?.close();
  await cluster?.stop();
});

const lastDropped = () => cluster.droppedReplies.at(-1)?.call;
const offsetOf = async (group) => (await client.committedOffsets(group))[0]?.offset;
const kafka = () =>
  new Kafka({
    brokers: cluster.kafka,
    logLevel: logLevel.NOTHING,
    retry: { retries: 5, initialRetryTime: 20 },
  });

async function committedValues(topic) {
  const values = [];
  for await (const records of client.read(topic, 0, { from: 0, until: 'end' })) {
    values.push(...records.map(({ value }) => String(value)));
  }
  return values;
}

test.serial(
  'a Kafka producer is not told of a transaction that committed, but is of an abort',
  async (t) => {
    const producer = kafka().producer({
      transactionalId: 'kafka',
      createPartitioner: Partitioners.DefaultPartitioner,
    });
    await producer.connect();
    t.teardown(() => producer.disconnect());
    cluster.dropCommitReply();
    const aborted = await producer.transaction();
    await aborted.send({ topic: 'kafka', messages: [{ value: 'aborted' }] });
    await aborted.abort();
    const transaction = await producer.transaction();
    await transaction.send({ topic: 'kafka', messages: [{ value: 'committed' }] });
    t.deepEqual(cluster.droppedReplies, []);
    await t.throwsAsync(transaction.commit(), { message: /connection/i });
    t.deepEqual(cluster.droppedReplies, [{ node: 1, call: 'EndTxn' }]);
    t.deepEqual(await committedValues('kafka'), ['committed']);
  },
);

test.serial('the reply to a Kafka offset commit is dropped', async (t) => {
  const admin = kafka().admin();
  t.teardown(() => admin.disconnect());
  cluster.dropCommitReply();
  await admin.setOffsets({
    groupId: 'kafka',
    topic: 'in',
    partitions: [{ partition: 0, offset: '1' }],
  });
  t.is(lastDropped(), 'OffsetCommit');
  t.is(await offsetOf('kafka'), 1);
});

test.serial(
  'a stub’s Transact is unanswered, and one that is refused uses no fault up',
  async (t) => {
    const stub = stubAt(t, cluster.grpc[0]);
    const { producer } = await stub.call('OpenTransactionalProducer', { transactionalId: 'stub' });
    const write = (topic, sequence) => ({
      producer,
      sequence,
      writes: [{ topic, records: [{ value: Buffer.from('once') }] }],
    });
    // The headers of the commit are then compressed against those of other calls.
    for (let call = 0; call < 20; call++) await stub.call('DescribeCluster');
    cluster.dropCommitReply();
    await t.throwsAsync(stub.call('Transact', write('missing', 0)), { message: /NOT_FOUND/ });
    await t.throwsAsync(stub.call('Transact', write('stub', 1)), { message: /UNAVAILABLE/ });
    t.is(lastDropped(), 'Transact');
    t.deepEqual(await committedValues('stub'), ['once']);
  },
);

test.serial('a stream is cut at the response that confirms its commit', async (t) => {
  const stream = stubAt(t, cluster.grpc[0]).stream('Consume');
  cluster.dropCommitReply();
  stream.call.write({ subscription: { group: 'stream', topics: ['in'] } });
  for (let response; !response?.partitions.length;) {
    [response] = await stream.take(1);
    stream.call.write({ [response.partitions.length > 0 ? 'commit' : 'release']: response.cursor });
  }
  await stream.take();
  t.is(lastDropped(), 'Consume');
  t.is(await offsetOf('stream'), 2);
});

test.serial(
  'our client gets over one lost reply, and reports an unknown outcome if all are lost',
  async (t) => {
    const producer = await client.producer({ transactionalId: 'own' });
    const send = (value, options = {}) =>
      producer.transaction((transaction) => transaction.send({ topic: 'own', value }), options);
    const before = cluster.droppedReplies.length;
    cluster.dropCommitReply();
    await send('retried');
    t.is(cluster.droppedReplies.length, before + 1);
    t.deepEqual(await committedValues('own'), ['retried']);

    await using impatient = new Client({ bootstrap: cluster.grpc, timeoutMs: 1500 });
    await using consumer = impatient.consumer({ group: 'own', topics: ['in'], autoCommit: false });
    await consumer.poll();
    cluster.dropCommitReply(10_000);
    t.like(await t.throwsAsync(consumer.commit()), { outcome: 'unknown' });
    await cluster.heal();
    t.is(await offsetOf('own'), 2);
  },
);
