import { unwrap } from '../../src/model/errors.ts';
import { accessTest, aclOf, callerOf, loggedBy } from '../support/access-scenario.ts';

const RIGHT = 'alice Read topic input';

/** What the node would say to a read by alice. */
const verdictAt = (node) =>
  node.gatekeeper.operationsFor(callerOf('alice')).access.check('Read', 'topic', 'input')?.code ??
  'allowed';

accessTest(
  'a revocation outwaits a broker that it cannot reach',
  { voters: 3 },
  async (t, { cluster, grant }) => {
    await grant(RIGHT);
    const [cutOff] = cluster.others(cluster.controller);
    const mend = cluster.separate([cutOff]);
    t.is(verdictAt(cutOff), 'allowed');
    unwrap(await cluster.controller.operations.access.deleteAcls(aclOf(RIGHT), 10_000));
    t.is(verdictAt(cutOff), 'UNAVAILABLE');
    t.is((await cutOff.gatekeeper.findCredentials('alice', 500)).code, 'UNAVAILABLE');
    t.is(cutOff.gatekeeper.operationsFor(callerOf('alice')).cluster.topicsByName.size, 0);
    t.is(loggedBy(cluster, 'access.lease-lapsed').length, 1);

    mend();
    await cluster.until('it decides again', () => verdictAt(cutOff) !== 'UNAVAILABLE');
    t.is(verdictAt(cutOff), 'TOPIC_AUTHORIZATION_FAILED');
  },
);

accessTest(
  'a node that starts with old ACLs and no quorum serves only its super users',
  { voters: 3 },
  async (t, { cluster, grant, revoke }) => {
    await grant(RIGHT);
    const late = cluster.node(3);
    await late.stop();
    await revoke(RIGHT);
    const mend = cluster.separate([late]);
    await late.start();
    await cluster.sleep(1000);
    t.is(verdictAt(late), 'UNAVAILABLE');
    const { access } = late.gatekeeper.operationsFor(callerOf('root'));
    t.is(access.check('Alter', 'cluster'), undefined);
    mend();
    await cluster.until('it decides', () => verdictAt(late) !== 'UNAVAILABLE');
    t.is(verdictAt(late), 'TOPIC_AUTHORIZATION_FAILED');
  },
);

accessTest(
  'users, ACLs and quotas reach a wiped node by snapshot, and outlast a power cut',
  { voters: 3, settings: { 'metadata.log.max.record.bytes.between.snapshots': '1' } },
  async (t, { cluster, root, grant, revoke }) => {
    await root.access.setPassword('alice', 'secret');
    await root.access.setQuota({ user: '' }, { producer_byte_rate: 5 });
    await grant(RIGHT, 'bob Read topic input');
    await revoke('bob Read topic input');
    const stateAt = async ({ operations: { access }, gatekeeper }) => [
      unwrap(await access.listAcls({}, 10_000)),
      unwrap(await access.listQuotas(10_000)),
      gatekeeper.knownCredentials('alice'),
    ];
    const expected = await stateAt(cluster.node(1));
    t.deepEqual(
      expected.map(({ length }) => length),
      [1, 1, 2],
    );

    cluster.node(3).wipe();
    await cluster.start();
    t.deepEqual(await stateAt(cluster.node(3)), expected);
    await cluster.sleep(5000);
    for (const node of cluster.nodes) node.losePower();
    await cluster.start();
    for (const node of cluster.nodes) t.deepEqual(await stateAt(node), expected);
  },
);

const faults = [
  (cluster, node) => cluster.separate([node]),
  (cluster, node) => cluster.cut(cluster.others(node), [node]),
  (cluster, node) => cluster.cut([node], cluster.others(node)),
  (_, node) => (node.crash(), () => node.start()),
  (_, node) => (node.pause(), () => node.resume()),
];

accessTest(
  'once a change is answered, no node decides otherwise, through any fault',
  { voters: 3, observers: 1 },
  async (t, { cluster, root }) => {
    const pick = (items) => items[Math.floor(cluster.random.fraction() * items.length)];
    let settled;
    let checks = 0;
    const wrong = [];
    const check = () => {
      for (const node of cluster.nodes.filter(({ state }) =>
        ['joining', 'ready'].includes(state),
      )) {
        const verdict = verdictAt(node);
        if (!settled || verdict === 'UNAVAILABLE') continue;
        checks++;
        if (verdict !== settled) wrong.push(`node ${node.id}: ${verdict}`);
      }
    };
    for (let round = 0; round < 10; round++) {
      const victim =
        round % 3 === 0
          ? await cluster.until('a controller', () => cluster.controller)
          : pick(cluster.nodes);
      const faulted = cluster
        .sleep(pick([0, 1, 5, 150]))
        .then(() => faults[round % faults.length](cluster, victim));
      const grants = round % 2 === 0;
      settled = undefined;
      const change = () =>
        grants ? root.access.createAcls([aclOf(RIGHT)]) : root.access.deleteAcls(aclOf(RIGHT));
      // A change whose answer was lost is made again, and the repeat must hold as well.
      while (
        !(await change().then(
          () => true,
          () => false,
        ))
      )
        await cluster.sleep(100);
      settled = grants ? 'allowed' : 'TOPIC_AUTHORIZATION_FAILED';
      check();
      await (
        await faulted
      )();
      await cluster.until('all decide again', () => {
        check();
        return cluster.readyNodes.filter((node) => verdictAt(node) === settled).length === 4;
      });
    }
    t.deepEqual(wrong, []);
    t.true(checks > 100);
  },
);
