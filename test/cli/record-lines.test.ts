import test from 'ava';
import fc from 'fast-check';
import { LineLedger } from '../../src/cli/line-ledger.ts';
import { lineParser, printLines } from '../../src/cli/record-lines.ts';

const parseJson = (text) => lineParser({ format: 'json' })(Buffer.from(text, 'latin1'));

test('a record printed as JSON parses to the same record', (t) => {
  const filled = fc
    .oneof(fc.uint8Array(), fc.string({ unit: 'binary' }))
    .map((it) => Buffer.from(it));
  const bytes = fc.option(filled);
  const plain = { noNullPrototype: true };
  const headers = fc.array(fc.record({ key: fc.string(), value: bytes }, plain));
  const records = fc.record({ key: bytes, value: bytes, headers, timestampMs: fc.nat() }, plain);
  fc.assert(
    fc.property(records, (record) => {
      const line = printLines([{ ...record, offset: 5 }], 2, { format: 'json' });
      t.deepEqual(lineParser({ format: 'json' })(Buffer.from(line)), { ...record, partition: 2 });
    }),
    { seed: 1 },
  );
});

test('a byte-order mark, a carriage return and blank lines change nothing in JSON', (t) => {
  t.deepEqual(parseJson('\xef\xbb\xbf {"value":"v"} \r'), parseJson('{"value":"v"}'));
  t.is(parseJson(' \r'), undefined);
  t.deepEqual(parseJson('{"value":null,"headers":{"a":"1"}}').headers, [
    { key: 'a', value: Buffer.from('1') },
  ]);
});

for (const [line, message] of [
  ['{"value":"caf\xe9"}', /not UTF-8/],
  ['{"value":"v"},', /not JSON/],
  ['[{"value":"v"}]', /not an object/],
  ['{"Value":"v"}', /unknown field "Value"/],
  ['{"key":"k"}', /no "value"/],
  ['{"value":{"id":1}}', /"value" that is not a string/],
  ['{"value":{"base64":"*"}}', /not valid base64/],
  ['{"value":"v","partition":"1"}', /"partition" that is not a whole number/],
  ['{"value":"v","headers":[{}]}', /header with no "key"/],
]) {
  test(`the JSON line ${line} is refused, with the cause`, (t) => {
    t.throws(() => parseJson(line), { message });
  });
}

test('a key ends at the first separator, and an empty one is none', (t) => {
  const parse = (text) => lineParser({ format: 'value', keySeparator: '::' })(Buffer.from(text));
  t.deepEqual(parse('a::b::c'), { key: Buffer.from('a'), value: Buffer.from('b::c') });
  t.is(parse('::v').key, null);
  t.throws(() => parse('v'), { message: /no key separator/ });
});

test('outcomes are told by line, though blank lines are no records', (t) => {
  const ledger = new LineLedger();
  for (const isBlank of [true, false, true, true, false, false]) {
    ledger.linesRead++;
    if (isBlank) ledger.skipLine();
    else ledger.recordCount++;
  }
  ledger.settle([2], 'unknown');
  ledger.settle([0], 'acknowledged');
  ledger.settle([1], 'failed');
  t.like(ledger.describe(), {
    acknowledged: [[1, 4]],
    failed: [[5, 5]],
    unknown: [[6, 6]],
    records: 1,
  });
});
