/** The client under faults, on the simulator. */
import test from 'ava';
import { decode } from '../../src/api/grpc/contract.ts';
import { Client } from '../../src/client/index.ts';
import { losingReplies, tamperedClient } from '../support/client-tampering.ts';
import { numbered, readValues } from '../support/reading.ts';
import { scenario } from '../support/scenario.ts';

for (const fault of ['crash', 'pause']) {
  test.serial(`a leader’s ${fault} in mid-stream loses and repeats nothing`, (t) =>
    scenario(t, {}, async (cluster) => {
      const client = cluster.client();
      await client.createTopic('topic');
      const values = numbered(3000);
      const reading = readValues(client, 'topic', 0, { until: values.length });
      const producer = await client.producer('topic', { batchBytes: 500, bufferBytes: 5000 });
      for (const value of values) {
        if (value === '1500') cluster.leaderOf('topic')[fault]();
        if (!producer.write({ value })) await producer.ready();
      }
      await producer.close();
      t.deepEqual(await reading, values);
      t.is(await client.findOffset('topic', 0, 'end'), values.length);
    }),
  );
}

test.serial('lost requests and replies lose and repeat nothing', (t) =>
  scenario(t, {}, async (cluster) => {
    await cluster.client().createTopic('topic');
    const host = cluster.clientHost();
    const client = new Client(host);
    const producer = await client.producer('topic', { batchBytes: 200 });
    host.transport.lossChance = 0.05;
    const values = numbered(2000);
    const sent = await Promise.all(values.map((value) => producer.send({ value })));
    t.deepEqual(
      sent.map(({ offset }) => String(offset)),
      values,
    );
    t.deepEqual(await readValues(client, 'topic'), values);
  }),
);

test.serial('five batches of a partition are in flight, and no more', (t) =>
  scenario(t, {}, async (cluster) => {
    await cluster.client().createTopic('topic');
    const { transport, ...host } = cluster.clientHost();
    let inFlight = 0;
    let most = 0;
    const call = (address, method, listener, timeoutMs) => {
      if (method !== 'ProduceStream') return transport.call(address, method, listener, timeoutMs);
      const message = (bytes) => {
        inFlight -= decode(method, 'response', bytes).results.length;
        listener.message(bytes);
      };
      const inner = transport.call(address, method, { ...listener, message });
      const send = (bytes) => {
        most = Math.max(most, (inFlight += decode(method, 'request', bytes).batches.length));
        inner.send(bytes);
      };
      return { ...inner, send };
    };
    const client = new Client({ ...host, transport: { call, close() {} } });
    const producer = await client.producer('topic', { batchBytes: 0 });
    for (const value of numbered(50)) producer.write({ value });
    await producer.close();
    t.is(most, 5);
  }),
);

for (const position of [0, 2]) {
  test.serial(`nothing lands behind failed record ${position} until the producer is resumed`, (t) =>
    scenario(t, {}, async (cluster) => {
      const client = cluster.client();
      await client.createTopic('topic', { settings: { 'max.message.bytes': 1000 } });
      const outcomes = [];
      const onOutcome = ({ recordNumbers, error }) =>
        outcomes.push([recordNumbers, error?.outcome]);
      const producer = await client.producer('topic', { batchBytes: 0, onOutcome });
      const values = numbered(10).with(position, 'x'.repeat(2000));
      for (const value of values) producer.write({ value });
      await t.throwsAsync(producer.flush(), { code: 'RECORD_TOO_LARGE' });
      const expected = values.map((_, index) => [[index], index < position ? undefined : 'failed']);
      t.deepEqual(outcomes, expected);
      await t.throwsAsync(producer.send({ value: 'early' }), { message: /earlier record failed/ });

      await producer.resume();
      t.deepEqual(await producer.send({ value: 'next' }), {
        topic: 'topic',
        partition: 0,
        offset: position,
      });
      t.deepEqual(await readValues(client, 'topic'), [...numbered(position), 'next']);
    }),
  );
}

test.serial('a write whose reply is lost is not repeated, unless it is idempotent', (t) =>
  scenario(t, {}, async (cluster) => {
    let losses = 0;
    const client = tamperedClient(cluster, (method, listener) =>
      /^(Produce|Create)/.test(method) && losses-- > 0 ? losingReplies(listener) : undefined,
    );
    const inDoubt = async (attempt) => {
      losses = 1;
      t.like(await t.throwsAsync(attempt), { code: 'UNAVAILABLE', outcome: 'unknown' });
    };
    await inDoubt(() => client.createTopic('topic'));
    await inDoubt(() => client.append('topic', 0, [{ value: 'a' }]));
    const plain = await client.producer('topic', { acks: 'leader' });
    await inDoubt(() => plain.send({ value: 'b' }));
    losses = 1;
    t.like(await (await client.producer('topic')).send({ value: 'c' }), { offset: 2 });
    t.deepEqual(await readValues(client, 'topic'), ['a', 'b', 'c']);
  }),
);

test.serial('a refused retry does not turn “may have happened” into “surely failed”', (t) =>
  scenario(t, {}, async (cluster) => {
    let calls = 0;
    const client = tamperedClient(cluster, (method, listener) => {
      if (method !== 'ProduceStream' || calls++ > 0) return undefined;
      const { closed } = losingReplies(listener);
      return {
        message: () => void cluster.client().deleteTopic('topic').then(closed),
        closed() {},
      };
    });
    await client.createTopic('topic');
    const producer = await client.producer('topic');
    const error = await t.throwsAsync(producer.send({ value: 'a' }));
    t.like(error, { code: 'UNKNOWN_TOPIC', outcome: 'unknown' });
  }),
);

test.serial('with every node dead, writes surely fail and a reader gives up', (t) =>
  scenario(t, {}, async (cluster) => {
    const client = cluster.client({ timeoutMs: 3000 });
    await client.createTopic('topic');
    await readValues(client, 'topic');
    const producer = await client.producer('topic', { deliveryTimeoutMs: 3000 });
    for (const node of cluster.nodes) node.crash();
    const refusal = { code: 'UNAVAILABLE', outcome: 'failed' };
    t.like(await t.throwsAsync(producer.send({})), refusal);
    t.like(await t.throwsAsync(client.append('topic', 0, [{}])), refusal);
    t.like(await t.throwsAsync(readValues(client, 'topic')), refusal);
  }),
);

test.serial(
  'closing the client settles every record: in flight as unknown, the rest as failed',
  (t) =>
    scenario(t, {}, async (cluster) => {
      const client = cluster.client();
      await client.createTopic('topic');
      const outcomes = [];
      const onOutcome = ({ error }) => outcomes.push(error?.outcome);
      const producer = await client.producer('topic', { batchBytes: 0, onOutcome });
      cluster.leaderOf('topic').pause();
      for (const value of numbered(3)) producer.write({ value });
      await cluster.sleep(50);
      await client.close();
      t.deepEqual(outcomes, ['unknown', 'failed', 'failed']);
      await t.throwsAsync(producer.send({}), { message: /closed/ });
    }),
);

test.serial(
  'an idle reader outlasts its timeout, and does not wander into a topic of the same name',
  (t) =>
    scenario(t, {}, async (cluster) => {
      const client = cluster.client({ timeoutMs: 1000 });
      const admin = cluster.client();
      await admin.createTopic('topic');
      const reader = client.read('topic', 0);
      const batches = reader[Symbol.asyncIterator]();
      const first = batches.next();
      await cluster.sleep(20_000);
      await admin.append('topic', 0, [{ value: 'old' }]);
      t.is(String((await first).value[0].value), 'old');
      await batches.return();

      await admin.deleteTopic('topic');
      await admin.createTopic('topic');
      await admin.append('topic', 0, [{ value: 'new' }, { value: 'newer' }]);
      await t.throwsAsync(reader[Symbol.asyncIterator]().next(), { code: 'UNKNOWN_TOPIC' });
    }),
);
