import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { compressions } from '../../src/model/compression/codecs.ts';
import { encodeBatch } from '../../src/model/records.ts';
import { recordOf } from '../support/batch-forgery.ts';
import {
  call,
  createTopic,
  describeTopic,
  readPartition,
  startKeelson,
} from './keelson-cluster.ts';
import { runKafkaTool } from './peers/kafka.ts';

const topic = 'events';

/** The words are split at spaces. */
const tool = (name, words) => runKafkaTool(`org.apache.kafka.tools.${name}`, words.split(' '));

const toolOn =
  ({ bootstrap }, name) =>
  (words) =>
    tool(name, `--bootstrap-server ${bootstrap} ${words}`);

const linesOf = (output) => output.trim().split('\n');

test('the topic tool creates, grows, describes, lists and deletes (quick)', async (t) => {
  const cluster = await startKeelson(t);
  const topics = toolOn(cluster, 'TopicCommand');
  const create = `--create --topic ${topic} --partitions 2 --config segment.ms=60000`;
  await t.throwsAsync(topics(`${create} --replication-factor 4`), {
    message: /InvalidReplicationFactorException/,
  });
  await topics(`${create} --replication-factor 3`);
  await t.throwsAsync(topics(create), { message: /TopicExistsException/ });
  await topics(`--alter --topic ${topic} --partitions 4`);

  const known = await describeTopic(cluster.nodes[0], topic);
  const [summary, ...rows] = linesOf(await topics(`--describe --topic ${topic}`));
  t.true(
    summary.includes(`TopicId: ${known.topic.id}\tPartitionCount: 4\tReplicationFactor: 3`),
    summary,
  );
  t.regex(summary, /Configs: .*segment\.ms=60000/);
  t.deepEqual(
    rows.map((row) => /Partition.*Isr: [\d,]+/.exec(row)?.[0]),
    known.partitions.map(
      ({ partition = 0, leader, replicas, isr }) =>
        `Partition: ${partition}\tLeader: ${leader}\tReplicas: ${replicas.join()}\tIsr: ${isr.join()}`,
    ),
  );

  t.deepEqual(linesOf(await topics('--list')), [topic]);
  await topics(`--delete --topic ${topic}`);
  t.deepEqual(await call(cluster.nodes[0], 'TopicService/ListTopics'), [{}]);
});

test('the config tool sets, shows and removes settings', async (t) => {
  const cluster = await startKeelson(t);
  await createTopic(cluster.nodes[0], topic, 1);
  const configs = toolOn(cluster, 'ConfigCommand');
  const onTopic = (words) => configs(`--entity-type topics --entity-name ${topic} ${words}`);
  const shown = (output) => output.match(/(?<=^ {2})\S+/gm) ?? [];

  t.deepEqual(shown(await onTopic('--describe')), []);
  await onTopic('--alter --add-config segment.ms=60000,max.message.bytes=2000');
  await onTopic('--alter --delete-config segment.ms');
  await t.throwsAsync(onTopic('--alter --add-config segment.ms=soon'), {
    message: /segment\.ms must be/,
  });
  t.deepEqual(shown(await onTopic('--describe')), ['max.message.bytes=2000']);

  const { settings } = await describeTopic(cluster.nodes[0], topic);
  t.deepEqual(
    settings.filter(({ isDefault }) => !isDefault),
    [{ name: 'max.message.bytes', value: '2000' }],
  );
  t.true(shown(await onTopic('--describe --all')).includes('segment.ms=604800000'));
  const ofBroker = await configs('--entity-type brokers --entity-name 2 --describe --all');
  t.true(shown(ofBroker).includes('node.id=2'), ofBroker);
});

test('the offset tool finds both ends, a time and the latest timestamp', async (t) => {
  const cluster = await startKeelson(t);
  await createTopic(cluster.nodes[0], topic, 2);
  const records = [2000, 4000, 9000, 8000].map((timestampMs) => ({ partition: 0, timestampMs }));
  await call(cluster.nodes[0], 'LogService/Produce', { topic, records });
  const at = async (time) =>
    linesOf(await toolOn(cluster, 'GetOffsetShell')(`--topic ${topic} --time ${time}`));

  t.deepEqual(await at('earliest'), ['events:0:0', 'events:1:0']);
  t.deepEqual(await at('latest'), ['events:0:4', 'events:1:0']);
  t.deepEqual(await at('3000'), ['events:0:1']);
  t.deepEqual(await at('max-timestamp'), ['events:0:2']);
});

test('the quorum and cluster tools describe the cluster', async (t) => {
  const cluster = await startKeelson(t);
  const [{ leaderId }] = await call(cluster.nodes[0], 'ClusterService/DescribeQuorum');
  const [{ clusterId }] = await call(cluster.nodes[0], 'ClusterService/DescribeCluster');
  const quorum = toolOn(cluster, 'MetadataQuorumCommand');

  const status = await quorum('describe --status');
  t.regex(status, new RegExp(`^LeaderId: +${leaderId}$`, 'm'));
  const voters = JSON.parse(/^CurrentVoters: +(.*)$/m.exec(status)[1]);
  t.deepEqual(
    voters.map(({ id }) => id).sort((a, b) => a - b),
    [1, 2, 3],
  );

  const rows = linesOf(await quorum('describe --replication')).slice(1);
  t.deepEqual(
    Object.fromEntries(rows.map((row) => [parseInt(row), row.trim().split(/\s+/).at(-1)])),
    { 1: 'Follower', 2: 'Follower', 3: 'Follower', [leaderId]: 'Leader' },
  );
  const answer = await tool('ClusterTool', `cluster-id --bootstrap-server ${cluster.bootstrap}`);
  t.is(answer.trim(), `Cluster ID: ${clusterId}`);
});

test('ProducerPerformance writes every record that it reports (quick)', async (t) => {
  const cluster = await startKeelson(t);
  await createTopic(cluster.nodes[0], topic, 3);
  const load = `--topic ${topic} --num-records 20000 --record-size 100 --throughput -1`;
  t.regex(await toolOn(cluster, 'ProducerPerformance')(load), /^20000 records sent, .* 99th/m);

  let total = 0;
  for (const partition of [0, 1, 2]) {
    total += (await readPartition(cluster.nodes[0], topic, partition)).length;
  }
  t.is(total, 20_000);
});

test('ConsumerPerformance reads every record, in either protocol', async (t) => {
  const cluster = await startKeelson(t);
  await createTopic(cluster.nodes[0], topic, 3);
  await toolOn(
    cluster,
    'ProducerPerformance',
  )(`--topic ${topic} --num-records 20000 --record-size 100 --throughput -1`);
  for (const protocol of ['classic', 'consumer']) {
    const load = `--topic ${topic} --num-records 20000 --command-property group.protocol=${protocol}`;
    const [names, figures] = linesOf(await toolOn(cluster, 'ConsumerPerformance')(load)).map(
      (line) => line.split(', '),
    );
    t.is(figures[names.indexOf('data.consumed.in.nMsg')], '20000');
  }
});

test('the delete-records tool trims, and the log-dirs tool shows every replica', async (t) => {
  const cluster = await startKeelson(t);
  const [node] = cluster.nodes;
  await createTopic(node, topic, 1);
  await call(node, 'LogService/Produce', { topic, records: [{}, {}, {}] });
  const file = join(cluster.dir, 'offsets.json');
  writeFileSync(
    file,
    JSON.stringify({ version: 1, partitions: [{ topic, partition: 0, offset: 2 }] }),
  );
  t.regex(
    await toolOn(cluster, 'DeleteRecordsCommand')(`--offset-json-file ${file}`),
    /events-0\s+low_watermark: 2/,
  );
  t.deepEqual(
    (await readPartition(node, topic, 0)).map(({ offset }) => offset),
    ['2'],
  );

  const { brokers } = JSON.parse(
    linesOf(await toolOn(cluster, 'LogDirsCommand')(`--describe --topic-list ${topic}`)).at(-1),
  );
  t.deepEqual(
    brokers
      .flatMap(({ logDirs }) => logDirs[0].partitions)
      .map(({ partition, size }) => [partition, size > 0]),
    cluster.nodes.map(() => ['events-0', true]),
  );
});

test('DumpLogSegments reads the segments of every replica (quick)', async (t) => {
  const cluster = await startKeelson(t);
  const [node] = cluster.nodes;
  await call(node, 'TopicService/CreateTopic', { topic, settings: { 'segment.bytes': '16384' } });
  const written = [];
  for (const compression of [...compressions, ...compressions, ...compressions]) {
    const values = Array.from({ length: 20 }, (_, index) =>
      `${compression}${index}`.padEnd(400, '.'),
    );
    const batch = encodeBatch(
      values.map((value) => recordOf(value, 1000 + written.push(value))),
      { compression },
    );
    await call(node, 'LogService/Produce', {
      topic,
      batches: [{ data: batch.toString('base64') }],
    });
  }
  cluster.down();

  for (const { id } of cluster.nodes) {
    const folder = join(cluster.dir, `node-${id}`);
    const segments = readdirSync(folder, { recursive: true })
      .filter((path) => path.includes(`${topic}-0`) && path.endsWith('.log'))
      .map((path) => join(folder, path))
      .sort();
    t.true(segments.length > 1);
    const dump = await runKafkaTool('org.apache.kafka.tools.DumpLogSegments', [
      '--print-data-log',
      '--files',
      segments.join(),
    ]);
    t.deepEqual(
      [...dump.matchAll(/^\| offset: (\d+) CreateTime: (\d+) .* payload: (.*)$/gm)].map((row) =>
        row.slice(1),
      ),
      written.map((value, offset) => [`${offset}`, `${1001 + offset}`, value]),
    );
    t.deepEqual(dump.match(/(?<=isvalid: )\w+/g), Array(3 * compressions.length).fill('true'));
    t.notRegex(dump, /invalid bytes/);
  }
});
