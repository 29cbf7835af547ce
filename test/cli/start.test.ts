import { once } from 'node:events';
import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { feed, keelson, keelsonJson, launch, until } from '../support/command-line.ts';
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
  const node = await start(t, nodeIn(dir), '--set journal.file.bytes=16384');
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
    status: 1,
    stderr: 'error: Unknown node setting "node.idd".\n',
  });
  t.false(existsSync(dir));
});
