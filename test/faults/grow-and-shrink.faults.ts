import { setTimeout as sleep } from 'node:timers/promises';
import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { runOnCluster } from '../../src/verify/real/cluster-run.ts';
import { summaryOf } from '../../src/verify/report/summary.ts';
import { keelson, keelsonJson, localCluster } from '../support/command-line.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

const workloads = ['log', 'groups', 'transactions'];

/** Sends numbers until it is stopped, which rejects if any send has failed. Gives how many. */
async function countUp(client, topic) {
  const producer = await client.producer();
  const stop = new AbortController();
  const sends = [];
  const sending = (async () => {
    for (; !stop.signal.aborted; await sleep(20)) {
      sends.push(producer.send({ topic, value: String(sends.length) }).catch((error) => error));
    }
  })();
  return async () => {
    stop.abort();
    await sending;
    const failures = (await Promise.all(sends)).filter((result) => result instanceof Error);
    return { failures, count: sends.length };
  };
}

test('under checked load a cluster grows, rebalances, restarts, replaces a voter and shrinks', async (t) => {
  const { dir, up, status } = await localCluster(t);
  const bootstrap = (await up('--nodes 3')).nodes.map(({ grpc }) => grpc).join();
  const cluster = (words) => keelsonJson(`cluster ${words}`, dir);
  const ids = (members) => members.map(({ id }) => id);
  await using client = new Client({ bootstrap });
  await client.createTopic('counted', { partitions: 10, replicas: 3 });
  const stopCounting = await countUp(client, 'counted');

  async function reshape() {
    await up('--nodes 5');
    await cluster('rebalance --throttle 5MB');
    const counts = (await client.placement.checkHealth()).nodes.map((node) => node.replicaCount);
    t.true(Math.min(...counts) > 0.8 * Math.max(...counts), counts.join());

    const pids = async () => (await status()).nodes.map(({ pid }) => pid);
    const before = await pids();
    await cluster('restart');
    t.true((await pids()).every((pid) => pid && !before.includes(pid)));

    const quorum = await keelsonJson('quorum replace-voter 1 4 --bootstrap', bootstrap);
    t.deepEqual(ids(quorum.voters), [2, 3, 4]);
    await cluster('remove 4 5');
    t.deepEqual(ids((await client.describeCluster()).brokers), [1, 2, 3]);
    t.deepEqual(ids((await client.describeQuorum()).voters), [1, 2, 3]);
    t.deepEqual(ids((await status()).nodes), [1, 2, 3]);
  }

  // It is the one fault of every run, and begins once they are all at work.
  const arrived = new Set();
  let begin;
  const reshaped = new Promise((resolve) => (begin = resolve)).then(reshape);
  const runs = workloads.map((workload) => {
    const fault = async () => {
      if (arrived.has(workload)) return undefined;
      if (arrived.add(workload).size === workloads.length) begin();
      await reshaped;
      return { target: 'the cluster' };
    };
    const options = { workload, durationMs: 30_000, ownFaults: { reshape: fault } };
    return runOnCluster({ ...options, bootstrap, out: scratchFolder(t) });
  });
  const results = await Promise.all(runs);
  const { failures, count } = await stopCounting();
  await reshaped;
  for (const result of results) {
    t.log(result.title, `${result.history.length} operations`);
    t.is(result.verdict, 'valid', summaryOf(result));
  }

  t.deepEqual(failures, []);
  const { stdout } = await keelson('consume counted --exit-at-end --bootstrap', bootstrap);
  const numbers = String(stdout).trim().split('\n').map(Number);
  t.deepEqual(
    numbers.sort((a, b) => a - b),
    Array.from({ length: count }, (_, number) => number),
  );
  t.like(await cluster('health'), { status: 'healthy' });
});
