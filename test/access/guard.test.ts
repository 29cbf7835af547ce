import test from 'ava';
import { decodeRecords } from '../../src/metadata/records.ts';
import { unwrap } from '../../src/model/errors.ts';
import { accessTest, callerOf, callsOf, loggedBy, verdictOf } from '../support/access-scenario.ts';
import { pollFor, valuesOf } from '../support/client-scenario.ts';
import { scenario } from '../support/scenario.ts';

const TOPIC = 'TOPIC_AUTHORIZATION_FAILED';
const GROUP = 'GROUP_AUTHORIZATION_FAILED';
const ID = 'TRANSACTIONAL_ID_AUTHORIZATION_FAILED';

const write = (client, topic, value) => client.append(topic, 0, [{ value }]);

async function readAll(client, topic) {
  const records = [];
  for await (const some of client.read(topic, 0, { until: 'end' })) records.push(...some);
  return valuesOf(records);
}

async function produce(client) {
  const producer = await client.producer('input');
  await producer.send({ value: 'a' }).finally(() => producer.close());
}

async function consume(client) {
  const consumer = client.consumer({ group: 'readers', topics: ['input'] });
  await pollFor(consumer, 1);
  await consumer.commit();
  await consumer.close();
}

async function transform(client) {
  const producer = await client.producer('output', { transactionalId: 'job' });
  const consumer = client.consumer({ group: 'job', topics: ['input'], autoCommit: false });
  try {
    const [{ value }] = await pollFor(consumer, 1);
    await producer.transaction((transaction) => void transaction.send({ value }), { consumer });
  } finally {
    await Promise.allSettled([producer.close(), consumer.close()]);
  }
}

for (const [role, work, rights] of [
  ['a producer', produce, { 'Write topic input': TOPIC }],
  ['a group consumer', consume, { 'Read topic input': TOPIC, 'Read group readers': GROUP }],
  [
    'a transactional job',
    transform,
    {
      'Read topic input': TOPIC,
      'Read group job': GROUP,
      'Write topic output': TOPIC,
      'Write transactional-id job': ID,
    },
  ],
] as const) {
  accessTest(
    `${role} needs each of its documented rights, and no other`,
    {},
    async (t, { cluster, root, as, grant, revoke }) => {
      await write(root, 'input', 'first');
      await grant(...Object.keys(rights).map((right) => `app ${right}`));
      for (const [right, refusal] of Object.entries(rights)) {
        await revoke(`app ${right}`);
        t.is(await verdictOf(work(as('app'))), refusal, right);
        await grant(`app ${right}`);
      }
      t.deepEqual(await readAll(root, 'output'), []);
      await cluster.sleep(50_000);
      const refusalsBefore = loggedBy(cluster, 'access.refused').length;
      await work(as('app'));
      t.is(loggedBy(cluster, 'access.refused').length, refusalsBefore);
    },
  );
}

test.serial('with no authentication, every caller gets the operations themselves', (t) =>
  scenario(t, { voters: 1 }, async (cluster) => {
    const node = cluster.node(1);
    t.true(node.gatekeeper.operationsFor(callerOf('alice')) === node.operations);
  }),
);

accessTest('a denial wins, and a host narrows a right', {}, async (t, { as, grant }) => {
  await grant('* Write topic *', 'alice -Write topic sec*', 'bob -All topic * 10.0.0.9');
  t.is(await verdictOf(write(as('alice'), 'input', 'a')), 'allowed');
  t.is(await verdictOf(write(as('alice'), 'secret', 'a')), TOPIC);
  t.is(await verdictOf(write(as('bob'), 'secret', 'a')), 'allowed');
  t.is(await verdictOf(write(as('bob', { host: '::ffff:10.0.0.9' }), 'secret', 'a')), TOPIC);
});

accessTest(
  'if told to, a node opens what no ACL bears on',
  { settings: { 'allow.everyone.if.no.acl.found': 'true' } },
  async (t, { as, grant }) => {
    await grant('bob Read topic secret');
    t.is(await verdictOf(write(as('alice'), 'input', 'a')), 'allowed');
    t.is(await verdictOf(write(as('alice'), 'secret', 'a')), TOPIC);
  },
);

accessTest(
  'a right on the cluster deletes any topic, but trims none',
  {},
  async (t, { cluster, root, as, grant }) => {
    await write(root, 'secret', 'a');
    await grant('ops All cluster', 'ops Describe topic secret');
    const trimmed = as('ops').trimTopic('secret', { partition: 0, before: 1 });
    t.is(await verdictOf(trimmed), TOPIC);
    const { id } = await root.describeTopic('output');
    const { access } = cluster.node(1).gatekeeper.operationsFor(callerOf('ops'));
    t.like(access.findTopic('Delete', id, true), { name: 'output' });
    t.is(await verdictOf(as('ops').deleteTopic('output')), 'allowed');
  },
);

accessTest(
  'a hidden topic cannot be told from one that does not exist',
  {},
  async (t, { cluster, root, as, grant }) => {
    await grant('alice Describe topic input');
    const alice = as('alice');
    t.deepEqual(
      (await alice.listTopics()).map(({ name }) => name),
      ['input'],
    );
    const told = (topic) =>
      alice.describeTopic(topic).catch(({ message }) => message.replace(topic, ''));
    t.is(await told('secret'), await told('absent'));

    const { id } = await root.describeTopic('secret');
    const operations = cluster.node(1).gatekeeper.operationsFor(callerOf('alice'));
    const byId = await operations.trim({ topicId: id, partition: 0, offset: 0 }, 1000);
    t.is(byId.code, TOPIC);
    t.notRegex(byId.message, /secret/);
  },
);

accessTest(
  'descriptions leave out hidden topics, settings, groups and ids',
  {},
  async (t, { root, as, grant }) => {
    await Promise.all(['input', 'secret'].map((topic) => write(root, topic, 'a')));
    const consumer = root.consumer({ group: 'mixed', topics: ['input', 'secret'] });
    await pollFor(consumer, 2);
    await consumer.commit();
    await root.commitOffsets('secret-group', [{ topic: 'input', partition: 0, offset: 1 }]);
    await root.producer({ transactionalId: 'secret-id' });
    await root.configureTopic('input', { set: { 'retention.ms': 424_242 } });
    await grant('alice Describe topic input', 'alice Describe group mixed');

    const seenBy = async (client) =>
      JSON.stringify([
        await client.listGroups(),
        await client.describeGroup('mixed'),
        await client.committedOffsets('mixed'),
        await client.listTransactions(),
        await client.describeTopic('input'),
      ]);
    for (const hidden of [/"secret"/, /secret-group/, /secret-id/, /424242/]) {
      t.regex(await seenBy(root), hidden);
      t.notRegex(await seenBy(as('alice')), hidden);
    }
    t.like(await as('alice').committedOffsets('mixed'), [{ topic: 'input', offset: 1 }]);
  },
);

accessTest(
  'peer addresses and throttles are for those who may describe the cluster',
  {},
  async (t, { cluster, root, grant }) => {
    await grant('ops Describe cluster');
    await root.placement.throttleMoves({ sendRate: 1000, receiveRate: 2000 });
    const seenBy = async (user) => {
      const [broker] = (await callsOf(cluster, user)('DescribeCluster', {})).brokers;
      return [broker.grpcAddress, broker.peerAddress, broker.sendRate, broker.receiveRate];
    };
    const { grpc, peer } = cluster.node(1).endpoints;
    t.deepEqual(await seenBy('ops'), [grpc, peer, 1000, 2000]);
    t.deepEqual(await seenBy('alice'), [grpc, '', 0, 0]);
  },
);

accessTest(
  'offsets are refused one by one, each in its own place',
  {},
  async (t, { cluster, root, grant }) => {
    await grant('alice Read group g', 'alice Read topic input');
    const [input, secret] = await Promise.all(
      ['input', 'secret'].map((name) => root.describeTopic(name)),
    );
    const offsets = [
      { topicId: secret.id, partition: 0, offset: 1 },
      { topicId: input.id, partition: 7, offset: 1 },
      { topicId: input.id, partition: 0, offset: 2 },
    ];
    const { groups } = cluster.node(1).gatekeeper.operationsFor(callerOf('alice'));
    const request = { groupId: 'g', offsets, timeoutMs: 10_000, forward: true };
    const refusals = unwrap(await groups.commitOffsets(request));
    t.deepEqual([refusals.get(0).code, refusals.has(1), refusals.has(2)], [TOPIC, true, false]);
    t.like(await root.committedOffsets('g'), [{ topic: 'input', offset: 2 }]);
  },
);

accessTest(
  'a revoked right ends open streams before they get another record',
  { voters: 3 },
  async (t, { root, as, grant, revoke }) => {
    await grant('alice Read topic input', 'alice Read group g', 'bob Read topic input');
    await write(root, 'input', 'before');
    const reading = as('alice').read('input', 0)[Symbol.asyncIterator]();
    const member = as('alice').consumer({ group: 'g', topics: ['input'] });
    const loner = as('alice').consumer({ topics: ['input'] });
    const other = as('bob').consumer({ topics: ['input'] });
    await Promise.all([reading.next(), ...[member, loner, other].map((one) => pollFor(one, 1))]);

    const next = [reading.next(), pollFor(member, 1), pollFor(loner, 1)].map(verdictOf);
    await revoke('alice Read topic input');
    await write(root, 'input', 'after');
    t.deepEqual(await Promise.all(next), [TOPIC, TOPIC, TOPIC]);
    t.deepEqual(valuesOf(await pollFor(other, 1)), ['after']);
  },
);

accessTest(
  'a stream on an idle topic is told of a revoked right too',
  {},
  async (t, { cluster, as, grant, revoke }) => {
    await grant('alice Read topic input');
    const polled = verdictOf(pollFor(as('alice').consumer({ topics: ['input'] }), 1));
    await cluster.sleep(500);
    await revoke('alice Read topic input');
    t.is(await polled, TOPIC);
  },
);

accessTest(
  'a pattern matches what its own member may read, as rights come and go',
  { voters: 3 },
  async (t, { cluster, root, as, grant, revoke }) => {
    await grant(
      '* Read group g',
      'alice Read topic input',
      'bob Read topic secret',
      '* Describe topic *',
    );
    const members = ['alice', 'bob'].map((user) =>
      as(user).consumer({ group: 'g', pattern: '.*', clientId: user, autoCommit: false }),
    );
    const owners = async () => {
      for (let waited = 0; waited < 10; waited++)
        await Promise.all(members.map((one) => one.poll({ timeoutMs: 300 })));
      const { members: all, partitions } = await root.describeGroup('g');
      const userOf = (id) => all.find(({ memberId }) => memberId === id)?.clientId;
      return partitions.flatMap(({ topic, memberId }) =>
        memberId ? `${userOf(memberId)} ${topic}` : [],
      );
    };
    t.deepEqual(await owners(), ['alice input', 'bob secret']);
    await grant('alice Read topic output');
    await revoke('bob Read topic secret');
    t.deepEqual(await owners(), ['alice input', 'alice output']);

    // The next coordinator learns from the log whose pattern it is.
    cluster.leaderOf('__consumer_offsets').crash();
    await root.createTopic('later', { replicas: 2 });
    t.deepEqual(await owners(), ['alice input', 'alice output']);
  },
);

accessTest(
  'a repeated commit gets its first outcome, though a right has gone since',
  {},
  async (t, { cluster, root, grant, revoke }) => {
    await grant(
      'app Write transactional-id job',
      'app Write topic output',
      'app Describe topic output',
    );
    const call = callsOf(cluster, 'app');
    const { producer } = await call('OpenTransactionalProducer', { transactionalId: 'job' });
    const writes = [{ topic: 'output', records: [{ value: Buffer.from('a') }] }];
    const first = await call('Transact', { producer, sequence: 0, writes });
    await revoke('app Write topic output');
    t.deepEqual(await call('Transact', { producer, sequence: 0, writes }), first);
    t.is(await verdictOf(call('Transact', { producer, sequence: 1, writes })), TOPIC);
    t.deepEqual(await readAll(root, 'output'), ['a']);
  },
);

accessTest(
  'handles and cursors lend no right to whoever holds them',
  {},
  async (t, { cluster, root, grant }) => {
    await write(root, 'secret', 'a');
    await grant('thief Write topic output', 'thief Read group own');
    const [owner, thief] = [callsOf(cluster, 'root'), callsOf(cluster, 'thief')];
    const records = [{ value: Buffer.from('b') }];
    const { producerHandle } = await owner('OpenProducer', { topic: 'secret' });
    const { producer } = await owner('OpenTransactionalProducer', { transactionalId: 'job' });
    const { transaction } = await owner('BeginTransaction', {
      producer,
      sequence: 0,
      topics: ['output'],
    });
    const member = await owner('Poll', { subscription: { group: 'g', topics: ['secret'] } });
    const loner = await owner('Poll', { subscription: { topics: ['secret'] } });
    for (const [method, request, refusal] of [
      ['Produce', { topic: 'secret', producerHandle, sequence: 0, records }, TOPIC],
      ['Produce', { topic: 'output', transaction, sequence: 0, records }, ID],
      ['CommitTransaction', { transaction }, ID],
      ['Transact', { producer, sequence: 1 }, ID],
      ['Commit', { cursor: member.cursor }, GROUP],
      ['LeaveGroup', { cursor: member.cursor }, GROUP],
      ['Poll', { subscription: {}, cursor: loner.cursor }, TOPIC],
    ]) {
      t.is(await verdictOf(thief(method, request)), refusal, method);
    }
  },
);

accessTest(
  'a deleted user loses its rights at once, and a namesake does not give them back',
  {},
  async (t, { cluster, root, as, grant }) => {
    await grant('alice Write topic input');
    await root.access.setPassword('alice', 'first');
    const [{ userId }] = cluster.node(1).gatekeeper.knownCredentials('alice');
    const alice = as('alice', { userId });
    await root.access.setPassword('alice', 'second');
    t.is(await verdictOf(write(alice, 'input', 'a')), 'allowed');
    await root.access.deleteUser('alice');
    t.is(await verdictOf(write(alice, 'input', 'a')), TOPIC);
    await root.access.setPassword('alice', 'first');
    t.is(await verdictOf(write(alice, 'input', 'a')), TOPIC);
  },
);

accessTest(
  'neither the metadata log nor the node’s log shows a credential',
  {},
  async (t, { cluster, root }) => {
    await root.access.setPassword('alice', 'correct horse');
    const batches = [];
    for await (const batch of root.readMetadataLog()) batches.push(batch);
    const [user] = batches.flatMap(decodeRecords).flatMap(({ access }) => access?.user ?? []);
    t.like(user, { name: 'alice', credentials: [{ iterations: 4096 }, { iterations: 4096 }] });
    const stored = cluster.node(1).gatekeeper.knownCredentials('alice');
    const secrets = stored.flatMap(({ salt, storedKey, serverKey }) => [
      salt,
      storedKey,
      serverKey,
    ]);
    t.deepEqual(
      secrets.map((bytes) => Buffer.concat(batches).includes(bytes)),
      Array(6).fill(false),
    );
    const decoyKeys = batches
      .flatMap(decodeRecords)
      .flatMap(({ access }) => access?.decoyKey ?? []);
    t.deepEqual(decoyKeys, [Buffer.alloc(32)]);
    t.regex(loggedBy(cluster, 'access.changed')[0], /User:root.*setPassword.*alice/);
    t.notRegex(cluster.log.toString(), /correct horse/);
  },
);

accessTest('a quota that is only validated is not logged', {}, async (t, { cluster }) => {
  const { access } = cluster.node(1).gatekeeper.operationsFor(callerOf('root'));
  const change = { user: 'alice', set: { max_connections: 1 }, unset: [] };
  for (const validateOnly of [true, false])
    unwrap(await access.changeQuota({ ...change, validateOnly }, 10_000));
  t.is(loggedBy(cluster, 'access.changed').length, 1);
});

accessTest(
  'refusals are logged at a bounded rate, and one caller does not hide another',
  {},
  async (t, { cluster }) => {
    const ask = (user) =>
      cluster.node(1).gatekeeper.operationsFor(callerOf(user)).describeQuorum(1000);
    for (let count = 0; count < 500; count++) await ask('noisy');
    await ask('quiet');
    const lines = loggedBy(cluster, 'access.refused');
    t.is(lines.length, 11);
    t.regex(lines.at(-1), /User:quiet.*10\.0\.0\.1.*Describe.*the cluster/);
    await cluster.sleep(11_000);
    t.regex(loggedBy(cluster, 'access.refusals-omitted')[0], /490/);
  },
);
