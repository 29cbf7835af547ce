/**
 * EDN, as Clojure prints it. Keywords and symbols read as strings, lists and sets as arrays, and a
 * tagged value as the value.
 */
import type { Json } from '../history.ts';
import { isList, quoted, refuse } from './malformed.ts';

const CLOSERS: Readonly<Record<string, string>> = { '{': '}', '#{': '}', '[': ']', '(': ')' };
const ESCAPES: Readonly<Record<string, string>> = { t: '\t', r: '\r', n: '\n', b: '\b', f: '\f' };
const MAX_DEPTH = 200;

/** After any space: a bracket, the start of a string, a discard, a character, or a word. */
const TOKEN =
  /[\s,]*(?:;.*|(#?\{|[[(])|([\])}])|(#?")|(#_)|(\\.[^\s,()[\]{}";\\]*|[^\s,()[\]{}";]+)|$)/sy;
const STRING_STOP = /["\\]/g;
const NUMBER = /^[+-]?\d+(?:N|(\.\d*)?([eE][+-]?\d+)?M?)$/;

interface Collection {
  readonly opener: string;
  readonly line: number;
  readonly items: Json[];
  discards: number;
}

export const textOf = (value: Json): string =>
  typeof value === 'string' ? value : JSON.stringify(value);

function atomOf(word: string): Json {
  if (word[0] === ':') return word.slice(1);
  if (word === 'nil') return null;
  if (word === 'true' || word === 'false') return word === 'true';
  if (!NUMBER.test(word)) return word;
  const digits = word.replace(/[NM]$/, '');
  const number = Number(digits);
  // Two long integers must not round to one number.
  return Math.abs(number) > Number.MAX_SAFE_INTEGER ? digits : number;
}

function valueOf({ opener, line, items }: Collection): Json {
  if (opener === '#{') return items.sort((left, right) => (textOf(left) < textOf(right) ? -1 : 1));
  if (opener !== '{') return items;
  if (items.length % 2 === 1) refuse(line, 'A map has a key with no value.');
  const map: Record<string, Json> = {};
  for (let at = 0; at < items.length; at += 2) {
    const key = textOf(items[at]!);
    if (Object.hasOwn(map, key)) refuse(line, `A map has the key ${quoted(key)} twice.`);
    const value = items[at + 1]!;
    if (key === '__proto__') Object.defineProperty(map, key, { value, enumerable: true });
    else map[key] = value;
  }
  return map;
}

/** Takes lines, and gives each value at the top, or each item of a vector or list that is there. */
export class EdnReader {
  readonly #give: (value: Json, line: number) => void;
  readonly #open: Collection[] = [{ opener: '', line: 0, items: [], discards: 0 }];
  #string: { text: string; readonly line: number } | undefined;

  constructor(give: (value: Json, line: number) => void) {
    this.#give = give;
  }

  read(text: string, line: number): void {
    let at = this.#string ? this.#readString(text, 0, line) : 0;
    while (at < text.length) {
      TOKEN.lastIndex = at;
      const token = TOKEN.exec(text)!;
      at = TOKEN.lastIndex;
      const [, opener, closer, quote, discard, word] = token;
      if (word !== undefined) {
        const isTag = word[0] === '#' && word[1] !== '#';
        if (!isTag) this.#add(atomOf(word), line);
      } else if (opener !== undefined) {
        if (this.#open.length > MAX_DEPTH) refuse(line, `Brackets are over ${MAX_DEPTH} deep.`);
        this.#open.push({ opener, line, items: [], discards: 0 });
      } else if (closer !== undefined) this.#close(closer, line);
      else if (discard !== undefined) this.#open.at(-1)!.discards++;
      else if (quote !== undefined) {
        this.#string = { text: '', line };
        at = this.#readString(text, at, line);
      }
    }
  }

  end(): void {
    if (this.#string) refuse(this.#string.line, 'A string is never closed.');
    const unclosed = this.#open.find(({ opener }) => opener === '{') ?? this.#open[1];
    if (unclosed) refuse(unclosed.line, `A "${unclosed.opener}" is never closed.`);
  }

  /** Gives where it stopped. */
  #readString(text: string, start: number, line: number): number {
    const string = this.#string!;
    for (let at = start; ;) {
      STRING_STOP.lastIndex = at;
      const stop = STRING_STOP.exec(text)?.index;
      string.text += text.slice(at, stop);
      if (stop === undefined) {
        string.text += '\n';
        return text.length;
      }
      if (text[stop] === '"') {
        if (text[stop + 1] === ':')
          refuse(line, 'JSON must have one object on each line, and nothing else.');
        this.#string = undefined;
        this.#add(string.text, line);
        return stop + 1;
      }
      const escape = /^(?:u[\da-f]{4}|.?)/i.exec(text.slice(stop + 1, stop + 6))![0];
      const isCode = escape.length > 1;
      string.text += isCode
        ? String.fromCharCode(Number.parseInt(escape.slice(1), 16))
        : (ESCAPES[escape] ?? escape);
      at = stop + 1 + escape.length;
    }
  }

  #close(closer: string, line: number): void {
    const inner = this.#open.pop()!;
    if (this.#open.length === 0) refuse(line, `A "${closer}" closes nothing.`);
    if (CLOSERS[inner.opener] !== closer) {
      refuse(line, `A "${closer}" cannot close the "${inner.opener}" of line ${inner.line}.`);
    }
    const isHistory = this.#open.length === 1 && inner.opener !== '{';
    if (!isHistory || this.#open[0]!.discards > 0) this.#add(valueOf(inner), inner.line);
  }

  #add(value: Json, line: number): void {
    const [top, outer] = [this.#open[0]!, this.#open.at(-1)!];
    const isInHistory = this.#open.length === 2 && outer.opener !== '{' && top.discards === 0;
    if (outer.discards > 0) outer.discards--;
    else if (outer === top || isInHistory) this.#give(value, line);
    else outer.items.push(value);
  }
}

/** Text that is written as it is, such as a keyword or a map whose keys are no keywords. */
export class Verbatim {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

export const keyword = (name: string): Verbatim | string =>
  /^[a-z][\w?*!.-]*(\/[a-z][\w-]*)?$/i.test(name) ? new Verbatim(`:${name}`) : name;

export const mapOf = (entries: readonly (readonly [unknown, unknown])[]): Verbatim =>
  new Verbatim(`{${entries.map(([key, value]) => `${toEdn(key)} ${toEdn(value)}`).join(', ')}}`);

/** An object's keys become keywords, and those with undefined values are left out. */
export function toEdn(value: unknown): string {
  if (value === null || value === undefined) return 'nil';
  if (value instanceof Verbatim) return value.text;
  if (isList(value)) return `[${value.map(toEdn).join(' ')}]`;
  if (typeof value !== 'object') return JSON.stringify(value);
  const entries = Object.entries(value).filter(([, one]) => one !== undefined);
  return mapOf(entries.map(([key, one]) => [keyword(key), one])).text;
}
