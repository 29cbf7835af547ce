/** The program of a `SeedThread`. */
import { parentPort, workerData } from 'node:worker_threads';
import { simulate } from '../simulate.ts';
import { summarize } from './campaign.ts';
import { optionsOf, replayOf, type Recipe } from './recipe.ts';
import { resultOf, writeSeed } from './seed-folder.ts';
import type { SeedJob } from './seed-thread.ts';

const recipe = workerData as Recipe;
const options = optionsOf(recipe);
// Most buffers are small and short-lived, and each new pool costs a call into the runtime.
Buffer.poolSize = 128 * 1024;

async function run({ seed, folder }: SeedJob): Promise<void> {
  const simulation = await simulate(seed, options);
  if (folder !== undefined && simulation.verdict !== 'valid') {
    const replay = replayOf(seed, simulation.workload, recipe, folder);
    await writeSeed(folder, resultOf(simulation, replay), simulation.events);
  }
  parentPort?.postMessage(summarize(simulation));
}

parentPort?.on('message', (job: SeedJob) => void run(job));
