/** Finds a short schedule of faults under which a failing seed still shows its anomaly. */
import { simulate, type Simulation, type SimulationOptions } from './simulate.ts';

export interface Shrunk {
  /** With these added to its options, the seed gives `simulation`. */
  readonly strikes: readonly number[];
  readonly jitter: number | undefined;
  readonly simulation: Simulation;
  readonly runs: number;
}

/**
 * Leaves out ever smaller runs of strikes, the latest first. That moves all that follows, so a
 * strike may seem needed only because its absence spoils the timing. Each further pass therefore
 * tries again with another jitter.
 */
export async function shrink(
  failing: Simulation,
  options: SimulationOptions,
  { maxRuns = 60, signal }: { maxRuns?: number; signal?: AbortSignal | undefined } = {},
): Promise<Shrunk> {
  const kinds = new Set<string>(
    failing.anomalies.map(({ kind }) => kind).filter((kind) => kind !== 'undecided'),
  );
  const strikes = failing.strikes.map(({ number }) => number);
  let best = { strikes, jitter: options.jitter, simulation: failing };
  let runs = 0;
  const goesOn = () => runs < maxRuns && !signal?.aborted;
  const tries = async (kept: number[], jitter: number | undefined) => {
    runs++;
    const simulation = await simulate(failing.seed, { ...options, strikes: kept, jitter });
    const isAlike = simulation.anomalies.some(({ kind }) => kinds.has(kind));
    if (isAlike) best = { strikes: kept, jitter, simulation };
    return isAlike;
  };

  // A run that a node's failure cut short may go otherwise when it is given its list of strikes.
  const isFaithful =
    goesOn() && ((await tries([], best.jitter)) || (await tries(strikes, best.jitter)));
  for (let pass = 0; isFaithful && goesOn() && best.strikes.length > 1; pass++) {
    for (let size = best.strikes.length >> 1; size > 0; size >>= 1) {
      for (let end = best.strikes.length; end > 0 && goesOn(); end -= size) {
        const kept = best.strikes.filter((_, index) => index < end - size || index >= end);
        if (kept.length > 0) await tries(kept, pass === 0 ? best.jitter : runs);
      }
    }
  }
  return { ...best, runs };
}
