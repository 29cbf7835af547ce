/** Rules that hold for every command. */
import { readdirSync, readFileSync } from 'node:fs';
import test from 'ava';
import { buildProgram, withDescendants } from '../../src/cli/program.ts';
import { launch } from '../support/command-line.ts';
import { keelson } from '../support/in-process.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

const program = await buildProgram(() => true);
const pathOf = (command) =>
  command.parent ? `${pathOf(command.parent)} ${command.name()}` : 'keelson';
const leaves = withDescendants(program).filter(
  (command) => command.commands.length === 0 && command.name() !== 'offer',
);
const flags = leaves.flatMap((command) => command.options.map((option) => ({ command, option })));
const placeholderOf = (option) => /<(.*)>/.exec(option.flags)?.[1];
const flagsOf = (command) => command.options.map(({ long }) => long);

function disagreements(keyOf, valueOf) {
  const seen = new Map();
  for (const { option } of flags.filter((one) => keyOf(one.option))) {
    seen.set(keyOf(option), (seen.get(keyOf(option)) ?? new Set()).add(valueOf(option)));
  }
  return [...seen].flatMap(([key, values]) => (values.size > 1 ? String(key) : [])).sort();
}

test('every command takes --json, and its help has an example of it', async (t) => {
  for (const command of leaves) {
    const path = pathOf(command);
    t.true(flagsOf(command).includes('--json'), path);
    const { status, stdout } = await keelson(path.split(' ').slice(1), '--help');
    t.is(status, 0);
    t.regex(String(stdout), new RegExp(`Examples:[^]*${path.replace(/ open$/, '')}`));
  }
});

test('a flag is written the same way wherever it is taken', (t) => {
  // "verify run" has no --acks 0. The rest read as English: "--from start", "--from east:7090".
  t.deepEqual(
    disagreements(
      ({ long }) => long,
      (option) => option.flags,
    ),
    ['--acks', '--faults', '--from', '--to'],
  );
  t.deepEqual(
    disagreements(
      ({ short }) => short,
      ({ long }) => long.replace(/s$/, ''),
    ),
    [],
  );
});

test('every duration, size and rate takes a unit', (t) => {
  const samples = { duration: '1d', size: '1MiB', rate: '1MB' };
  for (const { option } of flags) {
    const sample = samples[placeholderOf(option)];
    if (sample) t.is(typeof option.parseArg(sample), 'number', option.flags);
    t.notRegex(option.flags, /\b(ms|seconds|days|bytes|MiB)\b/);
    if (!['--set', '--config'].includes(option.long)) continue;
    t.deepEqual(option.parseArg('a.ms=1s'), { 'a.ms': '1000' });
  }
});

test('a command that reaches a cluster takes every way of naming one', (t) => {
  const clients = leaves.filter((command) =>
    ['--bootstrap', '--timeout'].every((flag) => flagsOf(command).includes(flag)),
  );
  t.true(clients.length > 40);
  for (const command of clients) {
    const missing = ['--dir', '--profile', '--tls-ca', '--user'].filter(
      (flag) => !flagsOf(command).includes(flag),
    );
    t.deepEqual(missing, [], pathOf(command));
  }
});

test('what can be listed is made with create or set, and removed with delete', (t) => {
  const nouns = ['topic', 'group', 'user', 'acl', 'quota', 'profile'];
  for (const noun of program.commands.filter((command) => nouns.includes(command.name()))) {
    const verbs = noun.commands.map((verb) => verb.name());
    t.true(verbs.includes('list') && verbs.includes('delete'), noun.name());
    t.deepEqual(
      verbs.filter((verb) => /^(add|remove|rm|ls|show|get|info|update)$/.test(verb)),
      [],
    );
  }
});

test('every command and flag that the docs, the help and the messages name exists', (t) => {
  const root = import.meta.resolve('keelson/package.json');
  const under = (folder) =>
    readdirSync(new URL(folder, root), { recursive: true, encoding: 'utf8' }).map(
      (name) => `${folder}/${name}`,
    );
  const files = ['README.md', ...under('docs'), ...under('src')].filter((name) =>
    /\.(md|ts)$/.test(name),
  );
  for (const file of files) {
    const text = readFileSync(new URL(file, root), 'utf8');
    for (const [line, rest] of text.matchAll(/(?:^|npx |["'`])keelson ([a-z][^\n"'`|#;&]*)/gm)) {
      const words = rest.trim().split(/[\s[\]]+/);
      let command = program;
      while (
        command?.commands.length > 0 &&
        /^[a-z-]+$/.test(words[0] ?? '') &&
        words[0][0] !== '-'
      ) {
        const word = words.shift();
        command = command.commands.find((child) => child.name() === word);
      }
      t.truthy(command, `${file}: ${line}`);
      if (!leaves.includes(command)) continue;
      const named = words.filter((word) => /^--[a-z-]+$/.test(word) && word !== '--help');
      t.deepEqual(
        named.filter((flag) => !flagsOf(command).includes(flag)),
        [],
        `${file}: ${line}`,
      );
    }
  }
});

test('a slip of the hand, or another tool’s word, gets a suggestion and the status 2', async (t) => {
  for (const [line, advice] of [
    ['topik list', /Did you mean topic\?\nSee "keelson --help"/],
    ['topic lsit', /Did you mean list\?/],
    ['topic produce events', /Did you mean "keelson produce"\?/],
    ['user create alice', /Did you mean set\?/],
    ['cluster info', /Did you mean describe\?/],
    ['consume events --exit-at-ned', /Did you mean --exit-at-end\?\nSee "keelson consume --help"/],
    ['consume events --brokers=a:1', /Did you mean --bootstrap\?/],
    ['consume -t events', /topic with no flag/],
    ['--profile prod topic list', /Flags go after the command/],
    ['topic', /^Usage: keelson topic/],
  ]) {
    const { status, stdout, stderr } = await keelson(line);
    t.deepEqual([status, stdout.length], [2, 0], line);
    t.regex(stderr, advice);
  }
});

test('a wrong path is named with no stack trace, and no control character reaches the terminal', async (t) => {
  const folder = scratchFolder(t);
  for (const [line, path, cause] of [
    ['verify check', folder, /is a folder, not a file/],
    ['cluster move --plan', `${folder}/\u001B[2J`, /\/\\x1b\[2J: no such file/],
    ['storage check', folder, /not a Keelson data folder/],
  ]) {
    const { status, stderr } = await keelson(line, [path]);
    t.is(status, 2);
    t.regex(stderr, /^error: .*\n$/);
    t.regex(stderr, cause);
  }
});

test('output that nobody reads is no failure', async (t) => {
  const { child, finished } = launch('--help');
  child.stdout.destroy();
  t.like(await finished, { status: 0, stderr: '' });
});
