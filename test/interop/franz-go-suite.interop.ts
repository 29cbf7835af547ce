/** franz-go's own integration tests, built from its Go module and run against three Keelson nodes. */
import { readdir, readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import test from 'ava';
import { startKeelson } from './keelson-cluster.ts';
import { installOnce, packageRoot } from './peers/installation.ts';
import { launch, run } from './peers/program.ts';

const PACKAGE = 'github.com/twmb/franz-go/pkg/kgo';
const RECORDS = process.env.KGO_TEST_RECORDS ?? '20000';

/** These skip themselves, and the compatibility page says why. */
const leftOut = [
  'TestConsumeRegexShareSkipsInternal',
  'TestIssueProduceBrokerTooOldFailsRecords',
  'TestShareGroup',
  'TestShareGroupAckOnClose',
  'TestShareGroupETL',
  'TestShareGroupOffsetsAdmin',
];

const module = join(packageRoot, 'test/interop/clients/franz');
const go = (...args) => run({ program: 'go', args, cwd: module });

/** Those that call the cluster in `KGO_SEEDS`. The others test the client alone. */
async function findIntegrationTests() {
  const folder = (await go('list', '-f', '{{.Dir}}', PACKAGE)).trim();
  const files = (await readdir(folder)).filter((name) => name.endsWith('_test.go'));
  const sources = await Promise.all(files.map((name) => readFile(join(folder, name), 'utf8')));
  return [...sources.join('\n').matchAll(/^func (Test\w+)\(.*?^}/gms)]
    .filter(([body]) =>
      /\b(newTestClient|testClientOpts|getSeedBrokers|tmpTopic\w*|adm)\(/.test(body),
    )
    .map(([, name]) => name);
}

test('franz-go’s integration tests pass', async (t) => {
  const pins = [await readFile(join(module, 'go.mod'), 'utf8')];
  const built = await installOnce('franz-go-suite', pins, (folder) =>
    go('test', '-c', '-o', join(folder, 'suite'), PACKAGE),
  );
  const names = await findIntegrationTests();
  const { bootstrap } = await startKeelson(t);
  const suite = launch(
    {
      program: join(built, 'suite'),
      args: ['-test.v', '-test.parallel=4', '-test.timeout=9m', `-test.run=^(${names.join('|')})$`],
      env: { KGO_SEEDS: bootstrap, KGO_TEST_RECORDS: RECORDS, KGO_LOG_LEVEL: 'none' },
    },
    ['ignore', 'pipe', 'inherit'],
  );
  const verdicts = { PASS: [], FAIL: [], SKIP: [] };
  const remarks = [];
  for await (const line of createInterface(suite.stdout)) {
    const [, verdict, name] = /^ *--- (PASS|FAIL|SKIP): (\S+)/.exec(line) ?? [];
    if (verdict) verdicts[verdict].push(name);
    else if (!/^=== (RUN|PAUSE|CONT|NAME)|deleting (topic|group)/.test(line)) remarks.push(line);
  }

  t.deepEqual(verdicts.FAIL, [], remarks.slice(-200).join('\n'));
  t.deepEqual(
    verdicts.SKIP.toSorted((one, other) => one.localeCompare(other)),
    leftOut,
  );
  const unfinished = names.filter(
    (name) => !verdicts.PASS.includes(name) && !leftOut.includes(name),
  );
  t.deepEqual(unfinished, []);
  t.true(names.includes('TestGroupETL') && names.includes('TestTxnEtl'));
  t.log(
    `${names.length - leftOut.length} tests passed, ${verdicts.PASS.length} with their subtests.`,
  );

  const page = await readFile(join(packageRoot, 'docs/kafka-compatibility.md'), 'utf8');
  for (const name of leftOut) t.true(page.includes(`\`${name}\``), name);
});
