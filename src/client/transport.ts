import type { MethodName } from '../api/grpc/contract.ts';
import type { Failure } from '../model/errors.ts';

/** How the client reaches nodes: gRPC calls that carry encoded messages. */
export interface Transport {
  /**
   * Starts a call, on which messages may be sent at once. The listener is never called from within
   * a method of the transport or the call. `timeoutMs` only tells the node how long it has; the
   * client keeps its own time.
   */
  call(address: string, method: MethodName, listener: CallListener, timeoutMs?: number): Call;
  /** Closes every connection. The client has cancelled its calls by then. */
  close(): void;
}

export interface Call {
  send(message: Buffer): void;
  /** Says that no more will be sent. */
  end(): void;
  /** Asks the node to hold back its messages. A few may still arrive. */
  pause(): void;
  resume(): void;
  /** The listener hears nothing more. */
  cancel(): void;
}

export interface CallListener {
  message(message: Buffer): void;
  /**
   * Called once, last. A failure is the node's own, or else `TLS_FAILED` or `UNAVAILABLE`, which
   * have the outcome `failed` only if no connection was made.
   */
  closed(failure?: Failure): void;
}
