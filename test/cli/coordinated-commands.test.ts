/** The commands that rest on groups and transactions, and those that show what they store. */
import { execFileSync } from 'node:child_process';
import { closeSync, createWriteStream } from 'node:fs';
import { readFile } from 'node:fs/promises';
import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { startCluster } from '../../src/server/index.ts';
import { launch, until } from '../support/command-line.ts';
import { feed, keelson, keelsonJson } from '../support/in-process.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

let cluster, client, at;

test.before(async () => {
  cluster = await startCluster({ nodes: 1 });
  client = new Client({ bootstrap: cluster.grpc });
  at = `--bootstrap ${cluster.grpc[0]}`;
});

test.after.always(() => Promise.all([client.close(), cluster.stop()]));

const linesOf = ({ stdout }) => String(stdout).split('\n').slice(0, -1);
const jsonOf = (result) => linesOf(result).map((line) => JSON.parse(line));

test('what consume prints as JSON, produce writes back as the same records', async (t) => {
  await Promise.all(
    ['original', 'copy'].map((name) => client.createTopic(name, { partitions: 3 })),
  );
  await feed('a=1\nb=2=3\n=4\n', 'produce original --key-separator = --header from=test', at);
  await client.append('original', 2, [{ key: Buffer.from([0xff]), value: null }]);
  const original = await keelson('consume original --exit-at-end --json', at);
  t.is(jsonOf(original).length, 4);
  t.like(
    jsonOf(original).find(({ key }) => key === 'b'),
    { value: '2=3', headers: [{ key: 'from', value: 'test' }] },
  );
  t.is((await feed(original.stdout, 'produce copy --format json', at)).status, 0);
  t.deepEqual(jsonOf(await keelson('consume copy --exit-at-end --json', at)), jsonOf(original));
});

test('a group carries on where it stopped, shows its lag, and is moved and deleted', async (t) => {
  await client.createTopic('shared', { partitions: 2 });
  const add = (partition, ...values) =>
    client.append(
      'shared',
      partition,
      values.map((value) => ({ value })),
    );
  const consume = async () =>
    linesOf(await keelson('consume shared --group g --exit-at-end', at)).sort();
  await Promise.all([add(0, 'a', 'b'), add(1, 'c')]);
  t.deepEqual(await consume(), ['a', 'b', 'c']);
  await add(1, 'd');
  t.like(await keelsonJson('group describe g', at), {
    state: 'Empty',
    lag: 1,
    partitions: [{ lag: 0 }, { lag: 1 }],
  });
  t.deepEqual(await consume(), ['d']);
  t.like(await keelsonJson('group seek g --to start --partition 0', at), {
    offsets: [{ offset: 0 }],
  });
  t.like(await keelsonJson('topic trim shared --before 1 --partition 0', at), {
    partitions: [{ startOffset: 1 }],
  });
  const passed = await keelson('consume shared --group g --exit-at-end', at);
  t.is(passed.status, 1);
  t.regex(passed.stderr, /deleted unread.*group seek/);
  t.regex(String((await keelson('dump __consumer_offsets', at)).stdout), /kind: 'offset'/);
  t.regex(String((await keelson('group list', at)).stdout), /^g +Empty /m);
  await keelsonJson('group delete g', at);
  await t.throwsAsync(client.describeGroup('g'), { code: 'UNKNOWN_GROUP' });
});

test('a member that stops at a count commits only what it has printed', async (t) => {
  await client.createTopic('counted', { partitions: 2 });
  for (const partition of [0, 1]) {
    await client.append(
      'counted',
      partition,
      ['a', 'b'].map((letter) => ({ value: letter + partition })),
    );
  }
  const first = linesOf(await keelson('consume counted -g counter -n 1', at));
  const rest = linesOf(await keelson('consume counted -g counter -e', at));
  t.is(first.length, 1);
  t.deepEqual([...first, ...rest].sort(), ['a0', 'a1', 'b0', 'b1']);
  t.regex((await keelson('group describe conter', at)).stderr, /Did you mean "counter"/);
  const offered = async (words) => linesOf(await keelson('completion offer -- consume', at, words));
  t.deepEqual(await offered('cou'), ['counted\t']);
  t.deepEqual(await offered('counted -g cou'), ['counter\t']);
});

test('a live group cannot be moved, and an interrupted member commits and leaves', async (t) => {
  await client.createTopic('live');
  await client.append('live', 0, [{ value: 'a' }]);
  const member = launch('consume live --group busy', at);
  await until(() => member.printed().length > 0);
  t.regex((await keelson('group seek busy --to end --json', at)).stderr, /GROUP_NOT_EMPTY/);
  member.child.kill('SIGINT');
  t.is((await member.finished).status, 0);
  t.like(await client.describeGroup('busy'), {
    memberCount: 0,
    partitions: [{ committedOffset: 1 }],
  });
});

test('with a transactional id, a file goes in whole or not at all', async (t) => {
  await client.createTopic('whole', { partitions: 2 });
  const produce = (text) =>
    feed(text, 'produce whole --key-separator = --transactional-id import --json', at);
  const many = `k=${'v'.repeat(999)}\n`.repeat(12_000);
  const broken = await produce(`${many}no separator\n`);
  t.like(jsonOf(broken), [{ records: 0, failed: [[1, 12_001]], acknowledged: [] }]);
  t.regex(broken.stderr, /Line 12001/);
  t.like(jsonOf(await produce('a=1\nb=2\n')), [{ records: 2 }]);
  t.deepEqual(linesOf(await keelson('consume whole --exit-at-end', at)).sort(), ['1', '2']);
});

test('a transaction that blocks readers is found, dumped and aborted', async (t) => {
  await client.createTopic('blocked');
  const writer = launch('produce blocked --transactional-id stuck', at);
  writer.child.stdin.write(`${'v'.repeat(999)}\n`.repeat(12_000));
  await until(async () => (await client.findBlockingTransactions('blocked')).length > 0);
  writer.child.kill('SIGKILL');
  const end = await client.append('blocked', 0, [{ value: 'later' }]);

  const held = await keelson('consume blocked --exit-at-end', at);
  t.deepEqual(linesOf(held), []);
  t.regex(held.stderr, /open transaction holds back/);
  t.like(await keelsonJson('txn list --blocking blocked', at), {
    transactions: [{ transactionalId: 'stuck', startOffset: 0 }],
  });
  t.like(await keelsonJson('txn describe stuck', at), {
    state: 'Ongoing',
    partitions: [{ topic: 'blocked' }],
  });
  t.deepEqual(await keelsonJson('txn abort --blocking blocked --partition 0', at), {
    aborted: true,
  });
  t.deepEqual(linesOf(await keelson('consume blocked --exit-at-end', at)), ['later']);
  t.like(jsonOf(await keelson(`dump blocked --from ${end} --json`, at)).at(-1), {
    marker: { type: 'abort' },
  });
  t.regex(
    String((await keelson('dump __transaction_state', at)).stdout),
    /transactionalId: 'stuck'/,
  );
  t.regex(String((await keelson('dump __cluster_metadata', at)).stdout), /name: 'blocked'/);
});

test('the protos are exported with the paths that they import', async (t) => {
  const folder = scratchFolder(t);
  await keelsonJson('proto export', [folder]);
  const text = await readFile(`${folder}/keelson/v1/group.proto`, 'utf8');
  const [, imported] = /^import "(.+)";$/m.exec(text);
  t.regex(await readFile(`${folder}/${imported}`, 'utf8'), /^package keelson.v1;/m);
});

test('a transaction does not commit when one Ctrl-C ends both it and what feeds it', async (t) => {
  await client.createTopic('cut');
  const { child, finished } = launch('produce cut --transactional-id cut', at);
  child.stdin.write(`${'v'.repeat(999)}\n`.repeat(1100));
  await until(async () => (await client.findBlockingTransactions('cut')).length > 0);
  await until(() => child.stdin.writableLength === 0);
  // So that it finds the signal and the end of its input at the same moment.
  child.kill('SIGSTOP');
  child.kill('SIGINT');
  await new Promise((ended) => child.stdin.end(ended));
  child.kill('SIGCONT');
  t.is((await finished).status, 1);
  t.is(linesOf(await keelson('consume cut --exit-at-end', at)).length, 0);
});

test.serial('a signal heard just after a named pipe has ended still aborts', async (t) => {
  await client.createTopic('piped');
  const pipe = `${scratchFolder(t)}/pipe`;
  execFileSync('mkfifo', [pipe]);
  const finished = keelson(`produce piped ${pipe} --transactional-id piped`, at);
  const feeder = createWriteStream(pipe, { autoClose: false });
  await new Promise((written) => feeder.write(`${'v'.repeat(999)}\n`.repeat(1100), written));
  await until(async () => (await client.findBlockingTransactions('piped')).length > 0);
  closeSync(feeder.fd);
  // The command shares this process's timers, so its longer wait ends second, however slow the machine.
  setTimeout(() => process.emit('SIGINT'), 150);
  t.is((await finished).status, 1);
  t.is(linesOf(await keelson('consume piped --exit-at-end', at)).length, 0);
});

test('a member whose output nobody reads can be interrupted, and commits none of it', async (t) => {
  await client.createTopic('unread');
  await client.append('unread', 0, Array(900).fill({ value: 'v'.repeat(999) }));
  const { child } = launch('consume unread --group stalled', at);
  t.teardown(() => child.stdout.destroy());
  await new Promise((resolve) => child.stdout.once('data', () => resolve(child.stdout.pause())));
  child.kill('SIGTERM');
  await until(() => child.exitCode === 1);
  t.like(await client.describeGroup('stalled'), {
    memberCount: 0,
    partitions: [{ committedOffset: 0 }],
  });
});
