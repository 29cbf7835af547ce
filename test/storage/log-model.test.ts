/** Random changes, reads and faults, against logs that are plain arrays. */
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import test from 'ava';
import { baseOffsetOf, endOffsetOf, maxTimestampOf } from '../../src/model/batch-header.ts';
import { appendBatch, logName, readAll, sameBatches, StorageRig } from '../support/storage-rig.ts';

const SEEDS = Number(process.env.STORAGE_SEEDS ?? 60);
const STEPS = 400;
const EMPTY = { startOffset: 0, endOffset: 0, epochs: [], batches: [] };

const boundsOf = ({ startOffset, endOffset, epochs }) => ({ startOffset, endOffset, epochs });

class ModelledLog {
  /** Every state that a crash may go back to, oldest first. */
  history = [EMPTY];
  epoch = 0;
  timeMs = 1000;

  constructor(rig, index) {
    this.rig = rig;
    this.random = rig.random;
    this.index = index;
  }

  get now() {
    return this.history.at(-1);
  }

  attach() {
    const { folder } = this.rig;
    const log = this.index === 0 ? folder.metadataLog : folder.logs.open(logName(this.index));
    log.segmentLimits = { bytes: this.random.pick([1024, 20_000, 1e6]), ageMs: 20_000 };
    log.onSynced = () => this.forgetBefore(log.syncedOffset);
    this.log = log;
    this.firstState = this.now;
  }

  /** The oldest state that the report can be about: all that was below it then is still there. */
  forgetBefore(syncedOffset) {
    const candidates = this.history.slice(Math.max(0, this.history.indexOf(this.firstState)));
    const lastCut = candidates.findLastIndex((state) => state.cutOffset < syncedOffset);
    const reached = candidates.findIndex(
      (state, index) => index >= lastCut && state.endOffset >= syncedOffset,
    );
    assert.ok(reached >= 0, 'what is reported as synced is in the log');
    this.history = candidates.slice(reached);
  }

  become(changes) {
    this.history.push({ ...this.now, cutOffset: Infinity, ...changes });
    assert.deepEqual(boundsOf(this.log), boundsOf(this.now));
    assert.ok(this.log.syncedOffset <= this.log.endOffset);
  }

  boundary() {
    const { batches, endOffset } = this.now;
    const near = this.random.chance(0.6) ? batches.slice(-5) : batches;
    return this.random.pick([...near.map(baseOffsetOf), endOffset]);
  }

  append() {
    const { random } = this;
    for (let count = random.integer(1, 6); count > 0; count--) {
      const { batches, epochs, endOffset } = this.now;
      if (random.chance(0.05)) this.epoch++;
      this.timeMs += random.integer(0, 3);
      const batch = appendBatch(this.log, {
        bytes: random.chance(0.02) ? 40_000 : random.pick([10, 300, 3000]),
        records: random.integer(1, 3),
        epoch: this.epoch,
        timestampMs: random.chance(0.1) ? random.integer(-1, this.timeMs + 50) : this.timeMs,
      });
      const isNewEpoch = epochs.at(-1)?.epoch !== this.epoch;
      this.become({
        batches: [...batches, batch],
        endOffset: endOffsetOf(batch),
        epochs: isNewEpoch ? [...epochs, { epoch: this.epoch, startOffset: endOffset }] : epochs,
      });
    }
  }

  truncate() {
    const endOffset = this.boundary();
    if (endOffset === this.now.endOffset) return;
    this.log.truncate(endOffset);
    this.become({
      endOffset,
      cutOffset: endOffset,
      batches: this.now.batches.filter((batch) => baseOffsetOf(batch) < endOffset),
      epochs: this.now.epochs.filter((entry) => entry.startOffset < endOffset),
    });
  }

  trim() {
    const startOffset = this.boundary();
    this.log.trim(startOffset);
    const batches = this.now.batches.filter((batch) => baseOffsetOf(batch) >= startOffset);
    this.become({ startOffset, batches });
  }

  reset() {
    const offset = this.random.pick([this.boundary(), this.random.integer(0, 1000)]);
    const epochs = offset > 0 ? [{ epoch: this.epoch, startOffset: 0 }] : [];
    this.log.reset(offset, epochs);
    this.become({ startOffset: offset, endOffset: offset, epochs, batches: [], cutOffset: -1 });
  }

  delete() {
    if (this.index === 0) return;
    this.rig.folder.logs.delete(this.log);
    this.attach();
    this.become({ ...EMPTY, cutOffset: -1 });
  }

  /** The answer must be right for the log as it is when the answer comes. */
  async read() {
    const { startOffset } = this.now;
    const endOffset = this.boundary();
    if (endOffset === startOffset) return;
    const offset = this.random.integer(startOffset, endOffset - 1);
    const maxBytes = this.random.pick([1, 2000, 100_000]);
    const asked = this.now;
    const isRecent = this.log.readRecent(offset, endOffset, maxBytes) !== undefined;
    const got = await this.log.read(offset, endOffset, maxBytes);

    const wanted = asked.batches
      .filter((batch) => endOffsetOf(batch) > offset && endOffsetOf(batch) <= endOffset)
      .filter((batch, _, all) => isRecent || [all[0], batch].every((b) => this.holds(b)));
    assert.equal(got.length > 0, wanted.length > 0);
    assert.ok(sameBatches(got, wanted.slice(0, got.length)));
    assert.ok(got.length <= 1 || Buffer.concat(got).length <= maxBytes);
  }

  holds(batch) {
    return this.now.batches.includes(batch);
  }

  async search() {
    const endOffset = this.boundary();
    const batches = this.now.batches.filter((batch) => endOffsetOf(batch) <= endOffset);
    const firstFrom = (timeMs) => batches.find((batch) => maxTimestampOf(batch) >= timeMs);
    const timeMs = this.random.pick([-1, this.timeMs + 1, ...batches.map(maxTimestampOf)]);
    assert.deepEqual(await this.log.findByTimestamp(timeMs, endOffset), firstFrom(timeMs));
    const latest = firstFrom(Math.max(...batches.map(maxTimestampOf)));
    assert.deepEqual(await this.log.findLatestTimestamp(endOffset), latest);
  }

  async checkRecovered(wasClosed) {
    this.attach();
    const batches = await readAll(this.log, 30_000);
    const found = (wasClosed ? [this.now] : this.history).find(
      (state) =>
        isDeepStrictEqual(boundsOf(state), boundsOf(this.log)) &&
        sameBatches(state.batches, batches),
    );
    assert.ok(found, `log ${this.index} is as it was after a change no older than the last sync`);
    assert.equal(this.log.syncedOffset, this.log.endOffset);
    this.history = [{ ...found, cutOffset: Infinity }];
  }
}

async function scenario(rig) {
  const { random, scheduler } = rig;
  const logs = [0, 1, 2, 3].map((index) => new ModelledLog(rig, index));
  const fault = () => (random.chance(0.6) ? rig.losePower() : rig.crash());
  const inBackground = (work) => void work.catch((error) => scheduler.fail(error));
  let reads = [];

  async function restart(wasClosed) {
    while (random.chance(0.4)) {
      inBackground(rig.open());
      await scheduler.sleep(random.integer(1, 150));
      fault();
    }
    await rig.open();
    for (const log of logs) await log.checkRecovered(wasClosed);
    reads = [];
  }

  const steps = [
    [100, (log) => log.append()],
    [10, (log) => log.truncate()],
    [3, (log) => log.trim()],
    [1, (log) => log.reset()],
    [1, (log) => log.delete()],
    [20, (log) => void reads.push(log.read().catch((error) => scheduler.fail(error)))],
    [6, (log) => log.search()],
    [80, () => scheduler.sleep(random.pick([0.2, 1, 5, 30]))],
    [1, () => scheduler.sleep(31_000)],
    [3, () => (fault(), restart(false))],
    [1, () => closeAndRestart()],
  ].flatMap(([weight, step]) => Array.from({ length: weight }, () => step));

  async function closeAndRestart() {
    await Promise.all(reads);
    const closing = rig.folder.close();
    const isCutShort = random.chance(0.4);
    await (isCutShort ? scheduler.sleep(random.integer(1, 60)) : closing);
    if (!isCutShort) assert.equal(rig.openFiles, 0);
    fault();
    await restart(!isCutShort);
  }

  await restart(false);
  for (let count = 0; count < STEPS; count++) await random.pick(steps)(random.pick(logs));
  await closeAndRestart();
  assert.deepEqual(rig.failures, []);
}

test('logs match their model through changes, crashes and power loss', async (t) => {
  const events = new Set();
  for (let seed = 1; seed <= SEEDS; seed++) {
    const settings = {
      'journal.file.bytes': ['16384', '40000', '131072'][seed % 3],
      'log.cache.bytes': ['0', '50000'][seed % 2],
    };
    const rig = new StorageRig(settings, seed);
    await rig.run(scenario).catch((cause) => {
      throw new Error(`Seed ${seed}: ${cause.stack}`);
    });
    for (const event of rig.events) events.add(event);
  }
  const rarePaths = [
    'index.rebuilt',
    'journal.reused',
    'journal.stalled',
    'journal.torn-tail',
    'log.deleted',
    'log.reset',
    'log.truncated',
    'segment.rolled',
  ];
  t.deepEqual(
    rarePaths.filter((event) => !events.has(event)),
    [],
  );
});
