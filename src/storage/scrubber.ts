import { endOffsetOf } from '../model/batch-header.ts';
import type { JournaledLog } from './journaled-log.ts';
import { hasCode } from './storage-failure.ts';
import type { StoreServices } from './store-services.ts';

const READ_BYTES = 1024 * 1024;

/** What opening a file counts as, so that many small logs take their time too. */
const FILE_COST_BYTES = 16 * 1024;

export interface ScrubOptions {
  readonly bytesPerSecond: number;
  readonly intervalMs: number;
}

/** Reads every stored batch and index now and then, so that damage is found while a good copy exists. */
export class Scrubber {
  readonly #services: StoreServices;
  readonly #options: ScrubOptions;
  readonly #logs: () => JournaledLog[];
  #round: AsyncGenerator<number> | undefined;
  #nextRoundMs: number;
  #budgetBytes = 0;
  #isBusy = false;

  constructor(services: StoreServices, options: ScrubOptions, logs: () => JournaledLog[]) {
    this.#services = services;
    this.#options = options;
    this.#logs = logs;
    this.#nextRoundMs = services.ports.clock.monotonicMs();
  }

  /** Does one second's worth. */
  async tick(): Promise<void> {
    const { bytesPerSecond, intervalMs } = this.#options;
    const { clock, logger } = this.#services.ports;
    if (this.#isBusy || bytesPerSecond === 0) return;
    if (!this.#round && clock.monotonicMs() >= this.#nextRoundMs) {
      this.#nextRoundMs = clock.monotonicMs() + intervalMs;
      this.#round = this.#scrubAll();
    }
    this.#isBusy = true;
    this.#budgetBytes = Math.min(this.#budgetBytes, 0) + bytesPerSecond;
    try {
      while (this.#round && this.#budgetBytes > 0) {
        const step = await this.#round.next();
        if (step.done) this.#round = undefined;
        else this.#budgetBytes -= step.value;
      }
    } catch (error) {
      this.#round = undefined;
      if (this.#services.journal.isRunning) logger.warn('scrub.failed', { cause: String(error) });
    }
    this.#isBusy = false;
  }

  /** Yields what each step has cost. It starts anywhere, so that restarts starve no log. */
  async *#scrubAll(): AsyncGenerator<number> {
    const { random, logger } = this.#services.ports;
    const logs = this.#logs().filter((log) => log.folder.segments.length > 0);
    if (logs.length === 0) return;
    const first = Math.floor(random.fraction() * logs.length);
    for (const log of [...logs.slice(first), ...logs.slice(0, first)]) yield* this.#scrub(log);
    logger.info('scrub.ended', { logs: logs.length });
  }

  async *#scrub(log: JournaledLog): AsyncGenerator<number> {
    const { lanes, latch } = this.#services;
    const { folder } = log;
    await lanes.readForUpkeep(folder, () => latch.guard(() => folder.sweep()));
    await lanes.readForUpkeep(folder, () => latch.guard(() => folder.mendEpochs()));
    for (const segment of folder.segments.slice()) {
      const isKept = () => !log.isDeleted && folder.segmentAt(segment.baseOffset) === segment;
      await lanes.readForUpkeep(folder, async () => {
        if (!isKept()) return;
        for (const name of segment.fileNames) await folder.files.close(name);
        await segment.entries();
      });
      yield FILE_COST_BYTES;

      const { endOffset } = segment;
      for (let offset = segment.baseOffset; offset < endOffset && isKept();) {
        try {
          const batches = await lanes.readForUpkeep(folder, () =>
            folder.read(offset, endOffset, READ_BYTES),
          );
          if (batches.length === 0) break;
          offset = endOffsetOf(batches.at(-1)!);
          yield batches.reduce((sum, batch) => sum + batch.length, 0);
        } catch (error) {
          if (!hasCode(error, 'DATA_DAMAGED')) throw error;
          offset = segment.holes.find((hole) => hole.endOffset > offset)?.endOffset ?? endOffset;
        }
      }
    }
  }
}
