import test from 'ava';
import { unwrap } from '../../../src/model/errors.ts';
import { groupScenario } from '../../support/group-scenario.ts';

/** An open transaction, and the fields that put a commit inside it. */
async function begin(group, transactionalId = 'job') {
  const { transactions } = group.operations;
  const request = { transactionalId, timeoutMs: 10_000, forward: true };
  const { instance } = unwrap(
    await transactions.start({ ...request, transactionTimeoutMs: 60_000 }),
  );
  const named = { ...request, instance, sequence: 0 };
  const { id, epoch } = unwrap(await transactions.begin(named));
  return {
    inside: {
      transaction: { transactionalId, enrols: true, producerId: id, producerEpoch: epoch },
    },
    finish: async (commit) =>
      unwrap(await group.operations.transactions.finish({ ...named, commit })),
  };
}

test('offsets in an open transaction are not handed out, even after a failover (KIP-447)', (t) =>
  groupScenario(t, { voters: 3 }, async (group, cluster) => {
    const a = await group.join('a');
    await a.commit({ 0: 1, 1: 1 });
    const { inside, finish } = await begin(group);
    unwrap(await a.commit({ 0: 9 }, inside));
    await group.failOver();
    t.deepEqual(await group.committed(), { 0: 1, 1: 1 });
    t.deepEqual(await group.committed({ stable: true }), { 0: 'unstable', 1: 1 });

    const waiting = group.committed({ stable: true });
    await cluster.sleep(50);
    await finish(true);
    t.deepEqual(await waiting, { 0: 9, 1: 1 });
  }));

test('an aborted transaction leaves no offsets, and takes none afterwards', (t) =>
  groupScenario(t, {}, async (group) => {
    const a = await group.join('a');
    const { inside, finish } = await begin(group);
    unwrap(await a.commit({ 0: 9 }, inside));
    await finish(false);
    t.false((await a.commit({ 0: 9 }, inside)).ok);
    t.deepEqual(await group.committed({ stable: true }), {});
  }));

test('a zombie cannot commit offsets in a transaction after a rebalance (KIP-447)', (t) =>
  groupScenario(t, {}, async (group) => {
    const a = await group.join('a');
    const zombie = { member: a.claim };
    const { inside, finish } = await begin(group);
    await group.settle(a, await group.join('b'));
    t.is((await a.commit({ 3: 9 }, { ...inside, ...zombie })).code, 'STALE_MEMBER_EPOCH');
    t.is((await a.commit({ 3: 9 }, { ...inside, member: undefined })).code, 'UNKNOWN_MEMBER');
    unwrap(await a.commit({ 0: 9 }, { ...inside, ...zombie }));
    await finish(true);
    t.deepEqual(await group.committed(), { 0: 9 });
  }));

test('the order of the log decides between a transaction and a plain commit', (t) =>
  groupScenario(t, {}, async (group) => {
    const a = await group.join('a');
    const { inside, finish } = await begin(group);
    await a.commit({ 0: 1 });
    await a.commit({ 0: 2, 1: 2 }, inside);
    await a.commit({ 1: 3 });
    await finish(true);
    t.deepEqual(await group.committed(), { 0: 2, 1: 3 });
  }));

test('a coordinator loads the same group from a log that the cleaner has compacted', (t) => {
  const settings = {
    'offsets.topic.segment.bytes': '2048',
    'log.cleaner.backoff.ms': '200',
    'log.cleaner.delete.retention.ms': '0',
    'log.cleaner.min.cleanable.ratio': '0.01',
  };
  return groupScenario(t, { voters: 3, settings }, async (group, cluster) => {
    const [a, b, gone] = [await group.join('a'), await group.join('b'), await group.join('c')];
    await gone.leave();
    await group.settle(a, b);
    for (const [commit, offset] of [
      [true, 7],
      [false, 8],
    ]) {
      const { inside, finish } = await begin(group);
      unwrap(await a.commit({ 0: offset }, inside));
      await finish(commit);
    }
    for (let offset = 1; offset <= 60; offset++) await b.commit({ 3: offset });
    const before = await group.describe();
    await cluster.until(
      'each replica is compacted',
      () => new Set(cluster.log.named('cleaner.compacted').map(({ source }) => source)).size === 3,
    );
    await cluster.sleep(2000);

    await group.failOver();
    t.deepEqual(await group.describe(), before);
    t.deepEqual(await group.committed({ stable: true }), { 0: 7, 3: 60 });
  });
});

test('a late forward-only commit does not take back its own transaction’s offset', (t) =>
  groupScenario(t, {}, async (group) => {
    const a = await group.join('a');
    const { inside, finish } = await begin(group);
    for (const offset of [5, 10, 5])
      unwrap(await a.commit({ 0: offset }, { ...inside, onlyForward: true }));
    await finish(true);
    t.deepEqual(await group.committed({ stable: true }), { 0: 10 });
  }));
