/** What the checkpoint and the journal record of a log. */
import type { EpochStart, LogName, OffsetRange, SegmentLimits } from '../model/log.ts';
import { countWhile } from '../model/binary-search.ts';
import type { IndexRecord, Peak } from './segment-index.ts';

/** Before every offset, so a cut here leaves nothing. */
export const BEFORE_ALL = -1;

/** An index entry holds its offset as an int32, relative to the segment's. */
export const MAX_SEGMENT_OFFSETS = 2 ** 31;

/** Offsets that a segment has lost, and the bytes, if any, that stand in their place. */
export interface Hole extends OffsetRange {
  readonly position: number;
  readonly endPosition: number;
}

export interface SegmentRecord extends OffsetRange {
  readonly bytes: number;
  readonly createdMs: number;
  readonly writtenMs: number;
  readonly isSealed: boolean;
  readonly peak: Peak;
  readonly index: IndexRecord;
  readonly holes: readonly Hole[];
  /** The file that a rewrite made, which may not have taken the segment's own name yet. */
  readonly swapName?: string | undefined;
}

export interface LogState {
  /** Stands for the name in the journal. A log that is deleted and opened again gets a new one. */
  readonly id: number;
  readonly name: LogName;
  readonly limits: SegmentLimits;
  readonly startOffset: number;
  readonly endOffset: number;
  readonly epochs: readonly EpochStart[];
  readonly isTailSuspect: boolean;
}

export interface LogRecord extends LogState {
  readonly segments: readonly SegmentRecord[];
}

export function emptyRecord(id: number, name: LogName, limits: SegmentLimits): LogRecord {
  const { topicId, topic, partition } = name;
  const empty = { startOffset: 0, endOffset: 0, epochs: [], isTailSuspect: false, segments: [] };
  return { id, name: { topicId, topic, partition }, limits, ...empty };
}

export const logKeyOf = ({ topicId, partition }: LogName) => `${topicId}/${partition}`;

export const epochAt = (epochs: readonly EpochStart[], offset: number): number | undefined =>
  epochs[countWhile(epochs.length, (index) => epochs[index]!.startOffset <= offset) - 1]?.epoch;

export const epochsBefore = (epochs: readonly EpochStart[], endOffset: number): EpochStart[] =>
  epochs.filter(({ startOffset }) => startOffset < endOffset);

export const overlaps = (range: OffsetRange, baseOffset: number, endOffset: number): boolean =>
  Math.max(range.baseOffset, baseOffset) < Math.min(range.endOffset, endOffset);

/** The parts of these ranges that lie between two offsets. */
export function clipRanges(
  ranges: readonly OffsetRange[],
  from: number,
  to: number,
): OffsetRange[] {
  return ranges
    .filter((range) => overlaps(range, from, to))
    .map(({ baseOffset, endOffset }) => ({
      baseOffset: Math.max(baseOffset, from),
      endOffset: Math.min(endOffset, to),
    }));
}
