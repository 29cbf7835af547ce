/** One file, so that all of its tests share one `npm pack`. */
import { spawnSync } from 'node:child_process';
import { cpSync, mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { packageRoot } from '../interop/peers/installation.ts';
import { run } from '../interop/peers/program.ts';
import { freePortRange } from '../support/free-ports.ts';
import { scratchFolder } from '../support/scratch-folder.ts';
import { installed, packed, places, sources, userOf } from './installations.ts';

const THIS_NODE = undefined;
const OLDEST_NODE = '20.19';
const LTS_NODE = '24';

const textOf = (...path) => readFileSync(join(...path), 'utf8');

async function textAt(url) {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`${url} answered ${response.status}.`);
  return response.text();
}

const installs = test.macro(async (t, version, source, place) => {
  const { command, cwd, bin } = await installed(version, source, place);
  const keelson = (line, input?) => run(command(cwd, bin, ...line.split(' ')), input);

  const stop = command(cwd, bin, 'cluster', 'down', '--dir', 'data');
  const down = () => spawnSync(bin, stop.args, { cwd, env: stop.env });
  // The nodes are detached, and a run that is interrupted skips its teardowns.
  process.prependListener('exit', down);
  t.teardown(() => process.off('exit', down) && down());
  await keelson(`cluster up --nodes 3 --dir data --base-port ${await freePortRange(t)}`);
  const [{ grpc, http }] = JSON.parse(await keelson('cluster status --dir data --json')).nodes;
  await keelson(`topic create notes --partitions 1 --replicas 3 --bootstrap ${grpc}`);
  await keelson(`produce notes --compression zstd --bootstrap ${grpc}`, 'one\ntwo\n');
  t.is(await keelson(`consume notes --exit-at-end --bootstrap ${grpc}`), 'one\ntwo\n');

  const [, script] = /<script[^>]* src="([^"]+)"/.exec(await textAt(`http://${http}/`));
  t.regex(await textAt(`http://${http}/${script}`), /Transactions/);
  t.regex(await textAt(`http://${http}/licenses.txt`), /## preact[^]*Copyright/);

  const { anomalies } = JSON.parse(await keelson('lab run zombie --without-safeguard --json'));
  t.is(anomalies[0].kind, 'zombie-committed');
  await keelson('lab run lost-acknowledgement --export lesson.html');
  t.regex(textOf(cwd, 'lesson.html'), /## preact[^]*Copyright/);

  await keelson('proto export proto');
  t.regex(textOf(cwd, 'proto/keelson/v1/log.proto'), /service LogService/);
});

test(
  'installs from a tarball into a project (quick)',
  installs,
  THIS_NODE,
  'a tarball',
  'into a project',
);
test('installs from git globally (quick)', installs, THIS_NODE, 'git', 'globally');

test('the package holds types, protos and its licence, and no tests or tools (quick)', async (t) => {
  const { files } = await packed();
  const wanted = ['LICENSE', 'dist/src/server/index.d.ts', 'proto/keelson/v1/log.proto'];
  for (const file of wanted) t.true(files.includes(file), file);
  const unwanted = /^(dist\/)?(test|bench|scripts)\/|^src\/|deleted\.js|\.(node|gyp)$/;
  t.deepEqual(
    files.filter((file) => unwanted.test(file)),
    [],
  );
});

test('npx keelson in a clone does not build it again (quick)', async (t) => {
  const { clone } = await packed();
  const builtAt = () => statSync(join(clone, 'dist/src/cli/keelson.cjs')).mtimeMs;
  const before = builtAt();
  const npx = (await userOf())(clone, 'npx', '--cache', '.cache', 'keelson', '--version');
  t.is((await run(npx)).trim(), JSON.parse(textOf(clone, 'package.json')).version);
  t.is(builtAt(), before);
});

test('a global install from git says that it needs --install-links', async (t) => {
  const prefix = scratchFolder(t);
  const args = ['install', '--global', '--prefix', prefix, await sources.git()];
  const npm = (await userOf())(prefix, 'npm', ...args);
  await t.throwsAsync(run(npm), { message: /needs --install-links/ });
});

for (const version of [OLDEST_NODE, LTS_NODE]) {
  for (const source of Object.keys(sources)) {
    for (const place of Object.keys(places)) {
      const title = `installs from ${source} ${place} on Node ${version}`;
      test.serial(title, installs, version, source, place);
    }
  }
}

/** The guide's Jest file, and what the other runners need in place of its `require`s. */
function testFilesOf(guide) {
  const [, jest] = /^```js\n(\/\/ orders\.test\.js\n.*?)^```/ms.exec(guide);
  const imports = jest.replaceAll(/const (\{.*\}) = require\((.*)\)/g, 'import $1 from $2');
  const hooks = '{ before: beforeAll, after: afterAll, test }';
  return {
    'jest/orders-#.test.js': jest,
    'vitest/orders-#.test.mjs': `import { afterAll, beforeAll, test } from 'vitest';\n${imports}`,
    'node/orders-#.test.js': `const ${hooks} = require('node:test');\n${jest}`,
  };
}

for (const version of [OLDEST_NODE, LTS_NODE]) {
  test.serial(`test files run in parallel under each runner on Node ${version}`, async (t) => {
    const command = await userOf(version);
    const { tarball } = await packed();
    const { cwd } = await places['into a project'](command, tarball, 'jest@30', 'vitest@4');
    cpSync(join(packageRoot, 'test/install/project'), cwd, { recursive: true });
    const files = testFilesOf(textOf(cwd, 'node_modules/keelson/docs/embedding.md'));
    for (const [name, source] of Object.entries(files)) {
      mkdirSync(join(cwd, name, '..'), { recursive: true });
      for (const copy of ['1', '2']) writeFileSync(join(cwd, name.replace('#', copy)), source);
    }
    const runner = (line) => run(command(cwd, ...line.split(' ')));

    const jest = JSON.parse(await runner('node_modules/.bin/jest --json --maxWorkers=2 jest/'));
    t.like(jest, { numPassedTestSuites: 3, numFailedTests: 0 });
    const vitest = 'node_modules/.bin/vitest run --reporter=json --maxWorkers=2 vitest/';
    t.like(JSON.parse(await runner(vitest)), { numPassedTests: 3, numFailedTests: 0 });
    const node = 'node --test --test-reporter=tap --test-concurrency=2';
    t.regex(await runner(`${node} node/orders-1.test.js node/orders-2.test.js`), /^# pass 2$/m);
  });
}

function compile(command, cwd, ...flags) {
  writeFileSync(
    join(cwd, 'main.ts'),
    `import { Client } from 'keelson';
    import { startCluster } from 'keelson/server';
    import { simulate } from 'keelson/verify';
    export const started = startCluster().then(({ grpc }) => new Client({ bootstrap: grpc }));
    // @ts-expect-error
    export const mistaken = () => simulate('one');`,
  );
  const tsc = join(packageRoot, 'node_modules/.bin/tsc');
  return run(command(cwd, tsc, '--strict', '--noEmit', ...flags, 'main.ts'));
}

test('a strict TypeScript project compiles against every entry point (quick)', async (t) => {
  const { command, cwd } = await installed(THIS_NODE, 'a tarball', 'into a project');
  await t.notThrowsAsync(compile(command, cwd));
  await t.notThrowsAsync(compile(command, cwd, '--module', 'node16'), 'as CommonJS');
});

test.serial(
  'a TypeScript project that ignores `exports`, as many with Jest do, finds the types',
  async (t) => {
    const { command, cwd } = await installed(OLDEST_NODE, 'a tarball', 'into a project');
    const old =
      '--module commonjs --moduleResolution node10 --ignoreDeprecations 6.0 --skipLibCheck';
    await t.notThrowsAsync(compile(command, cwd, ...old.split(' ')));
  },
);
