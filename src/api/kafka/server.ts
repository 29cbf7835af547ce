/** Binds the Kafka protocol to TCP. */
import { once } from 'node:events';
import { createServer, type AddressInfo, type Socket } from 'node:net';
import type { Operations } from '../../model/operations.ts';
import type { Clock, Logger } from '../../platform/ports.ts';
import type { Connection, Transport } from './connection.ts';
import { sessionIds } from './fetching/session-ids.ts';
import { ProducerConnections } from './producer-connections.ts';

/** How long a closing connection waits for its client to take the last replies. */
const LINGER_MS = 5000;
const KEEP_ALIVE_DELAY_MS = 60_000;

export interface KafkaListenerOptions {
  readonly host: string;
  readonly port: number;
  readonly clock: Clock;
  readonly logger: Logger;
  /** Connections wait until it resolves. */
  readonly operations: Promise<Operations>;
}

export interface KafkaListener {
  readonly port: number;
  /** Stops listening, sends the replies that are ready, and cuts every connection. */
  close(): Promise<void>;
}

/** Rejects with the plain bind error. */
export async function listenKafka(options: KafkaListenerOptions): Promise<KafkaListener> {
  const { clock, logger } = options;
  const connections = new Map<Socket, Connection | undefined>();
  const newSessionId = sessionIds();
  const producerConnections = new ProducerConnections();

  async function serve(socket: Socket): Promise<void> {
    // The protocol takes some 40 ms to load, which a node with no Kafka client need not spend.
    const [{ Connection }, operations] = await Promise.all([
      import('./connection.ts'),
      options.operations,
    ]);
    if (socket.destroyed) return;
    const host = { operations, clock, logger, newSessionId, producerConnections };
    const connection = new Connection(transportOver(socket, clock), host);
    connections.set(socket, connection);
    socket
      .on('data', (chunk) => connection.receive(chunk))
      .on('drain', () => connection.drained())
      .on('end', () => connection.inputEnded())
      .on('close', () => connection.close())
      .resume();
  }

  const server = createServer(
    {
      noDelay: true,
      allowHalfOpen: true,
      pauseOnConnect: true,
      keepAlive: true,
      keepAliveInitialDelay: KEEP_ALIVE_DELAY_MS,
    },
    (socket) => {
      connections.set(socket, undefined);
      socket
        .on('error', ({ message }) => logger.debug('kafka.connection.broken', { reason: message }))
        .on('close', () => connections.delete(socket));
      serve(socket).catch((error: Error) => socket.destroy(error));
    },
  );
  await once(server.listen(options.port, options.host), 'listening');
  server.on('error', ({ message }) => logger.warn('kafka.accept.failed', { reason: message }));

  return {
    port: (server.address() as AddressInfo).port,
    async close() {
      const closed = new Promise((resolve) => server.close(resolve));
      for (const [socket, connection] of connections) {
        connection?.close();
        socket.destroy();
      }
      await closed;
    },
  };
}

function transportOver(socket: Socket, clock: Clock): Transport {
  return {
    address: `${socket.remoteAddress}:${socket.remotePort}`,
    write(pieces) {
      socket.cork();
      for (const piece of pieces) socket.write(piece);
      socket.uncork();
      return !socket.writableNeedDrain;
    },
    setReading: (reading) => (reading ? socket.resume() : socket.pause()),
    close() {
      if (socket.destroyed) return;
      const timer = clock.setTimeout(() => socket.destroy(), LINGER_MS);
      // Closing with unread input would reset the connection, and could take the last replies with it.
      socket
        .once('close', () => clock.clearTimeout(timer))
        .resume()
        .end();
    },
  };
}
