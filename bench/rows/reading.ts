/** Reads of a backlog and of the tail, under a client that takes whole batches and opens none. */
import assert from 'node:assert/strict';
import { baseOffsetOf, endOffsetOf } from '../../src/model/batch-header.ts';
import { backlogFloor, latencyFloor, tailFloor } from '../floor/floors.ts';
import { fill, underLoad } from '../load.ts';
import { quantile } from '../statistics.ts';
import { medianOf, type Results } from '../table/results.ts';
import { Topic } from '../topic.ts';
import { eventually, paced } from '../waiting.ts';
import { leadInSeconds, shapes, warmUpWith } from './pre-encoded.ts';
import { brokerCosts, rehearsed, type Row } from './row.ts';

const systems = ['keelson-grpc', 'keelson-kafka', 'kafka-tuned'] as const;

/** For each second of a round. Even one is far more than Keelson's own cache holds. */
const BACKLOG_BYTES = 200e6;
const LATENCY_LEAD_IN_SECONDS = 0.75;
/** For a run in which Kafka has no chatty rate to halve. */
const NOMINAL_ARRIVALS_PER_SECOND = 2000;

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

const catchUpRow: Row = {
  name: 'read-backlog',
  description: `one reader takes a backlog of the bulk shape, ${BACKLOG_BYTES / 1e6} MB for each second of a round, just after it was written`,
  systems,
  floor: async ({ nodes, seconds }) => ({
    'MB/s': (await backlogFloor(nodes, seconds)) / 1e6,
  }),
  async run(round) {
    const { bulk } = shapes;
    const topic = await new Topic(round.cluster, bulk.partitions).create();
    const recordCount = await fill(topic, bulk, BACKLOG_BYTES * round.seconds);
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
  leastWarmUpSeconds: 6,
  warmUp: warmUpWith(shapes.wide, (topic, load) => whileReading(topic, load)),
  floor: async ({ nodes, seconds }) => ({
    'records/s': await tailFloor(nodes, shapes.wide, seconds),
  }),
  async run(round) {
    const topic = await new Topic(round.cluster, shapes.wide.partitions).create();
    const figures = await whileReading(topic, async (reader) => {
      const measured = await underLoad(topic, shapes.wide, async (load) => {
        await load.run(leadInSeconds(shapes.wide));
        const before = reader.recordCount();
        const interval = await round.measure(() => load.run(round.seconds));
        const recordCount = reader.recordCount() - before;
        return {
          'records/s': recordCount / interval.seconds,
          ...brokerCosts(interval, recordCount),
        };
      });
      await reader.until(await topic.recordCount());
      return measured;
    });
    await topic.delete();
    return figures;
  },
};

function arrivalsPerSecond({ chatty }: Results['rows']): number {
  const rates = (['kafka-default', 'kafka-tuned'] as const).flatMap(
    (system) => medianOf(chatty?.rounds[system], 'records/s') ?? [],
  );
  return rates.length > 0 ? Math.round(Math.max(...rates) / 2) : NOMINAL_ARRIVALS_PER_SECOND;
}

const latencyFigures = (latenciesMs: readonly number[], rate: number) => ({
  'p99 ms': quantile(latenciesMs, 0.99),
  'median ms': quantile(latenciesMs, 0.5),
  'offered records/s': rate,
});

/**
 * Record `n` goes to partition `n mod partitions`, and counts from when it was due to be sent. A
 * partition's two connections take turns. If one overtakes the other, two records swap their times.
 */
const latencyRow: Row = {
  name: 'read-latency',
  description: 'from producer to reader in the chatty shape, at half of Kafka’s rate on that row',
  systems: [...systems, 'kafka-default'],
  async floor({ nodes, seconds, earlier }) {
    const rate = arrivalsPerSecond(earlier);
    return latencyFigures(await latencyFloor(nodes, shapes.chatty, rate, seconds), rate);
  },
  async run(round) {
    const { partitions, connections, recordBytes } = shapes.chatty;
    const rate = arrivalsPerSecond(round.earlier);
    const topic = await new Topic(round.cluster, partitions).create();
    const content = (partition: number) => Buffer.alloc(recordBytes, `${partition} `);
    let failure: Error | undefined;
    let acknowledgedCount = 0;
    const writers = Array.from({ length: connections }, (_, index) => {
      const request = topic.request([index % partitions], 1, content);
      const connection = round.cluster.protocol.connect(topic.leaders[index % partitions]!, {
        acknowledged: () => acknowledgedCount++,
        failed: (error) => (failure ??= error),
      });
      return { write: () => connection.send(request), close: () => connection.close() };
    });
    const leadInCount = Math.round(LATENCY_LEAD_IN_SECONDS * rate);
    const pacedCount = leadInCount + Math.round(round.seconds * rate);
    const total = connections + pacedCount;
    const dueTimesMs: number[] = [];
    const latenciesMs: number[] = [];
    const seen = (partition: number, offset: number) => {
      const record = offset * partitions + partition - connections;
      if (record >= leadInCount) latenciesMs.push(performance.now() - dueTimesMs[record]!);
    };
    const send = (record: number, dueMs: number) => {
      assert.ifError(failure);
      dueTimesMs.push(dueMs);
      writers[record % connections]!.write();
    };
    try {
      // The clock starts once every connection is made and every follower is fetching.
      for (const { write } of writers) write();
      await eventually('the first writes', async () =>
        assert.equal(acknowledgedCount, connections),
      );
      await whileReading(
        topic,
        (reader) =>
          round.measure(() => paced(pacedCount, rate, send).then(() => reader.until(total))),
        seen,
      );
    } finally {
      for (const { close } of writers) close();
    }
    await topic.expect(
      topic.partitions.map((partition) => Math.ceil((total - partition) / partitions)),
      content,
    );
    await topic.delete();
    return latencyFigures(latenciesMs, rate);
  },
};

export const readingRows: readonly Row[] = [
  rehearsed(catchUpRow, 'MB/s'),
  tailingRow,
  rehearsed(latencyRow, 'median ms'),
];
