import test from 'ava';
import { wire } from '../../../src/api/grpc/contract.ts';
import { isMarker } from '../../../src/model/markers.ts';
import { encodeBatch } from '../../../src/model/records.ts';
import { recordOf } from '../../support/batch-forgery.ts';
import { deliveredBy, stubScenario, valued } from '../../support/grpc-stub.ts';

const uncommitted = { isolation: wire.Isolation.ISOLATION_READ_UNCOMMITTED };
const subscription = { group: 'g', topics: ['in'] };

const open = async (stub, transactionalId = 'job') =>
  (await stub.call('OpenTransactionalProducer', { transactionalId })).producer;

/** Begins a transaction, and writes the texts to the topic `in`. */
async function begin(stub, producer, sequence, ...texts) {
  const { transaction } = await stub.call('BeginTransaction', {
    producer,
    sequence,
    topics: ['in'],
  });
  await stub.call('Produce', { topic: 'in', records: valued(...texts), transaction, sequence: 0 });
  return { transaction };
}

/** Copies the records of a poll to the topic `out`. */
const copyOf = (producer, sequence, polled) => ({
  producer,
  sequence,
  writes: [{ topic: 'out', records: valued(...deliveredBy(polled)) }],
  cursor: polled.cursor,
});

const pipeline = (t, script) =>
  stubScenario(t, { partitionCount: 1 }, async (stubs, cluster) => {
    const [stub] = stubs;
    await stub.call('CreateTopic', { topic: 'out' });
    await stub.produce('in', 0, 'a', 'b', 'c');
    const poll = (after?, more = {}) =>
      stub.call('Poll', { subscription, cursor: after?.cursor, maxRecords: 1, ...more });
    await script({ stub, stubs, cluster, poll, producer: await open(stub) });
  });

test('readers see only what committed, and their offsets move past the rest', (t) =>
  stubScenario(t, { partitionCount: 1 }, async ([stub, other]) => {
    const producer = await open(stub);
    await stub.call('CommitTransaction', await begin(stub, producer, 0, 'kept'));
    await other.call('AbortTransaction', await begin(stub, producer, 1, 'dropped'));
    await begin(stub, producer, 2, 'open');
    await stub.produce('in', 0, 'behind');

    t.deepEqual(await other.values('in'), ['kept']);
    t.like((await other.read('in')).at(-1), {
      nextOffset: 4,
      lastStableOffset: 4,
      highWatermark: 6,
    });
    t.deepEqual(await other.values('in', uncommitted), ['kept', 'dropped', 'open', 'behind']);
    const batchesOf = async (form) =>
      (await other.read('in', form)).flatMap(({ batches }) => batches);
    t.is((await batchesOf({ encoded: true })).length, 1);
    t.deepEqual((await batchesOf({ raw: true })).map(isMarker), [
      false,
      true,
      false,
      true,
      false,
      false,
    ]);
    const end = { topic: 'in', position: wire.Position.POSITION_END };
    t.like(await other.call('FindOffset', end), { offset: 4 });
    t.like(await other.call('FindOffset', { ...end, ...uncommitted }), { offset: 6 });

    const polled = await other.call('Poll', { subscription, maxWaitMs: 0 });
    t.deepEqual(deliveredBy(polled), ['kept']);
    await other.call('Commit', polled);
    t.like(await other.call('DescribeGroup', { group: 'g' }), {
      partitions: [{ committedOffset: 4, lag: 0 }],
    });

    const waiting = other.call('Poll', { subscription, cursor: polled.cursor });
    const [blocker] = (await stub.call('DescribeProducers', { topic: 'in' })).producers;
    t.is(blocker.transactionStartOffset, 4);
    t.like(await stub.call('ListTransactions'), {
      transactions: [{ transactionalId: 'job', producerId: blocker.producerId, state: 'Ongoing' }],
    });
    t.like(await stub.call('DescribeTransaction', { transactionalId: 'job' }), {
      partitions: [{ topic: 'in', partition: 0 }],
    });
    await stub.call('TerminateTransaction', { topic: 'in', ...blocker });
    t.deepEqual(deliveredBy(await waiting), ['behind']);
    t.like(await stub.call('TerminateTransaction', { transactionalId: 'job' }), { aborted: false });
  }));

test('a read to the end waits a moment for a transaction that hides a later commit', (t) =>
  stubScenario(t, { partitionCount: 1 }, async ([stub], cluster) => {
    const slow = await begin(stub, await open(stub, 'slow'), 0, 'first');
    await stub.call('Transact', {
      producer: await open(stub),
      sequence: 0,
      writes: [{ topic: 'in', records: valued('second') }],
    });
    const reading = stub.values('in');
    await cluster.sleep(300);
    await stub.call('CommitTransaction', slow);
    t.deepEqual(await reading, ['first', 'second']);
  }));

test('a repeated Transact gets its first outcome, even once its member and its topic are gone', (t) =>
  pipeline(t, async ({ stub, stubs, poll, producer }) => {
    const polled = await poll();
    const request = copyOf(producer, 0, polled);
    for (const each of stubs) t.like(await each.call('Transact', request), { baseOffsets: [0] });
    t.deepEqual(await stub.values('out'), ['a']);
    t.like(await stub.call('FetchOffsets', { group: 'g' }), { offsets: [{ offset: 1 }] });
    await stub.call('LeaveGroup', polled);
    await stub.call('DeleteTopic', { topic: 'out' });
    t.like(await stub.call('Transact', request), { baseOffsets: [0] });
    t.like(await stub.refusal('AbortTransaction', { producer, sequence: 0 }), {
      code: 'INVALID_TRANSACTION_STATE',
    });
    t.like(await stub.refusal('Transact', { ...request, sequence: 1 }), {
      code: 'UNKNOWN_TOPIC',
      outcome: 'failed',
    });
  }));

test('a caller that polls on after an abort cannot skip input, nor one that polls again repeat it', (t) =>
  pipeline(t, async ({ stub, poll, producer }) => {
    const refused = { code: 'UNEXPECTED_OFFSET', outcome: 'failed' };
    const first = await poll();
    await stub.call('AbortTransaction', { producer, sequence: 0 });
    t.like(await stub.refusal('Transact', copyOf(producer, 0, first)), {
      code: 'TRANSACTION_ABORTED',
    });
    const second = await poll(first);
    t.like(await stub.refusal('Transact', copyOf(producer, 1, second)), refused);

    const rewound = await poll(second, { rewind: true });
    await stub.call('Transact', copyOf(producer, 2, rewound));
    t.like(await stub.refusal('Transact', copyOf(producer, 3, rewound)), refused);
    await stub.call('Transact', copyOf(producer, 4, await poll(rewound)));
    t.deepEqual(await stub.values('out'), ['a', 'b']);
  }));

test('a poll that passed only markers need not be committed', (t) =>
  pipeline(t, async ({ stub, poll, producer }) => {
    const all = await poll(undefined, { maxRecords: 9 });
    await stub.call('Transact', copyOf(producer, 0, all));
    await stub.call('AbortTransaction', await begin(stub, producer, 1, 'dropped'));
    const empty = await poll(all, { maxWaitMs: 0 });
    t.like(empty.partitions, [{ records: [], nextOffset: 5 }]);
    await stub.produce('in', 0, 'd');
    await stub.call('Transact', copyOf(producer, 2, await poll(empty)));
    t.deepEqual(await stub.values('out'), ['a', 'b', 'c', 'd']);
  }));

test('a zombie commits nothing, whether its member or its producer was replaced', (t) =>
  pipeline(t, async ({ stub, poll, producer }) => {
    const polled = await poll();
    await stub.call('LeaveGroup', polled);
    const successor = await poll();
    t.like(await stub.refusal('Transact', copyOf(producer, 0, polled)), {
      code: 'UNKNOWN_MEMBER',
      outcome: 'failed',
    });
    await open(stub);
    t.like(await stub.refusal('Transact', copyOf(producer, 1, successor)), {
      code: 'PRODUCER_FENCED',
    });
    t.deepEqual(await stub.values('out'), []);
  }));

test('a transaction of many calls cannot skip the input of one that aborted', (t) =>
  pipeline(t, async ({ stub, poll, producer }) => {
    const aborted = await poll();
    await stub.call('AbortTransaction', await begin(stub, producer, 0, 'x'));
    const { cursor } = await poll(aborted);
    const next = await begin(stub, producer, 1, 'y');
    t.like(await stub.refusal('CommitTransaction', { ...next, cursor }), {
      code: 'UNEXPECTED_OFFSET',
    });
    // The refusal may have been lost, and the repeat must still say that it aborted.
    t.like(await stub.refusal('CommitTransaction', { ...next, cursor }), {
      code: 'TRANSACTION_ABORTED',
    });
    t.deepEqual(await stub.values('in'), ['a', 'b', 'c']);
  }));

test('a transaction of many calls writes a retry once, and commits its offsets with it', (t) =>
  pipeline(t, async ({ stub, stubs, poll, producer }) => {
    const first = await poll();
    const cursors = { firstCursor: first.cursor, cursor: (await poll(first)).cursor };
    const begun = await stub.call('BeginTransaction', { producer, sequence: 0, topics: ['out'] });
    const { transaction, producerId: id, producerEpoch: epoch } = begun;
    const write = { topic: 'out', records: valued('one', 'two'), transaction, sequence: 0 };
    await stub.call('Produce', write);
    await stub.call('AddPartitions', { topic: 'out', partitionCount: 2 });
    t.like(await stubs[1].call('Produce', write), { results: [{ offset: 0 }, { offset: 1 }] });
    const data = encodeBatch([recordOf('encoded')], {
      producer: { id, epoch, baseSequence: 0 },
      transactional: true,
    });
    await stub.call('Produce', { topic: 'out', batches: [{ partition: 1, data }], transaction });
    t.like(await stub.refusal('Produce', { ...write, topic: 'in' }), { code: 'INVALID_REQUEST' });

    for (const each of stubs) await each.call('CommitTransaction', { transaction, ...cursors });
    t.deepEqual(
      [await stub.values('out'), await stub.values('out', { partition: 1 })],
      [['one', 'two'], ['encoded']],
    );
    t.like(await stub.call('FetchOffsets', { group: 'g' }), { offsets: [{ offset: 2 }] });
    t.not((await stub.refusal('Produce', { ...write, sequence: 1 })).code, 'no refusal');
    t.deepEqual(await stub.values('out', uncommitted), ['one', 'two']);
  }));

test('bad input to a transaction is refused by name, and leaves nothing open', (t) =>
  stubScenario(t, { voters: 1, partitionCount: 1 }, async ([stub]) => {
    const producer = await open(stub);
    let sequence = 0;
    const writing = (write) => ({
      producer,
      sequence: sequence++,
      writes: [{ topic: 'in', records: valued('x'), ...write }],
    });
    const many = Array.from({ length: 70_000 }, () => ({}));
    for (const [method, request, code] of [
      ['OpenTransactionalProducer', {}, 'INVALID_REQUEST'],
      [
        'OpenTransactionalProducer',
        { transactionalId: 'x', transactionTimeoutMs: 2 ** 30 },
        'INVALID_TRANSACTION_TIMEOUT',
      ],
      ['Transact', { producer }, 'INVALID_REQUEST'],
      ['Transact', { producer: 'job', sequence: 0 }, 'INVALID_REQUEST'],
      ['Transact', writing({ topic: '__transaction_state' }), 'INVALID_TOPIC'],
      ['Transact', writing({ records: [{ partition: 1 }] }), 'UNKNOWN_PARTITION'],
      ['Transact', writing({ records: many }), 'REQUEST_TOO_LARGE'],
      ['Transact', writing({ expectedOffset: 5 }), 'UNEXPECTED_OFFSET'],
      [
        'Transact',
        writing({ records: [], batches: [{ data: Buffer.alloc(80, 2) }] }),
        'CORRUPT_BATCH',
      ],
      ['Transact', { ...writing({}), cursor: producer }, 'INVALID_REQUEST'],
      ['CommitTransaction', { transaction: producer }, 'INVALID_REQUEST'],
      ['DescribeTransaction', { transactionalId: 'nobody' }, 'UNKNOWN_TRANSACTIONAL_ID'],
      ['TerminateTransaction', {}, 'INVALID_REQUEST'],
    ] as const) {
      t.like(await stub.refusal(method, request), { code, outcome: 'failed' }, `${method} ${code}`);
    }
    await stub.produce('in', 0, 'plain');
    t.deepEqual(await stub.values('in'), ['plain']);
  }));
