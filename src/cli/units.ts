/** Durations and sizes as people write them. A parser gives NaN for any other text. */
const unitMs = { w: 604_800_000, d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };

const DURATION_PART = /(\d{1,12}(?:\.\d+)?) ?(ms|[smhdw]) ?/g;

/** `90s`, `1.5h` or `1h30m`. */
export function parseDurationMs(text: string): number {
  if (text === '' || text.replaceAll(DURATION_PART, '') !== '') return NaN;
  const parts = Array.from(
    text.matchAll(DURATION_PART),
    ([, count, unit]) => Number(count) * unitMs[unit as keyof typeof unitMs],
  );
  return Math.round(parts.reduce((sum, ms) => sum + ms));
}

/** `MB` and `M` count in thousands, and `MiB` and `Mi` in 1024s. `Mb` could be bits, and `m` minutes. */
export function parseBytes(text: string): number {
  const [, count, unit = ''] =
    /^(\d{1,16}|\d{1,16}\.\d+(?= ?[^\dB ])) ?([kKMGT]i?B?|[kmgt]i?b|B)?$/.exec(text) ?? [];
  const power = 'BKMGT'.indexOf(unit.charAt(0).toUpperCase());
  return Math.round(Number(count) * (unit.includes('i') ? 1024 : 1000) ** power);
}

export const parseByteRate = (text: string): number => parseBytes(text.replace(/\/s$/, ''));

interface Measure {
  readonly names: RegExp;
  readonly expects: string;
  readonly parse: (text: string) => number;
  /** Each unit that a value may be shown in, the largest first, with its worth in the setting's own. */
  readonly shownIn?: readonly (readonly [string, number])[];
}

const counting = (word: string, unit: keyof typeof unitMs): Measure => ({
  names: new RegExp(`\\.${word}$`),
  expects: `a whole number of ${word}, or a duration such as 12h or 7d`,
  parse: (text) => parseDurationMs(text) / unitMs[unit],
});

/** A setting's name gives its unit, as in Kafka. */
const measures: readonly Measure[] = [
  { ...counting('ms', 'ms'), shownIn: Object.entries(unitMs).slice(1, -1) },
  counting('seconds', 's'),
  counting('minutes', 'm'),
  counting('hours', 'h'),
  { names: /\.bytes\.per\.second$/, expects: 'a rate such as 50MB', parse: parseByteRate },
  {
    names: /\.bytes\b|\.buffer\.size$/,
    expects: 'a size such as 500MB or 1GiB',
    parse: parseBytes,
    shownIn: ['TiB', 'GiB', 'MiB', 'KiB'].map((unit) => [unit, parseBytes(`1${unit}`)]),
  },
];

const measureOf = (name: string) => measures.find(({ names }) => names.test(name));

/** A setting's value as the plain number that nodes keep, and that Kafka's tools can read back. */
export function withoutUnit(
  name: string,
  text: string,
  refuse: (expected: string) => never,
): string {
  const measure = measureOf(name);
  if (!measure || /^[+-]?\d+$/.test(text.trim())) return text;
  const value = measure.parse(text.trim());
  return Number.isSafeInteger(value) ? String(value) : refuse(measure.expects);
}

/** The same value in the largest unit that divides it, if any does. */
export function withUnit(name: string, text: string): string | undefined {
  const value = Number(text);
  if (!Number.isSafeInteger(value) || value <= 0) return undefined;
  const [unit, worth] = measureOf(name)?.shownIn?.find(([, one]) => value % one === 0) ?? [];
  return worth === undefined ? undefined : `${value / worth}${unit}`;
}
