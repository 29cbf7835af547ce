/** Lookups in one segment. Each rejects with `DATA_DAMAGED` if its answer might lie in a hole. */
import { baseOffsetOf, endOffsetOf } from '../model/batch-header.ts';
import { overlaps } from './log-record.ts';
import { higher, INDEX_INTERVAL_BYTES, NO_PEAK, timestampAt } from './segment-index.ts';
import type { Run, ScanStart } from './segment-scan.ts';
import type { Bookmark, Segment } from './segment.ts';
import { damaged } from './storage-failure.ts';

const MIN_WINDOW_BYTES = 64 * 1024;
const MAX_WINDOW_BYTES = 4 * 1024 * 1024;
const MAX_BOOKMARKS = 32;

function refuseHoles(segment: Segment, startOffset: number, endOffset: number): void {
  const hole = segment.holes.find((each) => overlaps(each, startOffset, endOffset));
  if (hole) throw damaged(segment.path, hole);
}

async function seek(segment: Segment, offset: number): Promise<Iterable<ScanStart>> {
  const position =
    offset === segment.baseOffset
      ? 0
      : (segment.bookmarks?.get(offset)?.position ??
        segment.holes.find((hole) => hole.endOffset === offset)?.endPosition);
  if (position !== undefined) return [{ position, baseOffset: offset }];
  return segment.startsBefore((await segment.entries()).offsets, offset + 1);
}

function leaveBookmark(segment: Segment, lastBatch: Buffer, position: number): void {
  const offset = endOffsetOf(lastBatch);
  if (offset === segment.endOffset) {
    segment.bookmarks = undefined;
    return;
  }
  const bookmarks = (segment.bookmarks ??= new Map<number, Bookmark>());
  if (!bookmarks.has(offset)) bookmarks.set(offset, { position, batchBytes: lastBatch.length });
  if (bookmarks.size > MAX_BOOKMARKS) bookmarks.delete(bookmarks.keys().next().value!);
}

/** Only whole batches are of use, so a window ends about where one is likely to. */
export function windowBytesFor(maxBytes: number, bookmark: Bookmark | undefined): number {
  const mostBytes = Math.min(maxBytes, MAX_WINDOW_BYTES);
  const batchBytes = bookmark?.batchBytes ?? 1;
  const wholeBytes = Math.max(mostBytes - (mostBytes % batchBytes), batchBytes);
  return Math.max(wholeBytes + INDEX_INTERVAL_BYTES, MIN_WINDOW_BYTES);
}

/** The batches of one window from a bookmark on, unless damage comes first. */
export async function readRunAt(
  segment: Segment,
  offset: number,
  endOffset: number,
  windowBytes: number,
): Promise<Run | undefined> {
  const end = Math.min(endOffset, segment.endOffset);
  for await (const run of segment.scan(await seek(segment, offset), end, windowBytes)) {
    return run.hole ? undefined : run;
  }
  return undefined;
}

export async function readBatches(
  segment: Segment,
  offset: number,
  endOffset: number,
  maxBytes: number,
): Promise<Buffer[]> {
  refuseHoles(segment, offset, offset + 1);
  const bookmark = segment.bookmarks?.get(offset);
  const runs = bookmark?.ahead
    ? [bookmark.ahead]
    : segment.scan(await seek(segment, offset), endOffset, windowBytesFor(maxBytes, bookmark));
  if (bookmark) bookmark.ahead = undefined;
  for await (const run of runs) {
    refuseHoles(segment, offset, offset + 1);
    const found: Buffer[] = [];
    let { position } = run;
    let bytesLeft = maxBytes;
    for (const batch of run.batches) {
      if (baseOffsetOf(batch) >= endOffset) break;
      if (endOffsetOf(batch) > offset) {
        bytesLeft -= batch.length;
        if (bytesLeft < 0 && found.length > 0) break;
        found.push(batch);
      }
      position += batch.length;
    }
    if (found.length > 0) {
      leaveBookmark(segment, found.at(-1)!, position);
      return found;
    }
  }
  return [];
}

export async function findByTimestamp(
  segment: Segment,
  timestampMs: number,
  startOffset: number,
  endOffset: number,
): Promise<Buffer | undefined> {
  let found: Buffer | undefined;
  if (segment.peak.timestampMs >= timestampMs) {
    const { offsets, times } = await segment.entries();
    const bound = Math.min(Math.max(times.boundFor(timestampMs), startOffset), endOffset);
    const starts = segment.startsBefore(offsets, bound);
    for await (const { batches } of segment.scan(starts, endOffset, MIN_WINDOW_BYTES)) {
      found = batches.find(
        (batch) => endOffsetOf(batch) > startOffset && timestampAt(batch) >= timestampMs,
      );
      if (found) break;
    }
  }
  refuseHoles(segment, startOffset, found ? baseOffsetOf(found) : endOffset);
  return found;
}

export async function latestTimestamp(
  segment: Segment,
  startOffset: number,
  endOffset: number,
): Promise<number> {
  let { peak } = segment;
  if (peak.offset >= endOffset) {
    ({ peak } = await segment.measure(await segment.entries(), endOffset));
  }
  if (peak.offset < startOffset) {
    // The indexes know only of the peak, and that has been trimmed away.
    peak = NO_PEAK;
    for await (const { batches } of segment.scan(await seek(segment, startOffset), endOffset)) {
      peak = batches.filter((batch) => endOffsetOf(batch) > startOffset).reduce(higher, peak);
    }
  }
  refuseHoles(segment, startOffset, endOffset);
  return peak.timestampMs;
}
