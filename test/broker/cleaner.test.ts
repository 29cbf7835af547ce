import test from 'ava';
import { recordCountOf } from '../../src/model/batch-header.ts';
import { compressions } from '../../src/model/compression/codecs.ts';
import { unwrap } from '../../src/model/errors.ts';
import { compressionOf, decodeBatch } from '../../src/model/records.ts';
import { createPartition, scenario } from '../support/scenario.ts';

const settings = {
  'log.cleaner.backoff.ms': '200',
  'log.cleaner.dedupe.buffer.size': '1024',
  'auto.leader.rebalance.enable': 'false',
};

const topic = {
  'cleanup.policy': 'compact',
  'segment.bytes': '1024',
  'max.compaction.lag.ms': '500',
  'delete.retention.ms': '1000',
};

const shown = ({ offset, key, value, timestampMs }) => [
  offset,
  String(key),
  value && String(value),
  timestampMs,
];

const recordsOn = async (partition, node) =>
  (await partition.batches(node, { fromFollower: true })).flatMap(decodeBatch).map(shown);

const keysOn = async (partition, node) => (await recordsOn(partition, node)).map(([, key]) => key);

/** Writes batches of random keys, and gives the last record of each key. */
async function churn(cluster, partition, batchCount, between = async () => {}) {
  const last = new Map();
  for (let index = 0; index < batchCount; index++) {
    const pairs = [0, 1, 2].map((n) => [
      `key-${Math.floor(40 * cluster.random.fraction())}`,
      `value ${index}.${n}`,
    ]);
    const options = {
      timestampMs: 1000 + ((index * 7) % 50),
      compression: compressions[index % 5],
    };
    const { baseOffset } = unwrap(await partition.put(cluster.node(1), pairs, options));
    pairs.forEach(([key, value], n) =>
      last.set(key, [baseOffset + n, key, value, options.timestampMs]),
    );
    await between(index);
  }
  return [...last.values()].sort(([left], [right]) => left - right);
}

test('the last value of each key stays on every replica, at its offset, time and codec', (t) =>
  scenario(t, { settings }, async (cluster) => {
    const partition = await createPartition(cluster, [1, 2, 3], { settings: topic });
    const expected = await churn(cluster, partition, 100, () => cluster.sleep(30));
    await cluster.sleep(6000);
    for (const node of cluster.nodes) t.deepEqual(await recordsOn(partition, node), expected);
    for (const batch of await partition.batches(cluster.node(1))) {
      const [record] = decodeBatch(batch);
      t.is(compressionOf(batch), record ? compressions[Math.floor(record.offset / 3) % 5] : 'none');
    }
  }));

test('power loss at any step of compaction loses no last value', async (t) => {
  for (let seed = 1; seed <= 4; seed++) {
    await scenario(t, { settings, seed, voters: 1 }, async (cluster) => {
      const node = cluster.node(1);
      const partition = await createPartition(cluster, [1], { settings: topic });
      const expected = await churn(cluster, partition, 120, async (index) => {
        if (index % 10 < 9) return;
        await cluster.log.next(({ event }) => event === 'cleaner.began', 5000);
        await cluster.sleep(40 * cluster.random.fraction() ** 2);
        node.losePower();
        await cluster.start();
      });
      await cluster.sleep(6000);
      t.deepEqual(await recordsOn(partition, node), expected);
      t.true(
        cluster.log.named('cleaner.began').length > cluster.log.named('cleaner.compacted').length,
      );
    });
  }
});

test('a tombstone goes only once every replica has passed it, so its key never comes back', (t) =>
  scenario(t, { settings }, async (cluster) => {
    const [first, , third] = cluster.nodes;
    const partition = await createPartition(cluster, [1, 2, 3], { settings: topic });
    unwrap(
      await partition.put(first, [
        ['gone', 'v'],
        ['kept', 'v'],
      ]),
    );
    await third.stop();
    unwrap(await partition.put(first, [['gone', null]]));
    await cluster.sleep(20_000);
    t.deepEqual(await keysOn(partition, first), ['kept', 'gone']);
    await cluster.start();
    await cluster.sleep(10_000);
    for (const node of cluster.nodes) t.deepEqual(await keysOn(partition, node), ['kept']);
  }));

test('a reader has delete.retention.ms to reach a tombstone', (t) =>
  scenario(t, { settings, voters: 1 }, async (cluster) => {
    const node = cluster.node(1);
    const partition = await createPartition(cluster, [1], {
      settings: { ...topic, 'delete.retention.ms': '20000' },
    });
    unwrap(
      await partition.put(node, [
        ['gone', 'v'],
        ['gone', null],
      ]),
    );
    await cluster.sleep(19_000);
    t.like(await recordsOn(partition, node), [[1, 'gone', null]]);
    await cluster.sleep(10_000);
    t.deepEqual(await recordsOn(partition, node), []);
  }));

test('a replica that copies a compacted log from within a filler still knows a retry', (t) =>
  scenario(t, { settings }, async (cluster) => {
    const [first, second, third] = cluster.nodes;
    const partition = await createPartition(cluster, [1, 3, 2], { settings: topic });
    unwrap(await partition.put(first, [['k', 'first']]));
    third.crash();
    unwrap(await partition.put(first, [['k', 'second']]));
    const producer = { id: 7, epoch: 0, baseSequence: 0 };
    unwrap(await partition.put(first, [['k', 'third']], { producer }));
    unwrap(await partition.put(first, [['k', 'last']]));
    await cluster.sleep(6000);
    t.deepEqual((await partition.batches(first)).map(recordCountOf), [0, 0, 1]);
    await cluster.start();
    await cluster.until('it is in sync', () => partition.state.isr.includes(3));
    await first.stop();
    await cluster.until('it leads', () => partition.leader === third);
    t.like(await partition.put(second, [['k', 'third']], { producer }), {
      value: { baseOffset: 2 },
    });
    t.like(await partition.endOffset(second), { value: { offset: 4 } });
  }));

test('records with no key, from before a topic was compacted, stay', (t) =>
  scenario(t, { settings, voters: 1 }, async (cluster) => {
    const node = cluster.node(1);
    const partition = await createPartition(cluster, [1]);
    unwrap(await partition.append(node, ['a', 'b']));
    unwrap(
      await partition.put(node, [
        ['k', 'old'],
        ['k', 'new'],
      ]),
    );
    unwrap(await node.operations.configureTopic({ name: 'topic', set: topic, unset: [] }, 5000));
    await cluster.sleep(6000);
    t.deepEqual(
      (await recordsOn(partition, node)).map(([, , value]) => value),
      ['a', 'b', 'new'],
    );
  }));
