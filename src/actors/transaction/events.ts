/** What the chart of a transactional id is told, and what it may ask of its node. */
import type { Reply, Result } from '../../model/errors.ts';
import type { TopicPartition } from '../../model/group-operations.ts';
import type { Marker } from '../../model/markers.ts';
import type { Producer, TransactionState } from '../../model/transaction-operations.ts';
import type { Answer, Command, CommandKind } from '../../transactions/commands.ts';

/** The node, as its transaction coordinators see it. */
export interface TransactionHost {
  newProducerId(timeoutMs: number): Promise<Result<number>>;
  /** Keeps on until each partition has committed the marker or is deleted, or `isWanted` ends. */
  writeMarkers(
    marker: Marker,
    partitions: readonly TopicPartition[],
    isWanted: () => boolean,
    done: () => void,
  ): void;
  /** Writes the batches and offsets of a one-call transaction. Gives the batches' base offsets. */
  writeContent(
    command: Command<'transact'>,
    enrolled: { readonly producer: Producer; readonly turn: number },
    deadlineMs: number,
  ): Promise<Result<number[]>>;
}

export interface Caller {
  readonly deadlineMs: number;
  readonly reply: Reply<Partial<Answer>>;
}

export type Asking<Kind extends CommandKind> = {
  [Each in Kind]: Caller & { readonly type: Each; readonly command: Command<Each> };
}[Kind];

export type Request =
  | Asking<Exclude<CommandKind, 'describe' | 'list'>>
  /** An operator whose abort is decided, and who waits for its markers. */
  | (Caller & { readonly type: 'awaitAbort' });

export type TransactionEvent =
  | Request
  /** A record has been replayed. */
  | { readonly type: TransactionState | 'Dead' }
  /** A one-call transaction has written all that it could. */
  | {
      readonly type: 'written';
      readonly request: Asking<'transact'>;
      readonly result: Result<number[]>;
    }
  /** Every partition has committed the marker. */
  | { readonly type: 'marked' }
  | { readonly type: 'producerId'; readonly id: number }
  /** The time that the state set on entry has passed. */
  | { readonly type: 'due' }
  | { readonly type: 'expire' };
