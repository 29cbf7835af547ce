import test from 'ava';
import { Produce } from '../../../src/api/kafka/messages/data.ts';
import { InitProducerId } from '../../../src/api/kafka/messages/transactions.ts';
import { batchOf, produceRequest, valuesOf, versionsOf } from '../../support/kafka-client.ts';
import { kafkaScenario, placed } from '../../support/kafka-scenario.ts';

const initProducer = (client, fields = {}, version = 5) =>
  client.call(InitProducerId, { transactionTimeoutMs: 1000, ...fields }, version);

test.serial('every version writes to a topic that was created a moment ago', (t) =>
  kafkaScenario(t, {}, async (cluster, connect) => {
    for (const version of versionsOf(Produce)) {
      const topic = await connect().createTopic(`v${version}`, placed([2, 3, 1]));
      const leader = connect(cluster.node(2));
      t.like(await leader.produce(topic, batchOf(['a', 'b']), { version }), {
        errorCode: 0,
        baseOffset: 0,
      });
      t.like(await leader.produce(topic, batchOf('c'), { version, acks: 1 }), {
        errorCode: 0,
        baseOffset: 2,
        logAppendTimeMs: -1,
        logStartOffset: version < 5 ? -1 : 0,
      });
    }
  }),
);

test.serial(
  'each partition of a request has its own outcome, and a refused one writes nothing',
  (t) =>
    kafkaScenario(t, { voters: 1 }, async (_cluster, connect) => {
      const client = connect();
      await client.createTopic('topic', { configs: [{ name: 'max.message.bytes', value: '500' }] });
      const corrupt = batchOf('corrupt');
      corrupt[corrupt.length - 2] ^= 1;
      const partitionData = [
        { index: 0, records: [batchOf('first')] },
        { index: 0, records: [corrupt] },
        { index: 0, records: [batchOf('x'.repeat(500))] },
        { index: 1, records: [batchOf('no such partition')] },
        { index: -1, records: [batchOf('no such partition')] },
        { index: 0, records: [batchOf('zstd', { compression: 'zstd' })] },
        { index: 0, records: [batchOf('last')] },
      ];
      const topicData = [
        { name: 'topic', partitionData },
        { name: 'missing', partitionData: partitionData.slice(0, 1) },
      ];
      const { responses } = await client.call(Produce, { acks: -1, timeoutMs: 1000, topicData }, 6);
      t.deepEqual(
        responses.map(({ partitionResponses }) =>
          partitionResponses.map(({ errorCode }) => errorCode),
        ),
        [[0, 2, 10, 3, 3, 76, 0], [3]],
      );
      t.like(await client.produce('topic', batchOf('a'), { acks: 2 }), { errorCode: 21 });
      t.like(
        await client.produce({ topicId: 'B'.repeat(21) + 'A' }, batchOf('a'), { version: 13 }),
        { errorCode: 100 },
      );
      t.regex((await client.produce('topic', corrupt)).errorMessage, /checksum/);
      for (const notOneBatch of [
        null,
        Buffer.concat([batchOf('a'), batchOf('b')]),
        batchOf('a').subarray(0, -1),
      ]) {
        t.like(await client.produce('topic', notOneBatch), { errorCode: 87 });
      }
      t.deepEqual(valuesOf(await client.fetch('topic', 0)), ['first', 'last']);
    }),
);

test.serial('a node that does not lead says who does', (t) =>
  kafkaScenario(t, {}, async (cluster, connect) => {
    await connect().createTopic('topic', placed([2, 3]));
    for (const node of [cluster.node(1), cluster.node(3)]) {
      t.like(await connect(node).call(Produce, produceRequest('topic', batchOf('a')), 10), {
        responses: [
          {
            partitionResponses: [{ errorCode: 6, currentLeader: { leaderId: 2, leaderEpoch: 0 } }],
          },
        ],
        nodeEndpoints: [{ nodeId: 2, host: 'node-2', port: 9092, rack: null }],
      });
    }
  }),
);

test.serial('a write that a deposed leader had taken is not reported as surely failed', (t) =>
  kafkaScenario(t, {}, async (cluster, connect) => {
    const [leader, follower] = cluster.others(cluster.controller);
    await connect().createTopic('topic', placed([leader.id, follower.id, cluster.controller.id]));
    const { producerId: id } = await initProducer(connect());
    const write = (node) =>
      connect(node).produce(
        'topic',
        batchOf('once', { producer: { id, epoch: 0, baseSequence: 0 } }),
        { timeoutMs: 60_000 },
      );
    await cluster.sleep(500);

    // The followers get the batch, but the leader never hears of that.
    const mend = cluster.cut(cluster.others(leader), [leader]);
    const first = write(leader);
    await cluster.until(
      'another node leads',
      () => cluster.partition('topic').leader === follower.id,
    );
    // Once its streams have timed out, the followers' answers can no longer commit the write.
    await cluster.sleep(10_000);
    mend();
    t.true([7, 20].includes((await first).errorCode));
    await cluster.sleep(500);
    t.like(await write(cluster.leaderOf('topic')), { errorCode: 0, baseOffset: 0 });
    t.deepEqual(valuesOf(await connect(cluster.leaderOf('topic')).fetch('topic', 0)), ['once']);
  }),
);

test.serial('an idempotent producer is held to its sequence and epoch', (t) =>
  kafkaScenario(t, { voters: 1 }, async (_cluster, connect) => {
    const client = connect();
    await client.createTopic('topic');
    const { producerId: id } = await initProducer(client);
    const write = (epoch, baseSequence) =>
      client.produce('topic', batchOf('a', { producer: { id, epoch, baseSequence } }));
    t.like(await write(0, 0), { errorCode: 0, baseOffset: 0 });
    t.like(await write(0, 1), { errorCode: 0, baseOffset: 1 });
    t.like(await write(0, 0), { errorCode: 0, baseOffset: 0 });
    t.like(await write(0, 5), { errorCode: 45 });
    t.like(await write(1, 0), { errorCode: 0, baseOffset: 2 });
    t.like(await write(0, 2), { errorCode: 47 });
  }),
);

test.serial('an idempotent producer that returns after its state expired is accepted', (t) =>
  kafkaScenario(
    t,
    { voters: 1, settings: { 'producer.id.expiration.ms': '1000' } },
    async (cluster, connect) => {
      const client = connect();
      await client.createTopic('topic');
      const { producerId: id } = await initProducer(client);
      const write = (baseSequence) =>
        client.produce('topic', batchOf('a', { producer: { id, epoch: 0, baseSequence } }));
      await write(0);
      await cluster.sleep(120_000);
      t.like(await write(1), { errorCode: 0, baseOffset: 1 });
    },
  ),
);

test.serial('InitProducerId gives a new id in every version, and refuses a transactional id', (t) =>
  kafkaScenario(t, { voters: 1 }, async (_cluster, connect) => {
    const ids = new Set();
    for (const version of versionsOf(InitProducerId)) {
      const response = await initProducer(connect(), { producerId: 0, producerEpoch: 3 }, version);
      t.like(response, { errorCode: 0, producerEpoch: 0 });
      ids.add(response.producerId);
    }
    t.is(ids.size, 6);
    t.like(await initProducer(connect(), { producerId: 1 }), { errorCode: 42 });
  }),
);
