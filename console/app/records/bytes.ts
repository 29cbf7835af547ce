/** Ways to show bytes, and to read typed ones. */
import type { ShownBytes } from '../../../src/api/http/console/shown-record.ts';

export type Format = 'text' | 'json' | 'hex';

export const formats = [
  { value: 'text', label: 'Text' },
  { value: 'json', label: 'JSON' },
  { value: 'hex', label: 'Hex' },
] as const;

const HEX_ROW_BYTES = 16;

/** Control characters but tabs and line ends, and those that hide text or turn it around. */
const UNSEEN = /[^\P{Cc}\t\n\r]|[\u200b\u200e\u200f\u202a-\u202e\u2066-\u2069\ufeff]/gu;
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"?|[{[]\s*[}\]]|[{}[\],:]|[^\s"{}[\],:]+/gs;

export const bytesOf = ({ base64 }: ShownBytes): Uint8Array =>
  Uint8Array.from(atob(base64), (each) => each.charCodeAt(0));

const hexOf = (bytes: Uint8Array) =>
  Array.from(bytes, (byte) => byte.toString(16).padStart(2, '0')).join(' ');

function hexDump(bytes: Uint8Array): string {
  return Array.from({ length: Math.ceil(bytes.length / HEX_ROW_BYTES) }, (_, line) => {
    const at = line * HEX_ROW_BYTES;
    const row = bytes.subarray(at, at + HEX_ROW_BYTES);
    const letters = String.fromCharCode(...row).replace(/[^ -~]/g, '.');
    return `${at.toString(16).padStart(6, '0')}  ${hexOf(row).padEnd(HEX_ROW_BYTES * 3)} ${letters}`;
  }).join('\n');
}

/** Undefined if they are not text. A cut may fall inside a character. */
function textOf(bytes: Uint8Array, isCut: boolean): string | undefined {
  try {
    const text = new TextDecoder('utf-8', { fatal: true, ignoreBOM: true }).decode(bytes, {
      stream: isCut,
    });
    return text.includes('\0') ? undefined : text;
  } catch {
    return undefined;
  }
}

export function isJson(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

const MAX_INDENT = 20;

/** By tokens, since parsing would round long numbers and drop repeated keys, and fail on a cut. */
function indentJson(text: string): string {
  let depth = 0;
  const newLine = () => `\n${'  '.repeat(Math.max(0, Math.min(depth, MAX_INDENT)))}`;
  return (text.match(JSON_TOKEN) ?? [])
    .map((token) => {
      if (token === '{' || token === '[') depth++;
      if (token === '}' || token === ']') depth--;
      if (token === '{' || token === '[' || token === ',') return token + newLine();
      if (token === '}' || token === ']') return newLine() + token;
      return token === ':' ? ': ' : token;
    })
    .join('');
}

export interface Rendering {
  readonly text: string;
  /** It is not text, and so is in hex whatever the format. */
  readonly isBinary: boolean;
  readonly isCut: boolean;
}

export function render(shown: ShownBytes, format: Format, layout: 'line' | 'block'): Rendering {
  const bytes = bytesOf(shown);
  const isCut = bytes.length < shown.length;
  const text = format === 'hex' ? undefined : textOf(bytes, isCut);
  if (text === undefined) {
    return {
      text: layout === 'block' ? hexDump(bytes) : hexOf(bytes),
      isBinary: format !== 'hex',
      isCut,
    };
  }
  const isIndented = format === 'json' && (isCut ? /^\s*[{[]/.test(text) : isJson(text));
  const escape = (character: string) =>
    `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return {
    text: (isIndented ? indentJson(text) : text).replace(UNSEEN, escape),
    isBinary: false,
    isCut,
  };
}

/** Undefined unless it is pairs of hex digits, with any spaces between. */
export function parseHex(text: string): Uint8Array | undefined {
  const digits = text.replace(/\s/g, '');
  if (digits.length % 2 || /[^\da-f]/i.test(digits)) return undefined;
  return Uint8Array.from(digits.match(/../g) ?? [], (pair) => parseInt(pair, 16));
}
