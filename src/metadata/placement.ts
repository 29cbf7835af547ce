import type { BrokerState } from '../model/cluster.ts';

type Candidate = Pick<BrokerState, 'id' | 'rack' | 'fenced'>;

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
  const ring = alternateRacks(brokers);
  const live = ring.filter(({ fenced }) => !fenced);
  const first = Math.floor(random.fraction() * live.length);
  const firstShift = Math.floor(random.fraction() * ring.length);
  const leaders = Array.from(
    { length: partitionCount },
    (_, n) => live[(first + n) % live.length]!,
  );
  const load = new Map(ring.map((broker) => [broker, 0]));
  const take = (broker: Candidate) => load.set(broker, load.get(broker)! + 1);
  leaders.forEach(take);

  return leaders.map((leader, partition) => {
    const at = ring.indexOf(leader);
    const others = [...ring.slice(at + 1), ...ring.slice(0, at)];
    const shift = (firstShift + Math.floor(partition / live.length)) % (others.length || 1);
    const candidates = [...others.slice(shift), ...others.slice(0, shift)];
    const chosen = [leader];
    const inRack = ({ rack }: Candidate) =>
      chosen.filter((one) => rack && one.rack === rack).length;
    const compare = (a: Candidate, b: Candidate) =>
      Number(a.fenced) - Number(b.fenced) || inRack(a) - inRack(b) || load.get(a)! - load.get(b)!;
    while (chosen.length < replicaCount) {
      const best = candidates.reduce((a, b) => (compare(b, a) < 0 ? b : a));
      candidates.splice(candidates.indexOf(best), 1);
      chosen.push(best);
      take(best);
    }
    return chosen.map(({ id }) => id);
  });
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
