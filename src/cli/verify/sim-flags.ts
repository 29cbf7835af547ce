import type { Recipe } from '../../verify/campaign/recipe.ts';
import { KeelsonError } from '../../model/errors.ts';
import { plantedBugNamed } from '../../verify/planted/planted-bugs.ts';
import { workloadsNamed } from '../../verify/workloads/workloads.ts';
import type { RunFlags } from './run-flags.ts';

export interface SimFlags extends RunFlags {
  readonly seed?: number;
  readonly seeds: number;
  readonly from: number;
  readonly threads?: number;
  readonly failFast?: boolean;
  readonly plant?: string;
  readonly shrink: number;
  readonly strikes?: number[];
  readonly jitter?: number;
}

/** A run keeps its history, its logs and every node's disk in memory. */
const MAX_DURATION_MS = 3_600_000;

export function recipeOf(flags: Omit<SimFlags, 'out' | 'seeds' | 'from' | 'shrink'>): Recipe {
  const { faults, duration: durationMs, concurrency, plant, strikes, jitter } = flags;
  if ((durationMs ?? 0) * concurrency > MAX_DURATION_MS) {
    const message =
      'A seed’s --duration times its --concurrency may be 1h at most. Run more seeds.';
    throw new KeelsonError('INVALID_REQUEST', message);
  }
  const usual = plant === undefined ? 'all' : plantedBugNamed(plant).workload;
  return {
    workload: workloadsNamed(flags.workload ?? [usual]).map(({ name }) => name),
    faults: faults?.filter((name) => name !== 'none'),
    durationMs,
    concurrency,
    settings: flags.set,
    plant,
    strikes,
    jitter,
  };
}
