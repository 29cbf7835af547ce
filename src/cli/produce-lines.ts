import { open } from 'node:fs/promises';
import { addAbortSignal, type Readable } from 'node:stream';
import type { Client } from '../client/index.ts';
import { KeelsonError } from '../model/errors.ts';
import type { WriteFlags } from './declare.ts';
import { interruption } from './interruption.ts';
import { LineRanges } from './line-ranges.ts';
import { LineSplitter } from './line-splitter.ts';
import { counted, megabytes, print, remark } from './output.ts';
import { withProgress } from './progress.ts';
import { openProducer } from './topic-writer.ts';

const CHUNK_BYTES = 256 * 1024;

/** How long an interrupted run waits to learn the outcome of what it has sent. */
const SETTLE_MS = 2000;

/** What became of each line that was read. Lines count from 1. */
class Ledger {
  readonly acknowledged = new LineRanges();
  readonly failed = new LineRanges();
  readonly unknown = new LineRanges();
  linesRead = 0;
  bytesRead = 0;
  inputEnded = false;
}

export async function produceLines(
  client: Client,
  topic: string,
  file: string | undefined,
  flags: WriteFlags,
): Promise<void> {
  const input = await openInput(file);
  const ledger = new Ledger();
  const halt = new AbortController();
  const { producer, maxValueBytes } = await openProducer(client, topic, flags, (batch) => {
    const lines = ledger[batch.error?.outcome ?? 'acknowledged'];
    for (const recordNumber of batch.recordNumbers) lines.add(recordNumber + 1);
    if (batch.error) halt.abort(batch.error);
  }).catch((error: unknown) => {
    input.destroy();
    throw error;
  });
  interruption().addEventListener('abort', () => {
    halt.abort(new KeelsonError('UNAVAILABLE', 'Interrupted.'));
    setTimeout(() => void client.close(), SETTLE_MS).unref();
  });

  async function write(lines: readonly Buffer[]): Promise<void> {
    for (const value of lines) {
      halt.signal.throwIfAborted();
      ledger.linesRead++;
      ledger.bytesRead += value.length + 1;
      if (!producer.write({ value, partition: flags.partition })) await producer.ready();
    }
  }

  async function writeInput(): Promise<void> {
    const splitter = new LineSplitter(maxValueBytes);
    for await (const chunk of addAbortSignal(halt.signal, input)) {
      await write(splitter.split(chunk as Buffer));
      if (splitter.overflowed) {
        ledger.failed.add(++ledger.linesRead);
        throw new KeelsonError(
          'RECORD_TOO_LARGE',
          `Line ${ledger.linesRead} is longer than the ${maxValueBytes} bytes that the topic's max.message.bytes allows.`,
        );
      }
    }
    await write(splitter.end());
    ledger.inputEnded = true;
  }

  const describe = () =>
    `${megabytes(ledger.bytesRead)} read, ${counted(ledger.acknowledged.count, 'line')} acknowledged`;
  // The lines before a bad one still go out, and the first thing to go wrong is the cause.
  const fail = (error: unknown) => halt.abort(error);
  const work = writeInput()
    .catch(fail)
    .then(() => producer.close())
    .catch(fail);
  // Progress would overwrite what is being typed.
  await ('isTTY' in input ? work : withProgress(describe, work));

  const complete = ledger.inputEnded && ledger.acknowledged.count === ledger.linesRead;
  report(topic, ledger, complete, flags);
  if (!complete) throw halt.signal.reason;
}

async function openInput(file: string | undefined): Promise<Readable> {
  if (file === undefined || file === '-') return process.stdin;
  const handle = await open(file);
  if ((await handle.stat()).isDirectory()) {
    await handle.close();
    throw new KeelsonError('INVALID_REQUEST', `${file} is a folder, not a file.`);
  }
  return handle.createReadStream({ highWaterMark: CHUNK_BYTES });
}

function report(topic: string, ledger: Ledger, complete: boolean, flags: WriteFlags): void {
  const { acknowledged, failed, unknown } = ledger;
  const unsentFrom = ledger.inputEnded ? null : ledger.linesRead + 1;
  if (flags.json) {
    const lines = {
      acknowledged: acknowledged.ranges,
      failed: failed.ranges,
      unknown: unknown.ranges,
    };
    return print(flags, { topic, records: acknowledged.count, ...lines, unsentFrom }, String);
  }
  if (complete) return remark(`Wrote ${counted(acknowledged.count, 'record')} to ${topic}.`);
  remark(`Lines acknowledged: ${acknowledged.toString()}`);
  remark(`Lines that surely failed: ${failed.toString()}`);
  remark(`Lines that may or may not be written: ${unknown.toString()}`);
  if (unsentFrom) remark(`Lines not sent: any from ${unsentFrom} on`);
}
