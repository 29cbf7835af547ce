import { randomBytes } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { connect } from 'node:http2';
import { createServer } from 'node:net';
import test from 'ava';
import { GrpcPeerNetwork } from '../../src/platform/grpc-peer-network.ts';

async function listen(t, port = 0) {
  const network = await GrpcPeerNetwork.listen('127.0.0.1', port);
  t.teardown(() => network.close());
  return network;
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

test.serial('a proxy in the environment is not used', async (t) => {
  const [network, gone] = [await listen(t), await listen(t)];
  await gone.close();
  const { env } = process;
  process.env = { grpc_proxy: `http://${addressOf(gone)}` };
  t.teardown(() => (process.env = env));
  network.accept(echo);
  const heard = recorder();
  network.dial(addressOf(network), heard).send(Buffer.from('direct'));
  t.is(String(await Promise.race([heard.next(), heard.ended])), 'direct');
});

test('the listener opens both of its HTTP/2 windows wide', async (t) => {
  const session = connect(`http://${addressOf(await listen(t))}`);
  await once(session, 'remoteSettings');
  await new Promise((resolve) => session.ping(resolve));
  t.is(session.remoteSettings.initialWindowSize, 8 * 1024 * 1024);
  t.is(session.state.remoteWindowSize, 8 * 1024 * 1024);
  session.destroy();
});
