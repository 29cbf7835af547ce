import test from 'ava';
import { endOffsetOf } from '../../src/model/batch-header.ts';
import { unwrap } from '../../src/model/errors.ts';
import { BatchFilter, isMarker } from '../../src/model/markers.ts';
import { decodeBatch, encodeBatch } from '../../src/model/records.ts';
import { countCheckpoints } from '../support/checkpoint-count.ts';
import { allInSync, remove } from '../support/damage.ts';
import { createPartition, scenario } from '../support/scenario.ts';
import { startProducer } from '../support/transaction-rig.ts';

const settings = {
  'log.cleaner.backoff.ms': '200',
  'log.retention.check.interval.ms': '200',
  'transaction.state.log.num.partitions': '1',
  'auto.leader.rebalance.enable': 'false',
};

const compacted = {
  'cleanup.policy': 'compact',
  'max.compaction.lag.ms': '500',
  'delete.retention.ms': '1000',
};

/** The first write of a transaction. */
async function begin(job, topic, key, value) {
  const record = { key: Buffer.from(key), value: Buffer.from(value), headers: [], timestampMs: 0 };
  const producer = { ...job.producer, baseSequence: 0 };
  const batch = encodeBatch([record], { producer, transactional: true });
  unwrap(await job.write(topic, value, { batch }));
}

/** What the node's own replica gives a `committed` reader, and how many markers are among that. */
async function readOwn(topic, node) {
  const own = { isolation: 'committed', fromFollower: true, forward: false };
  const found = { values: [], markers: 0 };
  for (let offset = await topic.startOffset(node); ;) {
    const { batches, aborted } = unwrap(await topic.fetch(node, offset, own));
    if (batches.length === 0) return found;
    const filter = new BatchFilter(aborted);
    for (const batch of batches) {
      if (!filter.skips(batch))
        found.values.push(...decodeBatch(batch).map(({ value }) => String(value)));
      if (isMarker(batch)) found.markers++;
      offset = endOffsetOf(batch);
    }
  }
}

test('a marker goes only once every replica has passed it, so aborted records never come back', (t) =>
  scenario(t, { settings }, async (cluster) => {
    const [first, , third] = cluster.nodes;
    const topic = await createPartition(cluster, [1, 2, 3], { settings: compacted });
    const job = await startProducer(first);
    unwrap(await topic.put(first, [['k', 'kept']]));
    await begin(job, topic, 'k', 'aborted');
    await third.stop();
    unwrap(await job.end(false));
    // A producer's last marker stays for as long as the producer is remembered.
    await begin(job, topic, 'other', 'committed');
    unwrap(await job.end(true));
    await cluster.sleep(10_000);
    const values = ['kept', 'committed'];
    t.deepEqual(await readOwn(topic, first), { values, markers: 2 });
    await cluster.start();
    await cluster.sleep(10_000);
    for (const node of cluster.nodes)
      t.deepEqual(await readOwn(topic, node), { values, markers: 1 });
  }));

test('retention and compaction respect open transactions', (t) =>
  scenario(t, { settings, voters: 1 }, async (cluster) => {
    const node = cluster.node(1);
    const topic = await createPartition(cluster, [1], { settings: compacted });
    const retain = (ms) => {
      const set = { 'cleanup.policy': 'compact,delete', 'retention.ms': ms };
      return node.operations.configureTopic({ name: 'topic', set, unset: [] }, 5000);
    };
    const job = await startProducer(node);
    unwrap(await topic.put(node, [['k', 'kept']]));
    await cluster.sleep(3000);
    await begin(job, topic, 'k', 'aborted');
    await cluster.sleep(5000);
    unwrap(await job.end(false));
    await cluster.sleep(5000);
    t.like(await readOwn(topic, node), { values: ['kept'] });

    await begin(job, topic, 'k', 'committed');
    unwrap(await retain('1'));
    await cluster.sleep(5000);
    t.is(await topic.startOffset(node), 3);
    unwrap(await retain('-1'));
    unwrap(await job.end(true));
    await cluster.sleep(5000);
    t.deepEqual((await readOwn(topic, node)).values, ['committed']);
  }));

test('a patch from a less compacted peer brings no aborted record back', (t) =>
  scenario(t, { settings, observers: 1 }, async (cluster) => {
    const [first, , , lagging] = cluster.nodes;
    const topic = await createPartition(cluster, [1, 4], { settings: compacted });
    const job = await startProducer(first);
    unwrap(await topic.put(first, [['k', '<kept>']]));
    await begin(job, topic, 'k', 'aborted');
    unwrap(await job.end(false));
    await begin(job, topic, 'other', 'committed');
    unwrap(await job.end(true));
    await cluster.sleep(100);
    await lagging.stop();
    await cluster.sleep(5000);

    // It learns its transactions anew from the compacted log, and then loses that.
    await first.stop();
    first.disk.loseState(first.disk.stateKeys().filter((key) => key.startsWith('checkpoint/')));
    await first.start();
    await cluster.sleep(5000);
    await first.stop();
    remove(first, /^topics\/topic-0-.*\.log$/);
    await first.start();
    await lagging.start();
    await cluster.until('it is patched', () => cluster.log.named('repair.patched')[0]);
    await allInSync(cluster, topic);
    await cluster.sleep(5000);
    for (const node of [first, lagging])
      t.deepEqual((await readOwn(topic, node)).values, ['<kept>', 'committed']);
  }));

test('segments that wait for an open transaction bring no checkpoint forward', (t) => {
  const { checkpoints, wrapPorts } = countCheckpoints();
  return scenario(t, { settings, voters: 1, wrapPorts }, async (cluster) => {
    const node = cluster.node(1);
    const topic = await createPartition(cluster, [1], { settings: compacted });
    await begin(await startProducer(node), topic, 'k', 'open');
    await cluster.sleep(3000);
    const [before, beganMs] = [checkpoints(), cluster.scheduler.nowMs];
    for (let index = 0; index < 100; index++) {
      unwrap(await topic.put(node, [['k', 'later']]));
      await cluster.sleep(100);
    }
    t.true(checkpoints() - before <= Math.ceil((cluster.scheduler.nowMs - beganMs) / 2000));
  });
});
