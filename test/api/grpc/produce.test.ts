import { status } from '@grpc/grpc-js';
import test from 'ava';
import { wire } from '../../../src/api/grpc/contract.ts';
import { partitionForKey } from '../../../src/model/partitioner.ts';
import { encodeBatch } from '../../../src/model/records.ts';
import { recordOf } from '../../support/batch-forgery.ts';
import { stubAt, valued, valuesOf } from '../../support/grpc-stub.ts';
import { startPatientCluster } from '../../support/patient-cluster.ts';

const MAX_REQUEST_BYTES = 3 * 2 ** 20;

let cluster;
let topicCount = 0;
test.before(async () => {
  const settings = { 'socket.request.max.bytes': MAX_REQUEST_BYTES };
  cluster = await startPatientCluster({ nodes: 3, settings });
});
test.after.always(() => cluster?.stop());

async function setUp(t, partitionCount = 1, settings = {}) {
  const stubs = cluster.grpc.map((address) => stubAt(t, address));
  const topic = `topic-${++topicCount}`;
  await stubs[0].call('CreateTopic', { topic, partitionCount, settings });
  return { topic, stubs, stub: stubs[0] };
}

const placesOf = ({ results }) => results.map(({ partition, offset }) => [partition, offset]);

test('every node takes a write, and only the leader does not forward it', async (t) => {
  const { topic, stubs } = await setUp(t);
  const forwarded = [];
  for (const [index, stub] of stubs.entries()) {
    const response = await stub.call('Produce', { topic, records: valued(index) });
    t.deepEqual(placesOf(response), [[0, index]]);
    forwarded.push(response.forwarded);
  }
  t.is(forwarded.filter(Boolean).length, 2);
  for (const stub of stubs) t.deepEqual(valuesOf(await stub.records(topic)), ['0', '1', '2']);
});

test('null and empty differ, and headers keep their order and repeats', async (t) => {
  const { topic, stub } = await setUp(t);
  const empty = Buffer.alloc(0);
  const headers = [{ key: 'b', value: empty }, { key: 'a' }, { key: 'b', value: Buffer.of(0) }];
  const records = [{ timestampMs: 0 }, { key: empty, value: empty, headers }];
  await stub.call('Produce', { topic, records });
  const [absent, present] = await stub.records(topic);
  t.like(absent, { key: null, value: null, timestampMs: 0 });
  t.deepEqual([present.key, present.value], [empty, empty]);
  t.true(present.timestampMs > 0);
  t.deepEqual(
    present.headers.map(({ key, value }) => ({ key, value })),
    headers.map((header) => ({ value: null, ...header })),
  );
});

test('a record goes to its partition, else by key, else in rotation', async (t) => {
  const { topic, stub } = await setUp(t, 5);
  const key = Buffer.from('key');
  const partitionsOf = async (records) =>
    placesOf(await stub.call('Produce', { topic, records })).map(([partition]) => partition);
  t.deepEqual(await partitionsOf([{ key, partition: 0 }, { key }]), [0, partitionForKey(key, 5)]);
  t.deepEqual(await partitionsOf([{}, {}, {}]), [0, 1, 2]);
  t.deepEqual(await partitionsOf([{}, {}, {}]), [3, 4, 0]);
});

test('a produce that partly succeeds reports each record', async (t) => {
  const { topic, stub } = await setUp(t, 2, { 'max.message.bytes': '500' });
  const records = [{ partition: 1 }, { partition: 0, value: Buffer.alloc(600) }, { partition: 1 }];
  const response = await stub.call('Produce', { topic, records });
  t.is(response.failedCount, 1);
  t.deepEqual(placesOf(response).flat(), [1, 0, 0, null, 1, 1]);
  t.like(response.results[1].error, {
    code: 'RECORD_TOO_LARGE',
    outcome: wire.Outcome.OUTCOME_FAILED,
    retriable: false,
  });
});

test('a conditional append needs the log to end there', async (t) => {
  const { topic, stub } = await setUp(t);
  const request = { topic, records: valued('a', 'b'), expectedOffset: 0 };
  await stub.call('Produce', request);
  const refusal = { status: status.ABORTED, code: 'UNEXPECTED_OFFSET', outcome: 'failed' };
  t.like(await stub.refusal('Produce', request), refusal);
  await stub.call('Produce', { ...request, expectedOffset: 2 });
  t.is((await stub.records(topic)).length, 4);
});

test('acks none gives no offset, and acks leader does', async (t) => {
  const { topic, stub } = await setUp(t);
  const write = async (acks) =>
    (await stub.call('Produce', { topic, records: valued(acks), acks })).results[0];
  t.like(await write(wire.Acks.ACKS_NONE), { received: true, offset: null });
  t.like(await write(wire.Acks.ACKS_LEADER), { received: null, offset: 1 });
});

test('a retry with a handle lands as the first did, through any node, after the topic grew', async (t) => {
  const { topic, stubs, stub } = await setUp(t, 3);
  const { producerHandle } = await stub.call('OpenProducer', { topic });
  const keyed = ['a', 'b', 'c', 'd'].map((key) => ({ key: Buffer.from(key) }));
  const request = { topic, producerHandle, sequence: 7, records: [...valued(1, 2), ...keyed] };
  const first = placesOf(await stub.call('Produce', request));
  await stub.call('AddPartitions', { topic, partitionCount: 7 });
  for (const other of stubs) t.deepEqual(placesOf(await other.call('Produce', request)), first);
  const stored = await Promise.all([0, 1, 2, 3, 4, 5, 6].map((each) => stub.records(topic, each)));
  t.is(stored.flat().length, 6);
});

test('a retry too old to be remembered is refused, and may have happened', async (t) => {
  const { topic, stub } = await setUp(t);
  const { producerHandle } = await stub.call('OpenProducer', { topic });
  const numbered = (sequence) => ({ topic, producerHandle, sequence, records: valued(sequence) });
  for (let sequence = 0; sequence < 6; sequence++) await stub.call('Produce', numbered(sequence));
  t.deepEqual(placesOf(await stub.call('Produce', numbered(1))), [[0, 1]]);
  const refusal = { code: 'OUT_OF_ORDER_SEQUENCE', outcome: 'unknown' };
  t.like(await stub.refusal('Produce', numbered(0)), refusal);
});

test('a handle does not outlive its topic', async (t) => {
  const { topic, stub } = await setUp(t);
  const { producerHandle } = await stub.call('OpenProducer', { topic });
  await stub.call('DeleteTopic', { topic });
  await stub.call('CreateTopic', { topic });
  const request = { topic, producerHandle, sequence: 0, records: valued('a') };
  t.like(await stub.refusal('Produce', request), { code: 'UNKNOWN_TOPIC', outcome: 'failed' });
});

test('a pipelined stream keeps its order through every node', async (t) => {
  const { topic, stubs } = await setUp(t, 3);
  const offsets = Array.from({ length: 1500 }, (_, index) => index);
  for (const [partition, stub] of stubs.entries()) {
    const { call, take, ended } = stub.stream('ProduceStream');
    for (const _ of offsets) call.write({ topic, records: [{ partition }] });
    call.end();
    t.deepEqual(
      (await take()).map(({ results }) => results[0].offset),
      offsets,
    );
    t.like(await ended, { status: status.OK });
  }
});

test('an oversized request ends its stream after the earlier ones are answered', async (t) => {
  const { topic, stub } = await setUp(t);
  const { call, take, ended } = stub.stream('ProduceStream');
  call.write({ topic, records: valued('before') });
  call.write({ topic, records: [{ value: Buffer.alloc(MAX_REQUEST_BYTES) }] });
  call.write({ topic, records: valued('after') });
  const answered = (await take()).map(() => 'before');
  t.like(await ended, { code: 'REQUEST_TOO_LARGE', outcome: 'failed' });
  t.deepEqual(valuesOf(await stub.records(topic)), answered);
});

test('bad input is refused by name, and writes nothing', async (t) => {
  const { topic, stub } = await setUp(t, 2);
  const records = valued('a');
  const data = encodeBatch([recordOf('a')]);
  const damaged = Buffer.from(data).fill(7, data.length - 2);
  const many = (length, item) => Array.from({ length }, () => item);
  // oxfmt-ignore
  const cases = [
    ['UNKNOWN_TOPIC', /missing/, { topic: 'missing', records }],
    ['UNKNOWN_PARTITION', /2/, { records: [{ partition: 0 }, { partition: 2 }] }],
    ['UNKNOWN_PARTITION', /-1/, { batches: [{ partition: -1, data }] }],
    ['RECORD_TOO_LARGE', /max\.message\.bytes/, { records: [{ value: Buffer.alloc(2 ** 21) }] }],
    ['REQUEST_TOO_LARGE', /socket\.request\.max\.bytes/, { records: [{ value: Buffer.alloc(MAX_REQUEST_BYTES) }] }],
    ['REQUEST_TOO_LARGE', /65536 records/, { records: many(65_537, {}) }],
    ['REQUEST_TOO_LARGE', /headers/, { records: [{ headers: many(262_145, {}) }] }],
    ['CORRUPT_BATCH', /checksum/, { batches: [{ data: damaged }] }],
    ['CORRUPT_BATCH', /./, { batches: [{}] }],
    ['CORRUPT_BATCH', /./, { batches: [{ data: Buffer.concat([data, data]) }] }],
    ['INVALID_REQUEST', /at least one/, {}],
    ['INVALID_REQUEST', /either/, { records, batches: [{ data }] }],
    ['INVALID_REQUEST', /acks/, { records, acks: 9 }],
    ['INVALID_REQUEST', /timestamp_ms/, { records: [{ timestampMs: 2 ** 60 }] }],
    ['INVALID_REQUEST', /expected_offset/, { records, expectedOffset: -1 }],
    ['INVALID_REQUEST', /one partition/, { records: [{}, {}], expectedOffset: 0 }],
    ['INVALID_REQUEST', /go together/, { records, sequence: 0 }],
    ['INVALID_REQUEST', /handle/, { records, sequence: 0, producerHandle: 'made up' }],
  ] as const;
  for (const [code, cause, request] of cases) {
    const refusal = await stub.refusal('Produce', { topic, ...request });
    t.like(refusal, { code, outcome: 'failed' }, String(cause));
    t.regex(refusal.details, cause);
  }
  t.like(await stub.refusal('Produce', Buffer.of(0x12, 0x7f)), { code: 'INVALID_REQUEST' });
  t.deepEqual([...(await stub.records(topic, 0)), ...(await stub.records(topic, 1))], []);
});
