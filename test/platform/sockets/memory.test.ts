/** What clients can make a real node hold. */
import { once } from 'node:events';
import { connect } from 'node:http2';
import { deflateSync, gzipSync } from 'node:zlib';
import test from 'ava';
import { decode, encode, pathOf } from '../../../src/api/grpc/contract.ts';
import { batchOf, valuesOf } from '../../support/kafka-client.ts';
import { kafkaAt, launch } from '../../support/secure-node.ts';

const MiB = 1024 * 1024;
const SMALL_BUDGET = { 'partial.requests.max.bytes': 4 * MiB, 'socket.request.max.bytes': 3 * MiB };

function sessionTo(t, node) {
  const session = connect(`http://${node.grpc}`).on('error', () => {});
  t.teardown(() => session.destroy());
  return session;
}

const call = (session, method, encoding = 'identity') =>
  session
    .request({
      ':method': 'POST',
      ':path': pathOf(method),
      'content-type': 'application/grpc',
      'grpc-encoding': encoding,
    })
    .on('error', () => {});

function framed(message, isCompressed = true) {
  const prefix = Buffer.of(Number(isCompressed), 0, 0, 0, 0);
  prefix.writeUInt32BE(message.length, 1);
  return Buffer.concat([prefix, message]);
}

const write = (value) =>
  encode('Produce', 'request', { topic: 'topic', records: [{ value: Buffer.from(value) }] });

async function nodeWithTopic(t, settings) {
  const launched = await launch(t, settings);
  await launched.client().createTopic('topic');
  return launched;
}

test('compressed messages keep their order, and count only until they are read', async (t) => {
  const { node } = await nodeWithTopic(t, SMALL_BUDGET);
  for (const [encoding, compress] of Object.entries({ gzip: gzipSync, deflate: deflateSync })) {
    const stream = call(sessionTo(t, node), 'ProduceStream', encoding);
    const large = framed(compress(write('a'.repeat(900_000))));
    stream.end(Buffer.concat([large, large, large, framed(write(encoding), false)]));
    const [[trailers]] = await Promise.all([once(stream, 'trailers'), stream.toArray()]);
    t.is(trailers['grpc-status'], '0');
  }
  const kafka = await kafkaAt(t, node.kafka);
  t.deepEqual(valuesOf(await kafka.fetch('topic', 7)), ['deflate']);
});

test('messages that together inflate past the budget close their connection', async (t) => {
  const { node, log } = await nodeWithTopic(t, SMALL_BUDGET);
  const session = sessionTo(t, node);
  const bomb = framed(gzipSync(Buffer.alloc(2 * MiB)));
  for (let count = 0; count < 8; count++) call(session, 'Produce', 'gzip').resume().end(bomb);
  await new Promise((resolve) => session.once('close', resolve));
  t.regex(log.lines.join('\n'), /partial.requests.max.bytes/);
});

test('a message that inflates too far, or not at all, fails only its call', async (t) => {
  const session = sessionTo(t, (await nodeWithTopic(t, SMALL_BUDGET)).node);
  const send = (bytes) => call(session, 'Produce', 'gzip').end(framed(bytes));
  const headersOf = async (bytes) => (await once(send(bytes).resume(), 'response'))[0];
  t.regex((await headersOf(gzipSync(Buffer.alloc(3.5 * MiB))))['grpc-message'], /socket.request/);
  t.is((await headersOf(Buffer.from('plain')))['grpc-status'], '13');
  const reply = Buffer.concat(await send(gzipSync(write('a'))).toArray());
  t.like(decode('Produce', 'response', reply.subarray(5)).results, [{ offset: 0 }]);
});

async function untilWindow(session, bytes) {
  while (session.remoteSettings.initialWindowSize !== bytes) await once(session, 'remoteSettings');
}

test('windows narrow as streams of writes multiply, and widen as they go', async (t) => {
  const session = sessionTo(t, (await launch(t, {})).node);
  const streams = Array.from({ length: 64 }, () => call(session, 'ProduceStream'));
  await untilWindow(session, MiB);
  for (const stream of streams) stream.resume().end();
  await t.notThrowsAsync(untilWindow(session, 8 * MiB));
});

test('a connection gets its whole window back with the end of its own last stream', async (t) => {
  const { node } = await launch(t, {});
  const [crowd, session] = [sessionTo(t, node), sessionTo(t, node)];
  for (let count = 0; count < 63; count++) call(crowd, 'ProduceStream');
  const stream = call(session, 'ProduceStream');
  await untilWindow(session, MiB);
  stream.resume().end();
  t.timeout(10_000);
  await t.notThrowsAsync(untilWindow(session, 8 * MiB));
});

test('a fetch gets only its share of the room for responses', async (t) => {
  const { node } = await nodeWithTopic(t, { 'unsent.responses.max.bytes': 2 * MiB });
  const kafka = await kafkaAt(t, node.kafka);
  for (let count = 0; count < 5; count++) await kafka.produce('topic', batchOf('a'.repeat(1e5)));
  t.is(valuesOf(await kafka.fetch('topic', 0)).length, 2);
});
