import test from 'ava';
import fc from 'fast-check';
import { encode } from '../../../../src/api/grpc/contract.ts';
import { Room } from '../../../../src/api/grpc/reading/room.ts';
import { Unread } from '../../../../src/api/grpc/reading/unread.ts';
import { KeptRecords } from '../../../../src/cleaning/thinning.ts';
import { stamp } from '../../../../src/model/batch-header.ts';
import { fillerBatch } from '../../../../src/model/filler.ts';
import { RecordCursor } from '../../../../src/model/record-cursor.ts';
import { encodeBatch } from '../../../../src/model/records.ts';

const LIMIT_BYTES = 1024;

const batchPlan = fc.record({
  records: fc.array(fc.record({ bytes: fc.nat(300), headers: fc.nat(3), isKept: fc.boolean() }), {
    minLength: 1,
    maxLength: 6,
  }),
  compression: fc.constantFrom('none', 'gzip'),
  becomesFiller: fc.boolean(),
});

/** A log as compaction leaves it, and the offsets that still have a record. */
function compactedLog(plans) {
  const log = { batches: [], kept: [], endOffset: 0 };
  for (const { records, compression, becomesFiller } of plans) {
    const baseOffset = log.endOffset;
    log.endOffset += records.length;
    const batch = encodeBatch(
      records.map(({ bytes, headers }) => ({
        key: Buffer.from('key'),
        value: Buffer.alloc(bytes),
        headers: Array.from({ length: headers }, () => ({ key: 'näme', value: Buffer.alloc(130) })),
        timestampMs: 2 ** 50,
      })),
      { compression },
    );
    stamp(batch, baseOffset, 0);
    const survivors = new KeptRecords();
    for (const cursor = new RecordCursor(batch); cursor.next();) {
      if (!records[cursor.index].isKept) continue;
      survivors.add(cursor);
      log.kept.push(baseOffset + cursor.index);
    }
    const isGone = survivors.count === 0 && becomesFiller;
    log.batches.push(isGone ? fillerBatch(baseOffset, log.endOffset, 0) : survivors.asBatch(batch));
  }
  return log;
}

test('a compacted log is read whole and in order, in responses that keep to their limits', (t) => {
  const plans = fc.array(batchPlan, { minLength: 1, maxLength: 8 });
  const property = fc.property(
    plans,
    fc.nat(),
    fc.nat(50),
    fc.integer({ min: 1, max: 9 }),
    (planned, from, span, maxRecords) => {
      const { batches, kept, endOffset } = compactedLog(planned);
      const startOffset = from % planned[0].records.length;
      const stopOffset = startOffset + span;
      const unread = new Unread({ batches, aborted: [] }, 'records', startOffset, stopOffset);
      const seen = [];
      while (!unread.isSpent) {
        const before = unread.offset;
        const { records, failure } = unread.take(new Room(LIMIT_BYTES, 0, maxRecords));
        seen.push(...records.map(({ offset }) => offset));
        t.true(!failure && unread.offset > before && records.length <= maxRecords);
        t.true(encode('Read', 'response', { records }).length <= LIMIT_BYTES);
        t.deepEqual(
          seen,
          kept.filter((offset) => offset >= startOffset && offset < unread.offset),
        );
      }
      t.is(unread.offset, Math.min(endOffset, stopOffset));
    },
  );
  fc.assert(property, { seed: 1, numRuns: 200 });
});
