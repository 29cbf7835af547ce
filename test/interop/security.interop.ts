import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import test from 'ava';
import { Client } from '../../src/client/index.ts';
import { saslMechanisms } from '../../src/model/listener-settings.ts';
import { startCluster } from '../../src/server/index.ts';
import { newAuthority, onFreePorts, secureNode } from '../support/secure-node.ts';
import { kcat, python } from './peers/clients.ts';
import { installGrpcurl } from './peers/grpcurl.ts';
import { kafkaCommand, runKafkaTool } from './peers/kafka.ts';
import { run } from './peers/program.ts';

const TOPICS = 'org.apache.kafka.tools.TopicCommand';

let cluster;
let client;

test.before(async () => {
  cluster = await startCluster({
    nodes: 3,
    secure: true,
    topics: ['java', 'librdkafka', 'grpcurl'],
  });
  client = new Client({ bootstrap: cluster.grpc, ...cluster.admin });
});

test.after.always(async () => {
  await client?.close();
  await cluster?.stop();
});

/** The admin's properties, with some changed. */
async function javaFlags(name, change = (text) => text) {
  const file = join(cluster.security.path, `${name}.properties`);
  await writeFile(file, change(await readFile(cluster.security.kafkaPropertiesFile, 'utf8')));
  return ['--bootstrap-server', cluster.kafka.join(), '--command-config', file];
}

test.serial(
  'Java writes over TLS with SCRAM, and is told of a wrong password (quick)',
  async (t) => {
    const args = [...(await javaFlags('scram')), '--topic', 'java'];
    await run(await kafkaCommand('org.apache.kafka.tools.ConsoleProducer', args), 'one\ntwo\n');
    t.is(await client.findOffset('java', 0, 'end'), 2);
    const wrong = await javaFlags('wrong', (text) => text.replace(cluster.admin.password, 'wrong'));
    await t.throwsAsync(runKafkaTool(TOPICS, [...wrong, '--list']), {
      message: /SaslAuthenticationException.*password is wrong/,
    });
  },
);

test.serial('Java signs in with PLAIN', async (t) => {
  const plain = await javaFlags('plain', (text) =>
    text.replace('SCRAM-SHA-512', 'PLAIN').replace('scram.Scram', 'plain.Plain'),
  );
  t.regex(await runKafkaTool(TOPICS, [...plain, '--list']), /^grpcurl$/m);
});

test.serial('Java shows a client certificate, and is told what is wrong with one', async (t) => {
  const { node, folder, forge, save, operations } = await secureNode(t, {
    listeners: onFreePorts('SSL'),
    'ssl.client.auth': 'required',
    'super.users': 'User:CN=ops',
  });
  const trust = `security.protocol=SSL\nssl.truststore.type=PEM\nssl.truststore.location=${folder.caFile}\n`;
  const key = `ssl.keystore.type=PEM\nssl.keystore.location=${await folder.addClient('ops')}\n`;
  const create = (properties) =>
    runKafkaTool(TOPICS, [
      '--bootstrap-server',
      node.kafka,
      '--command-config',
      save('client', properties),
      '--create',
      '--topic',
      'mutual',
    ]);
  await t.throwsAsync(create(trust), { message: /certificate_required/ });
  const showing = (pem) => `ssl.keystore.type=PEM\nssl.keystore.location=${save('bad.pem', pem)}\n`;
  const expired = showing(await forge({ days: -1 }));
  for (const version of ['TLSv1.2', 'TLSv1.3']) {
    await t.throwsAsync(create(`${trust}${expired}ssl.enabled.protocols=${version}\n`), {
      message: /certificate_expired/,
    });
  }
  await create(trust + key);
  t.true(operations.cluster.topicsByName.has('mutual'));
});

const librdkafkaSettings = (mechanism, changes) =>
  Object.entries({
    'bootstrap.servers': cluster.kafka.join(),
    'security.protocol': 'SASL_SSL',
    'ssl.ca.location': cluster.security.caFile,
    'sasl.mechanisms': mechanism,
    'sasl.username': cluster.admin.user,
    'sasl.password': cluster.admin.password,
    ...changes,
  })
    .map((pair) => `${pair.join('=')}\n`)
    .join('');

test.serial('librdkafka writes and reads over TLS with each mechanism (quick)', async (t) => {
  const roundTrip = async (mechanism, changes) =>
    run(
      await python('confluent_secure.py', ['librdkafka', mechanism]),
      librdkafkaSettings(mechanism, changes),
    );
  for (const mechanism of saslMechanisms) t.is(await roundTrip(mechanism), `${mechanism}\n`);
  await t.throwsAsync(roundTrip('SCRAM-SHA-256', { 'sasl.password': 'wrong' }), {
    message: /password is wrong/,
  });
  await t.throwsAsync(
    roundTrip('PLAIN', { 'ssl.ca.location': (await newAuthority(t)).folder.caFile }),
    {
      message: /certificate verify failed/,
    },
  );
});

test.serial('librdkafka is told that its certificate is untrusted or has expired', async (t) => {
  const { node, folder, forge, save } = await secureNode(t, {
    listeners: onFreePorts('SSL'),
    'ssl.client.auth': 'required',
  });
  for (const [pem, message] of [
    [await forge({ days: -1 }), /certificate expired/],
    [await (await newAuthority(t)).forge(), /No matching issuer.*alert certificate required/s],
  ]) {
    const file = save('bad.pem', pem);
    const settings = `bootstrap.servers=${node.kafka}\nsecurity.protocol=SSL\nssl.ca.location=${folder.caFile}\nssl.certificate.location=${file}\nssl.key.location=${file}\n`;
    const program = await python('confluent_secure.py', ['topic', 'value']);
    await t.throwsAsync(run(program, settings), { message });
  }
});

test.serial('the older librdkafka in kcat signs in with SCRAM (quick)', async (t) => {
  const file = join(cluster.security.path, 'kcat.conf');
  await writeFile(file, librdkafkaSettings('SCRAM-SHA-256'));
  t.regex(await run(await kcat('-F', file, '-L')), /3 brokers/);
});

test.serial('grpcurl writes over TLS with a password, and not without (quick)', async (t) => {
  const program = join(await installGrpcurl(), 'grpcurl');
  const grpcurl = (password, ...words) => {
    const header = password ? ['-expand-headers', '-H', 'authorization: Basic ${TOKEN}'] : [];
    const args = ['-cacert', cluster.security.caFile, ...header, ...words];
    return run({ program, args, env: { TOKEN: btoa(`admin:${password}`) } });
  };
  const request = JSON.stringify({ topic: 'grpcurl', records: [{ value: btoa('hello') }] });
  const produce = ['-d', request, cluster.grpc[0], 'keelson.v1.LogService/Produce'];
  await grpcurl(cluster.admin.password, ...produce);
  await t.throwsAsync(grpcurl('wrong', ...produce), {
    message: /Unauthenticated.*password is wrong/,
  });
  await t.throwsAsync(grpcurl(undefined, ...produce), { message: /needs a user and password/ });
  t.is(await client.findOffset('grpcurl', 0, 'end'), 1);
});
