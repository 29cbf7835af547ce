/** A partition's transactions, on a log and a state store that are plain arrays and maps. */
import test from 'ava';
import fc from 'fast-check';
import { Partition } from '../../src/actors/replica/partition.ts';
import { Checkpoints } from '../../src/broker/checkpoints.ts';
import { stamp } from '../../src/model/batch-header.ts';
import { fillerBatch } from '../../src/model/filler.ts';
import { BatchFilter, encodeMarker } from '../../src/model/markers.ts';
import { batchOf } from '../support/transaction-rig.ts';

const DAY_MS = 86_400_000;

const occasion = { maxProducerIdleMs: 1000, isLast: true };

async function partitionRig() {
  const entries = [];
  const stored = new Map();
  const clock = { nowMs: 0, monotonicMs: () => clock.nowMs };
  const log = {
    name: { topicId: 'id', topic: 'topic', partition: 0 },
    epochs: [{ epoch: 0, startOffset: 0 }],
    startOffset: 0,
    get endOffset() {
      return entries.length;
    },
    get syncedOffset() {
      return entries.length;
    },
    truncate: (offset) => entries.splice(offset),
    async read(from, to) {
      rig.replayed += to - from;
      return entries.slice(from, to).map(({ batch }) => batch);
    },
  };
  const state = {
    entries: async () => [...stored],
    async write(changes) {
      for (const [key, value] of changes) {
        rig.writtenBytes += value?.length ?? 0;
        if (value) stored.set(key, value);
        else stored.delete(key);
      }
    },
  };
  const replay = () => rig.partition.replay(new AbortController().signal);
  const rig = {
    entries,
    stored,
    clock,
    log,
    replayed: 0,
    writtenBytes: 0,
    partition: undefined,
    checkpoints: undefined,
    append(id, kind) {
      const producer = { id, epoch: 0, baseSequence: entries.length };
      const marker = {
        producer,
        commit: kind === 'commit',
        coordinatorEpoch: 0,
        turn: entries.length,
      };
      const batch =
        kind === 'data' ? batchOf('x', { producer, transactional: true }) : encodeMarker(marker, 0);
      stamp(batch, entries.length, 0);
      entries.push({ id, kind, batch });
      rig.partition.apply(batch);
    },
    truncate(offset) {
      rig.partition.truncate(offset);
      return replay();
    },
    checkpoint() {
      rig.checkpoints.want(rig.partition);
      return rig.checkpoints.write(occasion);
    },
    async restart() {
      rig.checkpoints = await Checkpoints.open(state, clock);
      rig.partition = new Partition(
        log,
        clock,
        rig.checkpoints.take(log.name),
        Number.MAX_SAFE_INTEGER,
      );
      await replay();
    },
    /** The offsets that a committed reader keeps, if it fetches these. */
    read(from, to = rig.partition.lastStableOffset) {
      const batches = entries.slice(from, to).map(({ batch }) => batch);
      const filter = new BatchFilter(rig.partition.aborted.among(batches));
      return batches.flatMap((batch, nth) => (filter.skips(batch) ? [] : [from + nth]));
    },
  };
  await rig.restart();
  return rig;
}

test('no aborted or open record is ever read as committed, and no committed one is missed', async (t) => {
  const kinds = ['data', 'data', 'data', 'commit', 'abort', 'abort'];
  const upkeep = ['replicate', 'replicate', 'truncate', 'checkpoint', 'restart'];
  const step = fc.tuple(fc.constantFrom(...kinds, ...upkeep), fc.nat(1000));
  const property = fc.asyncProperty(
    fc.array(step, { maxLength: 80, size: 'max' }),
    async (steps) => {
      const rig = await partitionRig();
      const { entries } = rig;
      let committed = 0;
      for (const [kind, number] of steps) {
        const somewhere = committed + (number % (entries.length - committed + 1));
        if (kinds.includes(kind)) rig.append(number % 3, kind);
        else if (kind === 'replicate') committed = somewhere;
        else await rig[kind](somewhere);
        rig.partition.commit(committed);

        const fates = entries.slice(0, committed).map(({ id, kind: own }, offset, all) => {
          const marker = all.find(
            (later, at) => at > offset && later.id === id && later.kind !== 'data',
          );
          return own === 'data' ? (marker?.kind ?? 'open') : 'marker';
        });
        const stable = fates.includes('open') ? fates.indexOf('open') : committed;
        t.is(rig.partition.lastStableOffset, stable);
        const from = number % (stable + 1);
        const kept = [...fates.keys()].filter(
          (at) => at >= from && at < stable && fates[at] === 'commit',
        );
        t.deepEqual(rig.read(from), kept);
      }
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 100 });
});

async function withManyAborts() {
  const rig = await partitionRig();
  for (let count = 0; count < 3000; count++) {
    rig.append(count % 2, 'data');
    rig.append(count % 2, count % 1000 === 999 ? 'commit' : 'abort');
    rig.partition.commit(rig.entries.length);
    if (count % 100 === 99) await rig.checkpoint();
  }
  return rig;
}

const pagesOf = ({ stored }) => [...stored.keys()].filter((key) => key.includes('#'));

test('aborted transactions are stored a page at a time, and come back with no replay', async (t) => {
  const rig = await withManyAborts();
  const storedBytes = [...rig.stored.values()].reduce((sum, { length }) => sum + length, 0);
  t.true(rig.writtenBytes < 3 * storedBytes);
  await rig.restart();
  t.is(rig.replayed, 0);
  t.deepEqual(rig.read(0), [1998, 3998, 5998]);
  t.deepEqual(rig.partition.abortedBetween(3, 5), [
    { producerId: 1, firstOffset: 0, lastOffset: 3 },
    { producerId: 0, firstOffset: 2, lastOffset: 5 },
    { producerId: 1, firstOffset: 4, lastOffset: 7 },
  ]);
});

test('a lost page is noticed, and the index is rebuilt from the log', async (t) => {
  const rig = await withManyAborts();
  rig.stored.delete(pagesOf(rig)[3]);
  await rig.restart();
  rig.partition.commit(6000);
  t.deepEqual(rig.read(0), [1998, 3998, 5998]);
  await rig.checkpoint();
  await rig.restart();
  t.is(rig.replayed, 6000);
});

test('what lies before the start is dropped, and so is all of a deleted partition', async (t) => {
  const rig = await withManyAborts();
  rig.partition.raiseStart(5000);
  rig.append(0, 'abort');
  rig.partition.commit(6001);
  await rig.checkpoint();
  t.is(pagesOf(rig).length, 2);
  t.deepEqual(rig.partition.abortedBetween(0, 4998), []);
  await rig.restart();
  t.is(rig.replayed, 0);
  t.deepEqual(rig.read(5000), [5998]);
  rig.checkpoints.delete(rig.log.name);
  await rig.checkpoints.write(occasion);
  t.is(rig.stored.size, 0);
});

test('a producer with a transaction open is never forgotten', async (t) => {
  const rig = await partitionRig();
  rig.append(1, 'data');
  rig.append(1, 'commit');
  rig.append(2, 'data');
  rig.partition.commit(3);
  rig.clock.nowMs = DAY_MS;
  await rig.checkpoint();
  await rig.restart();
  t.deepEqual(
    rig.partition.producers.describe().map(({ id }) => id),
    [2],
  );
  t.is(rig.partition.lastStableOffset, 2);
});

test('a replica that starts over knows a transaction that began before the log’s start', async (t) => {
  const rig = await partitionRig();
  for (const kind of ['data', 'data', 'data']) rig.append(1, kind);
  rig.log.startOffset = 2;
  rig.stored.set('checkpoint/id/0', rig.partition.checkpointAtStart());
  await rig.restart();
  rig.partition.commit(3);
  t.is(rig.partition.lastStableOffset, 2);
  rig.append(1, 'abort');
  rig.partition.commit(4);
  t.is(rig.partition.lastStableOffset, 4);
  t.deepEqual(rig.read(2), []);
});

/** Replays the log as compaction leaves it, and then a repair brings these batches back. */
async function restartWithout(rig, offsets) {
  const batches = offsets.map((offset) => rig.entries[offset].batch);
  for (const offset of offsets) rig.entries[offset].batch = fillerBatch(offset, offset + 1, 0);
  await rig.restart();
  offsets.forEach((offset, nth) => (rig.entries[offset].batch = batches[nth]));
  rig.partition.commit(rig.entries.length);
}

test('aborted records that a repair brings back from an uncompacted replica stay aborted', async (t) => {
  const rig = await partitionRig();
  for (const kind of ['data', 'commit', 'data', 'data'])
    for (const id of [1, 2]) rig.append(id, kind);
  for (const kind of ['data', 'abort']) for (const id of [3, 4]) rig.append(id, kind);
  for (const kind of ['abort', 'data', 'commit']) for (const id of [1, 2]) rig.append(id, kind);
  await restartWithout(rig, [4, 5, 6, 8, 9]);
  t.deepEqual(rig.read(0), [0, 1, 14, 15]);
  await rig.checkpoint();
  await rig.restart();
  t.deepEqual(rig.read(5), [14, 15]);
});

test('so they do across a checkpoint, and a forgotten producer’s commit stands', async (t) => {
  const rig = await partitionRig();
  for (const kind of ['data', 'commit']) rig.append(1, kind);
  rig.partition.commit(2);
  rig.clock.nowMs = DAY_MS;
  await rig.checkpoint();
  rig.append(1, 'data');
  await restartWithout(rig, [2]);
  await rig.checkpoint();
  await rig.restart();
  rig.append(1, 'abort');
  rig.partition.commit(4);
  t.deepEqual(rig.read(0), [0]);
});

test('a transaction does not hang when its marker was both damaged and trimmed away', async (t) => {
  const rig = await partitionRig();
  for (const id of [1, 2]) rig.append(id, 'data');
  rig.append(1, 'commit');
  for (const kind of ['data', 'commit']) rig.append(3, kind);
  rig.append(2, 'data');
  // No replica has it any more, so the repair has put a filler in its place.
  rig.entries[2].batch = fillerBatch(2, 3, 0);
  rig.partition.raiseStart(3);
  await rig.truncate(6);
  rig.partition.commit(6);
  t.is(rig.partition.lastStableOffset, 5);
  rig.append(2, 'abort');
  rig.partition.commit(7);
  t.deepEqual([rig.partition.lastStableOffset, rig.read(3)], [7, [3]]);
});
