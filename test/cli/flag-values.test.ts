import test from 'ava';
import { addresses, durationMs, keyValues, position } from '../../src/cli/flag-values.ts';

const refusal = { code: 'commander.invalidArgument' };

test('a position is an end, an offset, a time or an age', (t) => {
  t.is(position('end'), 'end');
  t.is(position('2027'), 2027);
  t.deepEqual(position('2027-01-31T09:00:00+01:00'), new Date('2027-01-31T08:00:00Z'));
  t.deepEqual(position('2027-01-31 09:30'), new Date(2027, 0, 31, 9, 30));
  t.deepEqual(position('2027-01-31'), new Date(2027, 0, 31));
  const [before, age, after] = [Date.now(), position('15m'), Date.now()];
  t.true(age >= before - 900_000 && age <= after - 900_000);
});

test('a position that could be misread is refused', (t) => {
  for (const text of [
    '',
    '-1',
    '1.5',
    '01/02/2027',
    '2027-02-30',
    '2027-13-01',
    '2027-01-01T25:00',
  ]) {
    t.throws(() => position(text), refusal, text);
  }
});

test('a duration needs a unit, and fits a timer', (t) => {
  t.is(durationMs('1.5s'), 1500);
  for (const text of ['30', '0s', '25d']) t.throws(() => durationMs(text), refusal, text);
});

test('a setting splits at its first equals sign', (t) => {
  t.deepEqual(keyValues('b=x=y', { a: '' }), { a: '', b: 'x=y' });
  t.throws(() => keyValues('b'), refusal);
});

test('an address has a host and a port', (t) => {
  t.is(addresses('a.example:1, [::1]:2'), 'a.example:1,[::1]:2');
  for (const text of ['localhost', ':1', 'a:0', 'a:65536', 'http://a:1']) {
    t.throws(() => addresses(text), refusal, text);
  }
});
