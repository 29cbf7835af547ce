import test from 'ava';
import {
  addresses,
  byteRate,
  bytes,
  durationMs,
  keyValues,
  position,
  settings,
} from '../../src/cli/flag-values.ts';

const refusal = { code: 'commander.invalidArgument' };

test('a position is an end, an offset, a time or an age', (t) => {
  t.is(position('end'), 'end');
  t.is(position('beginning'), 'start');
  t.is(position('2027'), 2027);
  t.deepEqual(position('@1800000000'), position('@1800000000000'));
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
  t.is(durationMs('1h30m'), 5_400_000);
  for (const text of ['30', '0s', '25d', '1M', '1h30', '1,5s'])
    t.throws(() => durationMs(text), refusal, text);
});

test('a size counts in thousands or in 1024s, and is refused if it could be misread', (t) => {
  const size = bytes('0', '1TiB');
  t.deepEqual(['12', '1kB', '1.5 KiB', '2M', '2mb', '1Gi'].map(size), [
    12,
    1e3,
    1536,
    2e6,
    2e6,
    2 ** 30,
  ]);
  for (const text of ['', '1.000', '1,5MB', '8Mb', '5m', '-1', '2TiB'])
    t.throws(() => size(text), refusal, text);
  t.deepEqual(['1MB/s', 'none'].map(byteRate('none', 0)), [1e6, 0]);
});

test('a setting with a unit becomes the number that its name asks for', (t) => {
  for (const [name, written, value] of [
    ['retention.ms', '7d', '604800000'],
    ['retention.ms', '-1', '-1'],
    ['log.retention.hours', '2w', '336'],
    ['retention.bytes', ' 1GiB ', '1073741824'],
    ['log.scrub.bytes.per.second', '1MB/s', '1000000'],
    ['broker.rack', '7d', '7d'],
  ]) {
    t.deepEqual(settings(`${name}=${written}`), { [name]: value });
  }
  for (const text of ['log.retention.hours=90m', 'retention.ms=1GiB', 'retention.bytes=7d']) {
    t.throws(() => settings(text), refusal, text);
  }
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
