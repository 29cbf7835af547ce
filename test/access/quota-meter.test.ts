import test from 'ava';
import { AccessImage } from '../../src/access/image.ts';
import { QuotaMeter } from '../../src/access/quota-meter.ts';
import { accessTest, callerOf, callsOf, verdictOf } from '../support/access-scenario.ts';
import { pollFor } from '../support/client-scenario.ts';
import { kafkaAt, secureNode, signIn } from '../support/secure-node.ts';

function meterWith(...quotas) {
  const image = new AccessImage();
  const clock = { nowMs: 0, monotonicMs: () => clock.nowMs };
  const set = (user, clientId, limits) => image.apply({ quota: { user, clientId, limits } });
  for (const quota of quotas) set(...quota);
  const meter = new QuotaMeter(image, clock);
  const charge = (user, clientId, bytes) =>
    meter.charge(callerOf(user), 'producer_byte_rate', clientId, bytes);
  return { meter, clock, set, charge };
}

const rate = (bytes) => ({ producer_byte_rate: bytes });

test('the most specific quota counts, in Kafka’s order', (t) => {
  const order = [
    ['alice', 'app'],
    ['alice', ''],
    ['alice', null],
    ['', 'app'],
    ['', ''],
    ['', null],
    [null, 'app'],
    [null, ''],
  ];
  for (const first of order.keys()) {
    const quotas = order.map((entity, at) => [...entity, rate(at === first ? 1000 : 1)]);
    t.is(meterWith(...quotas.slice(first)).charge('alice', 'app', 3000), 2000, String(first));
  }
});

test('a user’s clients share its quota, while a default is each user’s own', (t) => {
  const { charge } = meterWith(['', null, rate(1000)]);
  t.is(charge('alice', 'one', 1500), 500);
  t.is(charge('alice', 'two', 500), 1000);
  t.is(charge('bob', 'one', 1000), 0);
});

test('idle time earns one second’s worth, and a raised quota shortens the wait', (t) => {
  const { charge, clock, set } = meterWith(['alice', null, rate(1000)]);
  charge('alice', '', 1);
  clock.nowMs = 60_000;
  t.is(charge('alice', '', 11_000), 10_000);
  set('alice', null, rate(10_000));
  t.is(charge('alice', '', 0), 1000);
  set('alice', null, {});
  t.is(charge('alice', '', 1e9), 0);
});

test('no number of client ids makes the node forget a user’s debt', (t) => {
  const { charge } = meterWith(['alice', null, rate(1000)], [null, '', rate(1000)]);
  t.is(charge('alice', '', 61_000), 60_000);
  for (let id = 0; id < 25_000; id++) charge('bob', `worker-${id}`, 1);
  t.is(charge('alice', '', 0), 60_000);
});

test('a quota on connections counts those that were open before it was set', (t) => {
  const { meter, set } = meterWith();
  const admit = (user = 'alice') => meter.admitConnection(callerOf(user));
  const [first] = [admit(), admit()];
  set('', null, { max_connections: 2 });
  t.is(admit().code, 'QUOTA_EXCEEDED');
  t.true(admit('bob').ok);
  first.value();
  first.value();
  t.deepEqual([admit().ok, admit().ok], [true, false]);
});

const value = Buffer.alloc(10_000);

async function secondsFor(cluster, work) {
  const clock = cluster.scheduler.clock();
  const beganMs = clock.monotonicMs();
  await work();
  return (clock.monotonicMs() - beganMs) / 1000;
}

accessTest(
  'a producer is held to its rate, and loses nothing',
  {},
  async (t, { cluster, root, as, grant }) => {
    await grant('* Write topic input');
    await root.access.setQuota({ user: 'slow' }, { producer_byte_rate: 20_000 });
    const send = async (user) => {
      const producer = await as(user).producer('input');
      for (let count = 0; count < 30; count++) await producer.send({ value });
    };
    const seconds = await secondsFor(cluster, () => send('slow'));
    t.true(seconds > 13 && seconds < 15, String(seconds));
    t.true((await secondsFor(cluster, () => send('fast'))) < 1);
    t.is(await root.findOffset('input', 0, 'end'), 60);
  },
);

accessTest(
  'calls side by side get no more, and those that cannot start in time surely fail',
  {},
  async (t, { cluster, root, grant }) => {
    await grant('slow Write topic input');
    await root.access.setQuota({ user: 'slow' }, { producer_byte_rate: 10_000 });
    const call = callsOf(cluster, 'slow');
    const produce = () =>
      verdictOf(call('Produce', { topic: 'input', records: [{ value }] }, 5000));
    const verdicts = await Promise.all(Array.from({ length: 20 }, produce));
    const countOf = (wanted) => verdicts.filter((verdict) => verdict === wanted).length;
    t.deepEqual([countOf('allowed'), countOf('QUOTA_EXCEEDED')], [6, 14]);
    t.is(await root.findOffset('input', 0, 'end'), 6);
  },
);

accessTest(
  'only so many bytes wait for a quota, and a call that leaves makes room',
  {},
  async (t, { cluster, root, grant }) => {
    await grant('slow Write topic input');
    await root.access.setQuota({ user: 'slow' }, { producer_byte_rate: 1000 });
    const call = callsOf(cluster, 'slow');
    const request = { topic: 'input', records: [{ value: Buffer.alloc(1_000_000) }] };
    await call('Produce', request);
    for (let round = 0; round < 2; round++) {
      const verdicts = [];
      for (let count = 0; count < 40; count++)
        void verdictOf(call('Produce', request, 60_000)).then((verdict) => verdicts.push(verdict));
      await cluster.sleep(30_000);
      t.deepEqual(verdicts, Array(7).fill('QUOTA_EXCEEDED'));
      await cluster.until('the others give up', () => verdicts.length === 40, 60_000);
    }
    t.is(await root.findOffset('input', 0, 'end'), 1);
  },
);

accessTest(
  'every kind of reader is held to its rate, and a member stays in its group',
  {},
  async (t, { cluster, root, as, grant }) => {
    await grant('* Read topic input', '* Read group *');
    await root.access.setQuota({ user: '' }, { consumer_byte_rate: 10_000 });
    const large = Buffer.alloc(600_000);
    for (let count = 0; count < 3; count++) await root.append('input', 0, [{ value: large }]);
    const readers = {
      async read() {
        for await (const records of as('a').read('input', 0))
          if (records.at(-1).offset === 2) return;
      },
      consume: () => pollFor(as('b').consumer({ group: 'b', topics: ['input'] }), 3),
      async poll() {
        const call = callsOf(cluster, 'c');
        const subscription = { group: 'c', topics: ['input'] };
        for (let count = 0, cursor = ''; count < 3;) {
          const response = await call('Poll', { subscription, cursor });
          count += response.partitions[0]?.records.length ?? 0;
          cursor = response.cursor;
        }
      },
    };
    const times = await Promise.all(
      Object.values(readers).map((read) => secondsFor(cluster, read)),
    );
    for (const seconds of times) t.true(seconds > 118 && seconds < 122, String(times));
    t.notRegex(cluster.log.toString(), /grpc\.rejoined|grpc\.stuck/);
  },
);

accessTest('a quota that makes no sense is refused', {}, async (t, { root }) => {
  for (const [entity, limits, message] of [
    [{}, { producer_byte_rate: 1 }, /a user, a client id, or both/],
    [{ user: 'a' }, { producer_byte_rate: 0 }, /from 1 up/],
    [{ user: 'a' }, { consumer_byte_rate: Number.NaN }, /from 1 up/],
    [{ user: 'a' }, { request_percentage: 5 }, /no quota "request_percentage"/],
    [{ clientId: 'a' }, { max_connections: 5 }, /for a user/],
  ]) {
    await t.throwsAsync(root.access.setQuota(entity, limits), { message });
  }
  t.deepEqual(await root.access.listQuotas(), []);
});

test.serial(
  'a real node counts connections across its listeners, and bytes by client id',
  async (t) => {
    const { node, ca, admin, client, setPassword, log } = await secureNode(t);
    const root = client(admin);
    await Promise.all([
      setPassword('alice', 'password'),
      root.createTopic('topic'),
      root.access.setQuota({ user: '' }, { max_connections: 1 }),
      root.access.setQuota({ clientId: 'slow één' }, { producer_byte_rate: 1 }),
    ]);
    const signInOverKafka = async () =>
      signIn(await kafkaAt(t, node.kafka, { ca }), 'PLAIN', 'alice', 'password');
    await client({ tls: { ca }, user: 'alice', password: 'password' }).access.whoAmI();
    await t.throwsAsync(signInOverKafka(), { message: /closed/ });
    await log.hears(/access\.connection-refused.*User:alice/);

    const slow = client({ ...admin, clientId: 'slow één', timeoutMs: 2000 });
    await slow.append('topic', 0, [{ value }]);
    await t.throwsAsync(slow.append('topic', 0, [{ value }]), { message: /producer_byte_rate/ });
    t.is(await root.append('topic', 0, [{ value }]), 1);
  },
);
