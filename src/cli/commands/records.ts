import { Option, type Command } from 'commander';
import type { ConsumeFlags } from '../consume-topic.ts';
import { readCommand, withClient, writeCommand } from '../declare.ts';
import { durationMs, headers, separator } from '../flag-values.ts';
import type { ProduceFlags } from '../produce-lines.ts';
import type { ReadFlags } from '../topic-reader.ts';

const withLineFlags = (command: Command): Command =>
  command
    .addOption(
      new Option('--format <format>', 'a line is a record’s value, or the record as JSON')
        .choices(['value', 'json'])
        .default('value'),
    )
    .addOption(
      new Option('--key-separator <text>', 'a line is a key, this text and a value; \\t is a tab')
        .argParser(separator)
        .conflicts('format'),
    );

export function addRecordCommands(program: Command): void {
  withLineFlags(
    writeCommand(
      program,
      'produce <topic> [file]',
      'Write a record for each line of a file or of standard input.',
      [
        'keelson produce events events.txt',
        'tail -f app.log | keelson produce logs --partition 0',
        'keelson produce prices prices.txt --key-separator = --transactional-id price-import',
        'keelson consume events --json --exit-at-end | keelson produce copy --format json',
      ],
    ),
  )
    .option('--header <key=value>', 'a header for every record; may be repeated', headers)
    .option('--repartition', 'place records by key, whatever partition their JSON names')
    .option('--transactional-id <id>', 'write all of the input in one transaction, or none of it')
    .addOption(
      new Option('--transaction-timeout <duration>', 'how long that may take')
        .argParser(durationMs)
        .default(900_000, '15m'),
    )
    .action(async (topic: string, file: string | undefined, flags: ProduceFlags) => {
      const { produceLines } = await import('../produce-lines.ts');
      await withClient(flags, (client) => produceLines(client, topic, file, flags));
    });

  withLineFlags(
    readCommand(program, 'consume <topic>', 'Print each record’s value and a newline.', [
      'keelson consume events --exit-at-end > copy.txt',
      'keelson consume events --from end --json',
      'keelson consume events --partition 2 --from 2027-01-31T09:00:00Z',
      'keelson consume events --group billing',
    ]),
  )
    .option('--exit-at-end', 'stop where the topic ended when the command began')
    .addOption(
      new Option(
        '--group <name>',
        'read as a member of this group, and commit what is printed',
      ).conflicts('partition'),
    )
    .addOption(
      new Option('--isolation <level>', 'whether to skip aborted and open transactions')
        .choices(['read_committed', 'read_uncommitted'])
        .default('read_committed'),
    )
    .action(async (topic: string, flags: ConsumeFlags) => {
      const { consumeTopic } = await import('../consume-topic.ts');
      await withClient(flags, (client) => consumeTopic(client, topic, flags));
    });

  readCommand(program, 'dump <topic>', 'Show a topic’s batches as they are stored, markers too.', [
    'keelson dump orders --partition 0 --from 120',
    'keelson dump __transaction_state',
    'keelson dump __cluster_metadata --json',
  ]).action(async (topic: string, flags: ReadFlags) => {
    const { dumpTopic } = await import('../dump-topic.ts');
    await withClient(flags, (client) => dumpTopic(client, topic, flags));
  });
}
