import {
  connectivityState,
  Metadata,
  status,
  type ClientDuplexStream,
  type StatusObject,
} from '@grpc/grpc-js';
import {
  CLIENT_ID_HEADER,
  CODE_TRAILER,
  LARGEST_RESPONSE_BYTES,
  OUTCOME_TRAILER,
  pathOf,
  type MethodName,
} from '../api/grpc/contract.ts';
import { failure, isErrorCode, type Failure } from '../model/errors.ts';
import { dialGrpc, type GrpcConnection } from '../platform/grpc-connection.ts';
import type { DialTls } from '../platform/tls/dial.ts';
import { securityOf, type SecurityOptions } from './security.ts';
import type { Call, CallListener, Transport } from './transport.ts';

/** A frozen node's kernel still accepts connections, so only its silence gives it away. */
const CONNECT_TIMEOUT_MS = 3000;

/** How much a node may send ahead on each call, and so how much a slow reader holds. */
const WINDOW_BYTES = 2 * 1024 * 1024;

const unchanged = (bytes: Buffer) => bytes;

interface Dialled extends GrpcConnection {
  /** Resolves to whether it was made. */
  readonly made: Promise<boolean>;
}

/** The transport over grpc-js, with one connection to each node. */
export class GrpcTransport implements Transport {
  readonly #connections = new Map<string, Dialled>();
  readonly #tls: DialTls | undefined;
  readonly #headers = new Metadata();
  #hasConnected = false;

  constructor(options: SecurityOptions = {}, clientId = '') {
    const { tls, authorization } = securityOf(options);
    this.#tls = tls;
    if (authorization) this.#headers.set('authorization', authorization);
    if (clientId) this.#headers.set(CLIENT_ID_HEADER, encodeURIComponent(clientId));
  }

  /** A call starts only on a connection that is up, so a failure to connect surely sent nothing. */
  call(address: string, method: MethodName, listener: CallListener, timeoutMs = Infinity): Call {
    const deadline = Date.now() + timeoutMs;
    const connection = this.#connections.get(address) ?? this.#dial(address);
    const call = new GrpcCall(address, listener, () => this.#retire(address, connection));
    void connection.made.then((made) => {
      this.#hasConnected ||= made;
      if (made && this.#connections.get(address) === connection) {
        const path = pathOf(method);
        call.open(() =>
          connection.client.makeBidiStreamRequest(path, unchanged, unchanged, this.#headers, {
            deadline,
          }),
        );
      } else call.close(this.#notConnected(address, connection.tlsFault()));
    });
    return call;
  }

  close(): void {
    for (const connection of this.#connections.values()) connection.close();
    this.#connections.clear();
  }

  /** The calls that are running on it go on. */
  #retire(address: string, connection: Dialled): void {
    if (this.#connections.get(address) === connection) this.#connections.delete(address);
    connection.client.close();
  }

  /** Once any node has proved itself, another's bad certificate is only a reason to go round it. */
  #notConnected(address: string, tlsFault: string | undefined): Failure {
    if (tlsFault && !this.#hasConnected) return failure('TLS_FAILED', tlsFault);
    return failure('UNAVAILABLE', tlsFault ?? `Could not connect to ${address}.`);
  }

  /** A connection is used once. grpc-js would redial after a backoff, and fail calls meanwhile. */
  #dial(address: string): Dialled {
    const dialled = dialGrpc(address, LARGEST_RESPONSE_BYTES, WINDOW_BYTES, this.#tls);
    const { client, close } = dialled;
    const channel = client.getChannel();
    const deadline = Date.now() + CONNECT_TIMEOUT_MS;
    const made = new Promise<boolean>((resolve) => {
      let wasReady = false;
      const watch = (timedOut?: Error) => {
        const state = channel.getConnectivityState(false);
        const ready = state === connectivityState.READY;
        const connecting = state === connectivityState.CONNECTING && !wasReady && !timedOut;
        if (!connecting) resolve(ready);
        wasReady ||= ready;
        if (ready || connecting) {
          return channel.watchConnectivityState(state, ready ? Infinity : deadline, watch);
        }
        // After a proxy's GOAWAY, calls are still running on it.
        this.#retire(address, connection);
        if (!wasReady) close();
      };
      channel.watchConnectivityState(channel.getConnectivityState(true), deadline, watch);
    });
    const connection = { ...dialled, made };
    this.#connections.set(address, connection);
    return connection;
  }
}

type Stream = ClientDuplexStream<Buffer, Buffer>;

class GrpcCall implements Call {
  readonly #address: string;
  readonly #distrustConnection: () => void;
  #listener: CallListener | undefined;
  #stream: Stream | undefined;
  #paused = false;
  #heldRead: (() => void) | undefined;
  /** What was asked for before there was a stream. */
  readonly #early: ((stream: Stream) => void)[] = [];

  constructor(address: string, listener: CallListener, distrustConnection: () => void) {
    this.#address = address;
    this.#distrustConnection = distrustConnection;
    this.#listener = listener;
  }

  open(start: () => Stream): void {
    if (!this.#listener) return;
    const stream = (this.#stream = start());
    // A paused Node stream would still read sixteen messages ahead, so the pause holds back the read.
    const read = stream._read.bind(stream, 1);
    const hold = () => {
      this.#heldRead = read;
      this.#readIfWanted();
    };
    // Until its first read, grpc-js does not hold the socket back at all.
    stream._read = () => {
      stream._read = hold;
      read();
    };
    let reason: Failure | undefined;
    stream.on('data', (message: Buffer) => this.#listener?.message(message));
    stream.on('error', (error: Error & StatusObject) => (reason = this.#failureOf(error)));
    // However a call ends, its status ends the readable side, after the last message.
    stream.on('end', () => this.close(reason));
    for (const step of this.#early.splice(0)) step(stream);
  }

  close(reason: Failure | undefined): void {
    const listener = this.#listener;
    this.#listener = undefined;
    listener?.closed(reason);
  }

  send(message: Buffer): void {
    this.#withStream((stream) => stream.write(message));
  }

  end(): void {
    this.#withStream((stream) => stream.end());
  }

  pause(): void {
    this.#paused = true;
  }

  resume(): void {
    this.#paused = false;
    queueMicrotask(() => this.#readIfWanted());
  }

  cancel(): void {
    this.#listener = undefined;
    this.#stream?.cancel();
  }

  #readIfWanted(): void {
    if (this.#paused) return;
    const read = this.#heldRead;
    this.#heldRead = undefined;
    read?.();
  }

  #withStream(step: (stream: Stream) => void): void {
    if (this.#stream) step(this.#stream);
    else this.#early.push(step);
  }

  #failureOf({ code, details, metadata }: StatusObject): Failure {
    const own = String(metadata.get(CODE_TRAILER)[0]);
    if (isErrorCode(own)) {
      const outcome = metadata.get(OUTCOME_TRAILER)[0] === 'failed' ? 'failed' : 'unknown';
      return failure(own, details, outcome);
    }
    const message = `The call to ${this.#address} ended with ${status[code]}: ${details}`;
    if (code === status.DEADLINE_EXCEEDED) return failure('TIMED_OUT', message, 'unknown');
    if (code === status.UNIMPLEMENTED) {
      const cause = `${this.#address} does not serve Keelson's client API. Use the port of a node's GRPC listener.`;
      return failure('INVALID_REQUEST', cause, 'unknown');
    }
    // After 2^30 calls a connection has no stream id left, and grpc-js fails every later call so.
    if (code === status.INTERNAL) this.#distrustConnection();
    return failure('UNAVAILABLE', message, 'unknown');
  }
}
