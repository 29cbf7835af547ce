/** Each of Keelson's figures beside its best rival's, its target and its floor. */
import { quantile } from '../statistics.ts';
import { isMoreBetter, metricKinds, type Metric } from './metrics.ts';
import { valuesOf, type Column, type Results, type RowResult } from './results.ts';
import { PARITY, targets, type Target } from './targets.ts';

const USUAL_RIVALS = ['kafka-default', 'kafka-tuned'] as const;
const OURS = ['keelson-grpc', 'keelson-kafka'] as const;

export interface Summary {
  readonly column: Column;
  readonly median: number;
  /** Half of the range, as a share of the median. Undefined after one round. */
  readonly spread: number | undefined;
}

/** A figure, and how many times better Keelson's is. */
type Against = Summary & { readonly ratio: number };

export interface Comparison {
  readonly row: string;
  readonly metric: Metric;
  readonly ours: Summary;
  readonly target: Target;
  readonly rival: Against | undefined;
  readonly floor: Against | undefined;
  /** Each is undefined if there is no such target, or no rival to hold it against. */
  readonly holds: boolean | undefined;
  readonly meetsGoal: boolean | undefined;
}

export const metricsOf = ({ rounds }: RowResult): Metric[] => [
  ...new Set(Object.values(rounds).flatMap((each) => each.flatMap(Object.keys)) as Metric[]),
];

export function summarise(result: RowResult, column: Column, metric: Metric): Summary | undefined {
  const values = valuesOf(result.rounds[column], metric);
  if (values.length === 0 || column in result.failures) return undefined;
  const median = quantile(values, 0.5);
  const range = Math.max(...values) - Math.min(...values);
  return {
    column,
    median,
    spread: values.length > 1 && median > 0 ? range / 2 / median : undefined,
  };
}

function compare(row: string, result: RowResult, metric: Metric, ours: Summary): Comparison {
  /** If one of them failed, the best is not known. */
  const bestOf = (columns: readonly Column[]): Against | undefined =>
    columns.some((column) => column in result.failures)
      ? undefined
      : columns
          .flatMap((column) => summarise(result, column, metric) ?? [])
          .map((other) => ({
            ...other,
            ratio: (ours.median / other.median) ** (isMoreBetter(metric) ? 1 : -1),
          }))
          .sort((a, b) => a.ratio - b.ratio)[0];
  const target = targets[row]?.[metric] ?? PARITY;
  const usual = bestOf(result.rivals ?? USUAL_RIVALS);
  const rival = target.mustBeat ? bestOf([target.mustBeat]) : usual;
  const holds = rival && rival.ratio >= target.must;
  const meetsGoal = usual && target.goal ? usual.ratio >= target.goal : undefined;
  return { row, metric, ours, target, rival, floor: bestOf(['floor']), holds, meetsGoal };
}

export const comparisonsOf = ({ rows }: Results): Comparison[] =>
  Object.entries(rows).flatMap(([row, result]) =>
    metricsOf(result)
      .filter((metric) => targets[row]?.[metric] ?? ['rate', 'time'].includes(metricKinds[metric]))
      .flatMap((metric) =>
        OURS.filter((column) => !result.rivals?.includes(column))
          .flatMap((column) => summarise(result, column, metric) ?? [])
          .map((ours) => compare(row, result, metric, ours)),
      ),
  );

export const hasOwnTarget = ({ target }: Comparison): boolean => target !== PARITY;

/** Rounded down, so that a ratio that falls short never reads as its target. */
export function timesText(ratio: number): string {
  const digits = ratio < 10 ? 2 : ratio < 100 ? 1 : 0;
  return `${(Math.floor(ratio * 10 ** digits + 1e-9) / 10 ** digits).toFixed(digits)}×`;
}

export const interfaceOf = ({ ours }: Comparison): string =>
  ours.column === 'keelson-grpc' ? 'gRPC' : 'Kafka protocol';
