import { isMarker } from '../../src/model/markers.ts';
import { clientTest, offsetsOf, pollFor, valuesOf } from '../support/client-scenario.ts';
import { losingReplies, tamperedClient } from '../support/client-tampering.ts';
import { numbered, readValues } from '../support/reading.ts';

const job = { transactionalId: 'job' };
const member = { group: 'group', topics: ['input'], autoCommit: false, maxPollRecords: 5 };

const ways = {
  'in one call': { endsWith: 'Transact', finish: () => {} },
  streamed: { endsWith: 'CommitTransaction', finish: (transaction) => transaction.flush() },
};

for (const [way, { endsWith, finish }] of Object.entries(ways)) {
  const copy = (records) => async (transaction) => {
    for (const { value } of records) await transaction.send({ value });
    await finish(transaction);
  };

  clientTest(
    `${way}, a transaction commits its records and offsets, or neither and rewinds`,
    { records: 10 },
    async (t, _, cluster) => {
      const calls = [];
      const client = tamperedClient(cluster, (method) => void calls.push(method));
      await using producer = await client.producer('output', job);
      await using consumer = client.consumer(member);
      await producer.transaction(copy(await consumer.poll()), { consumer });
      t.is(calls.at(-1), endsWith);

      const failing = async (transaction) => {
        await copy(await consumer.poll())(transaction);
        throw new Error('The work failed.');
      };
      await t.throwsAsync(producer.transaction(failing, { consumer }), {
        message: 'The work failed.',
      });
      t.deepEqual(
        [await readValues(client, 'output'), await offsetsOf(client)],
        [numbered(5), [5]],
      );

      await producer.transaction(copy(await consumer.poll()), { consumer });
      t.deepEqual(
        [await readValues(client, 'output'), await offsetsOf(client)],
        [numbered(10), [10]],
      );
    },
  );

  clientTest(
    `${way}, a commit whose answer is lost is resolved, even once a successor has started`,
    {},
    async (t, other, cluster) => {
      let calls = 0;
      const client = tamperedClient(cluster, (method, listener) => {
        if (method !== endsWith || calls++ > 0) return undefined;
        return {
          message: () => void other.producer(job).then(losingReplies(listener).closed),
          closed() {},
        };
      });
      const producer = await client.producer('output', job);
      await producer.transaction(copy([{ value: 'once' }]));
      t.is(calls, 2);
      t.like(await t.throwsAsync(producer.transaction(copy([{ value: 'zombie' }]))), {
        code: 'PRODUCER_FENCED',
        outcome: 'failed',
      });
      t.deepEqual(await readValues(other, 'output'), ['once']);
    },
  );

  clientTest(
    `${way}, a member that has lapsed commits nothing`,
    { records: 5 },
    async (t, client, cluster) => {
      await using producer = await client.producer('output', job);
      await using consumer = client.consumer({ ...member, processingTimeoutMs: 1000 });
      const records = await consumer.poll();
      await cluster.sleep(5000);
      t.like(await t.throwsAsync(producer.transaction(copy(records), { consumer })), {
        outcome: 'failed',
      });
      await producer.transaction(copy(await consumer.poll()), { consumer });
      t.deepEqual(await readValues(client, 'output'), numbered(5));
    },
  );

  clientTest(
    `${way}, an outcome that stays unknown ends the producer and its consumer`,
    { records: 10 },
    async (t, other, cluster) => {
      const client = tamperedClient(cluster, (method, listener) =>
        method === endsWith ? losingReplies(listener) : undefined,
      );
      const producer = await client.producer('output', { ...job, deliveryTimeoutMs: 2000 });
      await using consumer = client.consumer(member);
      t.like(await t.throwsAsync(producer.transaction(copy(await consumer.poll()), { consumer })), {
        outcome: 'unknown',
      });
      await t.throwsAsync(consumer.poll(), { message: /outcome is unknown/ });
      await t.throwsAsync(
        producer.transaction(() => {}),
        { message: /outcome is unknown/ },
      );
      t.deepEqual(await readValues(other, 'output'), numbered(5));
    },
  );

  clientTest(
    `${way}, one refused record aborts all, even if nobody awaits it`,
    {},
    async (t, client) => {
      await client.configureTopic('output', { set: { 'max.message.bytes': 1000 } });
      await using producer = await client.producer('output', job);
      const refusals = {
        INVALID_RECORD: { value: 7 },
        UNKNOWN_TOPIC: { topic: 'missing' },
        UNKNOWN_PARTITION: { partition: 3 },
        RECORD_TOO_LARGE: { value: 'x'.repeat(2000) },
      };
      for (const [code, record] of Object.entries(refusals)) {
        const work = async (transaction) => {
          await copy([{ value: 'before' }])(transaction);
          void transaction.send(record);
        };
        t.like(await t.throwsAsync(producer.transaction(work)), { code, outcome: 'failed' });
      }
      await producer.transaction(copy([{ value: 'good' }]));
      t.deepEqual(await readValues(client, 'output'), ['good']);
    },
  );
}

clientTest(
  'a transaction larger than the buffer goes in whole, through the death of a leader',
  { voters: 3 },
  async (t, client, cluster) => {
    await using producer = await client.producer('output', {
      ...job,
      bufferBytes: 2000,
      batchBytes: 500,
    });
    const result = await producer.transaction(async (transaction) => {
      for (const value of numbered(2000)) {
        if (value === '1000') {
          t.true(
            (await client.findOffset('output', 0, 'end', { isolation: 'read_uncommitted' })) > 800,
          );
          t.is(await client.findOffset('output', 0, 'end'), 0);
          cluster.leaderOf('output').crash();
        }
        if (!transaction.write({ value })) await transaction.ready();
      }
      return 'done';
    });
    t.is(result, 'done');
    t.deepEqual(await readValues(client, 'output'), numbered(2000));
  },
);

clientTest(
  'records of a partition that was revoked between two polls abort their transaction',
  { partitions: 2, records: 5 },
  async (t, client, cluster) => {
    await using producer = await client.producer('output', job);
    await using consumer = client.consumer(member);
    await pollFor(consumer, 10);
    await using other = cluster.client().consumer(member);
    await Promise.all([other.poll(), consumer.poll({ timeoutMs: 2000 })]);
    await t.throwsAsync(
      producer.transaction((transaction) => transaction.send({}), { consumer }),
      { code: 'STALE_MEMBER_EPOCH' },
    );
    t.deepEqual(valuesOf(await consumer.poll()), numbered(5));
  },
);

clientTest(
  'a signal and the timeout abort a transaction, and the producer goes on',
  {},
  async (t, client, cluster) => {
    const heard = [];
    const interceptors = [
      {
        onAcknowledgement: ({ value }, error, position) =>
          heard.push([value, error?.code ?? position.offset]),
      },
    ];
    await using producer = await client.producer('output', {
      ...job,
      interceptors,
      transactionTimeoutMs: 1000,
    });
    const stop = new AbortController();
    const hanging = (transaction) =>
      new Promise(() => (transaction.write({ value: 'cancelled' }), stop.abort()));
    t.like(await t.throwsAsync(producer.transaction(hanging, { signal: stop.signal })), {
      code: 'CANCELLED',
      outcome: 'failed',
    });
    const slow = async (transaction) => {
      transaction.write({ value: 'late' });
      await transaction.flush();
      await cluster.sleep(5000);
    };
    t.like(await t.throwsAsync(producer.transaction(slow)), {
      code: 'TRANSACTION_ABORTED',
      outcome: 'failed',
    });
    await producer.transaction((transaction) => transaction.send({ value: 'good' }));
    t.deepEqual(await readValues(client, 'output'), ['good']);
    t.deepEqual(heard, [
      ['cancelled', 'TRANSACTION_ABORTED'],
      ['late', 0],
      ['good', 2],
    ]);
  },
);

clientTest('misuse is refused by name', {}, async (t, client) => {
  await using producer = await client.producer('output', job);
  const wrongState = { code: 'INVALID_TRANSACTION_STATE' };
  await t.throwsAsync(producer.send({}), wrongState);
  await t.throwsAsync(
    producer.transaction(() => producer.transaction(() => {})),
    wrongState,
  );
  const ended = await producer.transaction((transaction) => transaction);
  t.throws(() => ended.send({}), wrongState);
  const consumer = client.consumer({ group: 'group', topics: ['input'] });
  await t.throwsAsync(
    producer.transaction(() => {}, { consumer }),
    { message: /autoCommit: false/ },
  );
  await t.throwsAsync(
    (await client.producer()).transaction(() => {}),
    { message: /transactionalId/ },
  );
  await t.throwsAsync(client.producer({ ...job, transactionTimeoutMs: 2 ** 30 }), {
    code: 'INVALID_TRANSACTION_TIMEOUT',
  });
});

clientTest(
  'an operator finds the transaction that blocks readers, and aborts it',
  {},
  async (t, client) => {
    await client.append('output', 0, [{ value: 'before' }]);
    await using producer = await client.producer('output', job);
    const blocking = async (transaction) => {
      transaction.write({ value: 'open' });
      await transaction.flush();
      await client.append('output', 0, [{ value: 'after' }]);
      t.like(await client.listTransactions(), [{ ...job, state: 'Ongoing' }]);
      t.like(await client.describeTransaction('job'), {
        partitions: [{ topic: 'output', partition: 0 }],
      });
      const found = await client.findBlockingTransactions('output');
      t.like(found, [{ ...job, partition: 0, startOffset: 1 }]);
      t.true(await client.abortTransaction(found[0]));
    };
    await t.throwsAsync(producer.transaction(blocking), { code: 'TRANSACTION_ABORTED' });
    t.false(await client.abortTransaction('job'));
    t.deepEqual(await client.findBlockingTransactions('output'), []);
    t.deepEqual(await readValues(client, 'output'), ['before', 'after']);
    t.deepEqual(await readValues(client, 'output', 0, { isolation: 'read_uncommitted' }), [
      'before',
      'open',
      'after',
    ]);
    const markers = [];
    for await (const batch of client.readBatches('output', 0, { until: 'end' }))
      markers.push(isMarker(batch));
    t.deepEqual(markers, [false, false, false, true]);
  },
);

clientTest(
  'after an abort, the same records cannot be committed without a new poll',
  { records: 5 },
  async (t, client) => {
    await using producer = await client.producer('output', job);
    await using consumer = client.consumer(member);
    const copy = (transaction) => transaction.send({ value: 'copy' });
    await consumer.poll();
    await t.throwsAsync(
      producer.transaction(() => Promise.reject(new Error('Once.')), { consumer }),
    );
    await t.throwsAsync(producer.transaction(copy, { consumer }), { message: /Poll it again/ });
    await consumer.poll();
    await producer.transaction(copy, { consumer });
    t.deepEqual([await readValues(client, 'output'), await offsetsOf(client)], [['copy'], [5]]);
  },
);

for (const [whose, otherId] of [
  ['its producer', undefined],
  ['another producer', 'other'],
])
  clientTest(
    `a transaction of ${whose} that overlaps a commit makes the consumer repeat and skip nothing`,
    { records: 15 },
    async (t, other, cluster) => {
      let answer;
      const client = tamperedClient(cluster, (method, listener) =>
        method === 'Transact' && !answer
          ? {
              ...listener,
              message: (bytes) => (answer = () => listener.message(bytes)),
              closed() {},
            }
          : undefined,
      );
      const producer = await client.producer('output', job);
      const second = otherId
        ? await client.producer('output', { transactionalId: otherId })
        : producer;
      await using consumer = client.consumer(member);
      const copy = async (through) => {
        const records = await consumer.poll();
        const write = (transaction) => records.forEach(({ value }) => transaction.write({ value }));
        await through.transaction(write, { consumer });
      };
      const committing = copy(producer);
      await cluster.until('it has committed', () => answer);
      await t.throwsAsync(copy(second), { code: 'INVALID_TRANSACTION_STATE' });
      answer();
      await committing;
      await t.throwsAsync(copy(producer), { message: /one transaction at a time/ });
      t.deepEqual([await readValues(other, 'output'), await offsetsOf(other)], [numbered(5), [5]]);
    },
  );

clientTest(
  'of two transactions at work on one consumer, neither commits the other’s input',
  { records: 10 },
  async (t, client, cluster) => {
    const producer = await client.producer('output', job);
    const second = await client.producer('output', { transactionalId: 'other' });
    await using consumer = client.consumer(member);
    await consumer.poll();
    const slow = producer.transaction(() => cluster.sleep(1000), { consumer });
    await consumer.poll();
    for (const running of [second.transaction(() => {}, { consumer }), slow])
      await t.throwsAsync(running, { message: /one transaction at a time/ });
    t.deepEqual(await offsetsOf(client), []);
  },
);

clientTest(
  'an abort hands out again what a seek went back to',
  { records: 20 },
  async (t, client) => {
    await client.seekGroup('group', { topic: 'input', to: 10 });
    await using producer = await client.producer('output', job);
    await using consumer = client.consumer(member);
    await consumer.seek((await consumer.poll())[0], 2);
    await consumer.poll();
    await t.throwsAsync(
      producer.transaction(() => Promise.reject(new Error('Once.')), { consumer }),
    );
    t.like((await consumer.poll())[0], { offset: 2 });
  },
);
