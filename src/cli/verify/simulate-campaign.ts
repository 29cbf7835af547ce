import { rm, writeFile } from 'node:fs/promises';
import { availableParallelism } from 'node:os';
import { join } from 'node:path';
import { totalsOf, type Campaign, type SeedSummary } from '../../verify/campaign/campaign.ts';
import { Ledger } from '../../verify/campaign/ledger.ts';
import { optionsOf, replayOf, type Recipe } from '../../verify/campaign/recipe.ts';
import { resultOf, writeSeed } from '../../verify/campaign/seed-folder.ts';
import { SeedThread } from '../../verify/campaign/seed-thread.ts';
import { commandLine, VERDICT_WORDS, type Verdict } from '../../verify/report/run-result.ts';
import { summaryOf } from '../../verify/report/summary.ts';
import { prepare, simulate } from '../../verify/simulate.ts';
import { interruption } from '../interruption.ts';
import { counted, print, remark, table } from '../output.ts';
import { withProgress } from '../progress.ts';
import type { SimFlags } from './sim-flags.ts';
import { labHint, shrinkInto } from './simulate-seed.ts';

/** A bug that every seed meets must not fill the disk. Each seed can still be replayed. */
const MAX_KEPT_FAILURES = 50;
const MAX_LISTED_FAILURES = 10;

const folderOf = (out: string, seed: number) => join(out, `seed-${seed}`);

function describeFailure(summary: SeedSummary, recipe: Recipe, out: string): string {
  const { seed, workload, verdict, anomalies, doubt } = summary;
  const replay = commandLine(replayOf(seed, workload, recipe, folderOf(out, seed)));
  return `${workload}, seed ${seed}: ${VERDICT_WORDS[verdict]}: ${doubt ?? anomalies.join(', ')}\n  ${replay}`;
}

/** Runs each seed of the range that the ledger does not hold as valid. Gives whether it ran them all. */
async function runRange(ledger: Ledger, recipe: Recipe, flags: SimFlags, signal: AbortSignal) {
  const { out, from, seeds, threads = availableParallelism() } = flags;
  const stopsAtAnomaly = flags.failFast === true || recipe.plant !== undefined;
  let [next, done, failures, isStopped] = [from, 0, 0, false];
  const work = async (thread: SeedThread) => {
    while (next < from + seeds && !isStopped) {
      const seed = next++;
      const earlier = ledger.summaries.get(seed);
      if (earlier?.verdict !== 'valid') {
        const folder = folderOf(out, seed);
        if (earlier) await rm(folder, { recursive: true, force: true });
        const job = { seed, folder: failures < MAX_KEPT_FAILURES ? folder : undefined };
        const summary = await thread.run(job, signal);
        if (!summary) return;
        await ledger.add(summary);
        if (summary.verdict !== 'valid') failures++;
        if (summary.verdict !== 'valid' && !stopsAtAnomaly)
          remark(describeFailure(summary, recipe, out));
        isStopped ||= stopsAtAnomaly && summary.verdict === 'invalid';
      }
      done++;
    }
  };
  const pool = Array.from({ length: Math.min(seeds, threads) }, () => new SeedThread(recipe));
  try {
    await withProgress(
      () => `${done} of ${counted(seeds, 'seed')} have run, and ${failures} were not valid.`,
      Promise.all(pool.map(work)),
    );
  } finally {
    await Promise.all(pool.map((thread) => thread.close()));
  }
  return done === seeds;
}

function describeTotals({ seeds, failures, operations, acknowledged, faults }: Campaign): string {
  const valid = `${(seeds - failures.length).toLocaleString('en-US')} of ${counted(seeds, 'seed')} valid`;
  return `${valid}; ${counted(operations, 'operation')}, ${acknowledged.toLocaleString('en-US')} of them acknowledged under ${counted(faults, 'fault')}`;
}

/** The history at the top is that of the first seed to fail, or else of the first of all. */
async function writeReport(campaign: Campaign, ledger: Ledger, recipe: Recipe, flags: SimFlags) {
  // A seed that ended its thread would end this one too.
  const candidates = [
    ...campaign.failures,
    ledger.summaries.get(flags.from),
    ...ledger.summaries.values(),
  ];
  const seed = candidates.find((one) => one && one.operations + one.anomalies.length > 0)?.seed;
  if (seed === undefined) return undefined;
  const simulation = await simulate(seed, optionsOf(recipe));
  const replay = replayOf(seed, simulation.workload, recipe, folderOf(flags.out, seed));
  const own = resultOf(simulation, replay);
  const failing = campaign.failures.slice(0, MAX_KEPT_FAILURES).map((one) => one.seed);
  const { report } = await writeSeed(
    flags.out,
    {
      ...own,
      title: `${counted(campaign.seeds, 'seed')}, shown by ${own.title}`,
      verdict: campaign.verdict,
      doubt: campaign.doubt ?? campaign.failures[0]?.doubt,
      rarePaths: campaign.rarePaths,
      facts: {
        Campaign: describeTotals(campaign),
        ...(failing.length > 0 ? { 'Seeds that are not valid': failing.join(', ') } : {}),
        ...own.facts,
      },
    },
    simulation.events,
  );
  return { simulation, own, report };
}

export async function simulateCampaign(recipe: Recipe, flags: SimFlags): Promise<Verdict> {
  const { out, from } = flags;
  recipe.workload.forEach((_, index) => prepare(from + index, optionsOf(recipe)));
  const ledger = await Ledger.open(out, recipe);
  const signal = interruption();
  const isWhole = await runRange(ledger, recipe, flags, signal);
  const totals = totalsOf([...ledger.summaries.values()], recipe);
  const doubt = 'It was interrupted. The same command goes on from here.';
  const campaign: Campaign =
    isWhole || totals.verdict === 'invalid'
      ? totals
      : { ...totals, verdict: 'inconclusive', doubt };
  await writeFile(join(out, 'totals.json'), `${JSON.stringify(campaign, null, 2)}\n`);

  const shown = await writeReport(campaign, ledger, recipe, flags);
  const failing = shown?.simulation.verdict === 'invalid' ? shown : undefined;
  const shrunk =
    failing && (await shrinkInto(out, failing.simulation, recipe, flags.shrink, signal));
  const paths = campaign.rarePaths.map(({ event, times, seeds }) => [event, times, seeds]);
  const lines = [
    ...(failing
      ? [
          summaryOf(failing.own),
          labHint(failing.simulation.seed, failing.simulation.workload, recipe),
        ]
      : [table(['RARE PATH', 'TIMES', 'SEEDS'], paths)]),
    shrunk?.text,
    ...campaign.failures
      .slice(failing ? 1 : 0, MAX_LISTED_FAILURES)
      .map((one) => describeFailure(one, recipe, out)),
    `Campaign: ${VERDICT_WORDS[campaign.verdict]}. ${describeTotals(campaign)}.`,
    campaign.doubt,
    shown && `Report: ${shown.report}`,
  ];
  const value = { ...campaign, report: shown?.report, shrunk: shrunk?.value };
  print(flags, value, () => lines.filter(Boolean).join('\n'));
  return campaign.verdict;
}
