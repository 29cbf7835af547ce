/**
 * The peer network: each stream is one gRPC call, on a connection of its own. It frames the call on
 * node:http2 itself, because grpc-js takes a message only as one buffer and then copies it again,
 * and every replicated byte would pay for both copies once per follower.
 */
import type { X509Certificate } from 'node:crypto';
import {
  connect,
  createServer,
  type Http2Stream,
  type IncomingHttpHeaders,
  type ServerHttp2Session,
  type ServerHttp2Stream,
} from 'node:http2';
import { createConnection, type Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { FrameSplitter } from '../model/frame-splitter.ts';
import type { PeerNetwork, PeerStream, PeerStreamListener } from './ports.ts';
import { SocketListener, type Entrance } from './sockets/socket-listener.ts';
import type { Visitor } from './sockets/visitor.ts';
import { splitAddress, startTls } from './tls/dial.ts';
import { explainHandshake } from './tls/failures.ts';
import { trustIn } from './tls/key-material.ts';

const CONNECT = '/keelson.internal.v1.PeerService/Connect';
const GRPC = { 'content-type': 'application/grpc' };

/** A flag for compression, which is never set, and the length. */
const PREFIX_BYTES = 5;
const MAX_MESSAGE_BYTES = 128 * 1024 * 1024;

/** Wider than the credit that followers give, so that HTTP/2's own flow control never waits. */
const WINDOW_BYTES = 32 * 1024 * 1024;
const SESSION = {
  settings: { initialWindowSize: WINDOW_BYTES, maxConcurrentStreams: 1 },
  maxSessionMemory: 1024,
};

/** How long a closed stream may take to deliver what it holds. */
const LINGER_MS = 1000;

const ignore = () => {};

const status = { OK: 0, UNIMPLEMENTED: 12, UNAVAILABLE: 14, UNAUTHENTICATED: 16 } as const;

export interface PeerEntrance extends Entrance {
  /** With TLS: why the holder of this certificate is not a node, if it is not. */
  readonly objectionTo: (certificate: X509Certificate | undefined) => string | undefined;
}

export class GrpcPeerNetwork implements PeerNetwork {
  readonly #server = createServer(SESSION);
  readonly #streams = new Set<CallStream>();
  #sockets!: SocketListener;
  #entrance!: PeerEntrance;
  #onStream: ((stream: PeerStream) => PeerStreamListener) | undefined;

  /** Rejects with the plain bind error. It must be opened before it is used. */
  static async listen(host: string, port: number): Promise<GrpcPeerNetwork> {
    const network = new GrpcPeerNetwork();
    const serve = (visitor: Visitor) => network.#serve(visitor);
    network.#sockets = await SocketListener.bind(host, port, { alpn: 'h2', serve });
    return network;
  }

  get port(): number {
    return this.#sockets.port;
  }

  open(entrance: PeerEntrance): this {
    this.#entrance = entrance;
    this.#sockets.open(entrance);
    return this;
  }

  dial(address: string, listener: PeerStreamListener): PeerStream {
    const { host, port } = splitAddress(address);
    // A port that is out of range becomes 0, which is refused like any other.
    const plain = createConnection({ host, port: port < 65_536 ? port : 0 }).on('error', ignore);
    const { socket, objection } = this.#secure(plain, address);
    const session = connect('http://peer', { ...SESSION, createConnection: () => socket });
    session.on('error', ignore).once('connect', () => {
      if (!session.destroyed) session.setLocalWindowSize(WINDOW_BYTES);
    });
    const call = session.request({ ':method': 'POST', ':path': CONNECT, te: 'trailers', ...GRPC });
    call.once('trailers', ({ 'grpc-message': told }: IncomingHttpHeaders) => {
      if (told) this.#report(address, `${address} refused this node: ${unescape(String(told))}`);
    });
    const cut = () => [socket, plain].forEach((each) => each.destroy());
    if (objection) {
      call.on('data', () => {
        const reason = objection();
        if (reason === undefined) return;
        this.#report(address, reason);
        cut();
      });
    }
    const stream = this.#track(new CallStream(call, cut));
    stream.listen(listener);
    return stream;
  }

  accept(onStream: (stream: PeerStream) => PeerStreamListener): void {
    this.#onStream = onStream;
  }

  /** Closes every stream, gives each a moment to deliver, and releases the port. */
  async close(): Promise<void> {
    this.#onStream = undefined;
    const streams = [...this.#streams];
    for (const stream of streams) stream.close();
    await Promise.all(streams.map((stream) => stream.released));
    await this.#sockets.close();
  }

  /**
   * HTTP/2 holds back what is sent until the handshake is over, and this check is a part of that.
   * `objection` tells if the other end has lost its trust since.
   */
  #secure(
    plain: Socket,
    address: string,
  ): { socket: Socket; objection?: () => string | undefined } {
    const { tls, objectionTo } = this.#entrance;
    if (!tls) return { socket: plain };
    const material = tls.material();
    let trust: (() => string | undefined) | undefined;
    const check = (certificate: X509Certificate) => {
      trust = trustIn(certificate, material, tls.material);
      const objection = objectionTo(certificate);
      return objection && `${address} is not a node. ${objection}`;
    };
    const socket = startTls(plain, address, { context: material.context, check });
    socket.on('error', (error) => {
      const reason = socket.authorized ? undefined : explainHandshake(address, error);
      if (reason) this.#report(address, reason);
    });
    return { socket, objection: () => trust?.() };
  }

  #report(address: string, reason: string): void {
    this.#entrance.pool.warn('peer.handshake.failed', { address, reason });
  }

  #serve(visitor: Visitor): void {
    const { tls, objectionTo } = this.#entrance;
    if (tls && !visitor.refusal) {
      visitor.refusal = objectionTo(visitor.certificate);
      if (visitor.refusal) visitor.warn('connection.refused', visitor.refusal);
    }
    const onSession = (session: ServerHttp2Session) => {
      session.setLocalWindowSize(WINDOW_BYTES);
      session.on('stream', (call, headers) => this.#answer(call, headers[':path'], visitor));
    };
    // The session is made at once or never, and the next one must not be taken for this visitor's.
    this.#server.on('session', onSession).emit('connection', visitor.socket);
    this.#server.off('session', onSession);
  }

  #answer(call: ServerHttp2Stream, path: string | undefined, visitor: Visitor): void {
    if (call.closed || !call.session) return void call.on('error', ignore);
    const { refusal } = visitor;
    const onStream = path === CONNECT && !refusal ? this.#onStream : undefined;
    const failure =
      path !== CONNECT ? 'UNIMPLEMENTED' : refusal ? 'UNAUTHENTICATED' : 'UNAVAILABLE';
    const trailers = {
      'grpc-status': status[onStream ? 'OK' : failure],
      ...(refusal && { 'grpc-message': encodeURI(Buffer.from(refusal).toString()) }),
    };
    call.respond(GRPC, { waitForTrailers: true });
    call.once('wantTrailers', () => call.sendTrailers(trailers));
    // Destroying only the session would wait for writes that a frozen peer never reads.
    const stream = this.#track(new CallStream(call, () => visitor.cut()));
    if (!onStream) return stream.close();
    visitor.admit();
    visitor.meter(call, PREFIX_BYTES);
    stream.listen(onStream(stream));
  }

  #track(stream: CallStream): CallStream {
    this.#streams.add(stream);
    void stream.released.then(() => this.#streams.delete(stream));
    return stream;
  }
}

/** Either end of a call. */
class CallStream implements PeerStream {
  /** Resolves when the call is over, or has lingered for long enough, and its connection is cut. */
  readonly released: Promise<void>;
  readonly #call: Http2Stream;
  readonly #frames = new FrameSplitter(MAX_MESSAGE_BYTES, PREFIX_BYTES);
  #listener: PeerStreamListener | undefined;
  #isOpen = true;
  #linger: NodeJS.Timeout | undefined;
  #release!: () => void;

  constructor(call: Http2Stream, cut: () => void) {
    this.#call = call;
    this.released = new Promise<void>((resolve) => (this.#release = resolve)).then(cut);
    // The port tells no reasons apart: every failure ends the call, and is reported as `closed`.
    call.on('error', ignore);
    call.on('data', (chunk: Buffer) => this.#receive(chunk));
    call.once('end', () => this.#closedByPeer());
    call.once('close', () => {
      this.#closedByPeer();
      clearTimeout(this.#linger);
      this.#release();
    });
  }

  listen(listener: PeerStreamListener): void {
    if (this.#isOpen) this.#listener = listener;
  }

  send(...pieces: Buffer[]): void {
    if (!this.#isOpen) return;
    const prefix = Buffer.allocUnsafe(PREFIX_BYTES);
    prefix[0] = 0;
    prefix.writeUInt32BE(
      pieces.reduce((bytes, piece) => bytes + piece.length, 0),
      1,
    );
    this.#call.cork();
    this.#call.write(prefix);
    for (const piece of pieces) this.#call.write(piece);
    this.#call.uncork();
  }

  close(): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    this.#listener = undefined;
    this.#call.end();
    this.#linger = setTimeout(this.#release, LINGER_MS);
  }

  #receive(chunk: Buffer): void {
    if (!this.#listener) return;
    this.#frames.push(chunk);
    for (let message; (message = this.#nextMessage());) this.#listener?.message(message);
  }

  /** One past the size limit ends the call. */
  #nextMessage(): Buffer | undefined {
    try {
      return this.#frames.next();
    } catch {
      this.#closedByPeer();
      return undefined;
    }
  }

  #closedByPeer(): void {
    const listener = this.#listener;
    this.close();
    listener?.closed();
  }
}
