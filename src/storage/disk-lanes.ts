import { forEachConcurrently, Semaphore } from './semaphore.ts';
import { asStorageFailure, closed } from './storage-failure.ts';

/** A read throws this after a share of some long work, to be run again when others have had a turn. */
export class Unfinished extends Error {}

/**
 * Shares a few threads between the readers and the writer of segments, which leaves the rest of
 * the pool to the journals. Work on one log's folder runs one task at a time.
 *
 * There is one thread more than readers or background work can take, so neither shuts out a pass.
 */
export class DiskLanes {
  readonly threadCount: number;
  readonly #count: number;
  readonly #threads: Semaphore;
  readonly #readers: Semaphore;
  readonly #background: Semaphore;
  readonly #upkeep = new Semaphore(1);
  readonly #lastTasks = new Map<object, Promise<unknown>>();
  #isClosed = false;

  constructor(count: number) {
    this.#count = count;
    this.threadCount = count + 1;
    this.#threads = new Semaphore(this.threadCount);
    this.#readers = new Semaphore(count);
    this.#background = new Semaphore(count);
  }

  async read<Value>(folder: object, task: () => Promise<Value>): Promise<Value> {
    for (;;) {
      try {
        return await this.#readers.run(() => this.run(folder, task));
      } catch (error) {
        if (!(error instanceof Unfinished)) throw asStorageFailure(error);
      }
    }
  }

  /** Cleaning, repair and the scrub take turns at one of the readers' threads. */
  readForUpkeep<Value>(folder: object, task: () => Promise<Value>): Promise<Value> {
    return this.#upkeep.run(() => this.read(folder, task));
  }

  runInBackground(folder: object, task: () => Promise<void>): Promise<void> {
    return this.#background.run(() => this.run(folder, task));
  }

  /** Works on as many items at once as one kind of work has threads. */
  forEach<Item>(items: Iterable<Item>, work: (item: Item) => Promise<void>): Promise<void> {
    return forEachConcurrently(items, this.#count, work);
  }

  /** Refuses further work, and waits for what is under way. */
  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.allSettled(this.#lastTasks.values());
  }

  async run<Value>(folder: object, task: () => Promise<Value>): Promise<Value> {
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
