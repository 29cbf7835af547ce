import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import test from 'ava';
import { gatherConfiguration } from '../../src/cli/node-configuration.ts';
import { scratchFolder } from '../support/scratch-folder.ts';

function gather(t, content, sources = {}) {
  const path = join(scratchFolder(t), 'server.properties');
  writeFileSync(path, content);
  return gatherConfiguration({ file: path, environment: {}, ...sources });
}

const read = async (t, content) => (await gather(t, content)).texts;

for (const [how, content] of Object.entries({
  plainly: 'node.id=2\nlog.dirs=/données\n',
  'on Windows': '\uFEFFnode.id=2\r\n\r\nlog.dirs=/données',
  'with other separators': '  node.id : 2\n\tlog.dirs /données\n',
  'with a continued line and a repeat': 'node.id=1\nlog.dirs=/don\\\n   n\\u00e9es\nnode.id=2\n',
  'with a Latin-1 comment': Buffer.concat([
    Buffer.from('# é\n! note\n', 'latin1'),
    Buffer.from('node.id=2\nlog.dirs=/données\n'),
  ]),
})) {
  test(`a file saved ${how} is read`, async (t) => {
    t.deepEqual(await read(t, content), { 'node.id': '2', 'log.dirs': '/données' });
  });
}

test('a time or a size in the file may have a unit', async (t) => {
  t.deepEqual(await read(t, 'log.retention.hours = 2d \nlog.segment.bytes=1MiB'), {
    'log.retention.hours': '48',
    'log.segment.bytes': '1048576',
  });
});

for (const [what, content, message] of [
  ['a wrong unit', 'log.retention.ms=1GB', /line 1: .* or a duration such as/],
  ['an unknown setting', '#\r\nnode.id=1\r\nnode.idd=2', /line 3: Unknown node setting "node.idd"/],
  ['a bad value', 'node.id=one', /line 1: node.id must be a whole number/],
  ['a comment after a value', 'log.dirs=/data # fast', /line 1: A comment needs a line/],
  ['a quoted value', 'log.dirs="/my data"', /line 1: .* without quotes/],
  ['UTF-16', Buffer.from('\uFEFFnode.id=1', 'utf16le'), /not UTF-8/],
  ['UTF-16 with no mark', Buffer.from('node.id=1', 'utf16le'), /not UTF-8/],
  ['unclean election', 'unclean.leader.election.enable=true', /line 1: .* only in-sync replicas/],
  [
    'a list of users',
    'listener.name.a.plain.sasl.jaas.config=M required user_ada="pw";',
    /^(?!.*pw").*keelson user set/,
  ],
  [
    'a private key that is not continued',
    'ssl.keystore.key=-----BEGIN PRIVATE KEY-----\nMIIEsecret\n-----END PRIVATE KEY-----',
    /^(?!.*MIIE).*line 2: .* backslash/,
  ],
  ['a password on the next line', 'admin.password=\nhunter2', /^(?!.*hunter2).*line 2/],
  ['tiered storage', 'remote.log.storage.system.enable=true', /no other copy/],
  ['a policy class', '\ncreate.topic.policy.class.name=a.B', /line 2: .* Java plug-ins/],
  ['an unknown security setting', 'sasl.kerberos.service.name=kafka', /security setting/],
  [
    'a quorum that is named only by address',
    'listeners=CONTROLLER://:9093\ncontroller.quorum.bootstrap.servers=first.example:9093',
    /line 2: .* controller.quorum.voters/,
  ],
  ['a Latin-1 path', Buffer.from('log.dirs=/données', 'latin1'), /not UTF-8/],
]) {
  test(`${String(what)} is refused by line`, async (t) => {
    await t.throwsAsync(read(t, content), { code: 'INVALID_CONFIG', message });
  });
}

test('Kafka’s settings are taken, or named as having no meaning', async (t) => {
  const lines = [
    'broker.id=4',
    'log.dir=/old',
    'log.dirs=/new',
    'zookeeper.connection.timeout.ms=18000',
    'num.io.threads=8',
    'log.flush.interval.messages=1',
    'unclean.leader.election.enable=true',
    'unclean.leader.election.enable=false',
    'listeners=CONTROLLER://:9093',
    'controller.quorum.bootstrap.servers=localhost:9093',
  ];
  t.deepEqual(await gather(t, lines.join('\n')), {
    texts: { 'node.id': '4', 'log.dirs': '/new', listeners: 'CONTROLLER://:9093' },
    ignored: [
      'log.dir',
      'zookeeper.connection.timeout.ms',
      'num.io.threads',
      'log.flush.interval.messages',
      'unclean.leader.election.enable',
      'controller.quorum.bootstrap.servers',
    ],
  });
});

test('a ZooKeeper broker’s file starts no cluster of one, but may join voters', async (t) => {
  const line = 'zookeeper.connect=zk:2181\n';
  await t.throwsAsync(gather(t, line), { message: /1: Nodes do not find each other through Zoo/ });
  const { ignored } = await gather(t, `${line}controller.quorum.voters=1@a:7091,2@b:7091`);
  t.deepEqual(ignored, ['zookeeper.connect']);
});

test('a node that is only a broker is not judged before its voters are read', async (t) => {
  t.like(await read(t, 'process.roles=broker\nnode.id=2\ncontroller.quorum.voters=1@a:9093'), {
    'process.roles': 'broker',
  });
});

test('variables override the file, and --set overrides both', async (t) => {
  const environment = {
    KEELSON_NODE_ID: '2',
    KEELSON_NUM_PARTITIONS: '2',
    KEELSON_NODE_IDD: '9',
    KEELSON_PORT: 'tcp://10.0.0.1:7090',
    KAFKA_BROKER_RACK: 'b',
  };
  const content = 'node.id=1\nnum.partitions=1\nbroker.rack=a';
  t.deepEqual(await gather(t, content, { environment, set: { 'num.partitions': '3' } }), {
    texts: { 'broker.rack': 'a', 'node.id': '2', 'num.partitions': '3' },
    ignored: ['KEELSON_NODE_IDD'],
  });
});

test('a secret is refused as an argument, and not quoted', async (t) => {
  const set = { 'admin.password': 'hunter2' };
  await t.throwsAsync(gather(t, '', { set }), { message: /^(?!.*hunter2).*in a variable/ });
});

test('a variable that would change safety is refused by name', async (t) => {
  const environment = { KEELSON_UNCLEAN_LEADER_ELECTION_ENABLE: 'true' };
  await t.throwsAsync(gather(t, '', { environment }), { message: /^KEELSON_UNCLEAN\w+: / });
});
