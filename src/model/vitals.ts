/** What a node measures of itself. Counts run from its start. */
import type { ErrorCode } from './errors.ts';

/** The upper bounds of a histogram's buckets. One more holds all that is slower. */
export const BUCKET_BOUNDS_MS = [
  0.25, 0.5, 1, 2.5, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10_000,
];

export interface Durations {
  /** How many fell in each bucket. */
  readonly counts: readonly number[];
  readonly totalMs: number;
}

export interface Tally<Name extends string = string> {
  readonly name: Name;
  readonly count: number;
}

export interface NodeVitals {
  /** Its monotonic clock since it started, for working out rates. */
  readonly uptimeMs: number;

  /** Traffic counts at the node that the client called. Only acknowledged writes count. */
  readonly appendedRecords: number;
  readonly appendedBytes: number;
  readonly fetchedRecords: number;
  readonly fetchedBytes: number;
  readonly appendFailures: readonly Tally<ErrorCode>[];
  readonly unansweredBytes: number;

  /** From a batch's arrival to its acknowledgement. */
  readonly appendTimes: Durations;
  /** Of each group commit of the journal. */
  readonly syncTimes: Durations;
  /** How late each tick ran. */
  readonly eventLoopDelays: Durations;
  /** What it has logged at `info` or above, whatever `logger.level` is. */
  readonly events: readonly Tally[];

  /** The whole cluster's, as this node sees it. */
  readonly partitions: Readonly<
    Record<'all' | 'offline' | 'underReplicated' | 'underMinimum', number>
  >;

  readonly replicas: number;
  readonly leaders: number;
  readonly damagedReplicas: number;
  /** Over the partitions that it leads: how many offsets the slowest follower has yet to sync. */
  readonly maxFollowerLag: number;
  readonly storedBytes: number;
  readonly diskFreeBytes: number;
  readonly diskTotalBytes: number;
}

export class Histogram implements Durations {
  readonly counts = [...BUCKET_BOUNDS_MS, Infinity].map(() => 0);
  totalMs = 0;

  add(durationMs: number): void {
    let bucket = 0;
    while (bucket < BUCKET_BOUNDS_MS.length && durationMs > BUCKET_BOUNDS_MS[bucket]!) bucket++;
    this.counts[bucket]!++;
    this.totalMs += durationMs;
  }
}
