import test from 'ava';
import { dispose } from '../../src/model/disposable-buffers.ts';
import { fillerBatch } from '../../src/model/filler.ts';
import { MAX_READ_AHEAD_BYTES } from '../../src/storage/read-ahead.ts';
import {
  appendSynced,
  logName,
  readAll,
  sameBatches,
  segmentPath,
  StorageRig,
} from '../support/storage-rig.ts';

const BATCH_BYTES = 30_000;
const THREE_BATCHES = 100_000;

const scenario = (title, steps) => test(title, (t) => new StorageRig().run((rig) => steps(t, rig)));

const aheadCount = (rig) => rig.events.filter((event) => event === 'log.read-ahead').length;

/** Twelve batches in a sealed segment. A reader has had six, and three more are read ahead. */
async function halfRead(t, rig, { waitMs = 100 } = {}) {
  const log = await rig.openLog();
  const batches = await appendSynced(log, 12, { bytes: BATCH_BYTES });
  log.roll();
  await rig.scheduler.sleep(500);
  await log.read(0, 12, THREE_BATCHES);
  await log.read(3, 12, THREE_BATCHES);
  if (waitMs > 0) await rig.scheduler.sleep(waitMs);
  t.is(aheadCount(rig), waitMs > 0 ? 1 : 0);
  return { log, batches };
}

/** Whether the batches from offset 6 came before any file was read. */
async function comesFromMemory(rig, log) {
  let readCount = 0;
  rig.beforeOperation = (operation) => (readCount += Number(operation === 'read'));
  await log.read(6, 9, THREE_BATCHES);
  return readCount === 0;
}

scenario('what is read ahead goes to one reader, once', async (t, rig) => {
  const { log } = await halfRead(t, rig);
  t.true(await comesFromMemory(rig, log));
  t.false(await comesFromMemory(rig, log));
});

scenario('what nobody comes for is dropped', async (t, rig) => {
  const { log } = await halfRead(t, rig, { waitMs: 2500 });
  t.false(await comesFromMemory(rig, log));
});

scenario('a reader with a nearer end or less room gets no more than that', async (t, rig) => {
  const { log, batches } = await halfRead(t, rig);
  t.true(sameBatches(await log.read(6, 7, THREE_BATCHES), [batches[6]]));
  await log.read(3, 12, THREE_BATCHES);
  await rig.scheduler.sleep(100);
  t.is(aheadCount(rig), 2);
  t.true(sameBatches(await log.read(6, 12, 1), [batches[6]]));
});

for (const waitMs of [0, 100]) {
  const when = waitMs > 0 ? 'were read ahead' : 'are being read ahead';

  for (const settleMs of [0, 500]) {
    scenario(`batches that ${when} are gone ${settleMs} ms after a cut`, async (t, rig) => {
      const { log, batches } = await halfRead(t, rig, { waitMs });
      log.truncate(7);
      const others = await appendSynced(log, 2, { bytes: BATCH_BYTES, epoch: 1 });
      await rig.scheduler.sleep(settleMs);
      const read = await log.read(6, 9, THREE_BATCHES);
      t.true(read.length > 0 && sameBatches(read, [batches[6], ...others].slice(0, read.length)));
    });
  }

  scenario(`batches that ${when} are gone after compaction`, async (t, rig) => {
    const { log, batches } = await halfRead(t, rig, { waitMs });
    const kept = [...batches.slice(0, 6), fillerBatch(6, 11, 0), batches[11]];
    t.true(await log.rewrite({ baseOffset: 0, endOffset: 12 }, [kept]));
    t.true(sameBatches(await log.read(6, 12, THREE_BATCHES), kept.slice(6)));
  });

  scenario(`batches that ${when} are gone after a trim`, async (t, rig) => {
    const { log } = await halfRead(t, rig, { waitMs });
    const reading = log.read(6, 12, THREE_BATCHES);
    log.trim(8);
    t.deepEqual(await reading, []);
  });

  scenario(`batches that ${when} are gone after a reset`, async (t, rig) => {
    const { log } = await halfRead(t, rig, { waitMs });
    log.reset(6, []);
    const others = await appendSynced(log, 1, { bytes: BATCH_BYTES });
    await rig.scheduler.sleep(500);
    t.true(sameBatches(await readAll(log), others));
  });

  scenario(`batches that ${when} are gone with their log`, async (t, rig) => {
    const { log } = await halfRead(t, rig, { waitMs });
    const reading = log.read(6, 12, THREE_BATCHES);
    rig.folder.logs.delete(log);
    t.deepEqual([await reading, rig.failures], [[], []]);
  });
}

scenario('damage that is met ahead is reported to the reader who gets there', async (t, rig) => {
  const { log, batches } = await halfRead(t, rig);
  await rig.flipBit(segmentPath(0), Buffer.concat(batches.slice(0, 9)).length + 1000);
  t.true(sameBatches(await log.read(6, 12, THREE_BATCHES), batches.slice(6, 9)));
  await rig.scheduler.sleep(100);
  t.true(rig.events.includes('segment.damaged'));
  await t.throwsAsync(log.read(9, 12, THREE_BATCHES), { code: 'DATA_DAMAGED' });
});

scenario('all logs together read only so much ahead', async (t, rig) => {
  const { logs } = await rig.open();
  const all = Array.from({ length: 6 }, (_, partition) => logs.open(logName(partition)));
  for (const log of all) await appendSynced(log, 3, { bytes: MAX_READ_AHEAD_BYTES / 4.5 });
  await rig.scheduler.sleep(500);
  for (const offset of [0, 1]) for (const log of all) await log.read(offset, 3, 1);
  await rig.scheduler.sleep(100);
  t.is(aheadCount(rig), 4);
});

scenario('a reader that disposes of cached batches takes nothing from others', async (t, rig) => {
  const log = await rig.openLog({ 'log.cache.bytes': '1000000' });
  const batches = await appendSynced(log, 3, { bytes: BATCH_BYTES });
  const [mine, theirs] = [1, 2].map(() => log.readRecent(0, 3, THREE_BATCHES));
  dispose(mine);
  t.is(mine[0].length, 0);
  t.true(sameBatches(theirs, batches));
  t.true(sameBatches(await readAll(log), batches));
});
