import type { Client } from '../../client/index.ts';
import { interruption } from '../interruption.ts';
import { withProgress } from '../progress.ts';
import { TopicReader, type ReadFlags } from '../topic-reader.ts';
import { DEFAULT_DURATION_MS, Meter } from './meter.ts';

export interface PerfConsumeFlags extends ReadFlags {
  readonly records?: number;
  readonly duration?: number;
}

export async function measureConsume(
  client: Client,
  topic: string,
  flags: PerfConsumeFlags,
): Promise<void> {
  const following = flags.from === 'end';
  const { records: wanted = Infinity } = flags;
  const durationMs = flags.duration ?? (following && !flags.records ? DEFAULT_DURATION_MS : 0);
  const meter = new Meter();
  const reader = new TopicReader(client, topic, flags, (records) => {
    const nowMs = Date.now();
    for (const { value, timestampMs } of records.slice(0, wanted - meter.records)) {
      meter.count(value?.length ?? 0);
      // The age of a record in a backlog says nothing of the cluster.
      if (following) meter.time(nowMs - timestampMs);
    }
    if (meter.records === wanted) reader.stop();
  });
  interruption().addEventListener('abort', () => reader.stop());
  if (durationMs > 0) setTimeout(() => reader.stop(), durationMs).unref();
  await withProgress(() => meter.throughput(), following ? reader.follow() : reader.readToEnd());
  meter.print(flags);
}
