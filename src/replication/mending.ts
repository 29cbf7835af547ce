/** Which of another replica's batches may stand in for damaged ones. */
import {
  baseOffsetOf,
  endOffsetOf,
  hasValidChecksum,
  leaderEpochOf,
} from '../model/batch-header.ts';
import { KeelsonError } from '../model/errors.ts';
import { clipFiller, fillerBatch, isFiller } from '../model/filler.ts';
import type { Log, OffsetRange } from '../model/log.ts';
import { epochBefore } from './epochs.ts';

type History = Pick<Log, 'epochs'>;

/**
 * Those at the front of `batches` that fill the range from its start. One leader wrote each epoch, so
 * the same offset in the same epoch is the same record, whether or not that replica is in sync.
 */
export function fittingBatches(log: History, range: OffsetRange, batches: readonly Buffer[]) {
  const fitting: Buffer[] = [];
  let offset = range.baseOffset;
  for (const batch of batches) {
    if (offset === range.endOffset || !hasValidChecksum(batch)) break;
    const endOffset = Math.min(endOffsetOf(batch), range.endOffset);
    const epoch = leaderEpochOf(batch);
    const isSameEpoch =
      epochBefore(log, offset + 1) === epoch && epochBefore(log, endOffset) === epoch;
    if (baseOffsetOf(batch) > offset || endOffset <= offset || !isSameEpoch) break;
    // The log has been cut and has grown again since the range was found.
    const isOutdated = baseOffsetOf(batch) < offset || endOffsetOf(batch) > endOffset;
    if (isOutdated && !isFiller(batch)) break;
    fitting.push(clipFiller(batch, offset, endOffset));
    offset = endOffset;
  }
  return fitting;
}

/** Stands in for the first epoch's worth of a range that retention or a trim has deleted. */
export function fillerFor(log: History, { baseOffset, endOffset }: OffsetRange): Buffer {
  const next = log.epochs.find(({ startOffset }) => startOffset > baseOffset);
  const untilOffset = Math.min(endOffset, next?.startOffset ?? Infinity);
  return fillerBatch(baseOffset, untilOffset, epochBefore(log, baseOffset + 1));
}

/** Those of `ranges` that share an offset with any of `others`. */
export const overlapping = (ranges: readonly OffsetRange[], others: readonly OffsetRange[]) =>
  ranges.filter((one) =>
    others.some((other) => one.baseOffset < other.endOffset && other.baseOffset < one.endOffset),
  );

export const isDamage = (error: unknown): error is KeelsonError =>
  error instanceof KeelsonError && error.code === 'DATA_DAMAGED';

export const describeDamage = (damage: readonly OffsetRange[]): string =>
  damage.map(({ baseOffset, endOffset }) => `${baseOffset} to ${endOffset - 1}`).join(', ');
