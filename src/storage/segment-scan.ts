/** The one way that batches leave a segment file: each is verified, and damage is stepped over. */
import {
  BATCH_HEADER_BYTES,
  BATCH_MAGIC,
  BATCH_PREFIX_BYTES,
  baseOffsetOf,
  batchField,
  declaredBytesAt,
  endOffsetOf,
  hasValidChecksum,
  leaderEpochOf,
  offsetCountOf,
  readInt64,
} from '../model/batch-header.ts';
import type { EpochStart } from '../model/log.ts';
import type { LogFiles } from './log-files.ts';
import { epochAt, type Hole } from './log-record.ts';
import type { IndexedBatch, OffsetEntries, SegmentIndex } from './segment-index.ts';
import { paddingAfter } from './whole-blocks.ts';

const SEARCH_STEP_BYTES = 2 * 1024 * 1024;

/** Well above any batch that a topic can take. It keeps a damaged length from costing much memory. */
const MAX_STORED_BYTES = 256 * 1024 * 1024;

/** Where a batch starts, or a segment ends. */
export interface Boundary {
  readonly position: number;
  readonly baseOffset: number;
}

/** A batch whose position is known, and one of its offsets to check it by. */
export type ScanStart = IndexedBatch | Boundary;

export interface SegmentFile {
  readonly files: LogFiles;
  readonly name: string;
  /** How much of the file belongs to the segment. */
  readonly end: Boundary;
  readonly epochs: readonly EpochStart[];
  /** Those already known, in order. */
  readonly holes: readonly Hole[];
  /** It is read only to find the way past damage. */
  readonly index?: SegmentIndex;
}

/** Batches that follow each other from `position`, and the hole that comes next, if one does. */
export interface Run {
  readonly position: number;
  readonly batches: readonly Buffer[];
  readonly hole: Hole | undefined;
}

/** The checksum leaves out the offset, the epoch and the magic, so they are checked by what is known. */
export const isIntact = (batch: Buffer, epochs: readonly EpochStart[]): boolean =>
  batch[batchField.magic] === BATCH_MAGIC &&
  leaderEpochOf(batch) === epochAt(epochs, baseOffsetOf(batch)) &&
  hasValidChecksum(batch);

const isAt = (batch: Buffer, start: ScanStart) =>
  'baseOffset' in start
    ? baseOffsetOf(batch) === start.baseOffset
    : endOffsetOf(batch) === start.lastOffset + 1;

/**
 * A run for each read of the file, up to `endOffset`. It begins at the first of `starts` that will do:
 * a damaged batch that the index points to does not say where it begins.
 */
export async function* scanSegment(
  file: SegmentFile,
  starts: Iterable<ScanStart>,
  endOffset: number,
  windowBytes: number,
): AsyncGenerator<Run> {
  for (const start of starts) {
    const offset = 'baseOffset' in start ? start.baseOffset : start.lastOffset;
    const around = file.holes.find((hole) => hole.baseOffset <= offset && offset < hole.endOffset);
    let next: ScanStart = around ?? start;
    for (;;) {
      if ('baseOffset' in next && next.baseOffset >= endOffset) return;
      const { position } = next;
      const known = holeFrom(file, next);
      const limit = known ?? file.end;
      const batches = await readRun(file, next, limit, endOffset, windowBytes);
      if (batches.length > 0) {
        yield { position, batches, hole: undefined };
        const endPosition = batches.reduce((sum, batch) => sum + batch.length, position);
        next = { position: endPosition, baseOffset: endOffsetOf(batches.at(-1)!) };
      } else if ('baseOffset' in next) {
        const isKnown = known?.baseOffset === next.baseOffset;
        const hole: Hole = isKnown ? known : await measureHole(file, next, limit);
        yield { position, batches, hole };
        next = { position: hole.endPosition, baseOffset: hole.endOffset };
      } else break;
    }
  }
}

function holeFrom({ holes }: SegmentFile, start: ScanStart): Hole | undefined {
  const offset = 'baseOffset' in start ? start.baseOffset : start.lastOffset;
  return holes.find((hole) => hole.baseOffset >= offset);
}

/** The intact batches in one window, which grows to hold the first. None if that is damaged. */
async function readRun(
  { files, name, epochs }: SegmentFile,
  start: ScanStart,
  limit: Boundary,
  endOffset: number,
  windowBytes: number,
): Promise<Buffer[]> {
  const roomBytes = limit.position - start.position;
  if (roomBytes < BATCH_HEADER_BYTES) return [];
  let window = await files.read(name, start.position, Math.min(windowBytes, roomBytes));
  const firstBytes = window.length >= BATCH_PREFIX_BYTES ? declaredBytesAt(window, 0) : 0;
  if (firstBytes > window.length && firstBytes <= Math.min(roomBytes, MAX_STORED_BYTES)) {
    window = await files.read(name, start.position, firstBytes);
  }

  const batches: Buffer[] = [];
  for (let at = 0, next = start; at + BATCH_HEADER_BYTES <= window.length;) {
    const byteCount = declaredBytesAt(window, at);
    if (byteCount < BATCH_HEADER_BYTES || at + byteCount > window.length) break;
    const batch = window.subarray(at, at + byteCount);
    const baseOffset = endOffsetOf(batch);
    if (!isAt(batch, next) || baseOffset > limit.baseOffset || !isIntact(batch, epochs)) break;
    batches.push(batch);
    if (baseOffset >= endOffset) break;
    at += byteCount;
    next = { position: start.position + at, baseOffset };
  }
  return batches;
}

/** From a damaged batch to the next that is provably good, or else to the limit. */
async function measureHole(file: SegmentFile, from: Boundary, limit: Boundary): Promise<Hole> {
  const to = (await followHeader(file, from, limit)) ?? (await search(file, from, limit)) ?? limit;
  const { position, baseOffset } = from;
  return { baseOffset, endOffset: to.baseOffset, position, endPosition: to.position };
}

const isGood = async (file: SegmentFile, at: Boundary, limit: Boundary) =>
  (await readRun(file, at, limit, 0, BATCH_HEADER_BYTES)).length > 0;

/** Most damage spares the header, which then says where the next batch is and what offset it has. */
async function followHeader(file: SegmentFile, from: Boundary, limit: Boundary) {
  const header = await file.files.read(file.name, from.position, BATCH_HEADER_BYTES);
  if (header.length < BATCH_HEADER_BYTES) return undefined;
  const next = {
    position: from.position + declaredBytesAt(header, 0),
    baseOffset: from.baseOffset + offsetCountOf(header),
  };
  const isAhead = next.position > from.position && next.baseOffset > from.baseOffset;
  return isAhead && (await isGood(file, next, limit)) ? next : undefined;
}

/** Tries every position. A hole may have no bytes, so that includes the damaged batch's own. */
async function search(file: SegmentFile, from: Boundary, limit: Boundary) {
  const indexed = (await file.index?.load())?.offsets;
  for (let position = from.position; position < limit.position; position += SEARCH_STEP_BYTES) {
    const length = Math.min(2 * SEARCH_STEP_BYTES, limit.position - position);
    const window = await file.files.read(file.name, position, length);
    const lastAt = Math.min(window.length - BATCH_HEADER_BYTES, SEARCH_STEP_BYTES);
    for (let at = 0; at <= lastAt; at++) {
      if (window[at + batchField.magic] !== BATCH_MAGIC) continue;
      const found = { position: position + at, baseOffset: readInt64(window, at) };
      const isInRange = found.baseOffset > from.baseOffset && found.baseOffset < limit.baseOffset;
      if (!isInRange) continue;
      // Later damage cannot hide the very next batch, if the length or the checksum bears it out.
      const isNext = position === from.position && endsAt(window, at);
      const end = isNext ? at + declaredBytesAt(window, at) + BATCH_HEADER_BYTES : undefined;
      if (!leadsOn(window.subarray(at, end), found, limit, indexed)) continue;
      if (await isGood(file, found, limit)) return found;
    }
    if (window.length < length) break;
  }
  return undefined;
}

const endsAt = (bytes: Buffer, at: number) =>
  at >= BATCH_HEADER_BYTES &&
  (declaredBytesAt(bytes, 0) === at || hasValidChecksum(bytes.subarray(0, at)));

/**
 * A valid checksum proves neither a batch's offset, nor that it is not the value of some record. So
 * the headers after it must follow on to a batch that the index vouches for, or else for as far as
 * these bytes go, which is past any such record.
 */
function leadsOn(
  bytes: Buffer,
  first: Boundary,
  limit: Boundary,
  indexed?: OffsetEntries,
): boolean {
  let at = 0;
  let offset = first.baseOffset;
  while (at + BATCH_HEADER_BYTES <= bytes.length && offset < limit.baseOffset) {
    const header = bytes.subarray(at);
    // A file that has no record may end in the zeros that follow a large batch.
    if (limit.baseOffset === Infinity && header.equals(paddingAfter(first.position + at))) break;
    const byteCount = declaredBytesAt(header, 0);
    if (baseOffsetOf(header) !== offset || byteCount < BATCH_HEADER_BYTES) return false;
    offset = endOffsetOf(header);
    const entry = indexed?.before(offset).last;
    if (entry?.position === first.position + at && entry.lastOffset === offset - 1) return true;
    at += byteCount;
  }
  const isAtLimit = first.position + at >= limit.position || offset >= limit.baseOffset;
  return !isAtLimit || offset === limit.baseOffset || limit.baseOffset === Infinity;
}
