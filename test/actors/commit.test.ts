import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { createPartition, scenario } from '../support/scenario.ts';

const direct = { forward: false };
const leaderIs = (cluster, topic, id) =>
  cluster.until(`node ${id} knows that it leads`, () => {
    const { topicsById } = cluster.node(id).operations.cluster;
    return topicsById.get(topic.topicId).partitions[0].leader === id;
  });

test('an acknowledged write is on every in-sync replica', (t) =>
  scenario(t, {}, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    t.like(await topic.append(cluster.node(2), ['a', 'b']), { ok: true, value: { baseOffset: 0 } });
    await cluster.sleep(100);
    for (const node of cluster.nodes) {
      t.deepEqual(await topic.values(node, { fromFollower: true, forward: false }), ['a', 'b']);
    }
  }));

test('a write that outlives its epoch is unknown, even though the next leader commits it', (t) =>
  scenario(t, {}, async (cluster) => {
    const [old, next] = cluster.nodes;
    const topic = await createPartition(cluster, [1, 2, 3]);
    await topic.append(old, 'a');
    // The batch reaches both followers, and their answers never come back.
    const mend = cluster.cut(cluster.others(old), [old]);
    const waiting = topic.append(old, 'b', { ...direct, timeoutMs: 60_000 });
    await leaderIs(cluster, topic, 2);
    t.deepEqual(await topic.values(next), ['a', 'b']);
    await cluster.until('it gives up on their streams', () => {
      const ended = cluster.log.named('peer.disconnected');
      return ended.some(({ source, fields }) => source === 'node-1' && fields.lane === 'data');
    });
    mend();
    t.like(await waiting, { ok: false, code: 'NOT_LEADER', outcome: 'unknown' });
  }));

test('a new leader serves nothing until it has caught up on committed state', (t) =>
  scenario(t, { observers: 3 }, async (cluster) => {
    const [old, next, third] = [cluster.node(4), cluster.node(5), cluster.node(6)];
    const topic = await createPartition(cluster, [4, 5, 6]);
    await topic.append(old, 'a');
    // The followers hold the batch, but have not yet heard that it committed.
    old.crash();
    const mend = cluster.separate([next], [third]);
    await leaderIs(cluster, topic, 5);
    const soon = { ...direct, timeoutMs: 300 };
    const early = [
      topic.endOffset(next, soon),
      topic.fetch(next, 0, soon),
      topic.append(next, 'b', soon),
    ];
    for (const result of await Promise.all(early)) t.like(result, { ok: false, outcome: 'failed' });
    mend();
    t.deepEqual(await topic.values(next), ['a']);
  }));

test('the end offset never goes back after a failover', (t) =>
  scenario(t, {}, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    for (let count = 1; count <= 6; count++) {
      const leader = await cluster.until('there is a leader', () => topic.leader);
      unwrap(await topic.append(leader, String(count)));
      t.is(unwrap(await topic.endOffset(leader)).offset, count);
      leader.crash();
      t.is(unwrap(await topic.endOffset(cluster.others(leader)[0])).offset, count);
      await cluster.start();
      await cluster.until('all are in sync', () => topic.state.isr.length === 3);
    }
  }));

test('no failure looks like a success at offset 0', (t) =>
  scenario(t, {}, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    const via = cluster.node(2);
    const failures = [
      await topic.append(via, 'a', { expectedOffset: 5 }),
      await topic.append(via, 'a', direct),
      await topic.append(via, 'a', { partition: 1 }),
      await topic.fetch(via, 1),
    ];
    t.deepEqual(
      failures.map(({ ok, code, value }) => [ok, code, value]),
      ['UNEXPECTED_OFFSET', 'NOT_LEADER', 'UNKNOWN_PARTITION', 'OFFSET_OUT_OF_RANGE'].map(
        (code) => [false, code, undefined],
      ),
    );
    t.like(await topic.append(via, 'a', { expectedOffset: 0 }), {
      ok: true,
      value: { baseOffset: 0 },
    });
  }));

test('every acknowledged write survives power loss on all nodes at once', async (t) => {
  for (let seed = 1; seed <= 10; seed++) {
    await scenario(t, { seed }, async (cluster) => {
      const topic = await createPartition(cluster, [1, 2, 3]);
      const values = Array.from({ length: 20 }, (_, index) => `v${index}`);
      await Promise.all(
        values.map(async (value) => unwrap(await topic.append(cluster.node(1), value))),
      );
      for (const node of cluster.nodes) node.losePower();
      await cluster.start();
      t.deepEqual(await topic.values(cluster.node(3)), values);
    });
  }
});

test('a deposed leader answers no read and no refusal from its own memory', (t) =>
  scenario(t, {}, async (cluster) => {
    const [old, next] = cluster.nodes;
    const topic = await createPartition(cluster, [1, 2, 3]);
    await topic.append(old, 'a');
    old.pause();
    await leaderIs(cluster, topic, 2);
    unwrap(await topic.append(next, 'b'));
    cluster.separate([old]);
    old.resume();
    const soon = { ...direct, timeoutMs: 500 };
    const stale = [
      topic.endOffset(old, soon),
      topic.append(old, 'c', { ...soon, expectedOffset: 2 }),
      topic.fetch(old, 2, soon),
    ];
    for (const { ok, code } of await Promise.all(stale)) {
      t.false(ok);
      t.true(['TIMED_OUT', 'NOT_LEADER', 'NOT_ENOUGH_REPLICAS'].includes(code), code);
    }
  }));

test('a returning leader truncates to where the epochs diverge', (t) =>
  scenario(t, {}, async (cluster) => {
    const [old, next] = cluster.nodes;
    const topic = await createPartition(cluster, [1, 2, 3]);
    await topic.append(old, 'a');
    const mend = cluster.separate([old]);
    t.like(await topic.append(old, ['lost', 'too'], { acks: 'leader' }), { ok: true });
    t.deepEqual(await topic.values(old), ['a']);
    old.losePower();
    await leaderIs(cluster, topic, 2);
    await topic.append(next, 'b');
    await cluster.sleep(10_000);
    mend();
    await cluster.start();
    await leaderIs(cluster, topic, 1);
    t.deepEqual(await topic.values(old), ['a', 'b']);
    t.like(cluster.log.named('replica.truncated'), [{ fields: { from: 3, to: 1 } }]);
  }));

test('a restarted broker never leads an epoch that it held, even as the only replica', (t) =>
  scenario(t, { voters: 1 }, async (cluster) => {
    const topic = await createPartition(cluster, [1]);
    await topic.append(cluster.node(1), 'a');
    const { leaderEpoch } = topic.state;
    cluster.node(1).crash();
    await cluster.start();
    t.true(topic.state.leaderEpoch > leaderEpoch);
    t.deepEqual(await topic.values(cluster.node(1)), ['a']);
  }));

test('of appends that race for one offset, exactly one wins', (t) =>
  scenario(t, {}, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2, 3]);
    const results = await Promise.all(
      cluster.nodes.map((node) => topic.append(node, `from ${node.id}`, { expectedOffset: 0 })),
    );
    t.deepEqual(
      results.map(({ code }) => code ?? 'ok').sort((a, b) => a.localeCompare(b)),
      ['ok', 'UNEXPECTED_OFFSET', 'UNEXPECTED_OFFSET'],
    );
    t.is((await topic.values(cluster.node(1))).length, 1);
  }));
