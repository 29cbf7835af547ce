import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { compilePattern } from '../../src/model/pattern.ts';

test('a pattern with counted repeats, such as one for a UUID, is allowed', (t) => {
  const pattern = unwrap(compilePattern('job-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}'));
  t.true(pattern.testExact('job-123e4567-e89b-12d3-a456-426614174000'));
  t.false(pattern.testExact('job-123e4567'));
});

test('a pattern that would backtrack for ever just fails to match', (t) => {
  t.false(unwrap(compilePattern('(a+)+b')).testExact('a'.repeat(249)));
});

for (const [source, why] of [
  ['(orders', /not valid RE2/],
  ['(?=orders)', /not valid RE2/],
  ['a'.repeat(1001), /longer than 1000/],
  [`(${'a'.repeat(900)}){1000}`, /repeats too much/],
  ['(a?){900}', /too costly/],
]) {
  test(`the pattern ${source.slice(0, 12)} is refused by name`, (t) => {
    const { code, message } = compilePattern(source);
    t.is(code, 'INVALID_PATTERN');
    t.regex(message, why);
  });
}
