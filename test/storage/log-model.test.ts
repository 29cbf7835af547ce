/** Random changes, reads and faults, against logs that are plain arrays. */
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import test from 'ava';
import {
  baseOffsetOf,
  endOffsetOf,
  leaderEpochOf,
  maxTimestampOf,
} from '../../src/model/batch-header.ts';
import { fillerBatch, isFiller } from '../../src/model/filler.ts';
import { appendBatch, logName, readAll, StorageRig } from '../support/storage-rig.ts';

const SEEDS = Number(process.env.STORAGE_SEEDS ?? 60);
const FIRST_SEED = Number(process.env.STORAGE_FIRST_SEED ?? 1);
const STEPS = 400;
const EMPTY = { startOffset: 0, endOffset: 0, epochs: [], batches: [] };

const boundsOf = ({ startOffset, endOffset, epochs }) => ({ startOffset, endOffset, epochs });

class ModelledLog {
  /** Every state that a crash may go back to, oldest first. */
  history = [EMPTY];
  epoch = 0;
  timeMs = 1000;
  /** The batches that a rewrite has been asked to remove, and those that one surely has. */
  doomed = new Set();
  removed = new Set();
  rewriting;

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
    const { segments, startOffset, endOffset } = this.log;
    const edges = [startOffset, ...segments.map((segment) => segment.endOffset)];
    assert.deepEqual([...segments.map((segment) => segment.baseOffset), endOffset], edges);
    assert.ok(segments.slice(0, -1).every((segment) => segment.isSealed));
  }

  boundary() {
    const { batches, endOffset } = this.now;
    const near = this.random.chance(0.6) ? batches.slice(-5) : batches;
    const kept = near.filter((batch) => !this.doomed.has(batch));
    return this.random.pick([...kept.map(baseOffsetOf), endOffset]);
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

  /** Turns some batches of a few sealed segments into fillers, while the other steps go on. */
  async rewrite() {
    const { log, random } = this;
    const sealed = log.segments.filter((segment) => segment.isSealed);
    if (this.rewriting || sealed.length === 0) return;
    const run = sealed.slice(random.integer(0, sealed.length - 1)).slice(0, random.integer(1, 4));
    const range = { baseOffset: run[0].baseOffset, endOffset: run.at(-1).endOffset };
    const batches = this.now.batches.filter(
      (batch) => baseOffsetOf(batch) >= range.baseOffset && endOffsetOf(batch) <= range.endOffset,
    );
    const chosen = batches.filter((batch) => !this.doomed.has(batch) && random.chance(0.4));
    for (const batch of chosen) this.doomed.add(batch);
    const written = [];
    for (const batch of batches) {
      const last = written.at(-1);
      const epoch = leaderEpochOf(batch);
      if (!this.doomed.has(batch)) written.push(batch);
      else {
        const joins = last && isFiller(last) && leaderEpochOf(last) === epoch;
        const baseOffset = baseOffsetOf(joins ? written.pop() : batch);
        written.push(fillerBatch(baseOffset, endOffsetOf(batch), epoch));
      }
    }
    const gone = batches.filter((batch) => this.doomed.has(batch));
    this.rewriting = chosen;
    const isDone = await log.rewrite(range, [written.slice(0, 2), written.slice(2)]);
    this.rewriting = undefined;
    if (!isDone || !batches.every((batch) => this.holds(batch))) return;
    for (const batch of gone) this.removed.add(batch);
  }

  /** The batches of `wanted` that `got` stands for, in order; undefined if it is anything else. */
  match(got, wanted, removed = this.removed) {
    let index = 0;
    for (const batch of got) {
      if (!isFiller(batch)) {
        if (!wanted[index]?.equals(batch) || removed.has(wanted[index++])) return undefined;
        continue;
      }
      do {
        if (!this.doomed.has(wanted[index])) return undefined;
      } while (endOffsetOf(wanted[index++]) < endOffsetOf(batch));
    }
    return wanted.slice(0, index);
  }

  /** The answer must be right for the log as it is when the answer comes. */
  async read() {
    const { startOffset } = this.now;
    const endOffset = this.boundary();
    if (endOffset === startOffset) return;
    const offset = this.random.integer(startOffset, endOffset - 1);
    const maxBytes = this.random.pick([1, 2000, 100_000]);
    const asked = this.now;
    const removed = new Set(this.removed);
    const isRecent = this.log.readRecent(offset, endOffset, maxBytes) !== undefined;
    const got = await this.log.read(offset, endOffset, maxBytes);

    const wanted = asked.batches
      .filter((batch) => endOffsetOf(batch) > offset && endOffsetOf(batch) <= endOffset)
      .filter((batch, _, all) => isRecent || [all[0], batch].every((b) => this.holds(b)));
    assert.equal(got.length > 0, wanted.length > 0);
    assert.ok(this.match(got, wanted, removed));
    assert.ok(got.length <= 1 || Buffer.concat(got).length <= maxBytes);
  }

  holds(batch) {
    return this.now.batches.includes(batch);
  }

  async search() {
    const endOffset = this.boundary();
    const from = this.random.pick([0, this.random.integer(0, endOffset)]);
    const batches = this.now.batches.filter(
      (batch) =>
        endOffsetOf(batch) > from && endOffsetOf(batch) <= endOffset && !this.removed.has(batch),
    );
    if (batches.some((batch) => this.doomed.has(batch))) return;
    const firstFrom = (timeMs) => batches.find((batch) => maxTimestampOf(batch) >= timeMs);
    const timeMs = Math.max(
      0,
      this.random.pick([0, this.timeMs + 1, ...batches.map(maxTimestampOf)]),
    );
    assert.deepEqual(await this.log.findByTimestamp(timeMs, endOffset, from), firstFrom(timeMs));
    const latest = firstFrom(Math.max(...batches.map(maxTimestampOf)));
    if (!latest || maxTimestampOf(latest) < 0) return;
    assert.deepEqual(await this.log.findLatestTimestamp(endOffset, from), latest);
  }

  async checkRecovered(wasClosed) {
    this.attach();
    const batches = await readAll(this.log, 30_000);
    const found = (wasClosed ? [this.now] : this.history).find(
      (state) =>
        isDeepStrictEqual(boundsOf(state), boundsOf(this.log)) &&
        this.match(batches, state.batches)?.length === state.batches.length,
    );
    assert.ok(found, `log ${this.index} is as it was after a change no older than the last sync`);
    assert.equal(this.log.syncedOffset, this.log.endOffset);
    assert.deepEqual([this.log.damage, this.log.isTailSuspect], [[], false]);
    const isKept = (batch) => batches.some((each) => each.equals(batch));
    const cutShort = this.rewriting?.filter((batch) => found.batches.includes(batch)) ?? [];
    assert.ok(new Set(cutShort.map(isKept)).size <= 1, 'a rewrite is all or nothing');
    this.rewriting = undefined;
    for (const batch of found.batches) {
      if (isKept(batch)) this.doomed.delete(batch);
      else this.removed.add(batch);
    }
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
    [4, (log) => log.log.roll()],
    [10, (log) => void reads.push(log.rewrite().catch((error) => scheduler.fail(error)))],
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
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) {
    const settings = {
      'journal.file.bytes': ['16384', '40000', '131072'][seed % 3],
      'log.cache.bytes': ['0', '50000'][seed % 2],
      'log.scrub.bytes.per.second': seed % 5 === 0 ? '100000' : '0',
      'log.scrub.interval.ms': '10000',
    };
    const rig = new StorageRig(settings, seed);
    await rig.run(scenario).catch((cause) => {
      throw new Error(`Seed ${seed}: ${cause.stack}`);
    });
    t.false(rig.events.includes('segment.damaged'), `Seed ${seed} saw damage`);
    for (const event of rig.events) events.add(event);
  }
  const rarePaths = [
    'index.rebuilt',
    'journal.reused',
    'journal.stalled',
    'journal.torn-tail',
    'log.deleted',
    'log.read-ahead',
    'log.reset',
    'log.truncated',
    'log.written-directly',
    'segment.rewritten',
    'segment.rolled',
  ];
  t.deepEqual(
    rarePaths.filter((event) => !events.has(event)),
    [],
  );
});
