/** Binds the Kafka protocol to TCP. */
import type { Socket } from 'node:net';
import { ANONYMOUS, type Caller } from '../../model/access.ts';
import { dispose } from '../../model/disposable-buffers.ts';
import { KeelsonError, unwrap } from '../../model/errors.ts';
import type { Clock } from '../../platform/ports.ts';
import { SocketListener } from '../../platform/sockets/socket-listener.ts';
import type { Visitor } from '../../platform/sockets/visitor.ts';
import type { ListenerOptions } from '../listener-options.ts';
import type { Connection, Transport } from './connection.ts';
import { sessionIds } from './fetching/session-ids.ts';
import { ProducerConnections } from './producer-connections.ts';

/** How long a closing connection waits for its client to take the last replies. */
const LINGER_MS = 5000;
const SIZE_BYTES = 4;

export interface KafkaListener {
  readonly port: number;
  /** Stops listening, sends the replies that are ready, and cuts every connection. */
  close(): Promise<void>;
}

/** Rejects with the plain bind error. */
export async function listenKafka(options: ListenerOptions): Promise<KafkaListener> {
  const { clock, logger, doorman, entrance } = options;
  const connections = new Set<Connection>();
  const shared = {
    clock,
    logger,
    listener: entrance.name,
    newSessionId: sessionIds(),
    producerConnections: new ProducerConnections(),
  };

  async function identify(visitor: Visitor): Promise<Caller | undefined> {
    if (doorman.mechanisms.length === 0) return unwrap(await doorman.identify(visitor));
    const [{ SaslExchange }, gatekeeper] = await Promise.all([
      import('./sasl-exchange.ts'),
      options.gatekeeper,
    ]);
    const { cluster } = gatekeeper.operationsFor({ principal: ANONYMOUS, host: visitor.host });
    return new SaslExchange(visitor, doorman, cluster.offset).run();
  }

  async function serve(visitor: Visitor): Promise<void> {
    // The protocol takes some 40 ms to load, which a node with no Kafka client need not spend.
    const [{ Connection }, gatekeeper, caller] = await Promise.all([
      import('./connection.ts'),
      options.gatekeeper,
      identify(visitor),
    ]);
    const { socket } = visitor;
    if (!caller || socket.destroyed) return hangUp(socket, clock);
    const operations = gatekeeper.operationsFor(caller);
    const connection = new Connection(transportOver(visitor, clock), { ...shared, operations });
    connections.add(connection);
    visitor.isBusy = () => connection.isWorking;
    visitor.whenGone(() => {
      connections.delete(connection);
      connection.close();
    });
    socket
      .on('data', (chunk) => connection.receive(chunk))
      .once('data', () => visitor.admit())
      .on('drain', () => connection.drained())
      .on('end', () => connection.inputEnded())
      .resume();
    visitor.meter(socket, SIZE_BYTES);
    if (socket.readableEnded) connection.inputEnded();
  }

  const sockets = await SocketListener.bind(options.host, options.port, {
    allowHalfOpen: true,
    serve(visitor) {
      serve(visitor).catch((error: Error) => {
        if (error instanceof KeelsonError) visitor.warn('connection.refused', error.message);
        else logger.debug('kafka.connection.broken', { reason: error.message });
        hangUp(visitor.socket, clock);
      });
    },
  });
  return {
    port: sockets.open(entrance).port,
    close() {
      for (const connection of connections) connection.close();
      return sockets.close();
    },
  };
}

function transportOver(visitor: Visitor, clock: Clock): Transport {
  const { socket, host, port } = visitor;
  const outlet = visitor.openOutlet(() => visitor.cut());
  visitor.whenGone(() => outlet.close());
  socket.on('drain', () => outlet.hold(0));
  return {
    address: `${host}:${port}`,
    outlet,
    write(pieces) {
      socket.cork();
      for (const piece of pieces.slice(0, -1)) socket.write(piece);
      // Writes end in order, so the last one's end shows that the system has let go of them all.
      socket.write(pieces.at(-1)!, (error) => error ?? dispose(pieces));
      socket.uncork();
      outlet.hold(socket.writableNeedDrain ? socket.writableLength : 0);
      return !socket.writableNeedDrain;
    },
    setReading: (reading) => (reading ? socket.resume() : socket.pause()),
    close: () => hangUp(socket, clock),
  };
}

function hangUp(socket: Socket, clock: Clock): void {
  if (socket.destroyed) return;
  const timer = clock.setTimeout(() => socket.destroy(), LINGER_MS);
  // Closing with unread input would reset the connection, and could take the last replies with it.
  socket
    .once('close', () => clock.clearTimeout(timer))
    .resume()
    .end();
}
