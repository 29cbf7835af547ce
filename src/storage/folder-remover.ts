import type { Ports } from '../platform/ports.ts';
import type { DiskLanes } from './disk-lanes.ts';
import type { LogFolder } from './log-folder.ts';
import type { FailureLatch } from './storage-failure.ts';

const isTrashName = (name: string) => /^[0-9a-f]{16}\.deleted$/.test(name);

export interface FolderRemoverOptions {
  readonly ports: Pick<Ports, 'disk' | 'random'>;
  readonly latch: FailureLatch;
  readonly lanes: DiskLanes;
  readonly root: string;
}

/**
 * Removes the folders of deleted logs in the background. Each is first renamed to trash, which is
 * quick, and is all that a checkpoint or a new log with the same name has to wait for.
 */
export class FolderRemover {
  readonly #options: FolderRemoverOptions;
  /** Those not yet renamed, by path. */
  readonly #doomed = new Map<string, LogFolder>();
  readonly #trash: string[] = [];
  #removing: Promise<void> | undefined;

  constructor(options: FolderRemoverOptions) {
    this.#options = options;
  }

  /** Takes on the trash that an earlier run left. */
  async recover(): Promise<void> {
    const { ports, root } = this.#options;
    for (const name of await ports.disk.list(root)) {
      if (isTrashName(name)) this.#trash.push(`${root}/${name}`);
    }
  }

  /** While an earlier log still has the path, a later one has written nothing there. */
  add(folder: LogFolder): void {
    if (this.#doomed.has(folder.files.path)) folder.abandon();
    else this.#doomed.set(folder.files.path, folder);
  }

  /** Resolves when no other log, since deleted, has this one's path. */
  async vacate({ files }: LogFolder): Promise<void> {
    if (this.#doomed.get(files.path)?.files !== files) await this.#vacate(files.path);
  }

  async #vacate(path: string): Promise<void> {
    const { lanes, ports, root } = this.#options;
    const folder = this.#doomed.get(path);
    if (!folder) return;
    await lanes.run(folder, async () => {
      if (this.#doomed.get(path) !== folder) return;
      const trashPath = `${root}/${ports.random.bytes(8).toString('hex')}.deleted`;
      await folder.discard(trashPath);
      this.#doomed.delete(path);
      this.#trash.push(trashPath);
    });
  }

  async vacateAll(): Promise<void> {
    for (const path of Array.from(this.#doomed.keys())) await this.#vacate(path);
  }

  /** Starts removing, if need be. Resolves when nothing is left or a write has failed. */
  async removeAll(): Promise<void> {
    if (this.#hasWork) this.#removing ??= this.#remove();
    await this.#removing;
  }

  get #hasWork(): boolean {
    return !this.#options.latch.failure && this.#doomed.size + this.#trash.length > 0;
  }

  async #remove(): Promise<void> {
    const { lanes, latch, ports } = this.#options;
    try {
      while (this.#hasWork) {
        await this.vacateAll();
        const path = this.#trash.pop()!;
        await lanes.runInBackground(this, async () => {
          // Removing a large file is slow, and all at once they would take the journal's thread too.
          for (const name of await ports.disk.list(path))
            await ports.disk.remove(`${path}/${name}`);
          await ports.disk.remove(path);
        });
      }
    } catch (error) {
      latch.trip(error);
    }
    this.#removing = undefined;
  }
}
