/** A TCP port whose connections are counted, and taken through TLS, before any protocol sees them. */
import { once } from 'node:events';
import { createServer, type AddressInfo, type Server, type Socket } from 'node:net';
import * as tls from 'node:tls';
import { refusalsOf } from '../tls/alerts.ts';
import { certificateFault } from '../tls/failures.ts';
import { trustIn, type KeyMaterial } from '../tls/key-material.ts';
import type { ConnectionPool } from './connection-pool.ts';
import type { Visitor } from './visitor.ts';

/**
 * After a failover a node's clients all dial its successors at once. Those beyond Node's default of
 * 511 would wait a second or more, or be reset. This is Linux's own default limit.
 */
const BACKLOG = 4096;

export interface ServerTls {
  /** As it is now. It is another object after a reload. */
  readonly material: () => KeyMaterial;
  readonly clientAuth: 'none' | 'requested' | 'required';
}

/** How the connections of one listener come in. */
export interface Entrance {
  readonly name: string;
  readonly pool: ConnectionPool;
  readonly tls: ServerTls | undefined;
}

export interface Protocol {
  /** Its name in a TLS handshake. One with a name tells a client itself why it is refused. */
  readonly alpn?: 'h2' | 'http/1.1';
  readonly allowHalfOpen?: boolean;
  serve(visitor: Visitor): void;
}

const KEEP_ALIVE_DELAY_MS = 10_000;
const TLS_HANDSHAKE_BYTE = 0x16;

const ignore = () => {};

export class SocketListener {
  readonly #server: Server;
  readonly #protocol: Protocol;
  readonly #visitors = new Set<Visitor>();
  readonly #visitorOf = new WeakMap<Socket, Visitor>();
  #entrance: Entrance | undefined;
  #handshakes: { readonly material: KeyMaterial; readonly server: tls.Server } | undefined;
  #port = 0;

  private constructor(protocol: Protocol) {
    this.#protocol = protocol;
    this.#server = createServer(
      {
        noDelay: true,
        keepAlive: true,
        keepAliveInitialDelay: KEEP_ALIVE_DELAY_MS,
        allowHalfOpen: protocol.allowHalfOpen ?? false,
      },
      (socket) => this.#accept(socket),
    );
  }

  /** Rejects with the plain bind error. It takes no connection until it is opened. */
  static async bind(host: string, port: number, protocol: Protocol): Promise<SocketListener> {
    const listener = new SocketListener(protocol);
    const server = listener.#server;
    await once(server.listen(port, host, BACKLOG), 'listening');
    // A failed accept, for want of descriptors, loses only that connection.
    server.on('error', ({ message: reason }) =>
      listener.#entrance?.pool.warn('connection.accept.failed', { reason }),
    );
    listener.#port = (server.address() as AddressInfo).port;
    return listener;
  }

  get port(): number {
    return this.#port;
  }

  open(entrance: Entrance): this {
    this.#entrance = entrance;
    return this;
  }

  /** Stops listening, and cuts every connection. */
  async close(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    for (const visitor of this.#visitors) visitor.cut();
    await closed;
  }

  #accept(socket: Socket): void {
    const entrance = this.#entrance;
    const visitor = entrance?.pool.take(socket.on('error', ignore), entrance.name);
    if (!visitor) return void socket.destroy();
    this.#visitors.add(visitor);
    this.#visitorOf.set(socket, visitor);
    visitor.whenGone(() => this.#visitors.delete(visitor));
    const serverTls = entrance?.tls;
    if (!serverTls) return this.#protocol.serve(visitor);

    const leave = () => visitor.cut();
    socket.once('end', leave).once('data', (first: Buffer) => {
      socket.off('end', leave).pause().unshift(first);
      if (first[0] !== TLS_HANDSHAKE_BYTE) {
        return this.#refuse(visitor, 'This listener takes only TLS, and the connection has none.');
      }
      this.#handshakeServer(serverTls).emit('connection', socket);
    });
  }

  /** It never listens. After a reload, handshakes that have begun finish on the one before. */
  #handshakeServer(serverTls: ServerTls): tls.Server {
    const material = serverTls.material();
    if (this.#handshakes?.material === material) return this.#handshakes.server;
    const { alpn } = this.#protocol;
    const requestCert = serverTls.clientAuth !== 'none';
    const server = tls.createServer({
      ...material.options,
      requestCert,
      // Node would close the connection without a word.
      rejectUnauthorized: false,
      ...(alpn && { ALPNProtocols: [alpn] }),
    });
    const alertTo = requestCert && !alpn ? refusalsOf(server) : undefined;
    server.on('secureConnection', (socket) => {
      const visitor = this.#visitorOf.get(parentOf(socket.on('error', ignore)));
      if (!visitor || visitor.isGone) return void socket.destroy();
      visitor.socket = socket.once('close', () => visitor.cut());
      const certificate = socket.getPeerX509Certificate();
      if (certificate ? !socket.authorized : serverTls.clientAuth === 'required') {
        if (alertTo) parentOf(socket).write(alertTo(socket));
        // With no certificate, a protocol that can say so still serves its probes.
        if (certificate || !alpn) return this.#refuse(visitor, faultOf(socket));
      }
      visitor.certificate = certificate;
      if (certificate) visitor.keepUnless(trustIn(certificate, material, serverTls.material));
      this.#protocol.serve(visitor);
    });
    server.on('tlsClientError', ({ code = '' }: NodeJS.ErrnoException, socket) => {
      const visitor = this.#visitorOf.get(parentOf(socket));
      if (code.startsWith('ERR_SSL_')) {
        visitor?.warn('connection.refused', `The TLS handshake failed (${code}).`);
      }
      visitor?.cut();
    });
    this.#handshakes = { material, server };
    return server;
  }

  #refuse(visitor: Visitor, reason: string): void {
    visitor.warn('connection.refused', reason);
    visitor.refusal = reason;
    if (this.#protocol.alpn) this.#protocol.serve(visitor);
    // Closing with unread input would reset the connection, and could take the alert with it.
    else visitor.socket.resume().end();
  }
}

/** Node offers no public way from a TLS socket to the one beneath it. */
const parentOf = (socket: tls.TLSSocket) => Reflect.get(socket, '_parent') as Socket;

function faultOf(socket: tls.TLSSocket): string {
  if (!socket.getPeerX509Certificate()) return 'The client showed no certificate.';
  return `The client’s certificate ${certificateFault(String(socket.authorizationError))}.`;
}
