/** The operations of Jepsen's queue and transaction mix. Each client is a producer and a consumer. */
import type { SeenRecord } from './history.ts';

export type QueueStep =
  /** No other send to that log has the value. */
  | { readonly type: 'send'; readonly log: string; readonly value: string; offset?: number }
  /** By log. They count even if the operation then fails. */
  | { readonly type: 'poll'; records?: Readonly<Record<string, readonly SeenRecord[]>> };

export type QueueRequest =
  | {
      /** `send` and `poll` have steps of one kind. Two steps or more are a transaction. */
      readonly type: 'send' | 'poll' | 'txn';
      steps: readonly QueueStep[];
      /** The logs that a subscriber lost or gained since its last operation, if it can tell. */
      rebalanced?: readonly string[] | undefined;
    }
  | {
      readonly type: 'assign';
      readonly logs: readonly string[];
      /** Without it, the consumer keeps its place in each log that it had been assigned. */
      readonly seeks?: boolean | undefined;
    }
  | {
      readonly type: 'subscribe';
      readonly logs: readonly string[];
      /** It keeps its place from one operation to the next, but for the logs in `rebalanced`. */
      readonly keepsPlace?: boolean | undefined;
    }
  /** The client starts afresh, with nothing assigned. */
  | { readonly type: 'crash' };
