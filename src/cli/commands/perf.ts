import type { Command } from 'commander';
import { readCommand, writeCommand } from '../declare.ts';
import { bytes, durationMs, wholeNumber } from '../flag-values.ts';
import type { PerfConsumeFlags } from '../perf/measure-consume.ts';
import type { PerfProduceFlags } from '../perf/measure-produce.ts';
import { withClient } from '../with-client.ts';

export function addPerfCommands(program: Command, summary: string): void {
  const perf = program.command('perf').description(summary);

  writeCommand(perf, 'produce <topic>', 'Write random records, and time their acknowledgements.', [
    'keelson perf produce scratch --records 1000000 --record-size 1KiB',
    'keelson perf produce scratch --rate 5000 --duration 30s',
  ])
    .option('-n, --records <n>', 'stop after this many records', wholeNumber(1))
    .option(
      '--duration <duration>',
      'stop after this long (default: 10s, unless --records)',
      durationMs,
    )
    .option('--record-size <size>', 'the size of each value', bytes('0', '64MiB'), 100)
    .option('--rate <n>', 'records a second (default: as fast as possible)', wholeNumber(1))
    .action(async (topic: string, flags: PerfProduceFlags) => {
      const { measureProduce } = await import('../perf/measure-produce.ts');
      await withClient(flags, (client) => measureProduce(client, topic, flags));
    });

  readCommand(
    perf,
    'consume <topic>',
    'Read a backlog, or time new records from their timestamps.',
    ['keelson perf consume scratch', 'keelson perf consume scratch --from end --duration 30s'],
  )
    .option('-n, --records <n>', 'stop after this many records', wholeNumber(1))
    .option(
      '--duration <duration>',
      'stop after this long (default: 10s with --from end)',
      durationMs,
    )
    .action(async (topic: string, flags: PerfConsumeFlags) => {
      const { measureConsume } = await import('../perf/measure-consume.ts');
      await withClient(flags, (client) => measureConsume(client, topic, flags));
    });
}
