import { endOffsetOf } from '../model/batch-header.ts';
import { clipFiller, isFiller } from '../model/filler.ts';
import type { DiskLanes } from './disk-lanes.ts';
import type { LogFolder } from './log-folder.ts';
import type { LogTail } from './log-tail.ts';
import type { ReadAhead } from './read-ahead.ts';
import { hasCode } from './storage-failure.ts';
import type { StoreServices } from './store-services.ts';

interface ReadLog {
  readonly folder: LogFolder;
  readonly startOffset: number;
  readonly endOffset: number;
}

/** Work on the disk under way, and what has become of its range since it began. */
export interface Watch {
  endOffset: number;
  isDisturbed: boolean;
}

/**
 * Reads a log from its tail and its folder, while it changes. Offsets before the tail are always
 * right in the folder, whatever cut it has yet to make.
 */
export class LogReader {
  readonly #lanes: DiskLanes;
  readonly #readAhead: ReadAhead;
  readonly #log: ReadLog;
  readonly #tail: LogTail;
  readonly #watches: Watch[] = [];

  constructor({ lanes, readAhead }: StoreServices, log: ReadLog, tail: LogTail) {
    this.#lanes = lanes;
    this.#readAhead = readAhead;
    this.#log = log;
    this.#tail = tail;
  }

  /** The log has lost batches, from `cutOffset` on or at its start, or some have been replaced. */
  disturb(cutOffset = Infinity): void {
    for (const watch of this.#watches) {
      watch.endOffset = Math.min(watch.endOffset, cutOffset);
      watch.isDisturbed = true;
    }
  }

  async watching<Value>(endOffset: number, work: (watch: Watch) => Promise<Value>): Promise<Value> {
    const watch = { endOffset: Math.min(endOffset, this.#log.endOffset), isDisturbed: false };
    this.#watches.push(watch);
    try {
      return await work(watch);
    } finally {
      this.#watches.splice(this.#watches.indexOf(watch), 1);
    }
  }

  recent(offset: number, endOffset: number, maxBytes: number): Buffer[] | undefined {
    const log = this.#log;
    if (offset < this.#tail.startOffset || offset < log.startOffset || offset >= log.endOffset) {
      return undefined;
    }
    return this.#tail.read(offset, endOffset, maxBytes);
  }

  async read(
    lane: 'read' | 'readForUpkeep',
    offset: number,
    endOffset: number,
    maxBytes: number,
  ): Promise<Buffer[]> {
    const { folder } = this.#log;
    return (
      this.recent(offset, endOffset, maxBytes) ??
      this.#undisturbed(endOffset, async (end) => {
        if (offset < this.#log.startOffset || offset >= end) return [];
        const diskEnd = this.#diskEnd(end);
        const batches = await (lane === 'read'
          ? this.#readAhead.read(folder, offset, diskEnd, maxBytes)
          : this.#lanes.readForUpkeep(folder, () => folder.read(offset, diskEnd, maxBytes)));
        // A rewrite may have put a filler across what was a boundary when the reader learnt of it.
        const last = batches.at(-1);
        const isAcross = last && endOffsetOf(last) > end && isFiller(last);
        return isAcross ? batches.with(-1, clipFiller(last, 0, end)) : batches;
      })
    );
  }

  findByTimestamp(
    timestampMs: number,
    endOffset: number,
    fromOffset: number,
  ): Promise<Buffer | undefined> {
    return this.#undisturbed(endOffset, (end) => this.#find(timestampMs, end, fromOffset));
  }

  findLatestTimestamp(endOffset: number, fromOffset: number): Promise<Buffer | undefined> {
    return this.#undisturbed(endOffset, async (end) => {
      const { folder } = this.#log;
      const startOffset = Math.max(this.#log.startOffset, fromOffset);
      const recentMs = this.#tail.latestTimestamp(startOffset, end);
      const diskEnd = this.#diskEnd(end);
      const olderMs = await this.#lanes.read(folder, () =>
        folder.latestTimestamp(startOffset, diskEnd),
      );
      return this.#find(Math.max(recentMs, olderMs), end, fromOffset);
    });
  }

  /** Tries again, on what is left of the range, whenever the log was disturbed during an attempt. */
  #undisturbed<Value>(
    endOffset: number,
    attempt: (endOffset: number) => Promise<Value>,
  ): Promise<Value> {
    return this.watching(endOffset, async (watch) => {
      for (; ; watch.isDisturbed = false) {
        try {
          const value = await attempt(watch.endOffset);
          if (!watch.isDisturbed) return value;
        } catch (error) {
          if (!watch.isDisturbed || !hasCode(error, 'DATA_DAMAGED')) throw error;
        }
      }
    });
  }

  async #find(
    timestampMs: number,
    endOffset: number,
    fromOffset: number,
  ): Promise<Buffer | undefined> {
    const { folder } = this.#log;
    const startOffset = Math.max(this.#log.startOffset, fromOffset);
    // Memory is searched first, since it may be evicted while the disk is.
    const recent = this.#tail.findByTimestamp(timestampMs, startOffset, endOffset);
    const diskEnd = this.#diskEnd(endOffset);
    const older = await this.#lanes.read(folder, () =>
      folder.findByTimestamp(timestampMs, startOffset, diskEnd),
    );
    return older ?? recent;
  }

  #diskEnd(endOffset: number): number {
    return Math.min(endOffset, this.#tail.startOffset);
  }
}
