import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { createPartition, scenario } from '../support/scenario.ts';

test('restarting every node in turn fails no write, and keeps their order', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    const writes = [];
    let isRolling = true;
    const load = (async () => {
      while (isRolling) {
        writes.push(topic.append(cluster.node(4), String(writes.length)));
        await cluster.sleep(5);
      }
    })();
    for (const id of [1, 2, 3]) {
      await cluster.node(id).restart();
      await cluster.until('all are in sync', () => topic.state.isr.length === 3);
    }
    isRolling = false;
    await load;
    const offsets = (await Promise.all(writes)).map((result) => unwrap(result).baseOffset);
    t.deepEqual(offsets, [...writes.keys()]);
  }));

test('a stopping controller hands over the quorum and its partitions first', (t) =>
  scenario(t, {}, async (cluster) => {
    const old = cluster.controller;
    const [next, third] = cluster.others(old);
    const topic = await createPartition(cluster, [old.id, next.id, third.id]);
    await old.stop();
    t.like(topic.state, { leader: next.id, isr: [next.id, third.id] });
    t.like(cluster.log.named('broker.fenced'), [{ fields: { reason: 'it is stopping' } }]);
    t.is(cluster.log.named('quorum.transferring').length, 1);
  }));

test('a whole cluster can stop at once, and comes back with everything', (t) =>
  scenario(t, {}, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    await topic.append(cluster.node(1), 'a');
    await Promise.all(cluster.nodes.map((node) => node.stop()));
    await cluster.start();
    t.deepEqual(await topic.values(cluster.node(2)), ['a']);
  }));

test('nodes that are paused together do not take each other for dead', (t) =>
  scenario(t, {}, async (cluster) => {
    const elections = cluster.log.named('quorum.elected').length;
    for (const node of cluster.nodes) node.pause();
    await cluster.sleep(30_000);
    for (const node of cluster.nodes) node.resume();
    await cluster.sleep(3000);
    t.is(cluster.log.named('broker.fenced').length, 0);
    t.is(cluster.log.named('quorum.elected').length, elections);
  }));

test('a broken connection fences a broker before its heartbeats are missed', (t) =>
  scenario(t, {}, async (cluster) => {
    const old = cluster.controller;
    const topic = await createPartition(
      cluster,
      [old, ...cluster.others(old)].map(({ id }) => id),
    );
    old.crash();
    await cluster.until('another leads', () => topic.state.leader !== old.id);
    t.like(cluster.log.named('broker.fenced'), [{ fields: { reason: 'its connection broke' } }]);
  }));

test('a broker that comes and goes waits longer each time', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    const isFenced = () => cluster.controller.operations.cluster.brokers.get(4).fenced;
    const waitsMs = [];
    for (let round = 0; round < 4; round++) {
      cluster.node(4).pause();
      await cluster.until('it is fenced', isFenced);
      const fromMs = cluster.scheduler.nowMs;
      cluster.node(4).resume();
      await cluster.until('it is back', () => !isFenced());
      waitsMs.push(cluster.scheduler.nowMs - fromMs);
    }
    t.deepEqual(
      waitsMs,
      waitsMs.toSorted((a, b) => a - b),
    );
    t.true(waitsMs[3] > 3000);
  }));

test('a waiting fetch wakes on a commit, through any node', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    const wait = { maxWaitMs: 9000 };
    const fetches = [
      topic.fetch(cluster.node(1), 0, wait),
      topic.fetch(cluster.node(2), 0, { ...wait, fromFollower: true }),
      topic.fetch(cluster.node(4), 0, { ...wait, fromFollower: true }),
    ];
    await cluster.sleep(1000);
    await topic.append(cluster.node(3), 'a');
    for (const result of await Promise.all(fetches)) t.is(unwrap(result).batches.length, 1);
    t.deepEqual(unwrap(await topic.fetch(cluster.node(4), 1, { maxWaitMs: 200 })).batches, []);
  }));

test('writes that time out on a stalled disk do not pile up without end', (t) =>
  scenario(
    t,
    { voters: 1, settings: { 'queued.max.request.bytes': '1048576' } },
    async (cluster) => {
      const [node] = cluster.nodes;
      const topic = await createPartition(cluster, [1]);
      node.disk.stall(9000);
      const codes = [];
      while (codes.length < 8) {
        codes.push((await topic.append(node, 'x'.repeat(500_000), { timeoutMs: 50 })).code);
      }
      t.deepEqual([codes[0], codes[7]], ['TIMED_OUT', 'OVERLOADED']);
      await cluster.sleep(10_000);
      t.like(await topic.append(node, 'a'), { ok: true });
    },
  ));
