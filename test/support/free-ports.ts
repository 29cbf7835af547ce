import { randomInt } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:net';

const RANGE_PORTS = 20;

/** Holds a loopback port until the test ends or the server is closed. */
export async function occupyPort(t, port = 0) {
  const server = createServer((socket) => socket.destroy());
  t.teardown(() => server.close());
  await once(server.listen(port, '127.0.0.1'), 'listening');
  return { port: server.address().port, release: () => once(server.close(), 'close') };
}

/**
 * The first of 20 free ports, below those that the system hands out. The port after them stays
 * bound, which keeps parallel tests off the range.
 */
export async function freePortRange(t) {
  for (;;) {
    const first = 20_000 + randomInt(500) * (RANGE_PORTS + 1);
    try {
      await occupyPort(t, first + RANGE_PORTS);
      for (let at = 0; at < RANGE_PORTS; at++) await (await occupyPort(t, first + at)).release();
      return first;
    } catch (error) {
      if (error.code !== 'EADDRINUSE') throw error;
    }
  }
}

export const listenersFrom = (port, step = 1) =>
  ['GRPC', 'PEER', 'PLAINTEXT', 'HTTP']
    .map((name, at) => `${name}://127.0.0.1:${port + at * step}`)
    .join();

export const anyFreeListeners = listenersFrom(0, 0);
