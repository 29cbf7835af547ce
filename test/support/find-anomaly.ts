import { simulate } from '../../src/verify/index.ts';

/** Rejects unless one of the first seeds shows this anomaly. */
export async function findAnomaly(wanted, options, seeds = 30) {
  for (let seed = 1; seed <= seeds; seed++) {
    const found = (await simulate(seed, options)).anomalies.find(({ kind }) => kind === wanted);
    if (found) return found;
  }
  throw new Error(`None of ${seeds} seeds showed ${wanted}.`);
}
