/** Turns the text of a flag into its value, or refuses it. */
import { InvalidArgumentError } from 'commander';
import type { Acks, RecordHeader } from '../client/index.ts';
import { integer } from '../model/setting-types.ts';
import type { SettingTexts } from '../model/settings.ts';
import { parseByteRate, parseBytes, parseDurationMs, withoutUnit } from './units.ts';

export type Position = 'start' | 'end' | number | Date;

/** Where a read begins. `last` counts offsets back from each partition's end. */
export type ReadPosition = Position | { readonly last: number };

const MAX_INT32 = 2 ** 31 - 1;

function refuse(expected: string): never {
  throw new InvalidArgumentError(`It must be ${expected}.`);
}

export function wholeNumber(min: number, max = MAX_INT32): (text: string) => number {
  const type = integer(min, max);
  return (text) => type.parse(text) ?? refuse(type.expects);
}

export function keyValues(text: string, earlier: SettingTexts = {}): SettingTexts {
  const at = text.indexOf('=');
  if (at < 1) refuse('key=value');
  return { ...earlier, [text.slice(0, at).trim()]: text.slice(at + 1) };
}

export function settings(text: string, earlier: SettingTexts = {}): SettingTexts {
  const [name, value] = Object.entries(keyValues(text))[0]!;
  return { ...earlier, [name]: withoutUnit(name, value, refuse) };
}

export function headers(text: string, earlier: RecordHeader[] = []): RecordHeader[] {
  const [key, value] = Object.entries(keyValues(text))[0]!;
  return [...earlier, { key, value: Buffer.from(value) }];
}

export function separator(text: string): string {
  if (text === '' || text.includes('\n')) refuse('some text on one line');
  return text.replaceAll('\\t', '\t');
}

export const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];

export function addresses(text: string): string {
  const items = text.split(',').map((item) => item.trim());
  const usable = (item: string) =>
    integer(1, 65_535).parse(/^(?:\[[\da-f:.]+\]|[\w.-]+):(\d+)$/i.exec(item)?.[1] ?? '');
  return items.every(usable) ? items.join(',') : refuse('host:port, such as 127.0.0.1:7090');
}

const acksByText = new Map<string, Acks>([
  ['all', 'all'],
  ['-1', 'all'],
  ['1', 'leader'],
  ['leader', 'leader'],
  ['0', 'none'],
  ['none', 'none'],
]);

export const acks = (text: string): Acks => acksByText.get(text) ?? refuse('all, 1 or 0');

export function durationMs(text: string): number {
  const value = parseDurationMs(text);
  return value > 0 && value <= MAX_INT32 ? value : refuse('a duration up to 24d, such as 30s');
}

export function days(text: string): number {
  const value = parseDurationMs(text) / parseDurationMs('1d');
  return Number.isInteger(value) && value >= 1 && value <= 3650
    ? value
    : refuse('whole days up to 3650d, such as 90d');
}

/** The limits are sizes as they are written, so that the refusal can name them. */
export function bytes(min: string, max: string): (text: string) => number {
  return (text) => {
    const value = parseBytes(text);
    const fits = value >= parseBytes(min) && value <= parseBytes(max);
    return fits ? value : refuse(`a size from ${min} to ${max}`);
  };
}

/** `word` stands for no rate of one's own, and gives `value`. */
export function byteRate<const Value>(
  word: string,
  value: Value,
): (text: string) => number | Value {
  return (text) => {
    if (text === word) return value;
    const rate = parseByteRate(text);
    if (rate >= 1 && Number.isSafeInteger(rate)) return rate;
    return refuse(`bytes a second, such as 50MB or 1GiB, or ${word}`);
  };
}

export function readPosition(text: string): ReadPosition {
  return /^-\d{1,15}$/.test(text) ? { last: Number(text.slice(1)) } : position(text);
}

export function position(text: string): Position {
  if (/^(start|beginning|earliest|oldest)$/.test(text)) return 'start';
  if (/^(end|latest|newest)$/.test(text)) return 'end';
  if (/^@\d{13}$/.test(text)) return new Date(Number(text.slice(1)));
  if (/^@\d{10}$/.test(text)) return new Date(1000 * Number(text.slice(1)));
  if (/^\d+$/.test(text)) return wholeNumber(0, Number.MAX_SAFE_INTEGER)(text);
  const ageMs = parseDurationMs(text);
  const timeMs = Number.isNaN(ageMs) ? parseTimeMs(text) : Date.now() - ageMs;
  if (Number.isNaN(timeMs)) {
    refuse('start, end, an offset, a time such as 2027-01-31T09:00:00Z, or an age such as 15m');
  }
  return new Date(Math.max(0, timeMs));
}

/** With no zone, the time is local. */
function parseTimeMs(text: string): number {
  const [, day, time = '00:00'] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z|[+-]\d\d:?\d\d)?))?$/.exec(text) ??
    [];
  // Date would take the 30th of February for a day in March.
  const exists = day !== undefined && new Date(day).toJSON()?.startsWith(day);
  return exists ? Date.parse(`${day}T${time}`) : NaN;
}
