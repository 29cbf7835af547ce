import { once } from 'node:events';
import { mkdirSync, readFileSync, renameSync, symlinkSync, writeFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';
import { join } from 'node:path';
import { connect as connectTls, createServer } from 'node:tls';
import test from 'ava';
import { ApiVersions } from '../../src/api/kafka/messages/cluster.ts';
import { parsePrincipalRules } from '../../src/authentication/principal-rules.ts';
import { Client } from '../../src/client/index.ts';
import { unwrap } from '../../src/model/errors.ts';
import { parseNodeSettings } from '../../src/model/settings.ts';
import { GrpcPeerNetwork } from '../../src/platform/grpc-peer-network.ts';
import { splitAddress } from '../../src/platform/tls/dial.ts';
import { loadKeyMaterial } from '../../src/platform/tls/key-material.ts';
import { startPatientCluster } from '../support/patient-cluster.ts';
import {
  dial,
  httpsGet,
  kafkaAt,
  launch,
  newAuthority,
  onFreePorts,
  secureNode,
} from '../support/secure-node.ts';

const clientOf = (name) => ({ subject: [{ O: ['shop'] }, { CN: [name] }], hosts: [] });

/** A server that only shows this certificate, and keeps what it is sent. */
async function showing(t, pem) {
  const received = [];
  const server = createServer({ cert: pem, key: pem, ALPNProtocols: ['h2'] }, (socket) =>
    socket.on('error', () => {}).on('data', (chunk) => received.push(chunk)),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => void server.close());
  return { address: `127.0.0.1:${server.address().port}`, received };
}

/** Calls the peer API with a certificate, and gives the status and message. */
const knocker = (node, ca) => async (pem) => {
  const session = connect(`https://${node.peer}`, { ca, cert: pem, key: pem }).on(
    'error',
    () => {},
  );
  const call = session.request({
    ':method': 'POST',
    ':path': '/keelson.internal.v1.PeerService/Connect',
  });
  const [trailers] = await once(
    call
      .on('error', () => {})
      .end()
      .resume(),
    'trailers',
  );
  session.destroy();
  return `${trailers['grpc-status']} ${decodeURI(trailers['grpc-message'] ?? '')}`;
};

async function badCertificates(t, { forge }) {
  return [
    [
      await forge({ hosts: ['elsewhere.test'] }),
      /wrong name: it is for elsewhere.test, not for 127.0.0.1/,
    ],
    [await forge({ days: -1 }), /has expired/],
    [await (await newAuthority(t)).forge(), /is untrusted/],
  ];
}

test('a client says what is wrong with a node’s certificate, and sends it nothing', async (t) => {
  const authority = await newAuthority(t);
  for (const [pem, message] of await badCertificates(t, authority)) {
    const { address, received } = await showing(t, pem);
    await using client = new Client({ bootstrap: address, ...authority.admin });
    await t.throwsAsync(client.listTopics(), { code: 'TLS_FAILED', message });
    t.deepEqual(received, []);
  }
  const { client } = await launch(t, {});
  await t.throwsAsync(client(authority.admin).listTopics(), { message: /does not speak TLS/ });
  t.throws(() => client({ ...authority.admin, tls: false }), { message: /only sent over TLS/ });
});

test('a node says what is wrong with another’s certificate, and sends it nothing', async (t) => {
  const authority = await newAuthority(t);
  const cases = await badCertificates(t, authority);
  cases.push([await authority.forge({ subject: [{ CN: ['web'] }] }), /is not a node/]);
  const others = await Promise.all(cases.map(([pem]) => showing(t, pem)));
  const voters = others.map(({ address }, at) => `${at + 2}@${address}`).join();
  const { log } = await launch(t, { ...authority.settings, 'controller.quorum.voters': voters });
  for (const [, message] of cases) await log.hears(message);
  t.deepEqual(
    others.flatMap(({ received }) => received),
    [],
  );
});

test('only a node’s certificate opens the peer API', async (t) => {
  const { node, ca, forge } = await secureNode(t, {
    'peer.certificate.subjects': 'CN=broker-*, O=shop',
  });
  const knock = knocker(node, ca);
  t.is(await knock(await forge()), '0 ');
  t.is(await knock(await forge(clientOf('broker-7'))), '0 ');
  t.regex(
    await knock(await forge(clientOf('billing'))),
    /^16 .*"CN=billing,O=shop", is not that of a node/,
  );
  t.regex(await knock(await forge({ subject: [{ CN: ['node,O=Keelson'] }] })), /^16 /);
  t.regex(await knock(await forge({ subject: [{ CN: ['broker-1,O=shop'] }] })), /^16 /);
  t.regex(await knock(undefined), /^16 .*no certificate/);
  t.regex(await knock(await forge({ days: -1 })), /^16 .*has expired/);
  t.regex(await knock(await (await newAuthority(t)).forge()), /^16 .*untrusted/);
});

test('a connection that never becomes a session lends its standing to no other', async (t) => {
  const { node, ca, forge } = await secureNode(t);
  const pem = await forge();
  // With no ALPN, HTTP/2 turns it away.
  const { closed } = await dial(t, node.peer, { ca, cert: pem, key: pem });
  await closed;
  t.regex(await knocker(node, ca)(undefined), /^16 /);
});

test('a node that another refuses is told why', async (t) => {
  const { node, settings, forge, save } = await secureNode(t);
  const { log } = await launch(t, {
    ...settings,
    'node.id': 2,
    'controller.quorum.voters': `1@${node.peer}`,
    'ssl.keystore.location': save('other.pem', await forge({ subject: [{ CN: ['new'] }] })),
    'peer.certificate.subjects': 'CN=node,O=Keelson',
  });
  await t.notThrowsAsync(log.hears(/refused this node: .*peer.certificate.subjects/));
});

test('a client certificate is a principal on every listener', async (t) => {
  const { node, ca, forge, client, log } = await secureNode(t, {
    listeners: onFreePorts('SSL'),
    'ssl.client.auth': 'required',
    'super.users': 'User:CN=ops,O=shop',
  });
  const [ops, other] = [await forge(clientOf('ops')), await forge(clientOf('other'))];
  await client({ tls: { ca, cert: ops } }).createTopic('over-grpc');
  await t.throwsAsync(client({ tls: { ca, cert: other } }).createTopic('no'), {
    code: 'TOPIC_AUTHORIZATION_FAILED',
  });
  const kafka = (pem) => kafkaAt(t, node.kafka, { ca, cert: pem, key: pem });
  t.like(await (await kafka(ops)).createTopic('over-kafka'), { errorCode: 0 });
  t.like(await httpsGet(node.http, '/metrics', { ca, cert: ops, key: ops }), { status: 200 });

  const foreign = await (await newAuthority(t)).forge(clientOf('ops'));
  const expired = await forge({ ...clientOf('ops'), days: -1 });
  await t.throwsAsync(client({ tls: { ca, cert: foreign } }).listTopics(), {
    message: /untrusted/,
  });
  t.throws(() => client({ tls: { ca, cert: expired } }), { message: /expired at/ });
  for (const pem of [foreign, undefined, expired]) {
    await t.throwsAsync(async () => (await kafka(pem)).createTopic('no'), { message: /closed/ });
  }
  await log.hears(/"listener":"SSL".*has expired/);
});

test('a Kafka client is told by an alert what is wrong with its certificate', async (t) => {
  const { node, ca, forge } = await secureNode(t, {
    listeners: onFreePorts('SSL', 'SASL_SSL'),
    'ssl.client.auth': 'required',
    'listener.name.sasl_ssl.ssl.client.auth': 'required',
  });
  const cases = [
    [await forge({ days: -1 }), /CERTIFICATE_EXPIRED/],
    [await (await newAuthority(t)).forge(), /UNKNOWN_CA/],
    [undefined, /CERTIFICATE_REQUIRED|HANDSHAKE_FAILURE/],
  ];
  const suites = ['AES_128_GCM_SHA256', 'AES_256_GCM_SHA384', 'CHACHA20_POLY1305_SHA256'];
  const offers = [{ maxVersion: 'TLSv1.2' }, ...suites.map((name) => ({ ciphers: `TLS_${name}` }))];
  for (const address of Object.values(node.kafkaListeners)) {
    for (const [pem, code] of cases) {
      for (const offer of offers) {
        const socket = connectTls({ ...splitAddress(address), ca, cert: pem, key: pem, ...offer });
        t.regex((await t.throwsAsync(once(socket.resume(), 'close'))).code, code);
      }
    }
  }
});

test('no certificate passes as the admin', async (t) => {
  const { ca, forge, client } = await secureNode(t, {
    'ssl.client.auth': 'requested',
    'ssl.principal.mapping.rules': 'RULE:CN=([^,]*).*/$1/L',
  });
  const cert = await forge(clientOf('Admin'));
  await t.throwsAsync(client({ tls: { ca, cert } }).createTopic('no'), {
    code: 'UNAUTHENTICATED',
    message: /only by password/,
  });
});

test('the connections that rest on an authority end when it is removed, and no others', async (t) => {
  const [own, old] = [await newAuthority(t), await newAuthority(t)];
  const oldNode = await old.forge();
  const chatty = createSecureServer({ cert: oldNode, key: oldNode });
  t.teardown(() => void chatty.close());
  await once(chatty.listen(0, '127.0.0.1'), 'listening');
  const { node, log } = await launch(t, {
    ...own.settings,
    listeners: onFreePorts('SSL'),
    'ssl.client.auth': 'required',
    'ssl.truststore.location': own.save('both.pem', own.ca + old.ca),
  });
  const kafka = async ({ forge }) => {
    const pem = await forge(clientOf('app'));
    const client = await kafkaAt(t, node.kafka, { ca: own.ca, cert: pem, key: pem });
    await client.call(ApiVersions, {}, 0);
    return client;
  };
  const [kept, dropped] = [await kafka(own), await kafka(old)];

  const texts = { ...own.settings, 'ssl.truststore.location': join(own.folder.path, 'both.pem') };
  const material = await loadKeyMaterial(unwrap(parseNodeSettings(texts)), log);
  const network = (await GrpcPeerNetwork.listen('127.0.0.1', 0)).open({
    tls: { material: () => material.current },
    pool: log,
    objectionTo: () => undefined,
  });
  t.teardown(() => network.close().then(() => material.close()));
  const hungUp = new Promise((closed) => {
    network.dial(`127.0.0.1:${chatty.address().port}`, { message: () => {}, closed });
  });
  const [call] = await once(chatty, 'stream');
  call.on('error', () => {}).respond();
  const talking = setInterval(() => call.write(Buffer.of(0, 0, 0, 0, 1, 0)), 20);
  t.teardown(() => clearInterval(talking));

  own.save('both.pem', own.ca);
  await Promise.all([dropped.closed, hungUp]);
  t.like(await kept.call(ApiVersions, {}, 0), { errorCode: 0 });
});

test('a renewed certificate that peers would refuse is not taken', async (t) => {
  const { settings, forge } = await newAuthority(t);
  const { log } = await launch(t, settings);
  writeFileSync(settings['ssl.keystore.location'], await forge({ hosts: [] }));
  await log.hears(/secrets.reload/);
  t.regex(log.lines.join('\n'), /reload.failed .*serverAuth and clientAuth/);
});

test('an authority’s key is never replaced', async (t) => {
  const { folder } = await newAuthority(t);
  const keyFile = join(folder.path, 'ca.key');
  const key = readFileSync(keyFile, 'utf8');
  renameSync(folder.caFile, join(folder.path, 'moved.pem'));
  await t.throwsAsync(folder.addClient('app'), { message: /ca.key but no ca.pem/ });
  t.is(readFileSync(keyFile, 'utf8'), key);
});

test('subjects are mapped by Kafka’s rules', (t) => {
  const map = parsePrincipalRules(
    'RULE:^CN=(.*?),OU=Service.*$/$1/, RULE:^CN=(.*?),O=a\\/b$/$1@x/U,DEFAULT',
  );
  t.deepEqual(['CN=Pay,OU=Services,O=x', 'CN=bob,O=a/b', 'CN=eve'].map(map), [
    'Pay',
    'BOB@X',
    'CN=eve',
  ]);
  t.is(parsePrincipalRules('RULE:CN=a/a/')('CN=ab'), undefined);
  for (const bad of ['RULE:(/x/', 'RULE:a/b', 'default']) {
    t.throws(() => parsePrincipalRules(bad), { code: 'INVALID_CONFIG' });
  }
});

test('a swapped link brings a new certificate, and a half-written file keeps the old one', async (t) => {
  const { folder, settings, ca, forge } = await newAuthority(t);
  const at = (...names) => join(folder.path, ...names);
  // As Kubernetes mounts a secret: each file is a link through a link to a folder.
  const publish = (version, pem) => {
    mkdirSync(at(version));
    for (const name of ['tls.crt', 'tls.key']) writeFileSync(at(version, name), pem);
    symlinkSync(version, at('..new'));
    renameSync(at('..new'), at('..data'));
  };
  publish('one', await forge({ hosts: ['127.0.0.1', 'one'] }));
  for (const name of ['tls.crt', 'tls.key']) symlinkSync(join('..data', name), at(name));
  const files = { 'ssl.keystore.location': at('tls.crt'), 'ssl.key.location': at('tls.key') };
  const { node, log } = await launch(t, { ...settings, ...files });
  const shown = () =>
    Promise.all(
      [node.grpc, node.kafka, node.http, node.peer].map(async (address) => {
        const { socket } = await dial(t, address, { ca });
        return socket.getPeerCertificate().subjectaltname.slice(-3);
      }),
    );
  const next = await forge({ hosts: ['127.0.0.1', 'two'] });
  writeFileSync(at('one', 'tls.crt'), next.slice(0, -100));
  await log.hears(/secrets.reload.failed .*cut short.*stays in use/);
  t.deepEqual(await shown(), ['one', 'one', 'one', 'one']);
  publish('two', next);
  await log.hears(/secrets.reloaded/);
  t.deepEqual(await shown(), ['two', 'two', 'two', 'two']);
});

test('a secure cluster replicates, and survives a restart', async (t) => {
  await using cluster = await startPatientCluster({ nodes: 3, secure: true, topics: ['topic'] });
  await using client = new Client({ bootstrap: cluster.grpc, ...cluster.admin });
  const value = Buffer.alloc(900_000, 'x');
  t.is(await client.append('topic', 0, [{ value }]), 0);
  await cluster.node(1).restart();
  t.is(await client.findOffset('topic', 0, 'end'), 1);
  const cert = readFileSync(await cluster.security.addClient('billing'));
  await using stranger = new Client({
    bootstrap: cluster.grpc,
    tls: { ...cluster.admin.tls, cert },
  });
  await t.throwsAsync(stranger.listTopics(), { code: 'UNAUTHENTICATED' });
});
