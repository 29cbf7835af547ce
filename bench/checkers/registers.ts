import { checkHistory } from '../../src/verify/checkers/check-history.ts';
import { groupBy } from '../../src/verify/checkers/group-by.ts';
import { DEFAULT_LIMITS, linearize } from '../../src/verify/checkers/linearizability.ts';
import { register } from '../../src/verify/checkers/register.ts';
import type { Operation } from '../../src/verify/history.ts';
import { verdictOf, type Verdict } from '../../src/verify/report/run-result.ts';
import { seededRandom, type SeededRandom } from '../../src/verify/simulator/seeded-random.ts';
import { duration } from '../../src/verify/report/wording.ts';
import { porcupine } from '../../test/interop/peers/porcupine.ts';
import {
  mixedHistories,
  registerHistory,
  type Shape,
} from '../../test/support/register-histories.ts';

const LIMIT_MS = 5000;

/** Every other one has lies in it. */
const shaped = (shape: Omit<Shape, 'lies'>) => (random: SeededRandom, count: number) =>
  Array.from({ length: count }, (_, at) =>
    registerHistory(random, { ...shape, lies: 3 * (at % 2) }),
  );

// oxfmt-ignore
const SETS = [
  ['Mixed, 10 to 480 operations', 1000, mixedHistories],
  ['20,000 operations, 100 keys, 20 clients, 5 values, 1% unknown', 10, shaped({ operations: 20_000, keys: 100, clients: 20, values: 5, unknownChance: 0.01 })],
  ['10,000 operations, one key, 5 clients, unique values', 10, shaped({ operations: 10_000, keys: 1, clients: 5, values: Infinity, unknownChance: 0 })],
  ['1,000 operations, one key, 20 clients, 5 values', 10, shaped({ operations: 1000, keys: 1, clients: 20, values: 5, unknownChance: 0 })],
  ['1,000 operations, one key, 5 clients, unique values, 5% unknown', 10, shaped({ operations: 1000, keys: 1, clients: 5, values: Infinity, unknownChance: 0.05 })],
] as const;

const limitsFrom = (startMs: number) => ({
  ...DEFAULT_LIMITS,
  maxSteps: Infinity,
  isOverdue: () => performance.now() > startMs + LIMIT_MS,
});

/** As much as Porcupine does: the history is split, and searched until one key fails. */
function verdictOnly(history: Operation<'action'>[]) {
  const startMs = performance.now();
  let verdict: Verdict = 'valid';
  for (const own of groupBy(history, ({ key }) => key).values()) {
    const result = linearize(register, own, limitsFrom(startMs));
    if (result.verdict === 'violated')
      return { verdict: 'invalid', ms: performance.now() - startMs };
    if (result.verdict === 'undecided') verdict = 'inconclusive';
  }
  return { verdict, ms: performance.now() - startMs };
}

function withProofs(history: Operation[]) {
  const startMs = performance.now();
  const verdict = verdictOf(checkHistory(history, { limits: limitsFrom(startMs) }), true);
  return { verdict, ms: performance.now() - startMs };
}

function total(results: readonly { verdict: string; ms: number }[]): string {
  const undecided = results.filter(({ verdict }) => verdict === 'inconclusive').length;
  const time = duration(results.reduce((sum, { ms }) => sum + ms, 0));
  return undecided > 0 ? `${time}, ${undecided} undecided after ${duration(LIMIT_MS)}` : time;
}

export async function* measureRegisters(
  scale: number,
): AsyncIterable<readonly (string | number)[]> {
  yield [
    'Registers',
    'Histories',
    'Invalid',
    'Keelson',
    'Porcupine',
    'Keelson, all keys and proofs',
  ];
  yield Array<string>(6).fill('---');
  for (const [name, count, draw] of SETS) {
    const histories = draw(seededRandom(1), Math.ceil(count * scale));
    const ours = histories.map(verdictOnly);
    const theirs = await porcupine(histories, LIMIT_MS);
    const differing = ours.findIndex(({ verdict }, at) => {
      const both = [verdict, theirs[at]!.verdict];
      return both.includes('valid') && both.includes('invalid');
    });
    if (differing >= 0) throw new Error(`The verdicts differ on history ${differing} of: ${name}`);
    const invalid = ours.filter(({ verdict }) => verdict === 'invalid').length;
    yield [
      name,
      histories.length,
      invalid,
      total(ours),
      total(theirs),
      total(histories.map(withProofs)),
    ];
  }
}
