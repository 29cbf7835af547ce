/** Where a member begins in the partitions that it is given. Both reject with a `KeelsonError`. */
import { unwrap } from '../../../model/errors.ts';
import type { MemberClaim, TopicPartition } from '../../../model/group-operations.ts';
import type { Operations } from '../../../model/operations.ts';
import { END, isolationOf, resolveOffset } from '../offsets.ts';
import { NO_OFFSET, type Place } from './cursor.ts';
import { keyOf } from './holdings.ts';
import { beginsAtEnd, type Subscription } from './subscription.ts';

/** By `keyOf`. It leaves out those whose offset is in doubt, as while a transaction holds it. */
export async function findBeginnings(
  operations: Operations,
  subscription: Subscription,
  member: MemberClaim,
  partitions: readonly TopicPartition[],
  leftMs: () => number,
): Promise<Map<string, Pick<Place, 'offset' | 'floor'>>> {
  if (partitions.length === 0) return new Map();
  const about = () => ({ groupId: subscription.group, forward: true, timeoutMs: leftMs() });
  const fetched = await operations.groups.fetchOffsets({ ...about(), partitions, stable: true });
  const stable = unwrap(fetched).filter(({ isUnstable }) => !isUnstable);
  const beginnings = new Map(
    stable
      .filter(({ offset }) => offset >= 0)
      .map((each) => [keyOf(each), { offset: each.offset, floor: each.offset }]),
  );
  const firsts = await firstOffsets(
    operations,
    subscription,
    stable.filter(({ offset }) => offset < 0),
    leftMs,
  );
  if (firsts.length === 0 || !beginsAtEnd(subscription)) {
    for (const each of firsts)
      beginnings.set(keyOf(each), { offset: each.offset, floor: NO_OFFSET });
    return beginnings;
  }
  // The end moves. Unless it is committed now, the next owner would begin later, and skip records.
  const follows = { atLeast: NO_OFFSET, atMost: NO_OFFSET };
  const offsets = firsts.map((each) => ({ ...each, follows }));
  const pin = { ...about(), member, offsets, onlyForward: true };
  const refusals = unwrap(await operations.groups.commitOffsets(pin));
  firsts.forEach((each, at) => {
    if (!refusals.has(at)) beginnings.set(keyOf(each), { offset: each.offset, floor: each.offset });
  });
  return beginnings;
}

/** A start comes from this node's view. If that is behind, the reader moves up to the true one. */
export function firstOffsets(
  operations: Operations,
  subscription: Subscription,
  partitions: readonly TopicPartition[],
  leftMs: () => number,
): Promise<(TopicPartition & { offset: number })[]> {
  const isolation = isolationOf(subscription);
  return Promise.all(
    partitions.map(async ({ topicId, partition }) => {
      const state = operations.cluster.topicsById.get(topicId)?.partitions[partition];
      const where = { topicId, partition, isolation, timeoutMs: leftMs() };
      const offset =
        state && beginsAtEnd(subscription)
          ? await resolveOffset(operations, where, END)
          : (state?.startOffset ?? 0);
      return { topicId, partition, offset };
    }),
  );
}
