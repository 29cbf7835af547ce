import { crc32c } from '@node-rs/crc32';
import { GrowingBuffer } from './growing-buffer.ts';
import type { LogFiles } from './log-files.ts';

/** Kafka's index layouts have no room for a checksum, so the checkpoint keeps it. */
export type IndexFileRecord = readonly [bytes: number, checksum: number];

/** An append-only file of entries. Only those not yet written are held in memory. */
export class IndexFile {
  readonly #files: LogFiles;
  readonly #name: string;
  #bytes: number;
  #checksum: number;
  #unwritten: GrowingBuffer | undefined;

  constructor(files: LogFiles, name: string, [bytes, checksum]: IndexFileRecord) {
    this.#files = files;
    this.#name = name;
    this.#bytes = bytes;
    this.#checksum = checksum;
  }

  get record(): IndexFileRecord {
    return [this.#bytes, this.#checksum];
  }

  get unwritten(): GrowingBuffer {
    return (this.#unwritten ??= new GrowingBuffer());
  }

  /** Every entry, or undefined if the file is damaged. */
  async load(): Promise<Buffer | undefined> {
    const written =
      this.#bytes > 0 ? await this.#files.read(this.#name, 0, this.#bytes) : Buffer.alloc(0);
    if (written.length < this.#bytes || crc32c(written) !== this.#checksum) return undefined;
    return this.#unwritten ? Buffer.concat([written, this.#unwritten.content]) : written;
  }

  /** Drops all but these entries, which are a prefix of what `load` gave. */
  keep(entries: Buffer): void {
    this.#bytes = Math.min(this.#bytes, entries.length);
    this.#checksum = crc32c(entries.subarray(0, this.#bytes));
    this.#unwritten = undefined;
    this.unwritten.add(entries.subarray(this.#bytes));
  }

  async write(): Promise<void> {
    const entries = this.unwritten.content;
    const size = await this.#files.size(this.#name);
    if (size === undefined) await this.#files.create(this.#name);
    else if (size > this.#bytes) await this.#files.truncate(this.#name, this.#bytes);
    if (entries.length > 0) await this.#append(entries);
    this.#bytes += entries.length;
    this.#checksum = crc32c(entries, this.#checksum);
    this.#unwritten = undefined;
  }

  /** A file with a bad last page is made anew. Its checksum then fails, and so it is rebuilt. */
  async #append(entries: Buffer): Promise<void> {
    const write = () => this.#files.write(this.#name, this.#bytes, [entries]);
    await write().catch(async (error: unknown) => {
      if (!(await this.#files.isBadAt(this.#name, this.#bytes))) throw error;
      await this.#files.create(this.#name);
      await write();
    });
  }
}
