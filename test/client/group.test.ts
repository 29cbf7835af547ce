/** Consumers together, and under faults. */
import { clientTest, offsetsOf, pollFor, valuesOf } from '../support/client-scenario.ts';
import { clientProcess, losingReplies, tamperedClient } from '../support/client-tampering.ts';
import { numbered } from '../support/reading.ts';

const member = { group: 'group', topics: ['input'] };

/** A consumer that works on each record for 10 ms, and notes what it has done and heard. */
function startWorker(cluster, client, done, options = {}, pace = async () => {}) {
  const events = [];
  const note = (name) => (partitions) =>
    events.push(`${name} ${partitions.map(({ partition }) => partition).join()}`);
  const listeners = {
    onAssigned: note('assigned'),
    onRevoked: note('revoked'),
    onLost: note('lost'),
  };
  const consumer = client.consumer({ ...member, ...listeners, ...options });
  const run = async () => {
    for await (const { partition, offset } of consumer) {
      await pace();
      await cluster.sleep(10);
      done.push(`${partition}:${offset}`);
    }
  };
  return { consumer, events, running: run() };
}

clientTest(
  'a rebalance hands a partition over with no skip and no repeat',
  { partitions: 2, records: 100 },
  async (t, client, cluster) => {
    const done = [];
    const early = startWorker(cluster, client, done, { assignor: 'sticky' });
    await cluster.until('it is under way', () => done.length >= 30);
    const late = startWorker(cluster, cluster.client(), done, { assignor: 'sticky' });
    await cluster.until('all is done', () => new Set(done).size === 200);
    t.is(done.length, 200);
    const [{ partition }] = late.consumer.assignment;
    t.deepEqual(early.events, ['assigned 0,1', `revoked ${partition}`]);
    await late.consumer.close();
    await cluster.until('it has both again', () => early.consumer.assignment.length === 2, 1000);
    await early.consumer.close();
    t.deepEqual(await offsetsOf(client), [100, 100]);
  },
);

for (const fault of ['crash', 'pause']) {
  clientTest(
    `the ${fault} of each node in turn causes no rebalance, skip or repeat`,
    { voters: 3, partitions: 3, records: 100 },
    async (t, client, cluster) => {
      const done = [];
      let allowed = 0;
      const pace = () => cluster.until('it may go on', () => done.length < allowed);
      const { consumer, events } = startWorker(cluster, client, done, { prefetchBytes: 200 }, pace);
      for (const node of cluster.nodes) {
        allowed += 100;
        await cluster.until('it is under way', () => done.length > allowed - 90);
        node[fault]();
        await cluster.until('it carries on', () => done.length === allowed);
        if (fault === 'pause') node.resume();
        await cluster.start();
        await cluster.until('it is in sync', () =>
          ['input', '__consumer_offsets'].every((name) => cluster.partition(name).isr.length === 3),
        );
      }
      t.is(new Set(done).size, 300);
      t.deepEqual(events, ['assigned 0,1,2']);
      await consumer.close();
      t.deepEqual(await offsetsOf(client), [100, 100, 100]);
    },
  );
}

clientTest(
  'lost requests and replies skip and repeat nothing',
  { partitions: 2, records: 200 },
  async (t, _, cluster) => {
    const { client, transport } = clientProcess(cluster);
    const done = [];
    const { events } = startWorker(cluster, client, done, { prefetchBytes: 200 });
    await cluster.until('it is under way', () => done.length > 0);
    transport.lossChance = 0.1;
    await cluster.until('all is done', () => new Set(done).size === 400);
    t.is(done.length, 400);
    t.deepEqual(events, ['assigned 0,1']);
  },
);

clientTest(
  'a join whose answer is lost leaves no second member',
  { partitions: 2, records: 10 },
  async (t, _, cluster) => {
    let calls = 0;
    const client = tamperedClient(cluster, (method, listener) =>
      method === 'Consume' && calls++ === 0 ? losingReplies(listener) : undefined,
    );
    await using consumer = client.consumer(member);
    await consumer.poll();
    t.is((await client.describeGroup('group')).members.length, 1);
  },
);

for (const answersLost of [0, 1])
  clientTest(
    `a stuck member loses its partitions, cannot commit, and hears so before any record (${answersLost} answers lost)`,
    { records: 20 },
    async (t, _, cluster) => {
      let losses = 0;
      const client = tamperedClient(cluster, (method, listener) =>
        method === 'Consume' && losses-- > 0 ? losingReplies(listener) : undefined,
      );
      const lost = [];
      const options = {
        ...member,
        autoCommit: false,
        maxPollRecords: 5,
        processingTimeoutMs: 2000,
      };
      await using stuck = client.consumer({
        ...options,
        onLost: (partitions) => lost.push(...partitions),
      });
      await stuck.poll();
      await cluster.sleep(10_000);
      const other = cluster.client().consumer(options);
      t.deepEqual(valuesOf(await pollFor(other, 10)), numbered(10));
      await other.commit();
      t.regex((await t.throwsAsync(stuck.commit())).code, /UNKNOWN_MEMBER|STALE_MEMBER_EPOCH/);
      await other.close();
      losses = answersLost;
      t.like((await stuck.poll())[0], { offset: 10 });
      t.deepEqual(lost, [{ topic: 'input', partition: 0 }]);
    },
  );

clientTest(
  'slow but steady work, a long pause and an idle topic all keep the partitions',
  { records: 20 },
  async (t, client, cluster) => {
    await using consumer = client.consumer({
      ...member,
      maxPollRecords: 1,
      processingTimeoutMs: 2000,
      onLost: () => t.fail(),
    });
    for (let offset = 0; offset < 20; offset++) {
      t.like((await consumer.poll())[0], { offset });
      if (offset === 10) {
        consumer.pause();
        await consumer.poll({ timeoutMs: 10_000 });
        consumer.resume();
      }
      await cluster.sleep(1200);
    }
    t.deepEqual(await consumer.poll({ timeoutMs: 10_000 }), []);
  },
);

clientTest(
  'a successor with the same instance id takes over at once, and fences the first',
  { records: 10 },
  async (t, client, cluster) => {
    const options = { ...member, instanceId: 'one' };
    const first = client.consumer(options);
    await first.poll();
    await using second = cluster.client().consumer(options);
    t.is((await second.poll({ timeoutMs: 1000 })).length, 10);
    await t.throwsAsync(first.poll(), { code: 'FENCED_INSTANCE_ID' });
  },
);

clientTest('a pattern takes in a topic that is created later', {}, async (t, client) => {
  await using consumer = client.consumer({ group: 'group', pattern: 'late-.*' });
  t.deepEqual(await consumer.poll({ timeoutMs: 1000 }), []);
  await client.createTopic('late-one');
  await client.append('late-one', 0, [{ value: 'a' }]);
  t.like(await pollFor(consumer, 1), [{ topic: 'late-one' }]);
});

clientTest(
  'a consumer whose onAssigned failed hands out nothing',
  { records: 10 },
  async (t, client) => {
    await using consumer = client.consumer({
      ...member,
      onAssigned: () => Promise.reject(new Error('No database.')),
    });
    await t.throwsAsync(consumer.poll(), { message: 'No database.' });
    await t.throwsAsync(consumer.poll(), { message: 'No database.' });
  },
);

clientTest(
  'with every node dead a poll gives up, and a later one carries on',
  { records: 10 },
  async (t, _, cluster) => {
    const client = cluster.client({ timeoutMs: 3000 });
    await using consumer = client.consumer(member);
    await pollFor(consumer, 10);
    cluster.node(1).crash();
    await t.throwsAsync(consumer.poll(), { code: 'UNAVAILABLE' });
    await cluster.start();
    await cluster.client().append('input', 0, [{ value: 'later' }]);
    t.deepEqual(valuesOf(await consumer.poll()), ['later']);
  },
);

clientTest(
  'a group is listed and described, and moved or deleted only once it is empty',
  { records: 10 },
  async (t, client) => {
    const consumer = client.consumer({ ...member, clientId: 'me' });
    await consumer.poll();
    t.deepEqual(await client.listGroups(), [
      { group: 'group', state: 'Stable', type: 'consumer', memberCount: 1 },
    ]);
    const { memberId } = consumer;
    t.like(await client.describeGroup('group'), {
      members: [{ memberId, clientId: 'me' }],
      partitions: [{ memberId, lag: 10 }],
    });
    await t.throwsAsync(client.seekGroup('group', { topic: 'input', to: 'end' }), {
      code: 'GROUP_NOT_EMPTY',
    });
    await t.throwsAsync(client.deleteGroup('group'), { code: 'GROUP_NOT_EMPTY' });
    await consumer.close();
    t.deepEqual(await client.seekGroup('group', { topic: 'input', to: 'end' }), [
      { topic: 'input', partition: 0, offset: 10 },
    ]);
    await client.deleteGroup('group');
    await t.throwsAsync(client.describeGroup('group'), { code: 'UNKNOWN_GROUP' });
  },
);

clientTest('a consumer that is closed while it joins leaves no member', {}, async (t, client) => {
  const consumer = client.consumer(member);
  await consumer.poll({ timeoutMs: 1 });
  t.is(consumer.memberId, undefined);
  await consumer.close();
  t.like(await client.describeGroup('group'), { memberCount: 0 });
});

clientTest(
  'a static member that restarts causes no rebalance',
  { partitions: 2, records: 1 },
  async (t, client, cluster) => {
    const restarting = client.consumer({ ...member, instanceId: 'one' });
    await pollFor(restarting, 2);
    const { events } = startWorker(cluster, client, []);
    await restarting.poll({ timeoutMs: 1000 });
    const { assignment } = restarting;
    await restarting.close();
    await cluster.sleep(2000);
    await using restarted = client.consumer({ ...member, instanceId: 'one' });
    await restarted.poll({ timeoutMs: 1000 });
    t.deepEqual(restarted.assignment, assignment);
    t.is(events.length, 1);
  },
);
