import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { createPartition, scenario } from '../support/scenario.ts';

const isrIs = (cluster, topic, ...ids) =>
  cluster.until(`all know the in-sync set as ${ids.join()}`, () =>
    cluster.readyNodes.every(({ operations }) => {
      return (
        operations.cluster.topicsById.get(topic.topicId).partitions[0].isr.join() === ids.join()
      );
    }),
  );

/** Three voters that hold no data, so that brokers can fail without taking the quorum along. */
const apart = { observers: 3 };

test('a dead follower leaves the in-sync set, and rejoins once it has caught up', (t) =>
  scenario(t, {}, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    cluster.node(3).crash();
    unwrap(await topic.append(cluster.node(1), 'a'));
    t.deepEqual(topic.state.isr, [1, 2]);
    await cluster.start();
    await isrIs(cluster, topic, 1, 2, 3);
    t.deepEqual(await topic.values(cluster.node(3), { fromFollower: true, forward: false }), ['a']);
  }));

test('the in-sync set stops at its minimum, refuses writes, and takes a replacement', (t) =>
  scenario(t, apart, async (cluster) => {
    const leader = cluster.node(4);
    const topic = await createPartition(cluster, [4, 5, 6]);
    cluster.node(6).crash();
    unwrap(await topic.append(leader, 'a'));
    cluster.node(5).crash();
    await cluster.sleep(5000);
    t.deepEqual(topic.state.isr, [4, 5]);
    t.like(await topic.append(leader, 'b'), { code: 'NOT_ENOUGH_REPLICAS', outcome: 'failed' });
    await cluster.node(6).start();
    await isrIs(cluster, topic, 4, 6);
    unwrap(await topic.append(leader, 'c'));
    t.deepEqual(await topic.values(leader), ['a', 'c']);
  }));

test('a replica outside the in-sync set is never elected', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    cluster.node(6).crash();
    unwrap(await topic.append(cluster.node(4), 'a'));
    cluster.node(4).crash();
    cluster.node(5).crash();
    await cluster.node(6).start();
    await cluster.sleep(5000);
    t.is(topic.state.leader, -1);
    t.regex((await topic.append(cluster.node(6), 'b', { timeoutMs: 300 })).message, /are all down/);
    await cluster.node(5).start();
    t.deepEqual(await topic.values(cluster.node(6)), ['a']);
  }));

test('a leader drops a follower that only it cannot reach', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    cluster.separate([cluster.node(4)], [cluster.node(6)]);
    unwrap(await topic.append(cluster.node(4), 'a', { timeoutMs: 3000 }));
    t.like(topic.state, { leader: 4, isr: [4, 5] });
    t.is(cluster.log.named('broker.fenced').length, 0);
  }));

test('a leader that cannot reach the minimum gives up leading', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    cluster.separate([cluster.node(4)], [cluster.node(5), cluster.node(6)]);
    void topic.append(cluster.node(4), 'stuck');
    await isrIs(cluster, topic, 5, 6);
    t.like(await topic.append(cluster.node(5), 'a'), { ok: true });
  }));

test('a follower whose disk stalls is dropped, and its node is fenced', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5, 6]);
    cluster.node(6).disk.stall(30_000);
    unwrap(await topic.append(cluster.node(4), 'a', { timeoutMs: 12_000 }));
    t.deepEqual(topic.state.isr, [4, 5]);
    await cluster.until(
      'it is fenced',
      () => cluster.controller.operations.cluster.brokers.get(6).fenced,
    );
    await isrIs(cluster, topic, 4, 5, 6);
  }));

test('a wiped replica is neither in sync nor electable until it has been rebuilt', (t) =>
  scenario(t, apart, async (cluster) => {
    const [first, second, third] = [cluster.node(4), cluster.node(5), cluster.node(6)];
    const topic = await createPartition(cluster, [4, 5, 6]);
    third.crash();
    unwrap(await topic.append(first, 'a'));
    first.crash();
    second.wipe();
    await second.start();
    await isrIs(cluster, topic, 4);
    await cluster.sleep(3000);
    t.is(topic.state.leader, -1);
    await cluster.start();
    await isrIs(cluster, topic, 4, 5, 6);
    t.deepEqual(await topic.values(second, { fromFollower: true, forward: false }), ['a']);
  }));

test('leadership goes back to the preferred replica with no write in doubt', (t) =>
  scenario(t, {}, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    cluster.node(1).crash();
    await cluster.until('another leads', () => topic.state.leader === 2);
    await cluster.start();
    const writes = [];
    while (topic.state.leader !== 1) {
      writes.push(topic.append(cluster.node(3), String(writes.length)));
      await cluster.sleep(3);
    }
    const offsets = (await Promise.all(writes)).map((result) => unwrap(result).baseOffset);
    t.deepEqual(offsets, [...writes.keys()]);
  }));

test('a brief reset after a long quiet drops no follower', async (t) => {
  for (let seed = 1; seed <= 6; seed++) {
    await scenario(t, { ...apart, seed }, async (cluster) => {
      const topic = await createPartition(cluster, [4, 5, 6]);
      await topic.append(cluster.node(4), 'a');
      await cluster.sleep(11_000);
      for (const stream of cluster.network.streams) {
        if (/^node-[45]node-[45]:/.test(stream.dialler + stream.address)) stream.reset();
      }
      unwrap(await topic.append(cluster.node(4), 'b'));
      await cluster.sleep(1000);
      t.is(topic.state.partitionEpoch, 0);
    });
  }
});
