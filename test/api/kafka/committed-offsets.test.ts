import test from 'ava';
import {
  OffsetCommit,
  OffsetDelete,
  OffsetFetch,
} from '../../../src/api/kafka/messages/offsets.ts';
import { failure, success } from '../../../src/model/errors.ts';
import { versionsOf } from '../../support/kafka-client.ts';
import {
  ClassicMember,
  commit,
  committed,
  fetchOffsets,
  joinConsumerGroup,
  onCoordinator,
} from '../../support/kafka-coordinated.ts';

const errorsOf = ({ topics }) =>
  topics.map(({ partitions }) => partitions.map(({ errorCode }) => errorCode));
const missing = { name: 'missing', topicId: 'Q'.repeat(22) };

test.serial(
  'a group that never committed has offset -1, epoch -1, empty metadata and no error',
  (t) =>
    onCoordinator(t, async ({ client, topic }) => {
      const none = {
        partitionIndex: 0,
        committedOffset: -1,
        committedLeaderEpoch: -1,
        metadata: '',
        errorCode: 0,
      };
      for (const version of versionsOf(OffsetFetch)) {
        t.deepEqual(await committed(client, 'g', topic, { version }), none);
        t.deepEqual(await committed(client, 'g', missing, { version }), {
          ...none,
          errorCode: version < 10 ? 0 : 100,
        });
      }
    }),
);

test.serial(
  'every version commits, with retention -1 too, and refuses each bad partition by itself',
  (t) =>
    onCoordinator(t, async ({ client, topic }) => {
      for (const version of versionsOf(OffsetCommit)) {
        const at = (partitionIndex, committedMetadata) => ({
          partitionIndex,
          committedOffset: version,
          committedLeaderEpoch: 7,
          committedMetadata,
        });
        const topics = [
          { ...missing, partitions: [at(0)] },
          { ...topic, partitions: [at(2), at(1, 'x'.repeat(5000)), at(0, 'note')] },
        ];
        const response = await client.call(
          OffsetCommit,
          { groupId: 'g', memberId: '', retentionTimeMs: -1, topics },
          version,
        );
        t.deepEqual(errorsOf(response), [[version < 10 ? 3 : 100], [3, 12, 0]]);

        const kept = {
          partitionIndex: 0,
          committedOffset: version,
          committedLeaderEpoch: version < 6 ? -1 : 7,
          metadata: 'note',
          errorCode: 0,
        };
        t.deepEqual(
          (await fetchOffsets(client, 'g', null, { version })).topics.map(
            ({ partitions }) => partitions,
          ),
          [[kept]],
        );
        const some = await fetchOffsets(
          client,
          'g',
          [{ ...topic, partitionIndexes: [9, 1, 0, 0] }],
          { version },
        );
        t.deepEqual(
          some.topics[0].partitions.map(({ committedOffset }) => committedOffset),
          [-1, -1, version],
        );
      }
    }),
);

test.serial('a stale member is refused with an error that its version knows', (t) =>
  onCoordinator(t, async ({ client, topic }) => {
    const classic = new ClassicMember(client, 'classic');
    await classic.join();
    await classic.sync();
    t.is(await commit(client, topic, 1, { ...classic.claim, generationId: 7 }), 22);
    t.is(await commit(client, topic, 1, { ...classic.claim, memberId: 'gone' }), 25);
    t.is(await commit(client, topic, 1, { groupId: 'classic' }), 25);

    const { memberId, memberEpoch } = await joinConsumerGroup(client, 'consumer');
    const stale = { groupId: 'consumer', memberId, generationId: memberEpoch + 1 };
    t.is(await commit(client, topic, 1, { ...stale, version: 9 }), 113);
    t.is(await commit(client, topic, 1, { ...stale, version: 8 }), 22);
    t.is(await commit(client, topic, 1, { ...stale, groupId: 'none', version: 9 }), 69);
    t.is(await commit(client, topic, 1, { ...stale, groupId: 'none', version: 8 }), 22);
    t.is(await commit(client, topic, 1, { ...stale, generationId: memberEpoch }), 0);
  }),
);

test.serial('version 1 has no error for the group, and gives it for each partition', (t) =>
  onCoordinator(t, async ({ client, topic }) => {
    const asked = [{ ...topic, partitionIndexes: [0, 1] }];
    const groupId = 'x'.repeat(30_000);
    t.deepEqual(errorsOf(await fetchOffsets(client, groupId, asked, { version: 1 })), [[24, 24]]);
    t.like(await fetchOffsets(client, groupId, asked, { version: 2 }), { errorCode: 24 });
  }),
);

test.serial('offsets are deleted unless a member reads their topic', (t) =>
  onCoordinator(t, async ({ client, topic }) => {
    const topics = [{ name: 'topic', partitions: [{ partitionIndex: 5 }, { partitionIndex: 0 }] }];
    const remove = () => client.call(OffsetDelete, { groupId: 'g', topics });
    t.deepEqual(await remove(), { errorCode: 69, throttleTimeMs: 0, topics: [] });
    await commit(client, topic, 4, { groupId: 'g' });
    await joinConsumerGroup(client, 'g');
    t.deepEqual(errorsOf(await remove()), [[3, 86]]);
    await joinConsumerGroup(client, 'g', { memberEpoch: -1 });
    t.deepEqual(errorsOf(await remove()), [[3, 0]]);
    t.like(await committed(client, 'g', topic), { committedOffset: -1 });
  }),
);

test.serial(
  'a node whose metadata is behind does not take a topic for missing, and its offsets for none',
  (t) =>
    onCoordinator(t, async ({ client, topic, cluster }) => {
      await commit(client, topic, 4, { groupId: 'g' });
      const { operations } = cluster.node(1);
      const { topicsByName } = operations.cluster;
      const state = topicsByName.get('topic');
      topicsByName.delete('topic');
      operations.refreshCluster = async () => failure('NOT_CONTROLLER', '');
      t.like(
        await fetchOffsets(client, 'g', [{ ...topic, partitionIndexes: [0] }], { version: 7 }),
        { errorCode: 15 },
      );
      operations.refreshCluster = async () => success(topicsByName.set('topic', state));
      t.like(await committed(client, 'g', topic, { version: 7 }), { committedOffset: 4 });
    }),
);
