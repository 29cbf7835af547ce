import test from 'ava';
import { DecisionCache, MAX_DECISIONS } from '../../src/access/decision-cache.ts';

test('callers share one bound, and none sees another’s decision', (t) => {
  const cache = new DecisionCache();
  const askers = Array.from({ length: 100 }, () => ({}));
  const names = Array.from({ length: MAX_DECISIONS / 40 }, (_, at) => `topic-${at}`);
  askers.forEach((asker, at) => names.forEach((name) => cache.keep(asker, 'topic', name, at)));
  const kept = askers.flatMap((asker) =>
    names.filter((name) => cache.find(asker, 'topic', name) !== undefined),
  );
  t.true(kept.length <= MAX_DECISIONS);
  t.is(cache.find(askers[98], 'topic', 'topic-0'), 98);
  t.is(cache.find(askers[98], 'group', 'topic-0'), undefined);
  cache.forget(askers[98]);
  t.is(cache.find(askers[98], 'topic', 'topic-0'), undefined);
  t.is(cache.find(askers[99], 'topic', 'topic-0'), 99);
});
