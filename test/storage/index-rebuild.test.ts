import test from 'ava';
import { baseOffsetOf } from '../../src/model/batch-header.ts';
import { appendSynced, segmentPath, StorageRig } from '../support/storage-rig.ts';

/** Offsets 0 to 49 have the timestamps 1000 to 1049, and a crash takes their entries. 50 to 99 are older. */
async function leaveIndexGap(rig) {
  const log = await rig.openLog();
  for (let at = 0; at < 50; at++) {
    await appendSynced(log, 1, { bytes: 3000, timestampMs: 1000 + at });
  }
  await rig.scheduler.sleep(31_000);
  rig.crash();
  await appendSynced(await rig.openLog(), 50, { bytes: 3000, timestampMs: 5 });
  await rig.folder.close();
}

const mishaps = {
  'nothing more': () => {},
  'the loss of the offset index': (rig) => rig.disk.remove(segmentPath(0, 'index')),
  'the loss of the time index': (rig) => rig.disk.remove(segmentPath(0, 'timeindex')),
  async 'a truncation and another crash'(rig) {
    const log = await rig.openLog();
    log.truncate(80);
    await appendSynced(log, 1, { bytes: 70_000, timestampMs: 5, epoch: 1 });
    await rig.scheduler.sleep(1000);
    rig.crash();
    await (await rig.open()).close();
  },
};

for (const [title, mishap] of Object.entries(mishaps)) {
  test(`lookups by time are right after a gap in the indexes and ${title}`, (t) =>
    new StorageRig().run(async (rig) => {
      await leaveIndexGap(rig);
      await mishap(rig);
      const log = await rig.openLog();
      t.is(baseOffsetOf(await log.findByTimestamp(1010, 80)), 10);
      t.is(baseOffsetOf(await log.findLatestTimestamp(80)), 49);
    }));
}

test('a crash leaves large batches indexed, but for the last few megabytes', async (t) => {
  const rig = new StorageRig({ 'journal.file.bytes': String(32 << 20) });
  await rig.run(async () => {
    await appendSynced(await rig.openLog(), 20, { bytes: 1 << 20 });
    rig.losePower();
    await rig.openLog();
    const index = await rig.readFile(segmentPath(0, 'index'));
    t.true(index.readInt32BE(index.length - 4) > 11 << 20);
  });
});
