import test from 'ava';
import { unwrap } from '../../src/model/errors.ts';
import { parseNodeSettings } from '../../src/model/settings.ts';
import { planListeners } from '../../src/server/listeners.ts';

async function plan(texts) {
  const warnings = [];
  const logger = { warn: (event, { listener }) => warnings.push(`${event} ${listener}`) };
  const plans = await planListeners(unwrap(parseNodeSettings(texts)), logger);
  const rows = Object.values(plans).map(({ name, host, port, advertise }) => [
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
    ['SSL://:9093', /"SSL"/],
    ['PEER://:1,CONTROLLER://:2', /PEER listener twice/],
  ]) {
    await t.throwsAsync(plan({ listeners }), { code: 'INVALID_CONFIG', message });
  }
});
