/**
 * Seeded steps of two transactional producers, one for each protocol, of their zombies, and of those
 * who read and trim what they write. A step is its title, and what to do to a party.
 */
import { DeleteRecords, DescribeLogDirs } from '../../../src/api/kafka/messages/data.ts';
import {
  DescribeProducers,
  DescribeTransactions,
  ListTransactions,
} from '../../../src/api/kafka/messages/transactions.ts';
import { baseOffsetOf, producerEpochOf, producerIdOf } from '../../../src/model/batch-header.ts';
import { unwrap } from '../../../src/model/errors.ts';
import { isMarker } from '../../../src/model/markers.ts';
import { decodeBatch, splitBatches } from '../../../src/model/records.ts';
import { commit, fetchOffsets, TransactionalProducer } from '../../support/kafka-coordinated.ts';
import { until } from './party.ts';

const describeBatch = (batch) => ({
  offset: baseOffsetOf(batch),
  epoch: producerEpochOf(batch),
  records: decodeBatch(batch).map(
    ({ key, value }) => `${key?.toString('hex')} ${value.toString('hex')}`,
  ),
});

/** Kafka also lists an aborted transaction of which the response has no records. */
function hasRecordsIn(batches, { producerId, firstOffset }) {
  const first = batches.find(
    (batch) => producerIdOf(batch) === producerId && baseOffsetOf(batch) >= firstOffset,
  );
  return first !== undefined && !isMarker(first);
}

export function transactionStep(random, name) {
  const pick = (...items) => random.pick(items);
  const protocol = pick(1, 2);
  const transactionalId = `${name}-${protocol}`;
  const isZombie = random.chance(0.12);
  const partition = pick(0, 1);
  const isolationLevel = pick(0, 1, 1);
  const groupId = `${name}-transactional`;
  const between = (oldest, newest) => random.integer(oldest, newest);
  const describe = (client) =>
    client.call(DescribeTransactions, { transactionalIds: [transactionalId] });

  const step = (title, choices, act) => [
    `${title} ${JSON.stringify({ protocol, isZombie, partition, isolationLevel, ...choices })}`,
    (party) => act({ ...party, ...choices }),
  ];

  async function start({ client, producers }, fields) {
    const producer = new TransactionalProducer(client, transactionalId, protocol, name);
    const errorCode = await producer.init(fields);
    if (errorCode) return errorCode;
    producers.set(protocol, [producer, producers.get(protocol)?.[0] ?? producer]);
    return producer.claim;
  }

  /** Waits for the markers, if it has set any going. */
  const asProducer = (title, choices, act) =>
    step(title, choices, async (party) => {
      if (!party.producers.has(protocol)) await start(party);
      const producer = party.producers.get(protocol)[Number(isZombie)];
      const result = await act(producer, party);
      await until(
        async () =>
          !(await describe(party.client)).transactionStates[0].transactionState.startsWith(
            'Prepare',
          ),
      );
      return { result, epoch: producer.claim.producerEpoch };
    });

  const send = () =>
    asProducer(
      'send',
      { enrols: random.chance(0.85), version: protocol === 1 ? between(3, 11) : 12 },
      async (producer, { enrols, version }) => ({
        enrolled:
          protocol === 1 && enrols && (await producer.addPartitions([partition], version % 4)),
        written: await producer.produce(['a', 'b'], { partition, version }),
      }),
    );

  const end = () =>
    asProducer(
      'end',
      { commits: random.chance(0.5), version: protocol === 1 ? between(0, 4) : 5 },
      (producer, { commits, version }) => {
        if (isZombie && producer.hasCommitted) return undefined;
        producer.hasCommitted ||= commits;
        return producer.end(commits, version);
      },
    );

  const commitOffset = () =>
    asProducer(
      'commit offset',
      {
        enrols: random.chance(0.85),
        offset: between(0, 99),
        version: protocol === 1 ? between(0, 4) : 5,
      },
      async (producer, { client, topic, enrols, offset, version }) => ({
        enrolled: protocol === 1 && enrols && (await producer.addOffsets(groupId, version)),
        committed: await commit(client, topic, offset, { ...producer.claim, groupId, version }),
      }),
    );

  const fetch = () =>
    step(
      'fetch',
      { offset: between(0, 12), version: between(4, 18) },
      async ({ client, topic, offset, version }) => {
        const { errorCode, records, abortedTransactions, ...offsets } = await client.fetch(
          topic,
          offset,
          { partition, isolationLevel, version },
        );
        if (errorCode) return errorCode;
        const batches = unwrap(splitBatches(records));
        const aborted = abortedTransactions?.filter((one) => hasRecordsIn(batches, one)) ?? [];
        return { ...offsets, batches: batches.map(describeBatch), aborted };
      },
    );

  const list = () => {
    const filters = {
      stateFilters: pick([], ['Ongoing'], ['CompleteAbort', 'Odd']),
      producerIdFilters: [],
      transactionalIdPattern: pick(null, '.*-1', '('),
    };
    return step('list', { filters, version: between(0, 2) }, async ({ client, version }) => {
      const listed = await client.call(ListTransactions, filters, version);
      return {
        ...listed,
        transactionStates: listed.transactionStates.filter((one) =>
          one.transactionalId.startsWith(`${name}-`),
        ),
      };
    });
  };

  const trim = () =>
    step(
      'trim',
      {
        offset: pick(-2, 0, 1 - partition, 1000),
        index: pick(partition, 5),
        version: between(0, 2),
      },
      ({ client, offset, index, version }) =>
        client.call(
          DeleteRecords,
          {
            topics: [{ name, partitions: [{ partitionIndex: index, offset }] }],
            timeoutMs: 10_000,
          },
          version,
        ),
    );

  return pick(
    send,
    send,
    send,
    send,
    end,
    end,
    end,
    commitOffset,
    fetch,
    fetch,
    list,
    trim,
    () =>
      step(
        'start',
        { fields: { version: between(0, 5), transactionTimeoutMs: pick(60_000, 60_000, 0, 1e9) } },
        (party) => start(party, party.fields),
      ),
    () =>
      asProducer(
        'start again',
        { version: between(3, 5) },
        (producer, { version }) => isZombie || producer.init({ version }),
      ),
    () =>
      asProducer('enrol a missing partition', {}, (producer) =>
        producer.addPartitions([partition, 5]),
      ),
    () => step('describe', {}, ({ client }) => describe(client)),
    () =>
      step('describe producers', {}, ({ client }) =>
        client.call(DescribeProducers, { topics: [{ name, partitionIndexes: [partition, 5] }] }),
      ),
    () =>
      step(
        'describe folders',
        { version: between(1, 5) },
        async ({ client, version }) =>
          (await client.listOffset(name, -2, { partition })).offset > 0 ||
          client.call(
            DescribeLogDirs,
            { topics: [{ topic: name, partitions: [partition, 5] }] },
            version,
          ),
      ),
    () =>
      step('end offset', { version: between(2, 11) }, ({ client, version }) =>
        client.listOffset(name, -1, { partition, isolationLevel, version }),
      ),
    () =>
      step(
        'fetch offsets',
        { requireStable: random.chance(0.2) },
        ({ client, topic, requireStable }) =>
          fetchOffsets(client, groupId, [{ ...topic, partitionIndexes: [0] }], { requireStable }),
      ),
  )();
}
