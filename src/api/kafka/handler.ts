/** What the file for one API provides, and what it is given. */
import type { ByteRate } from '../../model/access-operations.ts';
import type { Operations } from '../../model/operations.ts';
import type { Clock } from '../../platform/ports.ts';
import type { Api, Decoded, Draft } from './codec/schema.ts';
import type { FetchSessions } from './fetching/fetch-sessions.ts';
import type { SpeakFor } from './producer-connections.ts';

/** One request. Its handler ends it by calling one of the three methods, once. None of them throws. */
export interface Call<Of extends Api> {
  readonly version: number;
  readonly clientId: string;
  readonly request: Decoded<Of['request']>;
  respond(response: Draft<Of['response']>): void;
  omitResponse(): void;
  /** Closes the connection, once the requests before this one have been answered. */
  hangUp(cause: Error): void;
}

/** One per connection. */
export interface Context {
  readonly operations: Operations;
  readonly clock: Clock;
  /** Aborted once the client has left or sends no more, and so nothing should wait on its behalf. */
  readonly leaving: AbortSignal;
  /** To be awaited before each step of a request that may list thousands. */
  readonly pace: () => Promise<void>;
  readonly fetchSessions: FetchSessions;
  readonly clientHost: string;
  /** The name of the listener that it came through. It is told only the addresses of that one. */
  readonly listener: string;
  /** Throws, and so closes the connection, if the producer has gone on to a later one. */
  readonly speakFor: SpeakFor;
}

export interface Handler<Of extends Api = Api> {
  readonly api: Of;
  /**
   * Whether it may start while earlier such requests on its connection are unanswered. Any other
   * request runs alone, as in Kafka, and so sees the effects of all before it.
   */
  readonly overlaps?: boolean;
  /** The quota that its bytes count against. It does not start while its client is past that. */
  readonly rate?: ByteRate;
  handle(call: Call<Of>, context: Context): void;
}

/** A handler for an API that is off the hot path, and can afford a promise. */
export function answering<Of extends Api>(
  api: Of,
  answer: (
    request: Decoded<Of['request']>,
    context: Context,
    version: number,
    clientId: string,
  ) => Draft<Of['response']> | Promise<Draft<Of['response']>>,
): Handler {
  return {
    api,
    handle(call: Call<Of>, context) {
      Promise.resolve(answer(call.request, context, call.version, call.clientId)).then(
        (response) => call.respond(response),
        (error: Error) => call.hangUp(error),
      );
    },
  };
}

/** Counts the call's bytes, and gives what its reply says in `throttle_time_ms`. */
export function throttleTime(
  call: { clientId: string },
  { access }: Operations,
  rate: ByteRate,
  bytes: number,
) {
  return access.isMetered ? Math.min(access.charge(rate, call.clientId, bytes), 2 ** 31 - 1) : 0;
}

/** How long an operation may take when the request names no time, or leaves it none. */
export const DEFAULT_TIMEOUT_MS = 10_000;

/** Bounds how long a connection whose client has vanished can hold on to a request. */
export const MAX_TIMEOUT_MS = 300_000;

/** A Kafka client finds coordinators and leaders by itself. */
export const HERE = { timeoutMs: DEFAULT_TIMEOUT_MS, forward: false } as const;

export const timeoutFor = (requestedMs: number): number =>
  requestedMs > 0 ? Math.min(requestedMs, MAX_TIMEOUT_MS) : DEFAULT_TIMEOUT_MS;
