import { randomBytes } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { createServer } from 'node:net';
import test from 'ava';
import { dialGrpc } from '../../src/platform/grpc-connection.ts';
import { GrpcPeerNetwork } from '../../src/platform/grpc-peer-network.ts';
import { openListenerOptions } from '../support/open-listener.ts';

async function listen(t, port = 0) {
  const network = await GrpcPeerNetwork.listen('127.0.0.1', port);
  t.teardown(() => network.close());
  return network.open((await openListenerOptions(t)).entrance);
}

const addressOf = ({ port }) => `127.0.0.1:${port}`;

function recorder() {
  const events = new EventEmitter();
  const messages = [];
  return {
    messages,
    ended: once(events, 'closed').then(() => messages.map(String)),
    next: () => once(events, 'message'),
    message(message) {
      messages.push(message);
      events.emit('message', message);
    },
    closed: () => events.emit('closed'),
  };
}

const echo = (stream) => ({ message: (message) => stream.send(message), closed() {} });

const numbers = Array.from({ length: 20 }, (_, index) => String(index));

test.serial('what the dialler sends before it closes arrives in order', async (t) => {
  const network = await listen(t);
  const far = recorder();
  network.accept(() => far);
  const stream = network.dial(addressOf(network), recorder());
  for (const text of numbers) stream.send(Buffer.from(text));
  stream.close();
  t.deepEqual(await far.ended, numbers);
});

test.serial('what the other end sends before its network closes arrives in order', async (t) => {
  const [near, far] = [await listen(t), await listen(t)];
  far.accept((stream) => {
    for (const text of numbers) stream.send(Buffer.from(text));
    setImmediate(() => void far.close());
    return recorder();
  });
  const heard = recorder();
  near.dial(addressOf(far), heard);
  t.deepEqual(await heard.ended, numbers);
});

test('empty messages and ones past gRPC’s default limit go both ways', async (t) => {
  const network = await listen(t);
  network.accept(echo);
  const heard = recorder();
  const stream = network.dial(addressOf(network), heard);
  for (const message of [Buffer.alloc(0), randomBytes(20 * 1024 * 1024)]) {
    stream.send(message);
    const [answer] = await heard.next();
    t.true(answer.equals(message));
  }
});

test.serial('the end that closes hears nothing more', async (t) => {
  const network = await listen(t);
  const far = recorder();
  network.accept((stream) => ({ ...far, message: echo(stream).message }));
  const heard = [];
  const stream = network.dial(addressOf(network), {
    message: () => heard.push('message'),
    closed: () => heard.push('closed'),
  });
  stream.send(Buffer.from('last'));
  stream.close();
  await far.ended;
  await network.close();
  t.deepEqual(heard, []);
});

test('a stream dialled before accept is closed', async (t) => {
  const network = await listen(t);
  const heard = recorder();
  network.dial(addressOf(network), heard).send(Buffer.from('early'));
  t.deepEqual(await heard.ended, []);
});

test('a refused dial is reported, and does not hold back the next one', async (t) => {
  const [near, gone] = [await listen(t), await listen(t)];
  await gone.close();
  const refused = recorder();
  near.dial(addressOf(gone), refused);
  await refused.ended;

  (await listen(t, gone.port)).accept(echo);
  const heard = recorder();
  near.dial(addressOf(gone), heard).send(Buffer.from('back'));
  t.is(String(await Promise.race([heard.next(), heard.ended])), 'back');
});

test('each dial has its own connection, which closing cuts even if the peer is frozen', async (t) => {
  const network = await listen(t);
  const sockets = [];
  const frozen = createServer((socket) => sockets.push(socket.resume())).listen(0, '127.0.0.1');
  t.teardown(() => frozen.close());
  await once(frozen, 'listening');
  network.dial(addressOf(frozen.address()), recorder());
  network.dial(addressOf(frozen.address()), recorder());
  while (sockets.length < 2) await once(frozen, 'connection');
  await Promise.all([network.close(), ...sockets.map((socket) => once(socket, 'close'))]);
  t.is(sockets.length, 2);
});

test('it is gRPC: a grpc-js client gets its messages back, and a status', async (t) => {
  const network = await listen(t);
  network.accept(echo);
  const { client, close } = dialGrpc(addressOf(network), 1 << 20);
  t.teardown(close);
  const same = (bytes) => bytes;
  const stream = client.makeBidiStreamRequest(
    '/keelson.internal.v1.PeerService/Connect',
    same,
    same,
  );
  const heard = [];
  stream.on('data', (message) => heard.push(String(message))).on('error', () => {});
  stream.end(Buffer.from('hello'));
  const { code } = await new Promise((resolve) => stream.once('status', resolve));
  t.deepEqual({ code, heard }, { code: 0, heard: ['hello'] });
});

test('a message that is sent in pieces arrives whole', async (t) => {
  const network = await listen(t);
  network.accept(echo);
  const heard = recorder();
  const pieces = [randomBytes(3), Buffer.alloc(0), randomBytes(100_000)];
  network.dial(addressOf(network), heard).send(...pieces);
  t.deepEqual(await heard.next(), [Buffer.concat(pieces)]);
});

test('an address that cannot be dialled is reported as closed', async (t) => {
  const network = await listen(t);
  for (const address of ['127.0.0.1:99999', '127.0.0.1']) {
    const heard = recorder();
    network.dial(address, heard).send(Buffer.from('lost'));
    t.deepEqual(await heard.ended, []);
  }
});
