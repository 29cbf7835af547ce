import test from 'ava';
import { checkHistory } from '../../src/verify/checkers/check-history.ts';
import { verdictOf } from '../../src/verify/report/run-result.ts';
import { seededRandom } from '../../src/verify/simulator/seeded-random.ts';
import { mixedHistories } from '../support/register-histories.ts';
import { porcupine } from './peers/porcupine.ts';

const COUNT = 1000;

test('our verdicts are Porcupine’s on 1,000 histories of registers (quick)', async (t) => {
  const histories = mixedHistories(seededRandom(1), COUNT);
  const ours = histories.map((history) => verdictOf(checkHistory(history), true));
  const theirs = (await porcupine(histories, 120_000)).map(({ verdict }) => verdict);
  t.deepEqual(ours, theirs);

  const countOf = (verdict, has = (_history) => true) =>
    histories.filter((history, at) => ours[at] === verdict && has(history)).length;
  t.is(countOf('inconclusive'), 0);
  for (const verdict of ['valid', 'invalid']) {
    const counts = {
      all: countOf(verdict),
      withUnknown: countOf(verdict, (history) =>
        history.some(({ outcome }) => outcome === 'unknown'),
      ),
      withKeys: countOf(verdict, (history) => history.some(({ key }) => key !== history[0].key)),
    };
    t.log(verdict, JSON.stringify(counts));
    t.true(Object.values(counts).every((count) => count > COUNT / 5));
  }
});
