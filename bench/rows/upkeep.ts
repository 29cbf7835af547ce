/** What brokers do by themselves. Neither system is left to wait for its cleaner, or throttled. */
import assert from 'node:assert/strict';
import { IncrementalAlterConfigs } from '../../src/api/kafka/messages/configs.ts';
import { AlterPartitionReassignments } from '../../src/api/kafka/messages/placement.ts';
import { encodeBatch } from '../../src/model/records.ts';
import { contentOf, fill } from '../load.ts';
import { CLEANER_BACKOFF_MS } from '../systems/systems.ts';
import { Topic } from '../topic.ts';
import { eventually } from '../waiting.ts';
import { ask, expectNoError } from '../wire/kafka-protocol.ts';
import { REQUEST_TIMEOUT_MS } from '../wire/protocol.ts';
import { shapes } from './pre-encoded.ts';
import { brokerCosts, rehearsed, sameClient, type Row } from './row.ts';

const keelson = {
  'log.cleaner.backoff.ms': String(CLEANER_BACKOFF_MS),
  'replica.move.bytes.per.second': String(1e11),
};

/** For each second of a round. */
const COPIED_BYTES = 150e6;

const copyRow: Row = {
  name: 'replica-copy',
  description: `a third replica is added to each partition of the bulk shape, and catches up with ${COPIED_BYTES / 1e6} MB for each second of a round; Keelson’s throttle of 64 MiB/s is lifted, since Kafka has none`,
  systems: sameClient,
  setup: { keelson },
  async run(round) {
    const { bulk } = shapes;
    const { brokers } = round.cluster;
    const topic = await new Topic(round.cluster, bulk.partitions).create({}, brokers.length - 1);
    const recordCount = await fill(topic, bulk, COPIED_BYTES * round.seconds);
    const endOffsets = await topic.endOffsets();
    const partitions = topic.leaders.map((leader, partitionIndex) => ({
      partitionIndex,
      replicas: [leader, ...brokers.filter((other) => other !== leader)].map(({ id }) => id),
    }));
    const request = { timeoutMs: REQUEST_TIMEOUT_MS, topics: [{ name: topic.name, partitions }] };
    const interval = await round.measure(async () => {
      const reply = await ask(topic.informant, AlterPartitionReassignments, 0, request);
      [reply, ...reply.responses.flatMap((each) => each.partitions)].forEach(expectNoError);
      await topic.untilInSync();
    });
    await topic.expect(endOffsets, contentOf(bulk));
    await topic.delete();
    return {
      'MB/s': (recordCount * bulk.recordBytes) / 1e6 / interval.seconds,
      ...brokerCosts(interval, recordCount),
    };
  },
};

/** For each second of a round. */
const COMPACTED_BATCHES = 60;
const RECORDS_PER_BATCH = 4000;
const SEGMENT_BYTES = 2 * 1024 * 1024;
/** More than the active segment holds, which is never compacted. */
const LAST_BATCHES = 5;
const TOPIC_RESOURCE = 2;
const SET = 0;

/** Each key comes twice in a row, so the last segment to be cleaned shows when all have been. */
const recordAt = (offset: number) => ({
  key: Buffer.from(`key-${offset >> 1}`),
  value: Buffer.alloc(100, `${offset} `),
  headers: [],
  timestampMs: Date.now(),
});

const compactionRow: Row = {
  name: 'compaction',
  description: `from turning compaction on until the leader has cleaned one partition, with ${COMPACTED_BATCHES * RECORDS_PER_BATCH} records of 100 B for each second of a round and each key twice; both cleaners look for work every ${CLEANER_BACKOFF_MS} ms`,
  systems: sameClient,
  setup: { keelson },
  async run(round) {
    const topic = await new Topic(round.cluster, 1).create({
      'min.cleanable.dirty.ratio': '0.01',
      'segment.bytes': String(SEGMENT_BYTES),
    });
    const recordCount = COMPACTED_BATCHES * round.seconds * RECORDS_PER_BATCH;
    for (
      let first = 0;
      first < recordCount + LAST_BATCHES * RECORDS_PER_BATCH;
      first += RECORDS_PER_BATCH
    ) {
      const data = encodeBatch(
        Array.from({ length: RECORDS_PER_BATCH }, (_, index) => recordAt(first + index)),
      );
      await topic.send(
        topic.leaders[0]!,
        round.cluster.protocol.encode(topic.name, [{ partition: 0, data }]),
      );
    }
    const expectCleaned = async (first: number) => {
      const records = await topic.readBatch(0, first + 1);
      assert.equal(records.length, RECORDS_PER_BATCH / 2);
      assert(
        records.every(
          ({ offset, value }) => offset % 2 === 1 && value!.equals(recordAt(offset).value),
        ),
      );
    };
    const configs = [{ name: 'cleanup.policy', configOperation: SET, value: 'compact' }];
    const resources = [{ resourceType: TOPIC_RESOURCE, resourceName: topic.name, configs }];
    const interval = await round.measure(async () => {
      (await ask(topic.informant, IncrementalAlterConfigs, 1, { resources })).responses.forEach(
        expectNoError,
      );
      await eventually('compaction', () => expectCleaned(recordCount - RECORDS_PER_BATCH));
    });
    await expectCleaned(0);
    await topic.delete();
    return { 'records/s': recordCount / interval.seconds, ...brokerCosts(interval, recordCount) };
  },
};

export const upkeepRows: readonly Row[] = [
  rehearsed(copyRow, 'MB/s'),
  rehearsed(compactionRow, 'records/s'),
];
