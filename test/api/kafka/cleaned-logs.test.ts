import test from 'ava';
import {
  DescribeConfigs,
  IncrementalAlterConfigs,
} from '../../../src/api/kafka/messages/configs.ts';
import { DeleteRecords, DescribeLogDirs } from '../../../src/api/kafka/messages/data.ts';
import { endOffsetOf, maxTimestampOf } from '../../../src/model/batch-header.ts';
import { unwrap } from '../../../src/model/errors.ts';
import { isFiller } from '../../../src/model/filler.ts';
import { encodeBatch, splitBatches } from '../../../src/model/records.ts';
import { batchOf, valuesOf, versionsOf } from '../../support/kafka-client.ts';
import { kafkaScenario, placed } from '../../support/kafka-scenario.ts';

const configs = (settings) => Object.entries(settings).map(([name, value]) => ({ name, value }));

async function deleteRecords(client, name, offset, version) {
  const topics = [{ name, partitions: [{ partitionIndex: 0, offset }] }];
  const [{ lowWatermark, errorCode }] = (
    await client.call(DeleteRecords, { topics, timeoutMs: 10_000 }, version)
  ).topics[0].partitions;
  return [lowWatermark, errorCode];
}

test.serial('every version deletes records through any broker, and never past the end', (t) =>
  kafkaScenario(t, {}, async (cluster, connect) => {
    const [leader, other] = [connect(), connect(cluster.node(3))];
    await leader.createTopic('topic', placed([1, 2]));
    await leader.createTopic('table', { configs: configs({ 'cleanup.policy': 'compact' }) });
    for (const value of 'abcde') await leader.produce('topic', batchOf(value));
    for (const version of versionsOf(DeleteRecords)) {
      t.deepEqual(await deleteRecords(other, 'topic', version + 1, version), [version + 1, 0]);
    }
    t.like(await leader.fetch('topic', 2), { errorCode: 1 });
    const fetched = await leader.fetch('topic', 3);
    t.deepEqual([fetched.logStartOffset, valuesOf(fetched)], [3, ['d', 'e']]);
    t.like(await leader.listOffset('topic', -2), { offset: 3 });
    t.deepEqual(await deleteRecords(other, 'topic', 1), [3, 0]);
    t.deepEqual(await deleteRecords(other, 'topic', 6), [-1, 1]);
    t.deepEqual(await deleteRecords(other, 'topic', -1), [5, 0]);
    t.deepEqual(await deleteRecords(other, 'table', 0), [-1, 44]);
    t.deepEqual(await deleteRecords(other, 'missing', 0), [-1, 3]);
  }),
);

test.serial('every version describes the replicas that this broker holds', (t) =>
  kafkaScenario(t, {}, async (_cluster, connect) => {
    const client = connect();
    await client.createTopic('here', placed([1], 2));
    await client.createTopic('there', placed([2]));
    const batch = batchOf('a');
    await client.produce('here', batch);
    const sizes = async (topics, version) =>
      (await client.call(DescribeLogDirs, { topics }, version)).results[0].topics.flatMap(
        ({ name, partitions }) =>
          partitions.map(
            ({ partitionIndex, partitionSize }) => `${name}/${partitionIndex} ${partitionSize}`,
          ),
      );
    for (const version of versionsOf(DescribeLogDirs)) {
      t.deepEqual(await sizes(null, version), [`here/0 ${batch.length}`, 'here/1 0']);
    }
    const some = ['here', 'there', 'missing'].map((topic) => ({ topic, partitions: [1, 5] }));
    t.deepEqual(await sizes(some), ['here/1 0']);
    t.deepEqual(await sizes([]), []);
    const [{ totalBytes, usableBytes }] = (await client.call(DescribeLogDirs, { topics: [] }))
      .results;
    t.true(totalBytes >= usableBytes && usableBytes > 0);
  }),
);

test.serial('a write to a LogAppendTime topic is told the time that it was given', (t) =>
  kafkaScenario(t, { voters: 1 }, async (_cluster, connect) => {
    const client = connect();
    await client.createTopic('topic', {
      configs: configs({ 'message.timestamp.type': 'LogAppendTime' }),
    });
    const { logAppendTimeMs } = await client.produce('topic', batchOf('a'));
    t.true(logAppendTimeMs > 1000);
    t.is(maxTimestampOf((await client.fetch('topic', 0)).records), logAppendTimeMs);
  }),
);

test.serial(
  'items are added to a list setting and taken from it, and no such change is lost',
  (t) =>
    kafkaScenario(t, { voters: 1 }, async (_cluster, connect) => {
      await connect().createTopic('topic');
      const resource = { resourceType: 2, resourceName: 'topic' };
      const alter = async (configOperation, value, name = 'cleanup.policy') => {
        const resources = [{ ...resource, configs: [{ name, value, configOperation }] }];
        return (await connect().call(IncrementalAlterConfigs, { resources, validateOnly: false }))
          .responses[0].errorCode;
      };
      const describe = async (name = 'cleanup.policy') =>
        (
          await connect().call(DescribeConfigs, {
            resources: [{ ...resource, configurationKeys: [name] }],
          })
        ).results[0].configs[0];
      t.like(await describe(), { value: 'delete', configSource: 5, configType: 7 });
      t.deepEqual([await alter(2, 'compact'), await alter(2, 'compact,delete')], [0, 0]);
      t.like(await describe(), { value: 'delete,compact', configSource: 1 });
      t.is(await alter(3, 'compact'), 0);
      t.deepEqual(await Promise.all([alter(2, 'compact'), alter(3, 'delete')]), [0, 0]);
      t.like(await describe(), { value: 'compact' });
      t.deepEqual([await alter(2, 'shred'), await alter(2, '5', 'retention.ms')], [40, 40]);

      t.like(await describe('min.cleanable.dirty.ratio'), { value: '0.5', configType: 6 });
      t.like(await describe('max.compaction.lag.ms'), {
        value: '9223372036854775807',
        configType: 5,
      });
    }),
);

test.serial(
  'a fetch that meets only emptied batches reads on to a record, or else to the end',
  (t) =>
    kafkaScenario(
      t,
      {
        voters: 1,
        settings: { 'log.cleaner.backoff.ms': '100', 'log.retention.check.interval.ms': '100' },
      },
      async (cluster, connect) => {
        const client = connect();
        const eager = {
          'cleanup.policy': 'compact',
          'segment.bytes': '1024',
          'max.compaction.lag.ms': '500',
          'delete.retention.ms': '0',
        };
        await client.createTopic('table', { configs: configs(eager) });
        // A live producer's last batch stays when it is emptied, so no one filler covers all of these.
        const write = (key, value, id = -1) => {
          const record = {
            key: Buffer.from(key),
            value: value && Buffer.from(value),
            headers: [],
            timestampMs: cluster.scheduler.clock().now(),
          };
          const producer = id < 0 ? undefined : { id, epoch: 0, baseSequence: 0 };
          return client.produce('table', encodeBatch([record], { producer, compression: 'gzip' }));
        };
        for (let id = 0; id < 20; id++) await write('kept', 'old', id);
        await write('kept', 'new');
        for (let id = 20; id < 23; id++) await write('gone', null, id);
        const hurried = { partitionMaxBytes: 1, maxWaitMs: 0, minBytes: 0 };
        for (
          let waitedMs = 0;
          waitedMs < 60_000 && valuesOf(await client.fetch('table', 21)).length > 0;
          waitedMs += 500
        )
          await cluster.sleep(500);

        t.deepEqual(valuesOf(await client.fetch('table', 0, hurried)), ['new']);

        // Most clients move their position by this batch. KafkaJS asks again, so the answer takes its time.
        const startMs = cluster.scheduler.nowMs;
        const tail = unwrap(
          splitBatches((await client.fetch('table', 21, { maxWaitMs: 500 })).records),
        );
        t.deepEqual(
          tail.map((batch) => [isFiller(batch), endOffsetOf(batch)]),
          [[true, 24]],
        );
        t.true(cluster.scheduler.nowMs - startMs >= 500);

        const waiting = connect().fetch('table', 21, { maxWaitMs: 30_000 });
        await write('next', 'record');
        t.deepEqual(valuesOf(await waiting), ['record']);
      },
    ),
);
