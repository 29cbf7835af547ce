import { accessTest } from '../support/access-scenario.ts';

const saltAt = ({ gatekeeper }) => String(gatekeeper.madeUpSalt('nobody', 'SCRAM-SHA-256'));

accessTest(
  'a made-up salt rests on a secret that every node has, and that later users leave alone',
  { voters: 3, settings: { 'metadata.log.max.record.bytes.between.snapshots': '1' } },
  async (t, { cluster, root }) => {
    const fromClusterId = saltAt(cluster.node(1));
    await root.access.setPassword('alice', 'secret');
    const salt = saltAt(cluster.node(1));
    t.not(salt, fromClusterId);
    await root.access.deleteUser('alice');
    await root.access.setPassword('bob', 'secret');
    cluster.node(3).wipe();
    await cluster.start();
    await cluster.until(
      'it has bob',
      () => cluster.node(3).gatekeeper.knownCredentials('bob').length > 0,
    );
    t.deepEqual(cluster.nodes.map(saltAt), [salt, salt, salt]);
  },
);
