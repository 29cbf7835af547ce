import type { LogFolder, LogUpdate } from './log-folder.ts';
import type { UnwrittenRun } from './log-tail.ts';
import type { StoreServices } from './store-services.ts';

export interface PendingUpdate extends LogUpdate {
  readonly runs: readonly UnwrittenRun[];
}

/** What is left to do of one update. */
interface Job {
  cutOffset: number;
  readonly runs: UnwrittenRun[];
  readonly perform: () => Promise<unknown>;
}

/**
 * The updates that have been taken from a log and are not yet in its folder. They reach it in order,
 * whoever asks first: a pass takes one long before its turn comes, and a large batch cannot wait.
 */
export class UpdateQueue {
  readonly #services: StoreServices;
  readonly #folder: LogFolder;
  readonly #jobs: Job[] = [];

  constructor(services: StoreServices, folder: LogFolder) {
    this.#services = services;
    this.#folder = folder;
  }

  /** The folder is out of date from here on. */
  get cutOffset(): number {
    return Math.min(...this.#jobs.map((job) => job.cutOffset));
  }

  get bytes(): number {
    return this.#jobs.flatMap((job) => job.runs).reduce((sum, run) => sum + run.bytes.length, 0);
  }

  /** Gives what carries it out. `then` runs when the folder is as the update has it, and no further. */
  add<Value>(update: PendingUpdate, then: () => Promise<Value>): () => Promise<Value> {
    let done: Promise<Value> | undefined;
    const job = {
      cutOffset: update.cutOffset,
      runs: [...update.runs],
      perform: (): Promise<Value> => (done ??= this.#perform(job, update, then)),
    };
    this.#jobs.push(job);
    return job.perform;
  }

  /** Resolves when every update so far has been carried out. */
  async finish(): Promise<void> {
    await this.#jobs.at(-1)?.perform();
  }

  async #perform<Value>(job: Job, update: LogUpdate, then: () => Promise<Value>): Promise<Value> {
    const { cache, journal, lanes, remover } = this.#services;
    const folder = this.#folder;
    await this.#jobs[this.#jobs.indexOf(job) - 1]?.perform();
    await remover.vacate(folder);
    // There is always one step, since an update with no batches may still cut or trim.
    for (;;) {
      const step = job.runs.slice(0, this.#stepLength(job.runs));
      const isLast = step.length === job.runs.length;
      const shouldSeal = update.shouldSeal === true && isLast;
      const value = await lanes.run(folder, async () => {
        const batches = step.map((run) => run.bytes);
        await folder.update({ ...update, cutOffset: job.cutOffset, shouldSeal }, batches);
        job.cutOffset = Infinity;
        job.runs.splice(0, step.length);
        cache.written(step.map((run) => run.entry));
        journal.resume();
        return isLast ? then() : undefined;
      });
      if (!isLast) continue;
      this.#jobs.shift();
      return value as Value;
    }
  }

  #stepLength(runs: readonly UnwrittenRun[]): number {
    let count = 0;
    for (let bytes = 0; count < runs.length && bytes < this.#services.stepBytes; count++) {
      bytes += runs[count]!.bytes.length;
    }
    return count;
  }
}
