/** A seed of `keelson verify sim`, run again before a recorder. */
import { KeelsonError } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import { flagsOf, optionsOf, type Recipe } from '../campaign/recipe.ts';
import { plantedBugNamed, plantedBugs } from '../planted/planted-bugs.ts';
import { commandLine } from '../report/run-result.ts';
import { prepare, simulate } from '../simulate.ts';
import { workloads } from '../workloads/workloads.ts';
import { formatQuery, type Run, type RunQuery } from './run.ts';
import { Recorder } from './trace/recorder.ts';

/** One from the command line, which may have more options than a link can name. */
export interface GivenSeed {
  readonly seed: number;
  readonly recipe: Recipe;
}

/** A simulated minute is about 14,000 steps, and the page holds them all. */
const MAX_MINUTES = 15;

export const seedChoices = { workloads: Object.keys(workloads), bugs: Object.keys(plantedBugs) };

/** Throws if its options are wrong, before anything is served. */
export function checked(given: GivenSeed): GivenSeed {
  const { durationMs = 0, concurrency = 1 } = given.recipe;
  if (durationMs * concurrency > MAX_MINUTES * 60_000) {
    const message = `In the lab, --duration times --concurrency may be ${MAX_MINUTES}m at most. Open the shrunk run.`;
    throw new KeelsonError('INVALID_REQUEST', message);
  }
  prepare(given.seed, optionsOf(given.recipe));
  return given;
}

export const queryOf = ({ seed, recipe }: GivenSeed): RunQuery => ({
  seed: String(seed),
  workload: recipe.workload.join(),
  bug: recipe.plant,
});

export async function runSeed(query: RunQuery, given?: GivenSeed): Promise<Run> {
  const { seed = '', workload, bug } = query;
  if (!/^\d{1,16}$/.test(seed)) {
    throw new KeelsonError('INVALID_REQUEST', `A seed is a whole number, not ${quote(seed)}.`);
  }
  const isGiven = given && formatQuery(queryOf(given)) === formatQuery(query);
  const recipe = isGiven
    ? given.recipe
    : {
        workload: (workload || (bug ? plantedBugNamed(bug).workload : 'log')).split(','),
        plant: bug || undefined,
      };
  const witness = new Recorder();
  const result = await simulate(Number(seed), { ...optionsOf(recipe), witness });
  const flags = commandLine(flagsOf({ ...recipe, workload: [result.workload] }));
  return {
    title: `Seed ${seed}`,
    summary: `${result.acknowledged} operations were acknowledged under ${result.faults} faults. Replay: keelson lab seed ${seed} ${flags}`,
    about: [],
    show: [],
    doubt: result.doubt,
    trace: witness.finish(result.anomalies),
  };
}
