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

for (const seed of [1, 2, 3]) {
  test(`two copiers of one partition write it once, through power losses (seed ${seed})`, (t) =>
    scenario(t, { seed, voters: 3 }, async (cluster) => {
      const client = cluster.client();
      const source = { client, ...(await client.createTopic('source')) };
      const target = { client, ...(await client.createTopic('target', { settings: asMirror })) };
      const stop = new AbortController();
      const newCopier = () =>
        new PartitionCopier(source, target, 0, { copied() {}, missed: () => t.fail() });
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
      await newCopier().copy('end', new AbortController().signal);
      const copied = await recordsOf(client, 'target');
      t.is(copied.length, 30);
      t.deepEqual(copied, await recordsOf(client, 'source'));
    }));
}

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
