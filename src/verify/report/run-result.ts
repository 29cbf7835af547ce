import type { Anomaly } from '../checkers/anomaly.ts';
import type { Operation } from '../history.ts';

/** `inconclusive`: no anomaly was proved, but too little work was done or a search gave up. */
export type Verdict = 'valid' | 'invalid' | 'inconclusive';

export const EXIT_CODES = { valid: 0, invalid: 1, inconclusive: 2 } as const;

export const VERDICT_WORDS = {
  valid: 'valid',
  invalid: 'anomaly found',
  inconclusive: 'could not tell',
} as const;

/** Its times are on the history's clock. */
export interface FaultSpan {
  readonly name: string;
  /** Such as `node 2`. */
  readonly target?: string | undefined;
  readonly startMs: number;
  /** Left out if it was never mended. */
  readonly endMs?: number | undefined;
}

/** All that is kept of a run. It is plain data. */
export interface RunResult {
  /** `processes` are local nodes started for the run; `cluster` and `kafka` were there before it. */
  readonly kind: 'simulation' | 'processes' | 'cluster' | 'kafka' | 'file';
  /** Such as `log, seed 42`. */
  readonly title: string;
  readonly verdict: Verdict;
  /** Why the run does not count, if it did too little. */
  readonly doubt?: string | undefined;
  readonly anomalies: readonly Anomaly[];
  readonly history: readonly Operation[];
  readonly faults: readonly FaultSpan[];
  /** With those that never ran. */
  readonly rarePaths: readonly { readonly event: string; readonly times: number }[];
  /** The words of the command that runs it again, unquoted. */
  readonly replay: readonly string[];
  /** Whatever else a reader should know, such as the nodes and their settings. */
  readonly facts?: Readonly<Record<string, string | number>>;
}

export function verdictOf(anomalies: readonly Anomaly[], didRealWork: boolean): Verdict {
  if (anomalies.some(({ kind }) => kind !== 'undecided')) return 'invalid';
  return anomalies.length === 0 && didRealWork ? 'valid' : 'inconclusive';
}

/** As a POSIX shell must be given them. */
export const commandLine = (words: readonly string[]): string =>
  words
    .map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`))
    .join(' ');
