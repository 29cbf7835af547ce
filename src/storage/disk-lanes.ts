import { forEachConcurrently, Semaphore } from './semaphore.ts';
import { asStorageFailure, closed } from './storage-failure.ts';

/**
 * Shares a few threads between the readers and the writer of segments, which leaves the rest of
 * the pool to the journals. Work on one log's folder runs one task at a time.
 */
export class DiskLanes {
  readonly #count: number;
  readonly #threads: Semaphore;
  /** However many readers wait, only this many stand before the writer. */
  readonly #readers: Semaphore;
  readonly #lastTasks = new Map<object, Promise<unknown>>();
  #isClosed = false;

  constructor(count: number) {
    this.#count = count;
    this.#threads = new Semaphore(count);
    this.#readers = new Semaphore(count);
  }

  async read<Value>(folder: object, task: () => Promise<Value>): Promise<Value> {
    try {
      return await this.#readers.run(() => this.#run(folder, task));
    } catch (error) {
      throw asStorageFailure(error);
    }
  }

  forEach<Folder extends object>(
    folders: Iterable<Folder>,
    task: (folder: Folder) => Promise<void>,
  ): Promise<void> {
    return forEachConcurrently(folders, this.#count, (folder) =>
      this.#run(folder, () => task(folder)),
    );
  }

  /** Refuses further work, and waits for what is under way. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.allSettled(this.#lastTasks.values());
  }

  async #run<Value>(folder: object, task: () => Promise<Value>): Promise<Value> {
    if (this.#isClosed) throw closed();
    const begin = () => this.#threads.run(task);
    const result = this.#lastTasks.get(folder)?.then(begin, begin) ?? begin();
    this.#lastTasks.set(folder, result);
    try {
      return await result;
    } finally {
      if (this.#lastTasks.get(folder) === result) this.#lastTasks.delete(folder);
    }
  }
}
