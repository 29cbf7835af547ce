/** Works out a log from its files alone, for when the checkpoint or the journal cannot say. */
import { endOffsetOf } from '../model/batch-header.ts';
import type { EpochStart } from '../model/log.ts';
import { readEpochs } from './epochs-file.ts';
import type { LogFiles } from './log-files.ts';
import {
  epochsBefore,
  MAX_SEGMENT_OFFSETS,
  type Hole,
  type LogRecord,
  type SegmentRecord,
} from './log-record.ts';
import { higher, LOST_INDEX } from './segment-index.ts';
import { scanSegment } from './segment-scan.ts';
import { emptySegment } from './segment.ts';

const WINDOW_BYTES = 1024 * 1024;

/** Up to its last good batch. */
async function surveySegment(
  files: LogFiles,
  name: string,
  size: number,
  epochs: readonly EpochStart[],
  nowMs: number,
): Promise<SegmentRecord> {
  const baseOffset = parseInt(name, 10);
  const file = { files, name, end: { position: size, baseOffset: Infinity }, epochs, holes: [] };
  // What is found here goes into a checkpoint, and may be only in the page cache.
  await files.syncFile(name);
  const holes: Hole[] = [];
  let found = { ...emptySegment(baseOffset, nowMs), isSealed: true, index: LOST_INDEX };
  for await (const run of scanSegment(
    file,
    [{ position: 0, baseOffset }],
    Infinity,
    WINDOW_BYTES,
  )) {
    if (run.hole) holes.push(run.hole);
    else {
      found = {
        ...found,
        endOffset: endOffsetOf(run.batches.at(-1)!),
        bytes: run.batches.reduce((sum, batch) => sum + batch.length, run.position),
        peak: run.batches.reduce(higher, found.peak),
        holes: [...holes],
      };
    }
  }
  return found;
}

/** Undefined if it holds no good batch. Segments that still match `known` are not read. */
export async function surveyFolder(
  files: LogFiles,
  known: LogRecord,
  nowMs: number,
): Promise<LogRecord | undefined> {
  const epochs = await readEpochs(files);
  if (epochs.length === 0) return undefined;
  const knownByBase = new Map(known.segments.map((segment) => [segment.baseOffset, segment]));
  let segments: SegmentRecord[] = [];
  const swapNames = new Set(known.segments.map((segment) => segment.swapName));
  // A swap file sorts before the files that it replaces.
  for (const name of await files.list()) {
    const swapName = swapNames.has(name) ? name : undefined;
    if (!swapName && !/^\d{20}\.log$/.test(name)) continue;
    const baseOffset = parseInt(name, 10);
    const last = segments.at(-1);
    // A rewrite had replaced it, but not yet removed it.
    if (last && baseOffset < last.endOffset) continue;
    const size = (await files.size(name)) ?? 0;
    const recorded = knownByBase.get(baseOffset);
    const isAsRecorded =
      recorded?.isSealed && recorded.bytes === size && recorded.swapName === swapName;
    const segment = isAsRecorded ? recorded : await surveySegment(files, name, size, epochs, nowMs);
    if (segment.endOffset === baseOffset) continue;

    if (last && baseOffset > last.endOffset) {
      const place = { position: last.bytes, endPosition: last.bytes };
      const holes = [
        ...last.holes,
        { baseOffset: last.endOffset, endOffset: baseOffset, ...place },
      ];
      const fits = baseOffset - last.baseOffset <= MAX_SEGMENT_OFFSETS;
      segments = fits ? segments.with(-1, { ...last, endOffset: baseOffset, holes }) : [];
    }
    segments.push({ ...segment, swapName });
  }
  if (segments.length === 0) return undefined;
  files.distrustListing();
  await files.sync();
  const { endOffset } = segments.at(-1)!;
  // Files that are gone from its start count as damage, since nothing says that they were trimmed.
  const firstOffset = segments[0]!.baseOffset;
  if (known.startOffset < firstOffset) {
    const baseOffset = Math.max(known.startOffset, firstOffset - MAX_SEGMENT_OFFSETS);
    const holes = [{ baseOffset, endOffset: firstOffset, position: 0, endPosition: 0 }];
    segments.unshift({
      ...emptySegment(baseOffset, nowMs),
      endOffset: firstOffset,
      isSealed: true,
      holes,
    });
  }
  const startOffset = segments[0]!.baseOffset;
  return { ...known, startOffset, endOffset, epochs: epochsBefore(epochs, endOffset), segments };
}
