import test from 'ava';
import fc from 'fast-check';
import { unwrap } from '../../../../src/model/errors.ts';
import { clientTest } from '../../../support/client-scenario.ts';
import { consoleOf } from '../../../support/console-calls.ts';
import { startProducer, transactionScenario } from '../../../support/transaction-rig.ts';

const textOf = (shown) => shown && String(Buffer.from(shown.base64, 'base64'));
const plain = { isBackward: false, filter: '', isRaw: false };

async function pagesOf(ask, query) {
  const pages = [];
  for (let { ranges, sinceMs } = query; ranges.length > 0; sinceMs = undefined) {
    const { records, partitions } = await ask('records', { ...plain, ...query, ranges, sinceMs });
    pages.push(records);
    ranges = partitions
      .filter(({ left }) => left.from < left.to)
      .map(({ partition, left }) => ({ partition, ...left }));
  }
  return pages;
}

clientTest(
  'paging either way gives each matching record once, in order of time',
  { partitions: 3 },
  async (t, client, cluster) => {
    const batch = fc.record({
      partition: fc.nat(2),
      count: fc.integer({ min: 1, max: 70 }),
      bytes: fc.constantFrom(0, 0, 10, 3000),
    });
    const written = [];
    const ends = [0, 0, 0];
    for (const { partition, count, bytes } of fc.sample(batch, { seed: 1, numRuns: 40 })) {
      const records = Array.from({ length: count }, (_, at) => ({
        key: `Key-${written.length + at}`,
        value: 'x'.repeat(bytes),
        timestampMs: written.length + at,
      }));
      await client.append('input', partition, records);
      written.push(
        ...records.map((record) => ({ ...record, partition, offset: ends[partition]++ })),
      );
    }
    await client.trimTopic('input', { partition: 1, before: 7 });

    const query = fc.record({
      isBackward: fc.boolean(),
      filter: fc.constantFrom('', '', 'kEY-7', 'xxx', 'nowhere'),
      from: fc.nat(200),
      to: fc.option(fc.nat(900), { nil: undefined }),
      partitions: fc.subarray([0, 1, 2], { minLength: 1 }),
    });
    const ask = consoleOf(cluster, cluster.node(1));
    // By this clock, every search is out of time at once.
    let hastyMs = 0;
    const hasty = {
      defer: (run) => cluster.scheduler.clock().defer(run),
      monotonicMs: () => (hastyMs += 1000),
    };
    const askInHaste = consoleOf(cluster, cluster.node(1), hasty);
    for (const { partitions, from, to, ...search } of fc.sample(query, { seed: 2, numRuns: 20 })) {
      const ranges = partitions.map((partition) => ({ partition, from, to }));
      const pages = await pagesOf(ask, { topic: 'input', ranges, ...search });
      const expected = written
        .filter(
          ({ partition, offset }) =>
            partitions.includes(partition) && (partition !== 1 || offset >= 7),
        )
        .filter(({ offset }) => offset >= from && offset < (to ?? Infinity))
        .filter(({ key, value }) =>
          `${key} ${value}`.toLowerCase().includes(search.filter.toLowerCase()),
        )
        .map(({ key }) => key);
      t.deepEqual(
        pages.flat().map(({ key }) => textOf(key)),
        search.isBackward ? expected.reverse() : expected,
      );
      const hurried = (await pagesOf(askInHaste, { topic: 'input', ranges, ...search })).flat();
      const inOrder = (records) =>
        search.filter ? records.toSorted((a, b) => a.timestampMs - b.timestampMs) : records;
      t.deepEqual(inOrder(hurried), inOrder(pages.flat()));
      t.true(pages.every(({ length }) => length <= 50));
    }

    const everywhere = [0, 1, 2].map((partition) => ({ partition }));
    const [[first]] = await pagesOf(ask, { topic: 'input', ranges: everywhere, sinceMs: 1000 });
    t.is(textOf(first.key), 'Key-1000');
  },
);

clientTest('a huge record is cut, and says how large it is', {}, async (t, client, cluster) => {
  const headers = Array.from({ length: 150 }, () => ({
    key: 'h'.repeat(1100),
    value: 'v'.repeat(1100),
  }));
  await client.append('input', 0, [
    { key: Buffer.alloc(100_000), value: Buffer.alloc(500_000, 255), headers },
  ]);
  const ask = consoleOf(cluster, cluster.node(1));
  const listed = await ask('records', { ...plain, topic: 'input', ranges: [{ partition: 0 }] });
  t.like(listed.records[0], {
    key: { length: 100_000 },
    value: { length: 500_000 },
    headerCount: 150,
  });
  t.true(JSON.stringify(listed).length < 2000);

  const whole = await ask('record', { topic: 'input', partition: 0, offset: 0 });
  t.deepEqual(Buffer.from(whole.value.base64, 'base64'), Buffer.alloc(65_536, 255));
  t.is(whole.headers.length, 100);
  await t.throwsAsync(ask('record', { topic: 'input', partition: 0, offset: 1 }), {
    code: 'OFFSET_OUT_OF_RANGE',
  });
});

test('each record’s fate is told, behind an open transaction too, and by a new leader', (t) =>
  transactionScenario(t, {}, async ({ cluster, job, coordinator, a }) => {
    const other = await startProducer(coordinator, { transactionalId: 'other' });
    const run = async (producer, value, commit) => {
      unwrap(await producer.write(a, value));
      unwrap(await producer.end(commit));
      await cluster.sleep(500);
    };
    await run(job, 'dropped', false);
    await run(job, 'kept', true);
    unwrap(await job.write(a, 'pending'));
    await run(other, 'dropped later', false);
    await run(other, 'kept later', true);

    const ask = consoleOf(cluster, coordinator);
    const story = async (search) =>
      (await pagesOf(ask, { topic: 'a', ranges: [{ partition: 0 }], ...search }))
        .flat()
        .map(({ marker, fate, value }) => marker ?? `${textOf(value)}: ${fate}`);
    const all = [
      'dropped: aborted',
      'abort',
      'kept: committed',
      'commit',
      'pending: open',
      'dropped later: aborted',
      'abort',
      'kept later: committed',
      'commit',
    ];
    t.deepEqual(await story({ isRaw: true }), all);
    t.deepEqual(await story({}), ['kept: committed']);

    const { blockages, rows } = await ask('transactions', {
      filter: '',
      onlyOpen: false,
      page: 0,
      blockagePage: 0,
    });
    t.like(blockages.rows, [
      { topic: 'a', firstOffset: 4, heldOffsets: 5, owner: { transactionalId: 'job' } },
    ]);
    t.like(rows, [
      { transactionalId: 'job', holdsReaders: true },
      { transactionalId: 'other', holdsReaders: false },
    ]);

    await a.leader.stop();
    t.deepEqual(await story({ isRaw: true, isBackward: true }), all.toReversed());
  }));

clientTest('reading counts against the caller’s quota', {}, async (t, client, cluster) => {
  await client.append('input', 0, [{ value: 'x'.repeat(60_000) }]);
  await client.access.setQuota({ user: '' }, { consumer_byte_rate: 1000 });
  const ask = consoleOf(cluster, cluster.node(1));
  const one = () => ask('record', { topic: 'input', partition: 0, offset: 0 });
  const page = () => ask('records', { ...plain, topic: 'input', ranges: [{ partition: 0 }] });
  t.like(await one(), { offset: 0 });
  for (const read of [one, page]) await t.throwsAsync(read(), { code: 'QUOTA_EXCEEDED' });
  await cluster.sleep(60_000);
  t.like(await page(), { records: [{ offset: 0 }] });
});
