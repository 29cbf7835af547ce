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

/** Half-open, and on batch boundaries. */
export interface OffsetRange {
  readonly baseOffset: number;
  readonly endOffset: number;
}

/** One file's worth of a log. The first starts at the log's `startOffset`, whatever its file holds. */
export interface SegmentSummary extends OffsetRange {
  readonly bytes: number;
  /** Below 0 if no batch has a timestamp. */
  readonly maxTimestampMs: number;
  /** These two are by the node's clock. The second may be up to 30 s late. */
  readonly createdMs: number;
  readonly writtenMs: number;
  /** It takes no more batches. Only the last can be unsealed. */
  readonly isSealed: boolean;
}

/** Whole batches in order, a few at a time. */
export type BatchStream = AsyncIterable<readonly Buffer[]> | Iterable<readonly Buffer[]>;

/** Room on the disk for one job's own use. Its calls run one at a time. A restart removes it. */
export interface ScratchFile {
  /** Rejects with `DISK_FULL` rather than take the last of the disk. */
  write(position: number, pieces: readonly Buffer[]): Promise<void>;
  read(position: number, length: number): Promise<Buffer>;
  remove(): Promise<void>;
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
  /** What its segments hold, and will once they are written. */
  readonly bytes: number;
  /** They cover the log from `startOffset` to `endOffset`. Each use makes the list anew. */
  readonly segments: readonly SegmentSummary[];
  /** What is known to be unreadable, in order. Each range lies within one segment. */
  readonly damage: readonly OffsetRange[];
  /** Recovery could not prove that the log still reaches as far as was acknowledged. It is durable. */
  readonly isTailSuspect: boolean;
  /** Reads that are under way then find nothing. */
  readonly isDeleted: boolean;
  segmentLimits: SegmentLimits;
  /** Called when `syncedOffset` has risen, once per sync, and never from within another method. */
  onSynced: () => void;

  /** The batch starts at `endOffset`, and its epoch is not below the last one. */
  append(batch: Buffer): void;
  /** Drops everything from this batch boundary on. */
  truncate(endOffset: number): void;
  /**
   * Lets go of everything before this batch boundary, which may be `endOffset`. Segments that lie
   * wholly before it are soon removed. It may be undone by a crash.
   */
  trim(startOffset: number): void;
  /** Seals the last segment soon, even if nothing more is appended. */
  roll(): void;
  /** Sets `isTailSuspect`, in order with the other changes. */
  setTailSuspect(isSuspect: boolean): void;
  /** Drops everything, and carries on from `offset` as a log with that history would. */
  reset(offset: number, epochs: readonly EpochStart[]): void;

  /**
   * Whole batches, from the one that holds `offset`, that end at or before `endOffset`: as many as
   * fit in `maxBytes`, or possibly fewer, but at least one. Needs
   * `startOffset <= offset < endOffset <= this.endOffset`, with `endOffset` on a batch boundary.
   *
   * It is empty if a truncation, trim, reset or deletion took `offset` away meanwhile, and rejects
   * with `DATA_DAMAGED` if `offset` is damaged. It stops short of later damage. Nobody else holds
   * their memory, so the caller may `dispose` of them.
   */
  read(offset: number, endOffset: number, maxBytes: number): Promise<Buffer[]>;
  /** The same for upkeep, which waits its turn behind writers and other readers. */
  readInBackground(offset: number, endOffset: number, maxBytes: number): Promise<Buffer[]>;
  /** The same from memory, or undefined if `offset` is not there. */
  readRecent(offset: number, endOffset: number, maxBytes: number): Buffer[] | undefined;
  /**
   * The first batch that has a timestamp this late, of those that end after `fromOffset` and at or
   * before `endOffset`. It rejects with `DATA_DAMAGED` if that might be a damaged one.
   */
  findByTimestamp(
    timestampMs: number,
    endOffset: number,
    fromOffset?: number,
  ): Promise<Buffer | undefined>;
  /** Of the same batches, the first that has the latest timestamp. */
  findLatestTimestamp(endOffset: number, fromOffset?: number): Promise<Buffer | undefined>;

  /**
   * Replaces adjacent sealed segments by one, from batches that cover exactly their offsets, in the
   * same epochs, and that span less than 2^31 offsets and bytes. The result has the latest
   * `writtenMs` of them. A crash leaves the old ones or the new one.
   *
   * Resolves with true once the new one is durable, and with false if a truncation, trim, reset,
   * deletion or another rewrite took any of the range meanwhile. If the stream throws, or there is no
   * room (`DISK_FULL`), it rejects and nothing has changed.
   */
  rewrite(range: OffsetRange, batches: BatchStream): Promise<boolean>;
  /**
   * Fills in one range of `damage` with batches in order of offset. What they leave out stays
   * damaged. It copies the segment, so one call should bring all that can be had. It settles
   * as `rewrite` does, and rejects with `DATA_DAMAGED` if a batch has a wrong checksum, offset or epoch.
   */
  patch(range: OffsetRange, batches: BatchStream): Promise<boolean>;
}
