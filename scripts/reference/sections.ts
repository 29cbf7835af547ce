/** The parts of docs/ that come from the code or the benchmark's results. Each stands between two comments that name it. */
import { fileURLToPath } from 'node:url';
import { loadResults } from '../../bench/table/results.ts';
import { conditionsOf, grids } from '../../bench/table/tables.ts';
import { machines } from '../../src/actors/machines.ts';
import { metricTable } from '../../src/api/http/metrics.ts';
import { errorTable } from '../../src/model/errors.ts';
import { nodeSettingTable, topicSettingTable, type Setting } from '../../src/model/settings.ts';
import { drawStatechart } from './statecharts.ts';

const code = (text: string) => `\`${text}\``;

const table = (head: string[], rows: string[][]) =>
  [head, head.map(() => '---'), ...rows].map((row) => `| ${row.join(' | ')} |`).join('\n');

function settingRow(name: string, { default: value, type, meaning }: Setting<unknown>): string[] {
  const text = [value ?? []].flat().map(String).join();
  return [code(name), text ? code(text) : 'unset', type.expects, meaning];
}

const settingHead = ['Setting', 'Default', 'Value', 'Meaning'];

const benchmark = loadResults(
  fileURLToPath(new URL('docs/benchmark', import.meta.resolve('keelson/package.json'))),
);

const sections: Record<string, string> = {
  'benchmark conditions': conditionsOf(benchmark),
  ...Object.fromEntries(
    Object.entries(grids).map(([name, grid]) => {
      const [head, ...lines] = grid(benchmark);
      return [`benchmark ${name}`, table(head!, lines)];
    }),
  ),
  ...Object.fromEntries(
    Object.entries(machines).map(([name, machine]) => [`${name} chart`, drawStatechart(machine)]),
  ),
  'node settings': table(
    settingHead,
    Object.entries(nodeSettingTable)
      .filter(([, row]) => !('nodeName' in row))
      .map(([name, row]) => settingRow(name, row)),
  ),
  'topic settings': table(
    [...settingHead, 'Node setting'],
    Object.entries(topicSettingTable).map(([name, row]) => [
      ...settingRow(name, row),
      row.nodeName ? code(row.nodeName) : '',
    ]),
  ),
  metrics: table(
    ['Metric', 'Type', 'Meaning'],
    Object.entries(metricTable).map(([name, { type, help }]) => [code(name), type, help]),
  ),
  errors: table(
    ['Code', 'gRPC status', 'Kafka code', 'Retriable', 'Meaning'],
    Object.entries(errorTable).map(([name, { grpc, kafka, retriable, meaning }]) => [
      code(name),
      code(grpc),
      String(kafka),
      retriable ? 'yes' : 'no',
      meaning,
    ]),
  ),
};

export function withGeneratedSections(page: string): string {
  return page.replaceAll(
    /(<!-- generated: (.+?) -->\n)[^]*?(<!-- end -->)/g,
    (_, open, name, close) => {
      if (!Object.hasOwn(sections, name))
        throw new Error(`There is no generated section "${name}".`);
      return `${open}${sections[name]}\n${close}`;
    },
  );
}
