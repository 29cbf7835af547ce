import test from 'ava';
import { checkHistory } from '../../../src/verify/checkers/check-history.ts';
import {
  append,
  end,
  failed,
  final,
  history,
  read,
  refused,
  testBad,
  testLegal,
  unknown,
} from '../../support/histories.ts';

const topic = 'topic';
const create = (mark, more) => ({ type: 'create-topic', topic, mark, partitionCount: 1, ...more });
const grow = (partitionCount, more) => ({ type: 'add-partitions', topic, partitionCount, ...more });
const remove = (more) => ({ type: 'delete-topic', topic, ...more });
const describe = (mark, partitionCount = 1) => ({
  type: 'describe-topic',
  topic,
  found: { mark, partitionCount },
});
const missing = { type: 'describe-topic', topic, ...failed('UNKNOWN_TOPIC') };
const ordered = { producer: 'producer' };

// oxfmt-ignore
testBad([
  ['an acknowledged write is gone', 'lost-write', [1, 2], [append('a', 0), append('b', 1), final('a')]],
  ['a write that was acknowledged with no offset is gone', 'lost-write', [0, 1], [append('a'), final('')]],
  ['a read to the end misses an acknowledged write', 'stale-end-offset', [0, 1], [append('ab', 0), { ...read('a'), toEnd: true }]],
  ['the run was cut short while it waited for a goal', 'undecided', [0], [{ type: 'progress', goal: 'it works', outcome: 'unknown', completed: undefined }]],
  ['a weak acknowledgement was held to more', 'lost-write', [0, 2], [append('a', 0, { acks: 'leader', mustLast: true }), append('b', 0), final('b')]],
  ['a reader skips a record beyond a wide gap', 'reader-skipped', [2, 0], [append('a', 2 ** 40), append('b', 2 ** 41), read('b', 2 ** 41, 0)]],
  ['a record that was read is gone', 'lost-write', [1, 2], [unknown('a'), read('a'), final('')]],
  ['two values are acknowledged at one offset', 'conflicting-values', [0, 1], [append('a', 0), append('b', 0)]],
  ['two readers disagree', 'conflicting-values', [2, 3], [unknown('a'), unknown('b'), read('a'), read('b')]],
  ['a value is at two offsets', 'duplicate', [0, 1], [append('a', 0), read('aa')]],
  ['a weakly acknowledged value has moved', 'duplicate', [0, 1], [append('a', 3, { acks: 'leader' }), read('a')]],
  ['a write that surely failed is read', 'failed-write-read', [0, 1], [append('a', undefined, failed('NOT_LEADER')), read('a')]],
  ['a value of another partition is read', 'unwritten-value', [1], [append('a', 0, { log: 'other' }), read('a')]],
  ['half of a batch is kept', 'torn-batch', [0, 1], [unknown('ab'), final('a')]],
  ['a batch is split', 'torn-batch', [0, 2], [unknown('ab'), unknown('c'), read('acb')]],
  ['a producer’s writes are swapped', 'producer-order', [0, 1, 2], [unknown('a', ordered), unknown('b', ordered), read('ba')]],
  ['a reader skips a record', 'reader-skipped', [1, 0], [append('ab', 0), read('b', 1, 0)]],
  ['a reader goes back', 'reader-went-back', [1], [append('ab', 0), read('ab', 0, 1)]],
  ['a replica lacks a record', 'replicas-differ', [1, 2], [unknown('a'), final('a', 1), final('', 2)]],
  ['a later append lands earlier', 'append-order', [0, 1], [append('a', 1), append('b', 0)]],
  ['the end offset counts an append that has not begun', 'append-order', [0, 1], [end(1), append('a', 0)]],
  ['the end offset misses an acknowledged write', 'stale-end-offset', [0, 1], [append('a', 0), end(0)]],
  ['the end offset goes back', 'stale-end-offset', [1, 2], [unknown('a'), end(1), end(0)]],
  ['a reader is ahead of the end offset', 'stale-end-offset', [1, 2], [unknown('a'), read('a'), end(0)]],
  ['a conditional append lands elsewhere', 'condition-ignored', [1], [append('a', 0), append('b', 1, { expectedOffset: 0 })]],
  ['the right expected offset is refused', 'false-refusal', [0, 1, 2], [append('a', 0), refused('b', 1), append('c', 1)]],
  ['a refusal rests on a write that never commits', 'false-refusal', [1, 2], [unknown('a'), refused('b', 0), end(0)]],
  ['two refusals cannot both be true', 'false-refusal', [1, 2, 3], [unknown('a'), refused('b', 0), refused('c', 1), end(1)]],
  ['a new topic is missing', 'metadata-not-linearizable', [0, 1], [create(1), missing]],
  ['a topic is created twice', 'metadata-not-linearizable', [0, 1], [create(1), create(2)]],
  ['a deleted topic is described', 'metadata-not-linearizable', [1, 2], [create(1), remove(), describe(1)]],
  ['added partitions are missing', 'metadata-not-linearizable', [1, 2], [create(1), grow(2), describe(1)]],
  ['a creation that surely failed took effect', 'metadata-not-linearizable', [1], [create(1, failed('TIMED_OUT')), describe(1)]],
  ['a node reports an internal error', 'unexpected-error', [0], [end(undefined, failed('INTERNAL'))]],
  ['a lasting topic is unknown', 'unexpected-error', [0], [append('a', undefined, failed('UNKNOWN_TOPIC'))]],
  ['a goal is not reached', 'no-progress', [0], [{ type: 'progress', goal: 'it works', ...failed('TIMED_OUT') }]],
]);

// oxfmt-ignore
testLegal([
  ['a write with an unknown outcome lands late, or never', [unknown('a'), unknown('b'), append('c', 0), end(1), final('ca')]],
  ['a weakly acknowledged write is lost', [append('a', 0, { acks: 'leader' }), end(0), append('b', 0), final('b')]],
  ['a weak acknowledgement that must last is ahead of the end offset', [append('a', 0, { acks: 'leader', mustLast: true }), end(0), final('a')]],
  ['concurrent appends land in either order', [append('a', 1, { overlaps: 1 }), append('b', 0), final('ba')]],
  ['a slow read gives an old end offset', [end(0, { overlaps: 1 }), append('a', 0)]],
  ['a concurrent append explains a refusal', [refused('a', 0, { overlaps: 1 }), append('b', 0)]],
  ['an offset that the log has yet to reach is refused', [unknown('a'), refused('b', 1), end(1)]],
  ['a read to the end overlaps a write', [append('a', 0), { ...read('a'), toEnd: true, overlaps: 1 }, append('b', 1)]],
  ['offsets have a gap', [append('a', 0), append('b', 5), read('b', 5, 1)]],
  ['a creation with an unknown outcome takes effect late', [create(1, { outcome: 'unknown' }), missing, describe(1)]],
  ['a topic lives twice', [create(1), create(2, failed('TOPIC_EXISTS')), grow(1, failed('INVALID_PARTITIONS')), remove(), missing, create(3), grow(4), describe(3, 4)]],
  ['a deletion overlaps the reads around it', [create(1), remove({ overlaps: 2 }), describe(1), missing]],
]);

test('a search that passes its limit is undecided, not valid', (t) => {
  const doubts = Array.from({ length: 24 }, (_, index) => grow(index + 2, { outcome: 'unknown' }));
  const operations = history(create(1), ...doubts, describe(2));
  const kindsWithin = (limits) => checkHistory(operations, { limits }).map(({ kind }) => kind);
  t.deepEqual(kindsWithin({}), ['metadata-not-linearizable']);
  t.deepEqual(kindsWithin({ maxSteps: 0 }), ['undecided']);
  t.deepEqual(kindsWithin({ maxMemoryBytes: 10 }), ['undecided']);
  t.deepEqual(kindsWithin({ isOverdue: () => true }), ['undecided']);
});

test('what follows from one fault is counted, and shown once', (t) => {
  const found = checkHistory(history(append('abc', 0), final('', 1), final('', 2)));
  t.like(found, [{ kind: 'lost-write', echoes: 2 }]);
});
