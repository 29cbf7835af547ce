/** Prometheus's text format. */
import { BUCKET_BOUNDS_MS, type Durations } from '../../model/vitals.ts';

export type Sample = readonly [labels: Readonly<Record<string, string>>, value: number];

export interface Metric<Source> {
  readonly type: 'counter' | 'gauge' | 'histogram';
  readonly help: string;
  /** Undefined if it could not be learnt, which leaves the metric out. */
  read(source: Source): number | readonly Sample[] | Durations | undefined;
}

export function formatMetrics<Source>(
  table: Record<string, Metric<Source>>,
  source: Source,
): string {
  const lines = Object.entries(table).flatMap(([name, metric]) => {
    const value = metric.read(source);
    if (value === undefined) return [];
    const heading = [`# HELP ${name} ${metric.help}`, `# TYPE ${name} ${metric.type}`];
    if (typeof value === 'number') return [...heading, line(name, [{}, value])];
    if ('counts' in value) return [...heading, ...histogramLines(name, value)];
    return [...heading, ...value.map((sample) => line(name, sample))];
  });
  return `${lines.join('\n')}\n`;
}

function histogramLines(name: string, { counts, totalMs }: Durations): string[] {
  let count = 0;
  const buckets = counts.map((inBucket, at) => {
    const boundMs = BUCKET_BOUNDS_MS[at];
    const le = boundMs === undefined ? '+Inf' : String(boundMs / 1000);
    return line(`${name}_bucket`, [{ le }, (count += inBucket)]);
  });
  return [...buckets, `${name}_sum ${totalMs / 1000}`, `${name}_count ${count}`];
}

function line(name: string, [labels, value]: Sample): string {
  const pairs = Object.entries(labels).map(
    ([label, text]) => `${label}="${text.replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n')}"`,
  );
  return `${name}${pairs.length > 0 ? `{${pairs.join(',')}}` : ''} ${value}`;
}
