import type { IncomingMessage, ServerResponse } from 'node:http';
import type { Operations } from '../../model/operations.ts';
import type { Clock, Logger } from '../../platform/ports.ts';

/** One request, and what it may use. */
export interface Exchange {
  readonly request: IncomingMessage;
  readonly response: ServerResponse;
  readonly url: URL;
  readonly clock: Clock;
  readonly logger: Logger;
  /** It rejects if the node cannot start. */
  operations(): Promise<Operations>;
}

/** A `KeelsonError` that it throws becomes the answer. */
export type Route = (exchange: Exchange) => Promise<void>;

export function sendText(response: ServerResponse, status: number, text: string): void {
  response.writeHead(status, { 'content-type': 'text/plain; charset=utf-8' }).end(`${text}\n`);
}
