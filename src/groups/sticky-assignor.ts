/** Evens out how many partitions the members have, and within that moves as few as it can. */
import type { Assignor, SubscribedTopic } from './assignors.ts';

const NOBODY = -1;
/** One pass is exact if all members read the same topics. Otherwise each pass only improves. */
const MAX_PASSES = 16;

/** Topics with the same subscribers, whose partitions are therefore interchangeable. */
interface Pool {
  readonly subscribers: readonly number[];
  /** For each topic, the member that has each partition. */
  readonly owners: number[][];
}

export const assignSticky: Assignor = (topics, previous) => {
  const owners = new Map(
    topics.map(({ id, partitionCount }) => [id, Array<number>(partitionCount).fill(NOBODY)]),
  );
  previous.forEach((lists, member) => {
    for (const { topicId, partitions } of lists) {
      const ofTopic = owners.get(topicId) ?? [];
      for (const partition of partitions)
        if (partition < ofTopic.length) ofTopic[partition] = member;
    }
  });

  const pools = poolsOf(topics, owners);
  const loads = previous.map(() => 0);
  for (const pool of pools) {
    const subscribers = new Set(pool.subscribers);
    for (const ofTopic of pool.owners) {
      ofTopic.forEach((member, partition) => {
        if (subscribers.has(member)) loads[member]!++;
        else ofTopic[partition] = NOBODY;
      });
    }
  }
  const surplus = previous.map(() => 0);
  for (let pass = 0, moved = 1; moved > 0 && pass < MAX_PASSES; pass++) {
    moved = pools.reduce((sum, pool) => sum + level(pool, loads, surplus), 0);
  }
  return [...owners.values()];
};

/** Those with the least choice come first. */
function poolsOf(
  topics: readonly SubscribedTopic[],
  owners: ReadonlyMap<string, number[]>,
): Pool[] {
  const pools = new Map<readonly number[], Pool>();
  for (const { id, subscribers } of topics) {
    if (!pools.has(subscribers)) pools.set(subscribers, { subscribers, owners: [] });
    pools.get(subscribers)!.owners.push(owners.get(id)!);
  }
  return [...pools.values()].sort((a, b) => a.subscribers.length - b.subscribers.length);
}

/**
 * Shares a pool out as evenly as its members' other loads allow. Gives how many partitions moved.
 * `surplus` is all zeros before and after. The pools share it, so that each costs only its own size.
 */
function level({ subscribers, owners }: Pool, loads: number[], surplus: number[]): number {
  // By member: first what it holds of the pool, and then how much of that is beyond its quota.
  let total = 0;
  for (const ofTopic of owners) {
    total += ofTopic.length;
    for (const member of ofTopic) if (member !== NOBODY) surplus[member]!++;
  }
  const held = subscribers.map((member) => surplus[member]!);
  const others = subscribers.map((member) => loads[member]! - surplus[member]!);
  quotasOf(held, others, total).forEach((quota, at) => (surplus[subscribers[at]!]! -= quota));
  const takers = subscribers.filter((member) => surplus[member]! < 0);

  // Dealing in turn spreads each topic over the takers.
  let moved = 0;
  for (const ofTopic of owners) {
    ofTopic.forEach((giver, partition) => {
      if (giver !== NOBODY) {
        if (surplus[giver]! <= 0) return;
        surplus[giver]!--;
        loads[giver]!--;
      }
      const taker = takers[moved++]!;
      ofTopic[partition] = taker;
      loads[taker]!++;
      if (++surplus[taker]! < 0) takers.push(taker);
    });
  }
  return moved;
}

/** Pours `total` partitions over the members' other loads, like water. */
function quotasOf(held: readonly number[], others: readonly number[], total: number): number[] {
  const needed = (height: number) =>
    others.reduce((sum, other) => sum + Math.max(0, height - other), 0);
  let height = others.reduce((least, other) => Math.min(least, other));
  for (let step = 2 ** Math.floor(Math.log2(total)); step >= 1; step /= 2) {
    if (needed(height + step) <= total) height += step;
  }

  const quotas = others.map((other) => Math.max(0, height - other));
  let left = total - needed(height);
  // The remainder goes first to those who have it already.
  for (const isKeeping of [true, false]) {
    for (let at = 0; at < quotas.length && left > 0; at++) {
      const isAtLevel = others[at]! + quotas[at]! === height;
      if (!isAtLevel || (isKeeping && held[at]! <= quotas[at]!)) continue;
      quotas[at]!++;
      left--;
    }
  }
  return quotas;
}
