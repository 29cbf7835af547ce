import type { LogName } from '../model/log.ts';
import type { Disk, DiskFile } from '../platform/ports.ts';
import type { OpenFiles } from './open-files.ts';
import { damaged } from './storage-failure.ts';

/** With a partition number and a topic id, a folder's name stays within 255 bytes. */
const MAX_TOPIC_CHARACTERS = 200;

/** The files in one log's folder, and which of their changes are not yet synced. */
export class LogFiles {
  readonly path: string;
  readonly #disk: Disk;
  readonly #openFiles: OpenFiles;
  #unsynced: Set<string> | undefined;
  #isListingUnsynced = false;

  constructor(disk: Disk, openFiles: OpenFiles, root: string, name: LogName) {
    const topic = name.topic.slice(0, MAX_TOPIC_CHARACTERS);
    this.#disk = disk;
    this.#openFiles = openFiles;
    this.path = `${root}/${topic}-${name.partition}-${name.topicId}`;
  }

  get isUnsynced(): boolean {
    return this.#unsynced !== undefined || this.#isListingUnsynced;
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

  /** A missing file reads as an empty one. */
  async read(name: string, position: number, length: number): Promise<Buffer> {
    const read = await this.#openFiles.use(this.pathOf(name), (file) =>
      file.read(position, length),
    );
    return read?.value ?? Buffer.alloc(0);
  }

  /** A killed process may have created or removed files that only the page cache knows of. */
  distrustListing(): void {
    this.#isListingUnsynced = true;
  }

  makeFolder(): Promise<void> {
    return this.#disk.makeDirectory(this.path);
  }

  create(name: string): Promise<void> {
    this.#isListingUnsynced = true;
    (this.#unsynced ??= new Set()).add(name);
    return this.#openFiles.create(this.pathOf(name));
  }

  write(name: string, position: number, pieces: readonly Buffer[]): Promise<void> {
    (this.#unsynced ??= new Set()).add(name);
    return this.#use(name, (file) => file.write(position, pieces));
  }

  truncate(name: string, length: number): Promise<void> {
    (this.#unsynced ??= new Set()).add(name);
    return this.#use(name, (file) => file.truncate(length));
  }

  async remove(name: string): Promise<void> {
    this.#isListingUnsynced = true;
    this.#unsynced?.delete(name);
    await this.#openFiles.close(this.pathOf(name));
    await this.#disk.remove(this.pathOf(name));
  }

  /** Moves the folder, with nothing left to sync. */
  async discard(trashPath: string): Promise<void> {
    this.#unsynced = undefined;
    this.#isListingUnsynced = false;
    await this.#openFiles.closeAll(this.pathOf(''));
    // A log may be deleted before it has a folder.
    await this.makeFolder();
    await this.#disk.rename(this.path, trashPath);
  }

  async sync(): Promise<void> {
    for (const name of this.#unsynced ?? []) await this.#use(name, (file) => file.sync());
    if (this.#isListingUnsynced) await this.#disk.syncDirectory(this.path);
    this.#unsynced = undefined;
    this.#isListingUnsynced = false;
  }

  async #use(name: string, work: (file: DiskFile) => Promise<void>): Promise<void> {
    const path = this.pathOf(name);
    if (!(await this.#openFiles.use(path, work))) throw damaged(path, 'is missing');
  }
}
