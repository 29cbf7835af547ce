import { EventEmitter, once } from 'node:events';
import { connect } from 'node:http2';
import { gzipSync } from 'node:zlib';
import test from 'ava';
import fc from 'fast-check';
import { pathOf } from '../../../src/api/grpc/contract.ts';
import { ApiVersions } from '../../../src/api/kafka/messages/cluster.ts';
import { ConnectionPool } from '../../../src/platform/sockets/connection-pool.ts';
import { FrameMeter } from '../../../src/platform/sockets/frame-meter.ts';
import { rationed } from '../../../src/platform/sockets/rationed-log.ts';
import { dial, kafkaAt, launch, recordingLogger, secureNode } from '../../support/secure-node.ts';

const MiB = 1024 * 1024;

const versions = (client) => client.call(ApiVersions, {}, 0);

/** The start of a frame of that size. */
function frame(size, sentBytes, prefixBytes = 4) {
  const bytes = Buffer.alloc(prefixBytes + sentBytes);
  bytes.writeUInt32BE(size, prefixBytes - 4);
  return bytes;
}

function startCall(t, address, bytes, path = pathOf('Produce'), tls) {
  const session = connect(address, tls).on('error', () => {});
  t.teardown(() => session.destroy());
  const headers = { ':method': 'POST', ':path': path, 'content-type': 'application/grpc' };
  session
    .request(headers)
    .on('error', () => {})
    .resume()
    .write(bytes);
  return new Promise((resolve) => session.once('close', resolve));
}

test('a meter knows how much of the last frame has come, however the bytes are cut', (t) => {
  const sizes = fc.array(fc.nat(300), { maxLength: 5 });
  const property = fc.property(
    sizes,
    fc.nat(304),
    fc.integer({ min: 1, max: 400 }),
    (whole, partial, step) => {
      const frames = whole.map((size) => frame(size, size, 5).fill(1, 0, 1));
      const bytes = Buffer.concat([...frames, frame(300, 300, 5).subarray(0, partial)]);
      const meter = new FrameMeter(5);
      for (let at = 0; at < bytes.length; at += step) meter.count(bytes.subarray(at, at + step));
      return meter.partialBytes === partial;
    },
  );
  t.notThrows(() => fc.assert(property, { seed: 1 }));
});

test('strangers cannot flood the log', (t) => {
  const logger = recordingLogger();
  const warn = rationed(logger);
  for (let count = 0; count < 1000; count++) warn('connection.refused', {});
  warn('connection.cut', {});
  t.is(logger.lines.length, 21);
});

// On macOS, loopback has only the one address.
const withLoopbackRange = process.platform === 'linux' ? test : test.skip;

withLoopbackRange(
  'connections are limited by address and in all, and probes still get in',
  async (t) => {
    const { node, log } = await launch(t, { 'max.connections': 3, 'max.connections.per.ip': 2 });
    const join = async (from) => {
      const client = await kafkaAt(t, node.kafka, undefined, from);
      await versions(client);
      return client;
    };
    const first = await join();
    const silent = await dial(t, node.grpc);
    await join();
    await silent.closed;
    await t.throwsAsync(join());
    await log.hears(/Its address has 2 connections/);
    await join('127.0.0.2');
    await t.throwsAsync(join('127.0.0.3'));
    t.like(await fetch(`http://${node.http}/healthz`), { status: 200 });
    first.wire.end();
    await first.closed;
    await t.notThrowsAsync(join('127.0.0.3'));
  },
);

test('a connection that says nothing, or never authenticates, is closed on every listener', async (t) => {
  const { node, ca, log } = await secureNode(t, { 'connection.setup.timeout.ms': 300 });
  const waits = [node.grpc, node.kafka, node.http, node.peer].flatMap((address) => [
    dial(t, address).then(({ closed }) => closed),
    dial(t, address).then(({ socket, closed }) => socket.write(Buffer.of(0x16, 3, 1)) && closed),
    dial(t, address, { ca }).then(
      ({ closed }) => closed,
      (error) => t.is(error.code, 'ECONNRESET'),
    ),
  ]);
  await t.notThrowsAsync(Promise.all(waits));
  t.notRegex(log.lines.join(), /http.failed/);
});

test('a stranger may send only a little', async (t) => {
  const { node, ca, log } = await secureNode(t);
  const { socket, closed } = await dial(t, node.kafka, { ca });
  socket.write(frame(MiB, 0));
  await closed;
  await startCall(
    t,
    `https://${node.grpc}`,
    frame(50 * MiB, 3 * MiB, 5),
    '/grpc.health.v1.Health/Check',
    { ca },
  );
  t.regex(
    log.lines.join(),
    /1048576 bytes before it authenticated.*too much before it authenticated/,
  );
});

test('a request that never finishes, or an idle connection, is closed; one that waits is not', async (t) => {
  const limits = { 'request.receive.timeout.ms': 400, 'connections.max.idle.ms': 800 };
  const { node, client, log } = await launch(t, limits);
  await client().createTopic('topic');
  const waiting = await kafkaAt(t, node.kafka);
  const fetched = waiting.fetch('topic', 0, { maxWaitMs: 60_000 });
  const idle = await kafkaAt(t, node.kafka);
  await versions(idle);

  const trickle = async (address, start) => {
    const { socket, closed } = await dial(t, address);
    socket.write(start);
    const timer = setInterval(() => socket.write('x'), 50);
    await closed;
    clearInterval(timer);
  };
  await Promise.all([
    trickle(node.kafka, frame(MiB, 10)),
    trickle(node.http, 'GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\nGET / HTTP/1.1\r\nslow: '),
    startCall(t, `http://${node.grpc}`, frame(MiB, 10, 5)),
    startCall(
      t,
      `http://${node.peer}`,
      frame(MiB, 10, 5),
      '/keelson.internal.v1.PeerService/Connect',
    ),
    idle.closed,
  ]);
  t.regex(log.lines.join('\n'), /"listener":"GRPC".*request.receive.timeout.ms/);
  await client().append('topic', 0, [{ value: 'late' }]);
  t.like(await fetched, { errorCode: 0, highWatermark: 1 });
});

test('calls that are cancelled as they start leave the listener serving', async (t) => {
  const { node, client } = await launch(t, {});
  const { socket, closed } = await dial(t, node.grpc);
  const frameOf = (type, flags, stream, body) =>
    Buffer.from([0, 0, body.length, type, flags, 0, 0, 0, stream, ...body]);
  const literal = (text) => [text.length, ...Buffer.from(text)];
  const headers = Object.entries({
    ':method': 'POST',
    ':scheme': 'http',
    ':authority': 'node',
    ':path': pathOf('Produce'),
    'content-type': 'application/grpc',
  }).flatMap(([name, value]) => [0, ...literal(name), ...literal(value)]);
  const preface = [Buffer.from('PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n'), frameOf(4, 0, 0, [])];
  const calls = [1, 3, 5].flatMap((id) => [
    frameOf(1, 4, id, headers),
    frameOf(3, 0, id, [0, 0, 0, 8]),
  ]);
  socket.end(Buffer.concat([...preface, ...calls]));
  await closed;
  t.deepEqual(await client().listTopics(), []);
});

test('past the budget for unfinished requests, whoever holds most is closed', async (t) => {
  const { node, log } = await launch(t, {
    'partial.requests.max.bytes': 3 * MiB,
    'socket.request.max.bytes': 3 * MiB,
  });
  const modest = await kafkaAt(t, node.kafka);
  const answered = modest.nextFrame();
  const start = frame(MiB, MiB - 1);
  start.writeInt16BE(ApiVersions.key, 4);
  if (!modest.wire.write(start)) await once(modest.wire, 'drain');
  await startCall(t, `http://${node.grpc}`, frame(3 * MiB, 2.5 * MiB, 5));
  t.regex(log.lines.join('\n'), /"listener":"GRPC".*partial.requests.max.bytes/);
  modest.wire.write(Buffer.of(0));
  await t.notThrowsAsync(answered);
});

test('strangers that together hold most make way for one that has authenticated', (t) => {
  const limits = { connections: () => 9, connectionsFrom: () => 9, partialBytes: 1000 };
  const pool = new ConnectionPool(
    { ...limits, setupMs: 1e4, idleMs: 1e4, receiveMs: 1e4 },
    () => {},
  );
  const join = () => {
    const socket = Object.assign(new EventEmitter(), { remoteAddress: '127.0.0.1', destroy() {} });
    const visitor = pool.take(socket, 'KAFKA');
    visitor.meter(socket, 4);
    t.teardown(() => visitor.cut());
    return visitor;
  };
  const strangers = Array.from({ length: 8 }, join);
  for (const { socket } of strangers) socket.emit('data', frame(MiB, 96));
  const member = join();
  member.admit();
  member.socket.emit('data', frame(MiB, 396));
  t.false(member.isGone);
  t.is(strangers.filter(({ isGone }) => isGone).length, 2);
});

test('a stranger’s probe is answered, unless the node would have to inflate it', async (t) => {
  const { node, ca } = await secureNode(t);
  const session = connect(`https://${node.grpc}`, { ca });
  t.teardown(() => session.destroy());
  const statusOf = async (encoding, message) => {
    const call = session.request({
      ':method': 'POST',
      ':path': '/grpc.health.v1.Health/Check',
      'content-type': 'application/grpc',
      'grpc-encoding': encoding,
    });
    const prefix = Buffer.of(Number(encoding === 'gzip'), 0, 0, 0, message.length);
    const [headers] = await once(call.end(Buffer.concat([prefix, message])), 'response');
    return headers['grpc-status'] ?? (await once(call.resume(), 'trailers'))[0]['grpc-status'];
  };
  t.is(await statusOf('identity', Buffer.alloc(0)), '0');
  t.is(await statusOf('gzip', gzipSync('')), '16');
});
