import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { startNode } from '../../src/server/index.ts';
import {
  anyFreeListeners,
  freePortRange,
  listenersFrom,
  occupyPort,
} from '../support/free-ports.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

const settingsIn = (t) => ({
  listeners: anyFreeListeners,
  'log.dirs': join(scratchFolder(t), 'data'),
});

async function withNode(settings, work) {
  await using node = await startNode({ settings });
  const client = new Client({ bootstrap: node.grpc });
  return await work(client, node).finally(() => client.close());
}

test('a node on port 0 advertises the ports that it got, and keeps its data', async (t) => {
  const settings = settingsIn(t);
  await withNode(settings, async (client) => {
    await client.createTopic('kept');
    await client.append('kept', 0, [{ value: 'one' }]);
  });
  await withNode(settings, async (client, { ready, grpc, peer, kafka }) => {
    await ready;
    t.like((await client.describeCluster()).brokers, [{ id: 1, grpc, peer, kafka }]);
    t.is(await client.findOffset('kept', 0, 'end'), 1);
  });
});

for (const [at, name] of ['GRPC', 'PEER', 'PLAINTEXT'].entries()) {
  test(`a taken ${name} port is named, and nothing is changed or kept`, async (t) => {
    const first = await freePortRange(t);
    const settings = { ...settingsIn(t), listeners: listenersFrom(first) };
    const taken = await occupyPort(t, first + at);
    await t.throwsAsync(startNode({ settings }), {
      code: 'LISTENER_UNUSABLE',
      message: `The ${name} listener cannot bind 127.0.0.1:${taken.port}: the port is in use.`,
    });
    t.false(existsSync(settings['log.dirs']));
    await taken.release();
    await t.notThrowsAsync(withNode(settings, (_, node) => node.ready));
  });
}

test('a data folder that is locked, or another node’s or cluster’s, is refused', async (t) => {
  const settings = { ...settingsIn(t), 'cluster.id': 'ours' };
  const refused = (other, message) =>
    t.throwsAsync(startNode({ settings: { ...settings, ...other } }), {
      code: 'DATA_FOLDER_UNUSABLE',
      message,
    });
  await withNode(settings, async (client) => {
    await client.createTopic('kept');
    await refused({}, /lock|in use/);
  });
  await refused({ 'node.id': 2 }, /node 1/);
  await refused({ 'cluster.id': 'theirs' }, /ours/);
  t.like(await withNode(settings, (client) => client.listTopics()), [{ name: 'kept' }]);
});

test('an unknown setting, and log.dirs that is not one folder, are refused', async (t) => {
  const settings = settingsIn(t);
  const dir = settings['log.dirs'];
  const start = (other) => startNode({ settings: { ...settings, ...other } });
  await t.throwsAsync(start({ 'node.idd': 1 }), { message: /"node.idd"/ });
  await t.throwsAsync(start({ 'log.dirs': `${dir}/a,${dir}/b` }), { message: /one folder/ });
});

test('a listener off loopback is refused before any port is bound', async (t) => {
  // Every listener names a taken port, so a bind would fail with another message.
  const { port } = await occupyPort(t, await freePortRange(t));
  const listeners = `GRPC://127.0.0.1:${port},PEER://127.0.0.1:${port},PLAINTEXT://0.0.0.0:${port}`;
  const settings = { ...settingsIn(t), listeners };
  await t.throwsAsync(startNode({ settings }), { message: /PLAINTEXT.*off loopback/ });
  t.false(existsSync(settings['log.dirs']));
});

test('a client that is given the peer port is told which one it needs', async (t) => {
  await using node = await startNode({ settings: settingsIn(t) });
  const client = new Client({ bootstrap: node.peer });
  t.teardown(() => client.close());
  await t.throwsAsync(client.createTopic('never'), { message: /port of a node's GRPC listener/ });
});

test('a node whose own chart throws logs the cause, and leaves no timer to keep its process alive', async (t) => {
  const script = `
    const { startNode } = await import(process.argv[1]);
    const logger = {
      debug() {},
      warn() {},
      info(event) { if (event === 'node.live') throw new Error('Broken.'); },
      error: (event, { error }) => console.log(event, error.split('\\n')[0]),
    };
    const node = await startNode({ settings: JSON.parse(process.argv[2]), logger });
    console.log((await node.stopped).message);`;
  const server = import.meta.resolve('../../src/server/index.js');
  const args = ['--input-type=module', '--eval', script, server, JSON.stringify(settingsIn(t))];
  t.deepEqual(await promisify(execFile)(process.execPath, args, { timeout: 60_000 }), {
    stdout: 'node.failed Error: Broken.\nBroken.\n',
    stderr: '',
  });
});
