import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { OFFSETS_TOPIC } from '../../src/model/internal-topics.ts';
import { parseNodeSettings } from '../../src/model/settings.ts';
import { findingsOf, healthOf, placementOf } from '../support/moves.ts';
import { createPartition, scenario } from '../support/scenario.ts';

const TIMEOUT_MS = 10_000;

const holders = (cluster) =>
  [
    ...new Set(
      cluster.topics.flatMap(({ partitions }) => partitions.flatMap(({ replicas }) => replicas)),
    ),
  ].sort((a, b) => a - b);

const create = (cluster, name, replicaCount) =>
  cluster.controller.operations.createTopic(
    { name, partitionCount: 4, replicaCount, settings: {} },
    TIMEOUT_MS,
  );

async function restartAs(cluster, node, roles) {
  await node.stop();
  node.settings = { ...node.settings, 'process.roles': roles };
  await cluster.start();
}

test('a broker is drained of every replica, the coordinators’ too, and then forgotten', (t) =>
  scenario(
    t,
    { observers: 1, settings: { 'offsets.topic.num.partitions': '4' } },
    async (cluster) => {
      const leaving = cluster.node(4);
      const placement = placementOf(cluster);
      const client = cluster.client();
      const refusal = async (id) => (await placement.unregister(id, TIMEOUT_MS)).message;
      unwrap(await create(cluster, 'before', 3));
      await client.append('before', 0, [{ value: 'a' }]);
      const groups = ['a', 'b', 'c', 'd'];
      for (const group of groups)
        await client.seekGroup(group, { topic: 'before', partition: 0, to: 1 });
      t.true(cluster.topics.some(({ name }) => name === OFFSETS_TOPIC));
      t.regex(await refusal(4), /holds 6 replicas/);

      unwrap(await placement.setDraining(4, true, TIMEOUT_MS));
      await restartAs(cluster, leaving, ['broker']);
      unwrap(await create(cluster, 'after', 3));
      t.like(await create(cluster, 'wide', 4), { code: 'INVALID_REPLICATION_FACTOR' });
      const plan = unwrap(await placement.planMoves({ balance: false }, TIMEOUT_MS));
      t.is(plan.length, 6);
      const moves = plan.map(({ to, ...named }) => ({ ...named, replicas: to }));
      unwrap(await placement.move({ moves }, TIMEOUT_MS)).forEach(unwrap);
      await cluster.until('it is empty', () => !holders(cluster).includes(4));
      t.regex(await refusal(4), /is running/);
      await leaving.stop();
      t.is(await refusal(4), undefined);
      t.regex(await refusal(4), /not registered/);

      for (const group of groups) t.like(await client.committedOffsets(group), [{ offset: 1 }]);
      t.deepEqual((await healthOf(cluster.node(1))).findings, []);
      await client.close();
    },
  ));

test('a controller-only node gets no replicas, and a broker-only node no vote', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    await restartAs(cluster, cluster.node(1), ['controller']);
    await restartAs(cluster, cluster.node(4), ['broker']);
    unwrap(await create(cluster, 'topic', 3));
    t.deepEqual(holders(cluster), [2, 3, 4]);
    t.regex((await cluster.node(1).operations.addVoter(4, TIMEOUT_MS)).message, /process\.roles/);
    t.regex((await placementOf(cluster).unregister(1, TIMEOUT_MS)).message, /is a voter/);

    // Its replicas must stay reachable until they have moved.
    await restartAs(cluster, cluster.node(2), ['controller']);
    t.like(cluster.node(2).operations.cluster.brokers.get(2), {
      isControllerOnly: false,
      isDraining: true,
    });
    const moves = [0, 1, 2, 3].map((partition) => ({
      topic: 'topic',
      partition,
      replicas: [3, 4],
    }));
    unwrap(await placementOf(cluster).move({ moves }, TIMEOUT_MS)).forEach(unwrap);
    await cluster.until('it is empty', () => !holders(cluster).includes(2));
    await restartAs(cluster, cluster.node(2), ['controller']);
    t.like(cluster.node(2).operations.cluster.brokers.get(2), {
      isControllerOnly: true,
      isDraining: false,
    });
  }));

test('roles that contradict the first voters are refused', (t) => {
  const parse = (roles, voters) =>
    parseNodeSettings({
      'node.id': '2',
      'process.roles': roles,
      'controller.quorum.voters': voters,
    });
  t.regex(parse('', '1@a:1').message, /process\.roles/);
  t.regex(parse('broker', '').message, /must list the controllers/);
  t.regex(parse('broker', '1@a:1,2@b:1').message, /and not node 2 itself/);
  t.like([parse('broker', '1@a:1'), parse('controller', '2@b:1')], [{ ok: true }, { ok: true }]);
});

test('a node is safe to stop only while the others can do without it', (t) =>
  scenario(t, { observers: 2 }, async (cluster) => {
    const [first] = cluster.nodes;
    const atRisk = async () =>
      (await healthOf(first)).nodes.flatMap(({ id, stopRisk }) => (stopRisk ? id : []));
    await createPartition(cluster, [3, 4, 5]);
    t.deepEqual(await atRisk(), []);
    await cluster.node(3).stop();
    t.deepEqual(await atRisk(), [1, 2, 4, 5]);
    t.deepEqual(await findingsOf(first), ['voters-behind', 'replicas-behind', 'node-down']);
    await cluster.node(4).stop();
    t.is((await findingsOf(first))[0], 'partitions-unwritable');
    // It is still in the in-sync set, but to stop it again would cost nothing.
    t.false((await atRisk()).includes(4));
    await cluster.start();
    await cluster.sleep(1000);
    t.deepEqual(await atRisk(), []);

    await createPartition(cluster, [5], { name: 'single' });
    t.like((await healthOf(first)).nodes[4], {
      isCaughtUp: true,
      isIndispensable: true,
      stopRisk: 'These partitions would take no writes: single/0.',
    });
  }));
