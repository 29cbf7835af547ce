import { Option, type Command } from 'commander';
import type { ConsumeFlags } from '../consume-topic.ts';
import { readCommand, writeCommand } from '../declare.ts';
import { durationMs, headers, position, separator, wholeNumber } from '../flag-values.ts';
import type { ProduceFlags } from '../produce-lines.ts';
import { outputFormat } from '../record-template.ts';
import type { ReadFlags } from '../topic-reader.ts';
import { withClient } from '../with-client.ts';

const keySeparatorFlag = () =>
  new Option('-K, --key-separator <text>', 'a line is a key, this text and a value; \\t is a tab')
    .argParser(separator)
    .conflicts('format');

export function addProduceCommand(program: Command, summary: string): void {
  writeCommand(program, 'produce <topic> [file]', summary, [
    'keelson produce events events.txt',
    'tail -f app.log | keelson produce logs --partition 0',
    'keelson produce prices prices.txt --key-separator = --transactional-id price-import',
    'keelson consume events --json --exit-at-end | keelson produce copy --format json',
  ])
    .addOption(
      new Option('-f, --format <format>', 'a line is a record’s value, or the record as JSON')
        .choices(['value', 'json'])
        .default('value'),
    )
    .addOption(keySeparatorFlag())
    .addOption(new Option('-k, --key <text>', 'the key of every record that has none of its own'))
    .addOption(
      new Option(
        '-Z, --tombstones',
        'write an empty value as null, which deletes its key from a compacted topic',
      ).conflicts('format'),
    )
    .option('-H, --header <key=value>', 'a header for every record; may be repeated', headers)
    .option('--repartition', 'place records by key, whatever partition their JSON names')
    .option(
      '--transactional-id <transactional-id>',
      'write all of the input in one transaction, or none of it',
    )
    .addOption(
      new Option('--transaction-timeout <duration>', 'how long that may take')
        .argParser(durationMs)
        .default(900_000, '15m'),
    )
    .action(async (topic: string, file: string | undefined, flags: ProduceFlags) => {
      const { produceLines } = await import('../produce-lines.ts');
      await withClient(flags, (client) => produceLines(client, topic, file, flags));
    });
}

export function addConsumeCommand(program: Command, summary: string): void {
  readCommand(program, 'consume <topic>', summary, [
    'keelson consume events --exit-at-end > copy.txt',
    'keelson consume events --from end --json',
    'keelson consume events --partition 2 --from 2027-01-31T09:00:00Z',
    'keelson consume events --group billing',
    "keelson consume events --from -10 --exit-at-end --format '%d %p@%o %k: %v\\n'",
  ])
    .option(
      '-f, --format <format>',
      'value, json, or a template of %k key, %v value, %h headers, %t topic, %p partition, %o offset, %d date and %T time in ms',
      outputFormat,
      'value',
    )
    .addOption(keySeparatorFlag())
    .option('-n, --records <n>', 'stop after this many records', wholeNumber(1))
    .addOption(
      new Option(
        '--until <position>',
        'stop before this offset or time, or at the end if that is sooner',
      )
        .argParser(position)
        .implies({ exitAtEnd: true })
        .conflicts('group'),
    )
    .option('-e, --exit-at-end', 'stop where the topic ended when the command began')
    .addOption(
      new Option(
        '-g, --group <group>',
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
}

export function addDumpCommand(program: Command, summary: string): void {
  readCommand(program, 'dump <topic>', summary, [
    'keelson dump orders --partition 0 --from 120',
    'keelson dump __transaction_state',
    'keelson dump __cluster_metadata --json',
  ]).action(async (topic: string, flags: ReadFlags) => {
    const { dumpTopic } = await import('../dump-topic.ts');
    await withClient(flags, (client) => dumpTopic(client, topic, flags));
  });
}
