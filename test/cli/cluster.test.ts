import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { startNode } from '../../src/server/index.ts';
import { localCluster, until } from '../support/command-line.ts';
import { keelson, keelsonJson } from '../support/in-process.ts';
import { anyFreeListeners, occupyPort } from '../support/free-ports.ts';

test('a cluster comes up with its settings, shows its nodes, and goes down', async (t) => {
  const { dir, basePort, up, status } = await localCluster(t);
  const { nodes } = await up('--nodes 1 --set num.partitions=4');
  const [grpc, kafka, http] = [basePort, basePort + 2, basePort + 3].map(
    (port) => `127.0.0.1:${port}`,
  );
  t.deepEqual(await status(), { nodes: [{ id: 1, pid: nodes[0].pid, grpc, kafka, http }] });
  t.like(await keelsonJson('topic create events --bootstrap', grpc), { partitionCount: 4 });
  t.deepEqual(await keelsonJson('cluster up', dir), { nodes });
  t.regex((await keelson('cluster up --faults', dir)).stderr, /made with no --faults/);

  process.kill(nodes[0].pid, 'SIGSTOP');
  t.deepEqual(await keelsonJson('cluster down', dir), { stopped: [1] });
  t.like(await status(), { nodes: [{ pid: null }] });
});

test('a cluster of one grows by observers, and does not shrink', async (t) => {
  const { dir, up } = await localCluster(t);
  const [first] = (await up('--nodes 1')).nodes;
  t.like(await up('--nodes 2'), { nodes: [first, { id: 2 }] });
  const quorum = await keelsonJson('quorum describe --bootstrap', first.grpc);
  t.like(quorum, { voters: [{ id: 1 }], observers: [{ id: 2 }] });
  t.regex((await keelson('cluster up --nodes 1', dir)).stderr, /has 2 nodes/);
});

test('down signals neither a dead node nor a process that only names its files', async (t) => {
  const { dir, up, status } = await localCluster(t);
  const [{ pid }] = (await up('--nodes 1')).nodes;
  const properties = join(dir[1], 'node-1', 'server.properties');
  const bystander = spawn(process.execPath, ['--eval', 'process.stdin.resume()', properties]);
  const exit = once(bystander, 'exit');
  process.kill(pid, 'SIGKILL');
  await until(async () => (await status()).nodes[0].pid === null);
  t.deepEqual(await keelsonJson('cluster down', dir), { stopped: [] });
  bystander.stdin.end();
  t.deepEqual(await exit, [0, null]);
});

test('a node that cannot start is reported with its cause, and nothing is left', async (t) => {
  const { dir, basePort, up } = await localCluster(t);
  await occupyPort(t, basePort + 5);
  await t.throwsAsync(up('--nodes 2'), {
    message: new RegExp(`Node 2 did not start. The PEER listener .*:${basePort + 5}: .* in use`),
  });
  t.false(existsSync(dir[1]));
  t.regex((await keelson('cluster down', dir)).stderr, /^error: There is no cluster in/);
});

test('a node with another cluster’s data is refused, and its folder is named', async (t) => {
  const { dir, up } = await localCluster(t);
  await up('--nodes 1 --set cluster.id=ours');
  await keelsonJson('cluster down', dir);
  const data = join(dir[1], 'node-1', 'data');
  rmSync(data, { recursive: true });
  const settings = { 'cluster.id': 'theirs', 'log.dirs': data, listeners: anyFreeListeners };
  const stranger = await startNode({ settings });
  await stranger.ready;
  await stranger.stop();
  await t.throwsAsync(up(), {
    message: /did not start in .*node-1\. .*belongs to cluster.*theirs/,
  });
});
