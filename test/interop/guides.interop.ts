/** The examples of those guides that no other test follows, as they are written but for their ports. */
import { symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { format } from 'node:util';
import test from 'ava';
import { Kafka, logLevel } from 'kafkajs';
import typescript from 'typescript';
import * as client from '../../src/client/index.ts';
import * as server from '../../src/server/index.ts';
import * as verify from '../../src/verify/index.ts';
import { anyFreeListeners, freePortRange } from '../support/free-ports.ts';
import { scratchFolder } from '../support/scratch-folder.ts';
import { pathOf, shell, textOf } from './deployment/project-files.ts';
import { run } from './peers/program.ts';

/** The first block of code on a page that has these words. */
function blockOf(page, words) {
  const blocks = Array.from(textOf(page).matchAll(/^```\w+\n(.*?)^```/gms), ([, block]) => block);
  const found = blocks.find((block) => block.includes(words));
  if (!found) throw new Error(`No example in ${page} has "${words}".`);
  return found;
}

/** Runs shell commands that make a cluster in `dir`, and gives what they print. */
async function follow(t, dir, ...commands) {
  const cwd = scratchFolder(t);
  for (const name of ['README.md', 'dist']) symlinkSync(pathOf(name), join(cwd, name));
  const port = await freePortRange(t);
  const env = { KEELSON_BOOTSTRAP: `127.0.0.1:${port}`, XDG_CONFIG_HOME: cwd };
  t.teardown(() => run(shell(`keelson cluster down --dir ${dir}`, cwd, env)));
  const script = commands
    .join('\n')
    .replaceAll('npx keelson', 'keelson')
    .replaceAll('keelson cluster up', `$& --base-port ${port}`);
  return run(shell(script, cwd, env), 'a password of some length\n');
}

test('the demo, and the commands that the README gives after it (quick)', async (t) => {
  const commands = [textOf('scripts/demo.sh'), blockOf('README.md', 'topic create')];
  t.regex(await follow(t, 'keelson-data/demo', ...commands), /from three disks[^]*# Keelson/);
});

test('the commands for retention', async (t) => {
  const printed = await follow(
    t,
    'cluster',
    'keelson cluster up --nodes 1 --dir cluster && keelson topic create events',
    blockOf('docs/retention.md', 'topic alter'),
    'keelson topic describe events --json',
  );
  t.regex(printed, /86400000/);
});

test('the commands that grow, restart and shrink a cluster', async (t) => {
  const printed = await follow(
    t,
    'cluster',
    'keelson cluster up --dir cluster && keelson topic create events --partitions 5',
    blockOf('docs/scaling.md', 'cluster rebalance'),
    'keelson cluster status --dir cluster --json',
  );
  t.is(JSON.parse(printed.trim().split('\n').at(-1)).nodes.length, 3);
});

test('the commands for a secure cluster and its first user', async (t) => {
  const printed = await follow(
    t,
    'cluster',
    // The tests of Kafka's tools run those.
    blockOf('docs/security.md', '--secure').replace(/^kafka-.*/m, ''),
    blockOf('docs/access.md', 'user set'),
    'keelson acl list --json',
  );
  t.regex(printed.trim().split('\n').at(-1), /User:shop/);
});

test('the commands that cause faults under an application', async (t) => {
  const printed = await follow(
    t,
    'cluster',
    blockOf('docs/real-faults.md', 'cluster fault kill'),
    'echo healed | keelson produce orders && keelson consume orders --exit-at-end',
  );
  t.regex(printed, /^healed$/m);
});

/** Runs a block of TypeScript, and gives the lines that it logs. */
async function evaluate(source, given = {}) {
  const modules = { keelson: client, 'keelson/server': server, 'keelson/verify': verify };
  const printed = [];
  const log = (...values) => printed.push(format(...values));
  const console = { log, debug() {}, info() {}, warn() {}, error: log };
  const scope = { ...client, ...server, ...given, console, exports: {} };
  const compilerOptions = { target: 'es2023', module: 'commonjs' };
  const body = `{${typescript.transpileModule(source, { compilerOptions }).outputText}}`;
  const example = new (async () => {}).constructor('require', ...Object.keys(scope), body);
  await example((name) => modules[name], ...Object.values(scope));
  return printed;
}

test('the clusters and the node of the embedding guide', async (t) => {
  const page = 'docs/embedding.md';
  t.deepEqual(await evaluate(blockOf(page, 'await using cluster')), []);
  t.deepEqual(await evaluate(blockOf('docs/security.md', 'secure: true')), []);

  async function placeOrder(brokers) {
    const kafka = new Kafka({ brokers, logLevel: logLevel.NOTHING });
    const producer = kafka.producer({ transactionalId: 'shop', idempotent: true });
    await producer.connect();
    const transaction = await producer.transaction();
    await transaction.send({ topic: 'orders', messages: [{ value: 'tea' }] });
    await transaction.commit().catch(() => {});
    await producer.disconnect();
  }
  const [dropped] = await evaluate(blockOf(page, 'dropCommitReply'), { placeOrder });
  t.regex(dropped, /call: 'EndTxn'/);

  const settings = `${JSON.stringify(scratchFolder(t))}, listeners: '${anyFreeListeners}'`;
  const [addresses] = await evaluate(blockOf(page, 'startNode').replace("'./data'", settings));
  t.regex(addresses, /^127\.0\.0\.1:\d+ 127\.0\.0\.1:\d+$/);
});

test('the script of the simulator’s guide (quick)', async (t) => {
  t.deepEqual(await evaluate(blockOf('docs/simulator.md', 'SimulatedCluster')), ['1']);
});
