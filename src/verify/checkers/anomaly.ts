import type { Operation } from '../history.ts';

export type AnomalyKind =
  | 'lost-write'
  | 'unseen-write'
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
  | 'read-cycle'
  | 'torn-transaction'
  | 'commit-not-seen'
  | 'zombie-committed'
  | 'missing-output'
  | 'repeated-output'
  | 'wrong-state'
  | 'wrong-total'
  | 'wrong-balance'
  | 'not-linearizable'
  | 'metadata-not-linearizable'
  | 'unexpected-error'
  | 'no-progress'
  | 'node-failure'
  /** Read from the nodes' logs, so no operation proves it. */
  | 'two-leaders'
  /** A search passed its limit, or the history ends too soon, so the history is not known to be valid. */
  | 'undecided';

export interface Anomaly {
  readonly kind: AnomalyKind;
  readonly explanation: string;
  /** The few operations that prove it. */
  readonly proof: readonly Operation[];
  /** How many more like it were found, if any. */
  readonly echoes?: number;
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
