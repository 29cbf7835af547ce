import test from 'ava';
import { checkHistory } from '../../../src/verify/checkers/check-history.ts';
import { linearize } from '../../../src/verify/checkers/linearizability.ts';
import { register } from '../../../src/verify/checkers/register.ts';
import { seededRandom } from '../../../src/verify/simulator/seeded-random.ts';
import { failed, history, testBad, testLegal } from '../../support/histories.ts';
import { registerHistory } from '../../support/register-histories.ts';

const action = (name, more) => ({ type: 'action', model: 'register', key: 'x', name, ...more });
const write = (input, more?) => action('write', { input, ...more });
const read = (output, more?) => action('read', { output, ...more });
const cas = (expected, next, more?) => action('cas', { input: [expected, next], ...more });
const unknown = { outcome: 'unknown' };
const noise = (count, value) => Array.from({ length: count }, () => write(value, { key: 'y' }));
const kind = 'not-linearizable';

// oxfmt-ignore
testBad([
  ['a read is stale', kind, [1, 2], [write(1), write(2), read(1)]],
  ['a read misses the only write', kind, [0, 1], [write(1), read(null)]],
  ['a value was never written', kind, [1], [write(1), read(7)]],
  ['a write that surely failed is read', kind, [1], [write(1, failed('NOT_LEADER')), read(1)]],
  ['two swaps take the same value', kind, [1, 2], [write(1), cas(1, 2), cas(1, 3)]],
  ['a swap is refused the value that it expects', kind, [0, 1], [write(1), cas(1, 2, { output: false })]],
  ['two reads see a slow write in the wrong order', kind, [2, 3], [write(1), write(2, { overlaps: 2 }), read(2), read(1)]],
  ['a write with an unknown outcome takes effect twice', kind, [1, 2, 3], [write(1, unknown), read(1), write(2), read(1)]],
  ['a stale read lies far from its cause', kind, [1, 52], [write(1), write(2), ...noise(50, 1), read(1)]],
  ['a value is changed', kind, [1], [write({ a: [1] }), read({ a: [2] })]],
]);

// oxfmt-ignore
testLegal([
  ['a write with an unknown outcome lands late, or never', [write(1, unknown), write(2, unknown), write(3), read(1)]],
  ['two like writes with unknown outcomes both land', [write(1, unknown), write(1, unknown), read(1), write(2), read(1)]],
  ['a value that nobody reads explains a refusal', [write(1), write(9, unknown), cas(1, 2, { output: false })]],
  ['the output of a swap with an unknown outcome means nothing', [write(1), cas(1, 2, { ...unknown, output: false }), read(2)]],
  ['keys have nothing to do with each other', [write(1), write(2, { key: 'y' }), read(1)]],
  ['equal values are the same', [write({ a: [1] }), cas({ a: [1] }, 2), read(2)]],
  ['forty operations are open at once', [...Array.from({ length: 40 }, (_, at) => cas(39 - at, 40 - at, { overlaps: 40 - at })), write(0), read(40)]],
]);

/** Tries every order, with none of the search's short cuts. `isDoubted` ones may be left out. */
function hasOrder(state, left, isDoubted = (_operation) => false) {
  const deadlineOf = ({ outcome, completed }) => (outcome === 'ok' ? completed : Infinity);
  const deadline = Math.min(...left.map(deadlineOf));
  if (deadline === Infinity) return true;
  return left.some((one) => {
    if (one.invoked > deadline) return false;
    const rest = left.filter((other) => other !== one);
    const isUnsure = one.outcome === 'unknown' || isDoubted(one);
    if (isDoubted(one) && hasOrder(state, rest, isDoubted)) return true;
    if (isUnsure && register.isRead(one)) return false;
    const next = register.step(state, isUnsure ? { ...one, output: undefined } : one);
    return next !== undefined && hasOrder(next, rest, isDoubted);
  });
}

test('the search agrees with one that tries every order, and its proofs have nothing to spare', (t) => {
  const random = seededRandom(1);
  const counts = { linearizable: 0, violated: 0 };
  for (let round = 0; round < 1500; round++) {
    const operations = registerHistory(random, {
      operations: random.integer(2, 8),
      clients: random.integer(1, 4),
      keys: 1,
      values: random.pick([2, 3, Infinity]),
      unknownChance: random.pick([0, 0.2, 0.5]),
      lies: random.integer(0, 3),
    });
    const result = linearize(register, operations);
    const text = JSON.stringify(operations);
    t.is(result.verdict, hasOrder(null, operations) ? 'linearizable' : 'violated', text);
    counts[result.verdict]++;
    if (result.verdict !== 'violated') continue;
    const { operations: proof } = result.prove();
    const holdsWith = (trusted) =>
      hasOrder(null, operations, (one) => one.outcome === 'ok' && !trusted.includes(one));
    t.true(proof.length <= 4, text);
    for (const spare of proof) t.true(holdsWith(proof.filter((one) => one !== spare)), text);
    t.false(holdsWith(proof), text);
  }
  t.true(counts.violated > 200 && counts.linearizable > 200);
});

test('a long history with unknown outcomes takes few steps for each operation', (t) => {
  const shape = { operations: 4000, clients: 10, keys: 1, values: Infinity, unknownChance: 0.02 };
  const limits = { maxSteps: 500 * shape.operations };
  const check = (lies) =>
    checkHistory(registerHistory(seededRandom(2), { ...shape, lies }), { limits });
  t.deepEqual(check(0), []);
  const [found] = check(3);
  t.is(found.kind, kind);
  t.true(found.proof.length <= 4);
});

const set = {
  initial: new Set(),
  step: (members, { name, input, output, outcome }) => {
    if (name === 'add') return new Set([...members, input]);
    return outcome === 'unknown' || members.has(input) === output ? members : undefined;
  },
};
const onSet = (name, input, more?) => action(name, { model: 'set', input, ...more });

test('a user’s model is checked, with states that JSON cannot tell apart', (t) => {
  const check = (...operations) => checkHistory(history(...operations), { models: { set } });
  const adds = [onSet('add', 1), onSet('add', 2, unknown)];
  t.deepEqual(check(...adds, onSet('has', 2, { output: true })), []);
  t.like(check(...adds, onSet('has', 1, { output: false })), [
    { kind, proof: [{ input: 1 }, { name: 'has' }] },
  ]);
});

test('a proof that needs a hundred operations is cut, and says so', (t) => {
  const counter = {
    initial: 0,
    step: (sum, { name, output }) => (name === 'add' ? sum + 1 : output === sum ? sum : undefined),
  };
  const adds = Array.from({ length: 100 }, () => action('add', {}));
  const [found] = checkHistory(history(...adds, read(99)), { models: { register: counter } });
  t.regex(found.explanation, /gets past these/);
  t.is(found.proof.length, 16);
  t.is(found.proof.at(-1).name, 'read');
});

test('an operation that no model can judge is refused', (t) => {
  t.throws(() => checkHistory(history(onSet('add', 1))), { message: /no model named set/ });
  t.throws(() => checkHistory(history(action('append', {}))), { message: /but no "append"/ });
});
