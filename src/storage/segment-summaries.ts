import type { SegmentSummary } from '../model/log.ts';
import type { LogFolder } from './log-folder.ts';
import { overlaps } from './log-record.ts';
import type { LogTail } from './log-tail.ts';

interface Unwritten {
  readonly tail: LogTail;
  readonly bytes: number;
  readonly beganMs: number;
  readonly nowMs: number;
}

/** The folder's segments up to `folderEnd`, with what it has yet to be given as part of the last. */
export function summarizeSegments(
  { startOffset, endOffset }: { readonly startOffset: number; readonly endOffset: number },
  folder: LogFolder,
  folderEnd: number,
  { tail, bytes, beganMs, nowMs }: Unwritten,
): SegmentSummary[] {
  const summaries = folder.segments
    .filter((segment) => overlaps(segment, startOffset, folderEnd))
    .map(({ record }) => ({
      baseOffset: Math.max(record.baseOffset, startOffset),
      endOffset: Math.min(record.endOffset, folderEnd),
      bytes: record.bytes,
      maxTimestampMs: Math.max(record.peak.timestampMs, -1),
      createdMs: record.createdMs,
      writtenMs: record.writtenMs,
      isSealed: record.isSealed && record.endOffset <= folderEnd,
    }));
  const writtenOffset = summaries.at(-1)?.endOffset ?? startOffset;
  if (writtenOffset === endOffset) return summaries;

  const open = summaries.at(-1)?.isSealed === false ? summaries.pop() : undefined;
  const latestMs = tail.latestTimestamp(writtenOffset, endOffset);
  summaries.push({
    baseOffset: open?.baseOffset ?? writtenOffset,
    endOffset,
    bytes: (open?.bytes ?? 0) + bytes,
    maxTimestampMs: Math.max(open?.maxTimestampMs ?? -1, latestMs),
    createdMs: open?.createdMs ?? beganMs,
    writtenMs: nowMs,
    isSealed: false,
  });
  return summaries;
}
