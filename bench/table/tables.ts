/** The results as tables, for the terminal and for the docs alike. */
import { table } from '../../src/cli/output.ts';
import {
  comparisonsOf,
  hasOwnTarget,
  interfaceOf,
  metricsOf,
  summarise,
  timesText,
  type Comparison,
  type Summary,
} from './comparisons.ts';
import { rounded } from './metrics.ts';
import type { Column, Results } from './results.ts';

/** The first line is the head. */
export type Grid = string[][];

const columnTitles: Record<Column, string> = {
  'keelson-grpc': 'Keelson, gRPC',
  'keelson-kafka': 'Keelson, Kafka protocol',
  'kafka-default': 'Kafka, default',
  'kafka-tuned': 'Kafka, tuned',
  'kafka-syncing': 'Kafka, syncing',
  floor: 'Floor',
};

function figure(summary: Summary | undefined): string {
  if (!summary) return '';
  const { median, spread } = summary;
  return rounded(median) + (spread === undefined ? '' : ` ±${Math.round(100 * spread)}%`);
}

const verdict = (holds: boolean | undefined) => (holds === undefined ? '' : holds ? 'yes' : 'NO');

const rivalName = (column: Column) =>
  column === 'keelson-kafka' ? 'other client' : column.replace('kafka-', '');

/** Each gives its cell of a comparison's line. */
const cells = {
  Row: ({ row }) => row,
  Figure: ({ metric }) => metric,
  Through: interfaceOf,
  Keelson: ({ ours }) => figure(ours),
  Kafka: ({ rival }) => (rival ? `${figure(rival)} (${rivalName(rival.column)})` : ''),
  Ratio: ({ rival }) => (rival ? timesText(rival.ratio) : ''),
  Must: ({ target }) => `${target.must}×`,
  Holds: ({ holds }) => verdict(holds),
  Goal: ({ target }) => `${target.goal}×${target.mustBeat ? ', Kafka not syncing' : ''}`,
  Met: ({ meetsGoal }) => verdict(meetsGoal).toLowerCase(),
  Floor: ({ floor }) => figure(floor),
  'From the floor': ({ floor }) => timesText(1 / floor!.ratio),
} satisfies Record<string, (comparison: Comparison) => string>;

const comparing =
  (isShown: (comparison: Comparison) => boolean, titles: (keyof typeof cells)[]) =>
  (results: Results): Grid => {
    const head = ['Row', 'Figure', 'Through', 'Keelson', ...titles] as const;
    const shown = comparisonsOf(results).filter(isShown);
    return [[...head], ...shown.map((each) => head.map((title) => cells[title](each)))];
  };

function everyFigure({ rows }: Results): Grid {
  const columns = (Object.keys(columnTitles) as Column[]).filter((column) =>
    Object.values(rows).some(({ rounds }) => column in rounds),
  );
  const lines = Object.entries(rows).flatMap(([name, result]) =>
    metricsOf(result).map((metric) => [
      name,
      metric,
      ...columns.map((column) => figure(summarise(result, column, metric))),
    ]),
  );
  return [['Row', 'Figure', ...columns.map((column) => columnTitles[column])], ...lines];
}

export const grids = {
  rows: ({ rows }: Results): Grid => [
    ['Row', 'What it measures'],
    ...Object.entries(rows).map(([name, { description }]) => [name, description]),
  ],
  figures: everyFigure,
  floors: comparing(({ floor }) => floor !== undefined, ['Floor', 'From the floor']),
  features: comparing((each) => !hasOwnTarget(each), ['Kafka', 'Ratio', 'Holds']),
  targets: comparing(hasOwnTarget, ['Kafka', 'Ratio', 'Must', 'Holds', 'Goal', 'Met']),
};

/** The machines and methods that the rows were measured with, and what failed. */
export function conditionsOf({ rows }: Results): string {
  const results = Object.entries(rows);
  const conditions = results.map(([, { machine, method }]) => `${machine}. ${method}`);
  const failures = results.flatMap(([name, result]) =>
    Object.entries(result.failures).map(([on, why]) => `FAILED: ${name} on ${on}: ${why}`),
  );
  return [...new Set(conditions), ...failures].join('\n');
}

export function asText(results: Results): string {
  const judged = comparisonsOf(results).filter(({ holds }) => holds !== undefined);
  const short = judged.filter(({ holds }) => !holds);
  const tables = Object.values(grids)
    .map((grid) => grid(results))
    .filter(({ length }) => length > 1)
    .map(([head, ...lines]) => table(head!, lines));
  return [
    ...tables,
    'Each figure is the median ± half of the range. A ratio is how many times better Keelson is than\n' +
      'the best rival. A figure with no target of its own must reach 1×.',
    conditionsOf(results),
    `${judged.length - short.length} of ${judged.length} ratios hold.` +
      (short.length > 0 ? ` Short: ${[...new Set(short.map(({ row }) => row))].join(', ')}.` : ''),
  ].join('\n\n');
}
