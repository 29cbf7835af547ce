import { failed, final, log, testBad, testLegal } from '../../support/histories.ts';

const put = (value, offset?, to = log) => ({ type: 'send', log: to, value, offset });
const got = (values, first = 0, from = log) => ({
  type: 'poll',
  records: { [from]: values.split('').map((value, index) => [first + index, value]) },
});
const txn = (steps, more?) => ({ type: 'txn', steps, ...more });
const send = (value, offset?, more?) => ({ type: 'send', steps: [put(value, offset)], ...more });
const poll = (values, first?, more?) => ({ type: 'poll', steps: [got(values, first)], ...more });
const assign = (more?) => ({ type: 'assign', logs: [log], ...more });
const subscribe = (more?) => ({ type: 'subscribe', logs: [log], ...more });
const unknown = { outcome: 'unknown' };
const aborted = failed('TRANSACTION_ABORTED');
const abc = txn([put('a', 0), put('b', 1), put('c', 2)]);
const steady = { rebalanced: [] };

// oxfmt-ignore
testBad([
  ['a send is missing from the final read', 'lost-write', [0, 1], [send('a', 0), final('')]],
  ['a committed transaction that was told no offsets is gone', 'lost-write', [0, 1], [txn([put('a'), put('b')]), final('')]],
  ['a send lands before a transaction that had committed', 'append-order', [0, 1], [txn([put('a'), put('b')]), send('c', 0), final('cab')]],
  ['polls pass a send', 'lost-write', [0, 2], [send('a', 0), send('b', 1), poll('b', 1)]],
  ['no poll ever brings a send', 'unseen-write', [1, 4], [send('a', 0), send('b', 1), assign(), poll('a'), poll('')]],
  ['the history ends with no poll', 'undecided', [1], [poll(''), send('a', 0)]],
  ['only a subscriber, which may not own the log, finds nothing', 'undecided', [0], [send('a', 0), subscribe(), poll('')]],
  ['a poll whose answer was lost may have had it', 'undecided', [0], [send('a', 0), send('b', 1), poll('', 0, unknown), poll('b', 1)]],
  ['a send and a poll disagree', 'conflicting-values', [0, 2], [send('a', 0), send('b', undefined, unknown), poll('b')]],
  ['a send is polled at two offsets', 'duplicate', [0, 1], [send('a', 0), poll('aa')]],
  ['an aborted send is polled', 'failed-write-read', [0, 1], [txn([put('a', 0), put('b', 1)], aborted), poll('a')]],
  ['an aborted transaction polls an aborted send', 'failed-write-read', [0, 1], [send('a', 0, aborted), txn([got('a'), put('b')], aborted)]],
  ['a transaction polls its own send', 'uncommitted-read', [0], [txn([put('a', 0), got('a')])]],
  ['two transactions poll each other’s sends', 'read-cycle', [1, 0], [txn([put('a', 0), got('b', 0, 'other')], { overlaps: 1 }), txn([put('b', 0, 'other'), got('a')], { client: 'y' })]],
  ['three transactions poll in a ring', 'read-cycle', [0, 2, 1], [txn([put('a', 0), got('c', 2)], { overlaps: 2, client: 'x' }), txn([put('b', 1), got('a')], { overlaps: 1, client: 'y' }), txn([put('c', 2), got('b', 1)])]],
  ['half of a doubtful transaction is in the final read', 'torn-transaction', [0, 1], [txn([put('a'), put('b')], unknown), final('a')]],
  ['polls pass half of a doubtful transaction', 'torn-transaction', [0, 1], [txn([put('a', 0), put('b', 1)], unknown), poll('b', 1)]],
  ['a transaction’s sends are swapped', 'producer-order', [0], [txn([put('a', 1), put('b', 0)])]],
  ['a later send lands earlier', 'append-order', [0, 1], [send('a', 1), send('b', 0)]],
  ['an assigned consumer skips', 'reader-skipped', [2, 3, 0], [abc, assign(), poll('a'), poll('c', 2)]],
  ['a consumer that is assigned the log again goes back', 'reader-went-back', [2, 4], [abc, assign(), poll('ab'), assign(), poll('bc', 1)]],
  ['a subscriber skips within a transaction', 'reader-skipped', [2, 0], [abc, subscribe(), txn([got('a'), got('c', 2)], steady)]],
  ['a subscriber goes back with no rebalance', 'reader-went-back', [2, 3], [abc, subscribe({ keepsPlace: true }), poll('abc', 0, steady), poll('c', 2, steady)]],
  ['a send meets an internal error', 'unexpected-error', [0], [send('a', undefined, failed('INTERNAL'))]],
]);

// oxfmt-ignore
testLegal([
  ['markers and aborted sends leave gaps', [send('a', 0), txn([put('x', 2), put('y', 3)], aborted), send('b', 5), assign(), poll('a'), poll('b', 5)]],
  ['the sends of two transactions interleave', [txn([put('a', 0), put('c', 2)], { overlaps: 1, client: 'x' }), txn([put('b', 1), put('d', 3)]), poll('abcd')]],
  ['a doubtful transaction is nowhere, and its offsets are used again', [txn([put('a', 0), put('b', 1)], unknown), send('c', 0), final('c')]],
  ['a consumer starts again after a crash, a seek and an abort', [abc, assign(), poll('abc'), { type: 'crash' }, assign(), poll('ab'), assign({ seeks: true }), poll('a'), txn([got('b', 1), put('x')], aborted), poll('bc', 1)]],
  ['a subscriber that cannot tell of rebalances moves', [abc, subscribe(), txn([got('abc'), got('b', 1)]), poll('a')]],
  ['a subscriber moves in a rebalance', [abc, subscribe({ keepsPlace: true }), poll('abc', 0, steady), poll('b', 1, { rebalanced: [log] })]],
  ['a transaction polls what an earlier one sent', [abc, txn([got('abc'), put('d', 4)]), txn([got('d', 4), got('')])]],
]);
