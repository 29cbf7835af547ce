import test from 'ava';
import { SEEDS_FOR_EVERY_PATH, totalsOf } from '../../../src/verify/campaign/campaign.ts';

const summaryOf = (seed, fields = {}) => ({
  seed,
  workload: 'log',
  verdict: 'valid',
  operations: 5,
  acknowledged: 3,
  faults: 2,
  simulatedMs: 10,
  anomalies: [],
  rarePaths: { common: 2, rare: 0 },
  ...fields,
});
const quiet = (count) => Array.from({ length: count }, (_, index) => summaryOf(index + 1));

test('a long campaign could not tell if a rare path never ran', (t) => {
  const long = quiet(SEEDS_FOR_EVERY_PATH);
  t.like(totalsOf(long), { verdict: 'inconclusive', doubt: 'These paths never ran: rare.' });
  t.is(totalsOf([...long, summaryOf(0, { rarePaths: { rare: 1 } })]).verdict, 'valid');
  t.is(totalsOf(long, { faults: ['crash'] }).verdict, 'valid');
  t.is(totalsOf(long.slice(1)).verdict, 'valid');
});

test('an anomaly outweighs a doubt, and no seeds prove nothing', (t) => {
  const doubtful = [...quiet(2), summaryOf(3, { verdict: 'inconclusive' })];
  t.is(totalsOf(doubtful).verdict, 'inconclusive');
  t.like(totalsOf([...doubtful, summaryOf(4, { verdict: 'invalid' })]), {
    verdict: 'invalid',
    seeds: 4,
    operations: 20,
    acknowledged: 12,
    faults: 8,
    failures: [{ seed: 4 }, { seed: 3 }],
    rarePaths: [{ event: 'common', times: 8, seeds: 4 }],
  });
  t.is(totalsOf([]).verdict, 'inconclusive');
});
