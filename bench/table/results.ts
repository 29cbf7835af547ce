/** Every round of every finished row. All tables and charts are made from this alone. */
import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { quantile } from '../statistics.ts';
import type { SystemName } from '../systems/systems.ts';
import type { Figures, Metric } from './metrics.ts';

export type Column = SystemName | 'floor';

export interface RowResult {
  readonly description: string;
  readonly machine: string;
  readonly method: string;
  readonly rivals?: readonly SystemName[] | undefined;
  readonly rounds: Partial<Record<Column, Figures[]>>;
  readonly failures: Partial<Record<Column, string>>;
}

export interface Results {
  readonly rows: Record<string, RowResult>;
}

const fileIn = (folder: string) => join(folder, 'results.json');

export const loadResults = (folder: string): Results =>
  existsSync(fileIn(folder)) ? JSON.parse(readFileSync(fileIn(folder), 'utf8')) : { rows: {} };

/** A run that is killed meanwhile keeps the file that it had. */
export function saveResults(folder: string, results: Results): void {
  const shorten = (_: string, value: unknown) =>
    typeof value === 'number' ? Number(value.toPrecision(5)) : value;
  writeFileSync(`${fileIn(folder)}.new`, `${JSON.stringify(results, shorten, 2)}\n`);
  renameSync(`${fileIn(folder)}.new`, fileIn(folder));
}

export const hasFailed = ({ failures }: RowResult): boolean => Object.keys(failures).length > 0;

export const valuesOf = (rounds: readonly Figures[] | undefined, metric: Metric): number[] =>
  rounds?.flatMap((figures) => figures[metric] ?? []) ?? [];

export function medianOf(
  rounds: readonly Figures[] | undefined,
  metric: Metric,
): number | undefined {
  const values = valuesOf(rounds, metric);
  return values.length > 0 ? quantile(values, 0.5) : undefined;
}
