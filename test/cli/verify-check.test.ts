import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { feed, keelson } from '../support/in-process.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

const call = (f, asked, told = asked) =>
  `{:process 0 :type :invoke :f :${f} :value ${asked}}\n{:process 0 :type :ok :f :${f} :value ${told}}\n`;
const fromZero = call('read', 'nil', 0) + call('write', 1);

test('the exit code is the verdict, and a history that is refused is no anomaly', async (t) => {
  const [valid, invalid, malformed, unnamed] = await Promise.all([
    feed(fromZero, 'verify check - --initial 0'),
    feed(fromZero, 'verify check - --model register --json'),
    feed(`${fromZero}{:process`, 'verify check -'),
    feed(fromZero, 'verify check - --model registers'),
  ]);
  t.deepEqual(
    [valid, invalid, malformed, unnamed].map(({ status }) => status),
    [0, 1, 2, 2],
  );
  t.like(JSON.parse(invalid.stdout), {
    verdict: 'invalid',
    anomalies: [{ proof: [{ output: 0 }] }],
  });
  t.regex(malformed.stderr, /Line 5/);
  t.regex(unnamed.stderr, /one of register, log/);
});

test('a user’s model judges a history, whose report and export are written beside it', async (t) => {
  const folder = scratchFolder(t);
  const [model, source, copy] = ['queue.mjs', 'run.edn', 'copy.edn'].map((name) =>
    join(folder, name),
  );
  writeFileSync(
    model,
    `export default { initial: 0, step: (sum, { name, input, output }) =>
      name === 'add' ? sum + input : output === sum ? sum : undefined };`,
  );
  writeFileSync(source, call('add', 2) + call('add', 3) + call('read', 'nil', 6));
  const check = (...parts) => keelson('verify check', ['--model', model], parts);
  t.is((await check(source, '--out', folder, '--export', copy)).status, 1);
  t.regex(readFileSync(join(folder, 'report.html'), 'utf8'), /not-linearizable/);

  const [again, overwriting, valid] = await Promise.all([
    check(copy),
    check(source, '--export', source),
    feed(call('add', 2) + call('read', 'nil', 2), 'verify check -', ['--model', model]),
  ]);
  t.regex(again.stdout.toString(), /read null → 6/);
  t.is(valid.status, 0);
  t.is(overwriting.status, 2);
  t.regex(overwriting.stderr, /is the history that is being checked/);
});
