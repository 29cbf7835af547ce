/** Any file may be hit, after any history. The node starts, and serves only what was once in its place. */
import assert from 'node:assert/strict';
import test from 'ava';
import { baseOffsetOf, endOffsetOf, leaderEpochOf } from '../../src/model/batch-header.ts';
import {
  appendBatch,
  logName,
  readAll,
  readUndamaged,
  sameBatches,
  StorageRig,
  synced,
} from '../support/storage-rig.ts';

const SEEDS = Number(process.env.STORAGE_SEEDS ?? 60);
const FIRST_SEED = Number(process.env.STORAGE_FIRST_SEED ?? 1);

/** Gives each log's batches now, and every sequence that a truncation has cut short. */
async function live(rig, logs) {
  const { random } = rig;
  const pasts = logs.map(() => ({ epoch: 0, batches: [], abandoned: [] }));
  for (const log of logs) log.segmentLimits = { bytes: random.pick([5000, 50_000]), ageMs: 1e9 };
  for (let step = random.integer(5, 80); step > 0; step--) {
    const index = random.integer(0, logs.length - 1);
    const [log, past] = [logs[index], pasts[index]];
    if (random.chance(0.1) && log.endOffset > log.startOffset) {
      log.truncate(random.integer(Math.max(log.startOffset, log.endOffset - 5), log.endOffset - 1));
      past.abandoned.push(past.batches);
      past.batches = past.batches.slice(0, log.endOffset);
      past.epoch++;
    }
    for (let count = random.integer(1, 3); count > 0; count--) {
      const bytes = random.pick([10, 10, 300, 3000, 9000]);
      past.batches.push(appendBatch(log, { bytes, epoch: past.epoch }));
    }
    await synced(log);
    if (random.chance(0.02)) await rig.scheduler.sleep(31_000);
    if (random.chance(0.02)) log.trim(random.integer(log.startOffset, log.endOffset));
    const [first] = log.segments;
    if (first?.isSealed && random.chance(0.1)) {
      await log.rewrite(first, [past.batches.slice(first.baseOffset, first.endOffset)]);
    }
  }
  // Damage to the very last commit passes for a torn write, so that one is made not to matter.
  const other = rig.folder.logs.open(logName(9));
  appendBatch(other);
  await synced(other);
  return pasts;
}

function harm({ random, device }) {
  const files = device.files().filter(({ path, bytes }) => path.startsWith('topics/') && bytes > 0);
  const kind = random.pick([/\.journal$/, /\.journal$/, /\.log$/, /checkpoint/, /./]);
  const candidates = files.filter(({ path }) => kind.test(path));
  if (candidates.length === 0) return;
  const { path, bytes } = random.pick(candidates);
  const position = random.integer(0, bytes - 1);
  random.pick([
    () => device.flipBit(path, position, random.integer(0, 7)),
    () => device.flipBit(path, position - (position % 4096) + random.integer(0, 80)),
    () => device.cut(path, position),
    () => device.remove(path),
    () => device.remove(path.slice(0, path.lastIndexOf('/'))),
  ])();
}

async function scenario(rig) {
  const { random } = rig;
  const open = async () => {
    const { logs } = await rig.open();
    return [0, 1, 2].map((index) => logs.open(logName(index)));
  };
  const pasts = await live(rig, await open());
  if (random.chance(0.2)) await rig.folder.close();
  rig.losePower();
  const harmCount = random.pick([1, 1, 3]);
  for (let count = harmCount; count > 0; count--) harm(rig);
  await rig.check();
  if (random.chance(0.3)) {
    void rig.open().catch((error) => rig.scheduler.fail(error));
    await rig.scheduler.sleep(random.integer(1, 200));
    rig.losePower();
  }

  const kept = [];
  for (const [index, log] of (await open()).entries()) {
    const { batches, abandoned } = pasts[index];
    const read = await readUndamaged(log);
    const epochOf = (offset) => log.epochs.findLast((each) => each.startOffset <= offset).epoch;
    const isPrefixOf = (sequence) =>
      log.endOffset <= sequence.length &&
      sequence.slice(0, log.endOffset).every((batch, at) => leaderEpochOf(batch) === epochOf(at)) &&
      read.every((batch) => batch.equals(sequence[baseOffsetOf(batch)]));
    const truth = [batches, ...(log.isTailSuspect ? abandoned : [])].find(isPrefixOf);
    assert.ok(truth, `log ${index} is a prefix of what it once was`);
    // One hit may take the commit that matters not, and another the one before it.
    if (harmCount === 1) assert.ok(log.isTailSuspect || log.endOffset === batches.length);

    for (const range of log.damage) {
      assert.ok(await log.patch(range, [truth.slice(range.baseOffset, range.endOffset)]));
    }
    const added = appendBatch(log, { epoch: 1000 });
    await synced(log);
    kept.push([...truth.slice(log.startOffset, endOffsetOf(added) - 1), added]);
  }
  rig.losePower();
  for (const [index, log] of (await open()).entries()) {
    assert.ok(sameBatches(await readAll(log), kept[index]), `log ${index} is whole again`);
  }
  assert.deepEqual(rig.failures, []);
}

test('whatever is damaged, a log is right where it can be read, and can be mended', async (t) => {
  const events = new Set();
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
    const rig = new StorageRig({}, seed);
    await rig.run(scenario).catch((cause) => {
      throw new Error(`Seed ${seed}: ${cause.stack}`);
    });
    for (const event of rig.events) events.add(event);
  }
  const rarePaths = ['checkpoint.lost', 'copy.damaged', 'journal.damaged', 'segment.patched'];
  t.deepEqual(
    rarePaths.filter((event) => !events.has(event)),
    [],
  );
});
