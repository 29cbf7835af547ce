/** The checkers against Apache Kafka: they must pass it when it is right, and catch a loss that it allows. */
import { setTimeout as sleep } from 'node:timers/promises';
import test from 'ava';
import { Kafka, logLevel } from 'kafkajs';
import { ProxyNetwork } from '../../src/server/faults/proxy-network.ts';
import { runOnKafka } from '../../src/verify/real/kafka/kafka-run.ts';
import { summaryOf } from '../../src/verify/report/summary.ts';
import { keelson } from '../support/command-line.ts';
import { scratchFolder } from '../support/scratch-folder.ts';
import { freePorts } from './peers/free-ports.ts';
import { startKafka } from './peers/kafka-cluster.ts';
import { LIGHT_JVM } from './peers/kafka.ts';

const CUT_OFF_MS = 2500;

/** Followers fetch through it. Clients and controllers do not. */
const network = new ProxyNetwork();
let kafka;

test.before(async () => {
  const inner = await freePorts(3);
  const outer = await Promise.all(
    inner.map((port, at) => network.listen(at + 1, 'http', 0, () => port)),
  );
  kafka = await startKafka({
    nodes: 3,
    jvmOptions: LIGHT_JVM,
    settings: {
      'inter.broker.listener.name': 'REPLICAS',
      'listener.security.protocol.map':
        'PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,REPLICAS:PLAINTEXT',
      'offsets.topic.num.partitions': 3,
      'transaction.state.log.num.partitions': 3,
      'group.initial.rebalance.delay.ms': 0,
    },
    settingsOf: (id, listeners) => ({
      listeners: `${listeners},REPLICAS://127.0.0.1:${inner[id - 1]}`,
      'advertised.listeners': `${listeners},REPLICAS://127.0.0.1:${outer[id - 1]}`,
    }),
  });
});

test.after.always(async () => {
  await kafka?.stop();
  await network.close();
});

/** Once in a run, a leader loses its followers, takes writes for a while, and is killed. */
function runWithLeaderCutOff(t, acks) {
  let hasStruck = false;
  async function cutOffAndKill({ victim }) {
    if (hasStruck || victim.aim !== 'leader') return undefined;
    hasStruck = true;
    const node = kafka.nodes[victim.id - 1];
    const reconnect = network.obstruct({ from: [victim.id], to: ['clients'], delayMs: Infinity });
    await sleep(CUT_OFF_MS);
    await node.kill();
    network.reset(victim.id, () => true);
    reconnect();
    return { mend: () => node.start() };
  }
  return runOnKafka({
    out: scratchFolder(t),
    brokers: kafka.bootstrap.split(','),
    acks,
    durationMs: 60_000,
    maxFaultMs: 30_000,
    concurrency: 2,
    aims: ['leader'],
    ownFaults: { 'cut-off-and-kill': cutOffAndKill },
  });
}

test('a healthy Kafka passes the queue workload, and keeps only what is not the run’s', async (t) => {
  const admin = new Kafka({
    brokers: kafka.bootstrap.split(','),
    logLevel: logLevel.NOTHING,
  }).admin();
  t.teardown(() => admin.disconnect());
  await admin.createTopics({ topics: [{ topic: 'north' }], waitForLeaders: false });
  const flags = `--kafka ${kafka.bootstrap} --workload queue --duration 60s --json`;
  const { status, stdout, stderr } = await keelson('verify run --out', [scratchFolder(t)], flags);
  t.is(status, 0, `${stdout.toString()}${stderr}`);
  const { acknowledged, operations } = JSON.parse(stdout);
  t.log(`${acknowledged} of ${operations} operations succeeded.`);
  t.deepEqual(
    (await admin.listTopics()).filter((name) => !name.startsWith('__')),
    ['north'],
  );
  t.deepEqual((await admin.listGroups()).groups, []);
});

test('with acks=1, the writes of a leader that is cut off and killed are found to be lost', async (t) => {
  const result = await runWithLeaderCutOff(t, 'leader');
  t.log(summaryOf(result));
  t.is(result.verdict, 'invalid');
  t.true(result.anomalies.some(({ kind }) => kind === 'lost-write'));
});

test('with acks=all, the same fault loses nothing', async (t) => {
  const result = await runWithLeaderCutOff(t, 'all');
  t.log(summaryOf(result));
  t.like(result, { verdict: 'valid', faults: [{ name: 'cut-off-and-kill' }] });
});
