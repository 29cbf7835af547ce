/** What the retention limits let go of. */
import type { SegmentSummary } from '../model/log.ts';
import type { TopicSettings } from '../model/settings.ts';

/** When its newest record dates from. A timestamp in the future counts as the time of the write. */
export const newestMs = ({ maxTimestampMs, writtenMs }: SegmentSummary): number =>
  maxTimestampMs < 0 ? writtenMs : Math.min(maxTimestampMs, writtenMs);

/**
 * Where the oldest segments that are past a limit end, or 0. The last segment may be among them.
 * None that reaches past `stableOffset` is, so an open transaction keeps all of its records.
 */
export function expiredOffset(
  segments: readonly SegmentSummary[],
  stableOffset: number,
  settings: TopicSettings,
  nowMs: number,
): number {
  const { 'retention.ms': maxAgeMs, 'retention.bytes': maxBytes } = settings;
  let bytesLeft = segments.reduce((sum, { bytes }) => sum + bytes, 0);
  let offset = 0;
  for (const segment of segments) {
    bytesLeft -= segment.bytes;
    const isTooOld = maxAgeMs >= 0 && nowMs - newestMs(segment) > maxAgeMs;
    const isSurplus = maxBytes >= 0 && bytesLeft >= maxBytes;
    if (!(isTooOld || isSurplus) || segment.endOffset > stableOffset) break;
    offset = segment.endOffset;
  }
  return offset;
}
