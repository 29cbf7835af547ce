import {
  cpSync,
  renameSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { findNodeProcesses } from '../../src/cli/local-cluster/node-processes.ts';
import { Client } from '../../src/client/index.ts';
import { startCluster } from '../../src/server/index.ts';
import { runOnProcesses } from '../../src/verify/index.ts';
import { summaryOf } from '../../src/verify/report/summary.ts';
import { workloads } from '../../src/verify/workloads/workloads.ts';
import { keelson, launch, until } from '../support/command-line.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

async function verifyRun(out, ...parts) {
  const { status, stdout, stderr } = await keelson('verify run --json --out', [out], ...parts);
  return { status, stderr, ...(stdout.length > 0 && JSON.parse(stdout)) };
}

const nodesOf = (out) => findNodeProcesses(join(out, 'nodes'));

/** A fault that strikes one time only. */
function once(fault) {
  let hasStruck = false;
  return (strike) => (hasStruck ? undefined : ((hasStruck = true), fault(strike)));
}

test('a run under faults is valid, and leaves its history, report and logs (quick)', async (t) => {
  const out = scratchFolder(t);
  const run = await verifyRun(
    out,
    '--duration 20s --fault-time 2s --seed 1 --faults kill,partition,freeze',
  );
  t.like(run, { status: 0, verdict: 'valid' }, JSON.stringify(run));
  t.true(run.faults >= 3);
  t.true(run.rarePaths.find(({ event }) => event === 'journal.replayed').times > 0);
  t.deepEqual(run.replay.slice(-6), ['--workload', 'log', '--seed', '1', '--out', out]);
  t.deepEqual(readdirSync(out).toSorted(), [
    'history.jsonl',
    'node-1.log',
    'node-2.log',
    'node-3.log',
    'report.html',
  ]);
  t.is((await keelson('verify check', [join(out, 'history.jsonl')])).status, 0);
});

for (const workload of Object.keys(workloads)) {
  test(`the ${workload} workload is valid under its usual faults`, async (t) => {
    const run = await verifyRun(scratchFolder(t), `--workload ${workload} --fault-time 3s`);
    t.like(run, { status: 0, verdict: 'valid' }, JSON.stringify(run));
  });
}

test('a user’s fault that restores an old backup is caught, and the data is kept (quick)', async (t) => {
  const out = scratchFolder(t);
  const backup = join(out, 'backup');
  const restore = once(async ({ node, operator }) => {
    await node.stop();
    cpSync(node.dataDir, backup, { recursive: true });
    await node.start();
    const end = () => operator.findOffset('lasting-0', 0, 'end').catch(() => NaN);
    let first = NaN;
    await until(async () => (first = await end()) >= 0);
    await until(async () => (await end()) > first + 30);
    await node.kill();
    rmSync(node.dataDir, { recursive: true });
    renameSync(backup, node.dataDir);
    return { mend: () => node.start() };
  });
  const options = { nodes: 1, durationMs: 4000, faults: ['restore'], ownFaults: { restore } };
  const result = await runOnProcesses({ out, ...options });
  t.is(result.verdict, 'invalid', summaryOf(result));
  t.true(
    result.anomalies.some(({ kind }) => kind === 'lost-write'),
    summaryOf(result),
  );
  t.true(existsSync(join(out, 'nodes', 'node-1', 'data', 'identity')));
});

test('a node that stops by itself is reported (quick)', async (t) => {
  const murder = once(({ node }) => process.kill(node.pid, 'SIGKILL') && {});
  const options = {
    nodes: 1,
    durationMs: 2000,
    maxFaultMs: 500,
    faults: ['murder'],
    ownFaults: { murder },
  };
  const result = await runOnProcesses({ out: scratchFolder(t), ...options });
  t.like(result, { verdict: 'invalid', anomalies: [{ kind: 'node-failure' }] });
  t.regex(result.anomalies[0].explanation, /Node 1 stopped by itself.*SIGKILL/);
});

test('a node that crashes as it stops is reported', async (t) => {
  const crash = once(async ({ node }) => {
    const stopped = node.stop();
    process.kill(node.pid, 'SIGUSR2');
    await stopped;
    return {};
  });
  const options = { nodes: 1, durationMs: 2000, maxFaultMs: 500, faults: ['crash'] };
  const result = await runOnProcesses({ out: scratchFolder(t), ...options, ownFaults: { crash } });
  t.regex(result.anomalies[0].explanation, /Node 1 stopped by itself.*SIGUSR2/);
});

test('a run that does too little could not tell (quick)', async (t) => {
  const run = await verifyRun(
    scratchFolder(t),
    '--nodes 1 --duration 500ms --rate 1 --faults none',
  );
  t.like(run, { status: 2, verdict: 'inconclusive' });
  t.regex(run.doubt, /Too few operations were acknowledged: \d+ of 400 \(all\)/);
});

for (const signal of ['SIGINT', 'SIGKILL']) {
  test(`${signal} leaves no process, though a node is frozen (quick)`, async (t) => {
    const out = scratchFolder(t);
    const strike = `stop=cd "${out}"; until [ -s pid ]; do sleep 0.1; done; kill -STOP $(cat pid); touch frozen`;
    const run = launch('verify run --nodes 1 --faults stop --out', [out, '--strike', strike]);
    await until(() => nodesOf(out).length === 1);
    writeFileSync(join(out, 'pid'), String(nodesOf(out)[0].pid));
    await until(() => existsSync(join(out, 'frozen')));
    run.child.kill(signal);
    const { status } = await run.finished;
    t.is(status, signal === 'SIGINT' ? 2 : null);
    await until(() => nodesOf(out).length === 0);
  });
}

for (const [flag, protocol, workload] of [
  ['--bootstrap', 'grpc', 'transactions'],
  ['--kafka', 'kafka', 'queue'],
]) {
  test(`${flag} runs a user’s commands, and touches only what it made (quick)`, async (t) => {
    const out = scratchFolder(t);
    const topics = ['input', 'north'];
    await using cluster = await startCluster({ topics });
    await using client = new Client({ bootstrap: cluster.grpc });
    await client.seekGroup('group', { topic: 'input', to: 'start' });
    const note = (word) => `note=echo ${word} $NODE_ID $NODE_HOST:$NODE_PORT >> "${out}/notes"`;
    const commands = ['--strike', note('strike'), '--mend', note('mend')];
    const run = await verifyRun(
      out,
      `${flag} ${cluster[protocol][0]} --workload ${workload} --duration 15s`,
      commands,
    );
    t.like(run, { status: 0, verdict: 'valid' }, JSON.stringify(run));
    const victim = `1 ${cluster[protocol][0]}`;
    t.is(
      readFileSync(join(out, 'notes'), 'utf8'),
      `strike ${victim}\nmend ${victim}\n`.repeat(run.faults),
    );
    const left = (await client.listTopics()).filter(({ internal }) => !internal);
    t.deepEqual(
      left.map(({ name }) => name),
      topics,
    );
    t.deepEqual(
      (await client.listGroups()).map(({ group }) => group),
      ['group'],
    );
    for (const topic of topics) t.is(await client.findOffset(topic, 0, 'end'), 0);
  });
}

test('a command that fails is mended, and the run cleans up and could not tell (quick)', async (t) => {
  const out = scratchFolder(t);
  await using cluster = await startCluster();
  await using client = new Client({ bootstrap: cluster.grpc });
  const commands = ['--strike', 'bad=exit 3', '--mend', `bad=touch "${out}/mended"`];
  const run = await verifyRun(out, `--bootstrap ${cluster.grpc[0]} --workload groups`, commands);
  t.is(run.status, 2);
  t.regex(run.doubt, /"exit 3" ended with status 3/);
  t.true(existsSync(join(out, 'mended')));
  t.deepEqual(
    (await client.listTopics()).filter(({ internal }) => !internal),
    [],
  );
  t.deepEqual(await client.listGroups(), []);
});

test('mistakes are refused before anything starts (quick)', async (t) => {
  const out = scratchFolder(t);
  for (const [flags, message] of [
    ['--faults kil', /no fault \\"kil\\". Choose from kill, /],
    ['--faults wipe --nodes 2', /takes 3 nodes or more/],
    ['--faults wipe,voter-change', /takes 4 nodes or more beside damage/],
    ['--set nope=1', /nope/],
    ['--mend x=true', /no --strike does/],
    ['--acks 1', /only for --kafka/],
    ['--kafka 127.0.0.1:1 --workload bank', /no workload/],
    ['--bootstrap 127.0.0.1:1 --nodes 3', /cannot be used with/],
  ]) {
    const { status, stderr } = await verifyRun(out, flags);
    t.is(status, 2);
    t.regex(stderr, message);
  }
  t.deepEqual(readdirSync(out), []);
  mkdirSync(join(out, 'nodes'));
  t.regex((await verifyRun(out)).stderr, /no earlier run has made it/);
});

test('a secure cluster is driven as its admin, by either protocol', async (t) => {
  await using cluster = await startCluster({ secure: true });
  const { caFile, passwordFile } = cluster.security;
  const signIn = [
    '--tls-ca',
    caFile,
    '--user',
    cluster.admin.user,
    '--password-file',
    passwordFile,
  ];
  for (const where of [`--bootstrap ${cluster.grpc[0]}`, `--kafka ${cluster.kafka[0]}`]) {
    const run = await verifyRun(scratchFolder(t), where, '--duration 15s --concurrency 2', signIn);
    t.like(run, { status: 0, verdict: 'valid' }, JSON.stringify(run));
  }
});
