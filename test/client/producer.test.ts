import test from 'ava';
import { json, text } from '../../src/client/index.ts';
import { partitionForKey } from '../../src/model/partitioner.ts';
import { numbered, readValues } from '../support/reading.ts';
import { scenario } from '../support/scenario.ts';

const withTopic = (title, script) =>
  test.serial(title, (t) =>
    scenario(t, { voters: 1 }, async (cluster) => {
      const client = cluster.client();
      await client.createTopic('topic', { partitions: 3 });
      await script(t, client, cluster);
    }),
  );

withTopic(
  'a record passes the interceptors, the serializers and the partitioner, in that order',
  async (t, client) => {
    const steps = [];
    const doubler = (name) => ({
      onSend: (record) => (steps.push(name), { ...record, value: record.value * 2 }),
      onAcknowledgement: ({ value }, error, position) => steps.push([name, value, error, position]),
    });
    const producer = await client.producer('topic', {
      interceptors: [doubler('first'), doubler('second')],
      serializers: {
        value: { serialize: (value, topic) => (steps.push('serializer'), `${topic} ${value}`) },
      },
      partitioner: ({ value }, count) => (steps.push('partitioner'), value % count),
    });
    await producer.send({ value: 2 }, (...outcome) => steps.push(['callback', ...outcome]));
    const position = { topic: 'topic', partition: 2, offset: 0 };
    const heard = [
      ['first', 8, undefined, position],
      ['second', 8, undefined, position],
      ['callback', undefined, position],
    ];
    t.deepEqual(steps, ['first', 'second', 'serializer', 'partitioner', ...heard]);
    t.deepEqual(await readValues(client, 'topic', 2), ['topic 8']);
  },
);

withTopic(
  'a named partition beats the partitioner, which beats the key, which beats the rotation',
  async (t, client) => {
    const producer = await client.producer('topic', {
      partitioner: ({ value }) => (value ? 1 : undefined),
    });
    const partitionOf = async (record) => (await producer.send(record)).partition;
    t.is(await partitionOf({ value: 'v', partition: 2 }), 2);
    t.is(await partitionOf({ value: 'v', key: 'c' }), 1);
    t.is(await partitionOf({ key: 'c' }), partitionForKey(Buffer.from('c'), 3));
    t.is(new Set([await partitionOf({}), await partitionOf({}), await partitionOf({})]).size, 3);
  },
);

withTopic(
  'one producer writes to many topics, in order, and close loses nothing',
  async (t, client) => {
    await client.createTopic('other');
    const producer = await client.producer({ lingerMs: 600_000, bufferBytes: 500 });
    for (const value of numbered(200)) {
      void producer.send({ topic: 'topic', partition: 0, value });
      producer.write({ topic: 'other', value });
    }
    await producer.close();
    t.deepEqual(await readValues(client, 'topic'), numbered(200));
    t.deepEqual(await readValues(client, 'other'), numbered(200));
  },
);

withTopic('a record that is refused before it is taken fails alone', async (t, client) => {
  const partitioner = ({ key }) => (key === 'far' ? 7 : 0);
  const producer = await client.producer({
    serializers: { key: text, value: json() },
    partitioner,
  });
  const refusals = [
    ['UNKNOWN_PARTITION', { topic: 'topic', key: 'far' }],
    ['UNKNOWN_TOPIC', { topic: 'missing' }],
    ['INVALID_RECORD', { value: 1 }],
    ['INVALID_RECORD', { topic: 'topic', value: 1n }],
    ['INVALID_RECORD', { topic: 'topic', value: () => {} }],
  ];
  for (const [code, record] of refusals) {
    t.like(await new Promise((heard) => void producer.send(record, heard)), {
      code,
      outcome: 'failed',
    });
  }
  await producer.send({ topic: 'topic', value: { a: 1 } });
  await producer.send({ topic: 'topic', value: null });
  await producer.close();
  t.deepEqual(
    (await client.consumer({ topics: ['topic'] }).poll()).map(
      ({ value }) => value && String(value),
    ),
    ['{"a":1}', null],
  );
});

withTopic('a written record whose topic does not exist fails the flush', async (t, client) => {
  const producer = await client.producer();
  producer.write({ topic: 'missing' });
  await t.throwsAsync(producer.flush(), { code: 'UNKNOWN_TOPIC' });
});

withTopic(
  'with the buffer full, send waits for room, and fails after maxBlockMs',
  async (t, client, cluster) => {
    const producer = await client.producer('topic', { bufferBytes: 1500, maxBlockMs: 1000 });
    const send = (letter) => producer.send({ partition: 0, value: letter.repeat(1000) });
    cluster.node(1).pause();
    const startMs = cluster.scheduler.nowMs;
    const taken = send('a');
    t.like(await t.throwsAsync(send('b')), { code: 'TIMED_OUT', outcome: 'failed' });
    t.is(cluster.scheduler.nowMs - startMs, 1000);
    const waiting = send('c');
    await cluster.sleep(100);
    cluster.node(1).resume();
    await Promise.all([taken, waiting, producer.close()]);
    t.deepEqual(
      (await readValues(client, 'topic')).map(([letter]) => letter),
      ['a', 'c'],
    );
  },
);

withTopic('a signal says “surely failed” only of what never left', async (t, client, cluster) => {
  const producer = await client.producer('topic', { bufferBytes: 1 });
  const stop = new AbortController();
  const { signal } = stop;
  const outcomeOf = (work) => work.catch(({ code, outcome }) => `${code} ${outcome}`);
  cluster.node(1).pause();
  const outcomes = [
    producer.send({ partition: 0, value: 'in flight' }, { signal }),
    producer.send({ partition: 0, value: 'waiting' }, { signal }),
    client.createTopic('in-flight', { signal }),
    client.listTopics({ signal }),
  ].map(outcomeOf);
  await cluster.sleep(100);
  stop.abort();
  outcomes.push(
    outcomeOf(client.deleteTopic('topic', { signal })),
    outcomeOf(producer.send({}, { signal })),
  );
  t.deepEqual(
    await Promise.all(outcomes),
    ['unknown', 'failed', 'unknown', 'failed', 'failed', 'failed'].map(
      (outcome) => `CANCELLED ${outcome}`,
    ),
  );
  cluster.node(1).resume();
  await producer.close();
  t.deepEqual(await readValues(client, 'topic'), ['in flight']);
});

withTopic('a resumed producer finds a topic that was created again', async (t, client) => {
  const producer = await client.producer('topic');
  await client.deleteTopic('topic');
  await client.createTopic('topic');
  await t.throwsAsync(producer.send({ partition: 0, value: 'old' }), { code: 'UNKNOWN_TOPIC' });
  await producer.resume();
  await producer.send({ value: 'new' });
  t.deepEqual(await readValues(client, 'topic'), ['new']);
});

withTopic(
  'sendAll says “surely failed” only if none of its records was written',
  async (t, client) => {
    const producer = await client.producer('topic');
    const good = (value) => ({ partition: 0, value });
    const outcomeOf = async (records) => (await t.throwsAsync(producer.sendAll(records))).outcome;
    await producer.sendAll([]);
    await producer.sendAll(numbered(3).map(good));
    t.is(await outcomeOf([good('beside a malformed one'), { value: 7 }]), 'failed');
    t.is(await outcomeOf([{ partition: 9 }]), 'failed');
    t.is(await outcomeOf([{ partition: 9 }, good('3')]), 'unknown');
    t.deepEqual(await readValues(client, 'topic'), numbered(4));
  },
);
