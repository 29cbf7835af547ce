import { append, failed, log, read, testBad, testLegal } from '../../support/histories.ts';

const about = { log, group: 'group' };
/** It asked for the grant just before the operation at that position. */
const own = (client, position, more) => ({
  type: 'own',
  ...about,
  client,
  asked: 10 * position - 1,
  ...more,
});
const consume = (values, first, from) => ({
  ...read(values, first, from),
  type: 'consume',
  ...about,
});
const commit = (offset, client = 'x', more) => ({
  type: 'commit',
  ...about,
  offset,
  client,
  ...more,
});
const committed = (offset, more) => ({ type: 'committed-offset', ...about, offset, ...more });
const input = append('abc', 0);
const all = consume('abc', 0);
const elsewhere = { log: 'other' };
const open = { outcome: 'unknown', completed: undefined };

// oxfmt-ignore
testBad([
  ['an offset passes a record that nobody had', 'record-skipped', [3, 0], [input, consume('a', 0), commit(2), committed(2)]],
  ['an offset is committed before the work is done', 'record-skipped', [2, 0], [input, commit(1), committed(1), all]],
  ['a member’s records have a gap', 'reader-skipped', [1, 0], [input, consume('c', 2, 1)]],
  ['a member goes back with no rebalance', 'reader-went-back', [1], [input, consume('a', 0, 2)]],
  ['a live member’s partition is granted to another', 'two-owners', [0, 1, 2], [own('x', 0, open), own('y', 1), commit(0, 'x', elsewhere)]],
  ['two members commit a partition in turn', 'two-owners', [1, 2, 3], [own('y', 0), own('x', 1, open), commit(0, 'y'), commit(0, 'x')]],
  ['two members commit a partition in one epoch', 'two-owners', [0, 2], [commit(0, 'x', { epoch: 3 }), commit(0, 'y', { epoch: 4 }), commit(0, 'y', { epoch: 3 })]],
  ['a read misses a commit', 'offset-went-back', [2, 3], [input, all, commit(2), committed(0)]],
  ['a late commit lowers the offset', 'offset-went-back', [4, 5], [input, all, commit(1, 'x', open), commit(2, 'x', open), committed(2), committed(1)]],
  ['a successor begins before the last commit', 'offset-went-back', [2, 3], [input, all, commit(2), own('y', 3, { offset: 1 })]],
  ['a successor that was told no offset reads what was committed', 'offset-went-back', [2, 3, 4], [input, all, commit(2), own('client', 3, open), consume('bc', 1)]],
  ['a commit that surely failed is read', 'unwritten-offset', [3, 2], [input, all, commit(2, 'x', failed('UNKNOWN_MEMBER')), committed(2)]],
  ['an offset is read before its commit began', 'unwritten-offset', [2, 3], [input, all, committed(2), commit(2)]],
  ['a commit meets an internal error', 'unexpected-error', [0], [commit(0, 'x', failed('INTERNAL'))]],
]);

// oxfmt-ignore
testLegal([
  ['a partition is handed over', [input, own('x', 1, { overlaps: 2 }), all, commit(1), own('y', 4, { offset: 1 }), consume('bc', 1), commit(3, 'y'), committed(3), commit(0, 'x', elsewhere)]],
  ['a static member’s successor commits in its epoch', [commit(0, 'x', { epoch: 3, instanceId: 'i' }), commit(0, 'y', { epoch: 3, instanceId: 'i' }), commit(0, 'z', { epoch: 3, ...failed('UNKNOWN_MEMBER') })]],
  ['a lapsed member thinks that it still owns', [input, own('x', 1, open), own('y', 2), all, commit(3, 'x', failed('UNKNOWN_MEMBER'))]],
  ['a member hears late of a grant that has passed on', [own('y', 0, open), own('x', 0, open), commit(0, 'y')]],
  ['a commit with an unknown outcome lands late', [input, all, commit(2, 'x', open), committed(0), committed(2)]],
  ['a slow read gives an old offset', [input, all, committed(0, { overlaps: 1 }), commit(2)]],
]);
