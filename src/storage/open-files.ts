import type { Disk, DiskFile } from '../platform/ports.ts';

interface Handle {
  readonly file: DiskFile;
  readonly isDurable: boolean;
  isBusy: boolean;
}

/** A durable handle has a second descriptor, for direct writes. */
const descriptorsOf = ({ isDurable }: Handle) => (isDurable ? 2 : 1);

/**
 * Keeps the most recently used files open, up to a number of descriptors. Callers use one path at a
 * time, and never the same path at once.
 */
export class OpenFiles {
  readonly #disk: Disk;
  readonly #limit: number;
  /** Least recently used first. */
  readonly #handles = new Map<string, Handle>();
  #descriptorCount = 0;

  constructor(disk: Disk, limit: number) {
    this.#disk = disk;
    this.#limit = limit;
  }

  /** Undefined if there is no such file. Unless `durable` is given, either kind of handle will do. */
  async use<Value>(
    path: string,
    work: (file: DiskFile) => Promise<Value>,
    options?: { readonly durable: boolean },
  ): Promise<{ value: Value } | undefined> {
    if (options && this.#handles.get(path)?.isDurable === !options.durable) await this.close(path);
    const kept = this.#handles.get(path);
    const file = kept?.file ?? (await this.#disk.open(path, options));
    if (!file) return undefined;
    const handle = { file, isDurable: kept?.isDurable ?? options?.durable ?? false, isBusy: true };
    try {
      await this.#keep(path, handle);
      return { value: await work(file) };
    } finally {
      handle.isBusy = false;
    }
  }

  async create(path: string): Promise<void> {
    await this.close(path);
    await this.#keep(path, {
      file: await this.#disk.create(path),
      isDurable: false,
      isBusy: false,
    });
  }

  async close(path: string): Promise<void> {
    await this.#forget(path)?.file.close();
  }

  async closeAll(prefix = ''): Promise<void> {
    const paths = [...this.#handles.keys()].filter((path) => path.startsWith(prefix));
    for (const path of paths) await this.close(path);
  }

  async #keep(path: string, handle: Handle): Promise<void> {
    this.#forget(path);
    this.#handles.set(path, handle);
    this.#descriptorCount += descriptorsOf(handle);
    for (const [oldPath, { isBusy }] of this.#handles) {
      if (this.#descriptorCount <= this.#limit) return;
      if (!isBusy) await this.close(oldPath);
    }
  }

  #forget(path: string): Handle | undefined {
    const handle = this.#handles.get(path);
    this.#handles.delete(path);
    if (handle) this.#descriptorCount -= descriptorsOf(handle);
    return handle;
  }
}
