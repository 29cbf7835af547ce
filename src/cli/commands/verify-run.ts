import { InvalidArgumentError, Option, type Command } from 'commander';
import { addSecurityFlags, bootstrapFlag, profileFlag } from '../connection-flags.ts';
import { acks, addresses, durationMs, keyValues, wholeNumber } from '../flag-values.ts';
import type { RealFlags } from '../verify/run-real.ts';
import { exitByVerdict, runCommand } from '../verify/run-flags.ts';

const AIMS = ['random', 'leader', 'controller', 'coordinator'] satisfies RealFlags['aim'];

function aims(text: string): string[] {
  const names = text.split(',').map((name) => name.trim());
  if (names.every((name) => AIMS.some((aim) => aim === name))) return names;
  throw new InvalidArgumentError(`It must be some of ${AIMS.join(', ')}.`);
}

export function addVerifyRunCommand(verify: Command): void {
  const elsewhere = (option: Option) => option.conflicts(['nodes', 'set']);
  const run = runCommand(
    verify,
    'run',
    'Run a workload on real nodes under faults, and check it.',
    [
      'keelson verify run --out ./run',
      'keelson verify run --out ./run --workload bank --faults kill,partition --duration 5m --nodes 5',
      'keelson verify run --out ./run --bootstrap 127.0.0.1:7090',
      'keelson verify run --out ./run --kafka 127.0.0.1:9092 \\',
      `  --strike 'pause=docker pause kafka-$NODE_ID' --mend 'pause=docker unpause kafka-$NODE_ID'`,
    ],
  )
    .option(
      '--rate <n>',
      'operations a second that each client begins, at most (default: 10)',
      wholeNumber(1, 100_000),
    )
    .option('--nodes <n>', 'how many local nodes to start (default: 3)', wholeNumber(1))
    .option(
      '--seed <n>',
      'decides the topics, the settings and the order of the faults',
      wholeNumber(0),
    )
    .option('--aim <roles>', `whom faults strike: some of ${AIMS.join(', ')} (default: all)`, aims)
    .option('--fault-time <duration>', 'the longest that a fault lasts (default: 6s)', durationMs)
    .option(
      '--strike <name=command>',
      'a fault of your own, as a shell command; may be repeated',
      keyValues,
    )
    .option('--mend <name=command>', 'the command that ends that fault', keyValues)
    .addOption(elsewhere(bootstrapFlag('drive this Keelson cluster, and start no nodes')))
    .addOption(elsewhere(profileFlag()))
    .addOption(
      elsewhere(new Option('--kafka <host:port>', 'drive this cluster by Kafka’s protocol'))
        .argParser(addresses)
        .conflicts('bootstrap'),
    )
    .option('--acks <all|1>', 'with --kafka: what a send waits for (default: all)', acks)
    .addOption(
      new Option('--sasl <mechanism>', 'with --kafka and --user (default: scram-sha-256)').choices([
        'plain',
        'scram-sha-256',
        'scram-sha-512',
      ]),
    );
  addSecurityFlags(run).action((flags: RealFlags) =>
    exitByVerdict(flags, async () => (await import('../verify/run-real.ts')).runReal(flags)),
  );
}
