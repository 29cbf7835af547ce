import test from 'ava';
import { comparisonsOf, timesText } from '../../bench/table/comparisons.ts';

function judge(row, metric, values, failures = {}) {
  const rounds = Object.fromEntries(
    Object.entries(values).map(([system, each]) => [
      system,
      each.map((value) => ({ [metric]: value })),
    ]),
  );
  const [{ rival, holds, meetsGoal }] = comparisonsOf({ rows: { [row]: { rounds, failures } } });
  return [rival?.column, rival?.ratio, holds, meetsGoal];
}

test('the median is held against the better of default and tuned Kafka', (t) => {
  const values = { 'keelson-kafka': [10, 300, 900], 'kafka-default': [200], 'kafka-tuned': [100] };
  t.deepEqual(judge('chatty', 'records/s', values), ['kafka-default', 1.5, false, false]);
});

test('a lone record must beat syncing Kafka, and aims to beat the other', (t) => {
  const values = { 'keelson-kafka': [1], 'kafka-tuned': [0.5], 'kafka-syncing': [2] };
  t.deepEqual(judge('single', 'median ms', values), ['kafka-syncing', 2, true, false]);
});

test('a row with no target must be level', (t) => {
  const values = { 'keelson-kafka': [2], 'kafka-tuned': [1] };
  t.deepEqual(judge('other', 'seconds', values), ['kafka-tuned', 0.5, false, undefined]);
});

test('nothing holds while a rival has failed', (t) => {
  const values = { 'keelson-kafka': [900], 'kafka-default': [1] };
  t.is(judge('chatty', 'records/s', values, { 'kafka-tuned': 'It ended.' })[2], undefined);
});

test('a ratio that falls short never reads as its target', (t) => {
  t.deepEqual([1.999, 2, 1.15].map(timesText), ['1.99×', '2.00×', '1.15×']);
});
