/** A way to write batches with `acks=all`, at the least cost to the sender. */
import type { Broker } from '../systems/cluster.ts';

export interface Batch {
  readonly partition: number;
  readonly data: Buffer;
}

export interface WriteListener {
  /** Every batch of the oldest unanswered request was written. */
  acknowledged(): void;
  failed(error: Error): void;
}

export interface Connection {
  send(request: Buffer): void;
  close(): void;
}

export interface Protocol {
  /** The bytes of a request as they go to the socket. They may be sent any number of times. */
  encode(topic: string, batches: readonly Batch[]): Buffer;
  connect(broker: Broker, listener: WriteListener): Connection;
}

export const REQUEST_TIMEOUT_MS = 60_000;
