import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { startCluster } from '../../src/server/index.ts';
import { installGrpcurl } from './peers/grpcurl.ts';
import { packageRoot } from './peers/installation.ts';
import { run } from './peers/program.ts';

const read = (path) => readFileSync(join(packageRoot, path), 'utf8');

const blocksOf = (language) =>
  Array.from(
    read('docs/grpc.md').matchAll(new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms')),
    ([, text]) => text,
  );

test('the grpcurl examples of the gRPC guide, run in order, print what it says (quick)', async (t) => {
  const cluster = await startCluster({ nodes: 1 });
  t.teardown(() => cluster.stop());
  const script = blocksOf('sh')
    .filter((block) => /\bcall \w+Service/.test(block))
    .join('');
  const expected = Array.from(script.matchAll(/^# → (.*)$/gm), ([, line]) => line);
  const printed = await run({
    program: 'bash',
    args: ['-euo', 'pipefail', '-c', script.replaceAll('127.0.0.1:7090', cluster.grpc[0])],
    env: { PATH: `${await installGrpcurl()}:${process.env.PATH}` },
  });
  t.true(expected.length > 5);
  t.deepEqual(printed.trimEnd().split('\n'), expected);
});

test('the Python of the gRPC guide is that of the examples, which are run (quick)', (t) => {
  const flat = (text) => text.replaceAll(/^ +/gm, '');
  const examples = flat(read('examples/python/bank.py') + read('examples/python/consume.py'));
  const blocks = blocksOf('python');
  t.is(blocks.length, 2);
  for (const block of blocks) t.true(examples.includes(flat(block)), block);
});
