import { cpSync } from 'node:fs';
import test from 'ava';
import { baseOffsetOf } from '../../src/model/batch-header.ts';
import { decodeBatch } from '../../src/model/records.ts';
import { checkStorage } from '../../src/storage/check-storage.ts';
import { openRealFolder, realPorts } from '../support/real-folder.ts';
import { scratchFolder } from '../support/scratch-folder.ts';
import { logName, readAll } from '../support/storage-rig.ts';

const recordsOf = async (log) =>
  (await readAll(log)).flatMap(decodeBatch).map(({ offset, key }) => `${offset} ${String(key)}`);

test('a data folder of format 1 opens, with all that it held', async (t) => {
  const root = scratchFolder(t);
  cpSync(new URL('../../../test/storage/format-1', import.meta.url), root, { recursive: true });
  t.like(await checkStorage(realPorts(root), root), { isHealthy: true, wasCleanStop: false });

  const folder = await openRealFolder(root);
  t.like(folder, { clusterId: 'format-one', election: { epoch: 3, votedFor: 1 } });
  t.is(String(await folder.state.get('greeting')), 'hello');
  t.deepEqual(await recordsOf(folder.metadataLog), ['0 metadata']);
  const log = folder.logs.open(logName());
  t.deepEqual(await recordsOf(log), ['1 b', '2 c', '3 d', '4 e', '5 large', '6 last']);
  t.deepEqual(
    log.epochs.map(({ startOffset }) => startOffset),
    [0, 4, 6],
  );
  t.is(baseOffsetOf(await log.findByTimestamp(1003, 7)), 3);
  await folder.close();
});
