import type { BrokerState } from '../model/cluster.ts';

type Candidate = Pick<BrokerState, 'id' | 'rack' | 'fenced'>;
type Loaded = Candidate & { readonly load: number };

/**
 * Chooses the replicas of new partitions. Leaders go round the live brokers from a random first
 * one. Each further replica goes to the rack with the fewest of that partition, and there to the
 * broker with the fewest overall; a random shift, which moves on with every lap, breaks ties, so
 * that a dead broker's partitions fall to many others. Fenced brokers are the last resort.
 *
 * Needs a live broker, and at least `replicaCount` in all.
 */
export function placeReplicas(
  brokers: readonly Candidate[],
  partitionCount: number,
  replicaCount: number,
  random: { fraction(): number },
): number[][] {
  const ring = alternateRacks(brokers).map(({ id, rack, fenced }, at) => ({
    id,
    rack,
    fenced,
    at,
    load: 0,
  }));
  const live = ring.filter(({ fenced }) => !fenced);
  const first = Math.floor(random.fraction() * live.length);
  const firstShift = Math.floor(random.fraction() * ring.length);
  const leaders = Array.from(
    { length: partitionCount },
    (_, n) => live[(first + n) % live.length]!,
  );
  for (const leader of leaders) leader.load++;

  const otherCount = ring.length - 1;
  return leaders.map((leader, partition) => {
    const shift = firstShift + Math.floor(partition / live.length);
    const chosen = [leader];
    while (chosen.length < replicaCount) {
      let best: typeof leader | undefined;
      for (let step = 0; step < otherCount; step++) {
        const next = ring[(leader.at + 1 + ((shift + step) % otherCount)) % ring.length]!;
        if ((!best || compare(next, best, chosen) < 0) && !chosen.includes(next)) best = next;
      }
      chosen.push(best!);
      best!.load++;
    }
    return chosen.map(({ id }) => id);
  });
}

function compare(a: Loaded, b: Loaded, chosen: readonly Candidate[]): number {
  return (
    Number(a.fenced) - Number(b.fenced) ||
    countInRack(a.rack, chosen) - countInRack(b.rack, chosen) ||
    a.load - b.load
  );
}

function countInRack(rack: string, chosen: readonly Candidate[]): number {
  let count = 0;
  if (rack) for (const one of chosen) if (one.rack === rack) count++;
  return count;
}

/** The first broker of each rack, then the second of each, and so on. */
function alternateRacks(brokers: readonly Candidate[]): Candidate[] {
  const seen = new Map<string, number>();
  return brokers
    .toSorted((a, b) => a.id - b.id)
    .map((broker) => {
      const rank = seen.get(broker.rack) ?? 0;
      seen.set(broker.rack, rank + 1);
      return { broker, rank };
    })
    .sort((a, b) => a.rank - b.rank)
    .map(({ broker }) => broker);
}
