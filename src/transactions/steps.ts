/** Each step that a transactional id can take, as the record that follows from its last one. */
import type { TopicPartitions } from '../model/group-operations.ts';
import type { TransactionState } from '../model/transaction-operations.ts';
import type { Command } from './commands.ts';
import { unite } from './enrolment.ts';
import { isSame } from './outcomes.ts';
import { NO_SEQUENCE, type Cause, type Instance, type TransactionRecord } from './records.ts';
import { nextTurn } from './turns.ts';

/** No producer gets this epoch. It is kept for the markers that fence the one before. */
const LAST_EPOCH = 2 ** 15 - 1;

const REMEMBERED_INSTANCES = 4;

/** Every later record of the id carries what a fenced instance is remembered by. */
const MAX_FENCED_OFFSETS = 64;

export const isExhausted = ({ producer }: TransactionRecord): boolean =>
  producer.epoch === LAST_EPOCH;

/** The first record of an id. Its first start raises the epoch to 0. */
export const create = (producerId: number): TransactionRecord => ({
  state: 'Empty',
  producer: { id: producerId, epoch: -1 },
  timeoutMs: 0,
  startedMs: -1,
  updatedMs: 0,
  turn: 0,
  topics: [],
  isOneCall: false,
  instances: [],
});

/** `previous` stays, so that the producer which ran out of epochs can learn of its new id. */
export const renew = (record: TransactionRecord, producerId: number): TransactionRecord => ({
  ...complete(record),
  producer: { id: producerId, epoch: 0 },
});

/**
 * How a record reads once a forced recovery has given up some after it. Partitions may have seen
 * later epochs and turns, and its producer may have been fenced. So it knows no instance, and its
 * epochs run out as soon as its transaction is decided, which gets it a new producer id.
 */
export const outdate = (record: TransactionRecord): TransactionRecord => ({
  ...record,
  producer: { id: record.producer.id, epoch: LAST_EPOCH - Number(record.state === 'Ongoing') },
  previous: undefined,
  instances: [{ instance: 0, sequence: NO_SEQUENCE }],
});

/** `instance` is used if this is a new producer, and not a live one that wants another epoch. */
export function start(
  record: TransactionRecord,
  command: Command<'start'>,
  instance: number,
): TransactionRecord {
  // Its epoch has risen already: by an abort, or by an earlier attempt at this start.
  const isBehind = isSame(command.producer, record.previous);
  const next = {
    ...complete(isBehind ? record : bump(record)),
    state: 'Empty' as const,
    startedMs: -1,
    timeoutMs: command.transactionTimeoutMs,
  };
  if (command.producer && record.instances.length > 0) return next;
  const fenced = record.instances.slice(0, REMEMBERED_INSTANCES - 1).map(shorten);
  const instances = [{ instance, sequence: NO_SEQUENCE }, ...fenced];
  return { ...next, previous: undefined, instances };
}

/** It implies that the transaction before is complete, so that needs no record of its own. */
export function open(
  record: TransactionRecord,
  topics: readonly TopicPartitions[],
  nowMs: number,
): TransactionRecord {
  const turn = nextTurn(record.turn);
  return { ...record, state: 'Ongoing', startedMs: nowMs, turn, topics, isOneCall: false };
}

export const enrol = (
  record: TransactionRecord,
  topics: readonly TopicPartitions[],
): TransactionRecord => ({ ...record, topics: unite(record.topics, topics) });

/** The live instance goes on to this sequence, and its last outcome is forgotten. */
export const name = (record: TransactionRecord, sequence: number): TransactionRecord =>
  withLive(record, { sequence, ending: undefined });

export interface Decision {
  readonly committed: boolean;
  readonly cause?: Cause;
  readonly baseOffsets?: readonly number[];
  /** Only Kafka's first protocol goes on in the same epoch. */
  readonly keepsEpoch?: boolean;
}

/** The commit point. */
export function decide(record: TransactionRecord, decision: Decision): TransactionRecord {
  const { committed, cause, baseOffsets = [], keepsEpoch } = decision;
  const ending = { producer: record.producer, committed, cause, baseOffsets };
  const next = withLive(keepsEpoch ? record : bump(record), { ending });
  return {
    ...next,
    state: committed ? 'PrepareCommit' : 'PrepareAbort',
    previous: cause?.code === 'PRODUCER_FENCED' ? undefined : next.previous,
  };
}

/** Aborts one attempt at a one-call transaction. Its sequence stays undecided, for a repeat. */
export const interrupt = (record: TransactionRecord): TransactionRecord => ({
  ...bump(record),
  state: 'PrepareAbort',
});

/** Aborts a transaction that never opened, so that no late request can open it. */
export const forestall = (record: TransactionRecord, cause?: Cause): TransactionRecord =>
  complete(decide(record, { committed: false, ...(cause && { cause }) }));

const completed: Partial<Record<TransactionState, TransactionState>> = {
  PrepareCommit: 'CompleteCommit',
  PrepareAbort: 'CompleteAbort',
};

export const complete = (record: TransactionRecord): TransactionRecord => ({
  ...record,
  state: completed[record.state] ?? record.state,
  topics: [],
  isOneCall: false,
});

function bump(record: TransactionRecord): TransactionRecord {
  const { id, epoch } = record.producer;
  return { ...record, producer: { id, epoch: epoch + 1 }, previous: record.producer };
}

function withLive(record: TransactionRecord, change: Partial<Instance>): TransactionRecord {
  return { ...record, instances: record.instances.with(0, { ...record.instances[0]!, ...change }) };
}

function shorten(instance: Instance): Instance {
  const { ending } = instance;
  if (!ending || ending.baseOffsets.length <= MAX_FENCED_OFFSETS) return instance;
  return { ...instance, ending: { ...ending, baseOffsets: [] } };
}
