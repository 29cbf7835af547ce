/**
 * An extended enrolment saves a round of replication for a producer that commits one-call
 * transactions back to back. The decision of one, which has committed, also enrols its partitions in
 * the next. So the coordinator may write that one's records while its own record is on the way.
 *
 * If that record is lost, the decision is the id's last. A successor that finds it there cannot tell
 * whether anything was written, and aborts the next turn in all of those partitions. Its markers
 * end what has arrived, and make the partitions refuse what has not.
 */
import type { TopicPartitions } from '../model/group-operations.ts';
import { holdsAll } from './enrolment.ts';
import type { TransactionRecord } from './records.ts';

/**
 * A coordinator that was frozen may wake with a request to serve, long after it was deposed. By then
 * partitions may have forgotten the successor's markers, which they need keep for only 15 minutes.
 */
const EXTENSION_MS = 5000;

/** A producer that comes straight back to the same partitions is likely to do so again. */
export const deservesExtension = (last: TransactionRecord, topics: readonly TopicPartitions[]) =>
  last.isOneCall && holdsAll(last.topics, topics);

/** `decision` must have its markers. The wall clock counts, since it also runs through a suspend. */
export const isExtendedTo = (
  decision: TransactionRecord,
  topics: readonly TopicPartitions[],
  coordinatorEpoch: number,
  nowMs: number,
): boolean =>
  decision.extendedIn === coordinatorEpoch &&
  Math.abs(nowMs - decision.updatedMs) < EXTENSION_MS &&
  holdsAll(decision.topics, topics);

export const wasExtendedByAnother = ({ extendedIn }: TransactionRecord, coordinatorEpoch: number) =>
  extendedIn !== undefined && extendedIn !== coordinatorEpoch;
