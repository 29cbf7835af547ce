import type { Command } from 'commander';
import { addCheckCommand } from './verify-check.ts';
import { addVerifyRunCommand } from './verify-run.ts';
import { addSimCommand } from './verify-sim.ts';

export function addVerifyCommands(program: Command, summary: string): void {
  const verify = program
    .command('verify')
    .description(summary)
    .addHelpText('after', '\nExit codes: 0 valid, 1 an anomaly, 2 could not tell.');

  addSimCommand(verify);
  addVerifyRunCommand(verify);
  addCheckCommand(verify);
}
