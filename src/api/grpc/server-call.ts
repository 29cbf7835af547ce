import type { Failure } from '../../model/errors.ts';

/** The node's end of a gRPC call, as any transport offers it. Messages are encoded. */
export interface ServerCall {
  /** How long the caller will wait from the start of the call, or `Infinity`. */
  readonly timeoutMs: number;
  /** The name that the caller gives itself, for quotas. */
  readonly clientId?: string | undefined;
  /** How many bytes of records the next response should hold at most, if memory is short. */
  readonly shareBytes?: number;
  /** Says how many bytes of records are now being fetched for it. */
  reserve?(bytes: number): void;
  /** Takes the message over. False if the caller is behind: it is kept, and `drained` follows. */
  send(message: Buffer): boolean;
  /** Sends the status after what was sent. The handler hears nothing more. */
  end(failure?: Failure): void;
  /** Asks the caller to hold back its messages. A few may still arrive. */
  pause(): void;
  resume(): void;
}

/** Serves one call. A transport never calls it from within a method of the `ServerCall`. */
export interface CallHandler {
  /** The bytes become the handler's, which may alter and keep them. */
  message(message: Buffer): void;
  /** No more messages will come: the caller is done, or the transport refused the next one. */
  inputEnded(refusal?: Failure): void;
  drained(): void;
  /** The caller is gone. */
  cancelled(): void;
}

/** A call as the service keeps it. */
export interface ServedCall extends CallHandler {
  /** The node is stopping: end as soon as the outcome of what was started has been told. */
  stop(): void;
}
