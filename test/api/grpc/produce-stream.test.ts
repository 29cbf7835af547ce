/** The stream's order and bounds, against a broker and a caller that move only when told to. */
import { setImmediate } from 'node:timers/promises';
import test from 'ava';
import fc from 'fast-check';
import { decode, encode, wire } from '../../../src/api/grpc/contract.ts';
import { GrpcService } from '../../../src/api/grpc/service.ts';
import { failure, success } from '../../../src/model/errors.ts';
import { decodeBatch } from '../../../src/model/records.ts';
import { nodeClock } from '../../../src/platform/node-clock.ts';
import { silentLogger } from '../../../src/platform/silent-logger.ts';
import { valued } from '../../support/grpc-stub.ts';

const topicOf = (count) => ({
  id: 'A'.repeat(22),
  name: 'known',
  partitions: Array.from({ length: count }, () => ({ leader: 1 })),
});

async function open() {
  const appends = [];
  const lookups = [];
  const operations = {
    settings: { 'node.id': 1 },
    access: { isMetered: false },
    cluster: { topicsByName: new Map([['known', topicOf(1)]]) },
    refreshCluster: async () => failure('NOT_CONTROLLER', 'No quorum.'),
    findTopic: () => new Promise((resolve) => lookups.push(resolve)),
    append: (request, reply) => appends.push({ ...request, reply }),
  };
  const caller = { sent: [], paused: false, reads: true, status: undefined };
  const service = new GrpcService({ operationsFor: () => operations }, nodeClock, silentLogger);
  // The first request after a start never trusts the node's view.
  service
    .accept('Produce', { timeoutMs: Infinity })
    .message(encode('Produce', 'request', { topic: 'known', records: [{}] }));
  lookups.pop()(success(topicOf(1)));
  await setImmediate();
  appends.pop();

  const handler = service.accept('ProduceStream', {
    timeoutMs: Infinity,
    send: (bytes) => caller.sent.push(bytes) && caller.reads,
    end: (reason) => (caller.status = reason ?? 'OK'),
    pause: () => (caller.paused = true),
    resume: () => (caller.paused = false),
  });
  return {
    service,
    handler,
    caller,
    appends,
    lookups,
    send: (request) =>
      handler.message(encode('Produce', 'request', { topic: 'known', ...request })),
    acknowledge: (index) => appends[index].reply(success({ baseOffset: index })),
    responses: () => caller.sent.map((bytes) => decode('Produce', 'response', bytes)),
  };
}

test('a request that waits for its topic is not overtaken', async (t) => {
  const { send, appends, lookups } = await open();
  send({ records: [...valued('first'), { partition: 1 }] });
  send({ records: valued('second') });
  t.is(appends.length, 0);
  lookups[0](success(topicOf(2)));
  await setImmediate();
  const toFirst = appends.filter(({ partition }) => partition === 0);
  t.is(String(decodeBatch(appends[0].batch)[0].value), 'first');
  t.is(toFirst[0], appends[0]);
  t.is(appends.length, 3);
});

test('responses keep the order of the requests, and a bad one ends nothing', async (t) => {
  const { send, handler, acknowledge, responses, caller } = await open();
  send({ records: valued('a') });
  handler.message(Buffer.of(0xff));
  send({ records: valued('b') });
  handler.inputEnded();
  acknowledge(1);
  t.deepEqual(responses(), []);
  acknowledge(0);
  const [first, bad, last] = responses();
  t.is(first.results[0].offset, 0);
  t.like(bad, { failedCount: 1, error: { code: 'INVALID_REQUEST' } });
  t.is(last.results[0].offset, 1);
  t.is(caller.status, 'OK');
});

test('only so many requests are open at once', async (t) => {
  const { send, appends, acknowledge, caller } = await open();
  for (let count = 0; count < 1030; count++) send({ records: valued(count) });
  t.is(appends.length, 1024);
  t.true(caller.paused);
  for (let index = 0; index < 10; index++) acknowledge(index);
  t.is(appends.length, 1030);
  t.false(caller.paused);
});

test('bytes sent with acks none count until the broker is done with them', async (t) => {
  const { send, appends, acknowledge, responses, caller } = await open();
  const request = { acks: wire.Acks.ACKS_NONE, batches: [{ data: Buffer.alloc(2 ** 20) }] };
  for (let count = 0; count < 20; count++) send(request);
  t.is(appends.length, 16);
  t.true(caller.paused);
  t.like(responses()[15].results[0], { received: true, offset: null });
  acknowledge(0);
  t.is(appends.length, 17);
});

test('a caller that does not read is slowed', async (t) => {
  const { send, handler, appends, acknowledge, caller } = await open();
  caller.reads = false;
  send({ records: valued('a') });
  acknowledge(0);
  send({ records: valued('b') });
  t.true(caller.paused);
  t.is(appends.length, 1);
  handler.drained();
  t.is(appends.length, 2);
});

test('a stopping node answers what it started, and only then refuses the rest', async (t) => {
  const { send, service, appends, acknowledge, responses, caller } = await open();
  send({ records: valued('a') });
  service.close();
  send({ records: valued('b') });
  t.is(caller.status, undefined);
  acknowledge(0);
  t.is(appends.length, 1);
  t.is(responses().length, 1);
  t.like(caller.status, { code: 'UNAVAILABLE', outcome: 'failed' });
});

test('the outcomes of the most records, all failed at length, fit in 4 MiB', async (t) => {
  const { send, appends, responses, caller } = await open();
  send({ records: Array.from({ length: 65_536 }, () => ({})) });
  appends[0].reply(failure('INVALID_REPLICATION_FACTOR', '語'.repeat(300), 'unknown'));
  t.true(caller.sent[0].length < 4 * 2 ** 20);
  const [{ results, failedCount }] = responses();
  t.is(failedCount, 65_536);
  t.like(results.at(-1).error, { outcome: wire.Outcome.OUTCOME_UNKNOWN, message: '' });
});

test('a damaged request gets one response, whatever the damage', async (t) => {
  const { handler, appends, lookups, caller } = await open();
  const record = { key: Buffer.of(1), headers: [{ key: 'h' }], timestampMs: 5, partition: 0 };
  const producerHandle = `1.1.${topicOf(1).id}`;
  const request = { topic: 'known', records: [record], producerHandle, sequence: 1, acks: 1 };
  const intact = encode('Produce', 'request', request);
  const damage = fc.array(fc.tuple(fc.nat(intact.length - 1), fc.nat(255)), { maxLength: 3 });
  const answeredOnce = async (changes) => {
    const bytes = Buffer.from(intact);
    for (const [at, byte] of changes) bytes[at] = byte;
    handler.message(bytes);
    lookups.pop()?.(failure('UNKNOWN_TOPIC', 'No such topic.'));
    for (const { reply } of appends.splice(0)) reply(success({ baseOffset: 0 }));
    await setImmediate();
    return caller.sent.splice(0).length === 1;
  };
  await t.notThrowsAsync(
    fc.assert(fc.asyncProperty(damage, answeredOnce), { seed: 1, numRuns: 2000 }),
  );
});
