import type { Disk, DiskFile } from '../platform/ports.ts';

interface Handle {
  readonly file: DiskFile;
  isBusy: boolean;
}

/**
 * Keeps the most recently used files open, up to a limit. Callers use one path at a time, and
 * never the same path at once.
 */
export class OpenFiles {
  readonly #disk: Disk;
  readonly #limit: number;
  /** Least recently used first. */
  readonly #handles = new Map<string, Handle>();

  constructor(disk: Disk, limit: number) {
    this.#disk = disk;
    this.#limit = limit;
  }

  /** Undefined if there is no such file. */
  async use<Value>(
    path: string,
    work: (file: DiskFile) => Promise<Value>,
  ): Promise<{ value: Value } | undefined> {
    const file = this.#handles.get(path)?.file ?? (await this.#disk.open(path));
    if (!file) return undefined;
    const handle = { file, isBusy: true };
    try {
      await this.#keep(path, handle);
      return { value: await work(file) };
    } finally {
      handle.isBusy = false;
    }
  }

  async create(path: string): Promise<void> {
    await this.close(path);
    await this.#keep(path, { file: await this.#disk.create(path), isBusy: false });
  }

  async close(path: string): Promise<void> {
    const handle = this.#handles.get(path);
    this.#handles.delete(path);
    await handle?.file.close();
  }

  async closeAll(prefix = ''): Promise<void> {
    const paths = [...this.#handles.keys()].filter((path) => path.startsWith(prefix));
    for (const path of paths) await this.close(path);
  }

  async #keep(path: string, handle: Handle): Promise<void> {
    this.#handles.delete(path);
    this.#handles.set(path, handle);
    if (this.#handles.size <= this.#limit) return;
    for (const [oldPath, { isBusy }] of this.#handles) {
      if (!isBusy) return this.close(oldPath);
    }
  }
}
