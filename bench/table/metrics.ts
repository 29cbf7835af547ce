/**
 * Every figure that a row may give. More of a rate is better, and less of a time or a cost. Rates
 * and times are always held to a target, and costs only where one names them.
 */
export const metricKinds = {
  'records/s': 'rate',
  'commits/s': 'rate',
  'MB/s': 'rate',
  'produce MB/s': 'rate',
  'consume MB/s': 'rate',
  'median ms': 'time',
  'p99 ms': 'time',
  ms: 'time',
  seconds: 'time',
  'recovery seconds': 'time',
  'broker CPU µs/record': 'cost',
  'broker CPU µs/record read': 'cost',
  'broker CPU µs/commit': 'cost',
  'client CPU µs/record': 'cost',
  'MiB/node': 'cost',
  'idle MiB/node': 'cost',
  'idle CPU %/node': 'cost',
  'offered records/s': 'input',
} as const;

export type Metric = keyof typeof metricKinds;
export type Figures = Partial<Record<Metric, number>>;

export const isMoreBetter = (metric: Metric): boolean => metricKinds[metric] === 'rate';

export const rounded = (value: number): string =>
  value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

export const describeFigures = (figures: Figures): string =>
  Object.entries(figures)
    .map(([metric, value]) => `${rounded(value)} ${metric}`)
    .join(', ');
