/** Latency, throughput and faults over time. Points are merged by pixel, so any history draws small. */
import { groupBy } from '../checkers/group-by.ts';
import type { Operation } from '../history.ts';
import { markup, type Markup, type Part } from './html.ts';
import type { FaultSpan } from './run-result.ts';
import { duration, figure, shortened } from './wording.ts';

export const OUTCOMES = ['ok', 'failed', 'unknown'] as const;

const [LEFT, WIDTH, RIGHT] = [150, 784, 26];
const [TOP, HEIGHT, AXIS] = [10, 180, 26];
const DOT = 4;
const MAX_BARS = 160;
const [LANE, MAX_LANES, MAX_TOOLTIPS] = [17, 30, 400];
const MIN_LATENCY_MS = 0.1;

export interface Period {
  readonly startMs: number;
  readonly lengthMs: number;
}

/** The least of 1, 2, 5, 10, 20 and so on that is no less. */
function roundUp(value: number): number {
  const power = 10 ** Math.floor(Math.log10(value));
  return [1, 2, 5, 10].find((factor) => factor * power >= value)! * power;
}

const tenths = (value: number) => Math.round(value * 10) / 10;

export class Charts {
  readonly #period: Period;
  readonly #faults: readonly FaultSpan[];

  constructor(period: Period, faults: readonly FaultSpan[]) {
    this.#period = period;
    this.#faults = faults.toSorted((left, right) => left.startMs - right.startMs);
  }

  latency(operations: readonly Operation[]): Markup {
    const logOf = ({ invokedMs, completedMs = invokedMs }: Operation) =>
      Math.log10(Math.max(MIN_LATENCY_MS, completedMs - invokedMs));
    const low = Math.floor(operations.reduce((least, one) => Math.min(least, logOf(one)), 9));
    const high = Math.ceil(operations.reduce((most, one) => Math.max(most, logOf(one)), low + 1));
    const y = (log: number) => TOP + (HEIGHT * (high - log)) / (high - low);
    const cells = { ok: new Set<number>(), failed: new Set<number>(), unknown: new Set<number>() };
    for (const one of operations) {
      const [column, row] = [this.#x(one.invokedMs) / DOT, y(logOf(one)) / DOT];
      cells[one.outcome].add(Math.round(column) * HEIGHT + Math.round(row));
    }
    const dots = OUTCOMES.map((outcome) => {
      const points = [...cells[outcome]].map(
        (cell) => `M${Math.floor(cell / HEIGHT) * DOT} ${(cell % HEIGHT) * DOT}h0`,
      );
      return markup`<path class="dots ${outcome}" d="${points.join('')}"/>`;
    });
    const levels = Array.from({ length: high - low + 1 }, (_, index) => low + index);
    const grid = levels.map((log) => this.#level(y(log), duration(10 ** log)));
    return this.#frame('Latency over time', HEIGHT, [this.#shade(), grid, dots]);
  }

  throughput(operations: readonly Operation[]): Markup {
    const { startMs, lengthMs } = this.#period;
    const bars = Math.min(MAX_BARS, Math.max(10, Math.ceil(operations.length / 8)));
    const counts = Array.from({ length: bars }, () => ({ ok: 0, failed: 0, unknown: 0 }));
    for (const { outcome, invokedMs, completedMs = invokedMs } of operations) {
      const bar = Math.floor((bars * (completedMs - startMs)) / lengthMs);
      counts[Math.max(0, Math.min(bars - 1, bar))]![outcome]++;
    }
    const rate = (count: number) => (1000 * count * bars) / lengthMs;
    const most = Math.max(1, ...counts.map(({ ok, failed, unknown }) => ok + failed + unknown));
    const step = roundUp(rate(most) / 4);
    const steps = Math.ceil(rate(most) / step);
    const heightOf = (count: number) => (HEIGHT * rate(count)) / (steps * step);
    const stacks = OUTCOMES.map((outcome, level) => {
      const boxes = counts.map((count, bar) => {
        const below = OUTCOMES.slice(0, level).reduce((sum, lower) => sum + count[lower], 0);
        const corner = `M${tenths(LEFT + (WIDTH * bar) / bars)} ${tenths(TOP + HEIGHT - heightOf(below))}`;
        const [width, height] = [tenths(WIDTH / bars - 1), tenths(heightOf(count[outcome]))];
        return count[outcome] > 0 ? `${corner}v-${height}h${width}v${height}z` : '';
      });
      return markup`<path class="area ${outcome}" d="${boxes.join('')}"/>`;
    });
    const grid = Array.from({ length: steps + 1 }, (_, level) =>
      this.#level(
        TOP + HEIGHT * (1 - level / steps),
        `${figure(Number((level * step).toPrecision(3)))}/s`,
      ),
    );
    return this.#frame('Operations ended each second', HEIGHT, [this.#shade(), grid, stacks]);
  }

  faults(): Markup {
    const names = [...new Set(this.#faults.map(({ name }) => name))].sort();
    const shown = new Set(names.length > MAX_LANES ? names.slice(0, MAX_LANES - 1) : names);
    const laneOf = ({ name }: FaultSpan) => (shown.has(name) ? name : 'others');
    const groups = [...groupBy(this.#faults, laneOf)].sort(([left], [right]) =>
      left < right ? -1 : 1,
    );
    const lanes = groups.map(([name, own], lane) => {
      const top = TOP + lane * LANE;
      const box = (spans: readonly FaultSpan[], words: string) =>
        markup`<path class="fault" d="${this.#boxes(spans, top + 3, LANE - 6)}"><title>${shortened(words, 200)}</title></path>`;
      const boxes =
        this.#faults.length > MAX_TOOLTIPS
          ? box(own, name)
          : own.map((one) => box([one], [one.name, one.target].filter(Boolean).join(': ')));
      return [this.#level(top + LANE / 2, shortened(name, 23)), boxes];
    });
    return this.#frame('Faults over time', groups.length * LANE, lanes);
  }

  #x(ms: number): number {
    const { startMs, lengthMs } = this.#period;
    return LEFT + WIDTH * Math.max(0, Math.min(1, (ms - startMs) / lengthMs));
  }

  #boxes(faults: readonly FaultSpan[], top: number, height: number): string {
    const spans: [from: number, to: number][] = [];
    for (const { startMs, endMs = Infinity } of faults) {
      const from = Math.round(this.#x(startMs));
      const to = Math.max(from + 2, Math.round(this.#x(endMs)));
      const last = spans.at(-1);
      if (last && from <= last[1]) last[1] = Math.max(last[1], to);
      else spans.push([from, to]);
    }
    return spans.map(([from, to]) => `M${from} ${top}H${to}v${height}H${from}z`).join('');
  }

  #shade(): Markup {
    return markup`<path class="shade" d="${this.#boxes(this.#faults, TOP, HEIGHT)}"/>`;
  }

  #level(y: number, label: string): Markup {
    return markup`<path class="rule" d="M${LEFT} ${tenths(y)}h${WIDTH}"/><text x="${LEFT - 8}" y="${tenths(y + 4)}" text-anchor="end">${label}</text>`;
  }

  #frame(label: string, height: number, content: Part): Markup {
    const { startMs, lengthMs } = this.#period;
    const unitMs = lengthMs > 1_200_000 ? 60_000 : 1;
    const stepMs = unitMs * roundUp(lengthMs / unitMs / 10);
    const ticks = Array.from({ length: Math.floor(lengthMs / stepMs) + 1 }, (_, index) => {
      const x = tenths(this.#x(startMs + index * stepMs));
      return markup`<path class="rule" d="M${x} ${TOP + height}v5"/><text x="${x}" y="${TOP + height + 18}" text-anchor="middle">${index && duration(index * stepMs)}</text>`;
    });
    return markup`<div class="scroll"><svg role="img" aria-label="${label}" viewBox="0 0 ${LEFT + WIDTH + RIGHT} ${TOP + height + AXIS}">${content}${ticks}</svg></div>`;
  }
}
