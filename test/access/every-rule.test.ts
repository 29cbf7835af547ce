/**
 * The guard by itself. Adapters ask about rights early, so a test through them would not notice a
 * row of the guard that lets everybody through.
 */
import { accessTest, callerOf } from '../support/access-scenario.ts';
import { isRefusal } from '../../src/model/access-operations.ts';

/** These need no right. What they show is filtered, which the tests of each interface check. */
const OPEN = [
  'refreshCluster',
  'settingsOf',
  'watch',
  ...['permits', 'check', 'findTopic', 'whenCurrent', 'charge'].map((name) => `access.${name}`),
  'groups.list',
  'transactions.list',
  'inspection.measureTopics',
  'inspection.findBlockages',
];

function* callsIn(group, path = '') {
  for (const [name, member] of Object.entries(group)) {
    if (typeof member === 'function') yield [path + name, member];
    else if (!path && name !== 'cluster' && name !== 'settings') yield* callsIn(member, `${name}.`);
  }
}

accessTest(
  'every row of the guard refuses a caller with no rights',
  {},
  async (t, { cluster, root }) => {
    const { id: topicId } = await root.describeTopic('secret');
    const names = { name: 'secret', groupId: 'g', transactionalId: 'job', id: 'g' };
    const request = { ...names, topicId, partition: 0, timeoutMs: 1000, forward: true };
    const calls = new Map(callsIn(cluster.node(1).gatekeeper.operationsFor(callerOf('nobody'))));
    const ask = (name, ...args) =>
      ['append', 'fetch', 'findOffset'].includes(name)
        ? new Promise((reply) => calls.get(name)(request, reply))
        : calls.get(name)(...args);
    const kinds = ['broker', 'quorum', 'controller', 'replica', 'group', 'transaction'];
    const argumentLists = {
      findTopic: [['secret', 0, 1000]],
      findCoordinator: ['__consumer_offsets', '__transaction_state'].map((one) => [one, 'g', 1000]),
      'inspection.watchActor': kinds.map((kind) => [1, { ...request, kind }, 1000]),
    };
    for (const name of OPEN) t.true(calls.delete(name), name);
    for (const name of calls.keys()) {
      const usual = name.startsWith('inspection.') ? [1, request, 1000] : [request, 1000];
      for (const args of argumentLists[name] ?? [usual]) {
        t.true(isRefusal(await ask(name, ...args)), name);
      }
    }
  },
);
