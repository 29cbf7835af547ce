/** Where a group stands in each of its partitions. */
import type {
  FetchedOffset,
  GroupDescription,
  TopicPartition,
} from '../../../model/group-operations.ts';
import { keyOf } from './holdings.ts';

export interface Standing extends TopicPartition {
  /** Empty if it has no owner. */
  readonly memberId: string;
  readonly committedOffset: number | null;
}

/** One for each partition that has a committed offset or an owner. */
export function standingsOf(
  { members }: GroupDescription,
  offsets: readonly FetchedOffset[],
): Standing[] {
  const standings = new Map<string, Standing>();
  for (const { topicId, partition, offset } of offsets) {
    const standing = { topicId, partition, memberId: '', committedOffset: offset };
    if (offset >= 0) standings.set(keyOf(standing), standing);
  }
  for (const { memberId, assignment } of members) {
    for (const { topicId, partitions } of assignment) {
      for (const partition of partitions) {
        const key = keyOf({ topicId, partition });
        const committedOffset = standings.get(key)?.committedOffset ?? null;
        standings.set(key, { topicId, partition, memberId, committedOffset });
      }
    }
  }
  return [...standings.values()];
}

/** The offsets that are left to read. */
export const lagOf = (
  { committedOffset }: Standing,
  startOffset: number,
  endOffset: number,
): number => Math.max(0, endOffset - Math.max(committedOffset ?? 0, startOffset));
