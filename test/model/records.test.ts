import test from 'ava';
import fc from 'fast-check';
import { BATCH_HEADER_BYTES, batchField, stamp } from '../../src/model/batch-header.ts';
import { compressions } from '../../src/model/compression/codecs.ts';
import {
  compressionOf,
  decodeBatch,
  encodeBatch,
  encodedRecordBytes,
  splitBatches,
} from '../../src/model/records.ts';
import { checkWithin, altered, recordOf, withPayload } from '../support/batch-forgery.ts';

const producer = { id: 4_000_000_000, epoch: 3, baseSequence: 17 };
const sample = [
  {
    key: Buffer.from('k'),
    value: Buffer.from('keelson '.repeat(20)),
    headers: [
      { key: 'h', value: Buffer.from('1') },
      { key: 'h', value: null },
      { key: 'é', value: Buffer.alloc(0) },
    ],
    timestampMs: 1_700_000_000_000,
  },
  { key: null, value: Buffer.alloc(0), headers: [], timestampMs: 1_699_999_999_000 },
  { key: Buffer.alloc(0), value: null, headers: [], timestampMs: 1_700_000_005_000 },
];

/** The sample, as kafka-python 3.0 encodes it. */
const foreignBatches = {
  none: 'AAAAAAAAAAAAAAD2AAAAAAKodHfCAAAAAAACAAABi8/laAAAAAGLz+V7iAAAAADuaygAAAMAAAARAAAAA+YCAAAAAmvAAmtlZWxzb24ga2VlbHNvbiBrZWVsc29uIGtlZWxzb24ga2VlbHNvbiBrZWVsc29uIGtlZWxzb24ga2VlbHNvbiBrZWVsc29uIGtlZWxzb24ga2VlbHNvbiBrZWVsc29uIGtlZWxzb24ga2VlbHNvbiBrZWVsc29uIGtlZWxzb24ga2VlbHNvbiBrZWVsc29uIGtlZWxzb24ga2VlbHNvbiAGAmgCMQJoAQTDqQAOAM8PAgEAAA4AkE4EAAEA',
  gzip: 'AAAAAAAAAAAAAABzAAAAAAJOEeUTAAEAAAACAAABi8/laAAAAAGLz+V7iAAAAADuaygAAAMAAAARAAAAAx+LCAAPfztrAv97xsTAwMCUfYApOzU1pzg/T2Gw0mxMGUyGTBmMLIdXMvAxnOdnYmQA0hP8WBgYGQAsVdvzxQAAAA==',
  snappy:
    'AAAAAAAAAAAAAAB/AAAAAAJmHM3TAAIAAAACAAABi8/laAAAAAGLz+V7iAAAAADuaygAAAMAAAARAAAAA4JTTkFQUFkAAAAAAQAAAAEAAAA6xQFA5gIAAAACa8ACa2VlbHNvbiD+CAD+CABeCABsBgJoAjECaAEEw6kADgDPDwIBAAAOAJBOBAABAA==',
  lz4: 'AAAAAAAAAAAAAAB8AAAAAAKD3BuCAAMAAAACAAABi8/laAAAAAGLz+V7iAAAAADuaygAAAMAAAARAAAAAwQiTRhoQMUAAAAAAAAALTQAAAD/AuYCAAAAAmvAAmtlZWxzb24gCACF8A0GAmgCMQJoAQTDqQAOAM8PAgEAAA4AkE4EAAEAAAAAAA==',
  zstd: 'AAAAAAAAAAAAAABvAAAAAAJAP3dZAAQAAAACAAABi8/laAAAAAGLz+V7iAAAAADuaygAAAMAAAARAAAAAyi1L/0gxa0BANQC5gIAAAACa8ACa2VlbHNvbiAGAmgCMQJoAQTDqQAOAM8PAgEAAA4AkE4EAAEAAQAro8oS',
};

const storedFrom = (baseOffset, records) =>
  records.map((record, index) => ({ ...record, offset: baseOffset + index }));

const field = fc.option(
  fc.uint8Array({ maxLength: 200, size: 'max' }).map((bytes) => Buffer.from(bytes)),
);
const record = fc
  .tuple(
    field,
    field,
    fc.array(fc.tuple(fc.string({ unit: 'binary' }), field), { maxLength: 3 }),
    fc.oneof(fc.integer({ min: -1, max: 100 }), fc.integer({ min: 0, max: 8.64e15 })),
  )
  .map(([key, value, pairs, timestampMs]) => ({
    key,
    value,
    headers: pairs.map(([name, content]) => ({ key: name, value: content })),
    timestampMs,
  }));

test('a batch is encoded byte for byte as another client encodes it', (t) => {
  const batch = encodeBatch(sample, { producer });
  stamp(batch, 0, 0);
  t.is(batch.toString('base64'), foreignBatches.none);
});

for (const compression of compressions) {
  test(`another client's batch is accepted and read: ${compression}`, (t) => {
    const batch = Buffer.from(foreignBatches[compression], 'base64');
    t.is(checkWithin(batch, batch.length), undefined);
    t.is(batch.toString('base64'), foreignBatches[compression]);
    t.is(compressionOf(batch), compression);
    t.deepEqual(decodeBatch(batch), storedFrom(0, sample));
  });

  test(`any records come back as they went in: ${compression}`, (t) => {
    const roundTrip = (records, baseOffset) => {
      const batch = encodeBatch(records, { compression });
      const sent = Buffer.from(batch);
      t.is(checkWithin(batch, Infinity), undefined);
      t.true(batch.equals(sent));
      stamp(batch, baseOffset, 7);
      t.deepEqual(decodeBatch(batch), storedFrom(baseOffset, records));
    };
    const offsets = fc.integer({ min: 0, max: 2 ** 52 });
    fc.assert(fc.property(fc.array(record, { minLength: 1 }), offsets, roundTrip), {
      seed: 1,
      numRuns: 15,
    });
  });
}

test('the estimate of a record is never too low, and at most 12 bytes too high', (t) => {
  const bounded = (records) => {
    const actual = encodeBatch(records).length - BATCH_HEADER_BYTES;
    const estimate = records.reduce((sum, each) => sum + encodedRecordBytes(each), 0);
    t.true(actual <= estimate && estimate <= actual + 12 * records.length);
  };
  fc.assert(fc.property(fc.array(record, { minLength: 1 }), bounded), { seed: 2 });
});

test('records with gaps between their offsets, as compaction leaves them, keep their offsets', (t) => {
  const atOffset5 = [12, 0, 0, 10, 1, 1, 0];
  t.like(decodeBatch(withPayload(atOffset5)), [{ offset: 5, key: null, value: null }]);
});

test('what cannot be a batch is not encoded', (t) => {
  t.throws(() => encodeBatch([]), { code: 'INVALID_RECORD' });
  for (const timestampMs of [1.5, NaN, Infinity, 2 ** 53]) {
    t.throws(() => encodeBatch([recordOf('a', timestampMs)]), { code: 'INVALID_TIMESTAMP' });
  }
});

test('a damaged batch is not decoded', (t) => {
  const batch = encodeBatch([recordOf('value')]);
  batch[batch.length - 2] ^= 1;
  t.throws(() => decodeBatch(batch), { code: 'CORRUPT_BATCH', message: /checksum/ });
});

test('an unknown codec has no name', (t) => {
  const batch = altered(encodeBatch(sample), (bytes) =>
    bytes.writeInt16BE(5, batchField.attributes),
  );
  t.is(compressionOf(batch), undefined);
});

test('batches are split where they end, and nowhere else', (t) => {
  const [first, second] = [encodeBatch(sample), encodeBatch([recordOf('b')])];
  const both = Buffer.concat([first, second]);
  t.deepEqual(splitBatches(both), { ok: true, value: [first, second] });
  for (let length = 0; length < both.length; length++) {
    t.is(splitBatches(both.subarray(0, length)).ok, length === 0 || length === first.length);
  }
  for (const lie of [-12, -1, 0, 48, 2 ** 31 - 1]) {
    both.writeInt32BE(lie, batchField.length);
    t.like(splitBatches(both), { code: 'CORRUPT_BATCH' });
  }
});
