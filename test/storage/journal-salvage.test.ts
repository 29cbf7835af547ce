/** Damage to the record of a log costs nothing that the log's own files still hold. */
import test from 'ava';
import { fillerBatch } from '../../src/model/filler.ts';
import {
  appendBatch,
  appendSynced,
  logName,
  readAll,
  sameBatches,
  segmentPath,
  StorageRig,
} from '../support/storage-rig.ts';

const scenario = (title, steps) => test(title, (t) => new StorageRig().run((rig) => steps(t, rig)));

function spoilJournal({ device }, content) {
  for (const { path } of device.files().filter((file) => file.path.endsWith('.journal'))) {
    const position = device.contentOf(path).indexOf(content);
    if (position >= 0) device.flipBit(path, position);
  }
}

/** The first start ends in a loss of power too, which tests what it made durable. */
async function assertWhole(t, rig, batches) {
  for (let start = 0; start < 2; start++) {
    const log = await rig.openLog();
    t.deepEqual([log.damage, log.isTailSuspect], [[], false]);
    t.true(sameBatches(await readAll(log), batches));
    rig.losePower();
  }
  t.true(rig.events.includes('journal.damaged'));
}

scenario('a large batch outlives its record in the journal', async (t, rig) => {
  const log = await rig.openLog();
  const batches = [];
  for (const bytes of [100, 10_000, 100]) batches.push(...(await appendSynced(log, 1, { bytes })));
  rig.losePower();
  spoilJournal(rig, '"written"');
  await assertWhole(t, rig, batches);
});

scenario('a batch that is damaged in the journal is taken from its segment', async (t, rig) => {
  const log = await rig.openLog();
  const batches = await appendSynced(log, 3);
  log.roll();
  await rig.scheduler.sleep(500);
  batches.push(...(await appendSynced(log, 1)));
  rig.crash();
  spoilJournal(rig, batches[1].subarray(-50));
  await assertWhole(t, rig, batches);
});

/** Two segments have been rewritten as one, and a batch follows in the journal. */
async function rewritten(rig) {
  const before = await rig.openLog({ 'log.segment.bytes': '32000' });
  const batches = await appendSynced(before, 25, { bytes: 3000 });
  await rig.folder.close();
  const log = await rig.openLog();
  const kept = [fillerBatch(0, 5, 0), ...batches.slice(5, 20)];
  await log.rewrite({ baseOffset: 0, endOffset: 20 }, [kept]);
  return { log, batches: [...kept, ...batches.slice(20), ...(await appendSynced(log, 1))] };
}

scenario('a rewritten segment outlives its record in the journal', async (t, rig) => {
  const { batches } = await rewritten(rig);
  rig.crash();
  spoilJournal(rig, '.swap');
  await assertWhole(t, rig, batches);
});

scenario(
  'a scan of the folder does not undo a rewrite that has yet to take its name',
  async (t, rig) => {
    const old = new Map();
    rig.beforeOperation = (operation, path) => {
      if (operation !== 'rename' || !path.endsWith('.swap') || old.size > 0) return;
      for (const each of [path, segmentPath(0), segmentPath(10)])
        old.set(each, rig.device.contentOf(each));
    };
    const { log, batches } = await rewritten(rig);
    batches.push(...(await appendSynced(log, 1)));
    log.roll();
    await rig.scheduler.sleep(2000);
    rig.crash();
    for (const [path, content] of old) await rig.writeFile(path, content);
    spoilJournal(rig, batches.at(-1).subarray(-50));
    await assertWhole(t, rig, batches);
  },
);

scenario('a base file of an earlier time is not believed', async (t, rig) => {
  const { logs } = await rig.open({ 'log.scrub.bytes.per.second': '0' });
  const rest = async () => {
    for (let partition = 0; partition < 70; partition++) appendBatch(logs.open(logName(partition)));
    for (let round = 0; round < 4; round++) {
      await appendSynced(logs.open(logName()), 1);
      await rig.scheduler.sleep(35_000);
    }
  };
  await rest();
  await rest();
  await rig.folder.close();
  await rig.writeFile('topics/journal/base-0', await rig.readFile('topics/journal/base-1'));
  t.like((await rig.open()).logs.open(logName(5)), { endOffset: 2, isTailSuspect: true });
});
