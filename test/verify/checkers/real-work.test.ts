import test from 'ava';
import { doubtOf, findIdleness } from '../../../src/verify/checkers/real-work.ts';
import { append, final, history, log, read, unknown } from '../../support/histories.ts';

const doubt = (kind, ...operations) => doubtOf(history(...operations), kind, []);
const work = [append('a', 0), read('a')];

test('every value that must last has to be read back', (t) => {
  t.is(doubt('log', ...work), undefined);
  t.regex(doubt('log', append('ab', 0), read('a')), /^b was acknowledged/);
  t.regex(doubt('log', { type: 'cleaning', log }, ...work, append('b', 1)), /^b was acknowledged/);
  const write = unknown('b', { transaction: 't' });
  const commit = { type: 'commit-transaction', transaction: 't', instance: 'i' };
  t.is(doubt('log', ...work, write), undefined);
  t.regex(doubt('transactions', ...work, write, commit), /^b was acknowledged/);
});

test('a ledger counts once it has been read back, though its writes had no answers', (t) => {
  const entry = unknown('b', { entry: { account: 'x', change: 1 } });
  t.regex(doubt('bank', ...work, entry, read('ab')), /no final read/);
  t.regex(doubt('bank', ...work, entry, final('a')), /no successful ledger entry/);
  t.is(doubt('bank', ...work, entry, final('ab')), undefined);
});

test('polls that all come back empty are no work', (t) => {
  const poll = (records) => ({
    type: 'poll',
    steps: [{ type: 'poll', records: { log: records } }],
  });
  t.regex(findIdleness(history(append('a', 0), poll([])), 'queue'), /read of a record/);
  t.is(findIdleness(history(append('a', 0), poll([[0, 'a']])), 'queue'), undefined);
});
