import { json } from '../../src/client/index.ts';
import { clientTest, pollFor, valuesOf } from '../support/client-scenario.ts';
import { clientProcess } from '../support/client-tampering.ts';
import { numbered, readValues } from '../support/reading.ts';

/** Writes the running count of each partition's records, which is right only if each counts once. */
function startCounter(cluster, options = {}) {
  const { client, clock, transport } = clientProcess(cluster);
  const stop = new AbortController();
  const counter = { clock, transport, stop, handled: 0 };
  counter.running = client.process({
    group: 'counter',
    topics: ['input'],
    changelog: 'counts',
    maxPollRecords: 7,
    sessionTimeoutMs: 3000,
    processingTimeoutMs: 5000,
    serializers: { value: json() },
    signal: stop.signal,
    async each({ partition, offset }, { state, send }) {
      const count = state.get('count') ?? 0;
      state.set('count', count + 1);
      await send({ topic: 'output', value: [partition, offset, count] });
      await new Promise((resolve) => clock.setTimeout(resolve, 20));
      counter.handled++;
    },
    ...options,
  });
  return counter;
}

const expected = (partitions, records) =>
  numbered(partitions)
    .flatMap((partition) => numbered(records).map((count) => `[${partition},${count},${count}]`))
    .toSorted();

for (const seed of [1, 2, 3]) {
  clientTest(
    `state and output stay exact while workers and nodes die and freeze (seed ${seed})`,
    { seed, voters: 3, partitions: 3, records: 100 },
    async (t, client, cluster) => {
      const start = async () => {
        const counter = startCounter(cluster);
        await cluster.until('it works', () => counter.handled > 10 + seed);
        counter.transport.lossChance = 0.02;
        return counter;
      };
      (await start()).clock.kill();
      const frozen = await start();
      frozen.clock.pause();
      const last = await start();
      cluster.node(seed).crash();
      frozen.clock.resume();
      await pollFor(client.consumer({ topics: ['output'] }), 300);
      for (const { stop, running } of [frozen, last]) await (stop.abort(), running);
      t.deepEqual((await readValues(client, 'output')).toSorted(), expected(3, 100));
    },
  );
}

clientTest(
  'restoring waits for a predecessor’s open transaction, and takes what lies behind it',
  { records: 1 },
  async (t, client, cluster) => {
    await client.createTopic('counts', { settings: { 'cleanup.policy': 'compact' } });
    const predecessor = await client.producer('counts', {
      transactionalId: 'old',
      transactionTimeoutMs: 8000,
    });
    await new Promise((open) => {
      void predecessor.transaction(async (transaction) => {
        transaction.write({ key: 'input/count', value: '999' });
        await transaction.flush();
        await new Promise(open);
      });
    });
    await client.append('counts', 0, [
      { key: 'input/count', value: '41' },
      { key: 'other/count', value: '7' },
    ]);
    startCounter(cluster, { processingTimeoutMs: 2000 });
    t.deepEqual(valuesOf(await pollFor(client.consumer({ topics: ['output'] }), 1)), ['[0,0,41]']);
  },
);

clientTest(
  'a deleted key stays deleted, and an error of the job’s own ends it with nothing half done',
  { records: 4 },
  async (t, client, cluster) => {
    const each = async ({ offset }, { state, send }) => {
      await send({ topic: 'output', value: state.get('key') ?? 'none' });
      if (offset === 1) state.delete('key');
      else state.set('key', offset);
    };
    const failing = (record, context) =>
      each(record, context).then(() => record.offset === 2 && Promise.reject(new Error('A bug.')));
    await t.throwsAsync(startCounter(cluster, { maxPollRecords: 1, each: failing }).running, {
      message: 'A bug.',
    });
    startCounter(cluster, { each });
    t.deepEqual(valuesOf(await pollFor(client.consumer({ topics: ['output'] }), 4)), [
      '"none"',
      '0',
      '"none"',
      '2',
    ]);
  },
);

clientTest(
  'state needs a changelog, and one that retention cannot touch',
  { records: 1 },
  async (t, _, cluster) => {
    await t.throwsAsync(startCounter(cluster, { changelog: undefined }).running, {
      message: /needs a changelog/,
    });
    await t.throwsAsync(startCounter(cluster, { changelog: 'output' }).running, {
      code: 'POLICY_VIOLATION',
    });
  },
);

clientTest(
  'the changelog grows when the worker gets a higher partition',
  { records: 1 },
  async (t, client, cluster) => {
    const { running } = startCounter(cluster);
    const output = client.consumer({ topics: ['output'] });
    await pollFor(output, 1);
    await client.addPartitions('input', 2);
    await client.append('input', 1, [{}]);
    t.deepEqual(valuesOf(await Promise.race([pollFor(output, 1), running])), ['[1,0,0]']);
  },
);

clientTest(
  'an idle job commits past markers and aborted records, so its lag ends',
  { records: 1 },
  async (t, client, cluster) => {
    const { running, stop } = startCounter(cluster);
    await pollFor(client.consumer({ topics: ['output'] }), 1);
    const producer = await client.producer('input', { transactionalId: 'upstream' });
    const failing = async (transaction) => {
      transaction.write({});
      await transaction.flush();
      throw new Error('It failed.');
    };
    await t.throwsAsync(producer.transaction(failing));
    await cluster.sleep(10_000);
    t.like(await client.describeGroup('counter'), { partitions: [{ committedOffset: 3, lag: 0 }] });
    stop.abort();
    await running;
  },
);

clientTest('a job ends without an error when its client closes', {}, async (t, client, cluster) => {
  const running = client.process({ group: 'group', topics: ['input'], each() {} });
  await cluster.sleep(3000);
  await client.close();
  await t.notThrowsAsync(running);
});
