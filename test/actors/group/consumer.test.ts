import test from 'ava';
import { unwrap } from '../../../src/model/errors.ts';
import { groupScenario } from '../../support/group-scenario.ts';

const lapses = (cluster) =>
  cluster.log
    .named('group.member-lapsed')
    .map(({ fields }) => `${fields.member} ${fields.deadline}`);

async function keepReporting(cluster, durationMs, report) {
  for (let waitedMs = 0; waitedMs < durationMs; waitedMs += 250) {
    await report();
    await cluster.sleep(250);
  }
}

for (const [origin, assignor] of [
  ['grpc', 'range'],
  ['kafka', 'uniform'],
]) {
  test(`a first ${origin} member has its partitions in the answer to its join, by ${assignor}`, (t) =>
    groupScenario(t, {}, async (group) => {
      const a = await group.join('a', { origin });
      t.deepEqual(a.partitions, [0, 1, 2, 3]);
      t.like(await group.describe(), { type: 'consumer', state: 'Stable', protocolName: assignor });
    }));

  test(`a partition moves only once its ${origin} owner has released it`, (t) =>
    groupScenario(t, {}, async (group) => {
      const a = await group.join('a', { origin, assignor: 'range' });
      const all = a.assignment;
      const b = await group.join('b', { origin: 'kafka' });
      await a.heartbeat();
      t.deepEqual(
        [a.partitions, a.revokingPartitions],
        [
          [0, 1],
          [2, 3],
        ],
      );
      await a.heartbeat({ owned: all });
      t.is(unwrap(await b.heartbeat()).heartbeatIntervalMs, 25);
      t.deepEqual(b.partitions, []);
      t.is((await group.describe()).state, 'Reconciling');
      t.true((await a.commit({ 3: 7 })).ok);

      await a.heartbeat();
      t.like(unwrap(await b.heartbeat()), { isNews: true, heartbeatIntervalMs: 1000 });
      t.deepEqual(b.partitions, [2, 3]);
      t.false(unwrap(await b.heartbeat()).isNews);
    }));
}

test('a late heartbeat from before a grant does not pass for its release', (t) =>
  groupScenario(t, {}, async (group) => {
    const a = await group.join('a');
    const late = { member: a.claim, owned: [] };
    const b = await group.join('b');
    await a.heartbeat();
    await a.heartbeat(late);
    await a.join();
    await b.heartbeat();
    t.deepEqual([a.revokingPartitions, b.partitions], [[2, 3], []]);
  }));

test('a repeated join or leave changes nothing, through any node', (t) =>
  groupScenario(t, { voters: 3 }, async (group, cluster) => {
    const a = await group.join('a');
    const before = await group.describe();
    for (const via of cluster.nodes)
      t.is(unwrap(await a.join({ via })).epoch, before.members[0].epoch);
    t.deepEqual(await group.describe(), before);
    t.true((await a.leave()).ok);
    t.true((await a.leave()).ok);
    t.is((await group.describe()).state, 'Empty');
  }));

test('a held heartbeat returns when the assignment changes, and not for another member’s', (t) =>
  groupScenario(t, { partitions: 2 }, async (group, cluster) => {
    const a = await group.join('a');
    const b = await group.join('b');
    await group.settle(a, b);
    let isAnswered = false;
    const held = a.heartbeat({ waitMs: 10_000 }).then(() => (isAnswered = true));
    const idle = await group.join('c');
    await idle.leave();
    await cluster.sleep(1000);
    t.false(isAnswered);
    await b.leave();
    await cluster.until('it is answered', () => isAnswered, 50);
    await held;
    t.deepEqual(a.partitions, [0, 1]);
  }));

test('a hundred members that join at once settle within a second', (t) =>
  groupScenario(t, { partitions: 200 }, async (group, cluster) => {
    const members = Array.from({ length: 100 }, (_, at) => group.member(`m${at}`));
    let isRunning = true;
    const runs = members.map(async (member, at) => {
      await cluster.sleep(at * 3);
      await member.join();
      for (;;) if (!isRunning || !(await member.heartbeat({ waitMs: 500 })).ok) return;
    });
    await cluster.until(
      'all have their share',
      () => members.every(({ partitions }) => partitions.length === 2),
      1000,
    );
    isRunning = false;
    await Promise.all(runs);
    t.is(new Set(members.flatMap(({ partitions }) => partitions)).size, 200);
  }));

test('a failover forces no rebalance, and carries on one that is under way', (t) =>
  groupScenario(t, { voters: 3 }, async (group, cluster) => {
    const a = await group.join('a');
    const b = await group.join('b', { origin: 'kafka' });
    await a.heartbeat();
    await a.commit({ 0: 5 });
    const before = await group.describe();
    const held = b.heartbeat({ waitMs: 5000, via: cluster.others(group.coordinator)[0] });
    await group.failOver();
    t.true((await held).ok);
    t.deepEqual(await group.describe(), before);
    t.deepEqual(await group.committed(), { 0: 5 });
    await group.settle(a, b);
    t.deepEqual(
      [a.partitions, b.partitions],
      [
        [0, 1],
        [2, 3],
      ],
    );
    t.is((await group.describe()).epoch, before.epoch);
  }));

test('a deposed coordinator answers nothing from its memory', (t) =>
  groupScenario(t, { voters: 3 }, async (group, cluster) => {
    const a = await group.join('a');
    await a.commit({ 0: 1 });
    const deposed = group.coordinator;
    cluster.separate([deposed]);
    const stale = group.call('fetchOffsets', { via: deposed, stable: false, forward: false });
    t.true((await a.commit({ 0: 2 }, { via: cluster.others(deposed)[0], onlyForward: true })).ok);
    t.like(await stale, { ok: false, outcome: 'failed' });
  }));

test('a silent member lapses, and can no longer commit', (t) =>
  groupScenario(t, {}, async (group, cluster) => {
    const a = await group.join('a', { sessionTimeoutMs: 1000 });
    const b = await group.join('b');
    await keepReporting(cluster, 1500, () => b.heartbeat());
    t.deepEqual(b.partitions, [0, 1, 2, 3]);
    t.deepEqual(lapses(cluster), ['a session']);
    t.is((await a.commit({ 0: 1 })).code, 'UNKNOWN_MEMBER');
    t.is((await a.heartbeat()).code, 'UNKNOWN_MEMBER');
  }));

test('an id that joins again does not revive the epochs that it had', (t) =>
  groupScenario(t, {}, async (group) => {
    const zombie = await group.join('a');
    await zombie.leave();
    await group.join('a');
    t.is((await zombie.commit({ 0: 1 })).code, 'STALE_MEMBER_EPOCH');
    t.is((await zombie.heartbeat()).code, 'FENCED_MEMBER_EPOCH');
  }));

test('a member lapses at its processing deadline unless it extends it', (t) =>
  groupScenario(t, {}, async (group, cluster) => {
    const a = await group.join('a');
    await keepReporting(cluster, 2000, () => a.heartbeat({ processingTimeoutMs: 1000 }));
    t.deepEqual(lapses(cluster), []);
    await keepReporting(cluster, 1250, () => a.heartbeat());
    t.deepEqual(lapses(cluster), ['a processing']);
  }));

test('a member that does not release in time lapses', (t) =>
  groupScenario(t, {}, async (group, cluster) => {
    const a = await group.join('a', { rebalanceTimeoutMs: 1000 });
    const owned = a.assignment;
    const b = await group.join('b');
    await keepReporting(cluster, 1500, () => a.heartbeat({ owned }));
    t.deepEqual(lapses(cluster), ['a revocation']);
    await b.heartbeat();
    t.deepEqual(b.partitions, [0, 1, 2, 3]);
  }));

test('a static member that steps away gets its partitions back with no rebalance', (t) =>
  groupScenario(t, {}, async (group) => {
    const fields = { origin: 'kafka', instanceId: 'one' };
    const [a, b] = [await group.join('a', fields), await group.join('b')];
    await group.settle(a, b);
    const { epoch } = await group.describe();
    t.is((await group.member('next', fields).join()).code, 'UNRELEASED_INSTANCE_ID');
    t.is(unwrap(await a.leave(-2)).epoch, -2);
    t.deepEqual((await group.join('next', fields)).partitions, a.partitions);
    t.like(await group.describe(), { epoch, state: 'Stable', memberCount: 2 });
  }));

test('a gRPC member takes over a live instance, and fences it', (t) =>
  groupScenario(t, {}, async (group) => {
    const a = await group.join('a', { instanceId: 'one' });
    const held = a.heartbeat({ waitMs: 10_000 });
    const next = await group.join('next', { instanceId: 'one' });
    t.deepEqual(next.partitions, [0, 1, 2, 3]);
    t.is((await held).code, 'FENCED_INSTANCE_ID');
    t.is((await a.commit({ 0: 1 })).code, 'FENCED_INSTANCE_ID');
    t.true((await next.commit({ 0: 1 })).ok);
  }));

test('a group follows the topics that match its pattern as they come, grow and go', (t) =>
  groupScenario(t, {}, async (group) => {
    const a = await group.join('a', { topics: [], pattern: 'orders|_.*' });
    const seen = async () => {
      await a.heartbeat({ waitMs: 1000 });
      return a.partitions;
    };
    await group.createTopic('old-orders', 1);
    t.deepEqual(await seen(), []);
    await group.createTopic('orders', 1);
    t.deepEqual(await seen(), [0]);
    await group.operations.addPartitions({ name: 'orders', partitionCount: 2 }, 5000);
    t.deepEqual(await seen(), [0, 1]);
    await group.operations.deleteTopic({ name: 'orders' }, 5000);
    t.deepEqual(await seen(), []);
  }));

test('the pattern of a Kafka member matches internal topics too', (t) =>
  groupScenario(t, {}, async (group) => {
    const a = await group.join('a', { origin: 'kafka', topics: [], pattern: '__consumer.*' });
    t.deepEqual(a.partitions, [0, 1]);
  }));

test('the assignor that most members name is used', (t) =>
  groupScenario(t, {}, async (group) => {
    const members = [await group.join('a'), await group.join('b', { assignor: 'roundrobin' })];
    await group.settle(...members);
    t.deepEqual(
      members.map(({ partitions }) => partitions),
      [
        [0, 2],
        [1, 3],
      ],
    );
  }));

test('a bad join is refused by name, and leaves no group behind', (t) =>
  groupScenario(t, { settings: { 'group.max.size': '1' } }, async (group) => {
    for (const [fields, code] of [
      [{ groupId: '' }, 'INVALID_GROUP_ID'],
      [{ groupId: 'g'.repeat(513) }, 'INVALID_GROUP_ID'],
      [{ topics: undefined }, 'INVALID_REQUEST'],
      [{ topics: ['a b'] }, 'INVALID_TOPIC'],
      [{ pattern: '(' }, 'INVALID_PATTERN'],
      [{ assignor: 'best' }, 'UNSUPPORTED_ASSIGNOR'],
      [{ sessionTimeoutMs: 1 }, 'INVALID_SESSION_TIMEOUT'],
      [{ rebalanceTimeoutMs: Number.NaN }, 'INVALID_REQUEST'],
    ]) {
      t.is((await group.member('a').join(fields)).code, code);
    }
    t.deepEqual(unwrap(await group.call('list')), []);
    await group.join('a');
    t.is((await group.member('b').join()).code, 'GROUP_FULL');
  }));

test('a node lists and serves only its own groups unless it is told to forward', (t) =>
  groupScenario(t, { voters: 3 }, async (group, cluster) => {
    await group.join('a');
    const [via] = cluster.others(group.coordinator);
    const summary = {
      groupId: 'g',
      type: 'consumer',
      protocolType: 'consumer',
      state: 'Stable',
      memberCount: 1,
    };
    t.deepEqual(unwrap(await group.call('list', { via })), [summary]);
    t.deepEqual(unwrap(await group.call('list', { via, forward: false })), []);
    t.is((await group.call('describe', { via, forward: false })).code, 'NOT_COORDINATOR');
  }));

test('while the log refuses writes, a member that changes nothing carries on', (t) =>
  groupScenario(t, { voters: 3 }, async (group, cluster) => {
    const a = await group.join('a');
    const via = group.coordinator;
    for (const { disk } of cluster.nodes) disk.fill(1024 * 1024);
    const { brokers } = via.operations.cluster;
    await cluster.until('all are full', () => [...brokers.values()].every(({ isFull }) => isFull));
    t.is((await group.member('b').join({ via })).code, 'DISK_FULL');
    t.is((await a.heartbeat({ via, topics: [] })).code, 'DISK_FULL');
    t.true((await a.heartbeat({ via, waitMs: 500 })).ok);
    t.deepEqual(a.partitions, [0, 1, 2, 3]);
  }));
