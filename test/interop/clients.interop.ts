import { setTimeout } from 'node:timers/promises';
import test from 'ava';
import { leaderEpochOf } from '../../src/model/batch-header.ts';
import { compressionOf, decodeBatch } from '../../src/model/records.ts';
import { runThroughKill } from './failover-workload.ts';
import { createTopic, describeTopic, readPartition, startKeelson } from './keelson-cluster.ts';
import { kafkaClients } from './peers/clients.ts';
import { byPartition } from './running-consumer.ts';

const topic = 'events';
const PARTITIONS = 3;

/** Too short for the frozen node to be taken for dead. */
const FREEZE_MS = 600;

/** One for each library that is most used, and that installs fast. */
const quickClients = new Set(['Java', 'confluent-kafka']);

/** Reports the first difference, since a diff of every record would take minutes. */
function sameLines(t, actual, expected, what) {
  const at = expected.findIndex((line, index) => actual[index] !== line);
  if (at >= 0) t.is(actual[at], expected[at], `${what}: line ${at}`);
  t.is(actual.length, expected.length, what);
}

const byText = (a, b) => a.localeCompare(b);

/** `key⇥value` lines, with those of one key in the order in which they came. */
const byKey = (lines) => lines.toSorted((a, b) => byText(a.split('\t', 1)[0], b.split('\t', 1)[0]));

/**
 * A kill at a random moment rarely tests idempotence. With one follower frozen, the burst reaches
 * the next leader but is not acknowledged, so the producers send again what is already written.
 */
async function killBeforeAcknowledging(leader, follower, burst) {
  process.kill(follower.pid, 'SIGSTOP');
  burst();
  await setTimeout(FREEZE_MS);
  process.kill(leader.pid, 'SIGKILL');
  process.kill(follower.pid, 'SIGCONT');
}

for (const [name, client] of Object.entries(kafkaClients)) {
  const tag = quickClients.has(name) ? ' (quick)' : '';

  test(`${name} loses, repeats and reorders nothing through a leader kill${tag}`, async (t) => {
    const { nodes, bootstrap } = await startKeelson(t);
    await createTopic(nodes[0], topic, PARTITIONS);
    const { leader, replicas } = (await describeTopic(nodes[0], topic)).partitions[0];
    const [victim, survivor, laggard] = [leader, ...replicas.filter((id) => id !== leader)].map(
      (id) => nodes.find((node) => node.id === id),
    );
    const killDuring = (burst) => killBeforeAcknowledging(victim, laggard, burst);

    const { sent, consumed } = await runThroughKill(t, {
      client,
      bootstrap,
      topic,
      killDuring,
    });

    const stored = [];
    const codecs = new Set();
    const epochs = new Set();
    for (let partition = 0; partition < PARTITIONS; partition++) {
      for (const encoded of await readPartition(survivor, topic, partition, 'batches')) {
        const batch = Buffer.from(encoded, 'base64');
        if (partition === 0) epochs.add(leaderEpochOf(batch));
        for (const { offset, key, value } of decodeBatch(batch)) {
          stored.push([partition, offset, key, value].map(String));
          codecs.add(`${String(value).split(':', 1)[0]} as ${compressionOf(batch)}`);
        }
      }
    }
    const written = stored.map((fields) => fields.slice(2).join('\t'));
    sameLines(t, byKey(written), byKey(sent), 'what is stored, against what was sent');
    const log = stored.map((fields) => fields.join('\t'));
    sameLines(t, byPartition(consumed), log, 'what was consumed, against what is stored');
    t.deepEqual(
      [...codecs].sort(byText),
      client.codecs.map((codec) => `${codec} as ${codec}`).sort(byText),
    );
    t.true(epochs.size >= 2, 'the partition took writes both before and after the kill');
  });
}
