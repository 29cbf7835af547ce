import test from 'ava';
import { committedOf } from '../../../src/verify/real/kafka/fetcher.ts';

/** Each word is a producer and then `+` for a record or `.` for a marker. `-` has no transaction. */
const messagesOf = (words, from) =>
  words.split(' ').map(([producerId, kind], at) => ({
    offset: String(from + at),
    value: null,
    isControlRecord: kind === '.',
    batchContext: { producerId, inTransaction: producerId !== '-' },
  }));

const committedOffsets = (words, from, aborted) =>
  committedOf({
    messages: messagesOf(words, from),
    abortedTransactions: aborted.map(([producerId, first]) => ({
      producerId,
      firstOffset: String(first),
    })),
  }).map(({ offset }) => Number(offset));

test('aborted transactions that are listed in the order of their ends are all left out', (t) => {
  const aborted = [
    ['b', 1],
    ['a', 0],
  ];
  t.deepEqual(committedOffsets('a+ b+ -+ b. a. a+ b+ a. b.', 0, aborted), [2, 5, 6]);
});

test('several aborted transactions may have begun before the fetch', (t) => {
  const aborted = [
    ['a', 7],
    ['b', 8],
    ['c', 9],
  ];
  t.deepEqual(committedOffsets('c+ b. b+ a. c. b.', 10, aborted), [12]);
});
