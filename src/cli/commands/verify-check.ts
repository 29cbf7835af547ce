import type { Command } from 'commander';
import { command } from '../declare.ts';
import { bytes, durationMs } from '../flag-values.ts';
import type { CheckFlags } from '../verify/check-history-file.ts';
import { exitByVerdict } from '../verify/run-flags.ts';

export function addCheckCommand(verify: Command): void {
  command(
    verify,
    'check <file>',
    'Check a history: our JSON lines or Jepsen’s EDN. "-" is standard input.',
    [
      'keelson verify check history.edn --model register',
      'keelson verify check run/history.jsonl --export history.edn',
      'keelson verify check history.edn --model ./counter.js --out report',
    ],
  )
    .option(
      '--model <model>',
      'register, log, queue, groups, transactions, bank or metadata; or a module that exports a model (default: what the file holds)',
    )
    .option('--keys', 'a Jepsen history’s values are [key value] (default: seen, for a register)')
    .option('--no-keys', 'they are not')
    .option('--initial <json>', 'what a register holds at first (default: null, or nil)')
    .option('--time-limit <duration>', 'when searches give up (default: 60s)', durationMs)
    .option(
      '--memory-limit <size>',
      'what one search may take (default: 1GiB)',
      bytes('1MiB', '2GiB'),
    )
    .option('--out <dir>', 'write history.jsonl and report.html there')
    .option(
      '--export <file>',
      'write the history there: as EDN if it ends in .edn, or as JSON lines',
    )
    .action((file: string, flags: CheckFlags) =>
      exitByVerdict(flags, async () => {
        const { checkHistoryFile } = await import('../verify/check-history-file.ts');
        return checkHistoryFile(file, flags);
      }),
    );
}
