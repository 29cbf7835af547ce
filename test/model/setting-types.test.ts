import test from 'ava';
import { flag, integer, list, oneOf, voters } from '../../src/model/setting-types.ts';

const parseEach = (type, ...texts) => texts.map((written) => type.parse(written));
const accepted = (type, ...texts) => texts.filter((written) => type.parse(written) !== undefined);

test('an integer is plain digits within its range', (t) => {
  t.deepEqual(parseEach(integer(-1, 10), '-1', '+3', '010'), [-1, 3, 10]);
  t.deepEqual(accepted(integer(-1, 10), '-2', '11', '', '1.0', '1e1', '0x1', '1 ms'), []);
});

test('Kafka’s "never" becomes the largest safe integer, where there is no lower limit', (t) => {
  t.is(integer(1).parse('9223372036854775807'), Number.MAX_SAFE_INTEGER);
  t.is(integer(1, 2 ** 31).parse('9223372036854775807'), undefined);
});

test('a flag is true or false, in any case', (t) => {
  t.deepEqual(parseEach(flag, 'TRUE', 'false'), [true, false]);
  t.deepEqual(accepted(flag, '', '1', 'yes', 'truer'), []);
});

test('a choice is one of those listed', (t) => {
  t.deepEqual(accepted(oneOf('info', 'warn'), 'warn', 'WARN', ''), ['warn']);
});

test('a list ignores spaces and empty items', (t) => {
  t.deepEqual(parseEach(list, ' a, b ,,', ''), [['a', 'b'], []]);
});

test('each voter has an id of its own, and an address with a port', (t) => {
  t.deepEqual(voters.parse('1@a:7091, 2@[::1]:7092'), [
    { id: 1, address: 'a:7091' },
    { id: 2, address: '[::1]:7092' },
  ]);
  t.deepEqual(accepted(voters, '1@a:1,01@b:1', 'a:1', '1@a', '-1@a:1', '1@:1'), []);
});
