import test from 'ava';
import { Fetch } from '../../../src/api/kafka/messages/data.ts';
import {
  DescribeProducers,
  DescribeTransactions,
  EndTxn,
  ListTransactions,
  WriteTxnMarkers,
} from '../../../src/api/kafka/messages/transactions.ts';
import { BatchFilter } from '../../../src/model/markers.ts';
import { unwrap } from '../../../src/model/errors.ts';
import { decodeBatch, splitBatches } from '../../../src/model/records.ts';
import { batchOf, fetchRequest, versionsOf } from '../../support/kafka-client.ts';
import {
  commit,
  committed,
  joinConsumerGroup,
  onCoordinator,
  TransactionalProducer,
} from '../../support/kafka-coordinated.ts';

const COMMITTED = { isolationLevel: 1 };

function visible({ records, abortedTransactions }) {
  const filter = new BatchFilter(abortedTransactions);
  const batches = unwrap(splitBatches(records)).filter((batch) => !filter.skips(batch));
  return batches.flatMap(decodeBatch).map(({ value }) => String(value));
}

/** Markers follow the reply to EndTxn. */
async function settled({ client, cluster }, partition = 0) {
  for (;;) {
    const fetched = await client.fetch('topic', 0, { ...COMMITTED, partition });
    if (fetched.lastStableOffset === fetched.highWatermark) return fetched;
    await cluster.sleep(10);
  }
}

const endsOf = async (client) => [
  (await client.listOffset('topic', -1, COMMITTED)).offset,
  (await client.listOffset('topic', -1)).offset,
];

for (const protocol of [1, 2]) {
  test.serial(`N records and an abort move the end by N + 1, in protocol ${protocol}`, (t) =>
    onCoordinator(t, async (rig) => {
      const producer = await TransactionalProducer.start(rig.client, 'job', protocol);
      t.is(await producer.send(['a', 'b', 'c']), 0);
      t.deepEqual(await endsOf(rig.client), [0, 3]);
      t.like(await rig.client.fetch('topic', 0, COMMITTED), {
        records: Buffer.alloc(0),
        lastStableOffset: 0,
        highWatermark: 3,
      });
      t.is(await producer.end(false), 0);
      t.deepEqual(visible(await settled(rig)), []);
      t.deepEqual(await endsOf(rig.client), [4, 4]);
      t.is((await rig.client.fetch('topic', 0)).abortedTransactions, null);
    }),
  );

  test.serial(
    `transactions back to back meet no CONCURRENT_TRANSACTIONS, in protocol ${protocol}`,
    (t) =>
      onCoordinator(t, async (rig) => {
        const producer = await TransactionalProducer.start(rig.client, 'job', protocol);
        for (const version of protocol === 1 ? [0, 1, 2, 3, 4] : [5, 5, 5]) {
          const errors = [
            await producer.send('x'),
            await producer.send('y', 1),
            await producer.end(true, version),
          ];
          t.deepEqual(errors, [0, 0, 0]);
        }
        t.is(producer.claim.producerEpoch, protocol === 1 ? 0 : 3);
        t.is(visible(await settled(rig, 1)).length, protocol === 1 ? 5 : 3);
      }),
  );

  test.serial(`offsets count once their transaction commits, in protocol ${protocol}`, (t) =>
    onCoordinator(t, async ({ client, topic }) => {
      const producer = await TransactionalProducer.start(client, 'job', protocol);
      const stable = () => committed(client, 'g', topic, { requireStable: true });
      for (const version of protocol === 1 ? [0, 1, 2, 3, 4] : [5]) {
        for (const commits of [true, false]) {
          if (protocol === 1) t.is(await producer.addOffsets('g', version), 0);
          t.is(
            await commit(client, topic, commits ? version : 99, {
              ...producer.claim,
              groupId: 'g',
              version,
            }),
            0,
          );
          t.like(await stable(), { errorCode: 88, committedOffset: -1 });
          t.is(await producer.end(commits), 0);
          t.like(await stable(), { errorCode: 0, committedOffset: version });
        }
      }
    }),
  );
}

test.serial(
  'aborted transactions are listed once and by first offset, also those begun before the fetch',
  (t) =>
    onCoordinator(t, async (rig) => {
      const { client, connect, cluster } = rig;
      const [early, late] = [
        await TransactionalProducer.start(client, 'early'),
        await TransactionalProducer.start(client, 'late'),
      ];
      await early.send('a');
      await late.send('b');
      await client.produce('topic', batchOf('plain'));
      await late.send('c');
      await late.end(false);
      await early.send('d');
      await early.end(false);
      await settled(rig);
      const expected = [early, late].map(({ claim }, firstOffset) => ({
        producerId: claim.producerId,
        firstOffset,
      }));
      for (const version of versionsOf(Fetch)) {
        const fetched = await client.fetch(rig.topic, 2, { ...COMMITTED, version });
        t.deepEqual([fetched.abortedTransactions, visible(fetched)], [expected, ['plain']]);
      }

      // This fetch reads several times, as the stable offset moves.
      const waiting = connect().fetch('topic', 0, { ...COMMITTED, minBytes: 1e6, maxWaitMs: 5000 });
      await cluster.sleep(10);
      await late.send('e');
      await late.end(false);
      const fetched = await waiting;
      t.deepEqual(
        [fetched.abortedTransactions.map(({ firstOffset }) => firstOffset), visible(fetched)],
        [[0, 1, 7], ['plain']],
      );
    }),
);

test.serial(
  'a fetch waits behind an open transaction without spinning, and wakes when it ends',
  (t) =>
    onCoordinator(t, async ({ client, connect, cluster, topic }) => {
      const producer = await TransactionalProducer.start(client, 'job');
      await producer.send('a');
      const reader = connect();
      const { sessionId } = await reader.call(
        Fetch,
        fetchRequest(topic, [0], { ...COMMITTED, sessionEpoch: 0 }),
      );
      const waiting = reader.call(
        Fetch,
        fetchRequest(topic, [], { ...COMMITTED, sessionId, sessionEpoch: 1, maxWaitMs: 30_000 }),
      );
      await producer.send('b');
      await cluster.sleep(1000);
      t.true(reader.wire.calls.fetch <= 3);
      const endedMs = cluster.scheduler.nowMs;
      await producer.end(true);
      const [fetched] = (await waiting).responses[0].partitions;
      t.deepEqual([visible(fetched), fetched.lastStableOffset], [['a', 'b'], 3]);
      t.true(cluster.scheduler.nowMs - endedMs < 1000);
    }),
);

test.serial('a zombie is told that it is fenced, in words that each version knows', (t) =>
  onCoordinator(t, async (rig) => {
    const { client, topic } = rig;
    const zombie = await TransactionalProducer.start(client, 'job', 1);
    await zombie.send('lost');
    await TransactionalProducer.start(client, 'job');
    t.deepEqual(
      [...(await zombie.addPartitions([1], 1)), ...(await zombie.addPartitions([1], 2))],
      [47, 90],
    );
    t.deepEqual([await zombie.addOffsets('g', 1), await zombie.addOffsets('g', 2)], [47, 90]);
    t.deepEqual([await zombie.end(true, 1), await zombie.end(true, 2)], [47, 90]);
    t.deepEqual([await zombie.init({ version: 3 }), await zombie.init({ version: 4 })], [47, 90]);
    for (const partition of [0, 1]) {
      for (const version of [3, 12]) t.is(await zombie.produce('late', { partition, version }), 47);
    }
    t.is(await commit(client, topic, 1, { ...zombie.claim, groupId: 'g' }), 47);
    t.deepEqual(visible(await settled(rig)), []);
  }),
);

test.serial('a producer whose transaction timed out can abort and go on, in either protocol', (t) =>
  onCoordinator(t, async (rig) => {
    const options = { transactionTimeoutMs: 1000 };
    const first = await TransactionalProducer.start(rig.client, 'first', 1, options);
    const second = await TransactionalProducer.start(rig.client, 'second', 2, options);
    await first.send('slow');
    await second.send('slow');
    await settled(rig);
    t.deepEqual([await first.end(true, 3), await first.init()], [47, 0]);
    t.deepEqual([await second.end(true), await second.end(false)], [120, 0]);
    for (const producer of [first, second])
      t.deepEqual([await producer.send('quick'), await producer.end(true)], [0, 0]);
    t.deepEqual(visible(await settled(rig)), ['quick', 'quick']);
  }),
);

test.serial('bad transactional requests are refused by name, and leave nothing open', (t) =>
  onCoordinator(t, async ({ client, topic }) => {
    const producer = await TransactionalProducer.start(client, 'job', 1);
    t.is(await producer.end(true), 48);
    t.deepEqual(await producer.addPartitions([0, 7]), [55, 3]);
    t.is(await producer.produce('outside'), 48);
    t.is(await commit(client, topic, 1, { ...producer.claim, groupId: 'g', version: 3 }), 48);
    t.is(await producer.init({ transactionTimeoutMs: 2 ** 31 - 1 }), 50);
    t.deepEqual(await endsOf(client), [0, 0]);

    const { memberId, memberEpoch } = await joinConsumerGroup(client, 'g');
    t.is(
      await commit(client, topic, 1, {
        ...producer.claim,
        groupId: 'g',
        memberId,
        generationId: memberEpoch + 1,
      }),
      22,
    );
  }),
);

test.serial(
  'a request that is delayed on a connection given up cannot touch the next transaction',
  (t) =>
    onCoordinator(t, async (rig) => {
      const { client, connect, topic } = rig;
      const given = [connect(), connect(), connect()];
      const producer = await TransactionalProducer.start(connect(), 'job', 1);
      const offsets = { ...producer.claim, groupId: 'g', version: 3 };
      await producer.send('first');
      await producer.end(true);
      await producer.send('second');
      await producer.addOffsets('g');
      await commit(producer.client, topic, 2, offsets);

      const current = producer.client;
      await t.throwsAsync(given[0].call(EndTxn, { ...producer.claim, committed: true }, 3));
      await t.throwsAsync(commit(given[1], topic, 1, offsets));
      producer.client = given[2];
      await t.throwsAsync(producer.produce('late'));
      for (const { wire } of given) t.like(wire.logged, [{ event: 'kafka.connection.closed' }]);
      producer.client = current;
      t.is(await producer.end(false), 0);
      t.deepEqual(visible(await settled(rig)), ['first']);
      t.deepEqual(await endsOf(client), [4, 4]);
    }),
);

test.serial(
  'an operator finds the transaction that blocks readers, and can only abort it, as a whole',
  (t) =>
    onCoordinator(t, async (rig) => {
      const { client, cluster } = rig;
      await TransactionalProducer.start(client, 'idle');
      const producer = await TransactionalProducer.start(client, 'stuck');
      const { producerId, producerEpoch } = producer.claim;
      await producer.send(['a', 'b']);
      await producer.send('c', 1);
      await cluster.sleep(1000);

      const list = (filters, version) =>
        client.call(
          ListTransactions,
          { stateFilters: [], producerIdFilters: [], ...filters },
          version,
        );
      const stuck = [{ transactionalId: 'stuck', producerId, transactionState: 'Ongoing' }];
      for (const version of versionsOf(ListTransactions))
        t.is((await list({}, version)).transactionStates.length, 2);
      for (const filters of [
        { stateFilters: ['Ongoing'] },
        { producerIdFilters: [producerId] },
        { transactionalIdPattern: 's.*' },
        { stateFilters: ['Ongoing'], durationFilter: 500 },
      ]) {
        t.deepEqual((await list(filters)).transactionStates, stuck);
      }
      t.deepEqual(
        (await list({ stateFilters: ['Ongoing'], durationFilter: 50_000 })).transactionStates,
        [],
      );
      t.deepEqual((await list({ stateFilters: ['Stuck'] })).unknownStateFilters, ['Stuck']);
      t.like(await list({ transactionalIdPattern: '(' }), { errorCode: 128 });

      t.like(
        (await client.call(DescribeTransactions, { transactionalIds: ['stuck', 'none'] }))
          .transactionStates,
        [
          {
            ...stuck[0],
            transactionTimeoutMs: 60_000,
            topics: [{ topic: 'topic', partitions: [0, 1] }],
          },
          { errorCode: 105 },
        ],
      );
      const topics = [{ name: 'topic', partitionIndexes: [0, 9] }];
      t.like((await client.call(DescribeProducers, { topics })).topics[0].partitions, [
        {
          activeProducers: [
            { producerId, producerEpoch, lastSequence: 1, currentTxnStartOffset: 0 },
          ],
        },
        { errorCode: 3 },
      ]);

      const mark = async (transactionResult) => {
        const markers = [
          { producerId, producerEpoch, transactionResult, topics, coordinatorEpoch: 0 },
        ];
        return (
          await client.call(WriteTxnMarkers, { markers })
        ).markers[0].topics[0].partitions.map(({ errorCode }) => errorCode);
      };
      t.deepEqual(
        [await mark(true), await mark(false)],
        [
          [42, 3],
          [0, 3],
        ],
      );
      t.deepEqual([visible(await settled(rig)), visible(await settled(rig, 1))], [[], []]);
      t.is(await producer.end(true), 120);
    }),
);
