import { invariant } from '../model/invariant.ts';
import type { Disk, DiskFile } from '../platform/ports.ts';
import { Frame, type JournalPlace } from './journal-frame.ts';
import { BLOCK_BYTES } from './whole-blocks.ts';

/** The journal is a ring of this many files. Each use of one is a generation. */
export const JOURNAL_FILE_COUNT = 8;

const MAX_GROWTH_BYTES = 1024 * 1024;
const ZEROS = Buffer.alloc(16 * BLOCK_BYTES);

export const journalPath = (directory: string, generation: number) =>
  `${directory}/${generation % JOURNAL_FILE_COUNT}.journal`;

/**
 * One generation, open for writing. It starts with an empty frame and ends with one marked last.
 *
 * A frame only overwrites space that is already durable, and leaves a block after it. That makes
 * its sync cheap, and lets recovery tell a file that was cut from a torn write.
 */
export class JournalFile {
  readonly #file: DiskFile;
  readonly #limitBytes: number;
  #sizeBytes = 0;
  #place: JournalPlace;

  static async begin(
    disk: Disk,
    directory: string,
    { salt, generation }: Omit<JournalPlace, 'position'>,
    fileBytes: number,
  ): Promise<JournalFile> {
    const path = journalPath(directory, generation);
    let file = await disk.open(path, { durable: true });
    if (!file) {
      await (await disk.create(path)).close();
      file = await disk.open(path, { durable: true });
    }
    invariant(file, 'a file that was just created exists');
    const begun = new JournalFile(file, { salt, generation, position: 0 }, fileBytes);
    try {
      await begun.#adoptSpace();
      await begun.write(new Frame());
      await disk.syncDirectory(directory);
      return begun;
    } catch (error) {
      await file.close();
      throw error;
    }
  }

  private constructor(file: DiskFile, place: JournalPlace, fileBytes: number) {
    this.#file = file;
    this.#place = place;
    this.#limitBytes = fileBytes - (fileBytes % BLOCK_BYTES);
  }

  /** Where the next frame goes. */
  get place(): JournalPlace {
    return this.#place;
  }

  /** A frame too large for any file goes into one that holds nothing else. */
  hasRoomFor(frame: Frame): boolean {
    const { position } = this.#place;
    return position === BLOCK_BYTES || position + frame.bytes + BLOCK_BYTES <= this.#limitBytes;
  }

  /** Empties the frame at once, and resolves when it is durable. */
  write(frame: Frame, isLast = false): Promise<void> {
    const { salt, generation, position } = this.#place;
    const end = position + frame.bytes;
    const pieces = frame.take(this.#place, isLast);
    this.#place = { salt, generation, position: end };
    const neededBytes = isLast ? end : end + BLOCK_BYTES;
    if (neededBytes <= this.#sizeBytes) return this.#file.write(position, pieces);
    return this.#grow(neededBytes).then(() => this.#file.write(position, pieces));
  }

  close(): Promise<void> {
    return this.#file.close();
  }

  async #adoptSpace(): Promise<void> {
    const size = await this.#file.size();
    this.#sizeBytes = Math.min(size - (size % BLOCK_BYTES), this.#limitBytes);
    if (this.#sizeBytes < size) await this.#file.truncate(this.#sizeBytes);
    // The size may be one that a killed process left in the page cache.
    if (size > 0) await this.#file.sync();
  }

  /** In steps, so that neither start-up nor any one commit waits for a whole file of zeros. */
  async #grow(neededBytes: number): Promise<void> {
    const step = Math.min(Math.max(this.#sizeBytes, ZEROS.length), MAX_GROWTH_BYTES);
    const size = Math.max(neededBytes, Math.min(neededBytes + step, this.#limitBytes));
    const pieces: Buffer[] = [];
    for (let at = this.#sizeBytes; at < size; at += ZEROS.length) {
      pieces.push(ZEROS.subarray(0, size - at));
    }
    await this.#file.write(this.#sizeBytes, pieces);
    this.#sizeBytes = size;
  }
}
