import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import {
  allInSync,
  apart,
  appendEach,
  copies,
  corrupt,
  numbered,
  remove,
  SEGMENTS,
} from '../support/damage.ts';
import { groupScenario } from '../support/group-scenario.ts';
import { createPartition, scenario } from '../support/scenario.ts';
import { committedValues, transactionScenario } from '../support/transaction-rig.ts';

const values = numbered(12);
const thrice = (all) => [all, all, all];

/** A clean stop puts every batch in a segment, and leaves none in memory. */
async function writeAndStop(cluster, replicas, options) {
  const topic = await createPartition(cluster, replicas, options);
  const nodes = replicas.map((id) => cluster.node(id));
  await appendEach(topic, nodes[0], values);
  await cluster.sleep(100);
  await Promise.all(nodes.map((node) => node.stop()));
  return { topic, nodes };
}

const forgetCheckpoints = ({ disk }) =>
  disk.loseState(disk.stateKeys().filter((key) => key.startsWith('checkpoint/')));

test('a flipped bit or a cut file on a minority loses no committed record (NATS #7549)', (t) =>
  scenario(t, apart, async (cluster) => {
    const { topic, nodes } = await writeAndStop(cluster, [4, 5, 6]);
    await corrupt(nodes[0], SEGMENTS, values[3]);
    const { path, bytes } = nodes[1].disk.files().find(({ path }) => SEGMENTS.test(path));
    nodes[1].disk.cut(path, Math.floor(bytes / 2));
    await cluster.start();
    t.deepEqual(await topic.values(cluster.node(1)), values);
    t.deepEqual(await copies(cluster, topic, values.length), thrice(values));
  }));

test('replicas that are all damaged, at neighbouring offsets, mend each other', (t) =>
  scenario(t, apart, async (cluster) => {
    const { topic, nodes } = await writeAndStop(cluster, [4, 5, 6]);
    // Each of these offsets keeps one good copy.
    for (const [index, node] of nodes.entries()) {
      for (const offset of [4, 5, 6].filter((one) => one !== 4 + index)) {
        await corrupt(node, SEGMENTS, values[offset]);
      }
    }
    await cluster.start();
    t.deepEqual(await copies(cluster, topic, values.length), thrice(values));
  }));

test('replays that all meet damage go on once it is mended, and remember their producers', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    const nodes = [4, 5, 6].map((id) => cluster.node(id));
    const producer = { id: 0, epoch: 0, baseSequence: 0 };
    unwrap(await topic.append(nodes[0], values[0], { producer }));
    await appendEach(topic, nodes[0], values.slice(1));
    await Promise.all(nodes.map((node) => node.stop()));
    for (const [index, node] of nodes.entries()) {
      forgetCheckpoints(node);
      await corrupt(node, SEGMENTS, values[index]);
    }
    await cluster.start();
    t.deepEqual(await copies(cluster, topic, values.length), thrice(values));
    await allInSync(cluster, topic);
    t.like(await topic.append(cluster.node(1), values[0], { producer }), {
      value: { baseOffset: 0 },
    });
  }));

test('a replica outside the in-sync set supplies what the others have lost', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    const [first, second, behind] = [4, 5, 6].map((id) => cluster.node(id));
    await appendEach(topic, first, values.slice(0, 6));
    await behind.stop();
    await appendEach(topic, first, values.slice(6));
    await Promise.all([first.stop(), second.stop()]);
    for (const node of [first, second]) await corrupt(node, SEGMENTS, values[2]);
    await cluster.start();
    t.deepEqual(await copies(cluster, topic, values.length), thrice(values));
  }));

test('a wiped follower catches up through damage on its leader', (t) =>
  scenario(t, apart, async (cluster) => {
    const { topic, nodes } = await writeAndStop(cluster, [4, 5, 6]);
    await corrupt(nodes[0], SEGMENTS, values[2]);
    await corrupt(nodes[1], SEGMENTS, values[9]);
    nodes[2].wipe();
    await cluster.start();
    await allInSync(cluster, topic);
    t.deepEqual(await copies(cluster, topic, values.length), thrice(values));
  }));

test('a lost segment is fetched again', (t) =>
  scenario(t, apart, async (cluster) => {
    const { topic, nodes } = await writeAndStop(cluster, [4, 5, 6]);
    remove(nodes[0], SEGMENTS);
    remove(nodes[1], SEGMENTS);
    await cluster.start();
    t.deepEqual(await copies(cluster, topic, values.length), thrice(values));
  }));

test('with no good copy, reads name the offsets, and other partitions carry on', (t) =>
  scenario(t, apart, async (cluster) => {
    const other = await createPartition(cluster, [4, 5], { name: 'other' });
    const { topic, nodes } = await writeAndStop(cluster, [4, 5]);
    for (const node of nodes) await corrupt(node, SEGMENTS, values[7]);
    await cluster.start();
    const refusal = await topic.fetch(cluster.node(1), 7);
    t.like(refusal, { code: 'DATA_DAMAGED' });
    t.regex(refusal.message, /\b7\b/);
    t.like(await topic.fetch(cluster.node(1), 8), { ok: true });
    t.like(await other.append(cluster.node(1), 'a'), { ok: true });
    const report = await cluster.until(
      'it says why',
      () => cluster.log.named('repair.no-good-copy')[0],
    );
    t.like(report.fields, { partition: 'topic/0', offsets: '7 to 7' });
  }));

test('a follower that is stuck before damage passes readers on, who hear why', (t) =>
  scenario(t, apart, async (cluster) => {
    const { topic, nodes } = await writeAndStop(cluster, [4, 5]);
    await corrupt(nodes[0], SEGMENTS, values[2]);
    nodes[1].wipe();
    await cluster.start();
    await cluster.until('it says why', () => cluster.log.named('repair.no-good-copy')[0]);
    t.like(await topic.fetch(nodes[1], 2, { fromFollower: true }), { code: 'DATA_DAMAGED' });
  }));

test('a trim past damage that has no good copy lets a new follower catch up', (t) =>
  scenario(t, apart, async (cluster) => {
    const { topic, nodes } = await writeAndStop(cluster, [4, 5]);
    await corrupt(nodes[0], SEGMENTS, values[2]);
    nodes[1].wipe();
    await cluster.start();
    await cluster.until('it says why', () => cluster.log.named('repair.no-good-copy')[0]);
    const request = { topicId: topic.topicId, partition: 0, offset: 5 };
    unwrap(await cluster.node(1).operations.trim(request, 10_000));
    await allInSync(cluster, topic);
    t.like(await topic.fetch(cluster.node(1), 2), { code: 'OFFSET_OUT_OF_RANGE' });
  }));

test('a replay that passes a damaged, trimmed marker leaves no transaction open', (t) =>
  transactionScenario(t, {}, async ({ cluster, job, first }) => {
    const topic = await createPartition(cluster, [first.id]);
    unwrap(await job.write(topic, 'trimmed'));
    unwrap(await job.end(true));
    while ((await job.state()) !== 'CompleteCommit') await cluster.sleep(10);
    unwrap(await topic.append(first, 'kept'));
    const [, marker] = await topic.batches(first);
    unwrap(await topic.trim(first, 2));
    await first.stop();
    forgetCheckpoints(first);
    await corrupt(first, /^topics\/topic-0-.*\.log$/, marker.subarray(17));
    await cluster.start();
    t.deepEqual(await committedValues(topic, first, { from: 2 }), ['kept']);
  }));

test('a leader whose only copy of an uncommitted batch is damaged gives way, and drops it', (t) =>
  scenario(t, apart, async (cluster) => {
    const settings = { 'min.insync.replicas': '2' };
    const topic = await createPartition(cluster, [4, 5], { settings });
    const [leader, follower] = [cluster.node(4), cluster.node(5)];
    await appendEach(topic, leader, values);
    const mend = cluster.cut([leader], [follower]);
    unwrap(await topic.append(leader, 'uncommitted', { acks: 'leader' }));
    await follower.stop();
    await leader.stop();
    mend();
    await corrupt(leader, SEGMENTS, 'uncommitted');
    await leader.start();
    await cluster.until('it leads', () => topic.leader === leader);
    await cluster.start();
    await cluster.until('it gives way', () => cluster.log.named('replica.relieved')[0]);
    t.like(await topic.append(follower, 'next'), { value: { baseOffset: values.length } });
    const all = [...values, 'next'];
    t.deepEqual(await copies(cluster, topic, all.length), [all, all]);
  }));

test('a leader whose disk returns garbage, however often it is patched, gives way', (t) => {
  let isFailing = false;
  const replacing = (target, key, value) =>
    new Proxy(target, {
      get: (_, name) => (name === key ? value : (target[name]?.bind?.(target) ?? target[name])),
    });
  const garbling = (file) =>
    replacing(file, 'read', async (...range) => Buffer.from(await file.read(...range)).fill(1));
  const wrapPorts = (ports, id) => {
    const open = async (path, options) => {
      const file = await ports.disk.open(path, options);
      return file && isFailing && id === 1 && SEGMENTS.test(path) ? garbling(file) : file;
    };
    return { ...ports, disk: replacing(ports.disk, 'open', open) };
  };
  return scenario(t, { wrapPorts }, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    await appendEach(topic, cluster.node(1), values);
    await cluster.node(1).stop();
    isFailing = true;
    await cluster.start();
    const leaderSeenBy = (node) =>
      node.operations.cluster.topicsById.get(topic.topicId).partitions[0].leader;
    await cluster.until('it leads again', () => leaderSeenBy(cluster.node(2)) === 1);
    t.deepEqual(await topic.values(cluster.node(2)), values);
    t.like(cluster.log.named('replica.relieved')[0], { source: 'node-1' });
  });
});

test('a coordinator loads through damage on every replica', (t) =>
  groupScenario(t, { voters: 3 }, async (group, cluster) => {
    for (const partition of [0, 1, 2]) {
      const offsets = [
        { topicId: group.topicId, partition, offset: 7, metadata: values[partition] },
      ];
      unwrap(await group.call('resetOffsets', { offsets }));
    }
    await Promise.all(cluster.nodes.map((node) => node.stop()));
    for (const node of cluster.nodes) await corrupt(node, SEGMENTS, values[node.id - 1]);
    await cluster.start();
    t.deepEqual(await group.committed(), { 0: 7, 1: 7, 2: 7 });
    t.truthy(cluster.log.named('repair.patched')[0]);
  }));
