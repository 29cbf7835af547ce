import { readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { checkStorage } from '../../src/storage/check-storage.ts';
import { openRealFolder, realPorts } from '../support/real-folder.ts';
import { scratchFolder } from '../support/scratch-folder.ts';
import { appendSynced, logName, segmentPath, StorageRig } from '../support/storage-rig.ts';

const scenario = (title, steps) => test(title, (t) => new StorageRig().run((rig) => steps(t, rig)));

const contents = (rig) => rig.device.files().map(({ path }) => [path, rig.device.contentOf(path)]);

scenario('a folder is healthy after a crash, with what its journal holds', async (t, rig) => {
  const log = await rig.openLog();
  await appendSynced(log, 3, { bytes: 10_000 });
  log.truncate(2);
  await appendSynced(log, 5, { epoch: 1 });
  rig.losePower();
  const report = await rig.check();
  t.like(report, { isHealthy: true, nodeId: 1, wasCleanStop: false });
  t.like(report.logs, [{ ...logName(), startOffset: 0, endOffset: 7 }]);
});

scenario('damage is reported by partition and offsets, and nothing changes', async (t, rig) => {
  const log = await rig.openLog({ 'log.segment.bytes': '32000' });
  const [{ length }] = await appendSynced(log, 30, { bytes: 3000 });
  await rig.folder.close();
  t.like(await rig.check(), { isHealthy: true, wasCleanStop: true });

  rig.device.flipBit(segmentPath(0), 4 * length + 200);
  rig.device.flipBit(segmentPath(10, 'index'), 3);
  rig.device.cut(segmentPath(20), 7 * length + 1);
  rig.device.remove('election.copy');
  const before = contents(rig);
  const { isHealthy, logs, files } = await rig.check();
  t.false(isHealthy);
  t.deepEqual(logs[0].damage, [
    { baseOffset: 4, endOffset: 5 },
    { baseOffset: 27, endOffset: 30 },
  ]);
  t.deepEqual(
    files.map(({ path }) => path),
    ['election.copy', segmentPath(10)],
  );
  t.deepEqual(contents(rig), before);
});

scenario('a damaged journal is reported, with the tails that it leaves suspect', async (t, rig) => {
  await appendSynced(await rig.openLog(), 5);
  rig.crash();
  rig.device.cut('topics/journal/0.journal', 3 * 4096);
  const { logs, files } = await rig.check();
  t.like(logs, [{ endOffset: 2, isTailSuspect: true }]);
  t.like(files, [{ path: 'topics/journal/0.journal' }]);
});

test('a folder in use, or of something else, is refused', async (t) => {
  const root = scratchFolder(t);
  const refusal = (message) => ({ code: 'DATA_FOLDER_UNUSABLE', message });
  await t.throwsAsync(checkStorage(realPorts(root), root), refusal(/is not a Keelson data folder/));
  t.deepEqual(readdirSync(root), []);
  const folder = await openRealFolder(root);
  await t.throwsAsync(checkStorage(realPorts(root), root), refusal(/is locked/));
  await folder.close();
});

const stateDamage = {
  'a garbled list of files': [
    /^MANIFEST/,
    (path) => writeFileSync(path, readFileSync(path).fill(7, 8)),
  ],
  'no list of files': [/^MANIFEST/, rmSync],
  'a missing table': [/\.ldb$/, rmSync],
  'a cut table': [/\.ldb$/, (path) => writeFileSync(path, readFileSync(path).subarray(0, 20))],
};

for (const [title, [pattern, harm]] of Object.entries(stateDamage)) {
  test(`a state store with ${title} is reported, and then started afresh`, async (t) => {
    const root = scratchFolder(t);
    const first = await openRealFolder(root);
    await first.state.write([['key', Buffer.from('value')]]);
    await appendSynced(first.logs.open(logName()), 1);
    await first.close();
    t.true((await checkStorage(realPorts(root), root)).isHealthy);
    const state = join(root, 'state');
    harm(
      join(
        state,
        readdirSync(state).find((name) => pattern.test(name)),
      ),
    );

    t.like((await checkStorage(realPorts(root), root)).files, [{ path: 'state' }]);
    const second = await openRealFolder(root);
    t.deepEqual(
      [await second.state.get('key'), second.logs.open(logName()).endOffset],
      [undefined, 1],
    );
    await second.close();
  });
}
