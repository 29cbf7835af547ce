/** What the history is told of a transactional producer, whichever way it speaks to the cluster. */
import { KeelsonError } from '../../model/errors.ts';
import type { NewRecord } from '../../model/records.ts';
import type { Operation } from '../history.ts';
import { SESSION_MS, type Life } from './lives.ts';
import { seenRecords, type ReadRecord, type Target } from './records.ts';

/** A job makes one record in each of these topics from each input. */
export const OUTPUTS = ['left', 'right'];
export const TRANSACTION_TIMEOUT_MS = 2 * SESSION_MS;

export interface PlannedWrite {
  readonly target: Target;
  readonly records: readonly NewRecord[];
  readonly append: Operation<'append'>;
}

/** Gives undefined if the producer did not start. */
export async function startProducer<Producer>(
  life: Life,
  start: (options: { transactionalId: string; transactionTimeoutMs: number }) => Promise<Producer>,
): Promise<Producer | undefined> {
  const { history, name: instance } = life;
  const transactionalId = life.scoped(life.lineage);
  const note = history.invoke(instance, { type: 'start-producer', transactionalId, instance });
  const starting = start({ transactionalId, transactionTimeoutMs: TRANSACTION_TIMEOUT_MS });
  const producer = await life.settle([note], starting);
  return producer instanceof KeelsonError ? undefined : producer;
}

/** Notes a write that is about to be sent. Its own outcome may stay unknown. */
export function planWrite(
  life: Life,
  target: Target,
  fields: Pick<Operation<'append'>, 'transaction' | 'source' | 'tally' | 'entry'>,
  label?: string,
): PlannedWrite {
  const { append, records } = life.newWrite(target, fields.source ? 1 : undefined, label);
  return { target, records, append: life.history.invoke(life.name, { ...append, ...fields }) };
}

export function planOutputs(
  life: Life,
  targets: readonly Target[],
  inputs: readonly ReadRecord[],
  fields: Pick<Operation<'append'>, 'transaction' | 'tally'>,
): PlannedWrite[] {
  return seenRecords(inputs).flatMap(([, value]) =>
    OUTPUTS.map((role) => {
      const target = life.random.pick(life.partitionsOf(targets, role));
      return planWrite(life, target, { ...fields, source: { value, role } });
    }),
  );
}

/** A commit also settles the writes that have had no answer of their own. */
export function beginCommit(
  life: Life,
  transaction: string,
  writes: readonly PlannedWrite[],
): Operation[] {
  const { history, name } = life;
  life.announceCommit();
  const unanswered = writes
    .map(({ append }) => append)
    .filter(({ completed }) => completed === undefined);
  return [
    ...unanswered,
    history.invoke(name, { type: 'commit-transaction', transaction, instance: name }),
  ];
}
