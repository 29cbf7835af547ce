import test from 'ava';
import { ListOffsets, OffsetForLeaderEpoch } from '../../../src/api/kafka/messages/data.ts';
import { compressions } from '../../../src/model/compression/codecs.ts';
import { encodeBatch } from '../../../src/model/records.ts';
import { recordOf } from '../../support/batch-forgery.ts';
import { batchOf, versionsOf } from '../../support/kafka-client.ts';
import { kafkaScenario, placed } from '../../support/kafka-scenario.ts';

const NOTHING = { errorCode: 0, offset: -1, timestamp: -1, leaderEpoch: -1 };

const stamped = (times, compression = 'none') =>
  encodeBatch(
    times.map((time) => recordOf('a', time)),
    { compression },
  );

const onOneNode = (title, script) =>
  test.serial(title, (t) =>
    kafkaScenario(t, { voters: 1 }, (_cluster, connect) => script(t, connect())),
  );

onOneNode(
  'a search by time finds the first record that late, across batches and inside them',
  async (t, client) => {
    const search = async (name, batches, times) => {
      await client.createTopic(name);
      for (const batch of batches) await client.produce(name, batch);
      return Promise.all(times.map(async (time) => (await client.listOffset(name, time)).offset));
    };
    t.deepEqual(
      await search(
        'apart',
        [2, 4, 6, 8].map((time) => stamped([time])),
        [3, 5, 7],
      ),
      [1, 2, 3],
    );
    for (const compression of compressions) {
      t.deepEqual(
        await search(compression, [stamped([2, 4, 6, 8], compression)], [3, 5, 7]),
        [1, 2, 3],
      );
    }
    t.deepEqual(
      await search('backwards', [stamped([2, 8, 4]), stamped([6]), stamped([9, 1])], [3, 5, 9, -3]),
      [1, 1, 4, 4],
    );
    t.like(await client.listOffset('apart', 5), { offset: 2, timestamp: 6, leaderEpoch: 0 });
    t.like(await client.listOffset('apart', 9), NOTHING);
  },
);

onOneNode(
  'every version finds the start and the end, and the places that it knows',
  async (t, client) => {
    await client.createTopic('topic');
    t.like(await client.listOffset('topic', -3), NOTHING);
    await client.produce('topic', stamped([5, 7, 6]));
    for (const version of versionsOf(ListOffsets)) {
      const find = (timestamp) => client.listOffset('topic', timestamp, { version });
      const since = (first, found) => (version >= first ? found : { errorCode: 35 });
      t.like(await find(-1), { errorCode: 0, offset: 3, timestamp: -1 });
      t.like(await find(-2), { errorCode: 0, offset: 0, timestamp: -1 });
      t.like(await find(-3), since(7, { offset: 1, timestamp: 7 }));
      t.like(await find(-4), since(8, { offset: 0 }));
      t.like(await find(-5), since(9, NOTHING));
      t.like(await find(-6), since(11, NOTHING));
      t.like(await find(-7), { errorCode: 35 });
    }
  },
);

onOneNode(
  'ListOffsets refuses an unknown or repeated partition, and an unknown epoch',
  async (t, client) => {
    await client.createTopic('topic');
    t.like(await client.listOffset('missing', -1), { errorCode: 3, offset: -1 });
    t.like(await client.listOffset('topic', -1, { partition: 1 }), { errorCode: 3 });
    t.like(await client.listOffset('topic', -1, { currentLeaderEpoch: 1 }), { errorCode: 75 });
    const partitions = [-1, -2].map((timestamp) => ({ partitionIndex: 0, timestamp }));
    const { topics } = await client.call(ListOffsets, {
      replicaId: -1,
      topics: [{ name: 'topic', partitions }],
    });
    t.deepEqual(
      topics[0].partitions.map(({ errorCode }) => errorCode),
      [42],
    );
  },
);

test.serial(
  'OffsetForLeaderEpoch gives the end of each epoch, and never one below what was read',
  (t) =>
    kafkaScenario(t, { voters: 1 }, async (cluster, connect) => {
      await connect().createTopic('topic');
      const epochs = [];
      for (const values of [['a', 'b'], ['c'], []]) {
        await cluster.node(1).restart();
        await cluster.until('the node leads again', () => cluster.leaderOf('topic'));
        epochs.push(cluster.partition('topic').leaderEpoch);
        if (values.length > 0)
          t.like(await connect().produce('topic', batchOf(values)), { errorCode: 0 });
      }
      for (const version of versionsOf(OffsetForLeaderEpoch)) {
        const endOf = async (leaderEpoch, currentLeaderEpoch = -1) => {
          const topics = [
            { topic: 'topic', partitions: [{ partition: 0, leaderEpoch, currentLeaderEpoch }] },
          ];
          return (await connect().call(OffsetForLeaderEpoch, { topics }, version)).topics[0]
            .partitions[0];
        };
        t.like(await endOf(0), { errorCode: 0, leaderEpoch: 0, endOffset: 0 });
        t.like(await endOf(epochs[0]), { leaderEpoch: epochs[0], endOffset: 2 });
        t.like(await endOf(epochs[1]), { leaderEpoch: epochs[1], endOffset: 3 });
        t.like(await endOf(epochs[2]), { leaderEpoch: epochs[2], endOffset: 3 });
        t.like(await endOf(epochs[2] + 1), { errorCode: 0, leaderEpoch: -1, endOffset: -1 });
        t.like(await endOf(-1), { errorCode: 0, leaderEpoch: -1, endOffset: -1 });
        t.like(await endOf(0, epochs[1]), { errorCode: 74, endOffset: -1 });
      }
    }),
);

test.serial('a follower, or a leader that is cut off, reports no end offset', (t) =>
  kafkaScenario(t, {}, async (cluster, connect) => {
    await connect().createTopic('topic', placed([1, 2, 3]));
    t.like(await connect(cluster.node(2)).listOffset('topic', -1), { errorCode: 6 });
    cluster.separate([cluster.node(1)]);
    t.like(await connect().listOffset('topic', -1), { errorCode: 6, offset: -1 });
  }),
);
