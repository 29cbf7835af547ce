import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { createPartition, scenario } from '../support/scenario.ts';

const TIMEOUT_MS = 10_000;

test('a bad request names its cause and changes nothing', (t) =>
  scenario(t, {}, async (cluster) => {
    const { operations } = cluster.others(cluster.controller)[0];
    const create = (fields) =>
      operations.createTopic({ name: 'new', settings: {}, ...fields }, TIMEOUT_MS);
    const configure = (fields) =>
      operations.configureTopic({ name: 'old', set: {}, unset: [], ...fields }, TIMEOUT_MS);
    unwrap(await create({ name: 'old', partitionCount: 3 }));
    const { offset } = operations.cluster;
    const cases = [
      [create({ name: '../up' }), 'INVALID_TOPIC', /only ASCII/],
      [create({ name: 'old' }), 'TOPIC_EXISTS', /"old"/],
      [create({ replicaCount: 4 }), 'INVALID_REPLICATION_FACTOR', /has 3 brokers/],
      [create({ partitionCount: 0 }), 'INVALID_PARTITIONS', /not 0/],
      [create({ partitionCount: 2 ** 31 - 1 }), 'INVALID_PARTITIONS', /1 to 20000/],
      [create({ assignments: [[1, 9]] }), 'INVALID_REPLICA_ASSIGNMENT', /names 9/],
      [create({ assignments: [[1, 1]] }), 'INVALID_REPLICA_ASSIGNMENT', /twice/],
      [create({ settings: { colour: 'red' } }), 'INVALID_CONFIG', /"colour"/],
      [configure({ set: { 'min.insync.replicas': '4' } }), 'INVALID_CONFIG', /has 3 replicas/],
      [configure({ set: { 'segment.ms': '5'.padStart(300) } }), 'INVALID_CONFIG', /longer than/],
      [configure({ unset: ['x'.repeat(2 ** 21)] }), 'REQUEST_TOO_LARGE', /at most/],
      [configure({ unset: ['colour'] }), 'INVALID_CONFIG', /"colour"/],
      [
        operations.addPartitions({ name: 'old', partitionCount: 2 }, TIMEOUT_MS),
        'INVALID_PARTITIONS',
        /only be added/,
      ],
      [operations.deleteTopic({ name: 'none' }, TIMEOUT_MS), 'UNKNOWN_TOPIC', /"none"/],
      [
        operations.deleteTopic({ name: 'old', topicId: 'other' }, TIMEOUT_MS),
        'UNKNOWN_TOPIC',
        /"old"/,
      ],
    ];
    for (const [pending, code, cause] of cases) {
      const result = await pending;
      t.like(result, { ok: false, code, outcome: 'failed' });
      t.regex(result.message, cause);
    }
    unwrap(await create({ validateOnly: true }));
    unwrap(await operations.refreshCluster(TIMEOUT_MS));
    t.is(operations.cluster.offset, offset);
  }));

test('every live broker knows of a topic change by the time it returns', (t) =>
  scenario(t, { observers: 2 }, async (cluster) => {
    const { operations } = cluster.controller;
    const views = () => cluster.nodes.map((node) => node.operations.cluster.topicsByName.get('t'));
    unwrap(
      await operations.createTopic({ name: 't', settings: { 'segment.ms': '5' } }, TIMEOUT_MS),
    );
    for (const topic of views()) t.is(topic.partitions[0].replicas.length, 3);
    unwrap(await operations.addPartitions({ name: 't', partitionCount: 4 }, TIMEOUT_MS));
    for (const topic of views()) t.is(topic.partitions.length, 4);
    const change = { name: 't', set: { 'max.message.bytes': '100' }, unset: ['segment.ms'] };
    unwrap(await operations.configureTopic(change, TIMEOUT_MS));
    for (const topic of views()) t.deepEqual(topic.settings, change.set);
    unwrap(await operations.deleteTopic({ name: 't' }, TIMEOUT_MS));
    for (const topic of views()) t.is(topic, undefined);
  }));

test('a topic that is created again under its old name starts empty', (t) =>
  scenario(t, {}, async (cluster) => {
    const first = await createPartition(cluster, [1, 2, 3]);
    await first.append(cluster.node(1), 'old');
    cluster.node(3).crash();
    await cluster.sleep(2000);
    unwrap(await cluster.node(1).operations.deleteTopic({ name: 'topic' }, TIMEOUT_MS));
    const second = await createPartition(cluster, [3, 1, 2]);
    await cluster.start();
    await cluster.until('the returning node leads', () => second.state.leader === 3);
    t.deepEqual(await second.values(cluster.node(3)), []);
  }));

test('the default replica count follows the configured size, not who is up', (t) =>
  scenario(t, {}, async (cluster) => {
    const [dead, live] = cluster.others(cluster.controller);
    await dead.stop();
    unwrap(
      await live.operations.createTopic({ name: 't', partitionCount: 6, settings: {} }, TIMEOUT_MS),
    );
    for (const { replicas, isr, leader } of live.operations.cluster.topicsByName.get('t')
      .partitions) {
      t.is(replicas.length, 3);
      t.false([leader, ...isr].includes(dead.id));
    }
  }));

test('no producer id is given out twice, across nodes and restarts', (t) =>
  scenario(t, {}, async (cluster) => {
    const ids = [];
    for (let round = 0; round < 3; round++) {
      const asks = cluster.nodes.flatMap(({ operations }) =>
        Array.from({ length: 1200 }, () => operations.newProducerId(TIMEOUT_MS)),
      );
      ids.push(...(await Promise.all(asks)).map(unwrap));
      for (const node of cluster.nodes) node.losePower();
      await cluster.start();
    }
    t.is(new Set(ids).size, ids.length);
  }));

test('an isolated leader takes no write into a topic whose deletion has returned', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    const isolated = cluster.node(4);
    const topic = await createPartition(cluster, [4]);
    cluster.separate([isolated]);
    unwrap(await cluster.controller.operations.deleteTopic({ name: 'topic' }, TIMEOUT_MS));
    t.like(await topic.append(isolated, 'a', { forward: false }), { ok: false, outcome: 'failed' });
    t.like(await topic.endOffset(isolated, { forward: false }), { ok: false });
  }));

test('a deletion also outwaits a leader that is cut off together with the old controller', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    const [old, isolated] = [cluster.controller, cluster.node(4)];
    const topic = await createPartition(cluster, [4]);
    const { operations } = cluster.others(old)[0];
    cluster.separate([old, isolated]);
    await cluster.until('the others elect', () => ![-1, old.id].includes(operations.controllerId));
    unwrap(await operations.deleteTopic({ name: 'topic' }, TIMEOUT_MS));
    t.like(await topic.append(isolated, 'a', { forward: false }), { ok: false, outcome: 'failed' });
  }));

test('a deletion is no success if its controller leaves before the brokers know of it', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    const { controller } = cluster;
    await createPartition(cluster, [4]);
    cluster.separate([cluster.node(4)]);
    const deleting = controller.operations.deleteTopic({ name: 'topic' }, TIMEOUT_MS);
    await cluster.sleep(100);
    await controller.stop();
    t.like(await deleting, { ok: false, outcome: 'unknown' });
  }));
