import type { LogName } from '../model/log.ts';
import type { Disk, DiskFile } from '../platform/ports.ts';
import { isBadAt, readPastBadSectors, unlessBad } from './bad-sectors.ts';
import type { OpenFiles } from './open-files.ts';
import { hasCode } from './storage-failure.ts';
import { BLOCK_BYTES, lastBlockOf, padded, paddingAfter } from './whole-blocks.ts';

/** With a partition number and a topic id, a folder's name stays within 255 bytes. */
const MAX_TOPIC_CHARACTERS = 200;

/** Undefined for a stray name. A long topic name comes back cut short. */
export function logNameOf(folderName: string): LogName | undefined {
  const [, topic, partition, topicId] = /^(.+)-(\d+)-([\w-]{22})$/.exec(folderName) ?? [];
  return topic && topicId ? { topicId, topic, partition: Number(partition) } : undefined;
}

/** A file that goes on in zeros from `end` to the end of that block. */
interface Padded {
  readonly name: string;
  readonly end: number;
  /** What comes before the zeros in their block. */
  readonly lastBlock: Buffer;
}

/**
 * The files in one log's folder, and which of their changes are not yet synced. One that has gone
 * missing reads as empty and is made again by the next write, so its loss shows as damage.
 */
export class LogFiles {
  readonly path: string;
  readonly #disk: Disk;
  readonly #openFiles: OpenFiles;
  readonly #root: string;
  #unsynced: Set<string> | undefined;
  #isListingUnsynced = false;
  #isFolderUnsynced = true;
  #padded: Padded | undefined;

  constructor(disk: Disk, openFiles: OpenFiles, root: string, name: LogName) {
    const topic = name.topic.slice(0, MAX_TOPIC_CHARACTERS);
    this.#disk = disk;
    this.#openFiles = openFiles;
    this.#root = root;
    this.path = `${root}/${topic}-${name.partition}-${name.topicId}`;
  }

  get isUnsynced(): boolean {
    return this.#unsynced !== undefined || this.#isListingUnsynced || this.#padded !== undefined;
  }

  pathOf(name: string): string {
    return `${this.path}/${name}`;
  }

  list(): Promise<string[]> {
    return this.#disk.list(this.path);
  }

  /** Undefined if the file is missing. */
  async size(name: string): Promise<number | undefined> {
    return (await this.#openFiles.use(this.pathOf(name), (file) => file.size()))?.value;
  }

  /** A file that the medium cannot even open is as good as missing. */
  async read(name: string, position: number, length: number): Promise<Buffer> {
    const read = await this.#openFiles
      .use(this.pathOf(name), (file) => readPastBadSectors(file, position, length))
      .catch(unlessBad);
    return read?.value ?? Buffer.alloc(0);
  }

  /** An open file can still be read after it has been removed. */
  close(name: string): Promise<void> {
    return this.#openFiles.close(this.pathOf(name));
  }

  /** A killed process may have created or removed files that only the page cache knows of. */
  distrustListing(): void {
    this.#isListingUnsynced = true;
  }

  create(name: string): Promise<void> {
    this.#unlink(name);
    (this.#unsynced ??= new Set()).add(name);
    return this.#inFolder(() => this.#openFiles.create(this.pathOf(name)));
  }

  async write(name: string, position: number, pieces: readonly Buffer[]): Promise<void> {
    if (this.#padded?.name === name) await this.#cutPadding();
    await this.#change(name, (file) => file.write(position, pieces));
  }

  /**
   * Adds to a file that ends at `position`, durably and in one call to the disk. That takes whole
   * blocks, so zeros follow until the file is next changed or synced. Recovery cuts those of a crash.
   */
  async appendDurably(name: string, position: number, pieces: readonly Buffer[]): Promise<void> {
    const head = await this.#startOfBlock(name, position);
    if (!head) return this.write(name, position, pieces).then(() => this.syncFile(name));
    const start = position - head.length;
    const content = [head, ...pieces];
    const bytes = content.reduce((sum, piece) => sum + piece.length, 0);
    const write = (file: DiskFile) => file.write(start, [...content, paddingAfter(bytes)]);
    await this.#use(name, write, { durable: true });
    this.#padded = { name, end: start + bytes, lastBlock: lastBlockOf(content, bytes) };
  }

  /** A block that `isBadAt` cannot be cut in two, so all of it stays. */
  async truncate(name: string, length: number): Promise<void> {
    if (this.#padded?.name === name) this.#padded = undefined;
    await this.#change(name, async (file) => {
      try {
        await file.truncate(length);
      } catch (error) {
        if (!hasCode(error, 'EIO') || !(await isBadAt(file, length))) throw error;
        if ((await file.size()) > padded(length)) await file.truncate(padded(length));
      }
    });
  }

  /** Whether a bad sector keeps the file from being written at this position. */
  async isBadAt(name: string, position: number): Promise<boolean> {
    const found = await this.#openFiles.use(this.pathOf(name), (file) => isBadAt(file, position));
    return found?.value ?? false;
  }

  async remove(name: string): Promise<void> {
    this.#unlink(name);
    this.#unsynced?.delete(name);
    await this.close(name);
    await this.#disk.remove(this.pathOf(name));
  }

  /** Takes in a synced file from elsewhere on the disk. */
  adopt(path: string, name: string): Promise<void> {
    this.#isListingUnsynced = true;
    return this.#inFolder(() => this.#disk.rename(path, this.pathOf(name)));
  }

  /** Does nothing if `from` is missing. */
  async rename(from: string, to: string): Promise<void> {
    this.#unlink(to);
    if (this.#padded?.name === from) this.#padded = { ...this.#padded, name: to };
    await this.close(from);
    await this.close(to);
    if (this.#unsynced?.delete(from)) this.#unsynced.add(to);
    await this.#disk.rename(this.pathOf(from), this.pathOf(to)).catch((error: unknown) => {
      if (!hasCode(error, 'ENOENT')) throw error;
    });
  }

  /** Moves the folder, with nothing left to sync. */
  async discard(trashPath: string): Promise<void> {
    this.#unsynced = this.#padded = undefined;
    this.#isListingUnsynced = this.#isFolderUnsynced = false;
    await this.#openFiles.closeAll(this.pathOf(''));
    // A log may be deleted before it has a folder.
    await this.#disk.makeDirectory(this.path);
    await this.#disk.rename(this.path, trashPath);
  }

  async syncFile(name: string): Promise<void> {
    await this.#openFiles.use(this.pathOf(name), (file) => file.sync());
  }

  /** All but the folder's own name, which a checkpoint syncs for every log at once. */
  async sync(): Promise<void> {
    await this.#cutPadding();
    await this.#syncChanges();
  }

  /** Padding stays, since the next batch is likely to overwrite it. */
  async syncWithName(): Promise<void> {
    await this.#syncChanges();
    if (this.#isFolderUnsynced) await this.#disk.syncDirectory(this.#root);
    this.#isFolderUnsynced = false;
  }

  async #syncChanges(): Promise<void> {
    for (const name of this.#unsynced ?? []) await this.syncFile(name);
    if (this.#isListingUnsynced) await this.#inFolder(() => this.#disk.syncDirectory(this.path));
    this.#unsynced = undefined;
    this.#isListingUnsynced = false;
  }

  /**
   * What the file has before `position`, in the same block. Undefined if that cannot be read: the
   * fault may pass, so nothing must be written in its place.
   */
  async #startOfBlock(name: string, position: number): Promise<Buffer | undefined> {
    if (this.#padded?.name === name) return this.#padded.lastBlock;
    await this.#cutPadding();
    const length = position % BLOCK_BYTES;
    const read = await this.#openFiles
      .use(this.pathOf(name), (file) => file.read(position - length, length))
      .catch(unlessBad);
    return read?.value.length === length ? read.value : undefined;
  }

  async #cutPadding(): Promise<void> {
    if (this.#padded) await this.truncate(this.#padded.name, this.#padded.end);
  }

  /** The name is about to stand for another file, or none. */
  #unlink(name: string): void {
    this.#isListingUnsynced = true;
    if (this.#padded?.name === name) this.#padded = undefined;
  }

  #change(name: string, work: (file: DiskFile) => Promise<void>): Promise<void> {
    (this.#unsynced ??= new Set()).add(name);
    return this.#use(name, work, { durable: false });
  }

  async #use(name: string, work: (file: DiskFile) => Promise<void>, options: { durable: boolean }) {
    while (!(await this.#openFiles.use(this.pathOf(name), work, options))) await this.create(name);
  }

  /** The folder is made when something first needs it. */
  async #inFolder(work: () => Promise<void>): Promise<void> {
    try {
      await work();
    } catch (error) {
      if (!hasCode(error, 'ENOENT')) throw error;
      this.#isFolderUnsynced = true;
      await this.#disk.makeDirectory(this.path);
      await work();
    }
  }
}
