import test from 'ava';
import fc from 'fast-check';
import { batchField, batchFlag, maxTimestampOf, writeInt64 } from '../../src/model/batch-header.ts';
import { checkBatch } from '../../src/model/batch-validation.ts';
import { compress, compressions } from '../../src/model/compression/codecs.ts';
import { decodeBatch, encodeBatch } from '../../src/model/records.ts';
import {
  checkWithin,
  lenientTopic,
  altered,
  payloadOf,
  recordOf,
  withPayload,
} from '../support/batch-forgery.ts';

const records = [
  recordOf('first '.repeat(12), 2000),
  { ...recordOf('second', 9000), key: Buffer.from('key') },
  { ...recordOf('third', 4000), headers: [{ key: 'name', value: Buffer.from('value') }] },
];
const good = encodeBatch(records, { producer: { id: 5, epoch: 0, baseSequence: 0 } });

const set = (field, bytes, value) =>
  altered(good, (batch) =>
    bytes === 8
      ? batch.writeBigInt64BE(BigInt(value), batchField[field])
      : batch.writeIntBE(value, batchField[field], bytes),
  );
const spanning = (count) =>
  altered(set('recordCount', 4, count), (batch) =>
    batch.writeInt32BE(count - 1, batchField.lastOffsetDelta),
  );

// A record is: length, attributes, timestamp, offset, key, value, headers. 2 means 1, and 1 means -1.
// oxfmt-ignore
const refusals = {
  'no bytes': [Buffer.alloc(0), 'CORRUPT_BATCH', /shorter than a header/],
  'a missing byte': [good.subarray(0, -1), 'CORRUPT_BATCH', /declares/],
  'a second batch behind it': [Buffer.concat([good, good]), 'CORRUPT_BATCH', /declares/],
  'an old format': [set('magic', 1, 1), 'INVALID_RECORD', /format 1/],
  'a future format': [set('magic', 1, 3), 'CORRUPT_BATCH', /format 3/],
  'an unknown codec': [set('attributes', 2, 5), 'UNSUPPORTED_COMPRESSION', /id 5/],
  'control records': [set('attributes', 2, batchFlag.control), 'INVALID_RECORD', /control/],
  'a transaction but no producer': [altered(encodeBatch(records), (batch) => batch.writeInt16BE(batchFlag.transactional, batchField.attributes)), 'INVALID_RECORD', /transactional/],
  'a delete horizon': [set('attributes', 2, batchFlag.deleteHorizon), 'INVALID_RECORD', /horizon/],
  'the log’s append time': [set('attributes', 2, batchFlag.logAppendTime), 'INVALID_TIMESTAMP', /append time/],
  'a timestamp past 2^53': [set('baseTimestamp', 8, 2n ** 63n - 1n), 'INVALID_TIMESTAMP', /out of range/],
  'no records': [spanning(0), 'INVALID_RECORD', /no records/],
  'a span unlike its count': [set('lastOffsetDelta', 4, 7), 'INVALID_RECORD', /spans 8/],
  'more records than it declares': [spanning(2), 'INVALID_RECORD', /Record 2 .* more than/],
  'two billion records declared': [spanning(2 ** 31 - 1), 'INVALID_RECORD', /Record 3 .* past the end/],
  'a negative producer id': [set('producerId', 8, -2), 'INVALID_RECORD', /producer id/],
  'a producer id past 2^53': [set('producerId', 8, 2n ** 60n), 'INVALID_RECORD', /producer id/],
  'a producer with no epoch': [set('producerEpoch', 2, -1), 'INVALID_RECORD', /no epoch/],
  'a producer with no sequence': [set('baseSequence', 4, -1), 'INVALID_RECORD', /no sequence/],
  'a record out of place': [withPayload([12, 0, 0, 2, 1, 1, 0]), 'INVALID_RECORD', /at offset 1/],
  'a record of another length': [withPayload([10, 0, 0, 0, 1, 1, 0]), 'INVALID_RECORD', /as long as/],
  'a key longer than the batch': [withPayload([12, 0, 0, 0, 100, 1, 0]), 'INVALID_RECORD', /impossible/],
  'a value of length -2': [withPayload([12, 0, 0, 0, 1, 3, 0]), 'INVALID_RECORD', /impossible/],
  'a negative header count': [withPayload([12, 0, 0, 0, 1, 1, 1]), 'INVALID_RECORD', /header count/],
  'a header with no name': [withPayload([16, 0, 0, 0, 1, 1, 2, 1, 1]), 'INVALID_RECORD', /no name/],
  'an endless number': [withPayload(Buffer.alloc(20, 128)), 'INVALID_RECORD', /too long/],
};

for (const [what, [batch, code, message]] of Object.entries(refusals)) {
  test(`a batch with ${what} is refused, and left as it was`, (t) => {
    const checked = Buffer.from(batch);
    const refusal = checkWithin(checked, Infinity);
    t.like(refusal, { code, outcome: 'failed' });
    t.regex(refusal.message, message);
    t.true(checked.equals(batch));
  });
}

test('a batch may be as large as the limit, and no larger', (t) => {
  t.is(checkWithin(good, good.length), undefined);
  t.like(checkWithin(good, good.length - 1), { code: 'RECORD_TOO_LARGE' });
});

test('a flipped bit anywhere under the checksum is found', (t) => {
  for (let at = batchField.checksum; at < good.length; at++) {
    const batch = Buffer.from(good);
    batch[at] ^= 1 << (at % 8);
    t.is(checkWithin(batch, Infinity)?.code, 'CORRUPT_BATCH');
  }
});

for (const compression of compressions) {
  const batch = encodeBatch(records, { compression });

  test(`a misstated latest timestamp is corrected: ${compression}`, (t) => {
    for (const stated of [-1, 4000, 9001]) {
      const sent = altered(batch, (bytes) => writeInt64(bytes, stated, batchField.maxTimestamp));
      t.is(checkWithin(sent, Infinity), undefined);
      t.is(maxTimestampOf(sent), 9000);
      t.true(sent.equals(batch));
    }
  });

  test(`fuzzed batches are refused, or can be read: ${compression}`, (t) => {
    const pack = (plain) => (compression === 'none' ? plain : compress(compression, plain));
    const targets = [
      (damage) => withPayload(damage(payloadOf(batch)), compression, batch),
      (damage) => withPayload(pack(damage(payloadOf(good))), compression, batch),
      (damage) => altered(batch, (bytes) => damage(bytes).copy(bytes)),
    ];
    const edit = fc.tuple(fc.nat(1000), fc.nat(2), fc.uint8Array({ maxLength: 2 }));
    const splice = (bytes, [place, removed, added]) => {
      const at = place % bytes.length;
      return Buffer.concat([bytes.subarray(0, at), added, bytes.subarray(at + removed)]);
    };

    const verdicts = new Set();
    const survives = (target, edits) => {
      const fuzzed = target((bytes) => edits.reduce(splice, bytes));
      const refusal = checkWithin(fuzzed, Infinity);
      verdicts.add(refusal?.code ?? 'accepted');
      return refusal !== undefined || decodeBatch(fuzzed).length === records.length;
    };
    const edits = fc.array(edit, { minLength: 1, maxLength: 3 });
    fc.assert(fc.property(fc.constantFrom(...targets), edits, survives), {
      seed: 3,
      numRuns: 2000,
    });
    for (const verdict of ['accepted', 'CORRUPT_BATCH', 'INVALID_RECORD']) {
      t.true(verdicts.has(verdict), verdict);
    }
  });
}

test('a compacted topic refuses a record with no key, by name', (t) => {
  const topic = lenientTopic({ 'cleanup.policy': ['compact', 'delete'] });
  t.regex(checkBatch(good, topic, 0).message, /Record 0 has no key/);
  t.is(checkBatch(encodeBatch([records[1]]), topic, 0), undefined);
});

test('a timestamp too far from the broker’s clock is refused, and none at all is not', (t) => {
  const topic = lenientTopic({
    'message.timestamp.before.max.ms': 5000,
    'message.timestamp.after.max.ms': 3000,
  });
  t.regex(checkBatch(good, topic, 5999).message, /Record 1 .*after.max.ms/);
  t.is(checkBatch(good, topic, 6000), undefined);
  t.is(checkBatch(good, topic, 7000), undefined);
  t.regex(checkBatch(good, topic, 7001).message, /Record 0 .*before.max.ms/);
  t.is(checkBatch(encodeBatch([recordOf('v', -1)]), topic, 7001), undefined);
});

test('under LogAppendTime every record reads with the broker’s time', (t) => {
  const batch = encodeBatch(records, { compression: 'gzip' });
  t.is(
    checkBatch(batch, lenientTopic({ 'message.timestamp.type': 'LogAppendTime' }), 77),
    undefined,
  );
  t.deepEqual(
    decodeBatch(batch).map(({ timestampMs }) => timestampMs),
    [77, 77, 77],
  );
});
