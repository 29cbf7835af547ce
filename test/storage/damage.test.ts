/** The damage tables of docs/storage.md, row by row. */
import test from 'ava';
import { baseOffsetOf, stamp } from '../../src/model/batch-header.ts';
import { fillerBatch } from '../../src/model/filler.ts';
import { encodeBatch } from '../../src/model/records.ts';
import {
  appendBatch,
  appendSynced,
  folderOf,
  logName,
  readAll,
  readUndamaged,
  sameBatches,
  segmentPath,
  StorageRig,
  synced,
} from '../support/storage-rig.ts';

const BLOCK = 4096;
const CHECKPOINT = 'topics/journal/checkpoint';
const journal = (index) => `topics/journal/${index}.journal`;

const scenario = (title, steps) => test(title, (t) => new StorageRig().run((rig) => steps(t, rig)));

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

/** The same, and then a start that ends in a crash. */
async function restarted(rig) {
  const batches = await closed(rig);
  await rig.open();
  rig.crash();
  return batches;
}

/** Twenty batches, of which all but the first skipped the journal. */
async function crashedAfterLarge(rig) {
  const batches = await appendSynced(await rig.openLog(), 20, { bytes: 10_000 });
  rig.crash();
  return batches;
}

const remove = (path) => (rig) => rig.device.remove(path);
const flip = (path, position) => (rig) => rig.device.flipBit(path, position);
const cut = (path, length) => (rig) => rig.device.cut(path, length);
const badSector = (path, position) => (rig) => rig.badSectors.push({ path, position });
const both = (first, second) => (rig, size) => (first(rig, size), second(rig, size));
const removeCopies = (path) => both(remove(path), remove(`${path}.copy`));
const flipIn = (index, at) => (rig, size) => rig.device.flipBit(segmentPath(0), index * size + at);
const spoilHeader = (index) => both(flipIn(index, 10), flipIn(index, 18));

const rangesOf = (log) => log.damage.map(({ baseOffset, endOffset }) => [baseOffset, endOffset]);

const outside = (batches, ranges) =>
  batches.filter((_, offset) => !ranges.some(([from, to]) => offset >= from && offset < to));

// Title, history, harm, then what is left: the end offset, the damaged ranges, and a suspect tail.
// oxfmt-ignore
const rows = [
  ['a bad record before a later commit', crashed, flip(journal(1), 5 * BLOCK + 150), 20, [[18, 19]]],
  ['a bad header before a later commit', crashed, flip(journal(1), 3 * BLOCK + 2), 20, [[16, 17]]],
  ['a bad table before a later commit', crashed, flip(journal(1), 3 * BLOCK + 35), 20, [[16, 17]]],
  ['a bad start of a journal file', crashed, flip(journal(1), 2), 20, []],
  ['a bad end of a full journal file', crashed, flip(journal(0), 15 * BLOCK + 2), 20, []],
  ['a full journal file that is cut', crashed, cut(journal(0), 11 * BLOCK), 20, [[10, 14]]],
  ['a journal file cut between commits', crashed, cut(journal(1), 4 * BLOCK), 17, [], true],
  ['a journal file cut within a commit', crashed, cut(journal(1), 6 * BLOCK + 100), 19, [], true],
  ['an emptied journal file', crashed, cut(journal(1), 0), 14, [], true],
  ['a missing first journal file', crashed, remove(journal(0)), 0, [], true],
  ['a missing last journal file', crashed, remove(journal(1)), 14, [], true],
  ['a lost journal after large batches', crashedAfterLarge, both(remove(journal(0)), remove(journal(1))), 20, [], true],
  ['a lost record of a large batch', crashedAfterLarge, flip(journal(0), 3 * BLOCK + 35), 20, []],
  ['a cut segment after large batches', crashedAfterLarge, (rig, size) => rig.device.cut(segmentPath(0), 18 * size), 20, [[18, 20]]],
  ['a spoilt header among large batches, and no checkpoint', crashedAfterLarge, both(spoilHeader(4), removeCopies(CHECKPOINT)), 20, [[4, 5]], true],
  ['a missing checkpoint', closed, remove(CHECKPOINT), 20, []],
  ['a damaged checkpoint', crashed, flip(CHECKPOINT, 30), 20, []],
  ['the loss of both checkpoints', closed, removeCopies(CHECKPOINT), 20, [], true],
  ['a missing journal folder, and a bad batch', closed, both(remove('topics/journal'), flipIn(4, 200)), 20, [[4, 5]], true],
  ['a missing topics folder', closed, remove('topics'), 0, [], true],
  ['a missing segment', closed, remove(segmentPath(0)), 20, [[0, 10]]],
  ['a cut segment', closed, cut(segmentPath(10), 9000), 20, [[12, 20]]],
  ['a missing partition folder', closed, remove(folderOf()), 20, [[0, 10], [10, 20]]],
  ['the loss of both identities', closed, removeCopies('identity'), 20, []],
  ...Object.entries({ offset: 7, length: 11, 'leader epoch': 15, magic: 16, checksum: 18, 'offset count': 26, record: 200 })
    .map(([field, at]) => [`a flipped bit in a batch's ${field}`, closed, flipIn(4, at), 20, [[4, 5]]]),
  ['two bad headers a few batches apart', closed, both(flipIn(2, 10), flipIn(6, 7)), 20, [[2, 3], [6, 7]]],
  ['two bad batches in a row', closed, both(flipIn(3, 200), flipIn(4, 200)), 20, [[3, 5]]],
  ['two wholly spoilt headers', closed, both(spoilHeader(1), spoilHeader(7)), 20, [[1, 2], [7, 8]]],
  ['a missing first segment, and lost changes', restarted, both(remove(segmentPath(0)), remove(journal(2))), 20, [[0, 10]], true],
  ['a missing first segment, and no checkpoint', closed, both(remove(segmentPath(0)), removeCopies(CHECKPOINT)), 20, [[0, 10]], true],
  ['a bad batch and a lost index', closed, both(flipIn(4, 9), remove(segmentPath(0, 'index'))), 20, [[4, 5]]],
];

for (const [title, prepare, harm, endOffset, ranges, isTailSuspect = false] of rows) {
  scenario(
    `${String(title)} is confined, also after a restart, and can be mended`,
    async (t, rig) => {
      const batches = (await prepare(rig)).slice(0, endOffset);
      harm(rig, batches[0]?.length);
      for (let start = 0; start < 2; start++) {
        const log = await rig.openLog();
        t.true(sameBatches(await readUndamaged(log), outside(batches, ranges)));
        t.deepEqual(
          [log.endOffset, rangesOf(log), log.isTailSuspect],
          [endOffset, ranges, isTailSuspect],
        );
        rig.losePower();
      }

      const log = await rig.openLog();
      await readUndamaged(log);
      batches.push(...(await appendSynced(log, 1)));
      for (const range of log.damage) {
        t.true(await log.patch(range, [batches.slice(range.baseOffset, range.endOffset)]));
      }
      rig.losePower();
      t.true(sameBatches(await readAll(await rig.openLog()), batches));
      t.deepEqual(rig.failures, []);
    },
  );
}

// oxfmt-ignore
const unreadable = [
  ['a segment', closed, badSector(segmentPath(0), 3 * BLOCK), [[4, 6]]],
  ['an index', closed, badSector(segmentPath(0, 'index'), 0), []],
  ['a commit', crashed, badSector(journal(1), 3 * BLOCK), [[16, 17]]],
  ['unused journal space', crashed, badSector(journal(1), 12 * BLOCK), []],
  ['a checkpoint', crashed, badSector(CHECKPOINT, 0), []],
  ['an identity', closed, badSector('identity', 0), []],
];

for (const [title, prepare, harm, ranges] of unreadable) {
  scenario(`a bad sector in ${String(title)} costs only what it held`, async (t, rig) => {
    const batches = await prepare(rig);
    harm(rig);
    const log = await rig.openLog();
    t.deepEqual(await log.read(8, 9, 1), [batches[8]]);
    t.true(sameBatches(await readUndamaged(log), outside(batches, ranges)));
    t.deepEqual([rangesOf(log), log.isTailSuspect], [ranges, false]);
  });
}

/** Batches 10 to 19 end in their segment's eighth block. */
const badLastBlock = badSector(segmentPath(10), 7 * BLOCK);

async function addTornWrite(rig) {
  const whole = await rig.readFile(segmentPath(10));
  await rig.writeFile(segmentPath(10), Buffer.concat([whole, Buffer.alloc(BLOCK, 1)]));
}

// Title, harm, and the offsets that it costs.
// oxfmt-ignore
const unwritable = [
  ['the active segment', badLastBlock, [[19, 20]]],
  ['a segment with a torn write', (rig) => addTornWrite(rig).then(() => badLastBlock(rig)), [[19, 20]]],
  ['an index', badSector(segmentPath(10, 'index'), 0), []],
  ['a time index', badSector(segmentPath(10, 'timeindex'), 0), []],
];

for (const [title, harm, ranges] of unwritable) {
  for (const bytes of [3000, 9000]) {
    scenario(
      `a bad sector at the end of ${String(title)} stops no append of ${bytes} bytes`,
      async (t, rig) => {
        const batches = await closed(rig);
        await harm(rig);
        const before = await rig.openLog();
        before.segmentLimits = { ...before.segmentLimits, bytes: 1_000_000 };
        batches.push(...(await appendSynced(before, 3, { bytes, timestampMs: 2000 })));
        rig.crash();
        await rig.open();
        await rig.folder.close();
        t.deepEqual(rig.failures, []);

        const log = await rig.openLog();
        t.true(sameBatches(await readUndamaged(log), outside(batches, ranges)));
        t.deepEqual(rangesOf(log), ranges);
        for (const range of log.damage) {
          t.true(await log.patch(range, [batches.slice(range.baseOffset, range.endOffset)]));
        }
        t.true(sameBatches(await readAll(log), batches));
      },
    );
  }
}

/** Its second block holds only zeros, which is how a bad sector reads. */
function appendZeros(log) {
  const batch = encodeBatch([
    { key: null, value: Buffer.alloc(5000), headers: [], timestampMs: 1 },
  ]);
  stamp(batch, log.endOffset, 0);
  log.append(batch);
  return batch;
}

async function reopened(rig) {
  await rig.folder.close();
  return rig.openLog();
}

async function cutAfterWriting(rig, log) {
  await appendSynced(log, 2, { bytes: 9000 });
  log.truncate(1);
  return log;
}

for (const [title, prepare] of Object.entries({ restart: reopened, truncation: cutAfterWriting })) {
  scenario(`a bad sector that costs no batch stops no append after a ${title}`, async (t, rig) => {
    const first = await rig.openLog();
    const batches = [appendZeros(first)];
    await synced(first);
    const log = await prepare(rig, first);
    badSector(segmentPath(0), BLOCK)(rig);
    batches.push(appendBatch(log));
    const after = await reopened(rig);
    t.deepEqual(rig.failures, []);
    t.true(sameBatches(await readAll(after), batches));
  });
}

scenario('the scrub restores the epochs file, on which a lost checkpoint rests', async (t, rig) => {
  const batches = await closed(rig);
  rig.device.cut(`${folderOf()}/leader-epoch-checkpoint`, 0);
  await rig.open();
  await rig.scheduler.sleep(3000);
  rig.losePower();
  removeCopies(CHECKPOINT)(rig);
  t.true(sameBatches(await readAll(await rig.openLog()), batches));
});

scenario('a read of damage names the offsets, and reports the log', async (t, rig) => {
  const [{ length }] = await closed(rig);
  flipIn(4, 200)(rig, length);
  const log = await rig.openLog();
  const reported = new Promise((resolve) => (rig.folder.logs.onDamage = resolve));
  const refusal = { code: 'DATA_DAMAGED', message: /Offsets 4 to 4 .*0{20}\.log/ };
  await t.throwsAsync(log.read(4, 20, 1e6), refusal);
  await t.throwsAsync(log.findByTimestamp(2000, 20), refusal);
  t.is(await reported, log);
});

scenario('the scrub finds damage that nobody reads, at its set pace', async (t, rig) => {
  const [{ length }] = await closed(rig);
  const log = await rig.openLog({ 'log.scrub.bytes.per.second': '10000' });
  rig.device.flipBit(segmentPath(10), 8 * length + 200);
  const beganMs = rig.scheduler.nowMs;
  await new Promise((resolve) => (rig.folder.logs.onDamage = resolve));
  t.deepEqual(rangesOf(log), [[18, 19]]);
  t.true(rig.scheduler.nowMs - beganMs > 6000);
});

scenario('a folder removed under a running log is damage, and writes go on', async (t, rig) => {
  const batches = await closed(rig);
  const log = await rig.openLog({ 'log.scrub.interval.ms': '1000' });
  await rig.scheduler.sleep(500);
  rig.device.remove(folderOf());
  await rig.scheduler.sleep(5000);
  const later = await appendSynced(log, 3, { bytes: 10_000 });
  t.deepEqual([rangesOf(log).flat(), rig.failures], [[0, 10, 10, batches.length], []]);
  t.true(sameBatches(await readUndamaged(log), later));
});

scenario('a batch inside a record is not taken for one of the log', async (t, rig) => {
  const log = await rig.openLog();
  const record = (value) => ({ key: null, value, headers: [], timestampMs: 0 });
  const planted = [1, 2].map((offset) => {
    const batch = encodeBatch([record(Buffer.from('planted'))]);
    stamp(batch, offset, 0);
    return batch;
  });
  const carrier = encodeBatch([record(Buffer.concat(planted))]);
  stamp(carrier, 0, 0);
  log.append(carrier);
  const others = await appendSynced(log, 4);
  await rig.folder.close();
  for (const at of [10, 18]) rig.device.flipBit(segmentPath(0), at);
  t.true(sameBatches(await readUndamaged(await rig.openLog()), others));
});

scenario('a patch may be partial, and more compacted than what was lost', async (t, rig) => {
  const batches = await closed(rig);
  rig.device.remove(segmentPath(0));
  const log = await rig.openLog();
  const filler = fillerBatch(5, 8, 0);
  t.true(await log.patch(log.damage[0], [[batches[2]], [filler]]));
  rig.losePower();
  const reopened = await rig.openLog();
  t.deepEqual(rangesOf(reopened).flat(), [0, 2, 3, 5, 8, 10]);
  t.true(sameBatches(await readUndamaged(reopened), [batches[2], filler, ...batches.slice(10)]));
});

scenario('a patch with a bad checksum, epoch or offset is refused', async (t, rig) => {
  const batches = await closed(rig);
  rig.device.remove(segmentPath(0));
  const log = await rig.openLog();
  const flipped = Buffer.from(batches[0]).fill(1, 200, 201);
  for (const offered of [
    [flipped],
    [fillerBatch(0, 10, 7)],
    [batches[10]],
    [batches[1], batches[0]],
  ]) {
    await t.throwsAsync(log.patch(log.damage[0], [offered]), { code: 'DATA_DAMAGED' });
  }
  t.deepEqual(rangesOf(log), [[0, 10]]);
});

scenario('a truncation within damage keeps what lies before it', async (t, rig) => {
  const batches = await closed(rig);
  rig.device.cut(segmentPath(10), 9000);
  const log = await rig.openLog();
  log.truncate(15);
  t.deepEqual(rangesOf(log), [[12, 15]]);
  const later = await appendSynced(log, 1, { epoch: 1 });
  rig.losePower();
  const reopened = await rig.openLog();
  t.true(sameBatches(await readUndamaged(reopened), [...batches.slice(0, 12), ...later]));
  t.deepEqual(rangesOf(reopened), [[12, 15]]);
});

scenario('a good file that is put back is used again', async (t, rig) => {
  const batches = await closed(rig);
  const good = await rig.readFile(segmentPath(0));
  rig.device.flipBit(segmentPath(0), 200);
  await readUndamaged(await rig.openLog());
  await rig.folder.close();
  await rig.writeFile(segmentPath(0), good);
  t.true(sameBatches(await readAll(await rig.openLog()), batches));
});

scenario(
  'a lost commit stops no other partition, and revives nothing truncated',
  async (t, rig) => {
    await closed(rig);
    const { logs } = await rig.open();
    const [truncated, busy, quiet] = [0, 1, 2].map((index) => logs.open(logName(index)));
    const commit = (...some) => Promise.all(some.map((log) => (appendBatch(log), synced(log))));
    await commit(busy, quiet);
    truncated.truncate(5);
    for (let count = 0; count < 3; count++) await commit(busy);
    rig.crash();
    rig.device.flipBit(journal(2), 3 * BLOCK + 2);

    const reopened = (await rig.open()).logs;
    const outcome = (index) => {
      const log = reopened.open(logName(index));
      return [log.endOffset, rangesOf(log), log.isTailSuspect];
    };
    t.deepEqual([0, 1, 2, 3].map(outcome), [
      [5, [], true],
      [4, [[2, 3]], false],
      [1, [], true],
      [0, [], true],
    ]);
  },
);

scenario('after a lost commit, a batch of another epoch is not joined on', async (t, rig) => {
  const log = await rig.openLog();
  await appendSynced(log, 3);
  log.truncate(2);
  await appendSynced(log, 1, { epoch: 1 });
  await appendSynced(log, 1, { epoch: 2 });
  rig.crash();
  rig.device.flipBit(journal(0), 4 * BLOCK + 2);
  const reopened = await rig.openLog();
  t.deepEqual((await readAll(reopened)).map(baseOffsetOf), [0, 1, 2]);
  t.like(reopened, { isTailSuspect: true, epochs: [{ epoch: 0, startOffset: 0 }] });
});

scenario('doubt outlasts a clean stop, until it is cleared', async (t, rig) => {
  const restart = async () => (await rig.folder.close(), (await rig.open()).logs);
  t.false((await rig.open()).logs.isInDoubt);
  rig.crash();
  await rig.open();
  t.true((await restart()).isInDoubt);
  rig.crash();
  removeCopies(CHECKPOINT)(rig);
  await rig.open();
  const logs = await restart();
  t.true(logs.open(logName(1)).isTailSuspect);
  logs.trustUnopened();
  t.false(logs.open(logName(2)).isTailSuspect);
  t.true((await restart()).isInDoubt);
  rig.folder.logs.open(logName(1)).setTailSuspect(false);
  t.false((await restart()).isInDoubt);
});
