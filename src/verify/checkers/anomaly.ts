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
