import { failure, type Failure } from './errors.ts';

/** The compacted topics in which coordinators keep their state. Clients may only read them. */
export const OFFSETS_TOPIC = '__consumer_offsets';
export const TRANSACTIONS_TOPIC = '__transaction_state';

export type InternalTopic = typeof OFFSETS_TOPIC | typeof TRANSACTIONS_TOPIC;

export const isInternalTopic = (name: string): name is InternalTopic =>
  name === OFFSETS_TOPIC || name === TRANSACTIONS_TOPIC;

export function checkNotInternal(name: string, verb: string): Failure | undefined {
  if (!isInternalTopic(name)) return undefined;
  return failure('INVALID_TOPIC', `A client cannot ${verb} the internal topic ${name}.`);
}

/** Where a group or a transactional id belongs. As in Kafka, that goes by Java's `hashCode`. */
export function coordinatorPartition(key: string, partitionCount: number): number {
  let hash = 0;
  for (let at = 0; at < key.length; at++) hash = (Math.imul(hash, 31) + key.charCodeAt(at)) | 0;
  return (hash === -(2 ** 31) ? 0 : Math.abs(hash)) % partitionCount;
}
