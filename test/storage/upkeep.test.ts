/** What retention and the cleaner ask of a log, large batches, and a disk that fills. */
import test from 'ava';
import { fillerBatch } from '../../src/model/filler.ts';
import { diskError } from '../../src/verify/simulator/simulated-file-tree.ts';
import {
  appendBatch,
  appendSynced,
  folderOf,
  logName,
  readAll,
  sameBatches,
  StorageRig,
  synced,
} from '../support/storage-rig.ts';

const scenario = (title, steps) => test(title, (t) => new StorageRig().run((rig) => steps(t, rig)));

const edgesOf = (log) =>
  log.segments.map((each) => [each.baseOffset, each.endOffset, each.isSealed]);

const logFiles = (rig) =>
  rig.device.files().filter(({ path }) => /\.(log|swap|scratch)$/.test(path));

const storedBytes = (rig) => logFiles(rig).reduce((sum, { bytes }) => sum + bytes, 0);

/** Offsets 0 to 9 and 10 to 19 in sealed segments, and 20 to 24 in the last. All are in the cache. */
async function threeSegments(rig) {
  const log = await rig.openLog({ 'log.segment.bytes': '32000', 'log.cache.bytes': '1000000' });
  const batches = await appendSynced(log, 25, { bytes: 3000 });
  await rig.scheduler.sleep(500);
  return { log, batches };
}

const FIRST_TWO = { baseOffset: 0, endOffset: 20 };

scenario('a log knows its size and segments before they are written', async (t, rig) => {
  const { log, batches } = await threeSegments(rig);
  batches.push(appendBatch(log, { timestampMs: 2 ** 50 }));
  t.deepEqual(edgesOf(log), [
    [0, 10, true],
    [10, 20, true],
    [20, 26, false],
  ]);
  t.is(log.bytes, Buffer.concat(batches).length);
  t.like(log.segments, [
    { maxTimestampMs: 1000 },
    { maxTimestampMs: 1000 },
    { maxTimestampMs: 2 ** 50 },
  ]);
  t.true(log.segments.every(({ writtenMs }) => writtenMs <= rig.clock.now()));
});

scenario('a quiet log is sealed when asked, or by age', async (t, rig) => {
  const log = await rig.openLog({ 'log.roll.ms': '5000' });
  appendBatch(log);
  log.roll();
  await rig.scheduler.sleep(500);
  appendBatch(log);
  await rig.scheduler.sleep(4000);
  t.deepEqual(edgesOf(log), [
    [0, 1, true],
    [1, 2, false],
  ]);
  await rig.scheduler.sleep(2500);
  t.deepEqual(edgesOf(log), [
    [0, 1, true],
    [1, 2, true],
  ]);
});

scenario('a trim to the very end frees every segment at once', async (t, rig) => {
  const { log } = await threeSegments(rig);
  log.trim(25);
  await rig.scheduler.sleep(500);
  t.deepEqual([log.bytes, logFiles(rig)], [0, []]);
  const later = await appendSynced(log, 1);
  rig.losePower();
  t.true(sameBatches(await readAll(await rig.openLog()), later));
});

scenario(
  'a rewrite replaces files and cached batches, and keeps the write time',
  async (t, rig) => {
    const { log, batches } = await threeSegments(rig);
    const { writtenMs } = log.segments[1];
    const kept = [fillerBatch(0, 19, 0), batches[19]];
    t.true(await log.rewrite(FIRST_TWO, [kept]));
    t.true(sameBatches(await readAll(log), [...kept, ...batches.slice(20)]));
    t.like(log.segments[0], { ...FIRST_TWO, writtenMs, bytes: Buffer.concat(kept).length });
    t.deepEqual(await log.findByTimestamp(0, 25), batches[19]);
    t.deepEqual(
      logFiles(rig).map(({ path }) => path.slice(-6)),
      ['00.log', '20.log'],
    );
  },
);

test('a rewrite may lose power at any step, and leaves no file behind', async (t) => {
  const outcomes = new Set();
  for (let step = 1, isDone = false; !isDone; step++) {
    await new StorageRig({}, step).run(async (rig) => {
      const { log, batches } = await threeSegments(rig);
      const filler = fillerBatch(0, 20, 0);
      let operations = 0;
      isDone = await new Promise((resolve) => {
        rig.beforeOperation = () => ++operations === step && resolve(false);
        void log.rewrite(FIRST_TWO, [[filler]]).then(resolve);
      });
      rig.losePower();
      const found = await readAll(await rig.openLog());
      const isNew = sameBatches(found, [filler, ...batches.slice(20)]);
      t.true(isNew || (!isDone && sameBatches(found, batches)));
      outcomes.add(isNew);
      await rig.scheduler.sleep(2000);
      t.is(storedBytes(rig), Buffer.concat(found).length);
    });
  }
  t.is(outcomes.size, 2);
});

const takings = {
  truncation: (log) => log.truncate(15),
  trim: (log) => log.trim(10),
  reset: (log) => log.reset(0, []),
  deletion: (log, rig) => rig.folder.logs.delete(log),
};

for (const [title, take] of Object.entries(takings)) {
  scenario(`a rewrite that a ${title} overtakes is dropped`, async (t, rig) => {
    const { log } = await threeSegments(rig);
    function* stream() {
      yield [fillerBatch(0, 5, 0)];
      take(log, rig);
    }
    t.false(await log.rewrite(FIRST_TWO, stream()));
    t.true(logFiles(rig).every(({ path }) => path.endsWith('.log')));
    t.deepEqual(rig.failures, []);
  });
}

scenario('a scratch file holds what it is given, until a restart', async (t, rig) => {
  const file = await (await rig.open()).logs.scratchFile();
  await file.write(3, [Buffer.from('keys')]);
  t.is(String(await file.read(3, 10)), 'keys');
  rig.crash();
  await rig.open();
  t.deepEqual(logFiles(rig), []);
});

scenario('large batches are written once, in order with small ones', async (t, rig) => {
  const log = await rig.openLog({ 'journal.file.bytes': '1000000' });
  const batches = await appendSynced(log, 1);
  for (let round = 0; round < 10; round++) {
    batches.push(...[100, 200_000, 100].map((bytes) => appendBatch(log, { bytes })));
    await synced(log);
  }
  t.true(rig.device.contentOf('topics/journal/0.journal').length < 200_000);
  rig.losePower();
  t.true(sameBatches(await readAll(await rig.openLog()), batches));
});

scenario('a slow large batch holds up no other log', async (t, rig) => {
  const slow = await rig.openLog();
  await appendSynced(slow, 1);
  rig.beforeOperation = (_, path) => path?.startsWith(folderOf()) && new Promise(() => {});
  appendBatch(slow, { bytes: 10_000 });
  await appendSynced(rig.folder.logs.open(logName(1)), 5);
  t.is(slow.syncedOffset, 1);
});

scenario('a checkpoint of many logs writes about as much as has changed', async (t, rig) => {
  const { logs } = await rig.open({ 'log.scrub.bytes.per.second': '0' });
  for (let partition = 0; partition < 100; partition++) appendBatch(logs.open(logName(partition)));
  for (let round = 0; round < 5; round++) {
    await appendSynced(logs.open(logName()), 1);
    await rig.scheduler.sleep(35_000);
  }
  logs.delete(logs.open(logName(7)));
  await rig.folder.close();
  t.true(rig.device.contentOf('topics/journal/checkpoint').length < 1000);
  rig.device.flipBit('topics/journal/base-1', 5000);
  const ends = Array.from((await rig.open()).logs.all(), (log) => log.endOffset);
  t.deepEqual(ends, [6, ...Array.from({ length: 98 }, () => 1)]);
});

const RESERVE = { 'log.dirs.min.free.bytes': '600000', 'log.segment.bytes': '100000' };

for (const bytes of [3000, 30_000]) {
  scenario(
    `a disk that batches of ${bytes} bytes fill says so in time, and recovers`,
    async (t, rig) => {
      rig.device.fill(2_000_000);
      const before = await rig.openLog(RESERVE);
      const batches = [];
      while (!rig.folder.logs.isFull) batches.push(...(await appendSynced(before, 1, { bytes })));
      t.true(before.bytes > 700_000);
      await appendSynced(rig.folder.metadataLog, 3);
      await rig.scheduler.sleep(60_000);
      rig.device.fill(200_000);
      rig.losePower();

      const log = await rig.openLog(RESERVE);
      t.true(rig.folder.logs.isFull);
      t.true(sameBatches(await readAll(log), batches));
      const [first] = log.segments;
      await t.throwsAsync(log.rewrite(first, [batches.slice(0, first.endOffset)]), {
        code: 'DISK_FULL',
      });
      log.trim(log.endOffset);
      await rig.scheduler.sleep(2000);
      t.deepEqual([rig.folder.logs.isFull, rig.failures], [false, []]);
    },
  );
}

const bytesOf = (batches) => Buffer.concat(batches).length;

scenario(
  'a large batch takes one call for its segment, and one for the journal',
  async (t, rig) => {
    const log = await rig.openLog();
    await appendSynced(log, 3, { bytes: 9000 });
    const calls = [];
    rig.beforeOperation = (operation, path) => void calls.push([operation, path.split('.').at(-1)]);
    await appendSynced(log, 1, { bytes: 9000 });
    t.deepEqual(calls, [
      ['write', 'log'],
      ['write', 'journal'],
    ]);
  },
);

for (const [event, happen] of Object.entries({
  'a checkpoint': (rig) => rig.scheduler.sleep(31_000),
  'a clean stop': (rig) => rig.folder.close(),
  'a start after power loss': (rig) => (rig.losePower(), rig.openLog()),
})) {
  scenario(`the zeros after large batches are gone after ${event}`, async (t, rig) => {
    const log = await rig.openLog({ 'log.segment.bytes': '32000' });
    const batches = await appendSynced(log, 8, { bytes: 9000 });
    t.true(storedBytes(rig) > bytesOf(batches));
    await happen(rig);
    const stored = logFiles(rig).map(({ path }) => rig.device.contentOf(path));
    t.true(Buffer.concat(stored).equals(Buffer.concat(batches)));
  });
}

for (const [threads, directCount] of [
  [4, 12],
  [16, 60],
  [128, 60],
]) {
  test(`with ${threads} threads, large batches for over ${directCount} logs at once share syncs`, (t) =>
    new StorageRig({ 'journal.file.bytes': '33554432' }).run(async (rig) => {
      rig.device.threads = threads;
      const { logs } = await rig.open();
      const all = Array.from({ length: directCount + 4 }, (_, partition) =>
        logs.open(logName(partition)),
      );
      const appendToAll = (bytes) => Promise.all(all.map((log) => appendSynced(log, 1, { bytes })));
      await appendToAll(10);
      await appendToAll(140_000);
      await appendToAll(140_000);
      t.is(rig.events.filter((event) => event === 'log.written-directly').length, 2 * directCount);
    }));
}

scenario('a read that fails once costs a large batch none of those before it', async (t, rig) => {
  const log = await rig.openLog();
  const batches = await appendSynced(log, 3, { bytes: 9000 });
  await rig.scheduler.sleep(31_000);
  rig.beforeOperation = (operation, path) => {
    if (operation === 'read') throw diskError('EIO', path);
  };
  batches.push(...(await appendSynced(log, 1, { bytes: 9000 })));
  rig.beforeOperation = () => {};
  rig.losePower();
  t.true(sameBatches(await readAll(await rig.openLog()), batches));
});

scenario('a segment that is cut and grows during its rewrite survives a crash', async (t, rig) => {
  const { log, batches } = await threeSegments(rig);
  const kept = batches.slice(0, 15);
  rig.beforeOperation = (operation, path) => {
    if (operation !== 'rename' || !path.endsWith('.scratch')) return;
    log.truncate(15);
    kept.push(appendBatch(log, { epoch: 1 }));
  };
  t.true(await log.rewrite({ baseOffset: 10, endOffset: 20 }, [batches.slice(10, 20)]));
  await new Promise((resolve) => {
    rig.beforeOperation = (operation, path) =>
      operation === 'write' && path.endsWith('.journal') && new Promise(resolve);
    appendBatch(log, { bytes: 9000, epoch: 1 });
  });
  rig.beforeOperation = () => {};
  rig.crash();
  t.true(sameBatches(await readAll(await rig.openLog()), kept));
});
