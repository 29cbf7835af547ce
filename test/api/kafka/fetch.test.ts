import test from 'ava';
import { MAX_RESPONSE_BYTES } from '../../../src/api/kafka/fetching/long-poll.ts';
import { Fetch } from '../../../src/api/kafka/messages/data.ts';
import { DeleteTopics } from '../../../src/api/kafka/messages/topics.ts';
import { batchOf, fetchRequest, valuesOf, versionsOf } from '../../support/kafka-client.ts';
import { kafkaScenario, placed } from '../../support/kafka-scenario.ts';

const EMPTY = Buffer.alloc(0);

/** The script gets a reader and a writer on a single node, which has an empty topic. */
const onOneNode = (title, numPartitions, script) =>
  test.serial(title, (t) =>
    kafkaScenario(t, { voters: 1 }, async (cluster, connect) => {
      const writer = connect();
      const topic = await writer.createTopic('topic', { numPartitions });
      const write = (values, partition = 0) =>
        writer.produce('topic', batchOf(values), { partition });
      await script(t, { reader: connect(), writer, write, topic, cluster, connect });
    }),
  );

async function timed(cluster, reply) {
  const startMs = cluster.scheduler.nowMs;
  return { ...(await reply), waitedMs: cluster.scheduler.nowMs - startMs };
}

const valuesByPartition = ({ responses }) =>
  Object.fromEntries(
    responses.flatMap(({ partitions }) =>
      partitions.map((one) => [one.partitionIndex, valuesOf(one)]),
    ),
  );

/** Opens a session on these partitions. Each call of `next` is its next incremental fetch. */
async function openSession(reader, topic, partitionCount, options = {}) {
  const all = Array(partitionCount).fill(0);
  const opened = await reader.call(
    Fetch,
    fetchRequest(topic, all, { sessionEpoch: 0, ...options }),
  );
  let sessionEpoch = 0;
  const next = (offsets = {}, more = {}) =>
    reader.call(
      Fetch,
      fetchRequest(topic, offsets, {
        sessionId: opened.sessionId,
        sessionEpoch: ++sessionEpoch,
        ...options,
        ...more,
      }),
    );
  return { opened, next };
}

onOneNode(
  'every version reads the whole batch that holds the offset',
  1,
  async (t, { reader, write, topic }) => {
    await write('a');
    await write(['b', 'c', 'd']);
    for (const version of versionsOf(Fetch)) {
      const read = await reader.fetch(topic, 2, { version });
      t.deepEqual(valuesOf(read), ['b', 'c', 'd']);
      t.like(read, {
        errorCode: 0,
        highWatermark: 4,
        lastStableOffset: 4,
        preferredReadReplica: -1,
      });
    }
    t.is(reader.wire.watches, 0);
  },
);

onOneNode(
  'an empty or failed partition has records of length 0, never null',
  1,
  async (t, { reader }) => {
    const outcomes = [
      await reader.fetch('topic', 0),
      await reader.fetch('topic', 1),
      await reader.fetch('topic', -1),
      await reader.fetch('topic', 0, { partition: 1 }),
      await reader.fetch('missing', 0),
      await reader.fetch({ topicId: 'B'.repeat(21) + 'A' }, 0, { version: 13 }),
      await reader.fetch('topic', 0, { currentLeaderEpoch: 5 }),
    ];
    t.deepEqual(
      outcomes.map(({ errorCode, records }) => [errorCode, records]),
      [0, 1, 1, 3, 3, 100, 75].map((errorCode) => [errorCode, EMPTY]),
    );
  },
);

onOneNode(
  'a fetch at the end waits out its time, and returns empty',
  1,
  async (t, { reader, cluster }) => {
    const read = await timed(cluster, reader.fetch('topic', 0, { maxWaitMs: 700 }));
    t.like(read, { errorCode: 0, records: EMPTY, waitedMs: 700 });
    t.like(reader.wire, { watches: 0, calls: { fetch: 1 } });
  },
);

onOneNode(
  'a waiting fetch wakes once it has min_bytes',
  2,
  async (t, { reader, write, cluster }) => {
    const minBytes = 3 * batchOf('a').length;
    const reply = timed(
      cluster,
      reader.call(Fetch, fetchRequest('topic', [0, 0], { maxWaitMs: 60_000, minBytes }), 12),
    );
    for (const [value, partition] of [
      ['a', 0],
      ['b', 1],
      ['c', 0],
    ]) {
      await cluster.sleep(1000);
      await write(value, partition);
    }
    t.deepEqual(valuesByPartition(await reply), { 0: ['a', 'c'], 1: ['b'] });
    t.true((await reply).waitedMs < 4000);
  },
);

onOneNode(
  'a waiting fetch wakes when its topic is deleted',
  1,
  async (t, { reader, writer, cluster }) => {
    const reply = timed(cluster, reader.fetch('topic', 0, { maxWaitMs: 60_000 }));
    await writer.call(DeleteTopics, { topics: [{ name: 'topic' }], timeoutMs: 1000 });
    t.like(await reply, { errorCode: 3 });
    t.true((await reply).waitedMs < 1000);
  },
);

onOneNode(
  'a client that leaves takes its waiting fetch and its session along',
  3,
  async (t, { reader, topic, cluster }) => {
    const { next } = await openSession(reader, topic, 3);
    const reply = timed(cluster, next({}, { maxWaitMs: 60_000 }));
    t.is(reader.wire.watches, 3);
    reader.wire.end();
    await reader.closed;
    t.like(await reply, { waitedMs: 0 });
    t.is(reader.wire.watches, 0);
  },
);

onOneNode(
  'only the first batch of a response goes past the byte limits',
  2,
  async (t, { reader, write }) => {
    for (const partition of [0, 1]) for (const value of 'abc') await write(value, partition);
    const size = batchOf('a').length;
    const read = async (limits) =>
      valuesByPartition(await reader.call(Fetch, fetchRequest('topic', [0, 0], limits), 12));
    t.deepEqual(await read({ partitionMaxBytes: 2 * size }), { 0: ['a', 'b'], 1: ['a', 'b'] });
    t.deepEqual(await read({ maxBytes: 5 * size - 1 }), { 0: ['a', 'b', 'c'], 1: ['a'] });
    t.deepEqual(await read({ partitionMaxBytes: 0 }), { 0: ['a'], 1: [] });
    t.deepEqual(await read({ maxBytes: 1, minBytes: 10_000, maxWaitMs: 60_000 }), {
      0: ['a'],
      1: [],
    });
  },
);

onOneNode(
  'tailing 300 partitions in a session reads and reports only those with news',
  300,
  async (t, { reader, write, topic }) => {
    const { opened, next } = await openSession(reader, topic, 300);
    t.is(opened.responses[0].partitions.length, 300);
    reader.wire.calls.fetch = 0;
    t.like(await next(), { errorCode: 0, sessionId: opened.sessionId, responses: [] });

    const waiting = next({}, { maxWaitMs: 60_000 });
    await write('news', 217);
    t.deepEqual(valuesByPartition(await waiting), { 217: ['news'] });
    t.deepEqual((await next({ 217: 1 })).responses, []);
    t.is(reader.wire.calls.fetch, 2);
  },
);

onOneNode(
  'a session repeats records until the client moves on, and drops what it forgets',
  2,
  async (t, { reader, write, topic }) => {
    const { next } = await openSession(reader, topic, 2);
    await write('a', 0);
    t.deepEqual(valuesByPartition(await next()), { 0: ['a'] });
    t.deepEqual(valuesByPartition(await next()), { 0: ['a'] });
    const forget = (partition) => ({
      forgottenTopicsData: [{ topicId: topic.topicId, partitions: [partition] }],
    });
    t.deepEqual(valuesByPartition(await next({}, forget(0))), {});
    t.is(reader.wire.watches, 1);
    t.like(await next({}, forget(1)), { errorCode: 0, sessionId: 0 });
    t.like(await next(), { errorCode: 70 });
  },
);

onOneNode(
  'partitions take turns when a response has room for only one',
  3,
  async (t, { reader, write, topic }) => {
    const { next } = await openSession(reader, topic, 3, { maxBytes: 1 });
    for (const partition of [0, 1, 2]) for (const value of 'abc') await write(value, partition);
    const served = [];
    for (let moved = {}; served.length < 6;) {
      const { partitionIndex } = (await next(moved)).responses[0].partitions.find(
        ({ records }) => records.length > 0,
      );
      served.push(partitionIndex);
      moved = { [partitionIndex]: served.filter((index) => index === partitionIndex).length };
    }
    t.deepEqual(served, [0, 1, 2, 0, 1, 2]);
  },
);

onOneNode(
  'a session refuses a wrong id, epoch or way of naming topics',
  1,
  async (t, { reader, topic, connect }) => {
    const {
      opened: { sessionId },
      next,
    } = await openSession(reader, topic, 1);
    const errorOf = async (client, fields, version = 18) =>
      (await client.call(Fetch, fetchRequest(topic, {}, fields), version)).errorCode;
    t.is(await errorOf(reader, { sessionId: sessionId + 1, sessionEpoch: 1 }), 70);
    t.is(await errorOf(connect(), { sessionId, sessionEpoch: 1 }), 70);
    t.is(await errorOf(reader, { sessionId, sessionEpoch: 2 }), 71);
    t.is(await errorOf(reader, { sessionId, sessionEpoch: 1 }, 12), 106);
    t.like(await next(), { errorCode: 0 });
    t.is(await errorOf(reader, { sessionId, sessionEpoch: -1 }), 0);
    t.like(await next(), { errorCode: 70 });
    t.is(reader.wire.watches, 0);
  },
);

onOneNode('a session does not grow past its limit', 1, async (t, { reader, topic }) => {
  const { next } = await openSession(reader, topic, 15_000);
  const more = Object.fromEntries(
    Array.from({ length: 15_000 }, (_, index) => [15_000 + index, 0]),
  );
  t.like(await next(more), { errorCode: 70 });
  t.like((await openSession(reader, topic, 30_000)).opened, { errorCode: 0, sessionId: 0 });
  t.is(reader.wire.watches, 0);
});

onOneNode(
  'a response has a limit, whatever the client asks for',
  1,
  async (t, { reader, write }) => {
    const value = 'x'.repeat(1_000_000);
    for (let bytes = 0; bytes <= MAX_RESPONSE_BYTES; bytes += value.length) await write(value);
    const { records } = await reader.fetch('topic', 0, {
      partitionMaxBytes: 2 ** 30,
      minBytes: 2 ** 30,
      maxWaitMs: 1000,
    });
    t.is(valuesOf({ records }).length, Math.floor(MAX_RESPONSE_BYTES / value.length));
  },
);

onOneNode(
  'a session watches a partition anew after an error, in case its replica is another',
  1,
  async (t, { reader, topic }) => {
    const { next } = await openSession(reader, topic, 1);
    t.like(await next({ 0: 5 }), { responses: [{ partitions: [{ errorCode: 1 }] }] });
    t.is(reader.wire.watches, 0);
    t.like(await next({ 0: 0 }), { responses: [{ partitions: [{ errorCode: 0 }] }] });
    t.is(reader.wire.watches, 1);
  },
);

test.serial(
  'a fetch between the high watermark and the log end waits, and is never out of range',
  (t) =>
    kafkaScenario(t, {}, async (cluster, connect) => {
      await connect().createTopic('topic', placed([1, 2, 3]));
      cluster.node(3).disk.stall(600);
      t.like(await connect().produce('topic', batchOf(['a', 'b']), { acks: 1 }), { errorCode: 0 });
      for (const offset of [0, 1, 2]) {
        const read = await timed(cluster, connect().fetch('topic', offset, { maxWaitMs: 50 }));
        t.like(read, { errorCode: 0, highWatermark: 0, records: EMPTY, waitedMs: 50 });
      }
      t.deepEqual(valuesOf(await connect().fetch('topic', 0, { maxWaitMs: 5000 })), ['a', 'b']);
    }),
);

test.serial('a waiting fetch wakes when its node loses the lead', (t) =>
  kafkaScenario(t, {}, async (cluster, connect) => {
    const topic = await connect().createTopic('topic', placed([1, 2, 3]));
    const reply = timed(cluster, connect().fetch(topic, 0, { maxWaitMs: 60_000, version: 16 }));
    await cluster.node(1).stop();
    t.like(await reply, { errorCode: 6 });
    t.true((await reply).waitedMs < 10_000);

    await cluster.until(
      'node 3 knows the new leader',
      () => cluster.node(3).operations.cluster.topicsByName.get('topic').partitions[0].leader === 2,
    );
    t.like(await connect(cluster.node(3)).call(Fetch, fetchRequest(topic, [0]), 16), {
      responses: [{ partitions: [{ errorCode: 6, currentLeader: { leaderId: 2 } }] }],
      nodeEndpoints: [{ nodeId: 2, host: 'node-2' }],
    });
    t.like(await connect(cluster.node(2)).fetch(topic, 0, { currentLeaderEpoch: 0 }), {
      errorCode: 74,
    });
  }),
);

test.serial('a client is referred to the in-sync follower in its rack, which serves it', (t) =>
  kafkaScenario(t, { racks: 3 }, async (cluster, connect) => {
    const [leader, follower] = [connect(), connect(cluster.node(2))];
    await leader.createTopic('topic', placed([1, 2, 3]));
    await leader.produce('topic', batchOf('a'));
    const from = (rackId) => ({ rackId, maxWaitMs: 5000 });
    t.like(await timed(cluster, leader.fetch('topic', 0, from('rack-2'))), {
      errorCode: 0,
      preferredReadReplica: 2,
      highWatermark: 1,
      records: EMPTY,
      waitedMs: 0,
    });
    t.deepEqual(valuesOf(await follower.fetch('topic', 0, from('rack-2'))), ['a']);
    const tail = follower.fetch('topic', 1, from('rack-2'));
    await leader.produce('topic', batchOf('b'));
    t.deepEqual(valuesOf(await tail), ['b']);
    t.like(await follower.fetch('topic', 0), { errorCode: 6 });
    for (const rack of ['rack-1', 'elsewhere'])
      t.deepEqual(valuesOf(await leader.fetch('topic', 0, from(rack))), ['a', 'b']);

    await cluster.node(2).stop();
    await cluster.sleep(3000);
    t.deepEqual(valuesOf(await leader.fetch('topic', 0, from('rack-2'))), ['a', 'b']);
  }),
);
