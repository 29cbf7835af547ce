import test from 'ava';
import { ApiVersions, Metadata } from '../../src/api/kafka/messages/cluster.ts';
import { DescribeConfigs } from '../../src/api/kafka/messages/configs.ts';
import { SaslHandshake } from '../../src/api/kafka/messages/sasl.ts';
import { Doorman } from '../../src/authentication/doorman.ts';
import { GuessBrake } from '../../src/authentication/guess-brake.ts';
import { parseClientFirst, serverFinal } from '../../src/authentication/scram.ts';
import { accessOperations } from '../../src/broker/access-operations.ts';
import { credentialFromPassword } from '../../src/model/access-credentials.ts';
import { saslMechanisms } from '../../src/model/listener-settings.ts';
import { nodeRandom } from '../../src/platform/node-random.ts';
import { httpsGet, kafkaAt, onFreePorts, secureNode, signIn } from '../support/secure-node.ts';

const wrong = { code: 'UNAUTHENTICATED', message: /name or the password is wrong/ };

test('SCRAM follows the example of RFC 7677, and takes no other nonce', (t) => {
  const salt = Buffer.from('W22ZaJ0SNY7soEsUEjb6gQ==', 'base64');
  const credential = credentialFromPassword('SCRAM-SHA-256', 'pencil', salt);
  const first = parseClientFirst('n,,n=user,r=rOprNGfwEbeRWgbNEkqO');
  const nonce = '%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0';
  const final = `c=biws,r=${first.nonce}${nonce},p=dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=`;
  t.is(
    serverFinal(first, credential, nonce, final),
    'v=6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=',
  );
  t.is(serverFinal(first, credential, 'fresh', final), undefined);
  for (const bad of ['', 'n,a=root,n=user,r=x', 'p=tls-unique,,n=user,r=x', 'n,,n=a=b,r=x']) {
    t.is(parseClientFirst(bad), undefined);
  }
});

test('one user signs in over Kafka’s protocol, gRPC and HTTP', async (t) => {
  const { node, ca, client, setPassword, admin } = await secureNode(t, {
    'super.users': 'User:a,b=c',
  });
  const [user, password] = ['a,b=c', 'pä:ss word'];
  await setPassword(user, password);
  for (const [version, mechanism] of saslMechanisms.entries()) {
    for (const login of [{ user, password }, admin]) {
      const kafka = await kafkaAt(t, node.kafka, { ca });
      t.like(await kafka.call(ApiVersions, {}, 0), { errorCode: 0 });
      const reply = await signIn(kafka, mechanism, login.user, login.password, version);
      t.like(reply, { errorCode: 0, ...(mechanism !== 'PLAIN' && { isServerProved: true }) });
      t.like(await kafka.createTopic(`${mechanism}-${login.user.length}-${login === admin}`), {
        errorCode: 0,
      });
      t.like(await kafka.call(SaslHandshake, { mechanism }), { errorCode: 34 });
    }
  }
  // More calls at once, and larger ones, than a stranger is allowed.
  const own = client({ tls: { ca }, user, password });
  await own.createTopic('large');
  const value = Buffer.alloc(200_000);
  await Promise.all(Array.from({ length: 20 }, () => own.append('large', 0, [{ value }])));
  t.is(await own.findOffset('large', 0, 'end'), 20);
  t.like(await httpsGet(node.http, '/metrics', { ca, auth: `${user}:${password}` }), {
    status: 200,
  });
});

test('with no password, only the probes and the list of versions answer', async (t) => {
  const { node, ca, client } = await secureNode(t);
  await t.throwsAsync(client({ tls: { ca } }).listTopics(), {
    message: /needs a user and password/,
  });
  await t.throwsAsync(client().listTopics(), { code: 'UNAUTHENTICATED', message: /only TLS/ });
  const kafka = await kafkaAt(t, node.kafka, { ca });
  await t.throwsAsync(kafka.call(Metadata, { topics: null }), { message: /closed/ });
  const refused = await httpsGet(node.http, '/metrics', { ca });
  t.is(refused.status, 401);
  t.regex(refused.headers['www-authenticate'], /^Basic /);
  t.like(await httpsGet(node.http, '/healthz', { ca }), { status: 200 });
  t.like(await httpsGet(node.http, '/readyz', { ca }), { status: 200 });
  t.like(await fetch(`http://${node.http}/metrics`), { status: 400 });
});

test('an unknown user is answered as a wrong password is, and no secret is shown', async (t) => {
  const { node, ca, client, setPassword, log, admin } = await secureNode(t, {
    'ssl.keystore.password': 'hunter2-store',
  });
  await setPassword('alice', 'hunter2-right');
  const attempt = async (user, mechanism) => {
    const kafka = await kafkaAt(t, node.kafka, { ca });
    const reply = await signIn(kafka, mechanism, user, 'hunter2-wrong');
    await kafka.closed;
    return reply;
  };
  for (const mechanism of saslMechanisms) {
    const { salt, ...known } = await attempt('alice', mechanism);
    const { salt: madeUp, ...unknown } = await attempt('hunter2-user', mechanism);
    t.is(known.errorCode, 58);
    t.deepEqual(unknown, known);
    t.is((await attempt('hunter2-user', mechanism)).salt, madeUp);
    if (salt) for (const each of [salt, madeUp]) t.regex(atob(each), /^[a-z\d]{20,26}$/);
  }
  for (const user of ['alice', 'hunter2-user', 'admin']) {
    await t.throwsAsync(
      client({ tls: { ca }, user, password: 'hunter2-wrong' }).listTopics(),
      wrong,
    );
  }
  const kafka = await kafkaAt(t, node.kafka, { ca });
  await signIn(kafka, 'PLAIN', admin.user, admin.password);
  const resources = [{ resourceType: 4, resourceName: '1', configurationKeys: null }];
  const [{ configs }] = (await kafka.call(DescribeConfigs, { resources, includeSynonyms: true }))
    .results;
  t.like(
    configs.find(({ name }) => name === 'ssl.keystore.password'),
    { value: null, isSensitive: true },
  );
  t.regex(log.lines.join(), /authentication.failed .*"user":"alice"/);
  t.notRegex(JSON.stringify([configs, log.lines]), new RegExp(`hunter2|${admin.password}|PRIVATE`));
});

test('a changed password stops working at once, and its connections end, as a deleted user’s do', async (t) => {
  const { node, ca, client, setPassword, operations } = await secureNode(t, {
    'super.users': 'User:alice',
  });
  await setPassword('alice', 'first-password');
  const before = client({ tls: { ca }, user: 'alice', password: 'first-password' });
  await before.listTopics();
  const kafka = await kafkaAt(t, node.kafka, { ca });
  await signIn(kafka, 'SCRAM-SHA-256', 'alice', 'first-password');

  await setPassword('alice', 'second-password');
  const { status } = await httpsGet(node.http, '/metrics', { ca, auth: 'alice:first-password' });
  t.is(status, 401);
  // The call may meet the end of its connection, and is then repeated on another.
  await t.throwsAsync(before.listTopics(), wrong);
  await kafka.closed;
  const after = client({ tls: { ca }, user: 'alice', password: 'second-password' });
  await after.createTopic('kept');
  await after.append('kept', 0, [{ value: 'one' }]);
  const reading = after.read('kept', 0)[Symbol.asyncIterator]();
  await reading.next();
  const ended = t.throwsAsync(reading.next());

  await operations.access.deleteUser('alice', 10_000);
  await ended;
  await t.throwsAsync(after.listTopics(), wrong);
});

test('a plain password is checked against the credential that was set last', async (t) => {
  const { ca, client, setPassword, operations } = await secureNode(t);
  await setPassword('alice', 'old');
  const set = [credentialFromPassword('SCRAM-SHA-256', 'new', Buffer.from('salt'))];
  await operations.access.changeCredentials({ user: 'alice', set, remove: [] }, 10_000);
  const list = (password) => client({ tls: { ca }, user: 'alice', password }).listTopics();
  t.deepEqual(await list('new'), []);
  await t.throwsAsync(list('old'), wrong);
});

test('passwords that are set together are hashed one in each turn of the event loop', async (t) => {
  const [deferred, commands] = [[], []];
  const access = accessOperations({
    settings: {},
    clock: { monotonicMs: () => 0, defer: (wake) => deferred.push(wake) },
    random: nodeRandom,
    controller: { command: async (command) => commands.push(command) && { ok: true } },
  });
  for (const user of ['a', 'b', 'c']) void access.setPassword(user, 'secret', 1000);
  for (const count of [0, 1, 2, 3]) {
    await new Promise(setImmediate);
    t.is(commands.length, count);
    deferred.pop()?.();
  }
});

test('each Kafka listener has its own protocol and tells its own addresses', async (t) => {
  const { node, ca, admin } = await secureNode(t, {
    listeners: onFreePorts('INTERNAL', 'EXTERNAL'),
    'advertised.listeners': 'EXTERNAL://localhost:0',
    'listener.security.protocol.map': 'INTERNAL:SASL_PLAINTEXT,EXTERNAL:SASL_SSL',
  });
  const { INTERNAL, EXTERNAL } = node.kafkaListeners;
  for (const [address, tls] of [[INTERNAL], [EXTERNAL, { ca }]]) {
    const kafka = await kafkaAt(t, address, tls);
    await signIn(kafka, 'SCRAM-SHA-512', admin.user, admin.password);
    const [{ host, port }] = (await kafka.call(Metadata, { topics: [] })).brokers;
    t.is(`${host}:${port}`, address);
  }
  const clear = await kafkaAt(t, INTERNAL);
  t.deepEqual(await clear.call(SaslHandshake, { mechanism: 'PLAIN' }), {
    errorCode: 33,
    mechanisms: ['SCRAM-SHA-256', 'SCRAM-SHA-512'],
  });

  const bare = await kafkaAt(t, EXTERNAL, { ca });
  await bare.call(SaslHandshake, { mechanism: 'PLAIN' }, 0);
  const token = Buffer.from(`\0${admin.user}\0${admin.password}`);
  const accepted = bare.nextFrame();
  bare.wire.write(Buffer.concat([Buffer.of(0, 0, 0, token.length), token]));
  const pipelined = bare.createTopic('after-a-bare-token');
  t.is((await accepted).length, 0);
  t.like(await pipelined, { errorCode: 0 });
});

test('wrong guesses from one address wait for each other, and keep out no other address or user', async (t) => {
  const timers = [];
  const clock = {
    monotonicMs: () => 0,
    setTimeout: (wake) => timers.push(wake),
    clearTimeout() {},
  };
  const brake = new GuessBrake(clock, 100);
  let checks = 0;
  const guess = (host, name, isRight, isGone = false) =>
    brake.attempt({ host, isGone }, name, () => ++checks && isRight);
  const stale = Array.from({ length: 1025 }, () => guess('one', 'stale', false));
  t.like(await guess('one', 'stale', true), { code: 'OVERLOADED' });
  const left = guess('one', 'honest', false, true);
  const honest = Array.from({ length: 500 }, () => guess('one', 'honest', true));
  t.like(await guess('other', 'stale', true), { value: true });
  t.is(checks, 2);
  timers.pop()();
  t.like(await stale[0], { value: false });
  t.like(await left, { code: 'CANCELLED' });
  t.true((await Promise.all(honest)).every(({ value }) => value));
  await new Promise(setImmediate);
  t.deepEqual([checks, timers.length], [503, 1]);
});

test('the addresses of one IPv6 /64 share their guesses', (t) => {
  const brake = new GuessBrake({ monotonicMs: () => 0, setTimeout() {} }, 100);
  const checked = [];
  const first = ['2001:db8::1', '2001:db8:0:1::1', '2001::5:0:0:0:1', '10.0.0.1', '10.0.0.2'];
  const alike = ['2001:db8::a:b:c:d', '2001:db8:0:1:a:b:c:d', '2001:0:0:5::'];
  for (const host of [...first, ...alike])
    void brake.attempt({ host }, 'user', () => !checked.push(host));
  t.deepEqual(checked, first);
});

test('one connection can have only so many attempts under way', async (t) => {
  let lookups = 0;
  const accounts = { find: () => new Promise(() => lookups++) };
  const doorman = new Doorman({ mechanisms: ['PLAIN'] }, { accounts });
  const visitor = {};
  const attempts = Array.from({ length: 200 }, (_, at) =>
    doorman.identify(visitor, `Basic ${btoa(`user:${at}`)}`),
  );
  t.is(lookups, 64);
  t.like(await attempts.at(-1), { code: 'OVERLOADED' });
});
