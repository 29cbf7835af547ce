import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { startCluster } from '../../src/server/index.ts';
import { keelson, keelsonJson, launch, until } from '../support/command-line.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

async function twoClusters(t) {
  const clusters = await Promise.all([startCluster(), startCluster()]);
  const [source, target] = clusters.map(({ grpc }) => new Client({ bootstrap: grpc }));
  t.teardown(async () => {
    await Promise.all([source.close(), target.close()]);
    await Promise.all(clusters.map((cluster) => cluster.stop()));
  });
  const [from, to] = clusters.map(({ grpc }) => grpc[0]);
  return {
    source,
    target,
    clusters,
    there: `mirror --from ${from} --to ${to}`,
    back: `mirror --from ${to} --to ${from}`,
  };
}

async function contentOf(client, topic) {
  const { partitions } = await client.describeTopic(topic);
  const read = async ({ partition }) => {
    const all = [];
    for await (const records of client.read(topic, partition, { until: 'end' }))
      all.push(...records);
    return all;
  };
  return Promise.all(partitions.map(read));
}

test('a mirror killed ten times leaves an equal target, where a group resumes (quick)', async (t) => {
  const { source, target, there } = await twoClusters(t);
  const settings = { 'retention.ms': -1, 'message.timestamp.type': 'LogAppendTime' };
  await source.createTopic('orders', { partitions: 2, settings });
  const plain = await source.producer('orders', { compression: 'lz4' });
  const transactional = await source.producer('orders', { transactionalId: 'writer' });
  let isWriting = true;
  const writing = (async () => {
    for (let n = 0; isWriting; n++) {
      const record = (kind) => ({
        key: `${n}`,
        value: n % 9 ? `${kind} ${n}` : null,
        headers: [{ key: 'h', value: kind }],
      });
      await plain.sendAll([record('a'), record('b')]);
      await transactional
        .transaction(async (transaction) => {
          await transaction.send(record('t'));
          await transaction.flush();
          if (n % 3 === 0) throw new RangeError('abort');
        })
        .catch((error) => t.true(error instanceof RangeError));
    }
  })();

  const targetEnd = () => target.findOffset('orders', 0, 'end').catch(() => 0);
  for (let kill = 0; kill < 10; kill++) {
    const before = await targetEnd();
    const { child, finished } = launch(there, '--topics ord.*');
    await until(async () => (await targetEnd()) > before);
    child.kill('SIGKILL');
    await finished;
    if (kill === 4) await source.addPartitions('orders', 3);
    if (kill === 5) await source.append('orders', 2, [{ value: 'late' }]);
  }
  isWriting = false;
  await writing;
  const content = await contentOf(source, 'orders');
  const offsets = content.map((records, partition) => ({
    topic: 'orders',
    partition,
    offset: records[records.length >> 1].offset,
    metadata: 'note',
  }));
  await source.commitOffsets('billing', offsets);

  t.like(await keelsonJson(there, '--topics ord.* --exit-at-end'), {
    topics: ['orders'],
    groups: ['billing'],
  });
  t.deepEqual(await contentOf(target, 'orders'), content);
  t.like(
    Object.fromEntries(
      (await target.describeTopic('orders')).settings.map(({ name, value }) => [name, value]),
    ),
    {
      'retention.ms': '-1',
      'message.timestamp.type': 'LogAppendTime',
    },
  );
  t.deepEqual(await target.committedOffsets('billing'), offsets);
  const rest = content.flatMap((records) => records.slice(records.length >> 1));
  const consumer = target.consumer({ group: 'billing', topics: ['orders'] });
  const resumed = [];
  while (resumed.length < rest.length) resumed.push(...(await consumer.poll()));
  await consumer.close();
  const keysOf = (records) =>
    records.map(({ key, offset }) => `${offset} ${String(key)}`).sort((a, b) => a.localeCompare(b));
  t.deepEqual(keysOf(resumed), keysOf(rest));
});

test('a running mirror follows new topics, partitions, settings and offsets (quick)', async (t) => {
  const { source, target, there } = await twoClusters(t);
  const { child, finished } = launch(there, '--topics .* --prefix east. --refresh 50ms');
  t.teardown(() => child.kill('SIGKILL'));
  await source.createTopic('events');
  await source.append('events', 0, [{ value: 'a' }, { value: 'b' }]);
  const commit = (offset) => source.commitOffsets('g', [{ topic: 'events', partition: 0, offset }]);
  const reaches = (offset) =>
    until(async () => (await target.committedOffsets('g'))[0]?.offset === offset);
  await commit(2);
  await reaches(2);
  await commit(1);
  await reaches(1);

  const member = target.consumer({ group: 'g', topics: ['east.events'], autoCommit: false });
  await member.poll();
  await commit(0);
  await source.configureTopic('events', { set: { 'retention.ms': 12_345_678 } });
  await source.addPartitions('events', 2);
  await source.append('events', 1, [{ value: 'c' }]);
  t.is(String((await member.poll())[0].value), 'c');
  t.is((await target.committedOffsets('g'))[0].offset, 1);
  const { settings } = await target.describeTopic('east.events');
  t.is(settings.find(({ name }) => name === 'retention.ms').value, '12345678');
  child.kill('SIGTERM');
  const { status, stderr } = await finished;
  t.is(status, 0);
  t.regex(stderr, /^(Copied .*\n)*$/);
  await member.close();
});

test('a running mirror outlasts an outage of its source', async (t) => {
  const { source, target, there, clusters } = await twoClusters(t);
  const { child, finished } = launch(there, '--topics .* --refresh 50ms --timeout 500ms');
  t.teardown(() => child.kill('SIGKILL'));
  await source.createTopic('events');
  const copy = async (value, end) => {
    await source.append('events', 0, [{ value }]);
    await until(async () => (await target.findOffset('events', 0, 'end').catch(() => 0)) === end);
  };
  await copy('before', 1);
  const [node] = clusters[0].nodes;
  await node.stop();
  for (let said = ''; !said.includes('The list of');)
    [said] = (await once(child.stderr, 'data')).map(String);
  await node.start();
  await copy('after', 2);
  t.deepEqual(await contentOf(target, 'events'), await contentOf(source, 'events'));
  child.kill('SIGTERM');
  t.is((await finished).status, 0);
});

test('a mirror topic takes no other write until it is released, and is not mirrored back (quick)', async (t) => {
  const { source, target, there, back } = await twoClusters(t);
  await source.createTopic('events');
  await target.createTopic('events');
  await source.append(
    'events',
    0,
    ['a', 'b', 'c'].map((value) => ({ value })),
  );
  await source.trimTopic('events', { before: 1 });
  await keelsonJson(there, '--topics events --exit-at-end');
  t.deepEqual(await contentOf(target, 'events'), await contentOf(source, 'events'));

  const refusal = { code: 'POLICY_VIOLATION', message: /--unset mirror.source/ };
  await t.throwsAsync(target.append('events', 0, [{ value: 'x' }]), refusal);
  const producer = await target.producer('events', { transactionalId: 't' });
  await t.throwsAsync(
    producer.transaction((transaction) => transaction.send({ value: 'x' })),
    refusal,
  );
  t.is(await target.findOffset('events', 0, 'end'), 3);

  const returned = await keelson(back, '--topics events --prefix west. --exit-at-end');
  t.is(returned.status, 3);
  t.regex(returned.stderr, /events came from the target/);
  t.is((await source.listTopics()).length, 1);

  await source.append('events', 0, [{ value: 'd' }, { value: 'e' }]);
  await source.trimTopic('events', { before: 4 });
  t.regex((await keelson(there, '--topics events --exit-at-end')).stderr, /deleted offsets 3 to 3/);
  t.deepEqual(
    (await contentOf(target, 'events'))[0].map(({ offset }) => offset),
    [1, 2, 4],
  );

  await target.configureTopic('events', { unset: ['mirror.source'] });
  t.is(await target.append('events', 0, [{ value: 'own' }]), 5);
  const refused = await keelson(there, '--topics events --exit-at-end');
  t.is(refused.status, 1);
  t.regex(refused.stderr, /takes writes of its own/);
});

test('a source topic that was made again is not copied over the old one’s mirror (quick)', async (t) => {
  const { source, there } = await twoClusters(t);
  await source.createTopic('events');
  await keelsonJson(there, '--topics events --exit-at-end');
  await source.deleteTopic('events');
  await source.createTopic('events');
  t.regex(
    (await keelson(there, '--topics events --exit-at-end')).stderr,
    /an earlier one of the same name/,
  );
});

test('a topic that is released under a running mirror is left alone, with its groups (quick)', async (t) => {
  const { source, target, there } = await twoClusters(t);
  const commit = (offset, ...topics) =>
    source.commitOffsets(
      'g',
      topics.map((topic) => ({ topic, partition: 0, offset })),
    );
  const held = async (name) =>
    (await target.committedOffsets('g')).find(({ topic }) => topic === name)?.offset;
  for (const topic of ['kept', 'released']) {
    await source.createTopic(topic);
    await source.append(topic, 0, [{ value: 'a' }]);
  }
  await commit(1, 'kept', 'released');
  const { child } = launch(there, '--topics .* --refresh 50ms');
  t.teardown(() => child.kill('SIGKILL'));
  let said = '';
  child.stderr.on('data', (chunk) => (said += chunk));
  await until(async () => (await held('released')) === 1 && (await held('kept')) === 1);
  await target.configureTopic('released', { unset: ['mirror.source'] });
  await until(() => said.includes('takes writes of its own'));
  await commit(0, 'kept', 'released');
  await until(async () => (await held('kept')) === 0);
  t.is(await held('released'), 1);
});

test('the documented rights are enough, and one that is missing is named (quick)', async (t) => {
  const folder = scratchFolder(t);
  const passwordFile = join(folder, 'password');
  writeFileSync(passwordFile, 'a long password');
  const sideOf = async (side) => {
    const cluster = await startCluster({ secure: true });
    const client = new Client({ bootstrap: cluster.grpc, ...cluster.admin });
    t.teardown(() => client.close().then(() => cluster.stop()));
    writeFileSync(join(folder, side), cluster.admin.tls.ca);
    await client.access.setPassword('mirror', 'a long password');
    const allow = (resourceType, ...operations) =>
      client.access.createAcls(
        operations.map((operation) => ({
          principal: 'User:mirror',
          resourceType,
          resourceName: '*',
          operation,
        })),
      );
    const flags = {
      '': cluster.grpc[0],
      '-tls-ca': join(folder, side),
      '-user': 'mirror',
      '-password-file': passwordFile,
    };
    return {
      client,
      allow,
      flags: Object.entries(flags).flatMap(([name, value]) => [`--${side}${name}`, value]),
    };
  };
  const [from, to] = await Promise.all(['from', 'to'].map(sideOf));
  const mirror = () => keelson('mirror --topics .* --exit-at-end', from.flags, to.flags);
  const names = Array.from({ length: 12 }, (_, at) => `events-${at}`);
  await Promise.all(
    names.map((name) => from.client.createTopic(name, { settings: { 'retention.ms': -1 } })),
  );
  await from.client.append('events-0', 0, [{ value: 'a' }]);
  const offsets = [{ topic: 'events-0', partition: 0, offset: 1, metadata: '' }];
  await from.client.commitOffsets('g', offsets);
  await from.allow('topic', 'Read');
  await from.allow('group', 'Describe');
  await to.allow('topic', 'Create', 'Alter', 'AlterConfigs', 'Write', 'Read');
  await to.allow('group', 'Read');

  const refused = await mirror();
  t.is(refused.status, 1);
  t.regex(refused.stderr, /DescribeConfigs on the source’s topic events-0/);
  t.deepEqual(await to.client.listTopics(), []);
  await from.allow('topic', 'DescribeConfigs');
  const { status, stderr } = await mirror();
  t.is(status, 0, stderr);
  t.notRegex(stderr, /Warning/);
  t.deepEqual(await to.client.committedOffsets('g'), offsets);
});
