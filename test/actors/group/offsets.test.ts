import test from 'ava';
import { groupMachine } from '../../../src/actors/group/machine.ts';
import { machines } from '../../../src/actors/machines.ts';
import { unwrap } from '../../../src/model/errors.ts';
import { groupScenario } from '../../support/group-scenario.ts';

const codesOf = (result) =>
  Object.fromEntries([...unwrap(result)].map(([index, { code }]) => [index, code]));
const reset = (group, byPartition) =>
  group.call('resetOffsets', { offsets: group.offsets(byPartition) });

test('a group that never committed has offset -1, epoch -1 and empty metadata, with no error', (t) =>
  groupScenario(t, {}, async (group) => {
    const partitions = [{ topicId: group.topicId, partition: 0 }];
    const [fetched] = unwrap(await group.call('fetchOffsets', { partitions, stable: true }));
    t.like(fetched, { partition: 0, offset: -1, leaderEpoch: -1, metadata: '', isUnstable: false });
    t.is((await group.call('describe')).code, 'UNKNOWN_GROUP');
  }));

test('a claim from before its group was deleted is fenced, though its member id has joined again', (t) =>
  groupScenario(t, {}, async (group) => {
    const before = await group.join('worker');
    const { claim } = before;
    unwrap(await before.leave());
    unwrap(await group.call('delete'));
    await group.failOver();
    const after = await group.join('worker');

    t.like(await after.commit({ 0: 99 }, { member: claim }), { code: 'STALE_MEMBER_EPOCH' });
    t.like(await after.heartbeat({ member: claim }), { code: 'FENCED_MEMBER_EPOCH' });
    unwrap(await after.commit({ 0: 1 }));
    t.deepEqual(await group.committed(), { 0: 1 });
  }));

test('a bad offset is refused by itself', (t) =>
  groupScenario(t, {}, async (group) => {
    const [good] = group.offsets({ 0: 0 });
    const offsets = [
      { ...good, leaderEpoch: 0, metadata: 'é' },
      { ...good, partition: 4 },
      { ...good, topicId: 'gone' },
      { ...good, metadata: 'é'.repeat(2049) },
      { ...good, offset: 2 ** 63 },
    ];
    t.deepEqual(codesOf(await group.call('commitOffsets', { offsets })), {
      1: 'UNKNOWN_PARTITION',
      2: 'UNKNOWN_TOPIC',
      3: 'OFFSET_METADATA_TOO_LARGE',
      4: 'INVALID_REQUEST',
    });
    t.like(unwrap(await group.call('fetchOffsets', { stable: false })), [offsets[0]]);
  }));

test('a commit is fenced by when the member got each partition, not by other rebalances', (t) =>
  groupScenario(t, {}, async (group) => {
    const a = await group.join('a');
    const early = { member: a.claim };
    const b = await group.join('b');
    await group.settle(a, b);
    t.true((await a.commit({ 0: 1 }, early)).ok);
    t.is((await a.commit({ 0: 2, 3: 2 })).code, 'STALE_MEMBER_EPOCH');
    await b.commit({ 3: 10 });
    await b.leave();
    await group.settle(a);
    t.is((await a.commit({ 3: 2 }, early)).code, 'STALE_MEMBER_EPOCH');
    t.deepEqual(await group.committed(), { 0: 1, 3: 10 });
    t.true((await a.commit({ 3: 11 })).ok);
  }));

test('without the fence, a lapsed member takes an offset back', (t) => {
  const group = groupMachine.provide({ guards: { isFencedCommit: () => false } });
  return groupScenario(t, { machines: { ...machines, group } }, async (unfenced) => {
    const zombie = await unfenced.join('a');
    await zombie.leave();
    await (await unfenced.join('b')).commit({ 0: 10 });
    await zombie.commit({ 0: 1 });
    t.deepEqual(await unfenced.committed(), { 0: 1 });
  });
});

test('a late forward-only commit does not take an offset back, and one that must follow another does not skip', (t) =>
  groupScenario(t, {}, async (group) => {
    const a = await group.join('a');
    await a.commit({ 0: 20, 1: 20 });
    await a.commit({ 0: 10, 1: 30 }, { onlyForward: true });
    const offsets = group
      .offsets({ 0: 50, 1: 50 })
      .map((each) => ({ ...each, follows: { atLeast: 30, atMost: 30 } }));
    t.deepEqual(codesOf(await a.commit({}, { offsets })), { 0: 'UNEXPECTED_OFFSET' });
    t.deepEqual(await group.committed(), { 0: 20, 1: 50 });
  }));

test('a forward-only commit writes only what has moved', (t) =>
  groupScenario(t, {}, async (group, cluster) => {
    const a = await group.join('a');
    await a.commit({ 0: 5, 1: 5 });
    await cluster.sleep(1000);
    await a.commit({ 0: 5, 1: 6 }, { onlyForward: true });
    const [same, moved] = unwrap(await group.call('fetchOffsets', { stable: false }));
    t.true(moved.commitTimeMs - same.commitTimeMs >= 1000);
  }));

test('a live group refuses a reset, a deletion and a stranger’s commit, and an idle one takes them', (t) =>
  groupScenario(t, {}, async (group) => {
    const a = await group.join('a');
    await a.commit({ 0: 5, 1: 5 });
    const partitions = group.offsets({ 1: 0 });
    t.is((await reset(group, { 0: 1 })).code, 'GROUP_NOT_EMPTY');
    t.is((await group.call('delete')).code, 'GROUP_NOT_EMPTY');
    t.is(
      (await a.commit({ 0: 1 }, { member: { memberId: '', epoch: -1 } })).code,
      'UNKNOWN_MEMBER',
    );
    t.deepEqual(codesOf(await group.call('deleteOffsets', { partitions })), {
      0: 'GROUP_SUBSCRIBED_TO_TOPIC',
    });

    await a.leave();
    await reset(group, { 0: 1 });
    await group.call('deleteOffsets', { partitions });
    t.deepEqual(await group.committed(), { 0: 1 });
    t.true((await group.call('delete')).ok);
    await group.failOver();
    t.deepEqual(await group.committed(), {});
    t.is((await group.call('delete')).code, 'UNKNOWN_GROUP');
  }));

test('offsets of a live but quiet group do not expire: expiry counts from when it empties (KIP-211)', (t) => {
  const settings = {
    'offsets.retention.minutes': '60',
    'offsets.retention.check.interval.ms': '100',
  };
  return groupScenario(t, { settings }, async (group, cluster) => {
    const pass = (minutes) => {
      cluster.node(1).jumpClock(minutes * 60_000);
      return cluster.sleep(300);
    };
    const a = await group.join('a');
    await a.commit({ 0: 5 });
    await pass(120);
    await a.leave();
    await pass(59);
    await group.failOver();
    // A restart sets the node's clock right again.
    await pass(120 + 59);
    await reset(group, { 1: 6 });
    t.deepEqual(await group.committed(), { 0: 5, 1: 6 });
    await pass(2);
    t.deepEqual(await group.committed(), { 1: 6 });
    await pass(60);
    t.deepEqual(unwrap(await group.call('list')), []);
  });
});

test('a recreated topic does not keep its old offsets', (t) =>
  groupScenario(t, {}, async (group) => {
    await reset(group, { 0: 5 });
    await group.operations.deleteTopic({ name: 'topic' }, 5000);
    group.topicId = await group.createTopic('topic', 4);
    t.deepEqual(await group.committed(), {});
    t.deepEqual(await group.committed({ partitions: group.offsets({ 0: 0 }) }), { 0: -1 });
  }));
