import { append, final, testBad, testLegal, unknown } from '../../support/histories.ts';

const entry = (account, change, balance?, transfer?) => ({
  entry: { account, change, balance, transfer },
});
const opening = append('a', 0, entry('x', 10, 10));
const debit = append('b', 1, entry('x', -3, 7, 't'));
const credit = (value, balance?) => unknown(value, entry('y', 3, balance, 't'));

// oxfmt-ignore
testBad([
  ['a debit has no credit', 'wrong-total', [1], [opening, debit, credit('c'), final('ab')]],
  ['a credit is made twice', 'wrong-total', [1, 2, 3], [opening, debit, credit('c'), credit('d'), final('abcd')]],
  ['a balance forgets a debit', 'wrong-balance', [1, 3], [opening, debit, credit('c'), append('d', 3, entry('x', 1, 11)), final('abcd')]],
  ['a balance counts an entry that never landed', 'wrong-balance', [3], [opening, debit, credit('c', 3), credit('d', 6), final('abd')]],
]);

// oxfmt-ignore
testLegal([
  ['a credit is tried twice and lands once', [opening, debit, credit('c', 3), credit('d', 3), final('abd')]],
  ['a credit has yet to be read back', [opening, debit, credit('c')]],
]);
