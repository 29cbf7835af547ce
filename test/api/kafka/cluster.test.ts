import test from 'ava';
import { hostAndPort } from '../../../src/api/kafka/cluster-descriptions.ts';
import {
  ApiVersions,
  DescribeCluster,
  DescribeQuorum,
  Metadata,
} from '../../../src/api/kafka/messages/cluster.ts';
import { batchOf, versionsOf } from '../../support/kafka-client.ts';
import { kafkaScenario, placed } from '../../support/kafka-scenario.ts';

const namesIn = ({ topics }) => topics.map(({ name }) => name);
const ids = (members, key) =>
  members.map((member) => member[key]).toSorted((one, other) => one - other);

test('an IPv6 host is advertised without its brackets', (t) => {
  t.deepEqual(hostAndPort('[::1]:9092'), { host: '::1', port: 9092 });
});

test.serial(
  'ApiVersions advertises Produce from version 0, and the features that clients go by',
  (t) =>
    kafkaScenario(t, { voters: 1 }, async (_cluster, connect) => {
      for (const version of versionsOf(ApiVersions)) {
        const { apiKeys, finalizedFeatures } = await connect().call(ApiVersions, {}, version);
        t.like(apiKeys, [
          { apiKey: 0, minVersion: 0, maxVersion: 13 },
          { apiKey: 1, minVersion: 4, maxVersion: 18 },
        ]);
        t.deepEqual(
          finalizedFeatures?.map(({ name, maxVersionLevel }) => `${name}=${maxVersionLevel}`),
          version < 3
            ? undefined
            : ['metadata.version=29', 'group.version=1', 'transaction.version=2'],
        );
      }
    }),
);

test.serial(
  'an empty topic list means all topics in version 0 and none after it; null means all',
  (t) =>
    kafkaScenario(t, { voters: 1 }, async (_cluster, connect) => {
      const client = connect();
      await client.createTopic('topic');
      t.deepEqual(namesIn(await client.call(Metadata, { topics: [] }, 0)), ['topic']);
      for (const version of versionsOf(Metadata).slice(1)) {
        t.deepEqual(namesIn(await client.call(Metadata, { topics: [] }, version)), []);
        t.deepEqual(namesIn(await client.call(Metadata, { topics: null }, version)), ['topic']);
      }
    }),
);

test.serial('Metadata finds a topic by id from version 12, and says why it has none', (t) =>
  kafkaScenario(t, { voters: 1 }, async (_cluster, connect) => {
    const client = connect();
    const { topicId } = await client.createTopic('topic');
    const topics = [
      { topicId },
      { topicId: 'B'.repeat(21) + 'A' },
      { name: 'missing' },
      { name: 'missing' },
      { name: '../x' },
    ];
    const response = await client.call(Metadata, { topics, allowAutoTopicCreation: false }, 12);
    t.deepEqual(
      response.topics.map(({ name, errorCode }) => [name, errorCode]),
      [
        ['topic', 0],
        [null, 100],
        ['missing', 3],
        ['../x', 17],
      ],
    );
    t.like(await client.call(Metadata, { topics: [{ topicId }] }, 11), {
      topics: [{ errorCode: 42 }],
    });
  }),
);

test.serial('a topic that several nodes auto-create at once takes a write straight away', (t) =>
  kafkaScenario(t, { settings: { 'num.partitions': '2' } }, async (cluster, connect) => {
    const replies = await Promise.all(
      cluster.nodes.map((node) => connect(node).call(Metadata, { topics: [{ name: 'new' }] })),
    );
    for (const { topics } of replies)
      t.like(topics, [{ errorCode: 0, topicId: replies[0].topics[0].topicId }]);
    const { leaderId, replicaNodes } = replies[0].topics[0].partitions[1];
    t.is(replicaNodes.length, 3);
    t.like(await connect(cluster.node(leaderId)).produce('new', batchOf('a'), { partition: 1 }), {
      errorCode: 0,
    });
  }),
);

test.serial('auto.create.topics.enable=false creates nothing', (t) =>
  kafkaScenario(
    t,
    { voters: 1, settings: { 'auto.create.topics.enable': 'false' } },
    async (_cluster, connect) => {
      t.like(await connect().call(Metadata, { topics: [{ name: 'new' }] }), {
        topics: [{ errorCode: 3 }],
      });
    },
  ),
);

test.serial(
  'a node without a quorum still describes what it knows, and calls no topic unknown',
  (t) =>
    kafkaScenario(t, {}, async (cluster, connect) => {
      await connect().createTopic('known');
      cluster.separate([cluster.node(1)]);
      t.like(await connect().describeTopic('known'), { errorCode: 0 });
      t.like(await connect().describeTopic('perhaps'), { errorCode: 5 });
    }),
);

test.serial('a stopped broker is left out, and its replicas are offline', (t) =>
  kafkaScenario(t, { observers: 1, racks: 2 }, async (cluster, connect) => {
    const client = connect(cluster.controller);
    await client.createTopic('alone', placed([4]));
    await client.createTopic('shared', placed([4, 1, 2]));
    await cluster.node(4).stop();
    await cluster.until(
      'node 4 is fenced',
      () => cluster.controller.operations.cluster.brokers.get(4).fenced,
    );

    const metadata = await client.call(Metadata, {
      topics: [{ name: 'alone' }, { name: 'shared' }],
    });
    t.deepEqual(ids(metadata.brokers, 'nodeId'), [1, 2, 3]);
    t.like(metadata, {
      clusterId: cluster.controller.operations.cluster.clusterId,
      controllerId: cluster.controller.id,
      topics: [
        { partitions: [{ errorCode: 5, leaderId: -1, offlineReplicas: [4] }] },
        {
          partitions: [
            {
              errorCode: 0,
              leaderId: 1,
              replicaNodes: [4, 1, 2],
              isrNodes: [1, 2],
              offlineReplicas: [4],
            },
          ],
        },
      ],
    });
    for (const version of versionsOf(DescribeCluster)) {
      const { brokers } = await client.call(
        DescribeCluster,
        { includeFencedBrokers: true },
        version,
      );
      t.deepEqual(
        brokers.find(({ brokerId }) => brokerId === 4),
        version < 2
          ? undefined
          : { brokerId: 4, host: 'node-4', port: 9092, rack: 'rack-0', isFenced: true },
      );
    }
    t.like(await client.call(DescribeCluster, { endpointType: 2 }), { errorCode: 114 });
  }),
);

test.serial('any node describes the quorum', (t) =>
  kafkaScenario(t, { observers: 1 }, async (cluster, connect) => {
    const about = (topicName) => ({ topics: [{ topicName, partitions: [{ partitionIndex: 0 }] }] });
    for (const version of versionsOf(DescribeQuorum)) {
      const { topics, nodes } = await connect(cluster.node(4)).call(
        DescribeQuorum,
        about('__cluster_metadata'),
        version,
      );
      const [quorum] = topics[0].partitions;
      t.like(quorum, { errorCode: 0, leaderId: cluster.controller.id });
      t.deepEqual(
        [ids(quorum.currentVoters, 'replicaId'), ids(quorum.observers, 'replicaId')],
        [[1, 2, 3], [4]],
      );
      t.deepEqual(ids(nodes, 'nodeId'), version < 2 ? [] : [1, 2, 3]);
    }
    t.like(await connect().call(DescribeQuorum, about('other')), {
      topics: [{ partitions: [{ errorCode: 3 }] }],
    });
  }),
);
