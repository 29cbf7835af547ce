import test from 'ava';
import { recordCountOf } from '../../src/model/batch-header.ts';
import { compressions } from '../../src/model/compression/codecs.ts';
import { unwrap } from '../../src/model/errors.ts';
import { compressionOf, decodeBatch } from '../../src/model/records.ts';
import { countCheckpoints } from '../support/checkpoint-count.ts';
import { remove, SEGMENTS } from '../support/damage.ts';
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

test('compaction frees a full disk, and writes resume', (t) => {
  const reserveBytes = 200_000;
  const tight = { ...settings, 'log.dirs.min.free.bytes': String(reserveBytes) };
  return scenario(t, { settings: tight, voters: 1 }, async (cluster) => {
    const node = cluster.node(1);
    const partition = await createPartition(cluster, [1], {
      settings: { 'cleanup.policy': 'compact' },
    });
    const put = () => partition.put(node, [['k', 'v'.repeat(10_000)]]);
    for (let index = 0; index < 20; index++) unwrap(await put());
    await node.stop();
    await cluster.start();
    node.disk.fill(reserveBytes - 20_000);
    await cluster.until('it is full', () => cluster.log.named('disk.full')[0]);
    await cluster.until('it has room', () => cluster.log.named('disk.has-room')[0]);
    await cluster.sleep(1000);
    t.like(await put(), { value: { baseOffset: 20 } });
  });
});

test('a pass stops when its topic is no longer compacted', (t) =>
  scenario(t, { settings, voters: 1 }, async (cluster) => {
    const node = cluster.node(1);
    const partition = await createPartition(cluster, [1], {
      settings: { 'segment.bytes': '1024' },
    });
    await churn(cluster, partition, 150);
    await cluster.sleep(3000);
    const setPolicy = (policy) => {
      const change = { name: 'topic', set: { 'cleanup.policy': policy, 'retention.ms': '-1' } };
      return node.operations.configureTopic({ ...change, unset: [] }, 5000);
    };
    const began = cluster.log.next(({ event }) => event === 'cleaner.began', 5000);
    unwrap(await setPolicy('compact'));
    await began;
    unwrap(await setPolicy('delete'));
    await cluster.sleep(5000);
    t.is((await recordsOn(partition, node)).length, 450);
  }));

test('merging does not keep an old key beyond retention', (t) =>
  scenario(
    t,
    { settings: { ...settings, 'log.retention.check.interval.ms': '200' }, voters: 1 },
    async (cluster) => {
      const node = cluster.node(1);
      const both = { 'cleanup.policy': 'compact,delete', 'retention.ms': '8000' };
      const partition = await createPartition(cluster, [1], {
        settings: { ...topic, ...both, 'segment.ms': '2000' },
      });
      unwrap(await partition.put(node, [['old', 'v']]));
      for (let index = 0; index < 30; index++) {
        unwrap(await partition.put(node, [['busy', 'v']]));
        await cluster.sleep(500);
      }
      t.false((await keysOn(partition, node)).includes('old'));
    },
  ));

test('a log that was patched just before a crash counts as dirty', (t) =>
  scenario(
    t,
    { settings: { ...settings, 'log.cleaner.backoff.ms': '3000' }, observers: 1 },
    async (cluster) => {
      const [first, , , lagging] = cluster.nodes;
      const partition = await createPartition(cluster, [1, 4], { settings: topic });
      unwrap(await partition.put(first, [['k', 'old']]));
      unwrap(await partition.put(first, [['k', 'new']]));
      await lagging.stop();
      await cluster.until('it is compacted', () => cluster.log.named('cleaner.compacted')[0]);
      await first.stop();
      remove(first, SEGMENTS);
      await cluster.start();
      await cluster.until('it is patched', () => cluster.log.named('repair.patched')[0]);
      first.crash();
      await cluster.start();
      await cluster.sleep(10_000);
      t.like(await recordsOn(partition, first), [[1, 'k', 'new']]);
    },
  ));

test('one pass takes all sealed segments, however lately they were written', (t) =>
  scenario(t, { settings, voters: 1 }, async (cluster) => {
    const node = cluster.node(1);
    const partition = await createPartition(cluster, [1], {
      settings: { 'segment.bytes': '1024' },
    });
    const write = () => partition.put(node, [['k', 'v'.repeat(1024)]]).then(unwrap);
    await write();
    await write();
    await cluster.sleep(3000);
    for (let index = 0; index < 10; index++) await write();
    const compacted = cluster.log.next(({ event }) => event === 'cleaner.compacted', 5000);
    const change = { name: 'topic', set: { 'cleanup.policy': 'compact' }, unset: [] };
    unwrap(await node.operations.configureTopic(change, 5000));
    await compacted;
    t.deepEqual(
      (await recordsOn(partition, node)).map(([offset]) => offset),
      [10, 11],
    );
  }));

test('a checkpoint that was waiting for a commit does not cut a pass short', (t) =>
  scenario(t, { settings, voters: 1 }, async (cluster) => {
    const leader = cluster.node(1);
    const partition = await createPartition(cluster, [1], {
      settings: { 'segment.bytes': '65536' },
    });
    const write = () => partition.put(leader, [['k', 'v'.repeat(65536)]]).then(unwrap);
    // With a write always on its way, a checkpoint lies past the high watermark when it is taken.
    let isWriting = true;
    const writers = [0, 1, 2].map(async () => {
      while (isWriting) await partition.put(leader, [['k', 'v']]);
    });
    await cluster.sleep(2100);
    isWriting = false;
    await Promise.all(writers);
    for (let index = 0; index < 10; index++) await write();
    const compacted = cluster.log.next(({ event }) => event === 'cleaner.compacted', 5000);
    const change = { name: 'topic', set: { 'cleanup.policy': 'compact' }, unset: [] };
    unwrap(await leader.operations.configureTopic(change, 5000));
    await compacted;
    t.is((await recordsOn(partition, leader)).length, 2);
  }));

test('steady writes bring a checkpoint forward only for a pass', (t) => {
  const { checkpoints, wrapPorts } = countCheckpoints();
  return scenario(t, { settings, voters: 1, wrapPorts }, async (cluster) => {
    const partition = await createPartition(cluster, [1], {
      settings: { 'cleanup.policy': 'compact', 'segment.bytes': '1024' },
    });
    const beganMs = cluster.scheduler.nowMs;
    for (let index = 0; index < 200; index++) {
      unwrap(await partition.put(cluster.node(1), [[`key-${index}`, 'v'.repeat(1024)]]));
      await cluster.sleep(100);
    }
    const regular = Math.ceil((cluster.scheduler.nowMs - beganMs) / 2000);
    const passes = cluster.log.named('cleaner.began').length;
    t.true(passes > 0 && passes < 10, `${passes} passes`);
    t.true(checkpoints() <= regular + passes, `${checkpoints()} checkpoints`);
  });
});
