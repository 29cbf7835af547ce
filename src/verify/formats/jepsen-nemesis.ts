import type { Json } from '../history.ts';
import type { FaultSpan } from '../report/run-result.ts';
import { shortened } from '../report/wording.ts';
import { textOf } from './edn.ts';

const MENDERS: Readonly<Record<string, string>> = { stop: 'start', resume: 'pause', start: 'kill' };

type Span = { -readonly [Field in keyof FaultSpan]: FaultSpan[Field] };

export interface NemesisEntry {
  readonly f: string;
  readonly value: Json;
  readonly atMs: number;
  /** In our exports, a fault's two entries share one. */
  readonly id: Json | undefined;
}

/**
 * Jepsen has only habits here: `start` and `stop`, with or without a suffix, `kill` and `start`, and
 * `pause` and `resume`. Anything else is taken to be over at once. Each step is logged twice.
 */
export function faultsOf(entries: readonly NemesisEntry[]): FaultSpan[] {
  const hasKills = entries.some(({ f }) => f === 'kill');
  const spans: Span[] = [];
  const open = new Map<Json, Span>();
  let last: string | undefined;
  for (const { f, value, atMs, id } of entries) {
    const isRepeat = f === last && id === undefined;
    last = isRepeat ? undefined : f;
    const mends = f.startsWith('stop-') ? f.replace('stop', 'start') : MENDERS[f];
    if (typeof mends === 'string' && (f !== 'start' || hasKills)) {
      Object.assign(open.get(id ?? mends) ?? {}, { endMs: atMs });
      open.delete(id ?? mends);
    } else if (!isRepeat && !open.has(id ?? f)) {
      const name = f === 'start' ? 'nemesis' : f.replace(/^start-/, '');
      const target = value === null ? undefined : shortened(textOf(value), 80);
      const lasts = /^(start($|-)|kill$|pause$)/.test(f);
      spans.push({ name, target, startMs: atMs, endMs: lasts ? undefined : atMs });
      if (lasts) open.set(id ?? f, spans.at(-1)!);
    }
  }
  return spans;
}
