import { Option, type Command } from 'commander';
import { addSecurityFlags, profileFlag } from '../connection-flags.ts';
import { command, timeoutFlag } from '../declare.ts';
import { addresses, durationMs, wholeNumber } from '../flag-values.ts';
import { interruption } from '../interruption.ts';
import type { MirrorFlags } from '../run-mirror.ts';

export function addMirrorCommand(program: Command, summary: string): void {
  const mirror = command(program, 'mirror', summary, [
    'keelson mirror --from east:7090 --to west:7090 --topics "orders.*"',
    'keelson mirror --from east:7090 --to west:7090 --topics ".*" --prefix east. --exit-at-end',
    'keelson mirror --from-profile east --to-profile west --topics orders',
  ])
    .option('--from <host:port>', 'the gRPC address of any node of the source', addresses)
    .option('--to <host:port>', 'the same for the target', addresses)
    .requiredOption('--topics <pattern>', 'a regular expression for whole names, such as "a|b.*"')
    .option('--groups <pattern>', 'the groups whose offsets are copied; "" for none', '.*')
    .option('--prefix <text>', 'put this before each name on the target', '')
    .option('-r, --replicas <n>', 'for new topics (default: the target’s)', wholeNumber(1))
    .option(
      '--refresh <duration>',
      'how often to look for new topics and offsets (default: 2s)',
      durationMs,
    )
    .addOption(timeoutFlag())
    .option('-e, --exit-at-end', 'stop once all that was there at the start is copied')
    .addOption(
      new Option(
        '--restore',
        'copy once, even to where the topics came from, and then let the copies take writes',
      ).implies({ exitAtEnd: true }),
    );
  for (const side of ['from-', 'to-']) addSecurityFlags(mirror.addOption(profileFlag(side)), side);
  mirror.action(async (flags: MirrorFlags) => {
    const interrupted = interruption();
    const { runMirror } = await import('../run-mirror.ts');
    await runMirror(flags, interrupted);
  });
}
