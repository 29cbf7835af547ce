/** Writes test/storage/format-1 anew: a small data folder, as a crash would leave it. */
import { cpSync, existsSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { stamp } from '../src/model/batch-header.ts';
import { unwrap } from '../src/model/errors.ts';
import { fillerBatch } from '../src/model/filler.ts';
import type { Log } from '../src/model/log.ts';
import { encodeBatch } from '../src/model/records.ts';
import { parseNodeSettings } from '../src/model/settings.ts';
import { openLevelStateStore } from '../src/platform/level-state-store.ts';
import { nodeClock } from '../src/platform/node-clock.ts';
import { nodeDisk } from '../src/platform/node-disk.ts';
import { nodeRandom } from '../src/platform/node-random.ts';
import { silentLogger } from '../src/platform/silent-logger.ts';
import { DataFolder } from '../src/storage/data-folder.ts';

const TARGET = new URL('../../test/storage/format-1', import.meta.url);
const ORDERS = { topicId: 'dG9waWMtaWQtMTIzNDU2Nw', topic: 'orders', partition: 0 };
const root = mkdtempSync(join(tmpdir(), 'keelson-format-'));

function open(): Promise<DataFolder> {
  const ports = {
    clock: nodeClock,
    random: nodeRandom,
    disk: nodeDisk(root),
    logger: silentLogger,
    openStateStore: () => openLevelStateStore(join(root, 'state')),
  };
  const texts = { 'journal.file.bytes': '32768', 'log.roll.ms': String(Number.MAX_SAFE_INTEGER) };
  return DataFolder.open(ports, unwrap(parseNodeSettings(texts)), console.error);
}

/** The record's key is its name, and its timestamp follows its offset. */
async function append(log: Log, name: string, epoch: number, valueBytes: number): Promise<void> {
  const value = Buffer.alloc(valueBytes, name);
  const timestampMs = 1000 + log.endOffset;
  const batch = encodeBatch([{ key: Buffer.from(name), value, headers: [], timestampMs }]);
  stamp(batch, log.endOffset, epoch);
  log.append(batch);
  await new Promise<void>((resolve) => (log.onSynced = resolve));
}

const first = await open();
await first.setClusterId('format-one');
await first.saveElection({ epoch: 3, votedFor: 1 });
await first.state.write([['greeting', Buffer.from('hello')]]);
await append(first.metadataLog, 'metadata', 3, 10);
const early = first.logs.open(ORDERS);
for (const name of ['a', 'b', 'c', 'd']) await append(early, name, 0, 3000);
early.roll();
await append(early, 'e', 1, 10);
// Checkpoints that keep repeating an idle log move it to a base file.
const busy = first.logs.open({ ...ORDERS, partition: 1 });
while (!existsSync(join(root, 'topics/journal/base-1'))) await append(busy, 'busy', 0, 3000);
first.logs.delete(busy);
await first.close();

const second = await open();
const log = second.logs.open(ORDERS);
await log.rewrite(log.segments[0]!, [[fillerBatch(0, 1, 0)], await log.read(1, 4, Infinity)]);
await append(log, 'large', 1, 5000);
await append(log, 'truncated', 1, 10);
log.truncate(6);
await append(log, 'last', 2, 10);

rmSync(TARGET, { recursive: true, force: true });
// LevelDB's own diary names paths of the machine that wrote it.
cpSync(root, TARGET, { recursive: true, filter: (path) => !basename(path).startsWith('LOG') });
await second.close();
rmSync(root, { recursive: true });
