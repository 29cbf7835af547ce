import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { SimulatedCluster } from '../../src/verify/simulator/simulated-cluster.ts';
import { createPartition, scenario } from '../support/scenario.ts';

const TIMEOUT_MS = 10_000;
const describe = async (node) => unwrap(await node.operations.describeQuorum(TIMEOUT_MS));
const voterIds = (node) => node.operations.cluster.voters.map(({ id }) => id);
const create = (node, name, timeoutMs = TIMEOUT_MS) =>
  node.operations.createTopic({ name, replicaCount: 1, settings: {} }, timeoutMs);

test('a partly connected node never deposes the leader', (t) =>
  scenario(t, {}, async (cluster) => {
    const leader = cluster.controller;
    const [cutOff, bridge] = cluster.others(leader);
    const { epoch } = await describe(leader);
    const mend = cluster.separate([cutOff], [leader]);
    await cluster.sleep(20_000);
    mend();
    await cluster.sleep(3000);
    t.like(await describe(bridge), { leaderId: leader.id, epoch });
    t.is(cutOff.operations.controllerId, leader.id);
  }));

test('a leader that hears no majority steps down, so that the rest can elect another', (t) =>
  scenario(t, { voters: 5 }, async (cluster) => {
    const leader = cluster.controller;
    const [bridge, ...rest] = cluster.others(leader);
    // The one follower that still hears it would refuse every pre-vote for as long as it led.
    cluster.separate([leader], rest);
    rest[0].crash();
    await cluster.until('it steps down', () => leader.operations.controllerId !== leader.id);
    t.like(await create(bridge, 'after'), { ok: true });
  }));

test('voter changes from two epochs never form disjoint majorities', (t) =>
  scenario(t, { observers: 2 }, async (cluster) => {
    const first = cluster.controller;
    const rest = cluster.others(first);
    // Only the new voter hears of its own admission, and it cannot commit: two of four.
    const mend = cluster.separate([first, cluster.node(4)]);
    const adding = first.operations.addVoter(4, 800);
    const second = first.operations.addVoter(5, 800);
    t.like(await adding, { ok: false, outcome: 'unknown' });
    t.like(await second, { ok: false, outcome: 'failed' });
    const other = rest.find(({ id }) => id <= 3);
    await cluster.until(
      'the others elect',
      () => ![-1, first.id].includes(other.operations.controllerId),
    );
    unwrap(await other.operations.addVoter(5, TIMEOUT_MS));
    t.like(await create(first, 'minority', 3000), { ok: false });
    mend();
    await cluster.until('all agree', () =>
      cluster.nodes.every((node) => voterIds(node).join() === '1,2,3,5'),
    );
    t.true(cluster.log.named('metadata.truncated').length > 0);
  }));

test('a voter change counts from when it is appended', (t) =>
  scenario(t, { voters: 1, observers: 1 }, async (cluster) => {
    await cluster.sleep(500);
    const mend = cluster.separate([cluster.node(2)]);
    t.like(await cluster.node(1).operations.addVoter(2, 500), { ok: false, outcome: 'unknown' });
    mend();
    await cluster.until('it commits', () => voterIds(cluster.node(1)).join() === '1,2');
  }));

test('a new leader changes no voter before it has committed in its own epoch', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    const old = cluster.controller;
    const elections = cluster.log.named('quorum.elected').length;
    const voters = cluster.others(old, cluster.node(4));
    old.crash();
    while (cluster.log.named('quorum.elected').length === elections) await cluster.sleep(0.05);
    const leader = voters.find((node) => node.operations.controllerId === node.id);
    cluster.separate(
      [leader],
      voters.filter((node) => node !== leader),
    );
    t.like(await leader.operations.addVoter(4, 700), { code: 'NOT_CONTROLLER', outcome: 'failed' });
    t.is(cluster.log.named('quorum.voters-changed').length, 0);
  }));

test('a wiped node does not vote again, until the controller has readmitted its new disk', (t) =>
  scenario(t, {}, async (cluster) => {
    const leader = cluster.controller;
    const [wiped, behind] = cluster.others(leader);
    behind.crash();
    unwrap(await create(leader, 'committed'));
    const oldDisk = leader.operations.cluster.brokers.get(wiped.id).diskId;
    leader.crash();
    wiped.wipe();
    const elections = cluster.log.named('quorum.elected').length;
    await Promise.all([wiped.start(), behind.start()]);
    await cluster.sleep(10_000);
    t.is(cluster.log.named('quorum.elected').length, elections);

    await cluster.start();
    const disks = () => leader.operations.cluster.voters.map(({ diskId }) => diskId);
    await cluster.until(
      'it is readmitted',
      () => disks().length === 3 && !disks().includes(oldDisk),
    );
    leader.crash();
    unwrap(await wiped.operations.refreshCluster(TIMEOUT_MS));
    t.like(await wiped.operations.findTopic('committed', 0, TIMEOUT_MS), { ok: true });
    t.like(await create(wiped, 'later'), { ok: true });
  }));

test('founding a cluster takes all of its first voters', async (t) => {
  const cluster = new SimulatedCluster();
  await cluster.run(async () => {
    await Promise.all([cluster.node(1).start(), cluster.node(2).start()]);
    await cluster.sleep(10_000);
    t.is(cluster.log.named('quorum.candidate').length, 0);
    await cluster.start();
    const { voters, brokers } = cluster.controller.operations.cluster;
    t.deepEqual(
      voters.map(({ diskId }) => diskId),
      [1, 2, 3].map((id) => brokers.get(id).diskId),
    );
  });
});

test('a node that was away catches up from a snapshot, and learns what was deleted', (t) =>
  scenario(
    t,
    { settings: { 'metadata.log.max.record.bytes.between.snapshots': '300' } },
    async (cluster) => {
      const leader = cluster.controller;
      const [away] = cluster.others(leader);
      const doomed = await createPartition(cluster, [1, 2, 3], { name: 'doomed' });
      unwrap(await doomed.append(leader, 'a'));
      await away.stop();
      unwrap(await leader.operations.deleteTopic({ name: 'doomed' }, TIMEOUT_MS));
      for (let index = 0; index < 12; index++) unwrap(await create(leader, `topic-${index}`));
      await cluster.start();
      t.true(cluster.log.named('metadata.snapshot-installed').length > 0);
      t.is(away.operations.cluster.topicsByName.size, 12);
      t.like(await doomed.append(away, 'b'), {
        code: 'UNKNOWN_TOPIC',
        message: 'Topic "doomed" has been deleted.',
      });
      for (const node of cluster.nodes) node.losePower();
      await cluster.start();
      for (const node of cluster.nodes) t.is(node.operations.cluster.topicsByName.size, 12);
    },
  ));

test('leadership is transferred to the voter that was named', (t) =>
  scenario(t, { observers: 1 }, async (cluster) => {
    const observer = cluster.node(4);
    for (const id of [1, 2, 3, 1]) {
      unwrap(await observer.operations.transferQuorumLeadership(id, TIMEOUT_MS));
      t.is((await describe(observer)).leaderId, id);
    }
    t.like(await observer.operations.transferQuorumLeadership(4, TIMEOUT_MS), {
      code: 'INVALID_VOTER_CHANGE',
    });
    t.is(cluster.log.named('broker.fenced').length, 0);
  }));

test('every voter can be replaced, the leader included', (t) =>
  scenario(t, { observers: 3 }, async (cluster) => {
    const { operations } = cluster.node(6);
    for (const id of [1, 2, 3]) {
      unwrap(await operations.addVoter(id + 3, TIMEOUT_MS));
      unwrap(await operations.removeVoter(id, TIMEOUT_MS));
    }
    await cluster.node(4).restart();
    await cluster.start();
    for (const id of [1, 2, 3]) cluster.node(id).crash();
    t.deepEqual(
      (await describe(cluster.node(4))).voters.map(({ id }) => id),
      [4, 5, 6],
    );
  }));

test('a removal that would leave no live majority is refused', (t) =>
  scenario(t, {}, async (cluster) => {
    const leader = cluster.controller;
    const [dead, live] = cluster.others(leader);
    dead.crash();
    await cluster.sleep(100);
    t.like(await leader.operations.removeVoter(live.id, 500), { ok: false, outcome: 'failed' });
    t.like(await leader.operations.removeVoter(dead.id, 500), { ok: true });
  }));

test('a deposed controller answers nothing from its own memory', (t) =>
  scenario(t, {}, async (cluster) => {
    const old = cluster.controller;
    old.pause();
    await cluster.sleep(5000);
    unwrap(await create(cluster.others(old)[0], 'new'));
    cluster.separate([old]);
    old.resume();
    t.not((await old.operations.findTopic('new', 0, 2000)).code, 'UNKNOWN_TOPIC');
    t.false((await old.operations.refreshCluster(2000)).ok);
  }));

test('a voter that alone knows of its own removal still stands, and then hands over', (t) =>
  scenario(t, { voters: 4 }, async (cluster) => {
    const leader = cluster.controller;
    const [leaving, ...rest] = cluster.others(leader);
    await cluster.sleep(500);
    cluster.cut([leader], rest);
    void leader.operations.removeVoter(leaving.id, 500);
    await cluster.sleep(200);
    leader.losePower();
    await cluster.until('a voter leads', () => rest.includes(cluster.controller));
    t.deepEqual(
      (await describe(rest[0])).voters.map(({ id }) => id),
      cluster.others(leaving).map(({ id }) => id),
    );
  }));

async function growAndWipeTheFounder(cluster) {
  const founder = cluster.node(1);
  await createPartition(cluster, [2, 3], { name: 'real' });
  for (const id of [2, 3]) unwrap(await founder.operations.addVoter(id, TIMEOUT_MS));
  founder.wipe();
  await cluster.sleep(3000);
  return founder;
}

const topicNames = (node) => [...node.operations.cluster.topicsByName.keys()];

test('a wiped sole founder rejoins the cluster that has grown around it', (t) =>
  scenario(t, { voters: 1, observers: 2 }, async (cluster) => {
    const founder = await growAndWipeTheFounder(cluster);
    await cluster.start();
    t.deepEqual(topicNames(founder), ['real']);
  }));

test('two clusters that were founded under one cluster.id never mix their logs', (t) =>
  scenario(t, { voters: 1, observers: 2, settings: { 'cluster.id': 'same' } }, async (cluster) => {
    const founder = await growAndWipeTheFounder(cluster);
    const mend = cluster.separate([founder]);
    await cluster.start();
    unwrap(await create(founder, 'fake'));
    mend();
    await cluster.sleep(10_000);
    t.deepEqual([topicNames(founder), topicNames(cluster.node(2))], [['fake'], ['real']]);
    t.regex(cluster.log.named('peer.refused')[0].fields.complaint, /founded apart/);
  }));
