/** Stands for a figure that is not known. */
export const UNKNOWN = '–';

const whole = new Intl.NumberFormat(undefined, { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat(undefined, { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat(undefined, {
  maximumSignificantDigits: 3,
  notation: 'compact',
});

const orUnknown = (format: (value: number) => string) => (value: number | null | undefined) =>
  value === undefined || value === null ? UNKNOWN : format(value);

export const count = orUnknown((value) => whole.format(value));

export const plural = (amount: number, noun: string): string =>
  `${count(amount)} ${noun}${amount === 1 ? '' : 's'}`;

export const roughly = orUnknown((value) => compact.format(value));

export const rate = orUnknown((value) => `${roughly(value)}/s`);

export const bytes = orUnknown((value) => {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  const power = Math.max(0, Math.floor(Math.log2(value) / 10));
  return `${rough.format(value / 1024 ** power)} ${units[power]}`;
});

export const byteRate = orUnknown((value) => `${bytes(value)}/s`);

const timeUnits = [
  [86_400_000, 'd'],
  [3_600_000, 'h'],
  [60_000, 'min'],
  [1000, 's'],
] as const;

export const duration = orUnknown((ms) => {
  const [unitMs, unit] = timeUnits.find(([each]) => ms >= each) ?? [1, 'ms'];
  const amount = ms / unitMs;
  return `${rough.format(Number(amount.toPrecision(amount < 10 ? 2 : 3)))} ${unit}`;
});

/** In the browser's time zone, as `2027-01-04 16:54:16.123`. */
export function dateTime(ms: number): string {
  const local = new Date(ms - new Date(ms).getTimezoneOffset() * 60_000);
  if (ms < 0) return UNKNOWN;
  // A producer may give a timestamp that no date can hold.
  return Number.isNaN(local.getTime())
    ? `${ms} ms`
    : local.toISOString().slice(0, -1).replace('T', ' ');
}

export const timeOfDay = (ms: number): string => dateTime(ms).slice(11);
