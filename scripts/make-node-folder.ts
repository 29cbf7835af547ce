/** Writes test/server/format-1 anew: the data folder of a node that has used every kind of record. */
import { cpSync, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { Client } from '../src/client/index.ts';
import { silentLogger } from '../src/platform/silent-logger.ts';
import { startNode } from '../src/server/index.ts';

const TARGET = new URL('../../test/server/format-1', import.meta.url);
const root = mkdtempSync(join(tmpdir(), 'keelson-format-'));

let onCompacted!: () => void;
const compacted = new Promise<void>((resolve) => (onCompacted = resolve));
const node = await startNode({
  settings: {
    'log.dirs': root,
    listeners: 'GRPC://:0,PEER://:0,PLAINTEXT://:0,HTTP://:0',
    'journal.file.bytes': 16_384,
    'log.retention.ms': -1,
    'log.cleaner.backoff.ms': 100,
    'offsets.topic.num.partitions': 1,
    'transaction.state.log.num.partitions': 1,
  },
  logger: { ...silentLogger, info: (event) => event === 'cleaner.compacted' && onCompacted() },
});
const client = new Client({ bootstrap: node.grpc });

await client.createTopic('deleted');
await client.deleteTopic('deleted');
await client.createTopic('table', {
  settings: { 'cleanup.policy': 'compact', 'max.compaction.lag.ms': 500 },
});
for (const value of ['old', 'new']) await client.append('table', 0, [{ key: 'k', value }]);
await client.createTopic('orders', { settings: { 'retention.ms': -1 } });
await client.append('orders', 0, [{ value: 'trimmed' }, { value: 'plain' }]);
await client.trimTopic('orders', { before: 1 });

const consumer = client.consumer({ group: 'billing', topics: ['orders'], autoCommit: false });
await consumer.poll();
const producer = await client.producer('orders', { transactionalId: 'job' });
await producer.transaction((transaction) => transaction.send({ value: 'committed' }), { consumer });
await consumer.close();
await producer
  .transaction(async (transaction) => {
    await transaction.send({ value: 'aborted' });
    await transaction.flush();
    throw new Error('On purpose.');
  })
  .catch(() => {});
await new Promise<void>((written) => {
  producer
    .transaction(async (transaction) => {
      await transaction.send({ value: 'open' });
      await transaction.flush();
      written();
      await node.stopped;
    })
    .catch(() => {});
});

await compacted;
await client.close();
await node.stop();
rmSync(TARGET, { recursive: true, force: true });
// LevelDB's own diary names paths of the machine that wrote it.
cpSync(root, TARGET, { recursive: true, filter: (path) => !basename(path).startsWith('LOG') });
rmSync(root, { recursive: true });
