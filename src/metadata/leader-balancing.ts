/** Evens out the preferred leaders by changing only the order of replicas, which copies nothing. */

interface Ordered {
  readonly topic: string;
  to: number[];
}

/** It yields after each partition that it looks at. */
export function* balanceLeaders(
  partitions: readonly Ordered[],
  live: readonly number[],
): Generator<void> {
  // Within each topic first, so that one busy topic is not led by a few brokers.
  const topics = new Map<string, Ordered[]>();
  for (const partition of partitions) {
    const siblings = topics.get(partition.topic) ?? [];
    if (siblings.push(partition) === 1) topics.set(partition.topic, siblings);
  }
  const everywhere = countLeaders(partitions, live);
  for (const group of [...topics.values(), partitions]) {
    const inGroup = group === partitions ? everywhere : countLeaders(group, live);
    const promote = (partition: Ordered, id: number) => {
      const [old] = partition.to as [number];
      for (const counts of new Set([inGroup, everywhere])) {
        counts.set(old, counts.get(old)! - 1).set(id, counts.get(id)! + 1);
      }
      partition.to = [id, ...partition.to.filter((other) => other !== id)];
    };
    // A step for a topic's sake must not undo the whole, or the next plan would take it back.
    const helps = (from: number, to: number) =>
      inGroup.get(from)! - inGroup.get(to)! >= 2 && everywhere.get(from)! > everywhere.get(to)!;
    for (let hasChanged = true; hasChanged;) {
      hasChanged = false;
      for (const partition of group) {
        const [best] = partition.to
          .filter((id) => helps(partition.to[0]!, id))
          .sort((a, b) => inGroup.get(a)! - inGroup.get(b)!);
        if (best !== undefined) promote(partition, best);
        hasChanged ||= best !== undefined;
        yield;
      }
      if (hasChanged || group !== partitions) continue;
      for (const [partition, id] of yield* findChain(partitions, everywhere)) {
        promote(partition, id);
        hasChanged = true;
      }
    }
  }
}

function countLeaders(partitions: readonly Ordered[], live: readonly number[]) {
  const counts = new Map(live.map((id) => [id, 0]));
  for (const { to } of partitions) {
    const count = counts.get(to[0]!);
    if (count !== undefined) counts.set(to[0]!, count + 1);
  }
  return counts;
}

type Chain = (readonly [Ordered, number])[];

/** Steps that pass one leadership, through others, to a broker that leads at least two fewer. */
function* findChain(
  partitions: readonly Ordered[],
  counts: ReadonlyMap<number, number>,
): Generator<void, Chain> {
  const steps = new Map(Array.from(counts.keys(), (id) => [id, new Map<number, Ordered>()]));
  for (const partition of partitions) {
    for (const id of partition.to)
      if (counts.has(id)) steps.get(partition.to[0]!)?.set(id, partition);
    yield;
  }
  for (const [first, count] of counts) {
    const chains = new Map<number, Chain>([[first, []]]);
    for (const [id, chain] of chains) {
      if (counts.get(id)! <= count - 2) return chain;
      for (const [next, partition] of steps.get(id)!) {
        if (!chains.has(next)) chains.set(next, [...chain, [partition, next]]);
      }
    }
  }
  return [];
}
