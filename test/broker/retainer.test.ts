import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { SEGMENTS } from '../support/damage.ts';
import { createPartition, scenario } from '../support/scenario.ts';

const settings = { 'log.retention.check.interval.ms': '500' };
const small = { 'segment.bytes': '1024' };
const value = 'v'.repeat(400);

async function fill(partition, node, count, options) {
  for (let index = 0; index < count; index++) {
    unwrap(await partition.put(node, [['k', value]], options));
  }
}

async function untilEach(cluster, partition, what, holds) {
  for (const node of cluster.nodes) {
    for (let tries = 0; !holds(await partition.held(node)); tries++) {
      if (tries === 600) throw new Error(`On node ${node.id}, never true: ${what}.`);
      await cluster.sleep(100);
    }
  }
}

test('a size limit set on a live topic frees the space on every replica', (t) =>
  scenario(t, { settings }, async (cluster) => {
    const node = cluster.node(1);
    const partition = await createPartition(cluster, [1, 2, 3], { settings: small });
    await fill(partition, node, 40);
    const change = { name: 'topic', set: { 'retention.bytes': '3000' }, unset: [] };
    unwrap(await node.operations.configureTopic(change, 10_000));
    await untilEach(cluster, partition, 'it is small', ({ bytes }) => bytes < 6000);
    const start = await partition.startOffset(node);
    t.true(start > 25 && start <= 33, `starts at ${start}`);
    t.is((await partition.batches(node)).length, 40 - start);
    t.like(await partition.fetch(node, start - 1), { code: 'OFFSET_OUT_OF_RANGE' });
  }));

test('age empties a quiet topic, whatever its timestamps say, and offsets carry on', (t) =>
  scenario(t, { settings }, async (cluster) => {
    const node = cluster.node(1);
    const topic = { 'retention.ms': '5000', 'message.timestamp.after.max.ms': String(2 ** 52) };
    const partition = await createPartition(cluster, [1, 2, 3], { settings: topic });
    await fill(partition, node, 3, { timestampMs: 2 ** 50 });
    await cluster.sleep(4000);
    t.is(await partition.startOffset(node), 0);
    await untilEach(cluster, partition, 'it is empty', ({ bytes }) => bytes === 0);
    for (const each of cluster.nodes) each.losePower();
    await cluster.start();
    t.is(await partition.startOffset(node), 3);
    t.like(await partition.put(node, [['k', 'v']]), { value: { baseOffset: 3 } });
  }));

test('a trim within a batch holds across failover and power loss', (t) =>
  scenario(t, {}, async (cluster) => {
    const partition = await createPartition(cluster, [1, 2, 3]);
    unwrap(await partition.append(cluster.node(1), ['a', 'b', 'c', 'd']));
    t.like(await partition.trim(cluster.node(2), 5), {
      code: 'OFFSET_OUT_OF_RANGE',
      message: 'topic/0 can be trimmed at offsets from 0 to its high watermark, 4, and not at 5.',
    });
    t.like(await partition.trim(cluster.node(2), 2), { value: 2 });
    t.like(await partition.trim(cluster.node(2), 1), { value: 2 });
    cluster.node(1).crash();
    t.is(await partition.startOffset(cluster.node(3)), 2);
    for (const each of cluster.nodes) each.losePower();
    await cluster.start();
    t.is(await partition.startOffset(cluster.node(1)), 2);
    t.like(await partition.fetch(cluster.node(1), 1), { code: 'OFFSET_OUT_OF_RANGE' });
    t.like(await partition.endOffset(cluster.node(1), { at: 'timestamp', value: 0 }), {
      value: { offset: 2 },
    });
    t.like(await partition.trim(cluster.node(2), -1), { value: 4 });
  }));

test('a follower behind the start begins again there, and still knows the producers', (t) =>
  scenario(t, { settings: { 'auto.leader.rebalance.enable': 'false' } }, async (cluster) => {
    const [first, second, third] = [1, 2, 3].map((id) => cluster.node(id));
    const partition = await createPartition(cluster, [1, 3, 2], { settings: small });
    third.crash();
    const producer = { id: 7, epoch: 0, baseSequence: 0 };
    unwrap(await partition.put(first, [['once', 'v']], { producer }));
    await fill(partition, first, 20);
    unwrap(await partition.trim(first, 18));
    await cluster.sleep(5000);
    await cluster.start();
    await cluster.until('it is in sync', () => partition.state.isr.includes(3));
    t.is(cluster.log.named('replica.snapshot-installed').length, 1);
    third.losePower();
    await cluster.start();
    await cluster.until('it is in sync again', () => partition.state.isr.includes(3));
    await first.stop();
    await cluster.until('it leads', () => partition.leader === third);
    t.like(await partition.put(second, [['once', 'v']], { producer }), {
      value: { baseOffset: 0 },
    });
    t.is((await partition.batches(second)).length, 3);
  }));

test('what cannot be trimmed or written is refused by name', (t) =>
  scenario(t, { voters: 1 }, async (cluster) => {
    const node = cluster.node(1);
    const { operations } = node;
    const partition = await createPartition(cluster, [1], {
      settings: { 'cleanup.policy': 'compact' },
    });
    t.like(await partition.trim(node, 0), { code: 'POLICY_VIOLATION' });
    t.like(await partition.append(node, 'no key'), { code: 'INVALID_RECORD' });

    const name = '__consumer_offsets';
    const internal = { code: 'INVALID_TOPIC' };
    t.like(await operations.createTopic({ name, settings: {} }, 1000), internal);
    t.like(await operations.findCoordinator(name, 'group', 5000), { value: 1 });
    const topicId = operations.cluster.topicsByName.get(name).id;
    t.like(await partition.put(node, [['k', 'v']], { topicId }), internal);
    t.like(await operations.trim({ topicId, partition: 0, offset: 0 }, 1000), internal);
    t.like(await operations.deleteTopic({ name }, 1000), internal);
    t.like(await operations.addPartitions({ name, partitionCount: 99 }, 1000), internal);
    t.like(
      await operations.configureTopic({ name, set: {}, unset: ['cleanup.policy'] }, 1000),
      internal,
    );
  }));

test('space is freed on a full disk, and by replicas that have lost their checkpoints', (t) =>
  scenario(t, { settings }, async (cluster) => {
    const partition = await createPartition(cluster, [1, 2, 3], { settings: small });
    await fill(partition, cluster.node(1), 20);
    await Promise.all(cluster.nodes.map((node) => node.stop()));
    for (const { disk } of cluster.nodes) {
      disk.loseState(disk.stateKeys().filter((key) => key.startsWith('checkpoint/')));
      disk.fill(1024 * 1024);
    }
    await cluster.start();
    t.like(await partition.trim(cluster.node(1), -1), { value: 20 });
    const hasSegments = ({ disk }) => disk.files().some(({ path }) => SEGMENTS.test(path));
    await cluster.until('the files are gone', () => !cluster.nodes.some(hasSegments));
    t.truthy(cluster.log.named('replica.paused-full')[0]);
  }));
