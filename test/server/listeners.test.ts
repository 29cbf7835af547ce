import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { parseNodeSettings } from '../../src/model/settings.ts';
import { planListeners } from '../../src/server/listeners.ts';

async function plan(texts) {
  const warnings = [];
  const logger = { warn: (event, { listener }) => warnings.push(`${event} ${listener}`) };
  const plans = await planListeners(unwrap(parseNodeSettings(texts)), logger);
  const rows = Object.values(plans)
    .flat()
    .map(({ name, host, port, advertise }) => [
      name,
      `${host} ${port} as ${advertise(port || 5555)}`,
    ]);
  return { ...Object.fromEntries(rows), warnings };
}

test('a listener that is not named gets its default port on loopback', async (t) => {
  t.deepEqual(await plan({}), {
    GRPC: '127.0.0.1 7090 as 127.0.0.1:7090',
    HTTP: '127.0.0.1 7080 as 127.0.0.1:7080',
    PEER: '127.0.0.1 7091 as 127.0.0.1:7091',
    PLAINTEXT: '127.0.0.1 9092 as 127.0.0.1:9092',
    warnings: [],
  });
});

test('Kafka’s stock listeners bind to loopback, and the log says so', async (t) => {
  const texts = {
    listeners: 'PLAINTEXT://:9092,CONTROLLER://:9093',
    'advertised.listeners': 'PLAINTEXT://localhost:9092',
  };
  t.like(await plan(texts), {
    PEER: '127.0.0.1 9093 as 127.0.0.1:9093',
    PLAINTEXT: '127.0.0.1 9092 as localhost:9092',
    warnings: ['listener.loopback PEER', 'listener.loopback PLAINTEXT'],
  });
});

test('names, IPv6 and port 0 are advertised in a form that connects', async (t) => {
  t.like(await plan({ listeners: 'GRPC://localhost:0,PEER://[::1]:0' }), {
    GRPC: '127.0.0.1 0 as localhost:5555',
    PEER: '::1 0 as [::1]:5555',
  });
});

test('a listener off loopback is refused unless it is the one named as insecure', async (t) => {
  for (const host of ['0.0.0.0', '0', '[::]', '192.0.2.1', '[::ffff:192.0.2.1]']) {
    await t.throwsAsync(
      plan({ listeners: `PLAINTEXT://${host}:9092`, 'insecure.listeners': 'GRPC' }),
      {
        code: 'LISTENER_UNUSABLE',
        message: /off loopback.* add PLAINTEXT to insecure.listeners/,
      },
    );
  }
  t.like(await plan({ listeners: 'PEER://192.0.2.1:1', 'insecure.listeners': 'CONTROLLER' }), {
    PEER: '192.0.2.1 1 as 192.0.2.1:1',
  });
});

test('a wildcard needs an advertised address that is not one', async (t) => {
  const texts = { listeners: 'GRPC://0.0.0.0:7090', 'insecure.listeners': 'GRPC' };
  for (const advertised of ['', 'GRPC://:7090', 'GRPC://[::]:7090']) {
    await t.throwsAsync(plan({ ...texts, 'advertised.listeners': advertised }), {
      code: 'LISTENER_UNUSABLE',
      message: /Set advertised.listeners/,
    });
  }
  t.like(await plan({ ...texts, 'advertised.listeners': 'GRPC://a.example:80' }), {
    GRPC: '0.0.0.0 7090 as a.example:80',
  });
});

test('a listener that is malformed, unknown or repeated is refused', async (t) => {
  for (const [listeners, message] of [
    ['127.0.0.1:9092', /NAME:\/\/host:port/],
    ['GRPC://:65536', /up to 65535/],
    ['GPRC://:9093', /GPRC listener .* needs an entry in listener.security.protocol.map/],
    ['SSL://:9093', /needs ssl.keystore.location/],
    ['PEER://:1,CONTROLLER://:2', /PEER listener twice/],
  ]) {
    await t.throwsAsync(plan({ listeners }), { code: 'INVALID_CONFIG', message });
  }
});

test('a Docker set-up keeps its listeners, and the voters say where its controller is', async (t) => {
  const texts = {
    listeners: 'INTERNAL://0.0.0.0:29092,PLAINTEXT_HOST://0.0.0.0:9092,CONTROLLER://0.0.0.0:9093',
    'advertised.listeners': 'INTERNAL://broker:29092,PLAINTEXT_HOST://localhost:9092',
    'listener.security.protocol.map':
      'CONTROLLER:PLAINTEXT,INTERNAL:PLAINTEXT,PLAINTEXT_HOST:PLAINTEXT',
    'controller.quorum.voters': '1@broker:9093',
    'insecure.listeners': 'INTERNAL,PLAINTEXT_HOST,CONTROLLER',
  };
  t.like(await plan(texts), {
    INTERNAL: '0.0.0.0 29092 as broker:29092',
    PLAINTEXT_HOST: '0.0.0.0 9092 as localhost:9092',
    PEER: '0.0.0.0 9093 as broker:9093',
  });
});

const keys = { 'ssl.keystore.location': 'node.pem', 'ssl.truststore.location': 'ca.pem' };

async function protections(texts) {
  const plans = await planListeners(unwrap(parseNodeSettings(texts)), { warn() {} });
  const rows = Object.values(plans).flat();
  return rows.map(({ name, protection: own }) => `${name} ${own.protocol} ${own.clientAuth}`);
}

test('an admin password alone secures every listener', async (t) => {
  t.deepEqual(await protections({ ...keys, 'admin.password': 'secret' }), [
    'GRPC SASL_SSL none',
    'PEER SSL required',
    'HTTP SASL_SSL none',
    'KAFKA SASL_SSL none',
  ]);
});

test('the listeners that a Kafka file leaves out follow those that authenticate', async (t) => {
  const texts = {
    ...keys,
    listeners: 'internal://:1,EXTERNAL://:2,CTRL://:3',
    'controller.listener.names': 'CTRL',
    'listener.security.protocol.map': 'INTERNAL:SSL, external:sasl_ssl,CTRL:SASL_SSL,SSL:SSL',
    'ssl.client.auth': 'required',
  };
  t.deepEqual(await protections(texts), [
    'GRPC SASL_SSL requested',
    'PEER SSL required',
    'HTTP SASL_SSL requested',
    'INTERNAL SSL required',
    'EXTERNAL SASL_SSL none',
  ]);
  const both = { ...texts, 'listener.name.external.ssl.client.auth': 'required' };
  t.is((await protections(both)).at(-1), 'EXTERNAL SASL_SSL required');
  await t.throwsAsync(protections({ ...texts, 'listener.name.extrnal.ssl.client.auth': 'none' }), {
    message: /names the listener "EXTRNAL"/,
  });
});

test('once one listener authenticates, another is open only if it is named', async (t) => {
  for (const [name, more] of Object.entries({
    PLAINTEXT: { listeners: 'SASL_SSL://:1,PLAINTEXT://:2' },
    SSL: { listeners: 'SASL_SSL://:1,SSL://:2', 'ssl.client.auth': 'requested' },
    PEER: { 'listener.security.protocol.map': 'CONTROLLER:PLAINTEXT' },
    HTTP: { 'listener.security.protocol.map': 'HTTP:SSL' },
  })) {
    const texts = { ...keys, listeners: 'SASL_SSL://localhost:1', ...more };
    await t.throwsAsync(plan(texts), { message: new RegExp(`add ${name} to insecure.listeners`) });
    const { warnings } = await plan({ ...texts, 'insecure.listeners': name });
    t.true(warnings.includes(`listener.insecure ${name}`));
  }
  await t.throwsAsync(plan({ listeners: 'SASL_PLAINTEXT://:1' }), {
    message: /GRPC listener is SASL_SSL, and so needs ssl.keystore.location/,
  });
});

test('a controller with TLS between nodes leaves no listener of its own open', async (t) => {
  const texts = {
    ...keys,
    'process.roles': 'controller',
    'listener.security.protocol.map': 'CONTROLLER:SSL,GRPC:PLAINTEXT',
  };
  await t.throwsAsync(plan(texts), { message: /add GRPC to insecure.listeners/ });
  await t.notThrowsAsync(plan({ ...texts, 'process.roles': 'broker,controller' }));
});

test('off loopback it takes both TLS and authentication', async (t) => {
  const at = (name) => plan({ ...keys, listeners: `${name}://192.0.2.1:1` });
  await t.throwsAsync(at('SSL'), { message: /off loopback, with no authentication/ });
  await t.throwsAsync(at('SASL_PLAINTEXT'), { message: /off loopback, with no TLS\./ });
  t.like(await at('SASL_SSL'), { SASL_SSL: '192.0.2.1 1 as 192.0.2.1:1', warnings: [] });
});

test('a password is never asked for in the clear, nor a certificate checked against nothing', async (t) => {
  for (const { message, ...texts } of [
    {
      listeners: 'SASL_PLAINTEXT://:1',
      'sasl.enabled.mechanisms': 'PLAIN',
      message: /only over TLS/,
    },
    { 'listener.security.protocol.map': 'GRPC:SASL_PLAINTEXT', message: /only over TLS/ },
    {
      'admin.password': 'x',
      'ssl.truststore.location': '',
      message: /needs ssl.truststore.location/,
    },
  ]) {
    await t.throwsAsync(plan({ ...keys, ...texts }), { code: 'INVALID_CONFIG', message });
  }
});
