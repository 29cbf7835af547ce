import { setTimeout as sleep } from 'node:timers/promises';
import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { openBank, startExample } from '../support/bank.ts';
import { keelson, until } from '../support/command-line.ts';
import { startKeelson } from './keelson-cluster.ts';

const ORDER_INTERVAL_MS = 20;

test('the TypeScript bank keeps its total while workers and brokers are killed and frozen', async (t) => {
  const { dir, nodes } = await startKeelson(t);
  const bootstrap = nodes.map(({ grpc }) => grpc).join();
  const client = new Client({ bootstrap });
  t.teardown(() => client.close());
  const bank = await openBank(client);

  const startWorker = () => startExample(t, 'bank', bootstrap);
  const workers = [startWorker(), startWorker(), startWorker()];
  const group = () => client.describeGroup('bank').catch(() => undefined);
  const memberCountIs = (count) => until(async () => (await group())?.members.length === count);
  const coordinator = async () => {
    const id = (await client.describeGroup('bank')).coordinator;
    return nodes.find((node) => node.id === id);
  };

  /** Each fault strikes while orders flow, and the bank must catch up before it is mended. */
  async function during(fault) {
    const flow = setInterval(() => bank.transfer(10), ORDER_INTERVAL_MS);
    await sleep(25 * ORDER_INTERVAL_MS)
      .then(fault)
      .finally(() => clearInterval(flow));
    bank.transfer(500);
    await bank.settle();
  }

  await memberCountIs(3);
  await during(() => workers.shift().child.kill('SIGKILL'));
  await memberCountIs(2);

  await during(() => workers[0].child.kill('SIGSTOP'));
  await memberCountIs(1);
  await during(() => {
    workers[0].child.kill('SIGCONT');
    return memberCountIs(2);
  });

  const frozen = await coordinator();
  await during(() => process.kill(frozen.pid, 'SIGSTOP'));
  await during(async () => {
    process.kill(frozen.pid, 'SIGCONT');
    const topics = await client.listTopics();
    const isWhole = async ({ name }) =>
      (await client.describeTopic(name)).partitions.every(({ isr }) => isr.length === 3);
    await until(async () => (await Promise.all(topics.map(isWhole))).every(Boolean));
  });

  const killed = await coordinator();
  await during(() => {
    process.kill(killed.pid, 'SIGKILL');
    workers.shift().child.kill('SIGKILL');
    workers.push(startWorker());
  });
  await during(async () => t.like(await keelson('cluster up', ['--dir', dir]), { status: 0 }));

  for (const { child, ended } of workers) await (child.kill('SIGTERM'), ended);
  await bank.audit(t);
});
