import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { allInSync, apart, appendEach, copies } from '../support/damage.ts';
import { groupScenario } from '../support/group-scenario.ts';
import { createPartition, scenario } from '../support/scenario.ts';

const TIMEOUT_MS = 10_000;
const LITTLE_BYTES = 1024 * 1024;

async function setFull(cluster, id, isFull) {
  const { disk } = cluster.node(id);
  if (isFull) disk.fill(LITTLE_BYTES);
  else disk.free();
  await cluster.until('every node knows', () =>
    cluster.nodes.every(({ operations }) => operations.cluster.brokers.get(id).isFull === isFull),
  );
}

test('a full disk refuses writes, serves reads, trims and deletions, and resumes by itself', (t) =>
  scenario(t, { voters: 1 }, async (cluster) => {
    const node = cluster.node(1);
    const topic = await createPartition(cluster, [1]);
    await createPartition(cluster, [1], { name: 'other' });
    await appendEach(topic, node, ['a', 'b']);
    await setFull(cluster, 1, true);
    t.like(await topic.append(node, 'refused'), { code: 'DISK_FULL', outcome: 'failed' });
    t.deepEqual(await topic.values(node), ['a', 'b']);
    const trim = { topicId: topic.topicId, partition: 0, offset: 1 };
    t.like(await node.operations.trim(trim, TIMEOUT_MS), { ok: true });
    t.like(await node.operations.deleteTopic({ name: 'other' }, TIMEOUT_MS), { ok: true });
    await setFull(cluster, 1, false);
    t.like(await topic.append(node, 'c'), { value: { baseOffset: 2 } });
  }));

test('full replicas leave the in-sync set down to its minimum, and then the refusal names one', (t) =>
  scenario(t, {}, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    await setFull(cluster, 1, true);
    unwrap(await topic.append(cluster.node(1), 'a'));
    await cluster.until('the full leader has left', () => topic.state.isr.join() === '2,3');
    unwrap(await topic.append(cluster.node(1), 'b'));
    await cluster.until('it stops copying', () => cluster.log.named('replica.paused-full')[0]);

    await setFull(cluster, 3, true);
    const refusal = await topic.append(cluster.node(1), 'refused');
    t.like(refusal, { code: 'DISK_FULL', outcome: 'failed' });
    t.regex(refusal.message, /disk of node 3/);
    t.like(await topic.endOffset(cluster.node(1)), { value: { offset: 2 } });

    await setFull(cluster, 1, false);
    await cluster.until('it replaces the full one', () => topic.state.isr.join() === '1,2');
    unwrap(await topic.append(cluster.node(1), 'c'));
    await setFull(cluster, 3, false);
    await allInSync(cluster, topic);
    for (const copy of await copies(cluster, topic, 3)) t.deepEqual(copy, ['a', 'b', 'c']);
  }));

test('a coordinator on a full disk refuses commits, and still tells what was committed', (t) =>
  groupScenario(t, {}, async (group, cluster) => {
    const commit = (offset) =>
      group.call('resetOffsets', { offsets: group.offsets({ 0: offset }) });
    unwrap(await commit(1));
    await setFull(cluster, 1, true);
    t.like(await commit(2), { code: 'DISK_FULL', outcome: 'failed' });
    t.deepEqual(await group.committed(), { 0: 1 });
    await setFull(cluster, 1, false);
    t.like(await commit(3), { ok: true });
  }));

test('a full follower copies nothing while its leader cannot know', (t) =>
  scenario(t, { ...apart, settings: { 'broker.session.timeout.ms': '20000' } }, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5]);
    const [leader, follower] = [cluster.node(4), cluster.node(5)];
    const mend = cluster.cut(
      [follower],
      [1, 2, 3].map((id) => cluster.node(id)),
    );
    follower.disk.fill(LITTLE_BYTES);
    await cluster.sleep(1500);
    t.like(await topic.append(leader, 'a', { timeoutMs: 500 }), { code: 'TIMED_OUT' });
    t.like(await topic.held(follower), { endOffset: 0 });
    mend();
    t.like(await topic.append(leader, 'b'), { value: { baseOffset: 1 } });
  }));
