import {
  append,
  failed,
  final,
  log,
  read,
  testBad,
  testLegal,
  unknown,
} from '../../support/histories.ts';

const other = { log: 'other' };
const write = (value, more) => unknown(value, { transaction: 't', ...more });
const commit = (more) => ({
  type: 'commit-transaction',
  transaction: 't',
  instance: 'old',
  ...more,
});
const start = (instance, more) => ({
  type: 'start-producer',
  transactionalId: 'id',
  instance,
  ...more,
});
const inDoubt = { outcome: 'unknown' };
const toEnd = (values, more) => ({ ...read(values), toEnd: true, ...more });

const inputs = [
  { type: 'pipeline', log, roles: ['out'] },
  append('ab', 0),
  { ...read('ab'), type: 'consume', group: 'group' },
  { type: 'committed-offset', log, group: 'group', offset: 2 },
  final('ab'),
];
const output = (value, source, tally) =>
  unknown(value, { ...other, source: { value: source, role: 'out' }, tally });
const outputs = (values) => ({ ...final(values), ...other });

// oxfmt-ignore
testBad([
  ['an aborted record is read', 'uncommitted-read', [0, 1], [write('a'), read('a')]],
  ['an open record is read', 'uncommitted-read', [0, 1, 2], [write('a'), read('a'), commit()]],
  ['a commit that surely failed is read', 'failed-commit-read', [1, 2], [write('a'), commit(failed('TRANSACTION_ABORTED')), read('a')]],
  ['one partition of two has it', 'torn-transaction', [1, 2, 3, 4], [write('a'), write('b', other), commit(inDoubt), final('a'), outputs('')]],
  ['a committed transaction is gone', 'lost-write', [0, 1, 2], [write('a'), commit(), final('')]],
  ['a read after the commit misses it', 'commit-not-seen', [1, 2], [write('a'), commit(), toEnd(''), final('a')]],
  ['a fenced producer commits', 'zombie-committed', [2, 3, 4], [start('old'), write('a'), start('new'), commit(inDoubt), final('a')]],
  ['an input has no output', 'missing-output', [1], [...inputs, output('x', 'a'), output('y', 'b'), outputs('x')]],
  ['an input has two outputs', 'repeated-output', [5, 6], [...inputs, output('x', 'a'), output('y', 'a'), outputs('xy')]],
  ['state keeps what an abort undid', 'wrong-state', [6], [...inputs, output('x', 'a', 1), output('y', 'b', 3), outputs('xy')]],
  ['a commit is refused for a wrong reason', 'unexpected-error', [0], [commit(failed('INVALID_TRANSACTION_STATE'))]],
]);

// oxfmt-ignore
testLegal([
  ['an acknowledged write is aborted', [append('a', 0, { transaction: 't' }), final('')]],
  ['a commit in doubt took effect', [write('a'), write('b', other), commit(inDoubt), final('a'), outputs('b')]],
  ['a commit in doubt did not', [write('a'), write('b', other), commit(inDoubt), final(''), outputs('')]],
  ['a read overlaps the commit', [write('a'), toEnd('', { overlaps: 1 }), commit(), final('a')]],
  ['a commit races the successor', [start('old'), write('a'), commit({ overlaps: 1 }), start('new'), final('a')]],
  ['two starts overlap, so either may have won', [start('old', { overlaps: 1 }), start('new'), write('a'), commit(), final('a')]],
  ['an input is processed again after an abort', [...inputs, output('w', 'a', 1), output('x', 'a', 1), output('y', 'b', 2), outputs('xy')]],
]);
