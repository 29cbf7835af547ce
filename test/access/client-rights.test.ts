/** What the client makes of a right that it lacks, or loses midway. */
import { Client } from '../../src/client/index.ts';
import { accessTest, callerOf, verdictOf } from '../support/access-scenario.ts';
import { pollFor, valuesOf } from '../support/client-scenario.ts';
import { losingReplies } from '../support/client-tampering.ts';
import { readValues } from '../support/reading.ts';

const ID = 'Write transactional-id job';

accessTest(
  'a commit whose retry is refused at the door is not said to have surely failed',
  {},
  async (t, { cluster, root, grant, revoke }) => {
    await grant(`app ${ID}`, 'app Write topic output');
    const { transport, ...host } = cluster.clientHost();
    transport.caller = callerOf('app');
    let revoked;
    const call = (address, method, listener, timeoutMs) => {
      if (method !== 'Transact' || revoked) {
        return transport.call(address, method, listener, timeoutMs);
      }
      const closed = (failure) => {
        revoked = revoke(`app ${ID}`).then(() => listener.closed(failure));
      };
      return transport.call(address, method, losingReplies({ closed }), timeoutMs);
    };
    const client = new Client({ ...host, transport: { call, close() {} } });
    const producer = await client.producer('output', { transactionalId: 'job' });
    const committed = producer.transaction((transaction) => void transaction.write({ value: 'a' }));
    t.like(await t.throwsAsync(committed), {
      code: 'TRANSACTIONAL_ID_AUTHORIZATION_FAILED',
      outcome: 'unknown',
    });
    t.deepEqual(await readValues(root, 'output'), ['a']);
  },
);

accessTest(
  'a job with keyed state needs no Create once its changelog exists',
  {},
  async (t, { root, as, grant }) => {
    await root.append('input', 0, [{ value: 'a' }]);
    await grant(
      ...['Read topic input', 'Read group job', 'Write topic output'].map((one) => `app ${one}`),
      ...['Read topic counts', 'Write topic counts', `${ID}*`].map((one) => `app ${one}`),
    );
    const stop = new AbortController();
    const run = () =>
      as('app').process({
        group: 'job',
        topics: ['input'],
        changelog: 'counts',
        signal: stop.signal,
        async each({ value }, { state, send }) {
          state.set('count', 1);
          await send({ topic: 'output', value });
        },
      });
    const refusal = await t.throwsAsync(run());
    t.is(refusal.code, 'TOPIC_AUTHORIZATION_FAILED');
    t.regex(refusal.message, /no right to Create on topic "counts"/);

    await root.createTopic('counts', { settings: { 'cleanup.policy': 'compact' } });
    const running = verdictOf(run());
    const output = pollFor(root.consumer({ topics: ['output'] }), 1).then(valuesOf);
    t.deepEqual(await Promise.race([output, running]), ['a']);
    stop.abort();
    t.is(await running, 'allowed');
    t.is((await readValues(root, 'counts')).length, 1);
  },
);
