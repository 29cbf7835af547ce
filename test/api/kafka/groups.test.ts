import test from 'ava';
import { Metadata } from '../../../src/api/kafka/messages/cluster.ts';
import {
  ConsumerGroupDescribe,
  DeleteGroups,
  DescribeGroups,
  FindCoordinator,
  ListGroups,
} from '../../../src/api/kafka/messages/groups.ts';
import {
  ConsumerGroupHeartbeat,
  JoinGroup,
  LeaveGroup,
  SyncGroup,
} from '../../../src/api/kafka/messages/membership.ts';
import { DescribeTopicPartitions } from '../../../src/api/kafka/messages/topics.ts';
import { batchOf, versionsOf } from '../../support/kafka-client.ts';
import {
  ClassicMember,
  commit,
  committed,
  joinConsumerGroup,
  joinRequest,
  onCoordinator,
  ONE_COORDINATOR,
} from '../../support/kafka-coordinated.ts';
import { kafkaScenario, placed } from '../../support/kafka-scenario.ts';

async function findCoordinator(client, key, keyType = 0, version = 6) {
  const response = await client.call(
    FindCoordinator,
    { key, keyType, coordinatorKeys: [key] },
    version,
  );
  return response.coordinators[0] ?? response;
}

const describeClassic = async (client, groupId, version = 6) =>
  (await client.call(DescribeGroups, { groups: [groupId] }, version)).groups[0];

const describeConsumers = async (client, groupId, version = 1) =>
  (await client.call(ConsumerGroupDescribe, { groupIds: [groupId] }, version)).groups[0];

test.serial(
  'only FindCoordinator creates an internal topic, which is flagged and takes no writes',
  (t) =>
    onCoordinator(t, async ({ client }) => {
      const topics = [{ name: '__consumer_offsets' }];
      const describe = async () =>
        (await client.call(Metadata, { topics, allowAutoTopicCreation: true })).topics[0];
      t.like(await describe(), { errorCode: 3 });
      for (const version of versionsOf(FindCoordinator)) {
        t.like(await findCoordinator(client, 'group', 0, version), {
          errorCode: 0,
          nodeId: 1,
          port: 9092,
        });
      }
      t.like(await describe(), { errorCode: 0, isInternal: true });
      t.true((await client.call(DescribeTopicPartitions, { topics })).topics[0].isInternal);
      t.false((await client.describeTopic('topic')).isInternal);
      t.like(await client.produce('__consumer_offsets', batchOf('forged')), { errorCode: 17 });

      t.like(await findCoordinator(client, 'job', 1), { errorCode: 0, nodeId: 1 });
      t.true((await client.describeTopic('__transaction_state')).isInternal);
      t.like(await findCoordinator(client, 'share', 2), { errorCode: 42, nodeId: -1 });
    }),
);

test.serial('a classic member joins, syncs, beats and leaves in every version', (t) =>
  onCoordinator(t, async ({ client }) => {
    for (const version of versionsOf(JoinGroup)) {
      const at = (api) => Math.min(version, api.versions[1]);
      const member = new ClassicMember(client, `v${version}`);
      const joined = await member.join(version);
      const { memberId, groupId } = member;
      t.like(joined, { errorCode: 0, generationId: 1, protocolName: 'default', leader: memberId });
      t.deepEqual(joined.members, [
        { memberId, groupInstanceId: null, metadata: Buffer.from('opaque') },
      ]);
      t.is(String((await member.sync({ [memberId]: 'share' }, at(SyncGroup))).assignment), 'share');
      t.is(await member.heartbeat(Math.min(version, 4)), 0);
      t.like(await describeClassic(client, groupId, at(DescribeGroups)), {
        groupState: 'Stable',
        protocolType: 'connect',
        protocolData: 'default',
        members: [
          {
            memberId,
            clientId: 'keelson',
            clientHost: '/client',
            memberAssignment: Buffer.from('share'),
          },
        ],
      });

      const leave = async () => {
        const left = await client.call(
          LeaveGroup,
          { groupId, memberId, members: [{ memberId }] },
          at(LeaveGroup),
        );
        return left.members[0]?.errorCode ?? left.errorCode;
      };
      t.deepEqual([await leave(), await leave(), await member.heartbeat()], [0, 25, 25]);
    }
  }),
);

test.serial('a member that the leader left out gets empty assignment bytes', (t) =>
  onCoordinator(t, async ({ client, connect, cluster }) => {
    const [leader, other] = [new ClassicMember(client, 'g'), new ClassicMember(connect(), 'g')];
    await leader.join();
    await leader.sync();
    const joining = other.join();
    while ((await leader.heartbeat()) !== 27) await cluster.sleep(10);
    t.is((await leader.join()).members.length, 2);
    t.like(await joining, { generationId: 2, leader: leader.memberId });
    const syncing = other.sync();
    await leader.sync({ [leader.memberId]: 'all' });
    t.like(await syncing, { errorCode: 0, assignment: Buffer.alloc(0) });
    t.like(await client.call(SyncGroup, { ...leader.claim, assignments: [] }), { errorCode: 23 });
  }),
);

test.serial('a member of the consumer protocol is told its assignment when that is news', (t) =>
  onCoordinator(t, async ({ client, topic: { topicId } }) => {
    for (const version of versionsOf(ConsumerGroupHeartbeat)) {
      const groupId = `v${version}`;
      const joined = await joinConsumerGroup(
        client,
        groupId,
        { memberId: version ? 'one' : '' },
        version,
      );
      const { memberId, memberEpoch, assignment } = joined;
      t.deepEqual(assignment, { topicPartitions: [{ topicId, partitions: [0, 1] }] });
      const beat = (fields) =>
        client.call(ConsumerGroupHeartbeat, { groupId, memberId, memberEpoch, ...fields }, version);
      t.like(await beat(assignment), { errorCode: 0, memberEpoch, assignment: null });
      t.like(await describeConsumers(client, groupId, version), {
        groupState: 'Stable',
        assignorName: 'uniform',
        members: [
          {
            memberId,
            instanceId: null,
            assignment: { topicPartitions: [{ topicName: 'topic', partitions: [0, 1] }] },
          },
        ],
      });
      t.like(await beat({ memberEpoch: memberEpoch + 1 }), { errorCode: 110 });
      t.like(await beat({ memberEpoch: -1 }), { errorCode: 0, memberEpoch: -1 });
      t.like(await beat(), { errorCode: 25 });
    }
  }),
);

test.serial('a bad heartbeat is refused by name, and founds no group', (t) =>
  onCoordinator(t, async ({ client }) => {
    for (const [fields, errorCode] of [
      [{ memberId: '' }, 42],
      [{ instanceId: ' ' }, 42],
      [{ rebalanceTimeoutMs: -1 }, 42],
      [{ topicPartitions: null }, 42],
      [{ subscribedTopicNames: null }, 42],
      [{ memberEpoch: -2 }, 42],
      [{ memberEpoch: -3 }, 42],
      [{ serverAssignor: 'random' }, 112],
      [{ subscribedTopicRegex: '(' }, 128],
    ]) {
      t.like(await joinConsumerGroup(client, 'g', fields), { errorCode }, JSON.stringify(fields));
    }
    t.deepEqual((await client.call(ListGroups, {})).groups, []);
  }),
);

test.serial(
  'each protocol’s APIs take a group of the other for missing, so that clients fall back',
  (t) =>
    onCoordinator(t, async ({ client }) => {
      await new ClassicMember(client, 'classic').join();
      await joinConsumerGroup(client, 'consumer');
      t.like(await describeConsumers(client, 'classic'), { errorCode: 69 });
      t.like(await joinConsumerGroup(client, 'classic'), { errorCode: 69 });
      t.like(await client.call(JoinGroup, joinRequest('consumer')), { errorCode: 23 });
      for (const groupId of ['consumer', 'missing']) {
        t.like(await describeClassic(client, groupId, 5), { errorCode: 0, groupState: 'Dead' });
        t.like(await describeClassic(client, groupId, 6), { errorCode: 69 });
      }
    }),
);

test.serial('groups are listed by state and type, and only empty ones are deleted', (t) =>
  onCoordinator(t, async ({ client, topic }) => {
    await joinConsumerGroup(client, 'live');
    const list = async (filters, version) =>
      (await client.call(ListGroups, filters, version)).groups.map(({ groupId }) => groupId);
    for (const version of versionsOf(DeleteGroups)) {
      await commit(client, topic, 1, { groupId: 'idle' });
      for (const listing of versionsOf(ListGroups))
        t.deepEqual(await list({}, listing), ['idle', 'live']);
      t.deepEqual(await list({ statesFilter: ['EMPTY'] }), ['idle']);
      t.deepEqual(await list({ typesFilter: ['Consumer', 'share'] }), ['live']);
      const { results } = await client.call(
        DeleteGroups,
        { groupsNames: ['idle', 'live', 'none', 'idle'] },
        version,
      );
      t.deepEqual(
        results.map(({ errorCode }) => errorCode),
        [0, 68, 69],
      );
    }
  }),
);

test.serial('a coordinator that is cut off sends its members to the next, which knows them', (t) =>
  kafkaScenario(t, { settings: ONE_COORDINATOR }, async (cluster, connect) => {
    const { name, topicId } = await connect().createTopic('topic', placed([1, 2, 3]));
    const topic = { name, topicId };
    const first = cluster.node((await findCoordinator(connect(), 'g')).nodeId);
    const [bystander] = cluster.others(first);
    t.like(await new ClassicMember(connect(bystander), 'g').join(), { errorCode: 16 });
    const member = new ClassicMember(connect(first), 'g', { sessionTimeoutMs: 60_000 });
    await member.join();
    await member.sync();
    t.is(await commit(member.client, topic, 5, member.claim), 0);

    cluster.separate([first]);
    const cutMs = cluster.scheduler.nowMs;
    const waiting = new ClassicMember(connect(first), 'g').join(3);
    const errors = [await commit(member.client, topic, 6, member.claim), (await waiting).errorCode];
    t.true(
      errors.every((errorCode) => errorCode === 15 || errorCode === 16),
      String(errors),
    );
    t.true(cluster.scheduler.nowMs - cutMs < 15_000);

    await cluster.until(
      'it has a successor',
      () => (cluster.leaderOf('__consumer_offsets') ?? first) !== first,
    );
    member.client = connect(cluster.leaderOf('__consumer_offsets'));
    await member.client.createTopic('catch-up', placed([bystander.id]));
    t.is(await member.heartbeat(), 0);
    t.like(await committed(member.client, 'g', topic), { committedOffset: 5 });
  }),
);
