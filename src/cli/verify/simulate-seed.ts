import { join } from 'node:path';
import { summarize } from '../../verify/campaign/campaign.ts';
import { flagsOf, optionsOf, replayOf, type Recipe } from '../../verify/campaign/recipe.ts';
import { resultOf, writeSeed } from '../../verify/campaign/seed-folder.ts';
import { commandLine, type Verdict } from '../../verify/report/run-result.ts';
import { summaryOf } from '../../verify/report/summary.ts';
import { shrink } from '../../verify/shrink.ts';
import { simulate, type Simulation } from '../../verify/simulate.ts';
import { counted, print, remark, table } from '../output.ts';
import { withProgress } from '../progress.ts';
import type { SimFlags } from './sim-flags.ts';

const seconds = (ms: number | undefined) => (ms === undefined ? null : (ms / 1000).toFixed(3));

/** Writes a shorter run of a failing seed to `DIR/shrunk`, and describes it. */
export async function shrinkInto(
  out: string,
  failing: Simulation,
  recipe: Recipe,
  maxRuns: number,
  signal?: AbortSignal,
) {
  if (failing.verdict !== 'invalid' || maxRuns === 0 || recipe.strikes || signal?.aborted)
    return undefined;
  const { seed, workload } = failing;
  remark(`Shrinking seed ${seed}, in up to ${counted(maxRuns, 'run')}.`);
  const { strikes, jitter, simulation } = await withProgress(
    () => 'Shrinking…',
    shrink(failing, optionsOf(recipe), { maxRuns, signal }),
  );
  if (simulation === failing) return undefined;
  const folder = join(out, 'shrunk');
  const replay = replayOf(seed, workload, { ...recipe, strikes, jitter }, folder);
  const result = resultOf(simulation, replay);
  const { report } = await writeSeed(folder, result, simulation.events);
  const schedule = simulation.strikes.filter(({ hit }) => hit);
  const rows = schedule.map(({ number, name, target = null, startMs, endMs }) => [
    number,
    name,
    target,
    seconds(startMs),
    seconds(endMs),
  ]);
  const text = [
    `With ${schedule.length} of its ${counted(failing.faults, 'fault')}, it shows ${summarize(simulation).anomalies.join(', ')}.`,
    ...(rows.length > 0
      ? [table(['STRIKE', 'FAULT', 'AIMED AT', 'FROM (S)', 'TO (S)'], rows)]
      : []),
    `Replay: ${commandLine(replay)}`,
    labHint(seed, workload, { ...recipe, strikes, jitter }),
    `Report: ${report}`,
  ];
  return { value: { schedule, replay: commandLine(replay), report }, text: text.join('\n') };
}

export const labHint = (seed: number, workload: string, recipe: Recipe): string =>
  `Watch: keelson lab seed ${seed} ${commandLine(flagsOf({ ...recipe, workload: [workload] }))}`;

export async function simulateSeed(
  seed: number,
  recipe: Recipe,
  flags: SimFlags,
): Promise<Verdict> {
  const { out } = flags;
  const simulation = await simulate(seed, optionsOf(recipe));
  const { workload, verdict, acknowledged, faults, simulatedMs } = simulation;
  const result = resultOf(simulation, replayOf(seed, workload, recipe, out));
  const paths = await writeSeed(out, result, simulation.events);
  const lines = [
    summaryOf(result),
    ...(verdict === 'invalid' ? [labHint(seed, workload, recipe)] : []),
    `${counted(acknowledged, 'operation')} acknowledged under ${counted(faults, 'fault')}, in ${Math.round(simulatedMs / 1000)} simulated seconds.`,
    `Report: ${paths.report}`,
  ];
  // Shrinking takes a while, and need not be waited for.
  if (!flags.json) print(flags, undefined, () => lines.join('\n'));
  const shrunk = await shrinkInto(out, simulation, recipe, flags.shrink);
  const value = { ...summarize(simulation), ...paths, replay: commandLine(result.replay) };
  if (flags.json || shrunk) print(flags, { ...value, shrunk: shrunk?.value }, () => shrunk!.text);
  return verdict;
}
