/** Evens out the preferred leaders by changing only the order of replicas, which copies nothing. */

interface Ordered {
  readonly topic: string;
  to: number[];
}

/** How many partitions each live broker leads. */
type Counts = ReadonlyMap<number, number>;

/** It yields after each partition that it looks at. */
export function* balanceLeaders(
  partitions: readonly Ordered[],
  live: readonly number[],
): Generator<void> {
  const topics = new Map<string, Ordered[]>();
  for (const partition of partitions) {
    const siblings = topics.get(partition.topic) ?? [];
    if (siblings.push(partition) === 1) topics.set(partition.topic, siblings);
  }
  const everywhere = countLeaders(partitions, live);
  const inTopic = new Map(Array.from(topics, ([name, own]) => [name, countLeaders(own, live)]));
  let changes = 0;
  const promote = (partition: Ordered, id: number) => {
    const [old] = partition.to as [number];
    for (const counts of [inTopic.get(partition.topic)!, everywhere]) {
      counts.set(old, counts.get(old)! - 1).set(id, counts.get(id)! + 1);
    }
    partition.to = [id, ...partition.to.filter((other) => other !== id)];
    changes++;
  };
  function* sweep(countsOf: (partition: Ordered) => Counts): Generator<void, boolean> {
    const before = changes;
    for (const partition of partitions) {
      const counts = countsOf(partition);
      const [old] = partition.to as [number];
      // A step for a topic's sake never makes the whole less even, so the steps come to an end.
      const [best] = partition.to
        .filter((id) => counts.get(old)! - counts.get(id)! >= 2)
        .filter((id) => everywhere.get(old)! > everywhere.get(id)!)
        .sort((a, b) => counts.get(a)! - counts.get(b)!);
      if (best !== undefined) promote(partition, best);
      yield;
    }
    return changes > before;
  }

  for (;;) {
    // Within each topic first, so that one busy topic is not led by a few brokers.
    if (yield* sweep(({ topic }) => inTopic.get(topic)!)) continue;
    if (yield* sweep(() => everywhere)) continue;
    const chain = yield* findChain(partitions, everywhere);
    if (chain.length === 0) return;
    for (const [partition, id] of chain) promote(partition, id);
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
function* findChain(partitions: readonly Ordered[], counts: Counts): Generator<void, Chain> {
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
