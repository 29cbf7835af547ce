/** What the commands under `verify` have in common. */
import type { Command } from 'commander';
import type { SettingTexts } from '../../model/settings.ts';
import { EXIT_CODES } from '../../verify/report/run-result.ts';
import { command, type OutputFlags } from '../declare.ts';
import { reportFailure } from '../failure.ts';
import { durationMs, settings, wholeNumber } from '../flag-values.ts';

export interface RunFlags extends OutputFlags {
  readonly out: string;
  /** Not yet checked against the workloads and faults that exist. */
  readonly workload?: string[];
  readonly faults?: string[];
  readonly duration?: number;
  readonly concurrency: number;
  readonly set?: SettingTexts;
}

const names = (text: string): string[] => text.split(',').map((name) => name.trim());

export function runCommand(...declaration: Parameters<typeof command>): Command {
  const out = ['--out <dir>', 'the folder for the history, the report and the logs'] as const;
  return withWorkloadFlags(command(...declaration).requiredOption(...out));
}

export function withWorkloadFlags(parent: Command): Command {
  return parent
    .option(
      '--workload <names>',
      'what the clients do: one name, several with commas, or all',
      names,
    )
    .option('--faults <names>', 'only these kinds of fault, with commas, or none', names)
    .option('--duration <duration>', 'how long clients work under faults', durationMs)
    .option('--concurrency <n>', 'how many clients play each role', wholeNumber(1, 64), 1)
    .option('--set <key=value>', 'a setting of every node; may be repeated', settings);
}

/** Exits by the verdict. A command that fails could not tell, and so must not exit with 1. */
export async function exitByVerdict(
  flags: OutputFlags,
  work: () => Promise<keyof typeof EXIT_CODES>,
): Promise<void> {
  try {
    process.exitCode = EXIT_CODES[await work()];
  } catch (error) {
    reportFailure(error, flags.json === true);
    process.exitCode = EXIT_CODES.inconclusive;
  }
}
