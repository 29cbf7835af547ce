import { pbkdf2Sync } from 'node:crypto';
import test from 'ava';
import { credentialFromPassword } from '../../../src/model/access-credentials.ts';
import * as access from '../../../src/api/kafka/messages/access.ts';
import { DescribeCluster, Metadata } from '../../../src/api/kafka/messages/cluster.ts';
import { Fetch, Produce } from '../../../src/api/kafka/messages/data.ts';
import { ConsumerGroupDescribe } from '../../../src/api/kafka/messages/groups.ts';
import { DeleteTopics } from '../../../src/api/kafka/messages/topics.ts';
import { EndTxn, InitProducerId } from '../../../src/api/kafka/messages/transactions.ts';
import { unwrap } from '../../../src/model/errors.ts';
import { aclOf, callerOf, ENFORCING } from '../../support/access-scenario.ts';
import { batchOf, fetchRequest, produceRequest, valuesOf } from '../../support/kafka-client.ts';
import { joinConsumerGroup, TransactionalProducer } from '../../support/kafka-coordinated.ts';
import { kafkaScenario } from '../../support/kafka-scenario.ts';

const [TOPIC_REFUSED, CLUSTER_REFUSED] = [29, 31];
const codesOf = (items) => items.map(({ errorCode }) => errorCode);
const bitsOf = (field) => [...Array(16).keys()].filter((code) => field & (1 << code));

/** The node has the topics `topic` and `secret`. */
function rightsTest(title, script, voters = 1) {
  test.serial(title, (t) =>
    kafkaScenario(t, { voters, settings: ENFORCING }, async (cluster, connect) => {
      const as = (user, node?) => connect(node, callerOf(user));
      const root = as('root');
      const [topic, secret] = [await root.createTopic('topic'), await root.createTopic('secret')];
      const { access: admin } = cluster.node(1).operations;
      const grant = async (...texts) => unwrap(await admin.createAcls(texts.map(aclOf), 10_000));
      const revoke = async (text) => unwrap(await admin.deleteAcls(aclOf(text), 10_000));
      await script(t, { cluster, as, root, admin, grant, revoke, topic, secret });
    }),
  );
}

rightsTest(
  'one request is answered topic by topic, and tells nothing of what exists',
  async (t, { as, grant, secret }) => {
    await grant('alice Write topic to*');
    const names = ['topic', 'secret', 'absent', 'too'];
    const topicData = names.flatMap((name) => produceRequest(name, batchOf('a')).topicData);
    const { responses } = await as('alice').call(
      Produce,
      { acks: -1, timeoutMs: 1000, topicData },
      12,
    );
    t.deepEqual(codesOf(responses.flatMap((each) => each.partitionResponses)), [0, 29, 29, 3]);

    const ask = async (topics) => (await as('alice').call(Metadata, { topics })).topics;
    t.deepEqual(codesOf(await ask(names.map((name) => ({ name })))), [0, 29, 29, 29]);
    t.deepEqual(
      (await ask(null)).map(({ name }) => name),
      ['topic'],
    );
    const byId = [{ name: null, topicId: secret.topicId }];
    t.like(await ask(byId), [{ errorCode: TOPIC_REFUSED, name: null, partitions: [] }]);
    const deletion = await as('alice').call(DeleteTopics, { topics: byId, timeoutMs: 1000 });
    t.like(deletion.responses, [{ errorCode: TOPIC_REFUSED, name: null }]);
    t.notRegex(deletion.responses[0].errorMessage, /secret/);
  },
);

rightsTest(
  'Create on the cluster makes any topic, without showing its settings',
  async (t, { as, grant }) => {
    await grant('alice Create cluster');
    const created = await as('alice').createTopic('new');
    t.like(created, { errorCode: 0, topicConfigErrorCode: TOPIC_REFUSED, numPartitions: -1 });
  },
);

rightsTest('a producer id takes the right to write to some topic', async (t, { as, grant }) => {
  await grant('alice Write topic a*', 'bob Write topic ab*', 'bob -Write topic a*');
  const ask = (user) => as(user).call(InitProducerId, { transactionTimeoutMs: 0 });
  t.deepEqual(codesOf([await ask('alice'), await ask('bob')]), [0, CLUSTER_REFUSED]);
});

rightsTest('authorised operations are the caller’s own', async (t, { as, grant }) => {
  await grant('alice Read topic topic', 'alice AlterConfigs topic topic', 'bob Alter cluster');
  const asked = { topics: [{ name: 'topic' }], includeTopicAuthorizedOperations: true };
  const { topics } = await as('alice').call(Metadata, asked);
  t.deepEqual(bitsOf(topics[0].topicAuthorizedOperations), [3, 8, 10, 11]);
  const onCluster = async (user) =>
    (await as(user).call(DescribeCluster, { includeClusterAuthorizedOperations: true }))
      .clusterAuthorizedOperations;
  t.deepEqual([bitsOf(await onCluster('alice')), bitsOf(await onCluster('bob'))], [[], [7, 8]]);
});

rightsTest(
  'a fetch that waits in a session gets nothing once its right has gone',
  async (t, { as, root, grant, revoke, topic }) => {
    await grant('alice Read topic topic');
    const alice = as('alice');
    const { sessionId } = await alice.call(
      Fetch,
      fetchRequest(topic, { 0: 0 }, { sessionEpoch: 0 }),
    );
    const next = { sessionId, maxWaitMs: 30_000, minBytes: 1, topics: [] };
    const waiting = alice.call(Fetch, { ...next, sessionEpoch: 1 });
    await revoke('alice Read topic topic');
    await root.produce('topic', batchOf('a'));
    const [refused] = (await waiting).responses[0].partitions;
    t.deepEqual([refused.errorCode, valuesOf(refused)], [TOPIC_REFUSED, []]);

    await grant('alice Read topic topic');
    const { responses } = await alice.call(Fetch, { ...next, sessionEpoch: 2 });
    t.deepEqual(valuesOf(responses[0].partitions[0]), ['a']);
  },
);

rightsTest(
  'a pattern is assigned only what its member may describe',
  async (t, { as, root, grant, topic }) => {
    await grant('* Read group *', 'alice Describe topic topic');
    const pattern = { subscribedTopicNames: null, subscribedTopicRegex: '.*' };
    const { assignment } = await joinConsumerGroup(as('alice'), 'own', pattern);
    t.deepEqual(assignment.topicPartitions, [{ topicId: topic.topicId, partitions: [0] }]);
    await joinConsumerGroup(root, 'wide', pattern);
    const { groups } = await as('alice').call(ConsumerGroupDescribe, { groupIds: ['own', 'wide'] });
    t.deepEqual(codesOf(groups), [0, TOPIC_REFUSED]);
  },
);

rightsTest('naming another’s producer does not cut its connection', async (t, { as, grant }) => {
  await grant(
    '* Write topic topic',
    'app Write transactional-id job',
    'other Write transactional-id own',
  );
  const producer = await TransactionalProducer.start(as('app'), 'job', 1);
  t.is(await producer.send('a'), 0);
  for (const transactionalId of ['job', 'own']) {
    const forged = { ...producer.claim, transactionalId, committed: false };
    t.not((await as('other').call(EndTxn, forged, 3)).errorCode, 0);
  }
  t.is(await producer.end(true), 0);
});

rightsTest(
  'a node that is unsure of its ACLs sends clients elsewhere, and lists nothing',
  async (t, { cluster, as, grant }) => {
    await grant('alice All topic topic');
    const node = cluster.leaderOf('topic');
    cluster.separate([node]);
    await cluster.sleep(4000);
    t.is((await as('alice', node).fetch('topic', 0)).errorCode, 6);
    t.is((await as('alice', node).produce('topic', batchOf('a'))).errorCode, 6);
    await t.throwsAsync(as('alice', node).call(Metadata, { topics: null }), { message: /closed/ });
  },
  3,
);

rightsTest(
  'a client past its rate is told to wait, and made to, on any connection',
  async (t, { cluster, as, admin, grant }) => {
    await grant('alice All topic topic');
    const set = { producer_byte_rate: 10_000, consumer_byte_rate: 20_000 };
    unwrap(await admin.changeQuota({ clientId: 'keelson', set, unset: [] }, 10_000));
    const clock = cluster.scheduler.clock();
    for (const [api, request, waitMs] of [
      [Produce, () => produceRequest('topic', batchOf('x'.repeat(60_000))), 5000],
      [Fetch, () => fetchRequest('topic', { 0: 1 }), 2000],
    ]) {
      const { throttleTimeMs } = await as('alice').call(api, request(), 12);
      t.true(Math.abs(throttleTimeMs - waitMs) < 50, String(throttleTimeMs));
      const beganMs = clock.monotonicMs();
      const [muted, other] = [as('alice'), as('alice')];
      const answered = muted.call(api, request(), 12);
      t.false(muted.wire.reading);
      await other.describeTopic('topic');
      t.true(clock.monotonicMs() - beganMs < 50);
      await answered;
      // Once it has started, a write still waits for the disk.
      const lateMs = clock.monotonicMs() - beganMs - waitMs;
      t.true(lateMs > -50 && lateMs < 200, String(lateMs));
    }
  },
);

rightsTest(
  'a fetch that its client gave up while it was muted is neither kept nor charged',
  async (t, { cluster, as, root, admin, grant }) => {
    await grant('alice Read topic topic');
    const quota = { user: 'alice', set: { consumer_byte_rate: 1000 }, unset: [] };
    unwrap(await admin.changeQuota(quota, 10_000));
    await root.produce('topic', batchOf('x'.repeat(60_000)));
    const fetch = (client) => client.call(Fetch, fetchRequest('topic', { 0: 0 }), 12);
    await fetch(as('alice'));
    const impatient = as('alice');
    const abandoned = t.throwsAsync(fetch(impatient), { message: /closed/ });
    impatient.wire.end();
    await cluster.sleep(100);
    t.true(impatient.isClosed);
    await abandoned;
    await cluster.sleep(60_000);
    const { access: own } = cluster.node(1).gatekeeper.operationsFor(callerOf('alice'));
    t.is(own.charge('consumer_byte_rate', '', 0), 0);
  },
);

const anyAcl = { resourceTypeFilter: 1, patternTypeFilter: 1, operation: 1, permissionType: 1 };

rightsTest(
  'ACLs are made, found and deleted, and a bad one fails alone',
  async (t, { root, admin }) => {
    const entry = { principal: 'User:alice', host: '*', operation: 3, permissionType: 3 };
    const good = { resourceType: 2, resourceName: 'to', resourcePatternType: 4, ...entry };
    const denial = { ...good, resourceType: 5, operation: 4, permissionType: 2 };
    const creations = [
      good,
      { ...good, host: 'app.example' },
      { ...good, resourceType: 6 },
      denial,
    ];
    t.deepEqual(
      codesOf((await root.call(access.CreateAcls, { creations })).results),
      [0, 42, 42, 0],
    );
    t.deepEqual(
      unwrap(await admin.listAcls({}, 1000)),
      ['alice Read topic to*', 'alice -Write transactional-id to*'].map(aclOf),
    );

    const bearing = {
      ...anyAcl,
      resourceTypeFilter: 2,
      resourceNameFilter: 'topic',
      patternTypeFilter: 2,
    };
    t.deepEqual((await root.call(access.DescribeAcls, bearing)).resources, [
      { resourceType: 2, resourceName: 'to', patternType: 4, acls: [entry] },
    ]);
    const filters = [{ ...anyAcl, resourceTypeFilter: 6 }, { ...anyAcl, operation: 0 }, bearing];
    const { filterResults } = await root.call(access.DeleteAcls, { filters });
    t.deepEqual(codesOf(filterResults), [0, 42, 0]);
    t.deepEqual(
      filterResults.map(({ matchingAcls }) => matchingAcls.length),
      [0, 0, 1],
    );
  },
);

test.serial('a node that enforces no ACLs says so', (t) =>
  kafkaScenario(t, { voters: 1 }, async (_, connect) => {
    t.is((await connect().call(access.DescribeAcls, anyAcl)).errorCode, 54);
  }),
);

rightsTest('quotas are found by name, by default and by kind', async (t, { root }) => {
  const user = (entityName) => ({ entityType: 'user', entityName });
  const client = { entityType: 'client-id', entityName: 'app' };
  const entities = [
    [user('alice')],
    [user(null)],
    [user('alice'), client],
    [{ ...client, entityType: 'ip' }],
  ];
  const entries = entities.map((entity, at) => ({
    entity,
    ops: [{ key: 'producer_byte_rate', value: at + 1 }],
  }));
  const find = async (matchType, match, strict) => {
    const components = [{ entityType: 'user', matchType, match }];
    const found = await root.call(access.DescribeClientQuotas, { components, strict });
    return found.entries.map(({ values }) => values[0].value);
  };
  await root.call(access.AlterClientQuotas, { entries, validateOnly: true });
  t.deepEqual(await find(2, null), []);
  t.deepEqual(
    codesOf((await root.call(access.AlterClientQuotas, { entries })).entries),
    [0, 0, 0, 42],
  );
  t.deepEqual(
    [
      await find(0, 'alice'),
      await find(0, 'alice', true),
      await find(1, null),
      await find(2, null),
    ],
    [[1, 3], [1], [2], [1, 2, 3]],
  );
});

rightsTest(
  'a salted password gives the keys that the password would',
  async (t, { cluster, root }) => {
    const salt = Buffer.from('salt');
    const saltedPassword = pbkdf2Sync('password', salt, 4096, 32, 'sha256');
    const good = { name: 'alice', mechanism: 1, iterations: 4096, salt, saltedPassword };
    const upsertions = [
      good,
      { ...good, name: 'few', iterations: 4095 },
      { ...good, name: 'short', mechanism: 2 },
      { ...good, name: 'odd', mechanism: 3 },
      { ...good, name: 'ANONYMOUS' },
      ...[1, 2].map(() => ({ ...good, name: 'twice' })),
    ];
    const deletions = [{ name: 'absent', mechanism: 1 }];
    const { results } = await root.call(access.AlterUserScramCredentials, {
      deletions,
      upsertions,
    });
    t.deepEqual(codesOf(results), [91, 0, 93, 93, 33, 93, 92]);
    t.like(cluster.node(1).gatekeeper.knownCredentials('alice'), [
      credentialFromPassword('SCRAM-SHA-256', 'password', salt),
    ]);
    const users = [{ name: 'alice' }, { name: 'few' }];
    t.like((await root.call(access.DescribeUserScramCredentials, { users })).results, [
      { errorCode: 0, credentialInfos: [{ mechanism: 1, iterations: 4096 }] },
      { errorCode: 91 },
    ]);
  },
);
