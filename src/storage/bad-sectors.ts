import type { DiskFile } from '../platform/ports.ts';
import { hasCode } from './storage-failure.ts';

/** The page cache reads this much at a time, so it is the least that a bad sector takes. */
const PAGE_BYTES = 4096;

export function unlessBad(error: unknown): undefined {
  if (!hasCode(error, 'EIO')) throw error;
}

/**
 * Gives zeros for the pages that the medium cannot read. Checksums then confine the loss as they
 * would any other damage, and the pages around them are still of use.
 */
export async function readPastBadSectors(
  file: DiskFile,
  position: number,
  length: number,
): Promise<Buffer> {
  const whole = await file.read(position, length).catch(unlessBad);
  if (whole) return whole;
  const end = Math.min(position + length, await file.size());
  const bytes = Buffer.alloc(Math.max(end - position, 0));
  for (let at = position; at < end;) {
    const pageEnd = Math.min(at - (at % PAGE_BYTES) + PAGE_BYTES, end);
    (await file.read(at, pageEnd - at).catch(unlessBad))?.copy(bytes, at - position);
    at = pageEnd;
  }
  return bytes;
}

/** The system reads a page before it changes a part of it, so a bad one fails writes too. */
export async function isBadAt(file: DiskFile, position: number): Promise<boolean> {
  return position % PAGE_BYTES > 0 && !(await file.read(position - 1, 1).catch(unlessBad));
}
