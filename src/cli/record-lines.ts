/** A record as a line of text. What `consume` prints, `produce` reads back under the same flags. */
import { isUtf8 } from 'node:buffer';
import type { RecordHeader, StoredRecord } from '../client/index.ts';
import { KeelsonError } from '../model/errors.ts';
import { quote } from '../model/ids.ts';

export interface LineFlags {
  readonly format: 'value' | 'json';
  readonly keySeparator?: string;
}

export interface LineRecord {
  readonly key?: Buffer | null;
  readonly value: Buffer | null;
  readonly headers?: readonly RecordHeader[];
  readonly timestampMs?: number;
  readonly partition?: number;
}

const NEWLINE = 0x0a;

export function printLines(records: readonly StoredRecord[], partition: number, flags: LineFlags) {
  if (flags.format === 'json') {
    return records
      .map((record) => `${JSON.stringify({ partition, ...jsonRecord(record) })}\n`)
      .join('');
  }
  const separator = flags.keySeparator === undefined ? undefined : Buffer.from(flags.keySeparator);
  const keyBytes = (key: Buffer | null) => (separator ? (key?.length ?? 0) + separator.length : 0);
  const bytes = records.reduce(
    (sum, { key, value }) => sum + keyBytes(key) + (value?.length ?? 0) + 1,
    0,
  );
  const lines = Buffer.alloc(bytes, NEWLINE);
  let at = 0;
  for (const { key, value } of records) {
    if (separator) {
      at += key?.copy(lines, at) ?? 0;
      at += separator.copy(lines, at);
    }
    if (value) lines.set(value, at);
    at += (value?.length ?? 0) + 1;
  }
  return lines;
}

export function jsonRecord({ offset, timestampMs, key, value, headers }: StoredRecord) {
  return {
    offset,
    timestampMs,
    key: jsonBytes(key),
    value: jsonBytes(value),
    headers: headers.map((header) => ({ key: header.key, value: jsonBytes(header.value) })),
  };
}

export function jsonBytes(bytes: Uint8Array | null): string | { base64: string } | null {
  if (bytes === null) return null;
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return isUtf8(buffer) ? buffer.toString() : { base64: buffer.toString('base64') };
}

/** Undefined for a line that stands for no record. Throws a `KeelsonError`. */
export type LineParser = (line: Buffer) => LineRecord | undefined;

export function lineParser({ format, keySeparator }: LineFlags): LineParser {
  if (format === 'json') return parseJsonLine;
  if (keySeparator === undefined) return (value) => ({ value });
  const separator = Buffer.from(keySeparator);
  return (line) => {
    const at = line.indexOf(separator);
    if (at < 0) refuse(`has no key separator, ${quote(keySeparator)}`);
    return {
      key: at === 0 ? null : line.subarray(0, at),
      value: line.subarray(at + separator.length),
    };
  };
}

function refuse(why: string): never {
  throw new KeelsonError('INVALID_REQUEST', `It ${why}.`);
}

const FIELDS = new Set(['key', 'value', 'headers', 'timestampMs', 'partition', 'offset', 'topic']);

const isObject = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

function parseJsonLine(line: Buffer): LineRecord | undefined {
  if (!isUtf8(line)) refuse('is not UTF-8 text');
  // This also takes off a byte-order mark and a carriage return.
  const text = line.toString().trim();
  if (text === '') return undefined;
  let fields: unknown;
  try {
    fields = JSON.parse(text);
  } catch (error) {
    refuse(`is not JSON, which must be one object to a line (${(error as Error).message})`);
  }
  if (!isObject(fields)) refuse('is not an object such as {"key":"k","value":"v"}');
  const stranger = Object.keys(fields).find((name) => !FIELDS.has(name));
  if (stranger !== undefined) {
    refuse(
      `has the unknown field ${quote(stranger)}. To write each line as a value, leave out --format json`,
    );
  }
  if (fields['value'] === undefined) refuse('has no "value". For a tombstone, give null');
  return {
    key: parseBytes(fields['key'], '"key"'),
    value: parseBytes(fields['value'], '"value"'),
    headers: parseHeaders(fields['headers'] ?? []),
    ...parseNumber(fields, 'timestampMs', -1),
    ...parseNumber(fields, 'partition', 0),
  };
}

function parseNumber(fields: Record<string, unknown>, name: string, min: number) {
  const value = fields[name];
  if (value === undefined || value === null) return {};
  if (!Number.isSafeInteger(value) || (value as number) < min) {
    refuse(`has a "${name}" that is not a whole number from ${min} up`);
  }
  return { [name]: value as number };
}

function parseHeaders(headers: unknown): RecordHeader[] {
  if (isObject(headers)) {
    return Object.entries(headers).map(([key, value]) => ({
      key,
      value: parseBytes(value, 'header'),
    }));
  }
  if (!Array.isArray(headers)) refuse('has "headers" that are neither a list nor an object');
  return headers.map((header: unknown) => {
    if (!isObject(header) || typeof header['key'] !== 'string')
      refuse('has a header with no "key"');
    return { key: header['key'], value: parseBytes(header['value'], 'header') };
  });
}

/** A number or an object is refused: parsed and printed again, it might not be what was written. */
function parseBytes(field: unknown, name: string): Buffer | null {
  if (field === undefined || field === null) return null;
  if (typeof field === 'string') return Buffer.from(field);
  const base64 = isObject(field) && Object.keys(field).length === 1 ? field['base64'] : undefined;
  if (typeof base64 !== 'string')
    refuse(`has a ${name} that is not a string, null or {"base64":"…"}`);
  const bytes = Buffer.from(base64, 'base64');
  if (bytes.toString('base64') !== base64) refuse(`has a ${name} that is not valid base64`);
  return bytes;
}
