/** Each key is written twice, and the topic is then switched to `compact`. */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { table } from '../../src/cli/output.ts';
import type { Client } from '../../src/client/index.ts';
import { run } from '../../test/interop/peers/program.ts';
import { residentMiB } from '../systems/usage.ts';
import { timed } from '../waiting.ts';
import { fill, writeLatency, type Rig } from './rig.ts';

const value = Buffer.alloc(32, 'v');
const POLL_MS = 200;
const BASELINE_MS = 12_000;
/** A partition's checkpoint, which compaction does not pass, is stored within this time. */
const CHECKPOINT_MS = 4000;

async function prepare(client: Client, topic: string, keyCount: number, replicas: number) {
  await client.createTopic(topic, { replicas });
  await fill(client, topic, [0, 2 * keyCount], (offset) => ({
    key: `key-${offset % keyCount}`,
    value,
  }));
  await sleep(CHECKPOINT_MS);
}

async function compact(client: Client, topic: string, onPoll = () => {}): Promise<void> {
  const largest = async () => {
    const { copies } = (await client.describeTopic(topic)).partitions[0]!;
    return Math.max(...copies.map(({ sizeBytes }) => sizeBytes));
  };
  const before = await largest();
  await client.configureTopic(topic, {
    set: { 'cleanup.policy': 'compact', 'max.compaction.lag.ms': 1 },
  });
  for (; (await largest()) > 0.501 * before; onPoll()) await sleep(POLL_MS);
}

async function expectLastValues(client: Client, topic: string, keyCount: number): Promise<void> {
  let offset = keyCount;
  for await (const records of client.read(topic, 0, { until: 'end' })) {
    assert.equal(records[0]!.offset, offset);
    offset += records.length;
  }
  assert.equal(offset, 2 * keyCount);
  await client.deleteTopic(topic);
}

export async function measureCompaction({ brokers, client, scale }: Rig): Promise<string> {
  const rows = [];
  for (const keyCount of [1e6 * scale, 1e7 * scale]) {
    const topic = `keys-${keyCount}`;
    await prepare(client, topic, keyCount, 1);
    const { leader } = (await client.describeTopic(topic)).partitions[0]!;
    const memory = () => residentMiB(brokers.filter(({ id }) => id === leader));
    const beforeMiB = memory();
    let peakMiB = beforeMiB;
    const seconds = await timed(() =>
      compact(client, topic, () => (peakMiB = Math.max(peakMiB, memory()))),
    );
    await expectLastValues(client, topic, keyCount);
    rows.push([
      keyCount,
      seconds.toFixed(1),
      ((seconds * 1e6) / keyCount).toFixed(2),
      Math.round(beforeMiB),
      Math.round(peakMiB),
    ]);
  }
  return table(['Keys', 'seconds', 'µs a key', 'MiB before', 'peak MiB'], rows);
}

export async function measureBesideCompaction({ client, scale }: Rig): Promise<string> {
  await client.createTopic('live', { replicas: 3, partitions: 3 });
  await prepare(client, 'beside', 1e6 * scale, 3);
  await run({ program: 'sync', args: [] });
  await writeLatency(client, 'live', () => sleep(BASELINE_MS / 2));
  const before = await writeLatency(client, 'live', () => sleep(BASELINE_MS));
  const during = await writeLatency(client, 'live', () => compact(client, 'beside'));
  const after = await writeLatency(client, 'live', () => sleep(BASELINE_MS));
  await expectLastValues(client, 'beside', 1e6 * scale);
  return table(
    ['Writes', 'median ms', 'p99 ms'],
    [
      ['before', ...before],
      ['while all three nodes compact', ...during],
      ['after', ...after],
    ],
  );
}
