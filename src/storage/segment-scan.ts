import {
  BATCH_HEADER_BYTES,
  BATCH_PREFIX_BYTES,
  baseOffsetOf,
  batchField,
  declaredBytesAt,
  endOffsetOf,
  hasValidChecksum,
  leaderEpochOf,
} from '../model/batch-header.ts';
import type { EpochStart } from '../model/log.ts';
import { countWhile } from './binary-search.ts';
import type { LogFiles } from './log-files.ts';
import type { IndexedBatch } from './segment-index.ts';
import { damaged } from './storage-failure.ts';

const MAGIC = 2;

/** A batch whose position is known, and one of its offsets to check it by. */
export type ScanStart = IndexedBatch | { readonly position: number; readonly baseOffset: number };

export interface Scan {
  readonly files: LogFiles;
  readonly name: string;
  /** How much of the file belongs to the segment. */
  readonly bytes: number;
  readonly epochs: readonly EpochStart[];
  readonly start: ScanStart;
  /** Nothing from this offset on is looked at. */
  readonly endOffset: number;
  readonly windowBytes: number;
}

/** Batches that follow each other from `position`. */
export interface Run {
  readonly position: number;
  readonly batches: readonly Buffer[];
}

/** The checksum leaves out the offset, the epoch and the magic, so they are checked by what is known. */
function isIntact(batch: Buffer, expected: ScanStart, epochs: readonly EpochStart[]): boolean {
  const baseOffset = baseOffsetOf(batch);
  const begun = countWhile(epochs.length, (index) => epochs[index]!.startOffset <= baseOffset);
  return (
    ('baseOffset' in expected
      ? baseOffset === expected.baseOffset
      : endOffsetOf(batch) === expected.lastOffset + 1) &&
    leaderEpochOf(batch) === epochs[begun - 1]?.epoch &&
    batch[batchField.magic] === MAGIC &&
    hasValidChecksum(batch)
  );
}

/** Verified batches, a run for each read of the file. Throws on reaching one that is damaged. */
export async function* scanSegment(scan: Scan): AsyncGenerator<Run> {
  const { files, name, bytes, epochs, endOffset, windowBytes } = scan;
  let next = scan.start;
  let neededBytes = BATCH_PREFIX_BYTES;
  const isDone = () => 'baseOffset' in next && next.baseOffset >= endOffset;

  while (!isDone()) {
    const { position } = next;
    const length = Math.min(Math.max(windowBytes, neededBytes), bytes - position);
    const window = await files.read(name, position, length);
    const batches: Buffer[] = [];
    let isDamaged = window.length < neededBytes;
    while (!isDamaged && !isDone()) {
      const at = next.position - position;
      neededBytes = BATCH_PREFIX_BYTES;
      if (at + neededBytes > window.length) break;
      neededBytes = declaredBytesAt(window, at);
      isDamaged = neededBytes < BATCH_HEADER_BYTES || next.position + neededBytes > bytes;
      if (isDamaged || at + neededBytes > window.length) break;
      const batch = window.subarray(at, at + neededBytes);
      isDamaged = !isIntact(batch, next, epochs);
      if (isDamaged) break;
      batches.push(batch);
      next = { position: next.position + batch.length, baseOffset: endOffsetOf(batch) };
    }
    if (batches.length > 0) yield { position, batches };
    if (isDamaged) {
      const offset = 'baseOffset' in next ? next.baseOffset : next.lastOffset;
      throw damaged(
        files.pathOf(name),
        `is damaged at byte ${next.position}, in the batch with offset ${offset}`,
      );
    }
  }
}
