/** From the nodes' counters, which only rise, to rates and latencies. */
import { BUCKET_BOUNDS_MS, type NodeVitals } from '../../../src/model/vitals.ts';

type Counter = 'appendedBytes' | 'fetchedBytes' | 'appendedRecords' | 'fetchedRecords';

/** Two readings of one run of a node. */
export type Interval = readonly [before: NodeVitals, after: NodeVitals];

export function intervalOf(
  before: NodeVitals | undefined,
  after: NodeVitals | undefined,
): Interval | undefined {
  return before && after && after.uptimeMs > before.uptimeMs ? [before, after] : undefined;
}

/** Per second, over all the nodes. */
export function rateOf(intervals: readonly Interval[], counter: Counter): number | undefined {
  if (intervals.length === 0) return undefined;
  return intervals.reduce(
    (sum, [before, after]) =>
      sum + ((after[counter] - before[counter]) * 1000) / (after.uptimeMs - before.uptimeMs),
    0,
  );
}

/** Estimated within its bucket. Undefined if nothing was timed. */
export function quantileOf(
  intervals: readonly Interval[],
  histogram: 'appendTimes' | 'syncTimes',
  quantile: number,
): number | undefined {
  const counts = [...BUCKET_BOUNDS_MS, Infinity].map((_, bucket) =>
    intervals.reduce(
      (sum, [before, after]) =>
        sum + after[histogram].counts[bucket]! - before[histogram].counts[bucket]!,
      0,
    ),
  );
  let rank = quantile * counts.reduce((sum, count) => sum + count);
  for (const [bucket, count] of counts.entries()) {
    const lowMs = BUCKET_BOUNDS_MS[bucket - 1] ?? 0;
    if (count > 0 && rank <= count)
      return lowMs + (((BUCKET_BOUNDS_MS[bucket] ?? lowMs) - lowMs) * rank) / count;
    rank -= count;
  }
  return undefined;
}
