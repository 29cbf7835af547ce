/** Transactions from real clients, each over every partition of a topic. */
import assert from 'node:assert/strict';
import { contenders } from '../clients/contenders.ts';
import { drive } from '../clients/drivers.ts';
import { transactionFloor } from '../floor/floors.ts';
import type { Broker } from '../systems/cluster.ts';
import { Topic } from '../topic.ts';
import { backToBack, eventually } from '../waiting.ts';
import {
  brokerCosts,
  commitFigures,
  rehearsed,
  sameClient,
  type Round,
  type Row,
  type Work,
} from './row.ts';

const PRODUCERS = 8;
const PARTITIONS = 3;
const RECORD_BYTES = 200;
const LEAD_IN_SECONDS = 0.5;
/** A commit runs each function only a few times, so the compilers take long to reach them all. */
const WARM_UP_SECONDS = 25;

/** Commits back to back, with a record for each partition. */
type Client = (round: Round, topic: Topic) => Promise<Work>;

const javaJob = { task: 'transact', clients: PRODUCERS, recordBytes: RECORD_BYTES } as const;

const java: Client = (round, topic) => drive('java', round, topic, { ...javaJob, records: 1 });

const typescript =
  (name: 'keelson' | 'kafkajs'): Client =>
  async ({ cluster, seconds, measure }, topic) => {
    const records = topic.partitions.map((partition) => ({
      partition,
      value: Buffer.alloc(RECORD_BYTES),
    }));
    const producers = await Promise.all(
      Array.from({ length: PRODUCERS }, (_, index) =>
        contenders[name].openTransactor(cluster.brokers, `${topic.name}-${index}`),
      ),
    );
    const callers = producers.map((producer) => () => producer.commit(topic.name, records));
    let done = { count: 0, seconds: 0, totalCount: 0 };
    const interval = await measure(async () => {
      const leadIn = await backToBack(callers, LEAD_IN_SECONDS);
      const timed = await backToBack(callers, seconds);
      done = { ...timed, totalCount: leadIn.count + timed.count };
    }).finally(() => Promise.all(producers.map((producer) => producer.close())));
    return { ...done, interval };
  };

/** Kafka's protocol answers a commit before its markers are written. */
const untilEnds = (topic: Topic, offset: number) =>
  eventually('every marker', async () =>
    assert.deepEqual(
      await topic.endOffsets(),
      topic.partitions.map(() => offset),
    ),
  );

/** The replicated writes of a transaction: its partitions, its records, its outcome, its markers. */
const steps = [1, PARTITIONS, 1, PARTITIONS];

function row(name: string, label: string, client: Client, more: Partial<Row> = {}): Row {
  const shape = { producers: PRODUCERS, steps, recordBytes: RECORD_BYTES };
  const measured: Row = {
    name,
    description: `${label}: producers ${PRODUCERS}, each transaction a record of ${RECORD_BYTES} B in each of ${PARTITIONS} partitions`,
    systems: sameClient,
    floor: async ({ nodes, seconds }) => ({
      'commits/s': await transactionFloor(nodes, shape, seconds),
    }),
    async run(round) {
      const topic = await new Topic(round.cluster, PARTITIONS).create();
      const work = await client(round, topic);
      await untilEnds(topic, 2 * work.totalCount);
      await topic.delete();
      return commitFigures(work);
    },
    ...more,
  };
  return rehearsed(measured, 'commits/s');
}

export const transactionRows: readonly Row[] = [
  row('transactions-java', 'the Java client', java, {
    needsJava: true,
    leastWarmUpSeconds: WARM_UP_SECONDS,
  }),
  row('transactions-kafkajs', 'KafkaJS', typescript('kafkajs')),
  row(
    'transact',
    '`Transact` from Keelson’s client, against Kafka’s Java client',
    (round, topic) =>
      (round.system === 'keelson-grpc' ? typescript('keelson') : java)(round, topic),
    { systems: ['keelson-grpc', 'kafka-tuned'], leastWarmUpSeconds: WARM_UP_SECONDS },
  ),
];

const TRANSACTIONS_PER_PRODUCER = 120;
const RECORDS_PER_PARTITION = 20;
const TRANSACTIONS = PRODUCERS * TRANSACTIONS_PER_PRODUCER;

/** Kafka takes ten seconds to write one, so each cluster keeps its own. */
const halfAborted = new WeakMap<readonly Broker[], Topic>();

async function halfAbortedTopic(round: Round): Promise<Topic> {
  const known = halfAborted.get(round.cluster.brokers);
  if (known) return known;
  const topic = await new Topic(round.cluster, PARTITIONS).create();
  const job = { ...javaJob, records: RECORDS_PER_PARTITION, count: TRANSACTIONS_PER_PRODUCER };
  await drive('java', round, topic, { ...job, abortsHalf: true });
  await untilEnds(topic, TRANSACTIONS * (RECORDS_PER_PARTITION + 1));
  halfAborted.set(round.cluster.brokers, topic);
  return topic;
}

export const abortedRow = rehearsed(
  {
    name: 'read-committed',
    description: `the Java client reads ${TRANSACTIONS} interleaved transactions again and again, of which half aborted, each with ${RECORDS_PER_PARTITION} records of ${RECORD_BYTES} B in each of ${PARTITIONS} partitions`,
    systems: sameClient,
    needsJava: true,
    async run(round) {
      const topic = await halfAbortedTopic(round);
      const count = (TRANSACTIONS / 2) * RECORDS_PER_PARTITION * PARTITIONS;
      const read = await drive('java', round, topic, { task: 'consume-committed', count });
      return { 'records/s': read.count / read.seconds, ...brokerCosts(read.interval, read.count) };
    },
  },
  'records/s',
);
