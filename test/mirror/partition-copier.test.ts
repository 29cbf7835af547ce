import { setMaxListeners } from 'node:events';
import test from 'ava';
import { fillersBetween } from '../../src/mirror/copies.ts';
import { PartitionCopier } from '../../src/mirror/partition-copier.ts';
import { batchField, seal, stamp } from '../../src/model/batch-header.ts';
import { encodeBatch } from '../../src/model/records.ts';
import { scenario } from '../support/scenario.ts';

const asMirror = { 'mirror.source': 'topic,cluster' };

async function recordsOf(client, topic) {
  const all = [];
  for await (const records of client.read(topic, 0, { until: 'end' })) all.push(...records);
  return all;
}

function batchAt(offset, key, options) {
  const batch = encodeBatch(
    [{ key: Buffer.from(key), value: Buffer.from('v'), headers: [], timestampMs: 1 }],
    options,
  );
  stamp(batch, offset, 0);
  return batch;
}

const never = new AbortController().signal;
setMaxListeners(0, never);

const copierOf = (source, target, backlog = { bytes: 0, maxBytes: Infinity }, waits = () => {}) =>
  new PartitionCopier(source, target, 0, backlog, { copied() {}, missed() {}, waits });

async function twoTopics(cluster, settings = {}) {
  const client = cluster.client();
  const create = async (name, own) => ({
    client,
    ...(await client.createTopic(name, { settings: { ...settings, ...own } })),
  });
  return { client, source: await create('source'), target: await create('target', asMirror) };
}

test('a copier that is stopped while it compares two equal logs finds no difference', (t) =>
  scenario(t, { voters: 3 }, async (cluster) => {
    const { client, source, target } = await twoTopics(cluster);
    await (await client.producer('source')).send({ value: 'same' });
    await copierOf(source, target).copy('end', never);
    const stop = new AbortController();
    const slow = {
      findOffset: (...place) => client.findOffset(...place),
      async *read(...range) {
        await cluster.sleep(100);
        stop.abort();
        yield* client.read(...range);
      },
    };
    const copying = copierOf(source, { ...target, client: slow }).copy('end', stop.signal);
    await t.throwsAsync(copying, { code: 'CANCELLED' });
  }));

for (const seed of [1, 2, 3]) {
  test(`two copiers of one partition write it once, through power losses (seed ${seed})`, (t) =>
    scenario(t, { seed, voters: 3 }, async (cluster) => {
      const { client, source, target } = await twoTopics(cluster);
      const stop = new AbortController();
      const backlog = { bytes: 0, maxBytes: Infinity };
      const newCopier = () => copierOf(source, target, backlog);
      const copying = [newCopier(), newCopier()].map(async (copier) => {
        while (!stop.signal.aborted) {
          await copier
            .copy(undefined, stop.signal)
            .catch(({ code }) =>
              t.regex(code, /UNEXPECTED_OFFSET|CANCELLED|UNAVAILABLE|TIMED_OUT|NOT_/),
            );
        }
      });
      const producer = await client.producer('source', { transactionalId: 'writer' });
      for (let n = 0; n < 30; n++) {
        await producer.transaction((transaction) => transaction.send({ value: `${n}` }));
        if (n % 10 !== 5) continue;
        const leader = cluster.leaderOf('target');
        leader.losePower();
        await leader.start();
      }
      stop.abort();
      await Promise.all(copying);
      await cluster.scheduler.sleep(3000);
      await newCopier().copy('end', never);
      t.is(backlog.bytes, 0);
      const copied = await recordsOf(client, 'target');
      t.is(copied.length, 30);
      t.deepEqual(copied, await recordsOf(client, 'source'));
    }));
}

for (const [what, copies, message] of [
  ['another record', [batchAt(0, 'stray')], /different records at offset 0/],
  ['a gap for a record', fillersBetween(0, 1), /lacks the record at offset 0/],
  ['more offsets', fillersBetween(0, 5), /past the source’s end/],
]) {
  test(`a target with ${String(what)} is not continued, and gives groups no offset`, (t) =>
    scenario(t, { seed: 1, voters: 1 }, async (cluster) => {
      const { client, source, target } = await twoTopics(cluster);
      for (const value of ['a', 'b']) await client.append('source', 0, [{ value }]);
      await client.appendCopies('target', 0, copies);
      const copier = copierOf(source, target);
      await t.throwsAsync(copier.copy('end', never), { code: 'POLICY_VIOLATION', message });
      t.is(copier.copiedOffset, undefined);
    }));
}

test('a copier looks at the seam again when the source has a new leader', (t) =>
  scenario(t, { seed: 1, voters: 1 }, async (cluster) => {
    const { client, source, target } = await twoTopics(cluster);
    await client.append('source', 0, [{ value: 'after the recovery' }]);
    const [lost, next] = [batchAt(0, 'lost'), batchAt(1, 'next')];
    stamp(next, 1, 1);
    const acrossRecovery = {
      findOffset: client.findOffset.bind(client),
      read: client.read.bind(client),
      readBatches: () => [lost, next],
    };
    const copier = copierOf({ ...source, client: acrossRecovery }, target);
    await t.throwsAsync(copier.copy(undefined, never), { message: /records at offset 0/ });
    t.is(await client.findOffset('target', 0, 'end'), 1);
  }));

test('logs that were compacted apart still agree', (t) =>
  scenario(
    t,
    { seed: 1, voters: 1, settings: { 'log.cleaner.backoff.ms': '500' } },
    async (cluster) => {
      const { client, source, target } = await twoTopics(cluster);
      const put = (key, value) => client.append('source', 0, [{ key, value }]);
      for (const value of ['1', '2', null]) await put('a', value);
      await copierOf(source, target).copyAll(never);
      const set = {
        'cleanup.policy': 'compact',
        'max.compaction.lag.ms': 100,
        'delete.retention.ms': 0,
      };
      await client.configureTopic('target', { set });
      await cluster.scheduler.sleep(30_000);
      t.deepEqual(await recordsOf(client, 'target'), []);
      await put('b', '3');
      await copierOf(source, target).copyAll(never);
      t.like(await recordsOf(client, 'target'), [{ offset: 3 }]);
    },
  ));

test('a whole copy waits for what an open transaction holds back', (t) =>
  scenario(t, { seed: 1, voters: 1 }, async (cluster) => {
    const { client, source, target } = await twoTopics(cluster);
    const producer = await client.producer('source', { transactionalId: 'slow' });
    let copying = Promise.resolve();
    await producer.transaction(async (transaction) => {
      await transaction.send({ value: 'open' });
      await transaction.flush();
      await client.append('source', 0, [{ value: 'acknowledged' }]);
      const waitsAt = await new Promise((resolve) => {
        copying = copierOf(source, target, undefined, resolve).copyAll(never);
      });
      t.is(waitsAt, 0);
    });
    await copying;
    t.like(await recordsOf(client, 'target'), [{ offset: 0 }, { offset: 1 }]);
  }));

test('a copier that follows the end takes nothing on while the backlog is full', (t) =>
  scenario(t, { seed: 1, voters: 1 }, async (cluster) => {
    const { client, source, target } = await twoTopics(cluster);
    await client.append('source', 0, [{ value: 'a' }]);
    const copier = copierOf(source, target, { bytes: 2, maxBytes: 1 });
    await copier.copy(undefined, never);
    t.is(copier.copiedOffset, 0);
    await copier.copy('end', never);
    t.is(copier.copiedOffset, 1);
  }));

test('a copy may skip billions of offsets, and is then compacted and recovered', (t) =>
  scenario(
    t,
    { seed: 1, voters: 3, settings: { 'log.cleaner.backoff.ms': '500' } },
    async (cluster) => {
      const client = cluster.client();
      const settings = { ...asMirror, 'cleanup.policy': 'compact', 'max.compaction.lag.ms': 100 };
      await client.createTopic('target', { settings });
      const far = 5_000_000_000;
      await client.appendCopies('target', 0, [
        batchAt(0, 'a'),
        ...fillersBetween(1, far),
        batchAt(far, 'a'),
        batchAt(far + 1, 'b'),
      ]);
      await cluster.scheduler.sleep(15_000);
      for (const node of cluster.nodes) node.losePower();
      await cluster.start();
      t.deepEqual(
        (await recordsOf(client, 'target')).map(({ offset }) => offset),
        [far, far + 1],
      );
    },
  ));

test('a copy that could not be indexed, or that has a producer, is refused', (t) =>
  scenario(t, { seed: 1, voters: 1 }, async (cluster) => {
    const client = cluster.client();
    await client.createTopic('target', { settings: asMirror });
    await client.createTopic('plain');
    const altered = (field, value) => {
      const batch = batchAt(0, 'a');
      batch.writeInt32BE(value, field);
      seal(batch);
      return batch;
    };
    for (const batch of [
      batchAt(0, 'a', { producer: { id: 1, epoch: 0, baseSequence: 0 } }),
      batchAt(2 ** 52, 'a'),
      altered(batchField.lastOffsetDelta, -1),
      altered(batchField.recordCount, 0),
      altered(batchField.maxTimestamp, 7),
    ]) {
      await t.throwsAsync(client.appendCopies('target', 0, [batch]), { code: 'INVALID_RECORD' });
    }
    await t.throwsAsync(client.appendCopies('plain', 0, [batchAt(0, 'a')]), {
      code: 'POLICY_VIOLATION',
    });
  }));
