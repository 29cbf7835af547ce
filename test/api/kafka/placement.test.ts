import test from 'ava';
import { DescribeCluster } from '../../../src/api/kafka/messages/cluster.ts';
import {
  DescribeConfigs,
  IncrementalAlterConfigs,
} from '../../../src/api/kafka/messages/configs.ts';
import * as api from '../../../src/api/kafka/messages/placement.ts';
import { kafkaScenario } from '../../support/kafka-scenario.ts';
import { createPartition } from '../../support/scenario.ts';

const BROKER = 4;
const codesOf = ({ responses }) => responses[0].partitions.map(({ errorCode }) => errorCode);

test.serial('a reassignment is listed, cancelled, and held to its replica count', (t) =>
  kafkaScenario(t, { observers: 1 }, async (cluster, connect) => {
    const client = connect();
    const topic = await createPartition(cluster, [1, 2]);
    const alter = async (replicas, options) => {
      const topics = [{ name: 'topic', partitions: [{ partitionIndex: 0, replicas }] }];
      return codesOf(await client.call(api.AlterPartitionReassignments, { topics, ...options }))[0];
    };
    const list = async (topics) =>
      (await client.call(api.ListPartitionReassignments, { topics })).topics;
    await cluster.node(4).stop();
    t.is(await alter([1], { allowReplicationFactorChange: false }), 38);
    t.is(await alter([1, 9]), 39);
    t.is(await alter([4, 2]), 0);
    t.like(await list(null), [
      { partitions: [{ replicas: [4, 2, 1], addingReplicas: [4], removingReplicas: [1] }] },
    ]);
    t.deepEqual(await list([{ name: 'topic', partitionIndexes: [1] }]), []);
    t.deepEqual([await alter(null), await alter(null)], [0, 85]);

    const elect = async (electionType) => {
      const topicPartitions = [{ topic: 'topic', partitions: [0, 1] }];
      const reply = await client.call(api.ElectLeaders, { electionType, topicPartitions });
      return reply.replicaElectionResults[0].partitionResult.map(({ errorCode }) => errorCode);
    };
    await alter([2, 1]);
    t.deepEqual(
      [await elect(0), await elect(0), await elect(1)],
      [
        [0, 3],
        [84, 3],
        [84, 3],
      ],
    );
    await alter([2]);
    await cluster.until('it has one replica', () => !topic.state.move);
    await cluster.node(2).stop();
    t.deepEqual(await elect(1), [83, 3]);
  }),
);

test.serial('a broker’s throttles can be set and shown, and no other setting', (t) =>
  kafkaScenario(t, { voters: 1 }, async (_cluster, connect) => {
    const client = connect();
    const name = 'follower.replication.throttled.rate';
    const resource = { resourceType: BROKER, resourceName: '1' };
    const alter = async (config) => {
      const resources = [{ ...resource, configs: [{ name, configOperation: 0, ...config }] }];
      return (await client.call(IncrementalAlterConfigs, { resources })).responses[0].errorCode;
    };
    const shown = async () => {
      const resources = [{ ...resource, configurationKeys: [name] }];
      return (await client.call(DescribeConfigs, { resources })).results[0].configs;
    };
    t.is(await alter({ value: '1000' }), 0);
    t.like(await shown(), [{ value: '1000', configSource: 2 }]);
    t.is(await alter({ value: 'fast' }), 40);
    t.is(await alter({ name: 'num.partitions', value: '2' }), 42);
    t.is(await alter({ value: null, configOperation: 1 }), 0);
    t.deepEqual(await shown(), []);
  }),
);

test.serial('voters are added and removed, and a controller is not shown as a broker', (t) =>
  kafkaScenario(t, { observers: 1 }, async (cluster, connect) => {
    const client = connect();
    const node = cluster.node(4);
    await node.stop();
    node.settings = { ...node.settings, 'process.roles': ['controller'] };
    await cluster.start();
    t.is((await client.call(DescribeCluster, {})).brokers.length, 3);

    const { clusterId, brokers } = node.operations.cluster;
    const voter = { clusterId, voterId: 4, voterDirectoryId: brokers.get(4).voterDiskId };
    const codeOf = async (message, fields) =>
      (await client.call(message, { ...voter, timeoutMs: 5000, listeners: [], ...fields }))
        .errorCode;
    const otherDisk = { voterDirectoryId: brokers.get(1).voterDiskId };
    t.is(await codeOf(api.AddRaftVoter, { clusterId: 'other' }), 104);
    t.is(await codeOf(api.AddRaftVoter, otherDisk), 42);
    t.deepEqual([await codeOf(api.AddRaftVoter), await codeOf(api.AddRaftVoter)], [0, 126]);
    t.is(await codeOf(api.RemoveRaftVoter, otherDisk), 127);
    t.deepEqual([await codeOf(api.RemoveRaftVoter), await codeOf(api.RemoveRaftVoter)], [0, 127]);
    await node.stop();
    const unregister = () => codeOf(api.UnregisterBroker, { brokerId: 4 });
    t.deepEqual([await unregister(), await unregister()], [0, 102]);
  }),
);
