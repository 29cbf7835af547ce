import test from 'ava';
import { mergeGroups, planPass } from '../../src/cleaning/plan.ts';
import { expiredOffset } from '../../src/cleaning/retention.ts';
import { lenientTopic } from '../support/batch-forgery.ts';

/** Ten offsets and 100 bytes each, written at the times given. The last is not sealed. */
const segmentsAt = (...times) =>
  times.map((time, index) => ({
    baseOffset: 10 * index,
    endOffset: 10 * index + 10,
    bytes: 100,
    createdMs: time.writtenMs ?? time,
    writtenMs: time,
    maxTimestampMs: time,
    isSealed: index < times.length - 1,
    ...(typeof time === 'object' && time),
  }));

test('age deletes the oldest segments, the last one too, but none after one that stays', (t) => {
  const settings = lenientTopic({ 'retention.ms': 100 });
  t.is(expiredOffset(segmentsAt(0, 50, 900, 0), 40, settings, 1000), 20);
  t.is(expiredOffset(segmentsAt(0, 50), 20, settings, 1000), 20);
  t.is(expiredOffset(segmentsAt(0, 50), 20, lenientTopic({ 'retention.ms': -1 }), 1000), 0);
});

test('a timestamp in the future, or none, counts as the time of the write', (t) => {
  const segments = segmentsAt(
    { writtenMs: 0, maxTimestampMs: 2 ** 50 },
    { writtenMs: 950, maxTimestampMs: -1 },
  );
  t.is(expiredOffset(segments, 20, lenientTopic({ 'retention.ms': 100 }), 1000), 10);
});

test('size never takes a partition below its limit', (t) => {
  const within = (bytes) =>
    expiredOffset(segmentsAt(0, 0, 0, 0), 40, lenientTopic({ 'retention.bytes': bytes }), 0);
  t.deepEqual([400, 300, 201, 200, 0].map(within), [0, 10, 10, 20, 40]);
});

test('retention stops before an open transaction', (t) => {
  t.is(expiredOffset(segmentsAt(0, 0, 0), 15, lenientTopic({ 'retention.ms': 1 }), 1000), 10);
});

const plan = (segments, cleanedOffset, settings = {}, limitOffset = Infinity) =>
  planPass(segments, { cleanedOffset, limitOffset }, lenientTopic(settings), 1000);

test('compaction is due by the dirty share of the sealed segments', (t) => {
  const segments = segmentsAt(0, 0, 0, 0, 0);
  t.like(plan(segments, 20), { isDue: true, dirtyRatio: 0.5 });
  t.like(plan(segments, 30), { isDue: false, dirtyRatio: 0.25 });
  t.false(plan(segments, 40, { 'min.cleanable.dirty.ratio': 0 }).isDue);
  t.is(plan(segments, 0, {}, 25).segments.length, 2);
});

test('the least lag shields new records, and the most forces a pass and a roll', (t) => {
  const segments = segmentsAt(0, 0, 0, 800, 900);
  t.is(plan(segments, 0, { 'min.compaction.lag.ms': 500 }).segments.length, 3);
  t.like(plan(segments, 30, { 'max.compaction.lag.ms': 150 }), { isDue: true, needsRoll: false });
  t.like(plan(segments, 40, { 'max.compaction.lag.ms': 50 }), { isDue: false, needsRoll: true });
});

test('neighbours merge up to the segment size', (t) => {
  t.deepEqual(
    mergeGroups(segmentsAt(0, 0, 0, 0, 0), { bytes: 250, ageMs: Infinity }).map(
      ({ length }) => length,
    ),
    [2, 2, 1],
  );
});
