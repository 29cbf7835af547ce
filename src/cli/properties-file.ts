import { readFile } from 'node:fs/promises';
import { Pair, parseLines } from 'dot-properties';
import { KeelsonError } from '../model/errors.ts';
import { parseNodeSettings, type SettingTexts } from '../model/settings.ts';

/** Reads Java's properties format, in UTF-8. The last of two lines for one setting wins. */
export async function readProperties(path: string): Promise<SettingTexts> {
  const bytes = await readFile(path).catch((error: Error) => {
    throw new KeelsonError('INVALID_CONFIG', `Cannot read ${path}: ${error.message}`);
  });
  const text = new TextDecoder().decode(bytes);
  const pairs = parseLines(text, true).filter(
    (node): node is Required<Pair> => node instanceof Pair,
  );
  for (const pair of pairs) {
    const fault = faultOf(pair);
    if (fault) {
      const line = text.slice(0, pair.range[0]).split(/\r\n?|\n/).length;
      throw new KeelsonError('INVALID_CONFIG', `${path}, line ${line}: ${fault}`);
    }
  }
  return Object.fromEntries(pairs.map(({ key, value }) => [key, value]));
}

function faultOf({ key, value }: Pair): string | undefined {
  if (`${key}${value}`.includes('\uFFFD')) return 'This is not UTF-8 text. Save the file as UTF-8.';
  // Java would keep both in the value, and a path would then quietly name another folder.
  if (/\s#/.test(value)) return `A comment needs a line of its own, apart from ${key}.`;
  if (/^(["']).*\1$/.test(value.trim())) return `Write the value of ${key} without quotes.`;
  const parsed = parseNodeSettings({ [key]: value });
  return parsed.ok ? undefined : parsed.message;
}
