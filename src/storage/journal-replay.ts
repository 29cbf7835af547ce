import type { DiskFile, Ports } from '../platform/ports.ts';
import { readPastBadSectors } from './bad-sectors.ts';
import { JOURNAL_FILE_COUNT, journalPath } from './journal-file.ts';
import {
  decodeFrameEntries,
  decodeFrameHeader,
  type FrameHeader,
  type JournalEntry,
  type JournalPlace,
} from './journal-frame.ts';
import { BLOCK_BYTES } from './whole-blocks.ts';

const WINDOW_BYTES = 1024 * 1024;

/** Reads one generation from front to back, in large pieces. */
class GenerationReader {
  readonly #file: DiskFile;
  readonly #start: JournalPlace;
  #window: Buffer = Buffer.alloc(0);
  #windowPosition = 0;

  constructor(file: DiskFile, start: JournalPlace) {
    this.#file = file;
    this.#start = start;
  }

  /** Undefined if the file ends before these bytes do. */
  async bytesAt(position: number, length: number): Promise<Buffer | undefined> {
    const windowEnd = this.#windowPosition + this.#window.length;
    if (position < this.#windowPosition || position + length > windowEnd) {
      this.#window = await readPastBadSectors(this.#file, position, Math.max(length, WINDOW_BYTES));
      this.#windowPosition = position;
    }
    const at = position - this.#windowPosition;
    return at + length <= this.#window.length ? this.#window.subarray(at, at + length) : undefined;
  }

  async headerAt(position: number): Promise<FrameHeader | 'invalid' | 'end of file'> {
    const block = await this.bytesAt(position, BLOCK_BYTES);
    if (!block) return 'end of file';
    return decodeFrameHeader(block, { ...this.#start, position }) ?? 'invalid';
  }
}

export interface JournalListener {
  change(entry: JournalEntry): void;
  /** A synced commit is damaged. Unless `isKnown`, nobody can say what changes it held. */
  damage(path: string, position: number, isKnown: boolean): void;
}

/** A commit that is not as it was written. */
interface BadFrame {
  readonly path: string;
  readonly position: number;
  readonly hasHeader: boolean;
  /** If its table is intact. */
  readonly entries?: readonly JournalEntry[] | undefined;
}

const isWhole = ({ change }: JournalEntry) => change.type !== 'append' || change.batch;

/**
 * Only one frame is ever in flight, so a frame anywhere after a bad one proves that the bad one was
 * synced. With none after it, it is taken for a torn write that nobody was told of.
 */
class Replay {
  readonly #listener: JournalListener;
  /** Those since the last frame with a header, which may itself be the first. */
  readonly bad: BadFrame[] = [];
  hasLostChanges = false;

  constructor(listener: JournalListener) {
    this.#listener = listener;
  }

  /** Commits only overwrite durable space and leave a block spare, so a file never ends near one. */
  lose(path: string, position: number): void {
    this.bad.push({ path, position, hasHeader: false });
    this.#confirmBadFrames();
  }

  /** Says whether the file had frames, and whether the last of them leads on to the next file. */
  async readFrames(reader: GenerationReader, path: string, from: number, isExpected: boolean) {
    let hasFrames = false;
    for (let position = from, isInStep = isExpected; ;) {
      const header = await reader.headerAt(position);
      if (header === 'invalid') {
        if (isInStep) this.bad.push({ path, position, hasHeader: false });
        isInStep = false;
        position += BLOCK_BYTES;
        continue;
      }
      const frame = header !== 'end of file' && (await reader.bytesAt(position, header.frameBytes));
      if (header === 'end of file' || !frame) {
        if (isInStep || header !== 'end of file') this.lose(path, position);
        return { hasFrames, leadsOn: false };
      }
      this.#confirmBadFrames();
      hasFrames = isInStep = true;
      if (header.isLast) return { hasFrames, leadsOn: true };
      const entries = decodeFrameEntries(frame);
      if (entries?.every(isWhole)) for (const entry of entries) this.#listener.change(entry);
      else this.bad.push({ path, position, hasHeader: true, entries });
      position += header.frameBytes;
    }
  }

  #confirmBadFrames(): void {
    for (const { path, position, entries } of this.bad.splice(0)) {
      this.hasLostChanges ||= !entries;
      this.#listener.damage(path, position, entries !== undefined);
      for (const entry of entries ?? []) this.#listener.change(entry);
    }
  }
}

/** Hands over every change from `start` on that can be had, and resolves with the last generation. */
export async function replayJournal(
  { disk, logger }: Pick<Ports, 'disk' | 'logger'>,
  directory: string,
  start: JournalPlace,
  listener: JournalListener,
): Promise<number> {
  const replay = new Replay(listener);

  async function replayFile(generation: number, isExpected: boolean) {
    const path = journalPath(directory, generation);
    const file = await disk.open(path);
    let hasBegun = false;
    let found = { hasFrames: false, leadsOn: false };
    try {
      const reader = file && new GenerationReader(file, { ...start, generation });
      hasBegun = typeof (await reader?.headerAt(0)) === 'object';
      if (reader && (isExpected || hasBegun || replay.hasLostChanges)) {
        // Segments are about to be cut on its word, and its last frame may be only in the page cache.
        await file.sync();
        const from = generation === start.generation ? start.position : BLOCK_BYTES;
        found = await replay.readFrames(reader, path, from, isExpected);
      }
    } finally {
      await file?.close();
    }
    // The file had its first frame before anything pointed to it.
    if (isExpected && !hasBegun && !found.hasFrames) replay.lose(path, 0);
    return found;
  }

  let last = start.generation;
  for (let step = 0, isExpected = true; step < JOURNAL_FILE_COUNT; step++) {
    const generation = start.generation + step;
    const { hasFrames, leadsOn } = await replayFile(generation, isExpected);
    if (isExpected || hasFrames) last = generation;
    else if (!replay.hasLostChanges) break;
    isExpected = leadsOn;
  }
  if (replay.bad[0]) {
    const { path, position, hasHeader } = replay.bad[0];
    if (hasHeader) logger.info('journal.torn-tail', { path, position });
    // A commit with a damaged header looks like unused space, so this may be its only trace.
    logger.info('journal.replay-ended', { path, position });
  }
  return last;
}
