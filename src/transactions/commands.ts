/** What a transaction coordinator is asked, and what it answers. */
import { wire } from '#generated/internal';
import { codecOf } from '../model/codec.ts';
import type { TopicPartitions } from '../model/group-operations.ts';
import type * as op from '../model/transaction-operations.ts';
import type { Cause } from './records.ts';

export interface Named {
  readonly instance: number;
  readonly sequence: number;
}

interface Bodies {
  /** With a producer, it only asks for a new epoch. */
  start: { readonly transactionTimeoutMs: number; readonly producer?: op.Producer | undefined };
  /** Unless it `enrols`, it only asks whether they are enrolled. */
  enrol: {
    readonly producer: op.Producer;
    readonly topics: readonly TopicPartitions[];
    readonly enrols: boolean;
  };
  end: Pick<op.EndTransaction, 'producer' | 'commit' | 'bumpsEpoch'>;
  begin: Named;
  finish: Named & { readonly commit: boolean };
  transact: Named & {
    readonly topics: readonly TopicPartitions[];
    readonly writes: readonly op.TransactionWrite[];
    readonly consumed?: { readonly groupId: string; readonly commit: Buffer } | undefined;
  };
  /** With a producer, only a transaction of that epoch. */
  abort: { readonly producer?: op.Producer | undefined };
  describe: unknown;
  list: Pick<op.ListTransactions, 'onlyOpen'>;
}

export type CommandKind = keyof Bodies;

export type Command<Kind extends CommandKind = CommandKind> = {
  [Each in Kind]: { readonly kind: Each; readonly transactionalId: string } & Bodies[Each];
}[Kind];

export interface Description extends Omit<op.TransactionDescription, 'partitions'> {
  readonly topics: readonly TopicPartitions[];
}

/** Each kind of command sets only the fields that its caller reads. */
export interface Answer {
  readonly producer: op.Producer;
  readonly instance: number;
  readonly turn: number;
  readonly committed: boolean;
  readonly aborted: boolean;
  readonly baseOffsets: readonly number[];
  readonly descriptions: readonly Description[];
  /**
   * Why a named transaction never commits. That holds for every attempt, so it is an answer: a
   * refusal would turn `unknown` on its way back, if an earlier attempt had been lost.
   */
  readonly cause?: Cause | undefined;
}

export const commands = codecOf<Command>(wire.TransactionCommand);
export const answers = codecOf<Partial<Answer>>(wire.TransactionAnswer);
