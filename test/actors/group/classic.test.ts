import test from 'ava';
import { unwrap } from '../../../src/model/errors.ts';
import { groupScenario } from '../../support/group-scenario.ts';

const speaking = (...names) => ({
  protocols: names.map((name) => ({ name, metadata: Buffer.from(name) })),
});

async function stablePair(group, [first, second] = []) {
  const [a, b] = [group.classic('a', first), group.classic('b', second)];
  await group.stabilize(a);
  await group.stabilize(a, b);
  return [a, b];
}

test('a rebalance goes from joins to a generation to the leader’s assignment', (t) =>
  groupScenario(t, {}, async (group, cluster) => {
    const [a, b] = [group.classic('a'), group.classic('b', { takesIdFirst: true })];
    await group.stabilize(a);
    t.like(unwrap(await b.join()), { isIdOnly: true, generation: -1 });
    t.true((await a.heartbeat()).ok);

    const joining = b.join();
    await cluster.sleep(20);
    const { state, members } = await group.describe();
    t.is(state, 'PreparingRebalance');
    t.deepEqual(
      [String(members[0].classicMetadata), String(members[0].classicAssignment)],
      ['', `for ${a.memberId}`],
    );
    t.is((await a.heartbeat()).code, 'REBALANCE_IN_PROGRESS');
    t.is((await a.sync()).code, 'REBALANCE_IN_PROGRESS');
    t.true((await a.commit({ 0: 1 })).ok);

    const led = unwrap(await a.join());
    t.deepEqual(
      led.members.map(({ metadata }) => String(metadata)),
      ['a', 'b'],
    );
    t.like(unwrap(await joining), { generation: 2, leaderId: a.memberId, members: [] });
    t.is((await a.commit({ 0: 2 })).code, 'REBALANCE_IN_PROGRESS');

    const syncing = b.sync();
    await a.sync({ [b.memberId]: 'all' });
    t.is(String(unwrap(await syncing).assignment), 'all');
    a.epoch--;
    t.is((await a.heartbeat()).code, 'ILLEGAL_GENERATION');
    t.is((await a.commit({ 0: 2 })).code, 'ILLEGAL_GENERATION');
  }));

test('a member that the group leader left out gets empty bytes, and member bytes stay opaque', (t) =>
  groupScenario(t, {}, async (group) => {
    const metadata = Buffer.from([0xff, 0, 0x7f, 0xff, 0xff, 0xff]);
    const fields = { protocolType: 'consumer', protocols: [{ name: 'own', metadata }] };
    const [a, b] = await stablePair(group, [fields, fields]);
    await Promise.all([a.join(), b.join()]);
    t.deepEqual(unwrap(await a.sync({ [a.memberId]: metadata })).assignment, metadata);
    t.is(unwrap(await b.sync()).assignment.length, 0);
    t.like((await group.describe()).members[0], {
      classicMetadata: metadata,
      classicAssignment: metadata,
      assignment: [],
    });
  }));

test('a failover forces no rebalance, and one between join and sync keeps the generation', (t) =>
  groupScenario(t, { voters: 3 }, async (group) => {
    const [a, b] = await stablePair(group);
    const before = await group.describe();
    await group.failOver();
    t.true((await a.heartbeat()).ok);
    t.deepEqual(await group.describe(), before);

    const slow = { rebalanceTimeoutMs: 30_000 };
    await Promise.all([a.join(slow), group.cluster.sleep(50).then(() => b.join(slow))]);
    await group.failOver();
    t.is(unwrap(await a.join()).generation, before.epoch + 1);
    await a.sync({ [b.memberId]: 'kept' });
    t.is(String(unwrap(await b.sync()).assignment), 'kept');
  }));

test('a coordinator that is cut off does not keep a join waiting', (t) =>
  groupScenario(t, { voters: 3 }, async (group, cluster) => {
    const slow = { sessionTimeoutMs: 300_000, rebalanceTimeoutMs: 300_000 };
    await group.stabilize(group.classic('a', slow));
    const via = group.coordinator;
    cluster.separate([via]);
    let result;
    void group
      .classic('b', slow)
      .join({ via, forward: false, timeoutMs: 3_600_000 })
      .then((each) => (result = each));
    t.like(await cluster.until('the join ends', () => result, 6000), {
      code: 'NOT_COORDINATOR',
      outcome: 'unknown',
    });
  }));

test('a follower that joins again unchanged causes no rebalance, and a changed one does', (t) =>
  groupScenario(t, {}, async (group, cluster) => {
    const [a, b] = await stablePair(group);
    t.is(unwrap(await b.join()).generation, 2);
    t.true((await a.heartbeat()).ok);
    void b.join(speaking('plain'));
    await cluster.sleep(20);
    t.is((await a.heartbeat()).code, 'REBALANCE_IN_PROGRESS');
  }));

test('a member that does not join in time is left out, and the waiting one outlives its session', (t) =>
  groupScenario(t, {}, async (group) => {
    const [a, b] = [group.classic('a'), group.classic('b', { sessionTimeoutMs: 1000 })];
    await group.stabilize(a);
    const joined = unwrap(await b.join());
    t.deepEqual(
      joined.members.map(({ memberId }) => memberId),
      [b.memberId],
    );
    t.is((await a.heartbeat()).code, 'UNKNOWN_MEMBER');
    t.is((await a.join()).code, 'UNKNOWN_MEMBER');
  }));

test('a leader that never assigns is dropped', (t) =>
  groupScenario(t, {}, async (group) => {
    const [a, b] = await stablePair(group);
    await Promise.all([a.join(), b.join()]);
    t.is((await b.sync()).code, 'REBALANCE_IN_PROGRESS');
    t.is(unwrap(await b.join()).leaderId, b.memberId);
  }));

test('members leave or lapse until the group is empty', (t) =>
  groupScenario(t, {}, async (group, cluster) => {
    const [a, b] = await stablePair(group, [{ sessionTimeoutMs: 1000 }]);
    const refusals = unwrap(
      await group.call('removeMembers', { members: [{ memberId: 'nobody' }, b.claim] }),
    );
    t.deepEqual(
      [...refusals].map(([index, { code }]) => [index, code]),
      [[0, 'UNKNOWN_MEMBER']],
    );
    t.is((await a.heartbeat()).code, 'REBALANCE_IN_PROGRESS');
    await cluster.sleep(1300);
    t.like(await group.describe(), {
      state: 'Empty',
      type: 'classic',
      protocolType: 'test',
      members: [],
    });
  }));

test('a static leader that restarts keeps its generation and assignment, and fences its past', (t) =>
  groupScenario(t, {}, async (group) => {
    const [a, b] = await stablePair(group, [{ instanceId: 'one' }]);
    const next = group.classic('a', { instanceId: 'one' });
    t.like(unwrap(await next.join()), {
      generation: 2,
      skipAssignment: true,
      leaderId: next.memberId,
    });
    t.is(String(unwrap(await next.sync()).assignment), `for ${a.memberId}`);
    t.true((await b.heartbeat()).ok);
    t.is((await a.heartbeat()).code, 'FENCED_INSTANCE_ID');

    const older = group.classic('a', { instanceId: 'one', canSkipAssignment: false });
    t.like(unwrap(await older.join()), { generation: 2, leaderId: next.memberId, members: [] });
    await group.call('removeMembers', { members: [{ memberId: '', instanceId: 'one' }] });
    t.is((await group.describe()).memberCount, 1);
  }));

test('the protocol is one that all members speak, and a member with none is refused', (t) =>
  groupScenario(t, {}, async (group) => {
    await stablePair(group, [speaking('x', 'y'), speaking('z', 'y')]);
    t.is((await group.describe()).protocolName, 'y');
    for (const fields of [
      speaking('x', 'z'),
      speaking(),
      { ...speaking('y'), protocolType: 'other' },
    ]) {
      t.is((await group.classic('c', fields).join()).code, 'INCONSISTENT_GROUP_PROTOCOL');
    }
  }));

test('the initial delay gathers the first members into one generation', (t) =>
  groupScenario(t, { settings: { 'group.initial.rebalance.delay.ms': '1000' } }, async (group) => {
    await group.stabilize(group.classic('a'), group.classic('b'), group.classic('c'));
    t.like(await group.describe(), { epoch: 1, memberCount: 3, state: 'Stable' });
  }));

test('a group changes protocol only while it is empty, and keeps its offsets', (t) =>
  groupScenario(t, {}, async (group) => {
    const a = group.classic('a');
    await group.stabilize(a);
    await a.commit({ 0: 9 });
    t.is((await group.member('b').join()).code, 'INCONSISTENT_GROUP_PROTOCOL');
    await group.call('removeMembers', { members: [a.claim] });

    const b = await group.join('b');
    t.deepEqual(b.partitions, [0, 1, 2, 3]);
    t.is((await group.classic('c').join()).code, 'INCONSISTENT_GROUP_PROTOCOL');
    await b.leave();
    await group.stabilize(group.classic('c'));
    t.like(await group.describe(), { type: 'classic', state: 'Stable' });
    t.deepEqual(await group.committed(), { 0: 9 });
  }));

test('a classic consumer’s bytes say what it reads, and so which offsets are in use', (t) =>
  groupScenario(t, {}, async (group) => {
    const topics = Buffer.concat([
      Buffer.from('0000' + '00000001' + '0005', 'hex'),
      Buffer.from('topic'),
    ]);
    const a = group.classic('a', {
      protocolType: 'consumer',
      protocols: [{ name: 'range', metadata: topics }],
    });
    await a.join();
    await a.sync({
      [a.memberId]: Buffer.concat([topics, Buffer.from('00000001' + '00000003', 'hex')]),
    });
    const { topicId } = group;
    t.like((await group.describe()).members[0], {
      topics: ['topic'],
      assignment: [{ topicId, partitions: [3] }],
    });

    const partitions = [topicId, await group.createTopic('other', 1)].map((id) => ({
      topicId: id,
      partition: 0,
    }));
    const refusals = unwrap(await group.call('deleteOffsets', { partitions }));
    t.deepEqual([refusals.size, refusals.get(0).code], [1, 'GROUP_SUBSCRIBED_TO_TOPIC']);
  }));

test('a commit renews a session, and so does a join that is answered at once', (t) =>
  groupScenario(t, {}, async (group, cluster) => {
    const a = group.classic('a', { sessionTimeoutMs: 1000 });
    await group.stabilize(a);
    for (const renew of [() => a.commit({ 0: 1 }), () => a.commit({ 0: 2 }), () => a.join()]) {
      await cluster.sleep(700);
      t.true((await renew()).ok);
    }
    await cluster.sleep(700);
    t.true((await a.sync()).ok);
  }));

test('by default a first generation forms after a client’s 100 ms metadata backoff, and soon', (t) =>
  groupScenario(t, {}, async (group, cluster) => {
    await group.committed();
    for (const groupId of ['one', 'two', 'three']) {
      let result;
      void group
        .classic('a', { groupId })
        .join()
        .then((each) => (result = each));
      await cluster.sleep(145);
      t.is(result, undefined);
      await cluster.sleep(35);
      t.like(result, { value: { generation: 1 } });
    }
  }));
