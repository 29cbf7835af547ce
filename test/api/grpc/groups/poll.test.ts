import test from 'ava';
import { wire } from '../../../../src/api/grpc/contract.ts';
import { decodeBatch } from '../../../../src/model/records.ts';
import { deliveredBy, numbersOf, stubScenario, valuesOf } from '../../../support/grpc-stub.ts';

const { POSITION_START, POSITION_END } = wire.Position;

/** Polls group `g` for topic `in`, after a response if one is given. */
const poll = (stub, after?, { terms = {}, ...more } = {}) =>
  stub.call('Poll', requestOf(after, terms, more));

const requestOf = (after?, terms = {}, more = {}) => ({
  subscription: { group: 'g', topics: ['in'], ...terms },
  cursor: after?.cursor,
  ...more,
});

const offsetsOf = async (stub) =>
  (await stub.call('FetchOffsets', { group: 'g' })).offsets.map(({ offset }) => offset);

test('a new group starts at the earliest offset, and a repeated poll gives the same through any node', (t) =>
  stubScenario(t, {}, async (stubs) => {
    const [a, b, c] = stubs;
    await a.produce('in', 0, 'a', 'b', 'c');
    await a.produce('in', 1, 'x', 'y', 'z');
    const first = await poll(a, undefined, { maxRecords: 2 });
    t.deepEqual(deliveredBy(first), ['a', 'b']);
    t.like(first.assignment.partitions, [{ offset: 0 }, { offset: 0 }]);
    t.like(first.partitions, [
      { topic: 'in', partition: 0, offset: 0, nextOffset: 2, endOffset: 3 },
    ]);

    // The other partition has its turn before the first is done.
    for (const stub of stubs)
      t.deepEqual(deliveredBy(await poll(stub, first, { maxRecords: 2 })), ['x', 'y']);
    const second = await poll(b, first, { maxRecords: 2 });
    t.is(second.assignment, null);
    await c.call('Commit', { cursor: second.cursor });
    await c.call('Commit', { cursor: first.cursor });
    t.deepEqual(await offsetsOf(a), [2, 2], 'a late commit takes nothing back');

    await b.call('LeaveGroup', { cursor: second.cursor });
    t.deepEqual(deliveredBy(await poll(c)), ['c', 'z']);
  }));

for (const replicaCount of [3, 1]) {
  test(`with ${replicaCount} replicas, a poll of idle partitions fetches nothing, and wakes for a write`, (t) =>
    stubScenario(t, { partitionCount: 60, replicaCount }, async ([stub], cluster) => {
      let last = await poll(stub, await poll(stub), { maxWaitMs: 100 });
      const { operations } = cluster.node(1);
      const fetch = operations.fetch.bind(operations);
      const fetched = new Set();
      operations.fetch = (request, reply) =>
        fetch(request, fetched.add(request.partition) && reply);
      last = await poll(stub, last, { maxWaitMs: 100 });
      t.is(fetched.size, 0);

      for (const partition of [7, 8, 9]) {
        const waiting = poll(stub, last, { maxWaitMs: 60_000 });
        await cluster.sleep(200);
        await stub.produce('in', partition, 'news');
        last = await Promise.race([waiting, cluster.sleep(100)]);
        t.deepEqual(numbersOf(last.partitions), [partition]);
      }
      t.deepEqual([...fetched], [7, 8, 9]);
    }));
}

test('a revoked partition can be committed until the next poll, and never after', (t) =>
  stubScenario(t, {}, async ([a, b]) => {
    await a.produce('in', 0, 'a');
    await a.produce('in', 1, 'x');
    const whole = await poll(a);
    const waiting = poll(a, whole, { maxWaitMs: 60_000 });
    const joined = await poll(b);
    t.deepEqual(joined.assignment.partitions, []);
    const halved = await waiting;
    t.true(halved.assignment.epoch > whole.assignment.epoch);
    const [{ partition: moved }] = halved.assignment.revoked;
    t.deepEqual(numbersOf(halved.assignment.partitions), [1 - moved]);

    await a.call('Commit', { cursor: halved.cursor });
    await poll(a, halved, { maxWaitMs: 0 });
    t.like((await poll(b, joined)).assignment.partitions, [{ partition: moved, offset: 1 }]);
    t.like(await a.refusal('Commit', { cursor: whole.cursor }), {
      code: 'STALE_MEMBER_EPOCH',
      outcome: 'failed',
    });
  }));

test('a member that lapsed cannot commit, and its next poll starts over from the committed offsets', (t) =>
  stubScenario(t, { partitionCount: 1 }, async ([stub], cluster) => {
    await stub.produce('in', 0, 'a');
    const terms = { sessionTimeoutMs: 2000 };
    const before = await poll(stub, undefined, { terms });
    t.true(before.sessionTimeoutMs > 1000 && before.sessionTimeoutMs <= 2000);
    await cluster.sleep(4000);
    t.like(await stub.refusal('Commit', before), { code: 'UNKNOWN_MEMBER' });
    for (const attempt of ['first', 'repeated']) {
      const after = await poll(stub, before, { terms });
      t.deepEqual([after.assignment.lapsed, deliveredBy(after)], [true, ['a']], attempt);
    }
    t.like(await stub.refusal('Commit', before), { code: 'STALE_MEMBER_EPOCH' });
    t.like(await stub.call('ListGroups'), { groups: [{ group: 'g', memberCount: 1 }] });
  }));

test('a repeated join with a member id adds no member, and an instance id fences its last holder', (t) =>
  stubScenario(t, {}, async ([a, b]) => {
    const terms = { memberId: 'one', instanceId: 'worker' };
    await poll(a, undefined, { terms });
    const old = await poll(b, undefined, { terms });
    t.deepEqual(numbersOf(old.assignment.partitions), [0, 1]);
    const successor = await poll(a, undefined, { terms: { instanceId: 'worker' } });
    t.deepEqual(numbersOf(successor.assignment.partitions), [0, 1]);
    t.like(await b.refusal('Poll', requestOf(old, terms)), { code: 'FENCED_INSTANCE_ID' });
  }));

// A poll waits for no second leader, so only with one do both partitions surely answer in it.
test('a committed offset that a trim has passed is reported until the member seeks', (t) =>
  stubScenario(t, { voters: 1 }, async ([stub]) => {
    await stub.produce('in', 0, 'a', 'b', 'c');
    await stub.produce('in', 1, 'x');
    await stub.call('Commit', { group: 'g', offsets: [{ topic: 'in', partition: 0, offset: 1 }] });
    await stub.call('TrimTopic', { topic: 'in', partition: 0, offset: 2 });
    const first = await poll(stub);
    t.deepEqual(deliveredBy(first), ['x']);
    t.like(first.errors, [
      { partition: 0, offset: 1, startOffset: 2, error: { code: 'OFFSET_OUT_OF_RANGE' } },
    ]);
    t.like(await stub.refusal('Poll', requestOf(first)), { code: 'OFFSET_OUT_OF_RANGE' });
    const seek = [{ topic: 'in', partition: 0, position: POSITION_START }];
    t.deepEqual(deliveredBy(await poll(stub, first, { seek })), ['c']);
  }));

test('with nothing committed, a member moves along with the start', (t) =>
  stubScenario(t, { partitionCount: 1 }, async ([stub]) => {
    await stub.produce('in', 0, 'a', 'b');
    const paused = await poll(stub, undefined, { paused: [{ topic: 'in' }] });
    t.deepEqual(paused.partitions, []);
    await stub.call('TrimTopic', { topic: 'in', offset: 1 });
    t.deepEqual(deliveredBy(await poll(stub, paused)), ['b']);
  }));

test('a group that begins at the end keeps that end for its next member', (t) =>
  stubScenario(t, { partitionCount: 1 }, async ([stub]) => {
    const terms = { start: POSITION_END };
    await stub.produce('in', 0, 'old');
    const first = await poll(stub, undefined, { terms });
    t.deepEqual(first.partitions, []);
    await stub.produce('in', 0, 'new');
    await stub.call('LeaveGroup', first);
    t.deepEqual(deliveredBy(await poll(stub, undefined, { terms })), ['new']);
  }));

test('after a seek back, a commit goes back too', (t) =>
  stubScenario(t, { partitionCount: 1 }, async ([stub]) => {
    await stub.produce('in', 0, 'a', 'b', 'c');
    const all = await poll(stub);
    await stub.call('Commit', all);
    const again = await poll(stub, all, { seek: [{ topic: 'in', offset: 1 }], maxRecords: 1 });
    t.deepEqual(deliveredBy(again), ['b']);
    await stub.call('Commit', again);
    t.deepEqual(await offsetsOf(stub), [2]);
  }));

test('a poll that rewinds may seek as well', (t) =>
  stubScenario(t, {}, async ([stub]) => {
    await stub.produce('in', 0, 'a', 'b', 'c');
    await stub.produce('in', 1, 'x');
    const seek = [{ topic: 'in', partition: 0, offset: 2 }];
    const again = await poll(stub, await poll(stub), { rewind: true, seek, maxWaitMs: 0 });
    t.deepEqual(deliveredBy(again).toSorted(), ['c', 'x']);
  }));

test('a partition with no leader holds up no other, and a poll with no wait does not call it empty', (t) =>
  stubScenario(t, { partitionCount: 12, replicaCount: 1 }, async (stubs, cluster) => {
    const [stub] = stubs;
    const terms = { group: '' };
    const partitions = Array.from({ length: 12 }, (_, partition) => partition);
    for (const partition of partitions) await stub.produce('in', partition, partition);
    const live = partitions.filter((each) => cluster.leaderOf('in', each).id !== 3);
    cluster.node(3).crash();
    const values = [];
    let last;
    while (values.length < live.length)
      values.push(...deliveredBy((last = await poll(stub, last, { terms }))));
    t.deepEqual(
      values.map(Number).toSorted((x, y) => x - y),
      live,
    );
    t.like(await stub.refusal('Poll', requestOf(last, terms, { maxWaitMs: 0 }), 3000), {
      code: 'TIMED_OUT',
    });

    void cluster.node(3).start();
    while (values.length < 12)
      values.push(...deliveredBy((last = await poll(stub, last, { terms }))));
    t.is(new Set(values).size, 12);
  }));

test('responses stay within the limit, and a record that cannot is named', (t) =>
  stubScenario(t, { partitionCount: 1 }, async ([stub]) => {
    await stub.produce('in', 0, 'a'.repeat(900), 'b'.repeat(900), 'c'.repeat(3000));
    const terms = { maxResponseBytes: 2000 };
    const first = await poll(stub, undefined, { terms });
    const second = await poll(stub, first, { terms });
    t.deepEqual(
      [first, second].map((each) => deliveredBy(each).map(([letter]) => letter)),
      [['a'], ['b']],
    );
    const { code, message } = await stub.refusal('Poll', requestOf(second, terms));
    t.is(code, 'RECORD_TOO_LARGE');
    const maxResponseBytes = Number(/offset 2 .* at (\d+) or more/.exec(message)[1]);
    t.is(deliveredBy(await poll(stub, second, { terms: { maxResponseBytes } })).length, 1);

    const [chunk] = (await poll(stub, first, { terms: { encoded: true } })).partitions;
    t.like(chunk, { offset: 1, nextOffset: 3, records: [] });
    t.is(valuesOf(chunk.batches.flatMap(decodeBatch)).length, 3);
  }));

test('bad input to a poll or a commit is refused by name', (t) =>
  stubScenario(t, { voters: 1 }, async ([stub]) => {
    const joined = await poll(stub);
    const { cursor } = joined;
    const offsets = [{ topic: 'in', offset: 1 }];
    for (const [method, request, code, cause] of [
      ['Poll', {}, 'INVALID_REQUEST', /subscription is required/],
      ['Poll', requestOf(undefined, { topics: [] }), 'INVALID_REQUEST', /no topics/],
      ['Poll', requestOf(undefined, { topics: ['nil'] }), 'UNKNOWN_TOPIC', /nil/],
      ['Poll', requestOf(undefined, { pattern: '(' }), 'INVALID_PATTERN', /\(/],
      ['Poll', requestOf(undefined, { assignor: 'fair' }), 'UNSUPPORTED_ASSIGNOR', /fair/],
      ['Poll', requestOf(undefined, { sessionTimeoutMs: 1 }), 'INVALID_SESSION_TIMEOUT', /1/],
      ['Poll', requestOf(undefined, { isolation: 9 }), 'INVALID_REQUEST', /isolation/],
      ['Poll', requestOf(joined, { group: 'other' }), 'INVALID_REQUEST', /belongs to group "g"/],
      ['Poll', requestOf({ cursor: cursor.slice(0, -4) }), 'INVALID_REQUEST', /not a cursor/],
      ['Poll', requestOf(joined, {}, { maxRecords: -1 }), 'INVALID_REQUEST', /max_records/],
      [
        'Poll',
        requestOf(joined, {}, { seek: [{ topic: 'in' }] }),
        'INVALID_REQUEST',
        /A seek needs/,
      ],
      ['Commit', {}, 'INVALID_REQUEST', /cursor or some offsets/],
      ['Commit', { offsets }, 'INVALID_GROUP_ID', /need a group/],
      ['Commit', { group: 'g', offsets }, 'UNKNOWN_MEMBER', /has members/],
      ['Commit', { cursor, offsets: [{ topic: 'in', offset: -1 }] }, 'INVALID_REQUEST', /offset/],
      ['Commit', { cursor, offsets: [{ topic: 'in', partition: 2 }] }, 'UNKNOWN_PARTITION', /2/],
    ] as const) {
      const refusal = await stub.refusal(method, request);
      t.like(refusal, { code, outcome: 'failed' }, String(cause));
      t.regex(refusal.message, cause);
    }
    await t.notThrowsAsync(
      stub.call('Commit', { cursor: ` ${cursor}\r\n` }),
      'as a shell may leave it',
    );
    t.like(await stub.call('ListGroups'), { groups: [{ memberCount: 1 }] });
  }));
