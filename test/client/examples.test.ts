/** The programs in examples/typescript, and the examples of the client guide, on a real node. */
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { format } from 'node:util';
import test from 'ava';
import { Level } from 'level';
import typescript from 'typescript';
import * as keelson from '../../src/client/index.ts';
import { startCluster } from '../../src/server/index.ts';
import { openBank, startExample } from '../support/bank.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

let cluster;
let client;
test.before(async () => {
  cluster = await startCluster();
  client = new keelson.Client({ bootstrap: cluster.grpc });
});
test.after.always(async () => {
  await client?.close();
  await cluster?.stop();
});

test('the bank keeps its balances from one worker to the next', async (t) => {
  const bank = await openBank(client);
  for (let turn = 0; turn < 2; turn++) {
    const { child, ended } = startExample(t, 'bank', cluster.grpc[0]);
    bank.transfer(200);
    await Promise.race([bank.settle(), ended]);
    child.kill('SIGTERM');
    await ended;
  }
  await bank.audit(t);
});

test('the database counts each sale once, although its writer is killed', async (t) => {
  await client.createTopic('sales', { partitions: 2 });
  const producer = await client.producer('sales');
  const folder = scratchFolder(t);
  for (const last of [false, false, true]) {
    for (let sale = 0; sale < 5000; sale++) {
      producer.write({ partition: sale % 2, key: sale % 5 === 0 ? 'tea' : 'jam', value: '3' });
    }
    await producer.flush();
    const { child, ended } = startExample(t, 'database', cluster.grpc[0], folder);
    const goal = last ? 'Stored up to 7500 7500' : 'Stored';
    const reached = new Promise((resolve) =>
      child.stdout.on('data', (chunk) => String(chunk).includes(goal) && resolve()),
    );
    await Promise.race([reached, ended]);
    child.kill(last ? 'SIGTERM' : 'SIGKILL');
    await (last ? ended : once(child, 'close'));
  }
  await using database = new Level(folder, { valueEncoding: 'json' });
  t.deepEqual(await database.getMany(['total/tea', 'total/jam']), [9000, 36_000]);
});

test('each example in the guide runs, and prints what its comments say', async (t) => {
  const guide = readFileSync(
    new URL('docs/client.md', import.meta.resolve('keelson/package.json')),
    'utf8',
  );
  const AsyncFunction = (async () => {}).constructor;
  const compilerOptions = { target: 'es2023', module: 'commonjs' };
  for (const [, example] of guide.matchAll(/^```ts\n(.*?)^```/gms)) {
    const source = example.replace('127.0.0.1:7090', cluster.grpc[0]);
    const printed = [];
    const console = { log: (...values) => printed.push(format(...values)) };
    const scope = { client, console, exports: {}, require: () => keelson };
    const body = `{${typescript.transpileModule(source, { compilerOptions }).outputText}}`;
    await new AsyncFunction(...Object.keys(scope), body)(...Object.values(scope));
    t.deepEqual(
      printed,
      [...example.matchAll(/\/\/ → (.*)/g)].map(([, line]) => line),
      example,
    );
  }
});
