import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { until } from '../support/command-line.ts';
import { scratchFolder } from '../support/scratch-folder.ts';
import { startKeelson } from './keelson-cluster.ts';
import { runKafkaTool } from './peers/kafka.ts';

const topic = 'events';

async function begin(t) {
  const cluster = await startKeelson(t);
  const client = new Client({ bootstrap: cluster.nodes.map(({ grpc }) => grpc) });
  t.teardown(() => client.close());
  const tool = (name, words, command = []) =>
    runKafkaTool(`org.apache.kafka.tools.${name}`, [
      ...command,
      '--bootstrap-server',
      cluster.nodes[0].kafka,
      ...words.split(' '),
    ]);
  return { cluster, client, tool };
}

test('the reassignment tool throttles, lists, cancels and verifies (quick)', async (t) => {
  const { client, tool } = await begin(t);
  const reassign = (words) => tool('reassign.ReassignPartitionsCommand', words);
  const partition = async () => (await client.describeTopic(topic)).partitions[0];
  const rates = async () =>
    (await client.describeCluster()).brokers.map(({ sendRate }) => sendRate);
  await client.createTopic(topic, { partitions: 1, replicas: 1 });
  for (let count = 0; count < 20; count++) {
    await client.append(topic, 0, [{ value: Buffer.alloc(500_000) }]);
  }
  const { replicas: from } = await partition();
  const to = [1, 2, 3].filter((id) => id !== from[0]);
  const file = join(scratchFolder(t), 'plan.json');
  writeFileSync(
    file,
    JSON.stringify({ version: 1, partitions: [{ topic, partition: 0, replicas: to }] }),
  );
  const plan = `--reassignment-json-file ${file}`;

  await reassign(`${plan} --execute --throttle 1000`);
  t.deepEqual(await rates(), [1000, 1000, 1000]);
  t.regex(await reassign('--list'), new RegExp(`adding: ${to.join()}\\. removing: ${from[0]}\\.`));
  t.regex(await reassign(`${plan} --cancel`), /Successfully cancelled/);
  t.deepEqual((await partition()).replicas, from);

  await reassign(`${plan} --execute --throttle 50000000`);
  await until(async () => (await client.placement.listMoves()).length === 0);
  t.regex(await reassign(`${plan} --verify`), /events-0 is completed/);
  t.deepEqual(await rates(), [0, 0, 0]);
  t.like(await partition(), { replicas: to, isr: to });
});

test('Kafka’s tools elect a leader, remove a voter and unregister a broker', async (t) => {
  const { cluster, client, tool } = await begin(t);
  const { placement } = client;
  await client.createTopic(topic, { partitions: 1, replicas: 2 });
  await placement.move([{ topic, partition: 0, replicas: [1, 2] }]);
  await until(async () => (await placement.listMoves()).length === 0);
  const elect = (type) =>
    tool('LeaderElectionCommand', `--election-type ${type} --topic ${topic} --partition 0`);
  await placement.move([{ topic, partition: 0, replicas: [2, 1] }]);
  t.regex(await elect('preferred'), /Successfully completed|Valid replica already elected/);
  t.like((await client.describeTopic(topic)).partitions[0], { leader: 2 });
  t.regex(await elect('unclean'), /Valid replica already elected/);

  const unregister = () => tool('ClusterTool', '--id 3', ['unregister']);
  await t.throwsAsync(unregister(), { message: /Node 3 is a voter/ });
  const { diskId } = (await client.describeQuorum()).voters[2];
  await tool(
    'MetadataQuorumCommand',
    `remove-controller --controller-id 3 --controller-directory-id=${diskId}`,
  );
  process.kill(cluster.nodes[2].pid, 'SIGTERM');
  await until(async () => (await client.describeCluster()).brokers[2].fenced);
  t.regex(await unregister(), /no longer registered/);
  t.is((await client.describeCluster()).brokers.length, 2);
});
