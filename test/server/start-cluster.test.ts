import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { promisify } from 'node:util';
import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { startCluster } from '../../src/server/index.ts';
import { startPatientCluster } from '../support/patient-cluster.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

function connect(t, bootstrap) {
  const client = new Client({ bootstrap });
  t.teardown(() => client.close());
  return client;
}

const ids = (nodes) => nodes.map(({ id }) => id).toSorted((one, other) => one - other);

test('a cluster has its nodes, topics and settings, and three voters', async (t) => {
  await using cluster = await startPatientCluster({
    nodes: 4,
    settings: { 'num.partitions': 2 },
    topics: [
      'plain',
      { name: 'shaped', partitions: 5, replicas: 4, settings: { 'segment.ms': 9 } },
    ],
  });
  const client = connect(t, cluster.node(4).grpc);
  t.like(await client.listTopics(), [
    { name: 'plain', partitionCount: 2, replicaCount: 3 },
    { name: 'shaped', partitionCount: 5, replicaCount: 4 },
  ]);
  const { settings } = await client.describeTopic('shaped');
  t.like(
    settings.filter(({ isDefault }) => !isDefault),
    [{ name: 'segment.ms', value: '9' }],
  );
  const { voters, observers } = await client.describeQuorum();
  t.deepEqual([ids(voters), ids(observers)], [[1, 2, 3], [4]]);
});

test('each node stops and comes back at its address, while the others take writes', async (t) => {
  await using cluster = await startPatientCluster({ nodes: 3, topics: ['events'] });
  const producer = await connect(t, cluster.grpc).producer('events');
  for (const [offset, node] of cluster.nodes.entries()) {
    await node.stop();
    t.false(node.running);
    t.like(await producer.send({ value: 'while one is down' }), { offset });
    await node.start();
    t.is(await connect(t, cluster.grpc[offset]).findOffset('events', 0, 'end'), offset + 1);
  }
});

test('clusters that start, and ones that fail to, print nothing and leave nothing', async (t) => {
  const script = `
    const { startCluster } = await import(process.argv[1]);
    await startCluster({ nodes: 2, topics: [{ name: 'wide', replicas: 3 }] }).then(
      () => console.log('started'), () => {});
    const cluster = await startCluster({ nodes: 3, topics: ['events'] });
    await cluster.node(1).restart();
    await cluster.node(2).stop();
    await cluster.stop();
    await new Promise((resolve) => setTimeout(resolve));
    const held = () => process.getActiveResourcesInfo().filter((kind) => kind !== 'PipeWrap');
    setImmediate(() => process.stdout.write(held().join()));`;
  const server = new URL('../../src/server/index.js', import.meta.url).href;
  const env = { ...process.env, TMPDIR: scratchFolder(t) };
  const args = ['--input-type=module', '--eval', script, server];
  const printed = await promisify(execFile)(process.execPath, args, { env, cwd: env.TMPDIR });
  t.deepEqual(printed, { stdout: '', stderr: '' });
  t.deepEqual(readdirSync(env.TMPDIR), []);
});

test('bad options are refused', async (t) => {
  await t.throwsAsync(startCluster({ nodes: 0 }), { message: /from 1 to 32 nodes/ });
  await t.throwsAsync(startCluster({ settings: { nope: 1 } }), { message: /"nope"/ });
  await t.throwsAsync(startCluster({ settings: { 'node.id': 7 } }), { message: /sets node.id/ });
});
