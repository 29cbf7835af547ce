import { isUtf8 } from 'node:buffer';
import type { Client } from '../client/index.ts';
import type { StoredRecord } from '../model/records.ts';
import { counted } from './output.ts';
import { withProgress } from './progress.ts';
import { TopicReader, type ReadFlags } from './topic-reader.ts';

export interface ConsumeFlags extends ReadFlags {
  readonly exitAtEnd?: boolean;
}

export async function consumeTopic(
  client: Client,
  topic: string,
  flags: ConsumeFlags,
): Promise<void> {
  let count = 0;
  const reader = new TopicReader(client, topic, flags, async (records, partition) => {
    const output = flags.json ? jsonLines(records, partition) : valueLines(records);
    const refused = await new Promise((resolve) => process.stdout.write(output, resolve));
    if (refused) reader.stop();
    count += records.length;
  });
  if (!flags.exitAtEnd) return reader.follow();
  // Records on a terminal show their own progress.
  if (process.stdout.isTTY) return reader.readToEnd();
  const describe = () => `${count.toLocaleString('en-US')} of ${counted(reader.backlog, 'record')}`;
  return withProgress(describe, reader.readToEnd());
}

function valueLines(records: readonly StoredRecord[]): Buffer {
  const bytes = records.reduce((sum, { value }) => sum + (value?.length ?? 0) + 1, 0);
  const lines = Buffer.alloc(bytes, '\n');
  let at = 0;
  for (const { value } of records) {
    if (value) lines.set(value, at);
    at += (value?.length ?? 0) + 1;
  }
  return lines;
}

function jsonLines(records: readonly StoredRecord[], partition: number): string {
  const lines = records.map(({ offset, timestampMs, key, value, headers }) => ({
    partition,
    offset,
    timestampMs,
    key: jsonBytes(key),
    value: jsonBytes(value),
    headers: headers.map((header) => ({ key: header.key, value: jsonBytes(header.value) })),
  }));
  return lines.map((line) => `${JSON.stringify(line)}\n`).join('');
}

function jsonBytes(bytes: Uint8Array | null): string | { base64: string } | null {
  if (bytes === null) return null;
  const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
  return isUtf8(buffer) ? buffer.toString() : { base64: buffer.toString('base64') };
}
