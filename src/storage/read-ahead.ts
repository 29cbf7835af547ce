import { endOffsetOf } from '../model/batch-header.ts';
import type { Logger } from '../platform/ports.ts';
import type { DiskLanes } from './disk-lanes.ts';
import type { LogFolder } from './log-folder.ts';
import { readRunAt, windowBytesFor } from './segment-reads.ts';
import type { Bookmark } from './segment.ts';

export const MAX_READ_AHEAD_BYTES = 16 * 1024 * 1024;

interface Charge {
  bytes: number;
  isStale: boolean;
}

/**
 * Once a reader has gone on from where it stopped, reads and verifies its next batches while it is
 * busy with the last. They hang on a segment's bookmark, so nothing that cuts, replaces or drops the
 * segment leaves a way to them. They go to one reader, who may dispose of them.
 */
export class ReadAhead {
  readonly #lanes: DiskLanes;
  readonly #logger: Logger;
  readonly #charges = new Map<Bookmark, Charge>();
  #chargedBytes = 0;

  constructor(lanes: DiskLanes, logger: Logger) {
    this.#lanes = lanes;
    this.#logger = logger;
  }

  read(folder: LogFolder, offset: number, endOffset: number, maxBytes: number): Promise<Buffer[]> {
    return this.#lanes.read(folder, async () => {
      const bookmark = folder.segmentAt(offset)?.bookmarks?.get(offset);
      const batches = await folder.read(offset, endOffset, maxBytes);
      if (!bookmark) return batches;
      this.#drop(bookmark);
      const nextOffset = batches.length > 0 ? endOffsetOf(batches.at(-1)!) : endOffset;
      if (nextOffset < endOffset) this.#begin(folder, nextOffset, endOffset, maxBytes);
      return batches;
    });
  }

  /** Drops what nobody has come for since the call before last. */
  expire(): void {
    for (const [bookmark, charge] of this.#charges) {
      if (charge.isStale) this.#drop(bookmark);
      charge.isStale = true;
    }
  }

  #begin(folder: LogFolder, offset: number, endOffset: number, maxBytes: number): void {
    const segment = folder.segmentAt(offset);
    const bookmark = segment?.bookmarks?.get(offset);
    if (!segment || !bookmark || this.#charges.has(bookmark)) return;
    const windowBytes = windowBytesFor(maxBytes, bookmark);
    const charge = { bytes: 0, isStale: false };
    this.#charges.set(bookmark, charge);
    if (!this.#raise(charge, windowBytes)) return this.#drop(bookmark);

    const isWanted = () => this.#charges.get(bookmark) === charge;
    const reading = this.#lanes.read(folder, async () => {
      if (!isWanted() || folder.segmentAt(offset)?.bookmarks?.get(offset) !== bookmark) return;
      const run = await readRunAt(segment, offset, endOffset, windowBytes);
      if (!run || !isWanted()) return;
      // The window grows to hold its first batch.
      if (!this.#raise(charge, run.batches[0]!.length)) return this.#drop(bookmark);
      bookmark.ahead = run;
      this.#logger.debug('log.read-ahead');
    });
    // The reader's own attempt will meet the same failure, and report it.
    reading.catch(() => {});
  }

  /** False if there is no room for it to be that large. */
  #raise(charge: Charge, bytes: number): boolean {
    const addedBytes = Math.max(bytes - charge.bytes, 0);
    if (this.#chargedBytes + addedBytes > MAX_READ_AHEAD_BYTES) return false;
    this.#chargedBytes += addedBytes;
    charge.bytes += addedBytes;
    return true;
  }

  #drop(bookmark: Bookmark): void {
    this.#chargedBytes -= this.#charges.get(bookmark)?.bytes ?? 0;
    this.#charges.delete(bookmark);
    bookmark.ahead = undefined;
  }
}
