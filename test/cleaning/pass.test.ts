/** The real cleaner on real storage, against a plain list of records. */
import assert from 'node:assert/strict';
import test from 'ava';
import { Pass } from '../../src/cleaning/pass.ts';
import { endOffsetOf, stamp } from '../../src/model/batch-header.ts';
import { compressions } from '../../src/model/compression/codecs.ts';
import { encodeMarker, isMarker, isTransactional } from '../../src/model/markers.ts';
import { decodeBatch, encodeBatch } from '../../src/model/records.ts';
import { logName, readAll, StorageRig } from '../support/storage-rig.ts';

const plain = ({ offset, key, value, timestampMs }) => ({
  offset,
  timestampMs,
  key: String(key),
  value: value && String(value),
});

class Model {
  /** What a reader of every offset finds. A marker has no key. */
  records = [];
  aborted = [];
  /** Where the log may be cut or trimmed: between transactions. */
  boundaries = [0];
  /** Nothing is truncated before this, since it may have been compacted. */
  committedOffset = 0;
  cleanedOffset = 0;
  epoch = 0;

  constructor(rig) {
    this.rig = rig;
    this.random = rig.random;
  }

  async open() {
    await this.rig.open();
    this.log = this.rig.folder.logs.open(logName(1));
    this.log.segmentLimits = { bytes: 1024, ageMs: 1e9 };
  }

  write(batch) {
    stamp(batch, this.log.endOffset, this.epoch);
    this.log.append(batch);
    return batch;
  }

  append() {
    const { random, log } = this;
    const fate = random.pick(['plain', 'plain', 'commit', 'abort']);
    const producer = fate === 'plain' ? undefined : { id: 1, epoch: 0, baseSequence: 0 };
    const firstOffset = log.endOffset;
    if (random.chance(0.1)) this.epoch++;
    for (let count = random.integer(1, 3); count > 0; count--) {
      const records = Array.from({ length: random.integer(1, 4) }, () => ({
        key: Buffer.from(`key-${random.integer(0, 25)}`),
        value: random.chance(0.2) ? null : Buffer.from(`value ${random.fraction()}`),
        headers: [],
        timestampMs: random.integer(0, 1e6),
      }));
      const options = {
        producer,
        transactional: !!producer,
        compression: random.pick([...compressions]),
      };
      const written = decodeBatch(this.write(encodeBatch(records, options))).map(plain);
      this.records.push(...written.map((record) => ({ ...record, isAborted: fate === 'abort' })));
    }
    if (producer) {
      const offset = log.endOffset;
      this.write(
        encodeMarker({ producer, commit: fate === 'commit', coordinatorEpoch: 0, turn: 0 }, 0),
      );
      this.records.push({ offset, value: null });
      if (fate === 'abort') this.aborted.push({ producerId: 1, firstOffset, lastOffset: offset });
    }
    this.boundaries.push(log.endOffset);
  }

  truncate() {
    const end = this.random.pick(this.boundaries.filter((at) => at >= this.committedOffset));
    this.log.truncate(end);
    this.records = this.records.filter(({ offset }) => offset < end);
    this.aborted = this.aborted.filter(({ lastOffset }) => lastOffset < end);
    this.boundaries = this.boundaries.filter((at) => at <= end);
  }

  trim() {
    const [first] = this.log.segments;
    if (!first || first.endOffset > this.committedOffset) return;
    this.log.trim(first.endOffset);
    this.records = this.records.filter(({ offset }) => offset >= first.endOffset);
  }

  /** A pass that a power cut ends may leave anything from all that there was to the result. */
  async compact(isCutShort) {
    const { rig, log, random } = this;
    await rig.scheduler.sleep(500);
    this.committedOffset = log.endOffset;
    const segments = log.segments.filter(({ isSealed }) => isSealed);
    if (segments.length === 0) return;
    const { endOffset } = segments.at(-1);
    const purgeOffset = random.pick([0, this.cleanedOffset]);
    const seen = this.records.filter(({ offset, isAborted }) => offset < endOffset && !isAborted);
    const last = new Map(seen.map((record) => [record.key ?? record.offset, record]));
    const stays = (record) =>
      record.offset >= endOffset ||
      (last.get(record.key ?? record.offset) === record &&
        (record.value !== null || record.offset >= purgeOffset));
    const running = new Pass({
      partition: { log, producers: { remembers: () => false }, abortedBetween: () => this.aborted },
      segments,
      purgeOffset,
      mergeLimits: { bytes: 1024, ageMs: Infinity },
      memoryBytes: random.pick([1024, 1 << 20]),
      openScratch: () => rig.folder.logs.scratchFile(),
      pace: async () => {},
    }).run();
    if (isCutShort) {
      await Promise.race([running, rig.scheduler.sleep(random.integer(0, 60))]);
      rig.losePower();
      await this.open();
      const found = new Set((await this.read()).map(({ offset }) => offset));
      this.records = this.records.filter((record) => stays(record) || found.has(record.offset));
    } else {
      this.cleanedOffset = (await running).cleanedOffset;
      this.records = this.records.filter(stays);
      const cleaned = (await readAll(log)).filter((batch) => endOffsetOf(batch) <= endOffset);
      assert.ok(!cleaned.some((batch) => isTransactional(batch) && !isMarker(batch)));
    }
  }

  async read() {
    return (await readAll(this.log)).flatMap((batch) =>
      decodeBatch(batch).map((record) =>
        isMarker(batch) ? { offset: record.offset, value: null } : plain(record),
      ),
    );
  }

  async check() {
    assert.deepEqual(
      await this.read(),
      this.records.map((record) => ('key' in record ? plain(record) : record)),
    );
  }
}

test('a log matches its model through append, truncate, roll, trim, compaction and power loss', async (t) => {
  for (let seed = 1; seed <= 12; seed++) {
    const rig = new StorageRig({}, seed);
    await rig.run(async () => {
      const model = new Model(rig);
      await model.open();
      const steps = [
        ...Array.from({ length: 10 }, () => () => model.append()),
        () => model.truncate(),
        () => model.log.roll(),
        () => rig.random.chance(0.3) && model.trim(),
        () => model.compact(false).then(() => model.check()),
        () => model.compact(true).then(() => model.check()),
      ];
      for (let count = 0; count < 150; count++) await rig.random.pick(steps)();
      await model.check();
    });
    t.true(rig.events.includes('segment.rewritten'), `seed ${seed}`);
    t.deepEqual(rig.failures, []);
  }
});

test('a pass outlasts a trim that takes its oldest segment', async (t) => {
  const rig = new StorageRig({}, 1);
  await rig.run(async () => {
    const model = new Model(rig);
    await model.open();
    const { log, aborted } = model;
    for (let count = 0; count < 40; count++) model.append();
    log.roll();
    await rig.scheduler.sleep(500);
    const { segments, endOffset } = log;
    let steps = 0;
    const { cleanedOffset } = await new Pass({
      partition: { log, producers: { remembers: () => false }, abortedBetween: () => aborted },
      segments,
      purgeOffset: 0,
      mergeLimits: { bytes: 1024, ageMs: Infinity },
      memoryBytes: 1 << 20,
      openScratch: () => rig.folder.logs.scratchFile(),
      async pace() {
        if (++steps === 30) log.trim(segments[0].endOffset);
      },
    }).run();
    t.is(cleanedOffset, endOffset);
    t.is(log.startOffset, segments[0].endOffset);
    const keys = (await model.read()).flatMap(({ key }) => key ?? []);
    t.is(new Set(keys).size, keys.length);
  });
});
