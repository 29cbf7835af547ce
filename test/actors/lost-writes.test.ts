import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import {
  allInSync,
  apart,
  appendEach,
  copies,
  corrupt,
  JOURNAL,
  numbered,
  remove,
} from '../support/damage.ts';
import { createPartition, scenario } from '../support/scenario.ts';

const values = numbered(6);

/** The batches are then in the journals alone. */
async function writeAndCrash(cluster, replicas, { quietMs = 0 } = {}) {
  const topic = await createPartition(cluster, replicas);
  await appendEach(topic, cluster.node(replicas[0]), values);
  await cluster.sleep(quietMs);
  for (const node of cluster.nodes) node.losePower();
  return topic;
}

async function expectWhole(t, cluster, topic) {
  await allInSync(cluster, topic);
  t.like(await topic.append(cluster.node(1), 'next'), { value: { baseOffset: values.length } });
  for (const copy of await copies(cluster, topic, values.length + 1))
    t.deepEqual(copy, [...values, 'next']);
}

const startAllBut = (cluster, ...late) =>
  Promise.all(cluster.others(...late).map((node) => node.start()));

test('a replica that comes back with less is not elected while a whole one may exist (KIP-966)', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    const [damaged, whole, behind] = [4, 5, 6].map((id) => cluster.node(id));
    behind.crash();
    await appendEach(topic, damaged, values);
    whole.crash();
    damaged.crash();
    remove(damaged, JOURNAL);
    await startAllBut(cluster, whole, ...cluster.readyNodes);
    await cluster.sleep(20_000);
    const refusal = await topic.append(cluster.node(1), 'early');
    t.like(refusal, { code: 'DATA_DAMAGED', outcome: 'failed' });
    t.regex(refusal.message, /topic\/0 is stopped: .* offsets from 0 on may be only on node 5/);
    await cluster.start();
    await expectWhole(t, cluster, topic);
  }));

for (const whole of [4, 5, 6]) {
  test(`after a power loss, the one whole journal is enough, on node ${whole}`, (t) =>
    scenario(t, apart, async (cluster) => {
      const topic = await writeAndCrash(cluster, [4, 5, 6]);
      for (const id of [4, 5, 6]) if (id !== whole) remove(cluster.node(id), JOURNAL);
      await cluster.start();
      await expectWhole(t, cluster, topic);
    }));
}

test('a damaged last write, which looks torn, makes no other replica truncate', (t) =>
  scenario(t, {}, async (cluster) => {
    const topic = await writeAndCrash(cluster, [1, 2, 3]);
    const late = cluster.node(3);
    for (const node of cluster.others(late)) await corrupt(node, JOURNAL, values.at(-1));
    await startAllBut(cluster, late);
    await cluster.sleep(3000);
    await cluster.start();
    await expectWhole(t, cluster, topic);
  }));

test('survivors of a power loss go on without a replica that stays down', (t) =>
  scenario(t, {}, async (cluster) => {
    const topic = await writeAndCrash(cluster, [1, 2, 3]);
    await startAllBut(cluster, cluster.node(1));
    await cluster.until('they are ready', () => cluster.readyNodes.length === 2);
    unwrap(await topic.append(cluster.node(2), 'next'));
    t.deepEqual(await topic.values(cluster.node(2)), [...values, 'next']);
    t.is(cluster.log.named('replica.survivor-trusted').length, 1);
  }));

test('a member that is up is heard, however long the leader in doubt has been running', (t) =>
  scenario(t, apart, async (cluster) => {
    const settings = { 'min.insync.replicas': '1' };
    const topic = await createPartition(cluster, [4, 5], { settings });
    await appendEach(topic, cluster.node(4), values);
    for (const node of cluster.nodes) node.losePower();
    await corrupt(cluster.node(4), JOURNAL, values.at(-1));
    await Promise.all([4, 5].map((id) => cluster.node(id).start()));
    await cluster.sleep(10_000);
    await cluster.start();
    await expectWhole(t, cluster, topic);
    t.deepEqual(cluster.log.named('replica.survivor-trusted'), []);
  }));

test('the wait for a member counts from the start of the last survivor', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    const [torn, whole, behind] = [4, 5, 6].map((id) => cluster.node(id));
    behind.crash();
    await appendEach(topic, torn, values);
    for (const node of [torn, whole]) node.losePower();
    await corrupt(torn, JOURNAL, values.at(-1));
    await torn.start();
    await cluster.sleep(10_000);
    await behind.start();
    await cluster.sleep(3000);
    await cluster.start();
    await expectWhole(t, cluster, topic);
  }));

test('a lone survivor of a crash says that it lacks replicas, and reports no damage', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await writeAndCrash(cluster, [4, 5, 6]);
    await startAllBut(cluster, cluster.node(5), cluster.node(6));
    await cluster.sleep(10_000);
    const refusal = await topic.append(cluster.node(1), 'early');
    t.like(refusal, { code: 'NOT_ENOUGH_REPLICAS', outcome: 'failed' });
    t.deepEqual(cluster.log.named('partition.halted'), []);
    await cluster.start();
    await expectWhole(t, cluster, topic);
  }));

test('a leader in doubt that is cut off from the other replicas lets them go on', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await writeAndCrash(cluster, [4, 5, 6]);
    const [cutOff, ...others] = [4, 5, 6].map((id) => cluster.node(id));
    cluster.separate([cutOff], others);
    await startAllBut(cluster, ...others);
    await cluster.until('it is chosen', () => cutOff.state === 'ready' && topic.state.leader === 4);
    await cluster.start();
    await cluster.sleep(15_000);
    t.like(await topic.append(cluster.node(1), 'next'), { value: { baseOffset: values.length } });
  }));

test('a replica that was dropped only after all had died may lead, if it alone is whole', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    await appendEach(topic, cluster.node(4), values);
    for (const id of [4, 5, 6]) cluster.node(id).crash();
    await cluster.until('there is no leader', () => topic.state.leader < 0);
    t.is(topic.state.isr.length, 2);
    for (const id of topic.state.isr) remove(cluster.node(id), JOURNAL);
    await cluster.start();
    await expectWhole(t, cluster, topic);
  }));

for (const fate of ['crash', 'wipe']) {
  test(`a replica that missed writes by a ${fate} never stands in for lost journals`, (t) =>
    scenario(t, apart, async (cluster) => {
      const topic = await createPartition(cluster, [4, 5, 6]);
      if (fate === 'crash') cluster.node(6).crash();
      await appendEach(topic, cluster.node(4), values);
      if (fate === 'wipe') cluster.node(6).wipe();
      for (const node of [cluster.node(4), cluster.node(5)]) {
        node.crash();
        remove(node, JOURNAL);
        node.disk.loseState(node.disk.stateKeys().filter((key) => key.startsWith('checkpoint/')));
      }
      await cluster.start();
      const refusal = await topic.append(cluster.node(1), 'next');
      t.like(refusal, { code: 'DATA_DAMAGED' });
      t.regex(refusal.message, /offsets from 0 on may be lost/);
    }));
}

test('a replica that outlived the wait, and knows of a lost write, keeps it until an operator gives it up', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    const [torn, whole, behind] = [4, 5, 6].map((id) => cluster.node(id));
    behind.crash();
    await appendEach(topic, torn, values);
    await cluster.sleep(50);
    torn.crash();
    await whole.stop();
    await corrupt(torn, JOURNAL, values.at(-1));
    torn.disk.loseState(torn.disk.stateKeys().filter((key) => key.startsWith('checkpoint/')));
    await Promise.all([torn.start(), behind.start()]);
    await cluster.until('it goes on', () => topic.state.isr.join() === '4,6');
    t.truthy(cluster.log.named('replica.survivor-trusted')[0]);
    await cluster.start();
    const { source } = await cluster.until(
      'it says so',
      () => cluster.log.named('replica.forked')[0],
    );
    t.is(source, whole.host);
    t.deepEqual(topic.state.isr, [4, 6]);
    unwrap(await topic.append(torn, 'next'));
    const served = await topic.values(whole, { fromFollower: true });
    t.deepEqual(served, [...values.slice(0, -1), 'next']);

    const { placement } = torn.operations;
    const plan = unwrap(await placement.planRecovery(10_000));
    t.like(plan, [{ survivor: torn.id, overruled: [whole.id], isLeading: true }]);
    unwrap(await placement.recoverPartitions(plan, 10_000));
    await allInSync(cluster, topic);
    t.deepEqual(await topic.values(whole, { fromFollower: true, forward: false }), served);
  }));

test('one bad checksum in a shared journal stops no partition that has another copy', (t) =>
  scenario(t, {}, async (cluster) => {
    const other = await createPartition(cluster, [1, 2, 3], { name: 'other' });
    unwrap(await other.append(cluster.node(1), 'a'));
    const topic = await writeAndCrash(cluster, [1, 2, 3]);
    for (const node of cluster.nodes) await corrupt(node, JOURNAL, values[node.id]);
    await cluster.start();
    await expectWhole(t, cluster, topic);
    t.deepEqual(await other.values(cluster.node(1)), ['a']);
  }));

test('when every journal is lost, the partition stops and names the offsets', (t) =>
  scenario(t, apart, async (cluster) => {
    const other = await createPartition(cluster, [4, 1], { name: 'other' });
    const topic = await writeAndCrash(cluster, [4, 5, 6], { quietMs: 5000 });
    for (const id of [4, 5, 6]) remove(cluster.node(id), JOURNAL);
    await cluster.start();
    const refusal = await topic.endOffset(cluster.node(1));
    t.like(refusal, { code: 'DATA_DAMAGED' });
    t.regex(refusal.message, /offsets 0 to 5 were committed/);
    t.is(cluster.log.named('partition.halted')[0].fields.reason, refusal.message);
    t.like(await other.append(cluster.node(1), 'a'), { ok: true });

    await Promise.all([4, 5, 6].map((id) => cluster.node(id).restart()));
    await cluster.start();
    t.like(await topic.append(cluster.node(1), 'late'), { code: 'DATA_DAMAGED' });
  }));

test('an only replica stops if its checkpoint proves that a torn-looking write had committed', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await writeAndCrash(cluster, [4], { quietMs: 5000 });
    await corrupt(cluster.node(4), JOURNAL, values.at(-1));
    await cluster.start();
    const refusal = await topic.fetch(cluster.node(1), 5);
    t.like(refusal, { code: 'DATA_DAMAGED' });
    t.regex(refusal.message, /5 to 5/);
  }));
