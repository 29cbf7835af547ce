/**
 * Transactions of one record in each partition, from real clients. A load program is given the
 * bootstrap servers, the counts of producers and partitions, and the value. For each `topic ms` line
 * of its input, every producer commits back to back for that long; then it prints the total.
 */
import assert from 'node:assert/strict';
import { createInterface } from 'node:readline';
import { text } from 'node:stream/consumers';
import { fileURLToPath } from 'node:url';
import { kafkaJs } from '../../test/interop/peers/clients.ts';
import { javaProgram } from '../../test/interop/peers/java-program.ts';
import { launch, type Command } from '../../test/interop/peers/program.ts';
import type { Cluster } from '../systems/cluster.ts';
import { Topic } from '../topic.ts';
import { eventually } from '../waiting.ts';
import type { Row } from './row.ts';

const PRODUCERS = 8;
const PARTITIONS = 3;
const VALUE = 'v'.repeat(200);
const STRETCH_SECONDS = 2;
/** Lets the clients find a new topic, and reconnect after their cluster was frozen. */
const LEAD_IN_SECONDS = 1;
/** For a client that has had no warm-up, because its brokers needed none. */
const COLD_ROUNDS = 7;

const NODE_LOAD = fileURLToPath(
  new URL('../../test/interop/clients/transaction-load.js', import.meta.url),
);

type Program = (cluster: Cluster) => Command | Promise<Command>;

const argsFor = ({ brokers }: Cluster, protocol: 'kafka' | 'grpc') => [
  brokers.map((broker) => broker[protocol]).join(),
  String(PRODUCERS),
  String(PARTITIONS),
  VALUE,
];

const java: Program = (cluster) =>
  javaProgram('TransactionLoad', argsFor(cluster, 'kafka'), { jvm: ['-Xmx512M'] });

const kafkajs: Program = (cluster) =>
  kafkaJs('transaction-load.js', ['kafkajs', ...argsFor(cluster, 'kafka')]);

const best: Program = (cluster) =>
  cluster.brokers[0]!.grpc === undefined
    ? java(cluster)
    : { program: process.execPath, args: [NODE_LOAD, 'keelson', ...argsFor(cluster, 'grpc')] };

function startLoad(command: Command) {
  const child = launch(command);
  const errors = text(child.stderr!);
  const totals = createInterface(child.stdout!)[Symbol.asyncIterator]();
  return {
    async run(topic: Topic, seconds: number): Promise<number> {
      child.stdin!.write(`${topic.name} ${seconds * 1000}\n`);
      const { done, value } = await totals.next();
      if (done) throw new Error(`The load ended. ${(await errors).slice(-4000)}`);
      return Number(value);
    },
    stop: () => child.kill('SIGKILL'),
  };
}

/** Those of the row under way. They last from its warm-up on, since a client's JVM needs one too. */
const running = { row: '', loads: new Map<Cluster, ReturnType<typeof startLoad>>() };

function row(name: string, client: string, program: Program, keelson: Row['systems'][0]): Row {
  async function loadOn(cluster: Cluster) {
    if (running.row !== name) {
      for (const load of running.loads.values()) load.stop();
      Object.assign(running, { row: name, loads: new Map() });
    }
    if (!running.loads.has(cluster)) running.loads.set(cluster, startLoad(await program(cluster)));
    return running.loads.get(cluster)!;
  }

  return {
    name,
    description: `${client}: producers ${PRODUCERS}, each transaction a record of ${VALUE.length} B in each of ${PARTITIONS} partitions`,
    systems: [keelson, 'kafka-default', 'kafka-tuned'],

    async warmUp(cluster, wantsMore) {
      const topic = await new Topic(cluster, PARTITIONS).create();
      const load = await loadOn(cluster);
      const rate = async () => (await load.run(topic, STRETCH_SECONDS)) / STRETCH_SECONDS;
      while (wantsMore(await rate(), STRETCH_SECONDS));
      await topic.delete();
    },

    async run(round) {
      const topic = await new Topic(round.cluster, PARTITIONS).create();
      const isCold = running.row !== name || !running.loads.has(round.cluster);
      const load = await loadOn(round.cluster);
      const leadIn = await load.run(topic, isCold ? COLD_ROUNDS * round.seconds : LEAD_IN_SECONDS);
      let commits = 0;
      const interval = await round.measure(async () => {
        commits = await load.run(topic, round.seconds);
      });
      // A record and a marker for each transaction. Kafka's protocol answers before the markers.
      const expected = topic.partitions.map(() => 2 * (leadIn + commits));
      await eventually('every marker', async () => {
        assert.deepEqual(await topic.endOffsets(), expected);
      });
      await topic.delete();
      return {
        'commits/s': commits / interval.seconds,
        'broker CPU µs/commit': (interval.cpuSeconds * 1e6) / commits,
        'MiB/node': interval.peakMiBPerNode,
      };
    },
  };
}

export const transactionRows: readonly Row[] = [
  row('transactions-kafkajs', 'KafkaJS', kafkajs, 'keelson-kafka'),
  { ...row('transactions-java', 'The Java client', java, 'keelson-kafka'), needsJava: true },
  row(
    'transact',
    '`Transact` from Keelson’s client, against Kafka’s Java client',
    best,
    'keelson-grpc',
  ),
];
