/** Reads of a backlog and of the tail, under a client that takes whole batches and opens none. */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { baseOffsetOf, endOffsetOf } from '../../src/model/batch-header.ts';
import { underLoad } from '../load.ts';
import { quantile } from '../statistics.ts';
import { Topic } from '../topic.ts';
import { shapes } from './pre-encoded.ts';
import { brokerCosts, rehearsed, type Row } from './row.ts';

const systems = ['keelson-grpc', 'keelson-kafka', 'kafka-default', 'kafka-tuned'] as const;

/** For each second of a round. Even one is far more than Keelson's own cache holds. */
const BACKLOG_BYTES = 200e6;
const LEAD_IN_SECONDS = 0.5;
/** About half of what tuned Kafka reaches on `chatty`, on the machine of the published figures. */
const ARRIVALS_PER_SECOND = 2000;

/** Reads the whole topic while `watch` runs, and checks that no offset is skipped or repeated. */
async function whileReading<Value>(
  topic: Topic,
  watch: (reader: {
    recordCount(): number;
    until(recordCount: number): Promise<void>;
  }) => Promise<Value>,
  seen?: (partition: number, offset: number) => void,
): Promise<Value> {
  const positions = topic.partitions.map(() => 0);
  let recordCount = 0;
  let goal: { recordCount: number; reached(): void } | undefined;
  let failed!: (error: Error) => void;
  const failure = new Promise<never>((_, reject) => (failed = reject));
  const close = topic.cluster.consumers.read(topic, {
    failed,
    batch(partition, batch) {
      const [offset, endOffset] = [baseOffsetOf(batch), endOffsetOf(batch)];
      if (offset !== positions[partition])
        failed(new Error(`Partition ${partition} jumped to ${offset}.`));
      positions[partition] = endOffset;
      recordCount += endOffset - offset;
      seen?.(partition, offset);
      if (goal && recordCount >= goal.recordCount) goal.reached();
    },
  });
  const until = (count: number) =>
    new Promise<void>((reached) =>
      recordCount >= count ? reached() : (goal = { recordCount: count, reached }),
    );
  return Promise.race([failure, watch({ recordCount: () => recordCount, until })]).finally(close);
}

const storedCount = async (topic: Topic) =>
  (await topic.endOffsets()).reduce((sum, offset) => sum + offset);

const catchUpRow: Row = {
  name: 'read-backlog',
  description: `one reader takes a backlog of the bulk shape, ${BACKLOG_BYTES / 1e6} MB for each second of a round, from the page cache`,
  systems,
  async run(round) {
    const { bulk } = shapes;
    const topic = await new Topic(round.cluster, bulk.partitions).create();
    await underLoad(topic, bulk, async (load) => {
      while (load.recordCount() * bulk.recordBytes < BACKLOG_BYTES * round.seconds)
        await load.run(0.1);
    });
    const recordCount = await storedCount(topic);
    const interval = await round.measure(() =>
      whileReading(topic, (reader) => reader.until(recordCount)),
    );
    await topic.delete();
    return {
      'MB/s': (recordCount * bulk.recordBytes) / 1e6 / interval.seconds,
      ...brokerCosts(interval, recordCount),
    };
  },
};

const tailingRow: Row = {
  name: 'read-tail',
  description: `what one reader gets from ${shapes.wide.partitions} partitions while the wide load writes to them`,
  systems,
  async run(round) {
    const topic = await new Topic(round.cluster, shapes.wide.partitions).create();
    const figures = await whileReading(topic, async (reader) => {
      const measured = await underLoad(topic, shapes.wide, async (load) => {
        await load.run(LEAD_IN_SECONDS);
        const before = reader.recordCount();
        const interval = await round.measure(() => load.run(round.seconds));
        const recordCount = reader.recordCount() - before;
        return {
          'records/s': recordCount / interval.seconds,
          ...brokerCosts(interval, recordCount),
        };
      });
      await reader.until(await storedCount(topic));
      return measured;
    });
    await topic.delete();
    return figures;
  },
};

/** Record `n` goes to partition `n mod partitions`, and counts from when it was due to be sent. */
const latencyRow: Row = {
  name: 'read-latency',
  description: `from producer to reader, at a fixed ${ARRIVALS_PER_SECOND} records/s of the chatty shape`,
  systems,
  async run(round) {
    const { partitions, recordBytes } = shapes.chatty;
    const topic = await new Topic(round.cluster, partitions).create();
    const content = (partition: number) => Buffer.alloc(recordBytes, `${partition} `);
    let failure: Error | undefined;
    const writers = topic.partitions.map((partition) => ({
      request: topic.request([partition], 1, content),
      connection: round.cluster.protocol.connect(topic.leaders[partition]!, {
        acknowledged() {},
        failed: (error) => (failure ??= error),
      }),
    }));
    const leadInCount = LEAD_IN_SECONDS * ARRIVALS_PER_SECOND;
    const total = leadInCount + round.seconds * ARRIVALS_PER_SECOND;
    const startMs = performance.now();
    const dueMs = (record: number) => startMs + (record * 1000) / ARRIVALS_PER_SECOND;
    const latenciesMs: number[] = [];
    const seen = (partition: number, offset: number) => {
      const record = offset * partitions + partition;
      if (record >= leadInCount) latenciesMs.push(performance.now() - dueMs(record));
    };
    const send = async () => {
      for (let record = 0; record < total; record++) {
        while (performance.now() < dueMs(record)) await sleep(1);
        assert.ifError(failure);
        const { connection, request } = writers[record % partitions]!;
        connection.send(request);
      }
    };
    try {
      await whileReading(
        topic,
        (reader) => round.measure(() => send().then(() => reader.until(total))),
        seen,
      );
    } finally {
      for (const { connection } of writers) connection.close();
    }
    await topic.expect(
      topic.partitions.map((partition) => Math.ceil((total - partition) / partitions)),
      content,
    );
    await topic.delete();
    return { 'median ms': quantile(latenciesMs, 0.5), 'p99 ms': quantile(latenciesMs, 0.99) };
  },
};

export const readingRows: readonly Row[] = [
  rehearsed(catchUpRow, 'MB/s'),
  rehearsed(tailingRow, 'records/s'),
  rehearsed(latencyRow, 'median ms'),
];
