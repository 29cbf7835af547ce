import type { Command } from 'commander';
import type { ConsumeFlags } from '../consume-topic.ts';
import { readCommand, withClient, writeCommand, type WriteFlags } from '../declare.ts';

export function addRecordCommands(program: Command): void {
  writeCommand(
    program,
    'produce <topic> [file]',
    'Write a record for each line of a file or of standard input.',
    ['keelson produce events events.txt', 'tail -f app.log | keelson produce logs --partition 0'],
  ).action(async (topic: string, file: string | undefined, flags: WriteFlags) => {
    const { produceLines } = await import('../produce-lines.ts');
    await withClient(flags, (client) => produceLines(client, topic, file, flags));
  });

  readCommand(program, 'consume <topic>', 'Print each record’s value and a newline.', [
    'keelson consume events --exit-at-end > copy.txt',
    'keelson consume events --from end --json',
    'keelson consume events --partition 2 --from 2027-01-31T09:00:00Z',
  ])
    .option('--exit-at-end', 'stop where the topic ended when the command began')
    .action(async (topic: string, flags: ConsumeFlags) => {
      const { consumeTopic } = await import('../consume-topic.ts');
      await withClient(flags, (client) => consumeTopic(client, topic, flags));
    });
}
