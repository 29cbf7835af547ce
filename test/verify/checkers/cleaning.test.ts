import { append, failed, final, log, read, testBad, testLegal } from '../../support/histories.ts';

const compacted = { type: 'cleaning', log, tombstoneMs: 1000 };
const retained = (limits) => ({ type: 'cleaning', log, ...limits });
/** A capital letter is a tombstone. */
const keyed = (value, key, timestampMs = 7) => ({ key, isTombstone: value < 'a', timestampMs });
const put = (key, value, offset, more) =>
  append(value, offset, { keyed: [keyed(value, key)], ...more });
const entry = (key, value, offset, timestampMs) => [offset, value, keyed(value, key, timestampMs)];
const holds = (records, more) => ({ ...final(''), records, ...more });
const from = (start, values, node) => ({
  ...final('', node),
  from: start,
  records: read(values, start).records,
});
const start = (offset) => ({ type: 'start-offset', log, offset });
const trim = (before, more) => ({ type: 'trim', log, before, offset: before, ...more });
const damage = (ruins) => ({ type: 'damage', ruins });
const stuck = (code, subject) => ({ type: 'progress', goal: 'it reads', subject, ...failed(code) });
const outOfRange = (offset) => ({ ...read('', offset), ...failed('OFFSET_OUT_OF_RANGE') });

// oxfmt-ignore
testBad([
  ['the last value of a key is gone', 'lost-write', [2, 3], [compacted, put('k', 'a', 0), put('k', 'b', 1), holds([entry('k', 'a', 0)])]],
  ['a value is removed for another key’s', 'lost-write', [1, 3], [compacted, put('k', 'a', 0), put('l', 'b', 1), holds([entry('l', 'b', 1)])]],
  ['a log that is not compacted drops an old value', 'lost-write', [0, 2], [put('k', 'a', 0), put('k', 'b', 1), holds([entry('k', 'b', 1)])]],
  ['a tombstone that surely failed deletes', 'lost-write', [1, 3], [compacted, put('k', 'a', 0), put('k', 'B', undefined, failed('NOT_LEADER')), holds([])]],
  ['only one replica has lost a record', 'lost-write', [0, 2], [append('a', 0), final('a', 1), final('', 2)]],
  ['a record after the start is gone', 'lost-write', [0, 2], [append('ab', 0), trim(1), from(1, '')]],
  ['a value has moved', 'duplicate', [1, 2], [compacted, put('k', 'a', 1), holds([entry('k', 'a', 0)])]],
  ['a timestamp has changed', 'altered-record', [1, 2], [compacted, put('k', 'a', 0), holds([entry('k', 'a', 0, 8)])]],
  ['a deleted key comes back', 'key-resurrected', [2, 3], [compacted, put('k', 'a', 0), put('k', 'B', 1), holds([entry('k', 'a', 0)])]],
  ['a reader skips the last value of a key', 'reader-skipped', [3, 1], [compacted, put('k', 'a', 0), put('l', 'b', 1), { ...read(''), records: [entry('l', 'b', 1)] }]],
  ['a reader is moved on to the start in silence', 'reader-skipped', [2, 0], [append('ab', 0), trim(1), read('b', 1, 0)]],
  ['a trim is undone', 'start-went-back', [0, 1], [trim(2), start(1)]],
  ['retention is undone', 'start-went-back', [1, 2], [retained({ retentionMs: 1 }), start(2), from(1, '')]],
  ['a log is trimmed too far', 'start-too-high', [2, 0], [append('ab', 0), trim(1), start(2)]],
  ['a trim that surely failed takes effect', 'start-too-high', [1], [trim(1, failed('NOT_LEADER')), start(1)]],
  ['a young record expires', 'start-too-high', [2, 1], [retained({ retentionMs: 100 }), append('a', 0), start(1)]],
  ['a young record expires with one that nobody saw', 'start-too-high', [2, 1], [retained({ retentionMs: 100 }), append('a', 0), start(2)]],
  ['a disk is called damaged before it is', 'unexpected-error', [0], [{ ...read(''), ...failed('DATA_DAMAGED') }, damage()]],
  ['a small log is cut for its size', 'start-too-high', [3, 1], [retained({ retentionBytes: 100 }), append('a', 0, { bytes: 500 }), append('b', 1, { bytes: 99 }), start(1)]],
  ['an offset that is kept is out of range', 'unexpected-error', [1], [trim(1), outOfRange(1)]],
  ['a sound disk is called damaged', 'unexpected-error', [0], [{ ...read(''), ...failed('DATA_DAMAGED') }]],
  ['a log with a good copy stops', 'no-progress', [1], [damage(), stuck('DATA_DAMAGED', log)]],
  ['another log stops with the ruined one', 'no-progress', [1], [damage('other'), stuck('DATA_DAMAGED', log)]],
  ['a ruined quorum stops and does not say why', 'no-progress', [1], [damage('quorum'), stuck('TIMED_OUT')]],
  ['a ruined log stops and does not say why', 'no-progress', [1], [damage(log), stuck('TIMED_OUT', log)]],
]);

// oxfmt-ignore
testLegal([
  ['replicas are compacted at different times', [compacted, put('k', 'a', 0), put('k', 'b', 1), holds([entry('k', 'a', 0), entry('k', 'b', 1)]), holds([entry('k', 'b', 1)], { node: 2 })]],
  ['a tombstone goes after its key', [compacted, put('k', 'a', 0), put('k', 'B', 1), holds([])]],
  ['a tombstone that nobody saw may have deleted', [compacted, put('k', 'a', 0), put('k', 'B', undefined, { outcome: 'unknown' }), holds([])]],
  ['a slow reader misses a tombstone', [compacted, put('k', 'a', 0), put('k', 'B', 1), holds([entry('k', 'a', 0)], { completedMs: 2000 })]],
  ['a trim splits a batch', [append('abc', 0), trim(1), from(1, 'bc', 1), trim(2), from(2, 'c', 2), outOfRange(1)]],
  ['a trim with an unknown outcome takes effect late', [append('a', 0), trim(1, { outcome: 'unknown' }), start(0), start(1)]],
  ['an old record expires', [retained({ retentionMs: 15 }), append('a', 0), start(1)]],
  ['a record that nobody saw expires after a trim', [retained({ retentionMs: 100 }), append('a', 0), trim(1), start(2)]],
  ['a large log is cut for its size', [retained({ retentionBytes: 100 }), append('a', 0), append('b', 1, { bytes: 100 }), start(1)]],
  ['a ruined log stops and says why', [damage(log), stuck('DATA_DAMAGED', log)]],
]);
