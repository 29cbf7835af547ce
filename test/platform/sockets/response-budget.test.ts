import test from 'ava';
import { ResponseBudget } from '../../../src/platform/sockets/response-budget.ts';

const MiB = 1024 * 1024;

function withReaders(...heldMiB) {
  const budget = new ResponseBudget(64 * MiB);
  const cut = [];
  const outlets = heldMiB.map((held, index) => {
    const outlet = budget.open(() => cut.push(index));
    outlet.hold(held * MiB);
    return outlet;
  });
  return { budget, cut, outlets };
}

test('a share shrinks with what the others hold, and never to nothing', (t) => {
  const [first, second] = withReaders(32, 0).outlets;
  t.deepEqual([first.shareBytes, second.shareBytes], [8 * MiB, 4 * MiB]);
  first.hold(100 * MiB);
  t.is(second.shareBytes, 64 * 1024);
  first.close();
  first.hold(MiB);
  t.is(second.shareBytes, 8 * MiB);
});

test('nobody is cut off while half of the budget is free', (t) => {
  const { budget, cut } = withReaders(16, 16);
  budget.inspect(3_600_000);
  t.deepEqual(cut, []);
});

test('past half, stalled readers go after a long wait, the largest first and no more than need be', (t) => {
  const { budget, cut } = withReaders(10, 20, 15);
  budget.inspect(30_000);
  t.deepEqual(cut, []);
  budget.inspect(1000);
  t.deepEqual(cut, [1]);
});

test('past the budget they go soon, but not one that is reading', (t) => {
  const { budget, cut, outlets } = withReaders(50, 10, 10);
  budget.inspect(5000);
  outlets[0].hold(49 * MiB);
  budget.inspect(1000);
  t.deepEqual(cut, [1, 2]);
});

test('a wait for the disk is not held against the reader', (t) => {
  const { budget, cut, outlets } = withReaders(0);
  outlets[0].reserve(70 * MiB);
  budget.inspect(60_000);
  outlets[0].hold(70 * MiB);
  budget.inspect(5000);
  t.deepEqual(cut, []);
  budget.inspect(1000);
  t.deepEqual(cut, [0]);
});

test('room that is only reserved gets nobody else cut off', (t) => {
  const { budget, cut, outlets } = withReaders(0, 1);
  outlets[0].reserve(70 * MiB);
  budget.inspect(60_000);
  t.deepEqual(cut, []);
});
