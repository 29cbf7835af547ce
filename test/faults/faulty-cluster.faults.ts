import { existsSync } from 'node:fs';
import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { findKeepers, findNodeProcesses } from '../../src/cli/local-cluster/node-processes.ts';
import { startCluster } from '../../src/server/index.ts';
import { keelson, keelsonJson, localCluster, until } from '../support/command-line.ts';

async function threeNodes(t) {
  const cluster = await startCluster({ nodes: 3, faults: true, topics: ['events'] });
  const client = new Client({ bootstrap: cluster.grpc });
  t.teardown(async () => {
    await client.close();
    await cluster.stop();
  });
  /** As one node sees it. */
  const partitionAt = async (id) => {
    await using asking = new Client({ bootstrap: cluster.node(id).grpc });
    return (await asking.describeTopic('events')).partitions[0];
  };
  return { cluster, client, partitionAt };
}

test('a leader that is cut off, frozen or killed is replaced, and healing brings it back (quick)', async (t) => {
  const { cluster, client, partitionAt } = await threeNodes(t);
  const producer = await client.producer('events');
  const faults = [
    (id) => cluster.partition([id]),
    (id) => cluster.partition([id], { oneWay: true }),
    (id) => cluster.node(id).freeze(),
    (id) => cluster.node(id).kill(),
  ];
  for (const [offset, strike] of faults.entries()) {
    const { leader } = await partitionAt(1);
    const other = (leader % 3) + 1;
    await Promise.resolve(strike(leader));
    await until(async () => !(await partitionAt(other)).isr.includes(leader));
    t.like(await producer.send({ value: 'meanwhile' }), { offset });
    await cluster.heal();
    await until(async () => (await partitionAt(other)).outOfSync.length === 0);
  }
});

test('clients are delayed and cut off, and a clock jumps until it is healed (quick)', async (t) => {
  const settings = { 'log.message.timestamp.type': 'LogAppendTime' };
  await using cluster = await startCluster({ faults: true, settings, topics: ['events'] });
  await using client = new Client({ bootstrap: cluster.grpc });
  const hoursAhead = async () => {
    const from = await client.append('events', 0, [{ value: 'when' }]);
    for await (const [{ timestampMs }] of client.read('events', 0, { from })) {
      return Math.round((timestampMs - Date.now()) / 3_600_000) + 0;
    }
  };
  cluster.node(1).jumpClock(-5 * 3_600_000);
  await until(async () => (await hoursAhead()) === -5);
  await cluster.node(1).restart();
  t.is(await hoursAhead(), -5);
  await cluster.heal();
  await until(async () => (await hoursAhead()) === 0);

  const mend = cluster.delay(['clients'], 300);
  const startMs = performance.now();
  await client.listTopics();
  t.true(performance.now() - startMs >= 600);
  mend();

  // The request gets through, and the answer does not.
  const end = await client.findOffset('events', 0, 'end');
  cluster.partition([1], { from: ['clients'], oneWay: true });
  const unheard = client.append('events', 0, [{ value: 'unheard' }], {
    signal: AbortSignal.timeout(1000),
  });
  t.like(await t.throwsAsync(unheard), { outcome: 'unknown' });
  await cluster.heal();
  t.is(await client.findOffset('events', 0, 'end'), end + 1);
  t.true(cluster.resetConnections(1) > 0);

  t.throws(() => cluster.partition([1]), { message: /Nobody is on one/ });
  t.throws(() => cluster.partition([1], { from: [4] }), { message: /no node 4/ });
  t.throws(() => cluster.delay(['clients'], NaN), { message: /not NaN/ });
});

test('stopping reports a node that died by itself, and leaves nothing (quick)', async (t) => {
  const cluster = await startCluster({ faults: true });
  const [node] = cluster.nodes;
  process.kill(node.pid, 'SIGKILL');
  await until(() => !node.running);
  await t.throwsAsync(cluster.stop(), { message: /Node 1 stopped by itself.*SIGKILL/ });
  t.false(existsSync(node.dataDir));
});

test('the command kills, freezes, partitions, drops a reply and heals (quick)', async (t) => {
  const { dir, up, status } = await localCluster(t);
  const bootstrap = `--bootstrap ${(await up('--faults')).nodes.map(({ grpc }) => grpc).join()}`;
  const fault = (words) => keelsonJson(`cluster fault ${words}`, dir);
  const partition = async () =>
    (await keelsonJson('topic describe events', bootstrap)).partitions[0];
  await keelsonJson('topic create events', bootstrap);

  await fault('drop-reply');
  t.is((await keelson('produce events package.json --transactional-id copy', bootstrap)).status, 0);
  t.like(await fault('status'), { repliesToDrop: 0, droppedReplies: [{ call: 'Transact' }] });

  const { leader } = await partition();
  t.is((await fault('kill leader:events')).nodes[leader - 1].state, 'down');
  t.is((await status()).nodes[leader - 1].pid, null);
  await fault(`start ${leader}`);
  t.like(await fault('partition 1 --from 2 clients --one-way'), {
    links: [{ from: [1], to: [2, 'clients'], delayMs: null }],
  });
  t.like((await fault('freeze 3')).nodes[2], { state: 'frozen' });
  t.regex((await keelson('cluster fault kill 1 9', dir)).stderr, /no node 9/);
  await fault('kill 2');
  const healed = await fault('heal');
  t.deepEqual(
    [healed.links, healed.nodes.map(({ state }) => state)],
    [[], Array(3).fill('running')],
  );

  await fault('freeze 2');
  t.deepEqual(await keelsonJson('cluster down', dir), { stopped: [1, 2, 3] });
  t.deepEqual([findNodeProcesses(dir[1]), findKeepers(dir[1])], [[], []]);
  t.regex((await keelson('cluster fault kill 1', dir)).stderr, /is down/);
});

test('a cluster that was not made for faults refuses them (quick)', async (t) => {
  const { dir, up } = await localCluster(t);
  await up('--nodes 1');
  t.regex((await keelson('cluster fault kill 1', dir)).stderr, /takes no faults/);
});
