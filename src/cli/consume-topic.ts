import type { Client, StoredRecord } from '../client/index.ts';
import { readInGroup } from './group-reader.ts';
import { counted, printed } from './output.ts';
import { withProgress } from './progress.ts';
import { printLines, type LineFlags } from './record-lines.ts';
import { printTemplate, type Template } from './record-template.ts';
import { TopicReader, type ReadFlags } from './topic-reader.ts';

export interface ConsumeFlags extends ReadFlags, Omit<LineFlags, 'format'> {
  readonly format: LineFlags['format'] | Template;
  readonly records?: number;
  readonly exitAtEnd?: boolean;
  readonly group?: string;
}

export async function consumeTopic(
  client: Client,
  topic: string,
  flags: ConsumeFlags,
): Promise<void> {
  const format = flags.json ? 'json' : flags.format;
  const print = (records: readonly StoredRecord[], partition: number) =>
    printed(
      typeof format === 'string'
        ? printLines(records, partition, { ...flags, format })
        : printTemplate(format, records, { topic, partition }),
    );
  const { group, records: limit = Infinity } = flags;
  if (group !== undefined) return readInGroup(client, topic, { ...flags, group, limit }, print);

  let count = 0;
  const reader = new TopicReader(client, topic, flags, async (records, partition) => {
    // Counted before any wait, since partitions are read side by side.
    const wanted = records.slice(0, limit - count);
    count += wanted.length;
    if (count === limit) reader.stop();
    if (!(await print(wanted, partition))) reader.stop();
  });
  if (!flags.exitAtEnd) return reader.follow();
  // Records on a terminal show their own progress.
  if (process.stdout.isTTY) return reader.readToEnd();
  const describe = () => `${count.toLocaleString('en-US')} of ${counted(reader.backlog, 'record')}`;
  return withProgress(describe, reader.readToEnd());
}
