import { createReadStream } from 'node:fs';
import type { Models } from '../checkers/model.ts';
import type { Json } from '../history.ts';
import { EdnReader } from './edn.ts';
import { HistoryBuilder, type Recording } from './history-builder.ts';
import { isJepsenEvent, JepsenImport, type JepsenOptions } from './jepsen-import.ts';
import { parseJsonLine } from './json-lines.ts';
import { refuse } from './malformed.ts';

export interface ReadOptions extends JepsenOptions {
  readonly models?: Models | undefined;
}

const MAX_LINE_CHARACTERS = 1 << 28;

/** Reads JSON lines or EDN, whichever the file holds. `-` is standard input. */
export async function readHistory(path: string, options: ReadOptions = {}): Promise<Recording> {
  const builder = new HistoryBuilder(options.models);
  const jepsen = new JepsenImport();
  const edn = new EdnReader((event, line) => jepsen.add(event, line));
  let isJson: boolean | undefined;
  let isJepsen: boolean | undefined;
  const addJson = (value: Json, line: number) => {
    isJepsen ??= isJepsenEvent(value);
    (isJepsen ? jepsen : builder).add(value, line);
  };
  await eachLine(path, (text, line) => {
    if (isJson !== false && text.trim() === '') return;
    isJson ??= /^\s*\{\s*"/.test(text);
    if (isJson) addJson(parseJsonLine(text, line), line);
    else edn.read(text, line);
  });
  edn.end();
  jepsen.finish(builder, options);
  return builder.finish();
}

async function eachLine(path: string, take: (text: string, line: number) => void): Promise<void> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  let [rest, line] = ['', 0];
  const decode = (chunk?: Buffer) => {
    try {
      return decoder.decode(chunk, { stream: chunk !== undefined });
    } catch {
      const good = chunk?.toString().split('\uFFFD', 1)[0] ?? '';
      return refuse(line + good.split('\n').length, 'This is not UTF-8 text.');
    }
  };
  for await (const chunk of path === '-' ? process.stdin : createReadStream(path)) {
    const pieces = decode(chunk as Buffer).split('\n');
    const unfinished = pieces.pop()!;
    for (const piece of pieces) {
      take(rest + piece, ++line);
      rest = '';
    }
    rest += unfinished;
    if (rest.length > MAX_LINE_CHARACTERS) refuse(line + 1, 'It is longer than 256 MiB.');
  }
  take(rest + decode(), ++line);
}
