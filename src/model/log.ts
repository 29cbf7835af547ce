import type { Uuid } from './ids.ts';

export interface LogName {
  readonly topicId: Uuid;
  readonly topic: string;
  readonly partition: number;
}

export interface EpochStart {
  readonly epoch: number;
  readonly startOffset: number;
}

/** The end of a log, or of one epoch in it. */
export interface LogPosition {
  /** The epoch of the batch before `endOffset`, or `NO_EPOCH`. */
  readonly epoch: number;
  readonly endOffset: number;
}

export interface SegmentLimits {
  readonly bytes: number;
  readonly ageMs: number;
}

/**
 * A sequence of record batches, each stamped with its offset and leader epoch. A change shows at
 * once in memory, and reaches the disk in order: after a crash the log is as it was after some
 * change, no earlier than the last one reported as synced.
 *
 * A batch belongs to the log once appended, and nobody alters one that was read from it.
 */
export interface Log {
  readonly name: LogName;
  readonly startOffset: number;
  readonly endOffset: number;
  /** All before this survives power loss. A sync begun before a truncation never moves it past the cut. */
  readonly syncedOffset: number;
  /** Where each epoch began, oldest first, epochs before `startOffset` included. */
  readonly epochs: readonly EpochStart[];
  segmentLimits: SegmentLimits;
  /** Called when `syncedOffset` has risen, once per sync, and never from within another method. */
  onSynced: () => void;

  /** The batch starts at `endOffset`, and its epoch is not below the last one. */
  append(batch: Buffer): void;
  /** Drops everything from this batch boundary on. */
  truncate(endOffset: number): void;
  /** Lets go of everything before this batch boundary. It may be undone by a crash. */
  trim(startOffset: number): void;
  /** Drops everything, and carries on from `offset` as a log with that history would. */
  reset(offset: number, epochs: readonly EpochStart[]): void;

  /**
   * Whole batches, from the one that holds `offset`, that end at or before `endOffset`: as many as
   * fit in `maxBytes`, or possibly fewer, but at least one. Needs
   * `startOffset <= offset < endOffset <= this.endOffset`, with `endOffset` on a batch boundary.
   *
   * It is empty if a truncation, trim, reset or deletion took `offset` away meanwhile, and rejects
   * with `STORAGE_FAILED` rather than return damaged data.
   */
  read(offset: number, endOffset: number, maxBytes: number): Promise<Buffer[]>;
  /** The same from memory, or undefined if `offset` is not there. */
  readRecent(offset: number, endOffset: number, maxBytes: number): Buffer[] | undefined;
  /** The first batch that ends at or before `endOffset` and has a timestamp this late. */
  findByTimestamp(timestampMs: number, endOffset: number): Promise<Buffer | undefined>;
  /** The first batch that has the latest timestamp of those that end at or before `endOffset`. */
  findLatestTimestamp(endOffset: number): Promise<Buffer | undefined>;
}
