import test from 'ava';
import { baseOffsetOf, endOffsetOf, stamp } from '../../src/model/batch-header.ts';
import { fillerBatch } from '../../src/model/filler.ts';
import { encodeBatch } from '../../src/model/records.ts';
import { fittingBatches } from '../../src/replication/mending.ts';

const log = {
  epochs: [
    { epoch: 0, startOffset: 0 },
    { epoch: 2, startOffset: 6 },
  ],
};

const fit = (...batches) =>
  fittingBatches(log, { baseOffset: 3, endOffset: 8 }, batches).map((batch) => [
    baseOffsetOf(batch),
    endOffsetOf(batch),
  ]);

test('another replica’s fillers are clipped to both ends of the damage', (t) => {
  t.deepEqual(fit(fillerBatch(0, 6, 0), fillerBatch(6, 20, 2), fillerBatch(20, 21, 2)), [
    [3, 6],
    [6, 8],
  ]);
});

test('a range that a truncation has outdated is filled only up to a batch that reaches past it', (t) => {
  const record = { key: null, value: null, headers: [], timestampMs: 0 };
  const regrown = encodeBatch([record, record, record]);
  stamp(regrown, 6, 2);
  t.deepEqual(fit(fillerBatch(3, 6, 0), regrown), [[3, 6]]);
  stamp(regrown, 2, 0);
  t.deepEqual(fit(regrown), []);
});

test('a batch of another epoch, out of place or damaged itself fills nothing', (t) => {
  t.deepEqual(fit(fillerBatch(3, 6, 0), fillerBatch(6, 8, 1)), [[3, 6]]);
  t.deepEqual(fit(fillerBatch(3, 7, 0)), []);
  t.deepEqual(fit(fillerBatch(4, 6, 0)), []);
  const damaged = fillerBatch(3, 6, 0);
  damaged[40] ^= 1;
  t.deepEqual(fit(damaged), []);
});
