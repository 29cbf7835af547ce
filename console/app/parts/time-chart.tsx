import { useEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import 'uplot/dist/uPlot.min.css';
import { timeOfDay } from '../format.ts';

export interface Sample {
  readonly timeMs: number;
}

interface Series<Point> {
  readonly label: string;
  readonly valueOf: (point: Point) => number | undefined;
}

const HEIGHT = 150;
const KEPT_MS = 15 * 60_000;
const MIN_SPAN_MS = 60_000;
/** Samples further apart are not joined: nobody was watching in between. */
const GAP_MS = 10_000;

/** The samples with one more, less those that are too old to show. */
export const withSample = <Point extends Sample>(
  points: readonly Point[],
  point: Point,
): Point[] => [...points.filter(({ timeMs }) => timeMs > point.timeMs - KEPT_MS), point];

/** A canvas takes no variables, so each is looked up as it draws, and follows the theme. */
const paint =
  (variable: string, alpha = 1) =>
  (plot: uPlot) => {
    plot.root.style.color = `var(${variable})`;
    return getComputedStyle(plot.root).color.replace(/^rgb\((.*)\)$/, `rgba($1, ${alpha})`);
  };

function columnsOf<Point extends Sample>(
  points: readonly Point[],
  series: readonly Series<Point>[],
): uPlot.AlignedData {
  const rows = points.flatMap((point, at) => {
    const row = [point.timeMs, ...series.map(({ valueOf }) => valueOf(point) ?? null)];
    const isAfterGap = at > 0 && point.timeMs - points[at - 1]!.timeMs > GAP_MS;
    return isAfterGap ? [[point.timeMs - 1, ...series.map(() => null)], row] : [row];
  });
  return [rows.map((row) => row[0]!), ...series.map((_, at) => rows.map((row) => row[at + 1]))];
}

/** Lines over time. Its legend gives the latest values, or those under the pointer. */
export function TimeChart<Point extends Sample>(props: {
  label: string;
  points: readonly Point[];
  series: readonly Series<Point>[];
  format: (value: number | null | undefined) => string;
  /** Puts the grid at multiples of 1,024. */
  isBinary?: boolean;
}) {
  const { points, series, format } = props;
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const [pointedAt, setPointedAt] = useState<number | null>();
  const columns = columnsOf(points, series);

  // After the paint: a plot is slow to make, and the rest of the page need not wait for it.
  useEffect(() => {
    const element = holder.current!;
    const axis = {
      stroke: paint('--muted'),
      font: `11px ${getComputedStyle(element).fontFamily}`,
      ticks: { show: false },
    };
    const chart = (plot.current = new uPlot(
      {
        width: element.clientWidth,
        height: HEIGHT,
        ms: 1,
        padding: [8, 20, 0, 0],
        legend: { show: false },
        cursor: { y: false, drag: { x: false } },
        scales: {
          x: {
            range: ({ data: [times] }) => {
              const endMs = times[times.length - 1] ?? Date.now();
              return [Math.min(times[0] ?? endMs, endMs - MIN_SPAN_MS), endMs];
            },
          },
          y: { range: (_plot, _min, max) => [0, max > 0 ? max * 1.15 : 4] },
        },
        axes: [
          {
            ...axis,
            size: 26,
            gap: 8,
            space: 80,
            grid: { show: false },
            values: (_plot, times) => times.map((ms) => timeOfDay(ms).slice(0, 8)),
          },
          {
            ...axis,
            size: props.isBinary ? 72 : 52,
            space: 24,
            grid: { stroke: paint('--border'), width: 1 },
            values: (_plot, values) => values.map(format),
            ...(props.isBinary && { incrs: Array.from({ length: 50 }, (_, power) => 2 ** power) }),
          },
        ],
        series: [
          {},
          ...series.map((_, at) => ({
            stroke: paint(`--series-${at + 1}`),
            fill: paint(`--series-${at + 1}`, 0.07),
            width: 1.6,
            points: { show: false },
          })),
        ],
        hooks: { setCursor: [({ cursor }) => setPointedAt(cursor.idx)] },
      },
      columns,
      element,
    ));
    const observer = new ResizeObserver(() =>
      chart.setSize({ width: element.clientWidth, height: HEIGHT }),
    );
    observer.observe(element);
    const repaint = () => chart.redraw(false);
    const systemTheme = matchMedia('(prefers-color-scheme: dark)');
    const chosenTheme = new MutationObserver(repaint);
    systemTheme.addEventListener('change', repaint);
    chosenTheme.observe(document.documentElement, { attributeFilter: ['data-theme'] });
    return () => {
      systemTheme.removeEventListener('change', repaint);
      chosenTheme.disconnect();
      observer.disconnect();
      chart.destroy();
    };
  }, []);
  useEffect(() => plot.current!.setData(columns), [points]);

  const shownAt = pointedAt ?? columns[0].length - 1;
  return (
    <figure class="time-chart" aria-label={props.label}>
      <figcaption class="row small">
        {series.map(({ label }, at) => (
          <span class="key">
            <span class="dot" style={{ background: `var(--series-${at + 1})` }} />
            <span class="muted">{label}</span>
            <strong>{format(columns[at + 1]![shownAt])}</strong>
          </span>
        ))}
      </figcaption>
      <div ref={holder} aria-hidden="true" style={{ minHeight: `${HEIGHT}px` }} />
    </figure>
  );
}
