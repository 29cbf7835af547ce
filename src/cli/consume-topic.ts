import type { Client, StoredRecord } from '../client/index.ts';
import { readInGroup } from './group-reader.ts';
import { counted, printed } from './output.ts';
import { withProgress } from './progress.ts';
import { printLines, type LineFlags } from './record-lines.ts';
import { TopicReader, type ReadFlags } from './topic-reader.ts';

export interface ConsumeFlags extends ReadFlags, LineFlags {
  readonly exitAtEnd?: boolean;
  readonly group?: string;
}

export async function consumeTopic(
  client: Client,
  topic: string,
  flags: ConsumeFlags,
): Promise<void> {
  const lineFlags: LineFlags = flags.json ? { format: 'json' } : flags;
  const print = (records: readonly StoredRecord[], partition: number) =>
    printed(printLines(records, partition, lineFlags));
  const { group } = flags;
  if (group !== undefined) return readInGroup(client, topic, { ...flags, group }, print);

  let count = 0;
  const reader = new TopicReader(client, topic, flags, async (records, partition) => {
    if (!(await print(records, partition))) reader.stop();
    count += records.length;
  });
  if (!flags.exitAtEnd) return reader.follow();
  // Records on a terminal show their own progress.
  if (process.stdout.isTTY) return reader.readToEnd();
  const describe = () => `${count.toLocaleString('en-US')} of ${counted(reader.backlog, 'record')}`;
  return withProgress(describe, reader.readToEnd());
}
