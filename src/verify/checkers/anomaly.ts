import type { Operation } from '../history.ts';

export type AnomalyKind =
  | 'lost-write'
  | 'conflicting-values'
  | 'duplicate'
  | 'failed-write-read'
  | 'unwritten-value'
  | 'torn-batch'
  | 'producer-order'
  | 'reader-skipped'
  | 'reader-went-back'
  | 'replicas-differ'
  | 'append-order'
  | 'stale-end-offset'
  | 'condition-ignored'
  | 'false-refusal'
  | 'altered-record'
  | 'key-resurrected'
  | 'start-went-back'
  | 'start-too-high'
  | 'record-skipped'
  | 'two-owners'
  | 'offset-went-back'
  | 'unwritten-offset'
  | 'uncommitted-read'
  | 'failed-commit-read'
  | 'torn-transaction'
  | 'commit-not-seen'
  | 'zombie-committed'
  | 'missing-output'
  | 'repeated-output'
  | 'wrong-state'
  | 'metadata-not-linearizable'
  | 'unexpected-error'
  | 'no-progress'
  | 'node-failure'
  /** A search passed its limit, so the history is not known to be valid. */
  | 'undecided';

export interface Anomaly {
  readonly kind: AnomalyKind;
  readonly explanation: string;
  /** The few operations that prove it. */
  readonly proof: readonly Operation[];
}

export const anomaly = (
  kind: AnomalyKind,
  explanation: string,
  ...proof: (Operation | undefined)[]
): Anomaly => ({
  kind,
  explanation,
  proof: [...new Set(proof)].filter((operation) => operation !== undefined),
});
