import { unescape } from 'node:querystring';
import { Metadata, status, type ServerInterceptingCallInterface } from '@grpc/grpc-js';
import { dispose } from '../../model/disposable-buffers.ts';
import { errorTable, failure, type Failure } from '../../model/errors.ts';
import type { Outlet } from '../../platform/sockets/response-budget.ts';
import { CLIENT_ID_HEADER, CODE_TRAILER, OUTCOME_TRAILER } from './contract.ts';
import type { CallHandler, ServerCall } from './server-call.ts';

/** How much may wait for the socket before the caller counts as behind. */
const MAX_UNSENT_BYTES = 1024 * 1024;

/** Roughly what a waiting write costs besides its bytes. */
const WRITE_OVERHEAD_BYTES = 256;

/**
 * A grpc-js call as a `ServerCall`. It drives the call at the level of an interceptor: the streams
 * that a handler gets write one message per turn of the event loop, which would cap a pipeline.
 */
export class BoundCall implements ServerCall {
  clientId = '';
  readonly #call: ServerInterceptingCallInterface;
  readonly #sendStatus: ServerInterceptingCallInterface['sendStatus'];
  readonly #outlet: Outlet;
  #handler: CallHandler | undefined;
  #unsentBytes = 0;
  #reservedBytes = 0;
  #congested = false;
  #paused = false;
  #reading = false;
  #looping = false;
  #inputEnded = false;
  #ended = false;

  constructor(call: ServerInterceptingCallInterface, maxRequestBytes: number, outlet: Outlet) {
    this.#call = call;
    this.#outlet = outlet;
    this.#sendStatus = call.sendStatus.bind(call);
    // grpc-js refuses an oversized message by itself, with no trailers, and ahead of the answers to
    // earlier requests. No hook reports it, so its status is caught on the way out.
    call.sendStatus = (own) => {
      if (own.code !== status.RESOURCE_EXHAUSTED) return this.#sendStatus(own);
      const message = `The request is larger than socket.request.max.bytes, ${maxRequestBytes}.`;
      this.#endInput(failure('REQUEST_TOO_LARGE', message));
    };
  }

  get timeoutMs(): number {
    return Number(this.#call.getDeadline()) - Date.now();
  }

  get shareBytes(): number {
    return this.#outlet.shareBytes;
  }

  /** `onClosed` is called once the status has left, or the caller has gone. */
  start(accept: (call: ServerCall) => CallHandler, onClosed: () => void): void {
    let live = false;
    this.#call.start({
      onReceiveMetadata: (headers) => {
        live = true;
        this.clientId = unescape(String(headers.get(CLIENT_ID_HEADER)[0] ?? ''));
      },
      onReceiveMessage: (message: Buffer) => {
        this.#reading = false;
        if (!this.#inputEnded) this.#handler?.message(message);
        this.#read();
      },
      onReceiveHalfClose: () => this.#endInput(),
      onCancel: () => {
        this.#handler?.cancelled();
        this.#handler = undefined;
        onClosed();
      },
    });
    // A call that was cancelled before it started tells its listener nothing.
    if (!live) return onClosed();
    const handler = accept(this);
    if (!this.#ended) this.#handler = handler;
    this.#read();
  }

  send(message: Buffer): boolean {
    const cost = message.length + WRITE_OVERHEAD_BYTES;
    this.#count(cost);
    this.#call.sendMessage(message, () => {
      dispose([message]);
      this.#count(-cost);
      if (!this.#congested || this.#isBehind) return;
      this.#congested = false;
      this.#handler?.drained();
    });
    this.#congested = this.#isBehind;
    return !this.#congested;
  }

  reserve(bytes: number): void {
    this.#reservedBytes = bytes;
    this.#count(0);
  }

  end(reason?: Failure): void {
    this.#ended = true;
    this.#handler = undefined;
    this.#sendStatus(reason ? statusOf(reason) : { code: status.OK, details: '' });
  }

  pause(): void {
    this.#paused = true;
  }

  resume(): void {
    this.#paused = false;
    queueMicrotask(() => this.#read());
  }

  #count(changeBytes: number): void {
    const bytes = (this.#unsentBytes += changeBytes) + this.#reservedBytes;
    if (this.#reservedBytes > 0) this.#outlet.reserve(bytes);
    else this.#outlet.hold(bytes);
  }

  get #isBehind(): boolean {
    return this.#unsentBytes >= Math.min(MAX_UNSENT_BYTES, this.shareBytes);
  }

  /** grpc-js hands over a queued message from within `startRead`, so this loops and never nests. */
  #read(): void {
    if (this.#looping) return;
    this.#looping = true;
    while (!this.#paused && !this.#reading && this.#handler) {
      this.#reading = true;
      this.#call.startRead();
    }
    this.#looping = false;
  }

  #endInput(refusal?: Failure): void {
    if (this.#inputEnded) return;
    this.#inputEnded = true;
    this.#handler?.inputEnded(refusal);
  }
}

export function statusOf({ code, message, outcome }: Failure) {
  const metadata = new Metadata();
  metadata.set(CODE_TRAILER, code);
  metadata.set(OUTCOME_TRAILER, outcome);
  return { code: status[errorTable[code].grpc], details: message, metadata };
}
