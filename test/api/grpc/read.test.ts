import { status } from '@grpc/grpc-js';
import test from 'ava';
import { wire } from '../../../src/api/grpc/contract.ts';
import { encodeBatch } from '../../../src/model/records.ts';
import { recordOf } from '../../support/batch-forgery.ts';
import { stubAt, valued, valuesOf } from '../../support/grpc-stub.ts';
import { startPatientCluster } from '../../support/patient-cluster.ts';

const { POSITION_START, POSITION_END } = wire.Position;

let cluster;
let topicCount = 0;
test.before(async () => (cluster = await startPatientCluster({ nodes: 3 })));
test.after.always(() => cluster?.stop());

/** A topic that holds a to d, at 100 to 400 ms, in two batches. */
async function setUp(t) {
  const stubs = cluster.grpc.map((address) => stubAt(t, address));
  const [stub] = stubs;
  const topic = `topic-${++topicCount}`;
  await stub.call('CreateTopic', { topic });
  const records = ['a', 'b', 'c', 'd'].map((text, index) => recordOf(text, 100 * (index + 1)));
  const batches = [records.slice(0, 2), records.slice(2)].map((two) => ({
    data: encodeBatch(two),
  }));
  await stub.call('Produce', { topic, batches });
  return { topic, stubs, stub };
}

test('a read begins and ends where it is told, inside batches too', async (t) => {
  const { topic, stub } = await setUp(t);
  const read = async (range) =>
    valuesOf((await stub.read({ topic, ...range }).take()).flatMap((each) => each.records)).join(
      '',
    );
  t.is(await read({ stopAtEnd: true }), 'abcd');
  t.is(await read({ offset: 1, endOffset: 3 }), 'bc');
  t.is(await read({ offset: 4, stopAtEnd: true }), '');
  t.is(await read({ endOffset: 0 }), '');
  t.is(await read({ timestampMs: 301, stopAtEnd: true }), 'd');
  t.is(await read({ timestampMs: 401, stopAtEnd: true }), '');
  t.is(await read({ position: POSITION_END, stopAtEnd: true }), '');
});

test('a read of the tail says where it begins, and then gets new records', async (t) => {
  const { topic, stubs, stub } = await setUp(t);
  const readings = stubs.flatMap((each) =>
    [false, true].map((fromFollower) => each.read({ topic, position: POSITION_END, fromFollower })),
  );
  for (const { take } of readings) t.like((await take(1))[0], { nextOffset: 4, endOffset: null });
  await stub.call('Produce', { topic, records: valued('e') });
  for (const { take } of readings) {
    let response;
    do [response] = await take(1);
    while (response.records.length === 0);
    t.deepEqual([valuesOf(response.records), response.nextOffset], [['e'], 5]);
  }
});

test('offsets are found by position and by time, through any node', async (t) => {
  const { topic, stubs } = await setUp(t);
  for (const stub of stubs) {
    const find = (at) => stub.call('FindOffset', { topic, ...at });
    t.like(await find({ position: POSITION_START }), { offset: 0, timestampMs: null });
    t.like(await find({ position: POSITION_END }), { offset: 4, timestampMs: null });
    t.like(await find({ timestampMs: 150 }), { offset: 1, timestampMs: 200 });
    t.like(await find({ timestampMs: 999 }), { offset: 4, timestampMs: null });
  }
});

test('a batch that inflates past 4 MiB reaches a stub with the default limit', async (t) => {
  const { topic, stub } = await setUp(t);
  const records = Array.from({ length: 100 }, () => recordOf(Buffer.alloc(100_000)));
  const data = encodeBatch(records, { compression: 'gzip' });
  await stub.call('Produce', { topic, batches: [{ data }] });
  const offsets = (await stub.records(topic)).map(({ offset }) => offset);
  t.deepEqual(offsets, [...Array(104).keys()]);
});

test('a record too large for a response is named, after those before it', async (t) => {
  const { topic, stub } = await setUp(t);
  const records = [recordOf('e'), recordOf(Buffer.alloc(5 * 2 ** 20)), recordOf('g')];
  const data = encodeBatch(records, { compression: 'gzip' });
  await stub.call('Produce', { topic, batches: [{ data }] });
  const { take, ended } = stub.read({ topic, stopAtEnd: true });
  t.is((await take()).at(-1).nextOffset, 5);
  t.like(await ended, { code: 'RECORD_TOO_LARGE' });
  t.regex((await ended).details, /offset 5 .*max_response_bytes/);
  t.deepEqual(valuesOf(await stub.records(topic, 0, { offset: 6 })), ['g']);
});

test('a read ends when its topic is deleted', async (t) => {
  const { topic, stub } = await setUp(t);
  const { take, ended } = stub.read({ topic, offset: 4 });
  const [{ topicId }] = await take(1);
  await stub.call('DeleteTopic', { topic });
  t.like(await ended, { code: 'UNKNOWN_TOPIC' });
  await stub.call('CreateTopic', { topic });
  t.like(await stub.read({ topic, topicId }).ended, { code: 'UNKNOWN_TOPIC' });
});

test('a bad read is refused before any response', async (t) => {
  const { topic, stubs } = await setUp(t);
  const cases = [
    ['OFFSET_OUT_OF_RANGE', { offset: 5 }],
    ['OFFSET_OUT_OF_RANGE', { offset: 5, fromFollower: true }],
    ['OFFSET_OUT_OF_RANGE', { offset: 5, stopAtEnd: true }],
    ['OFFSET_OUT_OF_RANGE', { offset: -1 }],
    ['UNKNOWN_TOPIC', { topic: 'missing' }],
    ['UNKNOWN_PARTITION', { partition: 1 }],
    ['UNKNOWN_PARTITION', { partition: -1 }],
    ['INVALID_REQUEST', { offset: 2, endOffset: 1 }],
    ['INVALID_REQUEST', { position: 0 }],
    ['INVALID_REQUEST', { maxResponseBytes: 10 }],
  ];
  for (const stub of stubs) {
    for (const [code, request] of cases) {
      const { take, ended } = stub.read({ topic, ...request });
      t.deepEqual(await take(1), [], JSON.stringify(request));
      t.like(await ended, { code, outcome: 'failed' }, JSON.stringify(request));
    }
  }
  const refusal = await stubs[0].refusal('FindOffset', { topic });
  t.like(refusal, { status: status.INVALID_ARGUMENT, code: 'INVALID_REQUEST' });
});
