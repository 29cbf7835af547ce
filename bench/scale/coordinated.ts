/** Many groups, many members of one group, and many transactional ids. */
import assert from 'node:assert/strict';
import { randomUUID } from 'node:crypto';
import { Metadata } from '../../src/api/kafka/messages/cluster.ts';
import { FindCoordinator, ListGroups } from '../../src/api/kafka/messages/groups.ts';
import { ConsumerGroupHeartbeat } from '../../src/api/kafka/messages/membership.ts';
import { OffsetCommit } from '../../src/api/kafka/messages/offsets.ts';
import { InitProducerId, ListTransactions } from '../../src/api/kafka/messages/transactions.ts';
import { brokerById, type Broker, type Cluster } from '../systems/cluster.ts';
import { Topic } from '../topic.ts';
import { eventually } from '../waiting.ts';
import { expectCoordinator } from '../wire/kafka-consumers.ts';
import { ask, expectNoError } from '../wire/kafka-protocol.ts';
import { withCallers } from './callers.ts';
import type { Dimension, Trial } from './trial.ts';

const KEY_TYPES = { group: 0, transaction: 1 };
const KEYS_PER_LOOKUP = 1000;
const TIMEOUT_MS = 60_000;

async function findCoordinators(cluster: Cluster, keyType: number, keys: readonly string[]) {
  const found = new Map<string, Broker>();
  for (let at = 0; at < keys.length; at += KEYS_PER_LOOKUP) {
    const request = { keyType, coordinatorKeys: keys.slice(at, at + KEYS_PER_LOOKUP) };
    await eventually('coordinators', async () => {
      const { coordinators } = await ask(cluster.brokers[0]!, FindCoordinator, 4, request);
      coordinators.forEach(expectNoError);
      for (const { key, nodeId } of coordinators) found.set(key, brokerById(cluster, nodeId));
    });
  }
  return found;
}

/** Every node lists its own. After a kill, the other two must load a third of them first. */
async function listAndFailOver(trial: Trial, countOn: (broker: Broker) => Promise<number>) {
  const expectAllOn = async (brokers: readonly Broker[]) => {
    const counts = await Promise.all(brokers.map(countOn));
    assert.equal(
      counts.reduce((sum, count) => sum + count),
      trial.size,
    );
  };
  const { brokers } = trial.cluster;
  await trial.step('list', () => expectAllOn(brokers));
  await trial.step('kill a node, and list', async () => {
    const [lost, ...others] = brokers;
    await lost!.kill();
    await eventually('its successors', async () => {
      const { brokers: live } = await ask(others[0]!, Metadata, 12, { topics: [] });
      assert.equal(live.length, others.length);
    });
    await eventually('a whole listing', () => expectAllOn(others));
  });
}

/** Each has one member, and one committed offset. */
export const groups: Dimension = {
  size: 1000,
  async run(trial) {
    const { cluster } = trial;
    const { name } = await new Topic(cluster, 1).create();
    const ids = trial.units.map((unit) => `group-${unit}`);
    const coordinators = await findCoordinators(cluster, KEY_TYPES.group, ids);
    const members = ids.map((groupId) => ({ groupId, memberId: randomUUID(), memberEpoch: 0 }));
    const joining = {
      rebalanceTimeoutMs: TIMEOUT_MS,
      subscribedTopicNames: [name],
      topicPartitions: [],
    };
    const heartbeats = (fields: Partial<typeof joining>) =>
      withCallers(members, async (member, dial) => {
        const call = dial(coordinators.get(member.groupId)!);
        const reply = await call(ConsumerGroupHeartbeat, 1, { ...member, ...fields });
        expectNoError(reply);
        member.memberEpoch = reply.memberEpoch;
      });
    await trial.step('join', () => heartbeats(joining));
    await trial.step('heartbeat', () => heartbeats({}));
    await trial.step('commit', () =>
      withCallers(members, async ({ groupId, memberId, memberEpoch }, dial) => {
        const partitions = [{ partitionIndex: 0, committedOffset: 0, committedMetadata: null }];
        const { topics } = await dial(coordinators.get(groupId)!)(OffsetCommit, 9, {
          groupId,
          memberId,
          generationIdOrMemberEpoch: memberEpoch,
          topics: [{ name, partitions }],
        });
        expectNoError(topics[0]!.partitions[0]!);
      }),
    );
    await trial.weigh();
    await listAndFailOver(
      trial,
      async (broker) => (await ask(broker, ListGroups, 5, {})).groups.length,
    );
  },
};

/** They join one group at once, each on its own connection, and there is a partition for each. */
export const members: Dimension = {
  size: 200,
  async run(trial) {
    const { cluster, size } = trial;
    const topic = await new Topic(cluster, size).create();
    await eventually('a coordinator', () => expectCoordinator(topic));
    const settled = new Map<number, number>();
    let leavers: (() => void)[] = [];
    const join = (member: number, done: () => void, failed: (error: Error) => void) =>
      cluster.consumers.join(topic, {
        wantsRecords: false,
        assigned(held) {
          if (held.length === 1) settled.set(member, held[0]!);
          else settled.delete(member);
          if (settled.size === size) done();
        },
        batch() {},
        failed,
      });
    try {
      await trial.step(
        'join and settle',
        () =>
          new Promise<void>((done, failed) => {
            leavers = trial.units.map((member) => join(member, done, failed));
          }),
      );
      assert.equal(new Set(settled.values()).size, size);
      await trial.weigh();
    } finally {
      for (const leave of leavers) leave();
    }
  },
};

/** Each is started once, and is then remembered for a week. */
export const transactionalIds: Dimension = {
  size: 5000,
  async run(trial) {
    const ids = trial.units.map(() => randomUUID());
    const coordinators = await findCoordinators(trial.cluster, KEY_TYPES.transaction, ids);
    await trial.step('start', () =>
      withCallers(ids, async (transactionalId, dial) => {
        const request = { transactionalId, transactionTimeoutMs: TIMEOUT_MS };
        expectNoError(await dial(coordinators.get(transactionalId)!)(InitProducerId, 4, request));
      }),
    );
    await trial.weigh();
    await listAndFailOver(
      trial,
      async (broker) => (await ask(broker, ListTransactions, 0, {})).transactionStates.length,
    );
  },
};
