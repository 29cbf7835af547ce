/** Medians, spreads and ratios, as a table or as JSON. */
import { availableParallelism, cpus, release, totalmem, type } from 'node:os';
import { counted, table } from '../src/cli/output.ts';
import { KAFKA_VERSION } from '../test/interop/peers/kafka.ts';
import { run } from '../test/interop/peers/program.ts';
import { isMoreBetter, type Figures, type Metric, type Row } from './rows/row.ts';
import { quantile } from './statistics.ts';
import { isKeelson, systemNames, type SystemName } from './systems/systems.ts';

type BySystem<Value> = Partial<Record<SystemName, Value>>;

export interface RowResult {
  readonly row: Row;
  readonly rounds: BySystem<Figures[]>;
  readonly failures: BySystem<string>;
}

interface Summary {
  readonly median: number;
  readonly rounds: readonly number[];
  /** For Keelson: how many times better it is than its best rival. */
  ratio?: number;
}

const USUAL_RIVALS: readonly SystemName[] = ['kafka-default', 'kafka-tuned'];

function summarise({ row, rounds }: RowResult, metric: Metric): BySystem<Summary> {
  const summaries: BySystem<Summary> = {};
  for (const name of row.systems) {
    const values = rounds[name]?.map((figures) => figures[metric]!);
    if (values) summaries[name] = { median: quantile(values, 0.5), rounds: values };
  }
  const rivals = (row.rivals ?? USUAL_RIVALS).flatMap((name) => summaries[name]?.median ?? []);
  if (rivals.length === 0 || metric === 'client CPU µs/record') return summaries;
  for (const summary of row.systems.filter(isKeelson).flatMap((name) => summaries[name] ?? [])) {
    summary.ratio = isMoreBetter[metric]
      ? summary.median / Math.max(...rivals)
      : Math.min(...rivals) / summary.median;
  }
  return summaries;
}

export function summariseRow(result: RowResult) {
  const { name, description, rivals = USUAL_RIVALS } = result.row;
  const names = Object.keys(Object.values(result.rounds)[0]?.[0] ?? {}) as Metric[];
  const metrics = names.map((metric) => ({ metric, systems: summarise(result, metric) }));
  return { name, description, rivals, metrics, failures: result.failures };
}

export async function describeMachine(scratch: string, withJava: boolean): Promise<string> {
  const fileSystem = await run({ program: 'df', args: ['--output=fstype', scratch] });
  const java = withJava && (await run({ program: 'java', args: ['--version'] })).split('\n')[0];
  return [
    `${counted(availableParallelism(), 'core')} of ${cpus()[0]?.model}`,
    `${Math.round(totalmem() / 2 ** 30)} GiB`,
    `${type()} ${release()}`,
    fileSystem.split('\n')[1],
    `Node ${process.versions.node}`,
    ...(java ? [`Kafka ${KAFKA_VERSION} on ${java}`] : []),
  ].join(', ');
}

const rounded = (value: number) => value.toLocaleString('en-US', { maximumSignificantDigits: 3 });

export const describeFigures = (figures: Figures): string =>
  Object.entries(figures)
    .map(([metric, value]) => `${rounded(value)} ${metric}`)
    .join(', ');

function cellOf(summary: Summary | undefined): string {
  if (!summary) return '';
  const { median, rounds, ratio } = summary;
  const spread = (Math.max(...rounds) - Math.min(...rounds)) / 2 / median;
  return [
    rounded(median),
    ...(rounds.length > 1 && median > 0 ? [`±${Math.round(100 * spread)}%`] : []),
    ...(ratio === undefined ? [] : [`(${ratio.toFixed(2)}×)`]),
  ].join(' ');
}

export function tabulate(rows: readonly ReturnType<typeof summariseRow>[]): string {
  const columns = systemNames.filter((name) =>
    rows.some(({ metrics }) => metrics[0]?.systems[name]),
  );
  const lines = rows.flatMap(({ name, metrics }) =>
    metrics.map(({ metric, systems }, index) => [
      index === 0 ? name : ' ',
      metric,
      ...columns.map((column) => cellOf(systems[column])),
    ]),
  );
  return [
    table(['row', 'figure', ...columns], lines),
    '',
    'Each figure is the median ± half of the range. In brackets: how many times better Keelson is than',
    'the better of default and tuned Kafka, or on `single` than syncing Kafka.',
    '',
    ...rows.map(({ name, description }) => `${name}: ${description}`),
    ...rows.flatMap(({ name, failures }) =>
      Object.entries(failures).map(([system, why]) => `FAILED: ${name} on ${system}: ${why}`),
    ),
  ].join('\n');
}
