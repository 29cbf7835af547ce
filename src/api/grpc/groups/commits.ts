/** From a cursor, or a list of offsets, to a commit: by itself, or inside a transaction. */
import type { keelson } from '#generated/api';
import { KeelsonError, unwrap, type Result } from '../../../model/errors.ts';
import type {
  CommitOffsets,
  NewOffset,
  Refusals,
  TopicPartition,
} from '../../../model/group-operations.ts';
import type { Operations } from '../../../model/operations.ts';
import { checkWholeNumber, enforce } from '../requests.ts';
import { NO_OFFSET, parseCursor, SOUGHT, type Place } from './cursor.ts';
import { checkGroup } from './subscription.ts';

export type Consumed = Pick<CommitOffsets, 'groupId' | 'member' | 'offsets' | 'onlyForward'>;

interface Request {
  readonly cursor: string;
  readonly offsets: readonly keelson.v1.PartitionOffset.$Properties[];
  readonly group: string;
}

/** Everything up to the cursor. */
export const allOffsets = (places: readonly Place[]): NewOffset[] =>
  places
    .filter(({ offset }) => offset !== NO_OFFSET)
    .map(({ topicId, partition, offset }) => ({ topicId, partition, offset }));

/**
 * Where the group must stand before a response's records: if it is behind, records would be skipped,
 * and if it is ahead, these were handled already.
 */
function standingBefore(place: Place | undefined): NewOffset['follows'] {
  if (!place || place.offset === NO_OFFSET) return undefined;
  const { floor, offset } = place.before ?? place;
  return floor === SOUGHT ? undefined : { atLeast: floor, atMost: offset };
}

/** What the cursor's own response gave. */
export const lastOffsets = (places: readonly Place[]): NewOffset[] =>
  offsetsSince(undefined)(places.filter(({ before }) => before));

/** What the responses gave, from the one whose cursor held `first` to the one that holds `places`. */
export const offsetsSince = (first: readonly Place[] | undefined) => (places: readonly Place[]) => {
  const keyOf = ({ topicId, partition }: TopicPartition) => `${topicId}/${partition}`;
  const starts = new Map((first ?? places).map((place) => [keyOf(place), place]));
  return allOffsets(places).map((each) => ({
    ...each,
    follows: standingBefore(starts.get(keyOf(each))),
  }));
};

/** Undefined if the request names nothing to commit. Rejects with a `KeelsonError`. */
export async function consumedOf(
  operations: Operations,
  request: Request,
  offsetsOf: (places: readonly Place[]) => NewOffset[],
  leftMs: () => number,
): Promise<Consumed | undefined> {
  if (!request.cursor && !request.group && request.offsets.length === 0) return undefined;
  const cursor = request.cursor ? parseCursor(request.cursor) : undefined;
  if (cursor && request.group) enforce(checkGroup(cursor, request.group));
  const groupId = cursor?.groupId ?? request.group;
  if (!groupId)
    throw new KeelsonError('INVALID_GROUP_ID', 'Offsets need a group, or a member’s cursor.');
  if (request.offsets.length === 0) {
    if (!cursor) throw new KeelsonError('INVALID_REQUEST', 'Name a cursor or some offsets.');
    const { member, places, hasSought } = cursor;
    return { groupId, member, offsets: offsetsOf(places), onlyForward: !hasSought };
  }
  const offsets: NewOffset[] = [];
  for (const each of request.offsets as readonly keelson.v1.PartitionOffset[]) {
    const { partition, offset, metadata } = each;
    enforce(checkWholeNumber('offset', offset));
    const topic = unwrap(await operations.findTopic(each.topic, partition, leftMs()));
    offsets.push({ topicId: topic.id, partition, offset, metadata });
  }
  return { groupId, member: cursor?.member, offsets };
}

/**
 * Throws the first refusal. A member does not miss the offsets of a deleted topic. If others were
 * stored beside a refused one, the call has had an effect.
 */
export function enforceAll(
  result: Result<Refusals>,
  { member, offsets }: Pick<Consumed, 'member' | 'offsets'>,
): void {
  const refusals = unwrap(result);
  const refusal = [...refusals.values()].find(({ code }) => !member || code !== 'UNKNOWN_TOPIC');
  enforce(refusal && refusals.size < offsets.length ? { ...refusal, outcome: 'unknown' } : refusal);
}

export async function commit(operations: Operations, consumed: Consumed, timeoutMs: number) {
  const result = await operations.groups.commitOffsets({ ...consumed, timeoutMs, forward: true });
  enforceAll(result, consumed);
}
