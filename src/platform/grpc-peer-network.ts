import type { EventEmitter } from 'node:events';
import { Server, type ServerDuplexStream } from '@grpc/grpc-js';
import { dialGrpc } from './grpc-connection.ts';
import { serveOnSocket, type GrpcSocketServer } from './grpc-socket-server.ts';
import type { PeerNetwork, PeerStream, PeerStreamListener } from './ports.ts';

const CONNECT = '/keelson.internal.v1.PeerService/Connect';

/** How long a closed stream may take to deliver what it holds. grpc-js sends one message a turn. */
const LINGER_MS = 2000;

const MAX_MESSAGE_BYTES = 128 * 1024 * 1024;

type Call = EventEmitter & { write(message: Buffer): unknown; end(): unknown };

const unchanged = (bytes: Buffer) => bytes;

/** The peer network over gRPC: each stream is one call, on a connection of its own. */
export class GrpcPeerNetwork implements PeerNetwork {
  readonly #streams = new Set<CallStream>();
  #sockets!: GrpcSocketServer;
  #onStream: ((stream: PeerStream) => PeerStreamListener) | undefined;

  /** Rejects with the plain bind error. */
  static async listen(host: string, port: number): Promise<GrpcPeerNetwork> {
    const network = new GrpcPeerNetwork();
    const server = new Server({
      'grpc.max_receive_message_length': MAX_MESSAGE_BYTES,
      'grpc.enable_channelz': 0,
    });
    const answer = (call: ServerDuplexStream<Buffer, Buffer>) => network.#answer(call);
    server.register(CONNECT, answer, unchanged, unchanged, 'bidi');
    network.#sockets = await serveOnSocket(server, host, port);
    return network;
  }

  get port(): number {
    return this.#sockets.port;
  }

  dial(address: string, listener: PeerStreamListener): PeerStream {
    const connection = dialGrpc(address, MAX_MESSAGE_BYTES);
    const call = connection.client.makeBidiStreamRequest(CONNECT, unchanged, unchanged);
    // However a call ends, its status ends the readable side, after the last message.
    const stream = this.#track(call, 'end', () => {
      call.cancel();
      connection.close();
    });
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

  #answer(call: ServerDuplexStream<Buffer, Buffer>): void {
    // Unlike 'close', this comes only once the status has left, or the connection has broken.
    const stream = this.#track(call, 'cancelled', () => call.destroy());
    if (this.#onStream) stream.listen(this.#onStream(stream));
    else stream.close();
  }

  #track(call: Call, lastEvent: string, release: () => void): CallStream {
    const stream = new CallStream(call, lastEvent);
    this.#streams.add(stream);
    void stream.released.then(() => {
      this.#streams.delete(stream);
      release();
    });
    return stream;
  }
}

/** Either end of a call. */
class CallStream implements PeerStream {
  /** Resolves when the call is over, or has lingered for long enough. */
  readonly released: Promise<void>;
  readonly #call: Call;
  #listener: PeerStreamListener | undefined;
  #open = true;
  #linger: NodeJS.Timeout | undefined;
  #release!: () => void;

  constructor(call: Call, lastEvent: string) {
    this.#call = call;
    this.released = new Promise((resolve) => (this.#release = resolve));
    call.on('data', (message: Buffer) => this.#listener?.message(message));
    // The port tells no reasons apart: every failure ends the call, and is reported as `closed`.
    call.on('error', () => {});
    call.once('end', () => this.#closedByPeer());
    call.once(lastEvent, () => {
      this.#closedByPeer();
      clearTimeout(this.#linger);
      this.#release();
    });
  }

  listen(listener: PeerStreamListener): void {
    if (this.#open) this.#listener = listener;
  }

  send(message: Buffer): void {
    if (this.#open) this.#call.write(message);
  }

  close(): void {
    if (!this.#open) return;
    this.#open = false;
    this.#listener = undefined;
    this.#call.end();
    this.#linger = setTimeout(this.#release, LINGER_MS);
  }

  #closedByPeer(): void {
    const listener = this.#listener;
    this.close();
    listener?.closed();
  }
}
