/** What a caller is told about a transaction that is over, or an epoch that is. */
import { failure, success, type Failure, type Result } from '../model/errors.ts';
import type { Producer } from '../model/transaction-operations.ts';
import type { Command, Named } from './commands.ts';
import { NO_SEQUENCE, type Cause, type Ending, type TransactionRecord } from './records.ts';

export const causes = {
  fenced: {
    code: 'PRODUCER_FENCED',
    message: 'Another producer has started with the same transactional id.',
  },
  timedOut: { code: 'TRANSACTION_ABORTED', message: 'The transaction timed out.' },
  operator: { code: 'TRANSACTION_ABORTED', message: 'An operator aborted the transaction.' },
  superseded: { code: 'TRANSACTION_ABORTED', message: 'Its producer left the transaction open.' },
  asked: { code: 'TRANSACTION_ABORTED', message: 'Its producer aborted the transaction.' },
} satisfies Record<string, Cause>;

export const noneOpen = failure('INVALID_TRANSACTION_STATE', 'No such transaction is open.');

export const failureOf = ({ code, message }: Cause): Failure => failure(code, message);

const inDoubt = (refusal: Failure): Failure => ({ ...refusal, outcome: 'unknown' });

export const isSame = (a: Producer | undefined, b: Producer | undefined): boolean =>
  a !== undefined && a.id === b?.id && a.epoch === b.epoch;

/** Why a producer that is not the current one may not write. */
export function refuseStale(record: TransactionRecord, producer: Producer): Failure {
  const { previous, instances } = record;
  if (isSame(producer, previous)) {
    const { sequence, ending } = instances[0]!;
    if (ending?.cause && isSame(producer, ending.producer)) return failureOf(ending.cause);
    if (sequence !== NO_SEQUENCE) return noneOpen;
  }
  const known = [record.producer, previous, ...instances.map(({ ending }) => ending?.producer)];
  if (known.some((each) => each?.id === producer.id)) {
    const message = `Epoch ${producer.epoch} of producer ${producer.id} is over: its transaction has ended, or another producer has started with its transactional id.`;
    return failure('PRODUCER_FENCED', message);
  }
  return failure('INVALID_PRODUCER_ID', `Producer ${producer.id} does not have that id.`);
}

/** The answer to an end that finds no transaction of its own open: the producer to go on as. */
export function repeatEnd(record: TransactionRecord, command: Command<'end'>): Result<Producer> {
  const { producer, commit, bumpsEpoch } = command;
  const isCurrent = isSame(producer, record.producer);
  const place = record.instances.findIndex(({ ending }) => isSame(producer, ending?.producer));
  const ending = record.instances[place]?.ending;
  if (isCurrent && (bumpsEpoch || !ending)) return noneOpen;
  if (!ending) return inDoubt(refuseStale(record, producer));
  if (place > 0 || ending.cause?.code === 'PRODUCER_FENCED') {
    // It hears that its commit stands, and gets no epoch to go on with.
    return commit && ending.committed ? success(producer) : failureOf(causes.fenced);
  }
  if (commit === ending.committed) return success(record.producer);
  if (ending.cause) return failureOf(ending.cause);
  const outcome = ending.committed ? 'committed' : 'aborted';
  return failure('INVALID_TRANSACTION_STATE', `The transaction is already ${outcome}.`);
}

/** How a named transaction ended, or a failure if that is forgotten. Undefined if it is undecided. */
export function findEnding(
  record: TransactionRecord,
  { instance, sequence }: Named,
): Result<Omit<Ending, 'producer'>> | undefined {
  const place = record.instances.findIndex((each) => each.instance === instance);
  const last = record.instances[place];
  if (!last || (place > 0 && sequence < last.sequence)) return inDoubt(failureOf(causes.fenced));
  if (sequence < last.sequence) {
    const message = `The producer has gone on from sequence ${sequence} to ${last.sequence}.`;
    return failure('INVALID_TRANSACTION_STATE', message, 'unknown');
  }
  if (sequence === last.sequence && last.ending) return success(last.ending);
  if (place === 0) return undefined;
  return success({ committed: false, cause: causes.fenced, baseOffsets: [] });
}
