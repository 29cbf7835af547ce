/** Our own format: an operation or a fault on each line. */
import type { Json } from '../history.ts';
import type { Recording } from './history-builder.ts';
import { refuse } from './malformed.ts';

export function* toJsonLines({ history, faults }: Recording): Iterable<string> {
  for (const operation of history) yield JSON.stringify(operation);
  for (const fault of faults) yield JSON.stringify({ type: 'fault', ...fault });
}

const STRING_OR_NUMBER = /"(?:[^"\\]|\\.)*"|[\d.eE+-]+/g;

/** Two long integers must not round to one number, so each becomes a string. */
const withExactIntegers = (text: string) =>
  text.replaceAll(STRING_OR_NUMBER, (token) =>
    /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)) ? `"${token}"` : token,
  );

export function parseJsonLine(text: string, line: number): Json {
  try {
    return JSON.parse(/[^.\d]\d{16}/.test(text) ? withExactIntegers(text) : text) as Json;
  } catch (error) {
    return refuse(line, `Each line must be one JSON object. ${(error as Error).message}.`);
  }
}
