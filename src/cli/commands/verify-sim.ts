import { Option, type Command } from 'commander';
import { command, type OutputFlags } from '../declare.ts';
import { wholeNumber } from '../flag-values.ts';
import { exitByVerdict, runCommand } from '../verify/run-flags.ts';
import type { SimFlags } from '../verify/sim-flags.ts';

const MAX_SEED = 2 ** 48;
const MAX_STRIKE = 100_000;

const strikeNumbers = (text: string): number[] =>
  text === 'none' ? [] : text.split(',').map((item) => wholeNumber(0, MAX_STRIKE)(item.trim()));

/** With `withWorkloadFlags`, all that decides what a seed does. */
export const withSeedFlags = (parent: Command): Command =>
  parent
    .option('--plant <bug>', 'plant a known bug; a campaign stops once it is caught')
    .option('--strikes <numbers>', 'deal only these of a seed’s faults, or none', strikeNumbers)
    .option('--jitter <n>', 'keep a seed’s plan and faults, and vary the rest', wholeNumber(0));

export function addSimCommand(verify: Command): void {
  const sim = runCommand(verify, 'sim', 'Run seeds on a simulated clock, disk and network.', [
    'keelson verify sim --seeds 1000 --out campaign',
    'keelson verify sim --seed 42 --workload register --out one',
    'keelson verify sim --seed 7 --faults partition,power-loss --duration 2m --out long',
    'keelson verify sim --plant ack-before-sync --out planted',
  ]);
  withSeedFlags(sim)
    .addOption(
      new Option('--seed <n>', 'run this seed alone')
        .argParser(wholeNumber(0, MAX_SEED))
        .conflicts(['seeds', 'from', 'threads', 'failFast']),
    )
    .option(
      '--seeds <count>',
      'run this many, but for those that --out holds as valid',
      wholeNumber(1),
      100,
    )
    .option('--from <seed>', 'the first of them', wholeNumber(0, MAX_SEED), 1)
    .option(
      '--threads <n>',
      'how many run at once (default: one for each core)',
      wholeNumber(1, 1024),
    )
    .option('--fail-fast', 'stop at the first anomaly')
    .option('--shrink <runs>', 'how many runs to spend on shrinking a failure', wholeNumber(0), 60)
    .action((flags: SimFlags) =>
      exitByVerdict(flags, async () => {
        const recipe = (await import('../verify/sim-flags.ts')).recipeOf(flags);
        return flags.seed === undefined
          ? (await import('../verify/simulate-campaign.ts')).simulateCampaign(recipe, flags)
          : (await import('../verify/simulate-seed.ts')).simulateSeed(flags.seed, recipe, flags);
      }),
    );

  command(verify, 'list', 'List the simulator’s workloads, faults and planted bugs.', [
    'keelson verify list',
  ]).action(async (flags: OutputFlags) => {
    const { listChoices } = await import('../verify/list-choices.ts');
    listChoices(flags);
  });
}
