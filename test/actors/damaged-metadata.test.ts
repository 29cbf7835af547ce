import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { appendEach, corrupt, numbered, remove } from '../support/damage.ts';
import { createPartition, scenario } from '../support/scenario.ts';

const TIMEOUT_MS = 10_000;
const values = numbered(3);
const SEGMENTS = /^metadata\/.*\.log$/;
const JOURNAL = /^metadata\/journal\/.*\.journal$/;
const oftenSnapshots = { 'metadata.log.max.record.bytes.between.snapshots': '1024' };

const create = (node, name) =>
  node.operations.createTopic({ name, assignments: [[node.id]], settings: {} }, TIMEOUT_MS);
const topicNames = (node) => [...node.operations.cluster.topicsByName.keys()];
const snapshotKeys = ({ disk }) => disk.stateKeys().filter((key) => key.startsWith('metadata/'));
const loseSnapshots = (node) => node.disk.loseState(snapshotKeys(node));

async function fillLog(cluster) {
  for (let index = 0; index < 20; index++)
    unwrap(await create(cluster.controller, `filler-${index}`));
}

const isReadmitted = (cluster, node) => () => {
  const { voters, brokers } = node.operations.cluster;
  const { voterDiskId, diskId } = brokers.get(node.id);
  return (
    voterDiskId !== diskId &&
    voters.length === 3 &&
    voters.some((voter) => voter.diskId === voterDiskId)
  );
};

const harms = {
  'a damaged snapshot erases no topic (NATS #7556)': [oftenSnapshots, loseSnapshots],
  'a damaged metadata log with no snapshot': [
    {},
    (node) => {
      loseSnapshots(node);
      return corrupt(node, SEGMENTS, 'filler-3');
    },
  ],
  'a lost metadata folder': [{}, (node) => node.disk.remove('metadata')],
  'a lost election file': [{}, (node) => remove(node, /^election/)],
};

for (const [harm, [settings, strike]] of Object.entries(harms)) {
  test(`${harm}: the node keeps its partitions, and is readmitted as another voter`, (t) =>
    scenario(t, { settings }, async (cluster) => {
      const node = cluster.node(2);
      const topic = await createPartition(cluster, [2]);
      await appendEach(topic, node, values);
      await fillLog(cluster);
      await node.stop();
      await strike(node);
      await cluster.start();
      await cluster.until('it is readmitted', isReadmitted(cluster, node));
      t.deepEqual(await topic.values(node), values);
      await cluster.node(1).stop();
      t.like(await create(node, 'later'), { ok: true });
    }));
}

test('a voter that loses its state again while it is readmitted does not stop the quorum', (t) =>
  scenario(t, {}, async (cluster) => {
    const leader = cluster.controller;
    const [node] = cluster.others(leader);
    node.wipe();
    await node.start();
    await cluster.until('it has two seats', () => cluster.log.named('quorum.voters-changed')[0]);
    node.wipe();
    t.like(await create(leader, 'meanwhile'), { ok: true });
    await leader.restart();
    await cluster.start();
    await cluster.until('it is readmitted', () => {
      const { voters, brokers } = node.operations.cluster;
      return (
        voters.length === 3 && voters.every(({ id, diskId }) => brokers.get(id).diskId === diskId)
      );
    });
    await leader.stop();
    t.like(await create(node, 'later'), { ok: true });
  }));

test('voters whose metadata logs are all damaged carry on from their snapshots', (t) =>
  scenario(t, {}, async (cluster) => {
    await fillLog(cluster);
    const names = topicNames(cluster.controller);
    await cluster.sleep(40_000);
    for (const node of cluster.nodes) node.crash();
    for (const node of cluster.nodes) await corrupt(node, SEGMENTS, `filler-${node.id}`);
    await cluster.start();
    t.deepEqual(cluster.nodes.map(topicNames), [names, names, names]);
    t.deepEqual(cluster.log.named('metadata.discarded'), []);
  }));

test('a voter that has forgotten a committed change elects nobody without it', (t) =>
  scenario(t, {}, async (cluster) => {
    const leader = cluster.controller;
    const [forgetful, behind] = cluster.others(leader);
    behind.crash();
    unwrap(await create(leader, 'committed'));
    leader.crash();
    forgetful.crash();
    remove(forgetful, JOURNAL);
    const elections = cluster.log.named('quorum.elected').length;
    await Promise.all([forgetful.start(), behind.start()]);
    await cluster.sleep(20_000);
    t.is(cluster.log.named('quorum.elected').length, elections);
    t.like(cluster.log.named('quorum.voter-lost-metadata')[0].fields, { voter: forgetful.id });
    await cluster.start();
    t.deepEqual(cluster.nodes.map(topicNames), [['committed'], ['committed'], ['committed']]);
  }));

test('a voter whose last write looks torn waits to hear every voter', (t) =>
  scenario(t, {}, async (cluster) => {
    const leader = cluster.controller;
    const [torn, behind] = cluster.others(leader);
    await behind.stop();
    unwrap(await create(leader, 'committed'));
    leader.crash();
    torn.crash();
    await corrupt(torn, JOURNAL, 'committed');
    await Promise.all([torn.start(), behind.start()]);
    await cluster.sleep(3000);
    await cluster.start();
    t.deepEqual(cluster.nodes.map(topicNames), [['committed'], ['committed'], ['committed']]);
  }));

test('a voter that outlived the wait, and knows of a lost change, stops and says so', (t) => {
  const failures = [];
  return scenario(t, { onNodeFailure: (error) => failures.push(error) }, async (cluster) => {
    const leader = cluster.controller;
    const [torn, behind] = cluster.others(leader);
    await behind.stop();
    unwrap(await create(leader, 'committed'));
    leader.pause();
    torn.crash();
    await corrupt(torn, JOURNAL, 'committed');
    await Promise.all([torn.start(), behind.start()]);
    await cluster.until('they go on', () => torn.state === 'ready');
    leader.resume();
    await cluster.until('it stops', () => failures[0]);
    t.like(failures, [{ code: 'STORAGE_FAILED' }]);
    t.regex(failures[0].message, /quorum has lost offsets \d+ to \d+ of the metadata log/);
  });
});

test('voters that have all lost their metadata found no second cluster, and keep their data', (t) =>
  scenario(t, {}, async (cluster) => {
    const topic = await createPartition(cluster, [1, 2]);
    await appendEach(topic, cluster.node(1), values);
    await Promise.all(cluster.nodes.map((node) => node.stop()));
    cluster.node(1).disk.remove('metadata');
    cluster.node(2).disk.remove('metadata');
    cluster.node(3).wipe();
    const elections = cluster.log.named('quorum.elected').length;
    await Promise.all(cluster.nodes.map((node) => node.start()));
    await cluster.sleep(20_000);
    t.is(cluster.log.named('quorum.elected').length, elections);
    t.is(cluster.log.named('metadata.discarded').length, 2);
    t.true(
      cluster
        .node(1)
        .disk.files()
        .some(({ path }) => path.includes(topic.topicId)),
    );
  }));

test('damage found while a follower copies the metadata log is replaced by a snapshot', (t) =>
  scenario(t, { voters: 1, observers: 1, settings: oftenSnapshots }, async (cluster) => {
    const [voter, observer] = cluster.nodes;
    unwrap(await create(voter, 'early'));
    for (let index = 0; snapshotKeys(voter).length === 0; index++)
      unwrap(await create(voter, `filler-${index}`));
    await voter.stop();
    observer.wipe();
    await corrupt(voter, SEGMENTS, 'early');
    await cluster.start();
    t.deepEqual(topicNames(observer), topicNames(voter));
    t.truthy(cluster.log.named('metadata.mended')[0]);
  }));

test('a sole voter starts from either snapshot, and without both it stops and says why', (t) => {
  const failures = [];
  const onNodeFailure = (error) => failures.push(error);
  return scenario(t, { voters: 1, settings: oftenSnapshots, onNodeFailure }, async (cluster) => {
    const node = cluster.node(1);
    for (const slot of [0, 1]) {
      for (let index = 0; index < 20; index++) unwrap(await create(node, `topic-${slot}-${index}`));
      const names = topicNames(node);
      await node.stop();
      node.disk.loseState([snapshotKeys(node)[slot]]);
      await cluster.start();
      t.deepEqual(topicNames(node), names);
    }
    await node.stop();
    loseSnapshots(node);
    await node.start();
    t.like(failures, [{ code: 'STORAGE_FAILED' }]);
    t.regex(
      failures[0].message,
      /snapshot .* is damaged or missing, and the cluster has too few other voters/,
    );
  });
});
