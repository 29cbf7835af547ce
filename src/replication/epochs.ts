/** Questions to a log's history of leader epochs. */
import { NO_EPOCH } from '../model/ids.ts';
import type { Log, LogPosition } from '../model/log.ts';

type History = Pick<Log, 'epochs' | 'endOffset'>;

/** The epoch of the batch that ends at or spans `offset`. */
export function epochBefore({ epochs }: Pick<Log, 'epochs'>, offset: number): number {
  return epochs.findLast(({ startOffset }) => startOffset < offset)?.epoch ?? NO_EPOCH;
}

export function positionOf(log: History): LogPosition {
  return { epoch: epochBefore(log, log.endOffset), endOffset: log.endOffset };
}

/** Positive if a log that ends at `a` is more up to date than one that ends at `b`. */
export const comparePositions = (a: LogPosition, b: LogPosition): number =>
  a.epoch - b.epoch || a.endOffset - b.endOffset;

/** The last epoch in the log that is not after `epoch`, and where it ends. */
export function endOfEpoch({ epochs, endOffset }: History, epoch: number): LogPosition {
  const index = epochs.findLastIndex((start) => start.epoch <= epoch);
  return {
    epoch: epochs[index]?.epoch ?? NO_EPOCH,
    endOffset: epochs[index + 1]?.startOffset ?? endOffset,
  };
}

/** Undefined if a log that ends at `follower` is a prefix of the leader's. */
export function findDivergence(leader: History, follower: LogPosition): LogPosition | undefined {
  const end = endOfEpoch(leader, follower.epoch);
  return end.epoch === follower.epoch && end.endOffset >= follower.endOffset ? undefined : end;
}

/** Where a follower cuts its log. It may diverge earlier still, so it states its position again. */
export function truncationOffset(follower: History, divergence: LogPosition): number {
  return Math.min(divergence.endOffset, endOfEpoch(follower, divergence.epoch).endOffset);
}
