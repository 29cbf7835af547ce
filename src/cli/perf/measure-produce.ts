import { randomBytes } from 'node:crypto';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { BatchOutcome, Client } from '../../client/index.ts';
import { KeelsonError } from '../../model/errors.ts';
import type { WriteFlags } from '../declare.ts';
import { interruption } from '../interruption.ts';
import { withProgress } from '../progress.ts';
import { openProducer } from '../topic-writer.ts';
import { DEFAULT_DURATION_MS, Meter } from './meter.ts';

/** Values are cut from random bytes that no batch holds twice, or compression would flatter them. */
const POOL_BYTES = 4 * 1024 * 1024;

/** How much is written before replies get a turn. */
const TURN_BYTES = 256 * 1024;
const MAX_TURN_RECORDS = 2048;

export interface PerfProduceFlags extends WriteFlags {
  readonly records?: number;
  readonly duration?: number;
  readonly recordSize: number;
  readonly rate?: number;
}

export async function measureProduce(
  client: Client,
  topic: string,
  flags: PerfProduceFlags,
): Promise<void> {
  const { recordSize, rate, partition, records = Infinity } = flags;
  const durationMs = flags.duration ?? (flags.records ? Infinity : DEFAULT_DURATION_MS);
  const sentAtMs = new Map<number, number>();
  const onOutcome = (batch: BatchOutcome) => {
    const nowMs = performance.now();
    for (const recordNumber of batch.error ? [] : batch.recordNumbers) {
      meter.count(recordSize);
      meter.time(nowMs - sentAtMs.get(recordNumber)!);
      sentAtMs.delete(recordNumber);
    }
  };
  const { producer, maxValueBytes } = await openProducer(client, topic, flags, { onOutcome });
  if (recordSize > maxValueBytes) {
    throw new KeelsonError(
      'RECORD_TOO_LARGE',
      `--record-size is past the ${maxValueBytes} bytes that the topic's max.message.bytes allows.`,
    );
  }
  const pool = randomBytes(POOL_BYTES + recordSize);
  const turnRecords = Math.min(MAX_TURN_RECORDS, Math.ceil(TURN_BYTES / recordSize));
  const interrupted = interruption();
  const meter = new Meter();
  const endMs = meter.startMs + durationMs;

  async function send(): Promise<void> {
    let nowMs = meter.startMs;
    for (let sent = 0; sent < records && !producer.failure && !interrupted.aborted; sent++) {
      if (sent % turnRecords === 0) nowMs = await timeAfter(nextTurn());
      // At a fixed rate a record's clock starts when it is due, so a stall counts against every
      // record that it holds up, and not only against the one in flight.
      const dueMs = rate ? meter.startMs + (sent * 1000) / rate : nowMs;
      if (Math.max(dueMs, nowMs) >= endMs) break;
      while (nowMs < dueMs) nowMs = await timeAfter(sleep(dueMs - nowMs));
      const at = (sent * recordSize) % POOL_BYTES;
      const value = pool.subarray(at, at + recordSize);
      const timestampMs = Math.floor(performance.timeOrigin + dueMs);
      sentAtMs.set(sent, dueMs);
      if (!producer.write({ value, partition, timestampMs }))
        nowMs = await timeAfter(producer.ready());
    }
    await producer.close();
  }

  await withProgress(() => meter.throughput(), send());
  meter.print(flags);
}

const timeAfter = (wait: Promise<unknown>) => wait.then(() => performance.now());
