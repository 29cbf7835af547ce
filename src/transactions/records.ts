/** What `__transaction_state` holds. Each record is the whole state of one transactional id. */
import { wire } from '#generated/internal';
import { codecOf } from '../model/codec.ts';
import type { Failure } from '../model/errors.ts';
import type { TopicPartitions } from '../model/group-operations.ts';
import { decodeBatch, encodeBatch } from '../model/records.ts';
import type { Producer, TransactionState } from '../model/transaction-operations.ts';

export interface TransactionRecord {
  readonly state: TransactionState;
  /** Who may write now. While a decision is carried out, also what its markers say. */
  readonly producer: Producer;
  /** What the same instance was before its epoch last rose. It may not have heard of that. */
  readonly previous?: Producer | undefined;
  readonly timeoutMs: number;
  readonly startedMs: number;
  readonly updatedMs: number;
  /** Of the open transaction, or the last. */
  readonly turn: number;
  readonly topics: readonly TopicPartitions[];
  /** The coordinator itself writes this transaction's records, and has them only in memory. */
  readonly isOneCall: boolean;
  /** The live one, then those that it has fenced, latest first. */
  readonly instances: readonly Instance[];
}

export interface Instance {
  readonly instance: number;
  /** Of the last transaction that it named, or `NO_SEQUENCE`. */
  readonly sequence: number;
  /** How that one ended. For an instance that names none, how its last one did. */
  readonly ending?: Ending | undefined;
}

export interface Ending {
  /** As it was during the transaction. */
  readonly producer: Producer;
  readonly committed: boolean;
  /** Why it was aborted, unless its producer asked for that. */
  readonly cause?: Cause | undefined;
  readonly baseOffsets: readonly number[];
}

export type Cause = Pick<Failure, 'code' | 'message'>;

export const NO_SEQUENCE = -1;

export interface TransactionEntry {
  readonly transactionalId: string;
  /** Undefined once the id has expired. */
  readonly record: TransactionRecord | undefined;
}

const records = codecOf<TransactionRecord>(wire.TransactionRecord);

export function encodeEntry({ transactionalId, record }: TransactionEntry, nowMs: number): Buffer {
  const key = Buffer.from(transactionalId);
  const value = record ? records.encode(record) : null;
  return encodeBatch([{ key, value, headers: [], timestampMs: nowMs }]);
}

/** Reads a batch of `__transaction_state`. */
export function decodeEntries(batch: Buffer): TransactionEntry[] {
  return decodeBatch(batch).map(({ key, value }) => ({
    transactionalId: String(key),
    record: value ? records.decode(value) : undefined,
  }));
}
