import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { startNode } from '../../src/server/index.ts';
import { keelson, launch, until } from '../support/command-line.ts';
import { feed, keelsonJson } from '../support/in-process.ts';
import { anyFreeListeners, freePortRange, listenersFrom } from '../support/free-ports.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

const nodeIn = (dir) => ['--set', `log.dirs=${dir}`, '--set', `listeners=${anyFreeListeners}`];

async function start(t, ...parts) {
  const node = launch('start --json', ...parts);
  t.teardown(() => node.child.kill('SIGKILL'));
  await until(() => node.printed().length > 0 || node.child.exitCode !== null);
  return { ...node, ...JSON.parse(node.printed()) };
}

const loggedEvents = (dir) =>
  readFileSync(join(dir, 'logs', 'keelson.log'), 'utf8')
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line).event);

for (const signal of ['SIGTERM', 'SIGINT']) {
  test(`a node takes its file and flags, and stops cleanly on ${signal}`, async (t) => {
    const dir = join(scratchFolder(t), 'data');
    writeFileSync(`${dir}.properties`, 'node.id=7\r\nlisteners=GRPC://:1\r\n');
    const node = await start(t, [`${dir}.properties`], nodeIn(dir));
    t.is(node.id, 7);
    node.child.kill(signal);
    t.like(await node.finished, { status: 0, stderr: '' });
    const events = loggedEvents(dir);
    t.deepEqual([events[0], events.at(-1)], ['node.listening', 'node.stopped']);
  });
}

test('a node that still waits for the other voters stops cleanly', async (t) => {
  const [dir, port] = [scratchFolder(t), await freePortRange(t)];
  const voters = `1@127.0.0.1:${port + 1},2@127.0.0.1:${port + 5}`;
  const { child, finished } = launch(
    `start --set listeners=${listenersFrom(port)} --set controller.quorum.voters=${voters}`,
    ['--set', `log.dirs=${dir}`],
  );
  await once(child.stderr, 'data');
  child.kill('SIGTERM');
  const { status, stderr } = await finished;
  t.is(status, 0);
  t.regex(stderr, /^Node 1 is joining.*Node 1 has stopped.\n$/s);
});

test('a second node on a folder is refused, and adds nothing to the first one’s log', async (t) => {
  const dir = scratchFolder(t);
  await start(t, nodeIn(dir));
  const { status, stderr } = await keelson('start', nodeIn(dir));
  t.is(status, 1);
  t.regex(stderr, /^error: .*(lock|in use).*\n$/);
  t.is(loggedEvents(dir).filter((event) => event === 'node.listening').length, 1);
});

test('a node whose disk fails exits with the cause', async (t) => {
  const dir = scratchFolder(t);
  const node = await start(t, nodeIn(dir), '--set journal.file.bytes=16KiB');
  await keelsonJson('topic create events --bootstrap', node.grpc);
  rmSync(dir, { recursive: true, maxRetries: 5 });
  await feed('line\n'.repeat(100_000), 'produce events --timeout 1s --bootstrap', node.grpc);
  const { status, stderr } = await node.finished;
  t.is(status, 1);
  t.like(JSON.parse(stderr), { error: { code: 'STORAGE_FAILED' } });
});

test('an unknown setting is named, and no folder is made', async (t) => {
  const dir = join(scratchFolder(t), 'data');
  t.like(await keelson('start --set node.idd=1', nodeIn(dir)), {
    status: 2,
    stderr: 'error: --set: Unknown node setting "node.idd". Did you mean "node.id"?\n',
  });
  t.false(existsSync(dir));
});

test('a folder of a newer format is refused, and left as it is', async (t) => {
  const dir = scratchFolder(t);
  writeFileSync(join(dir, 'identity'), '{"format":99}');
  const { status, stderr } = await keelson('start', nodeIn(dir));
  t.is(status, 1);
  t.regex(stderr, /^error: .*format 99, which is newer.*\n$/);
  t.deepEqual(readdirSync(dir), ['identity']);
});

test('a folder from another cluster than the voters’ is refused, and keeps its data', async (t) => {
  const dir = scratchFolder(t);
  const own = [...nodeIn(dir), '--set', 'node.id=9'];
  const first = await start(t, own);
  await keelsonJson('topic create kept --bootstrap', first.grpc);
  first.child.kill('SIGTERM');
  await first.finished;

  await using other = await startNode({
    settings: { listeners: anyFreeListeners, 'log.dirs': scratchFolder(t) },
  });
  await other.ready;
  const voters = `--set controller.quorum.voters=1@${other.peer}`;
  const { status, stderr } = await keelson('start', own, voters);
  t.is(status, 1);
  t.regex(stderr, /^error: .*another cluster/m);

  const { grpc } = await start(t, own);
  t.like(await keelsonJson('topic list --bootstrap', grpc), { topics: [{ name: 'kept' }] });
});

test('a file that is given as a folder is named, and left as it is', async (t) => {
  const file = join(scratchFolder(t), 'notes');
  writeFileSync(file, 'kept');
  const refusal = { status: 1, stderr: `error: ${file} is a file, not a folder.\n` };
  t.like(await keelson('start', nodeIn(file)), refusal);
  t.like(await keelson(`cluster up --base-port ${await freePortRange(t)} --dir`, [file]), refusal);
  t.is(readFileSync(file, 'utf8'), 'kept');
});
