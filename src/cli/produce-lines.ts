import { open } from 'node:fs/promises';
import { addAbortSignal, type Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Client, Producer, RecordHeader, Transaction } from '../client/index.ts';
import { KeelsonError } from '../model/errors.ts';
import type { WriteFlags } from './declare.ts';
import { interruption } from './interruption.ts';
import { LineLedger } from './line-ledger.ts';
import { LineSplitter } from './line-splitter.ts';
import { counted, megabytes, remark } from './output.ts';
import { withProgress } from './progress.ts';
import { lineParser, type LineFlags } from './record-lines.ts';
import { openProducer } from './topic-writer.ts';

export interface ProduceFlags extends WriteFlags, LineFlags {
  readonly header?: RecordHeader[];
  readonly key?: string;
  readonly tombstones?: boolean;
  readonly repartition?: boolean;
  readonly transactionalId?: string;
  readonly transactionTimeout: number;
}

const CHUNK_BYTES = 256 * 1024;
const CARRIAGE_RETURN = 0x0d;

/** JSON spells a byte in up to six. */
const JSON_GROWTH = 6;

/** How long an interrupted run waits to learn the outcome of what it has sent. */
const SETTLE_MS = 2000;

/**
 * Ctrl-C also ends the command that feeds this one, and the end of input may be heard first:
 * the signal goes to each process in turn, and to any of this one's threads.
 */
const SIGNAL_LAG_MS = 200;

export async function produceLines(
  client: Client,
  topic: string,
  file: string | undefined,
  flags: ProduceFlags,
): Promise<void> {
  const input = await openInput(file);
  const ledger = new LineLedger();
  const halt = new AbortController();
  const { transactionalId } = flags;
  const { producer, maxValueBytes } = await openProducer(client, topic, flags, {
    transactionalId,
    transactionTimeoutMs: flags.transactionTimeout,
    onOutcome({ recordNumbers, error }) {
      ledger.settle(recordNumbers, error?.outcome ?? 'acknowledged');
      if (error) halt.abort(error);
    },
  }).catch((error: unknown) => {
    input.destroy();
    throw error;
  });
  interruption().addEventListener('abort', () => {
    halt.abort(new KeelsonError('CANCELLED', 'Interrupted.'));
    setTimeout(() => void client.close(), SETTLE_MS).unref();
  });

  const maxLineBytes = maxValueBytes * (flags.format === 'json' ? JSON_GROWTH : 1);
  const copy = (to: Producer | Transaction) =>
    copyLines(addAbortSignal(halt.signal, input), to, {
      flags,
      ledger,
      maxLineBytes,
      signal: halt.signal,
    });
  const copyWhole = async (transaction: Transaction) => {
    await copy(transaction);
    await sleep(SIGNAL_LAG_MS);
  };
  const transact = () =>
    producer.transaction(copyWhole, { signal: halt.signal }).then(
      () => ledger.settleAll('acknowledged'),
      (error: unknown) => {
        ledger.settleAll(error instanceof KeelsonError ? error.outcome : 'failed');
        throw error;
      },
    );
  const describe = () =>
    transactionalId === undefined
      ? `${megabytes(ledger.bytesRead)} read, ${counted(ledger.acknowledgedCount, 'line')} acknowledged`
      : `${megabytes(ledger.bytesRead)} read, not yet committed`;
  // Outside a transaction, the lines before a bad one still go out. The first thing to go wrong is the cause.
  const fail = (error: unknown) => halt.abort(error);
  const work = (transactionalId === undefined ? copy(producer) : transact())
    .catch(fail)
    .then(() => producer.close())
    .catch(fail);
  // Progress would overwrite what is being typed.
  await ('isTTY' in input ? work : withProgress(describe, work));

  ledger.report(topic, flags);
  if (ledger.isComplete) return;
  const cause: unknown = halt.signal.reason;
  // Whatever stopped it first, a script must not take lines in doubt for lines that failed.
  const isInDoubt = cause instanceof KeelsonError && ledger.describe().unknown.length > 0;
  throw isInDoubt ? new KeelsonError(cause.code, cause.message, 'unknown') : cause;
}

interface Copying {
  readonly flags: ProduceFlags;
  readonly ledger: LineLedger;
  readonly maxLineBytes: number;
  readonly signal: AbortSignal;
}

async function copyLines(
  input: Readable,
  to: Producer | Transaction,
  { flags, ledger, maxLineBytes, signal }: Copying,
): Promise<void> {
  const parse = lineParser(flags);
  const usualKey = flags.key === undefined ? null : Buffer.from(flags.key);
  const splitter = new LineSplitter(maxLineBytes);

  /** Says whether there is room for more. */
  function write(line: Buffer): boolean {
    ledger.linesRead++;
    ledger.bytesRead += line.length + 1;
    if (ledger.linesRead === 1 && flags.format === 'value' && !flags.json) warnOfHiddenBytes(line);
    try {
      const record = parse(line);
      if (!record) {
        ledger.skipLine();
        return true;
      }
      const { timestampMs } = record;
      const key = record.key ?? usualKey;
      const value = flags.tombstones && record.value?.length === 0 ? null : record.value;
      const headers = flags.header ? [...(record.headers ?? []), ...flags.header] : record.headers;
      const partition = flags.partition ?? (flags.repartition ? undefined : record.partition);
      const hasRoom = to.write({ key, value, headers, timestampMs, partition });
      ledger.recordCount++;
      return hasRoom;
    } catch (error) {
      ledger.refuseLine();
      if (!(error instanceof KeelsonError)) throw error;
      const advice =
        error.code === 'UNKNOWN_PARTITION' ? ' To place records by key, add --repartition.' : '';
      throw new KeelsonError(error.code, `Line ${ledger.linesRead}: ${error.message}${advice}`);
    }
  }

  async function writeAll(lines: readonly Buffer[]): Promise<void> {
    for (const line of lines) {
      signal.throwIfAborted();
      if (!write(line)) await to.ready();
    }
  }

  for await (const chunk of input) {
    await writeAll(splitter.split(chunk as Buffer));
    if (splitter.overflowed) {
      ledger.linesRead++;
      ledger.refuseLine();
      throw new KeelsonError(
        'RECORD_TOO_LARGE',
        `Line ${ledger.linesRead} is longer than the ${maxLineBytes} bytes that the topic's max.message.bytes allows.`,
      );
    }
  }
  await writeAll(splitter.end());
  ledger.inputEnded = true;
}

/** A value is bytes, so nothing is taken off it. But whoever saved the file cannot see these. */
function warnOfHiddenBytes(line: Buffer): void {
  const found = [
    /^(efbbbf|fffe|feff)/.test(line.toString('hex', 0, 3)) && 'starts with a byte-order mark',
    line.at(-1) === CARRIAGE_RETURN && 'ends with a carriage return',
  ].filter(Boolean);
  if (found.length === 0) return;
  remark(
    `warning: Line 1 ${found.join(' and ')}. Records keep such bytes: dos2unix removes them from a file.`,
  );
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
