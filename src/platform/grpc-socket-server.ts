import { once } from 'node:events';
import type { Http2Server } from 'node:http2';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import { ServerCredentials, type Server } from '@grpc/grpc-js';

/** HTTP/2's default of 64 KiB would cost a round trip for every 64 KiB sent. */
export const FLOW_CONTROL_WINDOW_BYTES = 8 * 1024 * 1024;

const KEEP_ALIVE_DELAY_MS = 10_000;

export interface GrpcSocketServer {
  readonly port: number;
  /** Stops listening, and cuts every connection. */
  close(): Promise<void>;
}

/**
 * Serves a gRPC server on sockets of our own, and rejects with the plain bind error. `bindAsync`
 * would print that error and hide its code, and with channelz off its shutdown cuts no connection.
 */
export async function serveOnSocket(
  server: Server,
  host: string,
  port: number,
): Promise<GrpcSocketServer> {
  const injector = server.createConnectionInjector(ServerCredentials.createInsecure());
  widenWindows(server);
  const sockets = new Set<Socket>();
  const listener = createServer(
    { noDelay: true, keepAlive: true, keepAliveInitialDelay: KEEP_ALIVE_DELAY_MS },
    (socket) => {
      sockets.add(socket.once('close', () => sockets.delete(socket)));
      injector.injectConnection(socket);
    },
  );
  const close = async () => {
    const closed = new Promise((resolve) => listener.close(resolve));
    for (const socket of sockets) socket.destroy();
    server.forceShutdown();
    await closed;
  };
  try {
    await once(listener.listen(port, host), 'listening');
  } catch (error) {
    await close();
    throw error;
  }
  // A failed accept, for want of descriptors, loses only that connection.
  listener.on('error', () => {});
  return { port: (listener.address() as AddressInfo).port, close };
}

/** grpc-js applies its window option to clients only, so this reaches for its HTTP/2 servers. */
function widenWindows(server: Server): void {
  for (const http2 of (server['http2Servers'] as Map<Http2Server, unknown>).keys()) {
    http2.updateSettings({ initialWindowSize: FLOW_CONTROL_WINDOW_BYTES });
    http2.on('session', (session) => session.setLocalWindowSize(FLOW_CONTROL_WINDOW_BYTES));
  }
}
