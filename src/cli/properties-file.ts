import { readFile } from 'node:fs/promises';
import { Pair, parseLines } from 'dot-properties';
import { KeelsonError } from '../model/errors.ts';

export interface Property {
  readonly key: string;
  readonly value: string;
  /** Where it was written, for a message. */
  readonly place: string;
}

/** Reads Java's properties format, in UTF-8. */
export async function readProperties(path: string): Promise<Property[]> {
  const bytes = await readFile(path).catch((error: Error) => {
    throw new KeelsonError('INVALID_CONFIG', `Cannot read ${path}: ${error.message}`);
  });
  const text = new TextDecoder().decode(bytes);
  const pairs = parseLines(text, true).filter(
    (node): node is Required<Pair> => node instanceof Pair,
  );
  let [line, counted] = [1, 0];
  return pairs.map((pair) => {
    line += text.slice(counted, pair.range[0]).split(/\r\n?|\n/).length - 1;
    counted = pair.range[0];
    const place = `${path}, line ${line}`;
    const fault = faultOf(pair);
    if (fault) throw new KeelsonError('INVALID_CONFIG', `${place}: ${fault}`);
    return { key: pair.key, value: pair.value, place };
  });
}

function faultOf({ key, value }: Pair): string | undefined {
  const both = `${key}${value}`;
  if (both.includes('\uFFFD') || both.includes('\0'))
    return 'This is not UTF-8 text. Save the file as UTF-8.';
  // Java would keep both in the value, and a path would then quietly name another folder.
  if (/\s#/.test(value)) return `A comment needs a line of its own, apart from ${key}.`;
  if (/^(["']).*\1$/.test(value.trim())) return `Write the value of ${key} without quotes.`;
  return undefined;
}
