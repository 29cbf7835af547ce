import test from 'ava';
import fc from 'fast-check';
import { LineRanges } from '../../src/cli/line-ranges.ts';
import { LineSplitter } from '../../src/cli/line-splitter.ts';

const seeded = { seed: 1, numRuns: 500 };

test('lines are the same however the input is cut, up to the first that is too long', (t) => {
  const chunks = fc.array(fc.string({ unit: fc.constantFrom('a', '\n', '\r', '\0', '\xff') }));
  const property = fc.property(chunks, fc.nat(20), (texts, maxBytes) => {
    const all = texts.join('').split('\n');
    if (all.at(-1) === '') all.pop();
    const tooLong = all.findIndex((line) => line.length > maxBytes);

    const splitter = new LineSplitter(maxBytes);
    const lines = texts.flatMap((text) => splitter.split(Buffer.from(text, 'latin1')));
    const got = [...lines, ...splitter.end()].map((line) => line.toString('latin1'));
    t.deepEqual(got, tooLong === -1 ? all : all.slice(0, tooLong));
    t.is(splitter.overflowed, tooLong !== -1);
  });
  fc.assert(property, seeded);
});

test('line numbers in any order make the fewest ranges', (t) => {
  const lines = fc.uniqueArray(fc.integer({ min: 1, max: 25 }), { maxLength: 25, size: 'max' });
  const property = fc.property(lines, (added) => {
    const set = new LineRanges();
    for (const line of added) set.add(line);
    const sorted = added.toSorted((one, other) => one - other);
    const firsts = sorted.filter((line) => !added.includes(line - 1));
    const lasts = sorted.filter((line) => !added.includes(line + 1));
    t.deepEqual(
      set.ranges,
      firsts.map((first, at) => [first, lasts[at]]),
    );
  });
  fc.assert(property, seeded);
});
