import test from 'ava';
import { machines } from '../../src/actors/machines.ts';
import { unwrap } from '../../src/model/errors.ts';
import { appendEach, corrupt, numbered, SEGMENTS } from '../support/damage.ts';
import { healthOf, move, moved, placementOf } from '../support/moves.ts';
import { createPartition, scenario } from '../support/scenario.ts';

const TIMEOUT_MS = 10_000;

/** Nodes 4 to 6 hold the data, so that they can fail without taking the quorum along. */
const apart = { observers: 3 };
const own = { fromFollower: true, forward: false };

test('a read that a move overtakes is sent to the new leader, and not told that its records are gone', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5]);
    const old = cluster.node(4);
    await appendEach(topic, old, numbered(3));
    await old.stop();
    await cluster.start();
    await cluster.until('it leads again', () => topic.state.leader === 4);
    await cluster.sleep(500);
    old.disk.stall(3000);
    const reads = [
      topic.fetch(old, 0, { forward: false }),
      topic.endOffset(old, { at: 'timestamp', value: 0, forward: false }),
    ];
    await cluster.sleep(100);
    void move(cluster, [5]);
    t.like(await Promise.all(reads), [{ code: 'NOT_LEADER' }, { code: 'NOT_LEADER' }]);
  }));

// After a crash that checkpoint would fit the new log, and may hold a transaction open whose marker is gone.
test('a replica that is moved back joins only once the checkpoint of its old copy is erased', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5]);
    const away = cluster.node(5);
    const checkpoints = () => away.disk.stateKeys().filter((key) => key.startsWith('checkpoint/'));
    unwrap(await topic.append(cluster.node(4), 'a'));
    await cluster.sleep(100);
    await away.stop();
    t.is(checkpoints().length, 1);
    unwrap(await move(cluster, [4]));
    await moved(cluster, topic, [4]);
    unwrap(await move(cluster, [4, 5]));
    await away.start();
    await moved(cluster, topic, [4, 5]);
    t.deepEqual(checkpoints(), []);
    await cluster.sleep(100);
    t.deepEqual(await topic.values(away, own), ['a']);
  }));

test('a move that would keep only a damaged replica is refused until that is mended', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5]);
    const [damaged, whole] = [cluster.node(4), cluster.node(5)];
    const values = numbered(5);
    await appendEach(topic, damaged, values);
    await whole.stop();
    await damaged.stop();
    await corrupt(damaged, SEGMENTS, values[2]);
    await damaged.start();
    await cluster.until('it leads again', () => topic.state.leader === 4);
    t.false((await topic.fetch(damaged, 2, { timeoutMs: 1000 })).ok);
    t.like(await move(cluster, [4]), { code: 'DATA_DAMAGED' });
    await cluster.start();
    await cluster.sleep(3000);
    unwrap(await move(cluster, [4]));
    await moved(cluster, topic, [4]);
    t.deepEqual(await topic.values(damaged), values);
  }));

test('a move does not wait to keep only a replica that is down, which may come back damaged', (t) =>
  scenario(t, apart, async (cluster) => {
    const topic = await createPartition(cluster, [4, 5]);
    await cluster.node(4).stop();
    t.like(await move(cluster, [4]), { code: 'NOT_ENOUGH_REPLICAS', outcome: 'failed' });
    unwrap(await move(cluster, [5]));
    await moved(cluster, topic, [5]);
  }));

test('min.insync.replicas cannot be raised above what a cancellation would leave', (t) =>
  scenario(t, apart, async (cluster) => {
    await createPartition(cluster, [4]);
    await cluster.node(5).stop();
    unwrap(await move(cluster, [4, 5]));
    const request = { name: 'topic', set: { 'min.insync.replicas': '2' }, unset: [] };
    t.like(await cluster.controller.operations.configureTopic(request, TIMEOUT_MS), {
      code: 'INVALID_CONFIG',
    });
  }));

test('a new replica that writes have come to need does not queue behind throttled ones', (t) =>
  scenario(t, apart, async (cluster) => {
    const { operations } = cluster.controller;
    const leader = cluster.node(4);
    const assignments = Array.from({ length: 200 }, () => [4]);
    const request = { name: 'crowd', assignments, settings: {} };
    const { topicId } = unwrap(await operations.createTopic(request, TIMEOUT_MS));
    const settings = { 'min.insync.replicas': '2' };
    const topic = await createPartition(cluster, [4, 5], { settings });
    const writes = assignments.map((_, partition) =>
      topic.append(leader, 'x'.repeat(100), { topicId, partition }),
    );
    (await Promise.all([...writes, topic.append(leader, 'a')])).forEach(unwrap);
    unwrap(await placementOf(cluster).throttleMoves({ sendRate: 1 }, TIMEOUT_MS));
    const moves = assignments.map((_, partition) => ({ topic: 'crowd', partition, replicas: [6] }));
    unwrap(await placementOf(cluster).move({ moves }, TIMEOUT_MS));
    unwrap(await move(cluster, [4, 6]));
    await cluster.sleep(50);
    await cluster.node(5).stop();
    t.like(await topic.append(leader, 'b', { timeoutMs: 100 }), { code: 'NOT_ENOUGH_REPLICAS' });
    await cluster.sleep(300);
    t.deepEqual(topic.state.isr, [4, 6]);
  }));

test('a move that waits for a broker or a throttle costs its leader no ticks', (t) => {
  let reviews = 0;
  const { reviewInSyncSet: review } = machines.replica.implementations.actions;
  const reviewInSyncSet = (...given) => {
    reviews++;
    review(...given);
  };
  const replica = machines.replica.provide({ actions: { reviewInSyncSet } });
  return scenario(t, { ...apart, machines: { replica } }, async (cluster) => {
    const topic = await createPartition(cluster, [4]);
    await appendEach(topic, cluster.node(4), numbered(3));
    unwrap(await placementOf(cluster).throttleMoves({ sendRate: 1 }, TIMEOUT_MS));
    await cluster.node(6).stop();
    unwrap(await move(cluster, [5, 6]));
    await cluster.sleep(1000);
    const before = reviews;
    await cluster.sleep(1000);
    t.true(before > 0);
    t.is(reviews, before);
    unwrap(await placementOf(cluster).throttleMoves({ sendRate: 0 }, TIMEOUT_MS));
    await cluster.start();
    await moved(cluster, topic, [5, 6]);
  });
});

test('no node is safe to stop on the strength of one that has died and is not yet fenced', (t) =>
  scenario(t, apart, async (cluster) => {
    await createPartition(cluster, [4, 5, 6]);
    cluster.node(6).crash();
    const { nodes } = await healthOf(cluster.controller);
    t.true(cluster.controller.operations.cluster.isLive(6));
    t.regex(nodes[3].stopRisk, /topic\/0/);
  }));
