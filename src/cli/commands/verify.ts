import type { Command } from 'commander';
import { EXIT_CODES } from '../../verify/report/run-result.ts';
import { addCheckCommand } from './verify-check.ts';
import { addVerifyRunCommand } from './verify-run.ts';
import { addSimCommand } from './verify-sim.ts';

export function addVerifyCommands(program: Command): void {
  const verify = program
    .command('verify')
    .description('Test a cluster under faults, and check what its clients saw.')
    .addHelpText('after', '\nExit codes: 0 valid, 1 an anomaly, 2 could not tell.');
  // A mistake in the flags is no anomaly. The commands below inherit this.
  verify.exitOverride(({ exitCode }) => process.exit(exitCode && EXIT_CODES.inconclusive));

  addSimCommand(verify);
  addVerifyRunCommand(verify);
  addCheckCommand(verify);
}
