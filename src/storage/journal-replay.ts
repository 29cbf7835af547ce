import type { DiskFile, Ports } from '../platform/ports.ts';
import { journalPath } from './journal-file.ts';
import {
  BLOCK_BYTES,
  decodeFrameEntries,
  decodeFrameHeader,
  type FrameHeader,
  type JournalEntry,
  type JournalPlace,
} from './journal-frame.ts';
import { damaged } from './storage-failure.ts';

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
      this.#window = await this.#file.read(position, Math.max(length, WINDOW_BYTES));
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

  async hasBegun(): Promise<boolean> {
    return typeof (await this.headerAt(0)) === 'object';
  }

  async hasFrameAfter(position: number): Promise<boolean> {
    for (let at = position + BLOCK_BYTES; ; at += BLOCK_BYTES) {
      const header = await this.headerAt(at);
      if (header !== 'invalid') return header !== 'end of file';
    }
  }
}

/**
 * Hands over every change from `start` on, and resolves with the last generation.
 *
 * Only one frame is ever in flight, so a frame anywhere after a bad one proves that the bad one was
 * synced. With none after it, it is taken for a torn write that nobody was told of.
 */
export async function replayJournal(
  { disk, logger }: Pick<Ports, 'disk' | 'logger'>,
  directory: string,
  start: JournalPlace,
  apply: (entry: JournalEntry) => void,
): Promise<number> {
  async function nextGenerationHasFrames({ salt, generation }: JournalPlace): Promise<boolean> {
    const file = await disk.open(journalPath(directory, generation + 1));
    if (!file) return false;
    try {
      const reader = new GenerationReader(file, { salt, generation: generation + 1, position: 0 });
      return (await reader.hasBegun()) && (await reader.hasFrameAfter(0));
    } finally {
      await file.close();
    }
  }

  /** Resolves with whether the journal goes on in the next file. */
  async function replayFile(file: DiskFile, path: string, from: JournalPlace): Promise<boolean> {
    // Segments are about to be cut on its word, and its last frame may be only in the page cache.
    await file.sync();
    const reader = new GenerationReader(file, from);
    if (!(await reader.hasBegun())) throw damaged(path, `has lost generation ${from.generation}`);

    let { position } = from;
    const cutShort = () => damaged(path, `was cut short, in the commit at byte ${position}`);
    let header = await reader.headerAt(position);
    for (; header !== 'invalid'; header = await reader.headerAt(position)) {
      if (header === 'end of file') throw cutShort();
      if (header.isLast) return true;
      const frame = await reader.bytesAt(position, header.frameBytes);
      if (!frame) throw cutShort();
      const entries = decodeFrameEntries(frame);
      if (!entries) break;
      for (const entry of entries) apply(entry);
      position += header.frameBytes;
    }

    if ((await reader.hasFrameAfter(position)) || (await nextGenerationHasFrames(from))) {
      throw damaged(path, `is damaged in the synced commit at byte ${position}`);
    }
    if (header !== 'invalid') logger.info('journal.torn-tail', { path, position });
    // A commit with a damaged header looks like unused space, so this may be its only trace.
    logger.info('journal.replay-ended', { path, generation: from.generation, position });
    return false;
  }

  for (let from = start; ;) {
    const path = journalPath(directory, from.generation);
    const file = await disk.open(path);
    if (!file) throw damaged(path, 'is missing');
    if (!(await replayFile(file, path, from).finally(() => file.close()))) return from.generation;
    from = { salt: from.salt, generation: from.generation + 1, position: BLOCK_BYTES };
  }
}
