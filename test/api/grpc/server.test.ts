import { once } from 'node:events';
import { createRequire } from 'node:module';
import { promisify } from 'node:util';
import { Client, credentials, makeClientConstructor, status } from '@grpc/grpc-js';
import test from 'ava';
import { service as healthService } from 'grpc-health-check';
import descriptor from 'protobufjs/ext/descriptor.js';
import protobuf from 'protobufjs';
import { encode, methods } from '../../../src/api/grpc/contract.ts';
import { listenGrpc } from '../../../src/api/grpc/server.ts';
import { GrpcTransport } from '../../../src/client/grpc-transport.ts';
import { failure, success, unwrap } from '../../../src/model/errors.ts';
import { encodeBatch } from '../../../src/model/records.ts';
import { stamp } from '../../../src/model/batch-header.ts';
import { parseNodeSettings } from '../../../src/model/settings.ts';
import { recordOf } from '../../support/batch-forgery.ts';
import { stubAt, valued } from '../../support/grpc-stub.ts';
import { openListenerOptions } from '../../support/open-listener.ts';

const settings = unwrap(parseNodeSettings({}));
const topic = { id: 'id', name: 'topic', partitions: [{ leader: 1 }] };

/** A listener over a broker that has one topic, and does what `behaviour` says. */
async function listen(t, behaviour = {}) {
  const operations = {
    settings,
    cluster: { topicsByName: new Map([['topic', topic]]), topicsById: new Map([['id', topic]]) },
    access: { isMetered: false, check() {}, charge: () => 0, whenCurrent: async () => success() },
    findTopic: async () => success(topic),
    ...behaviour,
  };
  const options = await openListenerOptions(t, Promise.resolve(operations));
  const listener = await listenGrpc(options);
  t.teardown(() => listener.close());
  const address = `127.0.0.1:${listener.port}`;
  return { listener, address, stub: stubAt(t, address) };
}

test('health follows the node', async (t) => {
  const { listener, address } = await listen(t);
  const Health = makeClientConstructor(healthService, 'Health');
  const health = new Health(address, credentials.createInsecure());
  t.teardown(() => health.close());
  const check = promisify(health.check.bind(health));
  t.like(await check({}), { status: 'NOT_SERVING' });
  listener.setServing(true);
  t.like(await check({}), { status: 'SERVING' });
  t.like(await check({ service: 'keelson.v1.LogService' }), { status: 'SERVING' });
});

test('reflection describes exactly the methods that are served', async (t) => {
  const { address } = await listen(t);
  const schema = protobuf.loadSync(
    createRequire(import.meta.url).resolve(
      '@grpc/reflection/build/proto/grpc/reflection/v1/reflection.proto',
    ),
  );
  const client = new Client(address, credentials.createInsecure());
  t.teardown(() => client.close());
  const call = client.makeBidiStreamRequest(
    '/grpc.reflection.v1.ServerReflection/ServerReflectionInfo',
    (request) => schema.lookupType('ServerReflectionRequest').encode(request).finish(),
    (bytes) => schema.lookupType('ServerReflectionResponse').decode(bytes),
  );
  const ask = async (request) => call.write(request) && (await once(call, 'data'))[0];

  const described = [];
  for (const { name } of (await ask({ listServices: '*' })).listServicesResponse.service) {
    const [file] = (await ask({ fileContainingSymbol: name })).fileDescriptorResponse
      .fileDescriptorProto;
    const [service] = descriptor.FileDescriptorProto.decode(file).service;
    described.push(...service.method.map((method) => `${name}/${method.name}`));
  }
  await once(call.end().resume(), 'end');
  const served = Object.entries(methods).map(([name, { service }]) => `${service}/${name}`);
  const health = ['Check', 'List', 'Watch'].map((name) => `grpc.health.v1.Health/${name}`);
  const byName = (a, b) => a.localeCompare(b);
  t.deepEqual(described.sort(byName), [...served, ...health].sort(byName));
});

test('the broker is given less time than the caller’s deadline', async (t) => {
  let givenMs;
  const append = (request, reply) => {
    givenMs = request.timeoutMs;
    reply(failure('TIMED_OUT', 'Too slow: “100%”.', 'unknown'));
  };
  const { stub } = await listen(t, { append });
  const request = { topic: 'topic', records: valued('a') };
  t.deepEqual(await stub.refusal('Produce', request, { deadline: Date.now() + 20_000 }), {
    status: status.DEADLINE_EXCEEDED,
    code: 'TIMED_OUT',
    outcome: 'unknown',
    details: 'Too slow: “100%”.',
  });
  t.true(givenMs < 20_000);
});

test('a call that is paused stops the fetching, and holds up no other', async (t) => {
  let fetches = 0;
  const fetch = ({ offset }, reply) => {
    fetches++;
    const batch = encodeBatch([recordOf(Buffer.alloc(500_000))]);
    stamp(batch, offset, 0);
    reply(success({ batches: [batch], highWatermark: 100 }));
  };
  const { address } = await listen(t, { fetch });
  const transport = new GrpcTransport();
  t.teardown(() => transport.close());
  const start = (method, request, message = () => {}) => {
    let call;
    const ended = new Promise((closed) => {
      call = transport.call(address, method, { message, closed });
    });
    call.send(encode(method, 'request', request));
    call.end();
    return { call, ended };
  };
  let responses = 0;
  const reading = start('Read', { topic: 'topic', offset: 0, endOffset: 100 }, () => responses++);
  reading.call.pause();
  // Each round trip on the same connection gives the read a chance to run ahead.
  for (let round = 0; round < 50; round++) await start('Produce', {}).ended;
  t.true(fetches < 12, `${fetches} fetches`);
  reading.call.resume();
  t.is(await reading.ended, undefined);
  t.is(responses, 101);
});

test('closing answers a write in flight, and ends streams with a reason', async (t) => {
  let onAppend;
  const nextAppend = () => new Promise((resolve) => (onAppend = resolve));
  const { listener, stub } = await listen(t, {
    append: (_request, reply) => onAppend(reply),
    fetch: ({ maxWaitMs }, reply) => maxWaitMs || reply(success({ batches: [] })),
  });
  const reading = stub.read({ topic: 'topic', offset: 0 });
  await reading.take(1);
  const appended = nextAppend();
  const writing = stub.stream('ProduceStream');
  writing.call.write({ topic: 'topic', records: valued('a') });
  const reply = await appended;

  const closed = listener.close();
  t.like(await reading.ended, { code: 'UNAVAILABLE', outcome: 'failed' });
  reply(success({ baseOffset: 7 }));
  await closed;
  t.is((await writing.take())[0].results[0].offset, 7);
  t.like(await writing.ended, { code: 'UNAVAILABLE', outcome: 'failed' });
});

test('a bug in a handler is reported, and the listener carries on', async (t) => {
  const { stub } = await listen(t, { describeQuorum: () => Promise.reject(new Error('a bug')) });
  t.like(await stub.refusal('DescribeQuorum'), { code: 'INTERNAL', outcome: 'unknown' });
  t.like(await stub.refusal('AddVoter'), { code: 'INVALID_REQUEST', outcome: 'failed' });
  const huge = { topic: 'x'.repeat(2 ** 20) };
  t.like(await stub.refusal('CreateTopic', huge), { code: 'REQUEST_TOO_LARGE' });
});
