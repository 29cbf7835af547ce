/** What a crash leaves behind. Damage beyond that is in damage.test.ts. */
import test from 'ava';
import {
  appendBatch,
  appendSynced,
  folderOf,
  logName,
  readAll,
  sameBatches,
  segmentPath,
  StorageRig,
  synced,
} from '../support/storage-rig.ts';

const BLOCK = 4096;
const CHECKPOINT = 'topics/journal/checkpoint';
const journal = (index) => `topics/journal/${index}.journal`;

/** Twenty commits of one block each: 14 in the first journal file, after its header, and 6 in the next. */
async function crashed(rig) {
  const batches = await appendSynced(await rig.openLog(), 20);
  rig.crash();
  return batches;
}

/** Twenty batches of about 3 KiB, ten to a segment. */
async function closed(rig) {
  const log = await rig.openLog({ 'log.segment.bytes': '32000' });
  const batches = await appendSynced(log, 20, { bytes: 3000 });
  await rig.folder.close();
  return batches;
}

const remove = (path) => (rig) => rig.disk.remove(path);
const flip = (path, position) => (rig) => rig.flipBit(path, position);
const cut = (path, length) => (rig) => rig.cutFile(path, length);
const addJunk = (path) => async (rig) =>
  rig.writeFile(path, Buffer.concat([await rig.readFile(path), Buffer.alloc(500, 'junk')]));

// oxfmt-ignore
const survivable = [
  ['an intact journal is replayed', crashed, async () => {}, 20],
  ['a last commit with a bad header is cut', crashed, flip(journal(1), 6 * BLOCK + 2), 19],
  ['a last commit with a bad table is cut', crashed, flip(journal(1), 6 * BLOCK + 35), 19],
  ['a last commit with a bad leader epoch is cut', crashed, flip(journal(1), 6 * BLOCK + 61 + 15), 19],
  ['a last commit with a bad record is cut', crashed, flip(journal(1), 6 * BLOCK + 150), 19],
  ['the journal of a clean stop is not needed', closed, remove(journal(1)), 20],
  ['bytes past the checkpoint are cut from a segment', closed, addJunk(segmentPath(10)), 20],
];

for (const [title, prepare, harm, kept] of survivable) {
  test(title, (t) =>
    new StorageRig().run(async (rig) => {
      const batches = (await prepare(rig)).slice(0, kept);
      await harm(rig);
      const log = await rig.openLog();
      t.is(log.syncedOffset, kept);
      rig.losePower();
      await (await rig.open()).close();
      const names = (await rig.disk.list(folderOf())).filter((name) => name.endsWith('.log'));
      const files = await Promise.all(names.map((name) => rig.readFile(`${folderOf()}/${name}`)));
      t.true(Buffer.concat(files).equals(Buffer.concat(batches)), 'it reaches its segments');
      t.true(sameBatches(await readAll(await rig.openLog()), batches));
    }),
  );
}

const badIndexes = {
  'a missing index': remove(segmentPath(0, 'index')),
  'a damaged index': flip(segmentPath(0, 'index'), 6),
  'a cut time index': cut(segmentPath(0, 'timeindex'), 5),
};

for (const [title, harm] of Object.entries(badIndexes)) {
  test(`${title} is rebuilt when it is needed`, (t) =>
    new StorageRig().run(async (rig) => {
      const batches = await closed(rig);
      const readIndexes = () =>
        Promise.all(['index', 'timeindex'].map((kind) => rig.readFile(segmentPath(0, kind))));
      const intact = await readIndexes();
      await harm(rig);
      const log = await rig.openLog();
      t.deepEqual(await log.findByTimestamp(1000, 20), batches[0]);
      t.deepEqual(await log.read(7, 8, 1), [batches[7]]);
      await rig.folder.close();
      t.deepEqual(await readIndexes(), intact);
    }));
}

test('replay does not revive what was truncated', (t) =>
  new StorageRig().run(async (rig) => {
    const batches = await closed(rig);
    const log = await rig.openLog();
    await appendSynced(log, 3);
    log.truncate(5);
    const after = await appendSynced(log, 1, { epoch: 1 });
    rig.losePower();
    t.true(sameBatches(await readAll(await rig.openLog()), [...batches.slice(0, 5), ...after]));
    t.false((await rig.disk.list(folderOf())).some((name) => name.includes('10.')));
  }));

test('replay does not revive a deleted log, or harm the one that took its name', (t) =>
  new StorageRig().run(async (rig) => {
    await closed(rig);
    const { logs } = await rig.open();
    await appendSynced(logs.open(logName(1)), 1);
    logs.delete(logs.open(logName(1)));
    logs.delete(logs.open(logName()));
    const batches = await appendSynced(logs.open(logName()), 1);
    rig.losePower();
    const [log, ...others] = (await rig.open()).logs.all();
    t.true(sameBatches(await readAll(log), batches));
    t.deepEqual(others, []);
    await rig.folder.close();
    t.deepEqual(await rig.disk.list('topics'), ['journal', folderOf().split('/')[1]]);
  }));

test('a segment is not cut on the word of a commit that only the page cache has', async (t) => {
  const ends = new Set();
  for (let seed = 1; seed <= 24; seed++) {
    await new StorageRig({}, seed).run(async (rig) => {
      await closed(rig);
      (await rig.openLog()).truncate(5);
      await rig.scheduler.sleep(seed / 16);
      rig.crash();
      await new Promise((resolve) => {
        rig.beforeOperation = (_, path) => path === `${CHECKPOINT}.new` && resolve();
        void rig.open();
      });
      rig.losePower();
      ends.add((await readAll(await rig.openLog())).length);
    });
  }
  t.deepEqual(ends, new Set([20, 5]));
});

test('stray files are left alone', (t) =>
  new StorageRig().run(async (rig) => {
    await closed(rig);
    await rig.disk.makeDirectory(folderOf(9));
    const strays = ['notes', 'topics/journal/x', `${folderOf()}/0.log`, `${folderOf(9)}/a.log`];
    for (const path of strays) await rig.writeFile(path, Buffer.from('mine'));
    await appendSynced(await rig.openLog(), 1);
    rig.crash();
    await (await rig.open()).close();
    for (const path of strays) t.is(String(await rig.readFile(path)), 'mine');
  }));

test('recovery reads the journal, not the segments', (t) =>
  new StorageRig().run(async (rig) => {
    await closed(rig);
    const log = await rig.openLog();
    appendBatch(log);
    await synced(log);
    rig.losePower();
    const reads = [];
    rig.beforeOperation = (operation, path) => operation === 'read' && reads.push(path);
    t.is((await rig.openLog()).endOffset, 21);
    t.false(reads.some((path) => path.startsWith(folderOf())));
  }));

test('replay says where it ended, even at a commit whose header is damaged', (t) =>
  new StorageRig().run(async (rig) => {
    await crashed(rig);
    await rig.flipBit(journal(1), 6 * BLOCK);
    t.is((await rig.openLog()).endOffset, 19);
    t.like(rig.lastFields.get('journal.replay-ended'), { path: journal(1), position: 6 * BLOCK });
  }));

test('recovery writes no folder for logs that only gained a few batches', (t) =>
  new StorageRig({ 'journal.file.bytes': '1000000' }).run(async (rig) => {
    const { logs } = await rig.open();
    const opened = Array.from({ length: 100 }, (_, partition) => logs.open(logName(partition)));
    const batches = opened.map((log) => appendBatch(log));
    await Promise.all(opened.map(synced));
    for (let start = 0; start < 2; start++) {
      rig.losePower();
      const recovered = [...(await rig.open()).logs.all()];
      t.deepEqual(await rig.disk.list('topics'), ['journal']);
      t.true(recovered.every((log) => log.syncedOffset === 1));
      t.true(
        sameBatches((await Promise.all(recovered.map((log) => readAll(log)))).flat(), batches),
      );
    }
    await rig.scheduler.sleep(40_000);
    t.is((await rig.disk.list('topics')).length, 101);
  }));

test('a quiet second makes the last commit’s damage known for what it is', (t) =>
  new StorageRig().run(async (rig) => {
    await appendSynced(await rig.openLog(), 3);
    await rig.scheduler.sleep(1100);
    rig.crash();
    await rig.flipBit(journal(0), 3 * BLOCK + 150);
    t.like(await rig.openLog(), { endOffset: 3, damage: [{ baseOffset: 2, endOffset: 3 }] });
  }));
