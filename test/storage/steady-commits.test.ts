/** Slow work on the folders holds up commits no longer than it must, and a hung disk is reported. */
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

const MiB = 1024 * 1024;

const scenario = (title, steps) => test(title, (t) => new StorageRig().run((rig) => steps(t, rig)));

function slowDown(rig, slowOperation, paths, delayMs) {
  rig.beforeOperation = (operation, path) =>
    operation === slowOperation && paths.test(path) && rig.scheduler.sleep(delayMs);
}

async function openLogs(rig, count, settings) {
  const { logs } = await rig.open(settings);
  return Array.from({ length: count }, (_, partition) => logs.open(logName(partition)));
}

/** Commits one batch at a time, to each log in turn. Gives the longest wait, in simulated time. */
async function longestCommitMs(rig, logs, count, bytes) {
  let longestMs = 0;
  for (let index = 0; index < count; index++) {
    const beganMs = rig.scheduler.nowMs;
    await appendSynced(logs[index % logs.length], 1, { bytes });
    longestMs = Math.max(longestMs, rig.scheduler.nowMs - beganMs);
  }
  return longestMs;
}

const hangs = [
  ['write', /\.log$/],
  ['sync', /\.log$/],
  ['makeDirectory', /orders/],
  ['syncDirectory', /^topics$/],
  ['rename', /checkpoint/],
];

for (const [operation, paths] of hangs) {
  scenario(`a hung ${operation} of ${paths} shows in stalledMs`, async (t, rig) => {
    const log = await rig.openLog();
    slowDown(rig, operation, paths, 100_000);
    void appendSynced(log, 200, { bytes: 4000 });
    await rig.scheduler.sleep(60_000);
    t.true(log.syncedOffset < 200);
    t.true(rig.folder.stalledMs > 50_000);
  });
}

scenario('a long pass of short writes does not count as a hung disk', async (t, rig) => {
  const logs = await openLogs(rig, 100);
  slowDown(rig, 'write', /\.log$/, 1000);
  for (const log of logs) appendBatch(log, { bytes: 5000 });
  await rig.scheduler.sleep(30_000);
  t.true(rig.folder.logs.unwrittenBytes > 0);
  t.true(rig.folder.stalledMs < 2000);
});

const slowSteps = [
  ['a pass over many logs', 100, 'write', 200],
  ['a checkpoint of many logs', 100, 'sync', 200],
];

for (const [title, logCount, operation, delayMs] of slowSteps) {
  scenario(`commits keep pace with ${title}`, async (t, rig) => {
    const logs = await openLogs(rig, logCount, { 'journal.file.bytes': '1000000' });
    slowDown(rig, operation, /\.log$/, delayMs);
    t.true((await longestCommitMs(rig, logs, 1500, 10_000)) < 5 * delayMs);
  });
}

scenario('one log’s large backlog is freed as it is written', async (t, rig) => {
  const log = await rig.openLog();
  slowDown(rig, 'write', /\.log$/, 1000);
  for (let count = 0; count < 10; count++) appendBatch(log, { bytes: 40_000 });
  const { unwrittenBytes } = rig.folder.logs;
  await rig.scheduler.sleep(1900);
  t.true(rig.folder.logs.unwrittenBytes > 0 && rig.folder.logs.unwrittenBytes < unwrittenBytes);
});

for (const bytes of [1000, 2100, 17_000]) {
  scenario(`batches of ${bytes} bytes take little more memory than that`, async (t, rig) => {
    const logs = await openLogs(rig, 50, { 'journal.file.bytes': String(32 * MiB) });
    const batches = logs.flatMap((log) => [1, 2, 3].map(() => appendBatch(log, { bytes })));
    t.true(rig.folder.logs.unwrittenBytes < 1.125 * Buffer.concat(batches).length + 150 * 400);
  });
}

scenario('a slow removal holds up no log, not even one with the same name', async (t, rig) => {
  const [deleted] = await openLogs(rig, 1);
  await appendSynced(deleted, 1, { bytes: 70_000 });
  await rig.scheduler.sleep(1000);
  slowDown(rig, 'remove', /./, 20_000);
  rig.folder.logs.delete(deleted);
  t.true((await longestCommitMs(rig, [rig.folder.logs.open(logName())], 20, 40_000)) < 1000);
  await rig.scheduler.sleep(100_000);
  t.deepEqual(await rig.disk.list('topics'), ['journal', folderOf().slice('topics/'.length)]);
});

scenario('a pass waits for a deleted log’s write, and does not spin on it', async (t, rig) => {
  rig.scheduler.maxEvents = 10_000;
  const [deleted, other] = await openLogs(rig, 2);
  await appendSynced(deleted, 1, { bytes: 70_000 });
  await rig.scheduler.sleep(1000);
  rig.beforeOperation = (operation, path) =>
    operation === 'write' &&
    path.endsWith('.log') &&
    rig.scheduler.sleep(path.startsWith(folderOf()) ? 5000 : 1000);
  // One pass is busy with the other log, so the next begins only after the deletion.
  appendBatch(other, { bytes: 70_000 });
  await rig.scheduler.sleep(100);
  appendBatch(deleted, { bytes: 70_000 });
  await rig.scheduler.sleep(100);
  rig.folder.logs.delete(deleted);
  await rig.scheduler.sleep(2000);
  t.true(rig.folder.logs.unwrittenBytes > 70_000);
  t.true((await longestCommitMs(rig, [other], 10, 1000)) < 100);
  await rig.scheduler.sleep(10_000);
  t.true(rig.folder.logs.unwrittenBytes < 20_000);
  t.false((await rig.disk.list('topics')).includes(folderOf().slice('topics/'.length)));
  t.deepEqual(rig.failures, []);
});

scenario('a removal that a crash cut short is finished after the restart', async (t, rig) => {
  const log = await rig.openLog();
  await appendSynced(log, 1, { bytes: 70_000 });
  await rig.scheduler.sleep(1000);
  rig.beforeOperation = (operation) => operation === 'remove' && new Promise(() => {});
  rig.folder.logs.delete(log);
  await rig.scheduler.sleep(60_000);
  rig.losePower();
  rig.beforeOperation = () => {};
  await (await rig.open()).close();
  t.deepEqual(await rig.disk.list('topics'), ['journal']);
});

scenario('commits go on while a reader has a large index rebuilt', async (t, rig) => {
  const before = await rig.openLog();
  const batches = Array.from({ length: 200 }, () => appendBatch(before, { bytes: 100_000 }));
  await synced(before);
  await rig.folder.close();
  await rig.disk.remove(segmentPath(0, 'index'));
  const log = await rig.openLog();
  slowDown(rig, 'read', /\.log$/, 100);
  const reading = log.read(150, 200, 1);
  t.true((await longestCommitMs(rig, [log], 20, 40_000)) < 5000);
  t.true(sameBatches(await reading, [batches[150]]));
  t.true(sameBatches((await readAll(log)).slice(0, 200), batches));
});
