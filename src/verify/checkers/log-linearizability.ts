import type { Operation } from '../history.ts';
import { anomaly, type Anomaly } from './anomaly.ts';
import { committedRecords, type ObservedLog } from './observed-log.ts';
import { precedes } from './rising.ts';

/** The least end offset that explains every completed operation, and the one that forced it. */
interface End {
  readonly offset: number;
  readonly by?: Operation;
}

const isRefusal = (operation: Operation): operation is Operation<'append'> =>
  operation.outcome === 'failed' && operation.code === 'UNEXPECTED_OFFSET';

/** It is committed, and only a read can say where. */
const isUnplaced = (operation: Operation<'append'>) =>
  operation.outcome === 'ok' &&
  operation.acks === 'all' &&
  operation.offset === undefined &&
  operation.transaction === undefined;

/**
 * Offsets give the order of appends, so there is nothing to search. One sweep through real time
 * commits each record as late as it can. If even then the log has passed the place where a newly
 * invoked operation took effect, no linearization exists.
 */
export function* checkLogLinearizability(log: ObservedLog): Iterable<Anomaly> {
  const { operations } = log;
  const byEnd = operations
    .map((_, index) => index)
    .filter((index) => operations[index]!.completed !== undefined)
    .sort((left, right) => operations[left]!.completed! - operations[right]!.completed!);
  // One that is open hides what follows it from a reader of committed records.
  const hasTransactions = log.appends.some(({ transaction }) => transaction !== undefined);
  const endAtInvocation: number[] = [];
  let end: End = { offset: 0 };
  let grounds: Operation | undefined;
  let ended = 0;
  for (const operation of operations) {
    for (; ended < byEnd.length && precedes(operations[byEnd[ended]!]!, operation); ended++) {
      const by = operations[byEnd[ended]!]!;
      const offset = endImpliedBy(log, by, endAtInvocation[byEnd[ended]!]);
      if (offset <= end.offset) continue;
      grounds = end.by;
      end = { offset, by };
    }
    endAtInvocation.push(end.offset);
    const overtaken = checkInvocation(log, operation, end, grounds);
    if (overtaken) yield overtaken;
    if (operation.type === 'read' && !hasTransactions) yield* checkReach(log, operation, end);
  }
}

function endImpliedBy(log: ObservedLog, operation: Operation, endAtInvocation?: number): number {
  if (operation.type === 'end-offset') return operation.offset ?? 0;
  if (operation.type === 'append' && isUnplaced(operation)) {
    const landing = log.landing(operation);
    return landing ? landing.offset + operation.values.length : 0;
  }
  if (!isRefusal(operation)) return (committedRecords(operation).at(-1)?.[0] ?? -1) + 1;
  // The log had reached the expected offset, so the refusal says that the next batch is in it too.
  if (endAtInvocation === undefined || endAtInvocation !== operation.expectedOffset) return 0;
  const next = log.byOffset.get(endAtInvocation);
  return endAtInvocation + ((next && log.writers.get(next.value)?.values.length) ?? 1);
}

function* checkReach(log: ObservedLog, read: Operation<'read'>, end: End): Iterable<Anomaly> {
  if (!read.toEnd || read.outcome !== 'ok') return;
  const owed = log.nextOwed((read.records?.at(-1)?.[0] ?? read.from - 1) + 1);
  if (!owed || owed.offset >= end.offset) return;
  const explanation = `${log.name} had reached offset ${end.offset}, and a read to its end then missed ${owed.offset}.`;
  yield anomaly('stale-end-offset', explanation, end.by, read, owed.by);
}

function checkInvocation(
  log: ObservedLog,
  operation: Operation,
  end: End,
  grounds: Operation | undefined,
): Anomaly | undefined {
  const landing = operation.type === 'append' ? log.landing(operation) : undefined;
  const offset = operation.type === 'end-offset' ? operation.offset : landing?.offset;
  if (offset === undefined || offset >= end.offset) return undefined;
  if (end.by && isRefusal(end.by)) {
    const explanation = `An append to ${log.name} was refused while it ended where expected.`;
    return anomaly('false-refusal', explanation, grounds, end.by, operation, landing?.by);
  }
  const reached = `${log.name} had reached offset ${end.offset}`;
  if (!landing) {
    const explanation = `${reached}, and was then said to end at ${offset}.`;
    return anomaly('stale-end-offset', explanation, end.by, operation);
  }
  const explanation = `${reached} before the append at ${offset} began.`;
  return anomaly('append-order', explanation, end.by, operation, landing.by);
}
