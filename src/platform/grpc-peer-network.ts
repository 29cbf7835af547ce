/**
 * The peer network: each stream is one gRPC call, on a connection of its own. It frames the call on
 * node:http2 itself, because grpc-js takes a message only as one buffer and then copies it again,
 * and every replicated byte would pay for both copies once per follower.
 */
import { once } from 'node:events';
import { connect, createServer, type Http2Stream, type ServerHttp2Stream } from 'node:http2';
import { createConnection, type AddressInfo, type Socket } from 'node:net';
import { FrameSplitter } from '../model/frame-splitter.ts';
import type { PeerNetwork, PeerStream, PeerStreamListener } from './ports.ts';

const CONNECT = '/keelson.internal.v1.PeerService/Connect';
const GRPC = { 'content-type': 'application/grpc' };

/** A flag for compression, which is never set, and the length. */
const PREFIX_BYTES = 5;
const MAX_MESSAGE_BYTES = 128 * 1024 * 1024;

/** Wider than the credit that followers give, so that HTTP/2's own flow control never waits. */
const WINDOW_BYTES = 32 * 1024 * 1024;
const SESSION = { settings: { initialWindowSize: WINDOW_BYTES }, maxSessionMemory: 1024 };

/** How long a closed stream may take to deliver what it holds. */
const LINGER_MS = 1000;

const ignore = () => {};

export class GrpcPeerNetwork implements PeerNetwork {
  readonly #server = createServer(SESSION);
  readonly #streams = new Set<CallStream>();
  readonly #sockets = new Set<Socket>();
  #port = 0;
  #onStream: ((stream: PeerStream) => PeerStreamListener) | undefined;

  /** Rejects with the plain bind error. */
  static async listen(host: string, port: number): Promise<GrpcPeerNetwork> {
    const network = new GrpcPeerNetwork();
    const server = network.#server
      .on('connection', (socket: Socket) => network.#own(socket))
      .on('session', (session) => session.setLocalWindowSize(WINDOW_BYTES))
      .on('stream', (call, headers) => network.#answer(call, headers[':path']));
    await once(server.listen(port, host), 'listening');
    // A failed accept, for want of descriptors, loses only that connection.
    server.on('error', ignore);
    network.#port = (server.address() as AddressInfo).port;
    return network;
  }

  get port(): number {
    return this.#port;
  }

  dial(address: string, listener: PeerStreamListener): PeerStream {
    const [, host, port] = /^\[?(.*?)\]?:(\d+)$/.exec(address) ?? [];
    // A port that is out of range becomes 0, which is refused like any other.
    const socket = this.#own(
      createConnection({ host, port: Number(port) < 65_536 ? Number(port) : 0 }),
    );
    const session = connect('http://peer', { ...SESSION, createConnection: () => socket });
    session.on('error', ignore).once('connect', () => session.setLocalWindowSize(WINDOW_BYTES));
    const call = session.request({ ':method': 'POST', ':path': CONNECT, te: 'trailers', ...GRPC });
    const stream = this.#track(new CallStream(call, () => socket.destroy()));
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
    const closed = new Promise((resolve) => this.#server.close(resolve));
    for (const socket of this.#sockets) socket.destroy();
    await closed;
  }

  #answer(call: ServerHttp2Stream, path: string | undefined): void {
    const { session } = call;
    if (call.closed || !session) return void call.on('error', ignore);
    const onStream = path === CONNECT ? this.#onStream : undefined;
    // OK, UNAVAILABLE or UNIMPLEMENTED.
    const status = onStream ? 0 : path === CONNECT ? 14 : 12;
    call.respond(GRPC, { waitForTrailers: true });
    call.once('wantTrailers', () => call.sendTrailers({ 'grpc-status': status }));
    // Destroying only the session would wait for writes that a frozen peer never reads.
    const { remoteAddress, remotePort } = session.socket;
    const socket = [...this.#sockets].find(
      (one) => one.remotePort === remotePort && one.remoteAddress === remoteAddress,
    );
    const stream = this.#track(new CallStream(call, () => socket?.destroy()));
    if (onStream) stream.listen(onStream(stream));
    else stream.close();
  }

  #own(socket: Socket): Socket {
    this.#sockets.add(socket);
    return socket.on('error', ignore).once('close', () => this.#sockets.delete(socket));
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
