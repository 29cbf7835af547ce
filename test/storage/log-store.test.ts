import test from 'ava';
import { stamp } from '../../src/model/batch-header.ts';
import { encodeBatch } from '../../src/model/records.ts';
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

const scenario = (title, steps) => test(title, (t) => new StorageRig().run((rig) => steps(t, rig)));

/** Holds the operations on matching paths until the returned function is called. */
function hold(rig, paths) {
  let release;
  const released = new Promise((resolve) => (release = resolve));
  rig.beforeOperation = (_, path) => paths.test(path) && released;
  return release;
}

const segmentOffsets = async (rig) =>
  (await rig.disk.list(folderOf())).filter((name) => name.endsWith('.log')).map(parseFloat);

scenario('opening logs costs no I/O, and one turn’s appends share one write', async (t, rig) => {
  const { logs } = await rig.open();
  const operations = [];
  rig.beforeOperation = (operation) => operation !== 'space' && operations.push(operation);
  const opened = Array.from({ length: 2000 }, (_, partition) => logs.open(logName(partition)));
  await rig.scheduler.sleep(60_000);
  const busy = opened.slice(0, 40);
  for (const log of busy) appendBatch(log);
  await Promise.all(busy.map(synced));
  t.deepEqual(operations, ['write']);
});

scenario('a sync begun before a truncation does not count for what follows it', async (t, rig) => {
  const log = await rig.openLog();
  const reports = [];
  log.onSynced = () => reports.push(log.syncedOffset);
  for (let count = 0; count < 3; count++) appendBatch(log);
  const release = hold(rig, /journal/);
  await rig.scheduler.sleep(1);
  log.truncate(1);
  for (let count = 0; count < 4; count++) appendBatch(log, { epoch: 1 });
  release();
  await rig.scheduler.sleep(1000);
  t.deepEqual(reports, [1, 5]);
});

scenario('the metadata log does not wait for the topics’ journal', async (t, rig) => {
  const log = await rig.openLog();
  hold(rig, /^topics/);
  appendBatch(log);
  await appendSynced(rig.folder.metadataLog, 100);
  t.is(log.syncedOffset, 0);
});

const laggards = [
  ['unwritten batches fill memory', 20_000],
  ['the journal runs out of files', 10],
];

for (const [title, bytes] of laggards) {
  scenario(`acknowledgements stall when ${title}, and resume`, async (t, rig) => {
    const log = await rig.openLog();
    const release = hold(rig, /\.log$/);
    const appending = appendSynced(log, 200, { bytes });
    await rig.scheduler.sleep(10_000);
    t.true(log.syncedOffset * bytes < 3 * 65_536 && log.syncedOffset <= 7 * 14);
    release();
    t.true(sameBatches(await appending, await readAll(log)));
  });
}

scenario('the cache keeps the newest batches, within its limit', async (t, rig) => {
  const log = await rig.openLog({ 'log.cache.bytes': '100000' });
  const batches = await appendSynced(log, 300, { bytes: 2000 });
  await rig.scheduler.sleep(60_000);
  const cached = batches.filter((_, offset) => log.readRecent(offset, 300, 1));
  t.true(cached.length >= 20 && cached.length < 50);
  t.is(cached.at(-1), batches.at(-1));
});

scenario('a batch that was read stays as it is when its memory is used again', async (t, rig) => {
  const log = await rig.openLog({ 'log.cache.bytes': '100000' });
  const batches = await appendSynced(log, 50, { bytes: 2000 });
  const read = log.readRecent(40, 50, 1e6);
  await appendSynced(log, 300, { bytes: 2000 });
  t.true(sameBatches(read, batches.slice(40)));
});

scenario('the log keeps its own copy of a batch, so a slice pins no message', async (t, rig) => {
  const log = await rig.openLog({ 'log.cache.bytes': '1000000' });
  for (const bytes of [1000, 100_000]) {
    const value = Buffer.alloc(bytes, 1);
    const batch = encodeBatch([{ key: null, value, headers: [], timestampMs: 0 }]);
    const message = Buffer.alloc(1_000_000);
    stamp(batch, log.endOffset, 0);
    log.append(message.subarray(0, batch.copy(message)));
    await appendSynced(log, 1);
    message.fill(0);
    t.true(log.readRecent(log.endOffset - 2, log.endOffset, 1)[0].equals(batch));
  }
});

scenario('segments roll by size, also in recovery, and go when trimmed', async (t, rig) => {
  const before = await rig.openLog();
  before.segmentLimits = { bytes: 1024, ageMs: 1e9 };
  for (const bytes of [400, 400, 400, 5000, 400]) await appendSynced(before, 1, { bytes });
  rig.crash();
  const log = await rig.openLog();
  t.deepEqual(await segmentOffsets(rig), [0, 2, 3, 4]);
  log.trim(3);
  await rig.folder.close();
  t.deepEqual(await segmentOffsets(rig), [3, 4]);
});

scenario('segments roll by the node’s clock, whatever the records say', async (t, rig) => {
  const log = await rig.openLog({ 'log.roll.ms': '100000' });
  for (const timestampMs of [2 ** 52, 0, 2 ** 52, 0, 0]) {
    appendBatch(log, { timestampMs });
    await rig.scheduler.sleep(60_000);
  }
  t.deepEqual(await segmentOffsets(rig), [0, 2, 4]);
});

scenario('a segment rolls before its offsets outgrow the index', async (t, rig) => {
  const log = await rig.openLog();
  const record = { key: null, value: Buffer.alloc(5000), headers: [], timestampMs: 0 };
  for (let count = 0; count < 3; count++) {
    const batch = encodeBatch([record]);
    batch.writeInt32BE(2 ** 30 - 1, 23);
    stamp(batch, log.endOffset, 0);
    log.append(batch);
  }
  await rig.folder.close();
  t.deepEqual(await segmentOffsets(rig), [0, 2 ** 31]);
});

scenario('the indexes and the epoch file have Kafka’s layouts', async (t, rig) => {
  const log = await rig.openLog();
  log.reset(100, [{ epoch: 1, startOffset: 7 }]);
  const [{ length }] = [5, 9, 7, 6, 11].map((timestampMs) =>
    appendBatch(log, { bytes: 3000, records: 2, epoch: 4, timestampMs }),
  );
  await rig.folder.close();
  const words = async (extension) => {
    const bytes = await rig.readFile(segmentPath(100, extension));
    return Array.from({ length: bytes.length / 4 }, (_, index) => bytes.readInt32BE(4 * index));
  };
  t.deepEqual(await words('index'), [5, 2 * length, 9, 4 * length]);
  t.deepEqual(await words('timeindex'), [0, 9, 3, 0, 11, 9]);
  const epochs = await rig.readFile(`${folderOf()}/leader-epoch-checkpoint`);
  t.is(String(epochs), '0\n2\n1 7\n4 100\n');
});

scenario('a reader who goes on where it stopped does not read the index again', async (t, rig) => {
  const log = await rig.openLog();
  const batches = await appendSynced(log, 100, { bytes: 3000 });
  await rig.folder.close();
  let indexReads = 0;
  rig.beforeOperation = (operation, path) => {
    if (operation === 'read' && path.endsWith('.index')) indexReads++;
  };
  const reopened = await rig.openLog();
  for (let offset = 50; offset < 100; offset++) {
    t.deepEqual(await reopened.read(offset, 100, 1), [batches[offset]]);
  }
  t.is(indexReads, 1);
});

const takings = {
  truncation: (log) => log.truncate(0),
  trim: (log) => log.trim(2),
  reset: (log) => log.reset(0, []),
  deletion: (log, rig) => rig.folder.logs.delete(log),
};

for (const [title, take] of Object.entries(takings)) {
  scenario(`a read that a ${title} overtakes is empty`, async (t, rig) => {
    const log = await rig.openLog();
    await appendSynced(log, 3);
    await rig.scheduler.sleep(60_000);
    const reading = log.read(1, 3, 1000);
    take(log, rig);
    if (title !== 'deletion') await appendSynced(log, 3, { epoch: 1 });
    t.deepEqual(await reading, []);
  });
}

scenario('many partitions share a few open files and two threads', async (t, rig) => {
  const { logs } = await rig.open();
  const opened = Array.from({ length: 700 }, (_, partition) => logs.open(logName(partition)));
  const batches = opened.map((log) => appendBatch(log));
  await rig.scheduler.sleep(60_000);
  let mostOpen = 0;
  rig.beforeOperation = () => void (mostOpen = Math.max(mostOpen, rig.openFiles));
  const read = await Promise.all(opened.map((log) => log.read(0, 1, 1)));
  t.true(sameBatches(read.flat(), batches));
  t.true(mostOpen < 330);

  let begun = 0;
  rig.beforeOperation = (operation) => operation !== 'space' && new Promise(() => begun++);
  for (const log of opened) void log.read(0, 1, 1);
  await rig.scheduler.sleep(1000);
  t.is(begun, 2);
});
