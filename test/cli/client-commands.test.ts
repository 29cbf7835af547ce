import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { startCluster } from '../../src/server/index.ts';
import { launch, until } from '../support/command-line.ts';
import { feed, keelson, keelsonJson } from '../support/in-process.ts';
import { freePortRange } from '../support/free-ports.ts';
import { startPatientCluster } from '../support/patient-cluster.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

let cluster, client, at;

test.before(async () => {
  cluster = await startPatientCluster({ nodes: 4 });
  client = new Client({ bootstrap: cluster.grpc });
  at = `--bootstrap ${cluster.grpc[0]}`;
});

test.after.always(() => Promise.all([client.close(), cluster.stop()]));

test.serial('voters are added, handed the lead and removed', async (t) => {
  t.is((await keelsonJson('quorum add-voter 4', at)).voters.length, 4);
  t.like(await keelsonJson('quorum transfer 4', at), { leaderId: 4 });
  await keelsonJson('quorum remove-voter 3', at);
  t.regex(String((await keelson('quorum describe', at)).stdout), /^4 +leader /m);
  t.false((await client.describeQuorum()).voters.some(({ id }) => id === 3));
});

test('a topic is created, altered, listed and deleted', async (t) => {
  await keelsonJson('topic create life --partitions 2 --replicas 2 --config segment.ms=5', at);
  const { partitions, settings } = await keelsonJson(
    'topic alter life --partitions 3 --unset segment.ms --config segment.bytes=4KiB',
    at,
  );
  t.deepEqual(
    partitions.map(({ replicas }) => replicas.length),
    [2, 2, 2],
  );
  t.deepEqual(
    settings.filter(({ isDefault }) => !isDefault),
    [{ name: 'segment.bytes', value: '4096', isDefault: false }],
  );
  t.regex(String((await keelson('topic list', at)).stdout), /^life +3 +2$/m);
  t.regex(
    String((await keelson('topic describe life', at)).stdout),
    /^retention.ms +7d +default$/m,
  );
  t.like(await keelsonJson('topic create life -p 9 --if-not-exists', at), { partitionCount: 3 });
  await keelsonJson('topic delete life', at);
  await t.throwsAsync(client.describeTopic('life'), { code: 'UNKNOWN_TOPIC' });
});

test('lines keep their bytes, and the last needs no newline', async (t) => {
  await client.createTopic('bytes');
  const input = Buffer.from('\xef\xbb\xbfone\r\n\n\xff\0\n last', 'latin1');
  const { stderr } = await feed(input, 'produce bytes', at);
  t.regex(
    stderr,
    /^warning: .*byte-order mark and .*carriage return.*\nWrote 4 records to bytes.\n$/,
  );
  const { stdout } = await keelson('consume bytes --exit-at-end', at);
  t.deepEqual(stdout, Buffer.concat([input, Buffer.from('\n')]));
  const json = String((await keelson('consume bytes --exit-at-end --from 1 --json', at)).stdout);
  t.like(
    json
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line)),
    [
      { partition: 0, offset: 1, key: null, value: '' },
      { value: { base64: '/wA=' } },
      { value: ' last' },
    ],
  );
});

test('consume takes a partition and a time', async (t) => {
  await client.createTopic('timed', { partitions: 2 });
  for (const partition of [0, 1]) {
    const records = [1000, 2000].map((timestampMs) => ({
      value: `${partition}@${timestampMs}`,
      timestampMs,
    }));
    await client.append('timed', partition, records);
  }
  const read = async (flags) =>
    String((await keelson('consume timed --exit-at-end', flags, at)).stdout);
  t.is(await read('--from 1970-01-01T00:00:01.5Z'), '0@2000\n1@2000\n');
  t.is(await read('--partition 1'), '1@1000\n1@2000\n');
});

test('consume takes a count, the last records, an end and a template', async (t) => {
  await client.createTopic('ranged', { partitions: 2 });
  const records = ['a', 'b', 'c'].map((value, index) => ({ value, timestampMs: 1000 * index }));
  await Promise.all([0, 1].map((partition) => client.append('ranged', partition, records)));
  const read = async (flags) =>
    String((await keelson('consume ranged -f %p%v,', flags, at)).stdout);
  t.is(await read('-e -n 4'), '0a,0b,0c,1a,');
  t.is((await read('-n 4')).split(',').length - 1, 4);
  t.is(await read('-e -o -1'), '0c,1c,');
  t.is(await read('-p 1 -o -9 -n 1'), '1a,');
  t.is(await read('-o 1 --until 2'), '0b,1b,');
  t.is(await read('-p 0 --until 1970-01-01T00:00:01Z'), '0a,');
  t.is(await read('-p 0 --until 99'), '0a,0b,0c,');
});

test('produce gives a usual key, and turns empty values into tombstones', async (t) => {
  await client.createTopic('keyed');
  await feed('a:1\n:2\nb:\n', 'produce keyed -K : -k usual -Z -H h=v', at);
  const { stdout } = await keelson('consume keyed -e -f %t@%o,%k=%v(%S),%h\\n', at);
  t.is(String(stdout), 'keyed@0,a=1(1),h=v\nkeyed@1,usual=2(1),h=v\nkeyed@2,b=(-1),h=v\n');
});

test('cluster describe lists the nodes', async (t) => {
  t.regex(
    String((await keelson('cluster describe', at)).stdout),
    new RegExp(`^1 +up .* ${cluster.grpc[0]} `, 'm'),
  );
});

test.serial('a restart command that hangs is killed, with all that it has started', async (t) => {
  const pidFile = join(scratchFolder(t), 'pid');
  await until(async () =>
    (await client.placement.checkHealth()).nodes.every((node) => node.isCaughtUp),
  );
  const hang = ['--command', `sleep 600 & echo $! > '${pidFile}'; wait`];
  const { status, stderr } = await keelson(
    'cluster restart --node 1 --allow-downtime --patience 1s',
    hang,
    at,
  );
  t.is(status, 4);
  t.regex(stderr, /command for node 1 was killed/);
  const state = () => spawnSync('ps', ['-o', 'stat=', '-p', readFileSync(pidFile, 'utf8').trim()]);
  await until(() => /^\s*(Z|$)/.test(state().stdout));
});

test('a line is sent as it arrives, and a reader whose pipe closes ends quietly', async (t) => {
  await client.createTopic('trickle', { partitions: 3 });
  const writer = launch('produce trickle --partition 2 --acks 1', at);
  const reader = launch('consume trickle', at);
  writer.child.stdin.write('first\nsec');
  await until(() => String(reader.printed()) === 'first\n');
  reader.child.stdout.destroy();
  writer.child.stdin.end('ond\n');
  t.like(await reader.finished, { status: 0, stderr: '' });
  t.like(await writer.finished, { status: 0 });
  t.is(await client.findOffset('trickle', 2, 'end'), 2);
});

test('an oversized line is refused by number, and the longest allowed one is written', async (t) => {
  await client.createTopic('small', { settings: { 'max.message.bytes': '1000' } });
  const { status, stderr } = await feed(`a\nb\n${'x'.repeat(1000)}\nc\n`, 'produce small', at);
  t.is(status, 2);
  t.regex(stderr, /acknowledged: 1-2\n.*failed: 3\n.*: none\n.*from 4 on\nerror: Line 3 is longer/);
  t.is(await client.findOffset('small', 0, 'end'), 2);
  const longest = 'x'.repeat(Number(/the (\d+) bytes/.exec(stderr)[1]));
  t.like(await feed(`a\n${longest}\n${longest}\n`, 'produce small', at), { status: 0 });
});

test('a producer that loses its cluster accounts for every line, with input still open', async (t) => {
  await using lone = await startCluster({ topics: ['events'] });
  const watcher = new Client({ bootstrap: lone.grpc });
  const writer = launch('produce events --json --timeout 4s --bootstrap', lone.grpc);
  writer.child.stdin.write('1\n2\n');
  await until(async () => (await watcher.findOffset('events', 0, 'end')) === 2);
  await Promise.all([watcher.close(), lone.node(1).stop()]);
  writer.child.stdin.write('3\n4\n');
  const { status, stdout } = await writer.finished;
  const { acknowledged, failed, unknown, unsentFrom } = JSON.parse(stdout);
  t.deepEqual(
    [status, acknowledged, [...failed, ...unknown], unsentFrom],
    [unknown.length > 0 ? 6 : 4, [[1, 2]], [[3, 4]], 5],
  );
});

test('perf writes and reads what it says that it did', async (t) => {
  await client.createTopic('perf', { partitions: 2 });
  const written = await keelsonJson('perf produce perf --records 5000 --record-size 10', at);
  t.like(written, { records: 5000, bytes: 50_000 });
  t.true(written.latencyMs.p50 <= written.latencyMs.max);
  const paced = await keelsonJson('perf produce perf --rate 1000 --records 50 --record-size 0', at);
  t.like(paced, { records: 50, bytes: 0 });
  t.like(await keelsonJson('perf consume perf', at), {
    records: 5050,
    bytes: 50_000,
    latencyMs: null,
  });
});

test('a mistake gets its cause with no stack trace, and changes nothing', async (t) => {
  await client.createTopic('fixed', { partitions: 2 });
  const before = await client.describeTopic('fixed', { copies: false });
  const dead = `--bootstrap 127.0.0.1:${await freePortRange(t)}`;
  const mistakes = [
    [2, ['topic create ../up', at], /"..\/up"/],
    [2, ['topic create wide --replicas 5', at], /5.* 4|4.* 5/],
    [2, ['topic create odd --partitions two', at], /whole number/],
    [2, ['topic create odd -c retention.ms=7days', at], /a duration such as/],
    [1, ['topic create fixed', at], /already exists/],
    [2, ['topic alter fixed --partitions 1 --config segment.ms=5', at], /2 partitions/],
    [2, ['topic alter fixed --partitions 3 --config nope=1', at], /"nope"\.\n/],
    [2, ['topic alter fixed -c retension.ms=1', at], /Did you mean "retention.ms"/],
    [2, ['topic alter fixed --unset segment.byte', at], /Did you mean "segment.bytes"/],
    [3, ['produce missing', at], /"missing"\.\n/],
    [3, ['produce fxied', at], /Did you mean "fixed"/],
    [3, ['consume Fixed', at], /Did you mean "fixed"/],
    [3, ['topic delete fixe', at], /Did you mean "fixed"/],
    [3, ['produce fixed --partition 2', at], /no partition 2/],
    [2, ['produce fixed', [join(scratchFolder(t), 'absent')], at], /absent: no such file/],
    [1, ['consume fixed --from 9', at], /Offset 9/],
    [1, ['consume fixed --from 9 --exit-at-end', at], /Offset 9/],
    [2, ['consume fixed -f %x', at], /It has %x/],
    [4, ['topic list', dead], /No node answers at 127.0.0.1:\d+\. Give --bootstrap/],
    [4, ['produce fixed', dead], /Give --bootstrap/],
    [4, ['consume fixed', dead], /Give --bootstrap/],
  ];
  for (const [expected, parts, cause] of mistakes) {
    const { status, stdout, stderr } = await keelson(...parts);
    t.deepEqual([status, stdout.length], [expected, 0], parts[0]);
    t.regex(stderr, cause);
    t.notRegex(stderr, /\n +at /);
  }
  t.deepEqual(await client.describeTopic('fixed', { copies: false }), before);
});

test('with --json, a mistake in the flags is JSON too', async (t) => {
  for (const [flags, cause] of [
    ['odd --partitions two', /^option '-p, --partitions.*whole number/],
    ['odd --partition 2', /^unknown option '--partition'/],
    ['--replicas 1', /^missing required argument/],
  ]) {
    const { status, stderr } = await keelson('topic create', flags, at, '--json');
    const { error } = JSON.parse(stderr);
    t.like({ status, ...error }, { status: 2, code: 'INVALID_REQUEST', outcome: 'failed' });
    t.regex(error.message, cause);
  }
});
