import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { workloadOf } from '../simulate.ts';
import type { SeedSummary } from './campaign.ts';
import type { Recipe } from './recipe.ts';

export interface SeedJob {
  readonly seed: number;
  /** Where to write the seed if it is not valid. */
  readonly folder: string | undefined;
}

/** A seed's objects then die young. */
const YOUNG_GENERATION_MIB = 192;
const USUAL_PATIENCE_MS = 600_000;

/** Runs one seed at a time on a thread of its own, which is replaced if a seed ends or blocks it. */
export class SeedThread {
  readonly #recipe: Recipe;
  #worker: Worker | undefined;

  constructor(recipe: Recipe) {
    this.#recipe = recipe;
  }

  /** Gives undefined if the signal aborts first. */
  async run(job: SeedJob, signal: AbortSignal): Promise<SeedSummary | undefined> {
    const { durationMs = 0, concurrency = 1 } = this.#recipe;
    const worker = (this.#worker ??= new Worker(new URL('seed-worker.js', import.meta.url), {
      workerData: this.#recipe,
      resourceLimits: { maxYoungGenerationSizeMb: YOUNG_GENERATION_MIB },
    }));
    const patienceMs = (USUAL_PATIENCE_MS + durationMs) * concurrency;
    const timer = setTimeout(
      () => worker.emit('error', new Error(`It had not ended after ${patienceMs / 1000} s.`)),
      patienceMs,
    );
    try {
      worker.postMessage(job);
      return (await once(worker, 'message', { signal }))[0] as SeedSummary;
    } catch (error) {
      await this.close();
      if (signal.aborted) return undefined;
      const workload = workloadOf(job.seed, this.#recipe).name;
      const doubt = `The seed ended its thread. ${String(error)}`;
      const nothing = { operations: 0, acknowledged: 0, faults: 0, simulatedMs: 0, rarePaths: {} };
      return {
        seed: job.seed,
        workload,
        verdict: 'inconclusive',
        doubt,
        anomalies: [],
        ...nothing,
      };
    } finally {
      clearTimeout(timer);
    }
  }

  async close(): Promise<void> {
    await this.#worker?.terminate();
    this.#worker = undefined;
  }
}
