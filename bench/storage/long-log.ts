/** One partition with one replica, at 1 GB and at 10 GB. */
import assert from 'node:assert/strict';
import { randomInt } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { remark, table } from '../../src/cli/output.ts';
import { Client } from '../../src/client/index.ts';
import { run } from '../../test/interop/peers/program.ts';
import { quantile } from '../statistics.ts';
import { keelsonCommand } from '../systems/keelson.ts';
import { residentMiB } from '../systems/usage.ts';
import { timed } from '../waiting.ts';
import { fill, writeLatency, type Rig } from './rig.ts';

const RECORD_BYTES = 1000;
const SEEKS = 300;
const RESTARTS = 3;
const WRITE_MS = 8000;

export async function measureLongLog({ brokers, client, scale }: Rig): Promise<string> {
  await client.createTopic('long', { replicas: 1 });
  await client.createTopic('live', { replicas: 3, partitions: 3 });
  const { leader } = (await client.describeTopic('long')).partitions[0]!;
  const broker = brokers.find(({ id }) => id === leader)!;
  const value = Buffer.alloc(RECORD_BYTES, 'keelson ');
  const firstMs = Date.now() - 86_400_000;
  const rows = [];
  let count = 0;
  for (const gigabytes of [scale, 10 * scale]) {
    const range: [number, number] = [count, (count = Math.round((gigabytes * 1e9) / RECORD_BYTES))];
    await fill(client, 'long', range, (offset) => ({ value, timestampMs: firstMs + offset }));
    remark(`${gigabytes} GB are written.`);
    await run({ program: 'sync', args: [] });
    const starts = [];
    for (let round = 0; round < RESTARTS; round++) {
      await broker.kill();
      starts.push(await timed(() => broker.start()));
      // A node that is fenced again and again is kept waiting.
      await sleep(3000);
    }
    remark(`Starts took ${starts.map((each) => each.toFixed(2)).join(', ')} s.`);
    const near = new Client({ bootstrap: broker.grpc! });
    const byOffset = await medianSeekMs(count, async (offset) => {
      for await (const [record] of near.read('long', 0, { from: offset, until: offset + 1 })) {
        assert.equal(record!.timestampMs, firstMs + offset);
      }
    });
    const byTime = await medianSeekMs(count, async (offset) => {
      assert.equal(await near.findOffset('long', 0, new Date(firstMs + offset)), offset);
    });
    remark(`Seeks took ${byOffset} and ${byTime} ms.`);
    await near.close();
    const memory = Math.round(residentMiB([broker]));
    rows.push([
      gigabytes,
      starts[0]!.toFixed(2),
      quantile(starts, 0.5).toFixed(2),
      byOffset,
      byTime,
      memory,
    ]);
  }

  await writeLatency(client, 'live', () => sleep(WRITE_MS));
  const alone = await writeLatency(client, 'live', () => sleep(WRITE_MS));
  const beside = await writeLatency(client, 'live', () => {
    const flags = [`--bootstrap=${broker.grpc}`, `--duration=${WRITE_MS}ms`];
    return run(keelsonCommand('perf', 'consume', 'long', ...flags));
  });
  const head = [
    'GB',
    'first start after a kill, s',
    'median start, s',
    'seek by offset, ms',
    'by time, ms',
    'MiB',
  ];
  return [
    table(head, rows),
    table(
      ['Writes', 'median ms', 'p99 ms'],
      [
        ['alone', ...alone],
        ['beside a reader of the old log', ...beside],
      ],
    ),
  ].join('\n\n');
}

async function medianSeekMs(count: number, seek: (offset: number) => Promise<void>) {
  const times = [];
  while (times.length < SEEKS) times.push(1000 * (await timed(() => seek(randomInt(count)))));
  return quantile(times, 0.5).toFixed(2);
}
