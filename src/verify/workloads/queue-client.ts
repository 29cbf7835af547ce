import type { Target } from './records.ts';

export interface QueueRecord {
  readonly topic: string;
  readonly partition: number;
  readonly offset: number;
  readonly value: string;
}

/** Resolves to the record's offset, if the client tells it. */
export type QueueSend = (target: Target, value: string) => Promise<number | undefined>;

/**
 * A producer and a consumer of committed records, of Keelson or of any system like Kafka. Every
 * call ends within a few seconds. One that fails rejects with a `KeelsonError`, whose outcome is
 * `failed` only if it surely had no effect, and whose code is `UNAVAILABLE` if no other fits.
 * After a failure the client is only closed.
 */
export interface QueueClient {
  /** Only a client with no transactional id is asked to. */
  readonly send: QueueSend;
  /** Commits what `body` sends, or aborts if `body` rejects and then rejects in the same way. */
  transact(body: (send: QueueSend) => Promise<void>): Promise<void>;
  /** From now on it reads these partitions only, each from its offset. */
  assign(positions: readonly { readonly target: Target; readonly offset: number }[]): Promise<void>;
  /** From now on it reads as a member, from the group's offsets or else from the start. */
  subscribe(group: string, topics: readonly string[]): Promise<void>;
  /** What has arrived, in the order of each partition. It waits briefly, and may give nothing. */
  poll(): Promise<QueueRecord[]>;
  /** Never rejects. */
  close(): Promise<void>;
}

export type OpenQueueClient = (transactionalId: string | undefined) => Promise<QueueClient>;
