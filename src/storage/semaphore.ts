/** Runs at most so many tasks at once, in the order they came. */
export class Semaphore {
  readonly #waiting: (() => void)[] = [];
  #free: number;

  constructor(permits: number) {
    this.#free = permits;
  }

  async run<Value>(task: () => Promise<Value>): Promise<Value> {
    if (this.#free > 0) this.#free--;
    else await new Promise<void>((resolve) => this.#waiting.push(resolve));
    try {
      return await task();
    } finally {
      const next = this.#waiting.shift();
      if (next) next();
      else this.#free++;
    }
  }
}

/** Stops taking items at the first failure, and settles only when no work is under way. */
export async function forEachConcurrently<Item>(
  items: Iterable<Item>,
  workerCount: number,
  work: (item: Item) => Promise<void>,
): Promise<void> {
  const queue = [...items].reverse();
  const errors: unknown[] = [];
  const worker = async () => {
    while (queue.length > 0 && errors.length === 0) {
      await work(queue.pop()!).catch((error: unknown) => errors.push(error));
    }
  };
  await Promise.all(Array.from({ length: workerCount }, worker));
  if (errors.length > 0) throw errors[0];
}
