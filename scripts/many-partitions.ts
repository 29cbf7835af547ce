/**
 * One real node, with hard and soft limits of 1,024 open files, writes to many partitions and reads
 * them back after a kill and after a clean stop. `node dist/scripts/many-partitions.js [COUNT]`
 */
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { Client } from '../src/client/index.ts';
import { forEachConcurrently } from '../src/storage/semaphore.ts';

const COMMAND = fileURLToPath(new URL('../src/cli/main.js', import.meta.url));
const LISTENERS =
  'GRPC://127.0.0.1:0,PEER://127.0.0.1:0,PLAINTEXT://127.0.0.1:0,HTTP://127.0.0.1:0';
const CALLS_AT_ONCE = 64;

const count = Number(process.argv[2] ?? 10_000);
const partitions = Array.from({ length: count }, (_, partition) => partition);
const dir = mkdtempSync(join(tmpdir(), 'keelson-partitions-'));

async function timed<Value>(step: string, work: () => Promise<Value>): Promise<Value> {
  const beganMs = performance.now();
  const value = await work();
  console.log(`${step}: ${((performance.now() - beganMs) / 1000).toFixed(1)} s`);
  return value;
}

async function withNode(
  start: string,
  end: NodeJS.Signals,
  work: (client: Client) => Promise<void>,
) {
  const settings = [`log.dirs=${dir}`, `listeners=${LISTENERS}`].flatMap((each) => ['--set', each]);
  const command = [process.execPath, COMMAND, 'start', '--json', ...settings];
  const node = spawn('sh', ['-c', 'ulimit -n 1024 && exec "$@"', 'sh', ...command], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const exited = once(node, 'exit');
  try {
    const lines = createInterface(node.stdout)[Symbol.asyncIterator]();
    const ready = await timed(start, () => lines.next());
    assert.ok(!ready.done, 'the node starts');
    const { grpc } = JSON.parse(ready.value) as { grpc: string };
    const client = new Client({ bootstrap: grpc, timeoutMs: 120_000 });
    await work(client).finally(() => client.close());
  } finally {
    node.kill(end);
    await timed(`stop by ${end}`, () => exited);
  }
}

const eachPartition = (step: string, work: (partition: number) => Promise<void>) =>
  timed(step, () => forEachConcurrently(partitions, CALLS_AT_ONCE, work));

const readBack = (client: Client) =>
  eachPartition('read back', async (partition) => {
    const values: string[] = [];
    for await (const records of client.read('wide', partition, { from: 'start', until: 'end' })) {
      values.push(...records.map(({ value }) => String(value)));
    }
    assert.deepEqual(values, [`record of ${partition}`]);
  });

try {
  await withNode('first start', 'SIGKILL', async (client) => {
    await timed(`create ${count} partitions`, () =>
      client.createTopic('wide', { partitions: count }),
    );
    await eachPartition('write to each', async (partition) => {
      await client.append('wide', partition, [{ value: `record of ${partition}` }]);
    });
  });
  await withNode('start after the kill', 'SIGTERM', readBack);
  await withNode('start after a clean stop', 'SIGTERM', readBack);
} finally {
  rmSync(dir, { recursive: true });
}
