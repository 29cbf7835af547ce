/** Ratios as bars from 1× on a logarithmic scale, so that a loss is as plain as a win. */
import {
  comparisonsOf,
  hasOwnTarget,
  interfaceOf,
  timesText,
  type Comparison,
} from './comparisons.ts';
import type { Results } from './results.ts';

const WIDTH = 860;
const [LEFT, RIGHT, TOP, LINE_HEIGHT] = [370, 750, 72, 18];

/** It has its own background, since a page's theme need not be the system's. */
const STYLE = `
  text { font-family: system-ui, sans-serif; font-size: 12px }
  .title { font-size: 15px; font-weight: 600 }
  .holds { fill: #3584e4 } .short { fill: #e06c1b }
  text, .mark { fill: #1f2328 } .paper { fill: #fff } .grid { fill: #d1d9e0 }
  @media (prefers-color-scheme: dark) {
    text, .mark { fill: #e6edf3 } .paper { fill: #0d1117 } .grid { fill: #3d444d }
  }`;

const box = (kind: string, left: number, top: number, width: number, height: number) =>
  `<rect class="${kind}" x="${left.toFixed(1)}" y="${top}" width="${width.toFixed(1)}" height="${height}"/>`;

const text = (words: string, x: number, y: number, attributes = '') =>
  `<text x="${x.toFixed(1)}" y="${y}" ${attributes}>${words}</text>`;

function chart(title: string, comparisons: readonly Comparison[]): string {
  const bars = comparisons.filter(({ rival }) => rival);
  const powers = bars.flatMap(({ rival, target }) => [rival!.ratio, target.must].map(Math.log2));
  const [least, most] = [Math.floor(Math.min(-1, ...powers)), Math.ceil(Math.max(1, ...powers))];
  const xOf = (ratio: number) =>
    LEFT + ((Math.log2(ratio) - least) / (most - least)) * (RIGHT - LEFT);
  const plotHeight = bars.length * LINE_HEIGHT;
  const height = TOP + plotHeight + 12;

  const scale = Array.from({ length: most - least + 1 }, (_, step) => 2 ** (least + step)).flatMap(
    (ratio) => [
      box('grid', xOf(ratio) - 0.5, TOP, 1, plotHeight),
      text(ratio < 1 ? `1/${1 / ratio}` : `${ratio}×`, xOf(ratio), TOP - 6, 'text-anchor="middle"'),
    ],
  );
  const lines = bars.flatMap((each, index) => {
    const { row, metric, rival, target, holds } = each;
    const [top, from, to] = [TOP + index * LINE_HEIGHT, xOf(1), xOf(rival!.ratio)];
    const note = target.mustBeat ? ', Kafka syncing' : '';
    return [
      text(
        `${row}: ${metric}, ${interfaceOf(each)}${note}`,
        LEFT - 12,
        top + 13,
        'text-anchor="end"',
      ),
      box(holds ? 'holds' : 'short', Math.min(from, to), top + 3, Math.abs(to - from), 12),
      box('mark', xOf(target.must) - 1, top + 1, 2, 16),
      text(`${timesText(rival!.ratio)}${holds ? '' : ' short'}`, RIGHT + 14, top + 13),
    ];
  });
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" width="${WIDTH}" height="${height}" viewBox="0 0 ${WIDTH} ${height}" role="img">`,
    `<title>${title}</title>`,
    `<style>${STYLE}\n</style>`,
    box('paper', 0, 0, WIDTH, height),
    text(title, 16, 24, 'class="title"'),
    text(
      'How many times better Keelson is than its best rival. The upright mark is the ratio that it must reach.',
      16,
      42,
    ),
    ...scale,
    ...lines,
    '</svg>\n',
  ].join('\n');
}

/** By file name. */
export function chartsOf(results: Results): Record<string, string> {
  const all = comparisonsOf(results);
  return {
    'targets.svg': chart('Workloads with a target', all.filter(hasOwnTarget)),
    'features.svg': chart(
      'Other features, clients and shapes',
      all.filter((each) => !hasOwnTarget(each)),
    ),
  };
}
