import { execFile } from 'node:child_process';
import { appendFileSync, existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import test from 'ava';
import { keelson, keelsonJson, launch, until } from '../support/command-line.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

const read = (...path) => readFileSync(join(...path), 'utf8');
const seedsIn = (out) =>
  read(out, 'campaign.jsonl')
    .split('\n')
    .slice(1, -1)
    .map((line) => JSON.parse(line).seed);

/** Runs a command line as a shell would read it. */
const replay = (line) =>
  keelson(
    line
      .match(/'[^']*'|\S+/g)
      .slice(1)
      .map((word) => word.replaceAll("'", '')),
  );

test.serial('a failing seed is kept, replays exactly, and shrinks (quick)', async (t) => {
  const out = join(scratchFolder(t), 'a földer');
  const flags =
    '--plant ack-before-sync --faults crash,pause,power-loss-all --threads 1 --shrink 20';
  const { status, stdout } = await keelson('verify sim --json', flags, ['--out', out]);
  const { failures, shrunk } = JSON.parse(stdout);
  t.is(status, 1);
  t.is(failures.length, 1);
  t.regex(read(out, 'report.html'), new RegExp(failures[0].anomalies[0]));
  t.true(shrunk.schedule.length < failures[0].faults / 2);
  t.true(shrunk.schedule.some(({ name }) => name === 'power-loss-all'));

  for (const folder of [`seed-${failures[0].seed}`, 'shrunk'].map((name) => join(out, name))) {
    const [history, log] = [read(folder, 'history.jsonl'), read(folder, 'logs/node-1.log')];
    appendFileSync(join(folder, 'history.jsonl'), 'to be written again');
    t.is((await replay(`${read(folder, 'replay.sh')} --shrink 0`)).status, 1);
    t.true(history === read(folder, 'history.jsonl') && log === read(folder, 'logs/node-1.log'));
  }
});

test.serial(
  'an interrupted campaign could not tell, and goes on where it stood (quick)',
  async (t) => {
    const out = scratchFolder(t);
    const command = ['verify sim --workload register,metadata --threads 1', ['--out', out]];
    const { child, finished } = launch(...command, '--seeds 1000');
    await until(() => existsSync(join(out, 'campaign.jsonl')) && seedsIn(out).length >= 2);
    child.kill('SIGINT');
    const { status, stdout } = await finished;
    t.is(status, 2);
    t.regex(stdout.toString(), /It was interrupted/);
    const kept = [
      'campaign.jsonl',
      'history.jsonl',
      'logs',
      'replay.sh',
      'report.html',
      'totals.json',
    ];
    t.deepEqual(readdirSync(out).sort(), kept);

    const seeds = seedsIn(out).length + 1;
    const totals = await keelsonJson(...command, `--seeds ${seeds}`);
    t.like(totals, {
      verdict: 'valid',
      seeds,
      seedsByWorkload: { register: Math.ceil(seeds / 2) },
    });
    t.deepEqual(
      seedsIn(out),
      Array.from({ length: seeds }, (_, index) => index + 1),
    );
    t.is((await keelson('verify check', [join(out, 'history.jsonl')])).status, 0);
  },
);

async function example(name, ...words) {
  const path = fileURLToPath(new URL(`../../examples/verify/${name}.js`, import.meta.url));
  return (await promisify(execFile)(process.execPath, [path, ...words])).stdout;
}

test.serial(
  'the examples add a workload, a model and a fault, and run their own code (quick)',
  async (t) => {
    const out = scratchFolder(t);
    t.regex(await example('own-workload', out), /^tickets, seed 1: valid/);
    const model = fileURLToPath(new URL('../../examples/verify/counter-model.js', import.meta.url));
    t.is((await keelson('verify check', [join(out, 'history.jsonl'), '--model', model])).status, 0);
    t.regex(await example('own-fault'), /^3 seeds with [1-9]\d* flaps: valid/);
    t.regex(await example('own-code'), /^payBlindly is wrong.*\npayOnce is right/);
  },
);
