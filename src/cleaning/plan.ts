/** When a log is due for compaction, and how much of it. */
import type { SegmentLimits, SegmentSummary } from '../model/log.ts';
import type { TopicSettings } from '../model/settings.ts';
import { newestMs } from './retention.ts';

export interface Plan {
  /** From the start of the log, all sealed. */
  readonly segments: readonly SegmentSummary[];
  /** The share of their bytes that no pass has seen. */
  readonly dirtyRatio: number;
  readonly isDue: boolean;
  /** The last segment holds a record that has waited too long, and must be sealed first. */
  readonly needsRoll: boolean;
  readonly mergeLimits: SegmentLimits;
}

const MAX_SEGMENT_OFFSETS = 2 ** 31 - 1;

export const totalBytes = (segments: readonly SegmentSummary[]) =>
  segments.reduce((sum, { bytes }) => sum + bytes, 0);

interface Standing {
  readonly cleanedOffset: number;
  readonly limitOffset: number;
  /** A full disk takes no writes, so the dirty share would never grow. Nothing waits for it then. */
  readonly isDiskFull: boolean;
}

export function planPass(
  all: readonly SegmentSummary[],
  { cleanedOffset, limitOffset, isDiskFull }: Standing,
  settings: TopicSettings,
  nowMs: number,
): Plan {
  const minLagMs = settings['min.compaction.lag.ms'];
  const isDirty = ({ endOffset }: SegmentSummary) => endOffset > cleanedOffset;
  const isOverdue = (segment: SegmentSummary) =>
    isDirty(segment) &&
    (isDiskFull || nowMs - segment.createdMs >= settings['max.compaction.lag.ms']);
  const end = all.findIndex(
    (segment) =>
      !segment.isSealed ||
      segment.endOffset > limitOffset ||
      (minLagMs > 0 && isDirty(segment) && nowMs - newestMs(segment) < minLagMs),
  );
  const segments = end < 0 ? all : all.slice(0, end);
  const dirtyRatio = totalBytes(segments.filter(isDirty)) / Math.max(1, totalBytes(segments));
  const last = all.at(-1);
  return {
    segments,
    dirtyRatio,
    isDue:
      (dirtyRatio > 0 && dirtyRatio >= settings['min.cleanable.dirty.ratio']) ||
      segments.some(isOverdue),
    needsRoll: last !== undefined && !last.isSealed && last.bytes > 0 && isOverdue(last),
    mergeLimits: {
      // A merge needs room for all of its segments at once.
      bytes: isDiskFull ? 0 : settings['segment.bytes'],
      // Retention goes by a segment's newest record, so endless merging would keep the oldest for good.
      ageMs: settings['cleanup.policy'].includes('delete') ? settings['segment.ms'] : Infinity,
    },
  };
}

/** Neighbours that together fit in one segment become one. */
export function mergeGroups(
  segments: readonly SegmentSummary[],
  limits: SegmentLimits,
): SegmentSummary[][] {
  const groups: SegmentSummary[][] = [];
  let bytes = 0;
  for (const segment of segments) {
    const group = groups.at(-1);
    bytes += segment.bytes;
    if (
      group &&
      bytes <= limits.bytes &&
      segment.writtenMs - group[0]!.createdMs <= limits.ageMs &&
      segment.endOffset - group[0]!.baseOffset <= MAX_SEGMENT_OFFSETS
    ) {
      group.push(segment);
    } else {
      groups.push([segment]);
      bytes = segment.bytes;
    }
  }
  return groups;
}
