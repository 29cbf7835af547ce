import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import test from 'ava';
import { endOffsetOf, recordCountOf } from '../../src/model/batch-header.ts';
import { isFiller } from '../../src/model/filler.ts';
import { encodeBatch } from '../../src/model/records.ts';
import { startCluster } from '../../src/server/index.ts';
import { stubAt } from '../support/grpc-stub.ts';
import { kafkaClients } from './peers/clients.ts';
import { runKafkaTool } from './peers/kafka.ts';
import { startConsumer } from './running-consumer.ts';

const topic = 'table';
const PATIENCE_MS = 60_000;

const settings = {
  'cleanup.policy': 'compact',
  'segment.ms': '500',
  'max.compaction.lag.ms': '500',
  'delete.retention.ms': '0',
  'min.cleanable.dirty.ratio': '0',
};

/** Each is a batch. What compaction leaves of it: a filler, some records, or an empty header. */
const writes = [
  { pairs: ['a=1', 'b=1'] },
  { pairs: ['a=2', 'kept=1', 'b=2', 'also=1', 'c=1'], compression: 'gzip' },
  { pairs: ['a=3'], isIdempotent: true },
  { pairs: ['b=3', 'a=4'] },
  { pairs: ['c=2'] },
  { pairs: ['b'], isIdempotent: true },
  { pairs: ['c'] },
];
const survivors = ['0\t3\tkept\t1', '0\t5\talso\t1', '0\t9\ta\t4'];
const END_OFFSET = 13;

async function write(stub, { pairs, compression, isIdempotent }) {
  const records = pairs
    .map((pair) => pair.split('=').map((part) => Buffer.from(part)))
    .map(([key, value = null]) => ({ key, value, headers: [], timestampMs: Date.now() }));
  const producer = isIdempotent
    ? { id: (await stub.call('OpenProducer', { topic })).producerId, epoch: 0, baseSequence: 0 }
    : undefined;
  await stub.call('Produce', {
    topic,
    batches: [{ data: encodeBatch(records, { compression, producer }) }],
  });
}

/** It has fillers and emptied batches at its start, in its middle and at its end. */
async function compactedTopic(t) {
  const cluster = await startCluster({ settings: { 'log.cleaner.backoff.ms': '200' } });
  t.teardown(() => cluster.stop());
  const stub = stubAt(t, cluster.nodes[0].grpc);
  await stub.call('CreateTopic', { topic, settings });
  for (const each of writes) await write(stub, each);
  for (const deadlineMs = Date.now() + PATIENCE_MS; ; await setTimeout(200)) {
    const responses = await stub.read({ topic, stopAtEnd: true, raw: true }).take();
    const batches = responses.flatMap((response) => response.batches);
    const kinds = batches
      .map((batch) => (isFiller(batch) ? 'filler' : recordCountOf(batch)))
      .join();
    if (kinds === 'filler,2,0,1,filler,0,filler') {
      t.is(endOffsetOf(batches.at(-1)), END_OFFSET);
      return { cluster, stub };
    }
    if (Date.now() > deadlineMs) throw new Error(`The topic was only compacted to ${kinds}.`);
  }
}

const quick = (name) => (name === 'Java' ? ' (quick)' : '');

for (const [name, client] of Object.entries(kafkaClients)) {
  test(`${name} reads a compacted topic, and on past its empty end${quick(name)}`, async (t) => {
    const { cluster, stub } = await compactedTopic(t);
    const consumer = startConsumer(t, await client.consumer(cluster.kafka.join(), topic));
    await consumer.until('what compaction left', (lines) => lines.length >= survivors.length);
    await write(stub, { pairs: ['new=1'] });
    await consumer.until('the new record', (lines) => lines.length > survivors.length);
    t.deepEqual(consumer.lines, [...survivors, `0\t${END_OFFSET}\tnew\t1`]);
  });
}

test('DumpLogSegments reads a compacted segment', async (t) => {
  const { cluster } = await compactedTopic(t);
  await cluster.node(1).stop();
  const folder = cluster.node(1).dataDir;
  const segments = readdirSync(folder, { recursive: true })
    .filter((path) => path.includes(`${topic}-0`) && path.endsWith('.log'))
    .map((path) => join(folder, path))
    .sort();
  const dump = await runKafkaTool('org.apache.kafka.tools.DumpLogSegments', [
    '--print-data-log',
    '--files',
    segments.join(),
  ]);
  t.deepEqual(
    [...dump.matchAll(/^\| offset: (\d+) .* key: (.*) payload: (.*)$/gm)].map((row) =>
      [0, ...row.slice(1)].join('\t'),
    ),
    survivors,
  );
  t.deepEqual(dump.match(/(?<=isvalid: )\w+/g), Array(writes.length).fill('true'));
});
