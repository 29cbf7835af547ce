/** One consumer: what it hands out, and what it commits. */
import { BadRecordError, json, OffsetGapError } from '../../src/client/index.ts';
import { clientTest, offsetsOf, pollFor, valuesOf } from '../support/client-scenario.ts';
import { numbered } from '../support/reading.ts';

const member = { group: 'group', topics: ['input'] };
const first = { topic: 'input', partition: 0 };

clientTest(
  'it gives every record in order, through a small prefetch, at most maxPollRecords at once',
  { partitions: 2, records: 200 },
  async (t, client) => {
    await using consumer = client.consumer({ ...member, maxPollRecords: 7, prefetchBytes: 500 });
    const records = [];
    for await (const batch of consumer.batches()) {
      t.true(batch.length <= 7);
      if (records.push(...batch) === 400) break;
    }
    for (const each of [0, 1])
      t.deepEqual(valuesOf(records.filter(({ partition }) => partition === each)), numbered(200));
    t.deepEqual(await consumer.commit().then(() => consumer.poll({ timeoutMs: 100 })), []);
  },
);

clientTest(
  'auto-commit never passes the record that is being worked on',
  { records: 10 },
  async (t, client, cluster) => {
    const consumer = client.consumer(member);
    const work = async () => {
      for await (const { offset } of consumer) {
        if (offset < 4) continue;
        await cluster.sleep(6000);
        t.deepEqual(await offsetsOf(client), [4]);
        throw new Error('The work failed.');
      }
    };
    await t.throwsAsync(work, { message: 'The work failed.' });
    t.like((await consumer.poll())[0], { offset: 4 }, 'it comes again');
    await consumer.close();
    t.deepEqual(await offsetsOf(client), [4]);
  },
);

clientTest(
  'a signal ends the loop, and close then commits all of it',
  { records: 10 },
  async (t, client) => {
    const stop = new AbortController();
    const consumer = client.consumer({ ...member, signal: stop.signal });
    for await (const { offset } of consumer) if (offset === 6) stop.abort();
    await consumer.close();
    t.deepEqual(await offsetsOf(client), [7]);
    t.like(await client.describeGroup('group'), {
      members: [],
      partitions: [{ committedOffset: 7, endOffset: 10, lag: 3 }],
    });
  },
);

clientTest(
  'manual commits keep their order, awaited or not, and go back after a seek',
  { records: 30 },
  async (t, client) => {
    await using consumer = client.consumer({ ...member, autoCommit: false, maxPollRecords: 10 });
    await consumer.poll();
    void consumer.commit([{ ...first, offset: 3, metadata: 'note' }]);
    await consumer.poll();
    await consumer.commit();
    t.deepEqual(await offsetsOf(client), [20]);
    await consumer.seek(first, 5);
    await consumer.commit();
    t.deepEqual(await offsetsOf(client), [5]);
    await t.throwsAsync(consumer.commit([{ ...first, partition: 9, offset: 1 }]), {
      code: 'STALE_MEMBER_EPOCH',
    });
  },
);

clientTest(
  'after a seek nothing from before it comes, however seeks and records cross',
  { records: 100 },
  async (t, client, cluster) => {
    await using consumer = client.consumer({
      topics: ['input'],
      maxPollRecords: 3,
      prefetchBytes: 400,
    });
    for (let round = 0; round < 100; round++) {
      const offset = Math.floor(cluster.random.fraction() * 70);
      if (round % 3 === 0) await consumer.seek(first, 99 - offset);
      await consumer.seek(first, offset);
      const records = await pollFor(consumer, 1 + (round % 25));
      t.deepEqual(valuesOf(records), numbered(100).slice(offset, offset + records.length));
    }
  },
);

clientTest('it seeks by time and to either end', {}, async (t, client) => {
  await client.append(
    'input',
    0,
    numbered(3).map((value) => ({ value, timestampMs: 100 * Number(value) })),
  );
  await using consumer = client.consumer(member);
  for (const [to, values] of [
    [new Date(50), ['1', '2']],
    ['end', []],
    ['start', numbered(3)],
  ]) {
    await consumer.seek(first, to);
    t.deepEqual(valuesOf(await consumer.poll({ timeoutMs: 500 })), values);
  }
});

clientTest(
  'a paused partition gives nothing, starves no other, and resumes where it was',
  { partitions: 2, records: 100 },
  async (t, client) => {
    await using consumer = client.consumer({ ...member, maxPollRecords: 1, prefetchBytes: 400 });
    const [paused] = await consumer.poll();
    consumer.pause([paused]);
    t.true((await pollFor(consumer, 100)).every(({ partition }) => partition !== paused.partition));
    t.deepEqual(await consumer.poll({ timeoutMs: 3000 }), []);
    consumer.resume();
    t.deepEqual(valuesOf(await pollFor(consumer, 99)), numbered(100).slice(1));
  },
);

clientTest(
  'assigned by hand, it joins no group but keeps its offsets there',
  { partitions: 3, records: 10 },
  async (t, client) => {
    const options = { group: 'group', partitions: [{ ...first, partition: 1 }], maxPollRecords: 4 };
    const earlier = client.consumer(options);
    await earlier.poll();
    await earlier.commit();
    t.like(await client.describeGroup('group'), { members: [] });
    await earlier.close();
    await using later = client.consumer({
      ...options,
      partitions: [...options.partitions, { ...first, from: 8 }],
    });
    const positions = (await pollFor(later, 8)).map(
      ({ partition, offset }) => `${partition}:${offset}`,
    );
    t.deepEqual(positions.toSorted(), ['0:8', '0:9', '1:4', '1:5', '1:6', '1:7', '1:8', '1:9']);
  },
);

clientTest(
  'a group that starts from the end stores where that was',
  { records: 10 },
  async (t, client) => {
    await using consumer = client.consumer({ ...member, from: 'end' });
    t.deepEqual(await consumer.poll({ timeoutMs: 2000 }), []);
    t.deepEqual(await offsetsOf(client), [10]);
  },
);

clientTest(
  'a record that cannot be deserialized is reported until it is skipped',
  {},
  async (t, client) => {
    await client.append(
      'input',
      0,
      ['1', '{', Buffer.of(34, 255, 34), null, '5'].map((value) => ({ value })),
    );
    const options = { ...member, deserializers: { value: json() } };
    const strict = client.consumer(options);
    t.like(await strict.poll(), [{ value: 1 }]);
    await t.throwsAsync(strict.poll(), { instanceOf: BadRecordError });
    const error = await t.throwsAsync(strict.poll(), {
      message: /offset 1 in partition 0 of "input"/,
    });
    t.like(error, { ...first, offset: 1, record: { value: Buffer.from('{') } });
    await strict.seek(error, error.offset + 1);
    await t.throwsAsync(strict.poll(), { message: /offset 2 .* not UTF-8/ });
    await strict.close();

    const skipped = [];
    await using lenient = client.consumer({
      ...options,
      onBadRecord: ({ offset }) => skipped.push(offset),
    });
    t.deepEqual(
      (await lenient.poll()).map(({ value }) => value),
      [null, 5],
    );
    t.deepEqual(skipped, [2]);
  },
);

clientTest(
  'a committed offset that a trim has passed is reported, not jumped over',
  { records: 30 },
  async (t, client) => {
    await client.seekGroup('group', { topic: 'input', to: 5 });
    t.deepEqual(await client.trimTopic('input', { before: 25 }), [{ ...first, offset: 25 }]);
    const strict = client.consumer(member);
    t.like(await t.throwsAsync(strict.poll(), { instanceOf: OffsetGapError }), {
      offset: 5,
      startOffset: 25,
    });
    await t.throwsAsync(strict.poll(), { code: 'OFFSET_OUT_OF_RANGE' });
    await strict.close();

    const gaps = [];
    await using lenient = client.consumer({
      ...member,
      onOffsetGap: ({ offset }) => gaps.push(offset),
    });
    t.deepEqual(valuesOf(await lenient.poll()), numbered(30).slice(25));
    t.deepEqual(gaps, [5]);
  },
);

clientTest(
  'it reads a compacted topic, whose offsets skip, to its end',
  { settings: { 'log.cleaner.backoff.ms': '100' } },
  async (t, client, cluster) => {
    const settings = {
      'cleanup.policy': 'compact',
      'segment.ms': 100,
      'min.cleanable.dirty.ratio': 0,
    };
    await client.createTopic('table', { settings });
    for (const keys of ['aa', 'abcb', 'cc', 'cd', 'e']) {
      await client.append(
        'table',
        0,
        keys.split('').map((key) => ({ key, value: key })),
      );
      await cluster.sleep(2000);
    }
    await using consumer = client.consumer({ group: 'group', topics: ['table'] });
    t.deepEqual(
      (await pollFor(consumer, 5)).map(({ value, offset }) => `${value}${offset}`),
      ['a2', 'b5', 'c8', 'd9', 'e10'],
    );
  },
);

clientTest('bad options and subscriptions are refused by name', {}, async (t, client) => {
  const partitions = [first];
  for (const options of [
    {},
    { topics: 'input' },
    { ...member, partitions },
    { ...member, maxPollRecords: 0 },
    { ...member, assignor: 'best' },
  ]) {
    t.throws(() => client.consumer(options), { code: 'INVALID_REQUEST' });
  }
  const refusals = [
    ['UNKNOWN_TOPIC', { ...member, topics: ['missing'] }],
    ['UNKNOWN_PARTITION', { partitions: [{ ...first, partition: 5 }] }],
    ['INVALID_PATTERN', { group: 'group', pattern: '(' }],
    ['INVALID_SESSION_TIMEOUT', { ...member, sessionTimeoutMs: 1 }],
  ];
  for (const [code, options] of refusals)
    await t.throwsAsync(client.consumer(options).poll(), { code });
  await t.throwsAsync(client.consumer({ topics: ['input'] }).commit(), {
    code: 'INVALID_GROUP_ID',
  });
});

clientTest(
  'a seek does not finish the records that are being worked on',
  { records: 30 },
  async (t, client, cluster) => {
    await using consumer = client.consumer({ ...member, maxPollRecords: 10 });
    for await (const _ of consumer.batches()) {
      await consumer.seek(first, 25);
      await cluster.sleep(6000);
      t.deepEqual(await offsetsOf(client), [0]);
      break;
    }
    t.like((await consumer.poll())[0], { offset: 25 });
  },
);

clientTest(
  'a commit in onRevoked, at close, does not pass the record whose work threw',
  { records: 10 },
  async (t, client) => {
    const work = async () => {
      await using consumer = client.consumer({
        ...member,
        autoCommit: false,
        onRevoked: () => consumer.commit(),
      });
      for await (const { offset } of consumer) if (offset === 4) throw new Error('It failed.');
    };
    await t.throwsAsync(work, { message: 'It failed.' });
    t.deepEqual(await offsetsOf(client), [4]);
  },
);

clientTest('a record with no timestamp, as Kafka allows, can be copied', {}, async (t, client) => {
  await client.append('input', 0, [{ timestampMs: -1 }]);
  await using consumer = client.consumer(member);
  t.like(await consumer.poll(), [{ timestampMs: -1 }]);
  await t.throwsAsync(client.append('input', 0, [{ timestampMs: -2 }]), {
    code: 'INVALID_REQUEST',
  });
});
