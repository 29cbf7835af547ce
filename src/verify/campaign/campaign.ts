import type { Verdict } from '../report/run-result.ts';
import { simulate, type Simulation, type SimulationOptions } from '../simulate.ts';

/** What a campaign keeps of a seed: one line of JSON. */
export interface SeedSummary extends Pick<
  Simulation,
  'seed' | 'workload' | 'verdict' | 'doubt' | 'acknowledged' | 'faults' | 'simulatedMs'
> {
  readonly operations: number;
  readonly anomalies: readonly string[];
  readonly rarePaths: Readonly<Record<string, number>>;
}

export interface RarePathTotal {
  readonly event: string;
  times: number;
  seeds: number;
}

export interface Campaign {
  readonly verdict: Verdict;
  readonly doubt: string | undefined;
  readonly seeds: number;
  readonly seedsByWorkload: Readonly<Record<string, number>>;
  readonly operations: number;
  readonly acknowledged: number;
  readonly faults: number;
  readonly simulatedMs: number;
  /** The seeds that are not valid: those with an anomaly first, and then in order. */
  readonly failures: readonly SeedSummary[];
  readonly rarePaths: readonly RarePathTotal[];
}

/** The rarest paths run in about one seed of fifty, so in this many none is missed by chance. */
export const SEEDS_FOR_EVERY_PATH = 500;

export function summarize(simulation: Simulation): SeedSummary {
  const { seed, workload, verdict, doubt, acknowledged, faults, simulatedMs } = simulation;
  return {
    seed,
    workload,
    verdict,
    doubt,
    operations: simulation.history.length,
    acknowledged,
    faults,
    simulatedMs: Math.round(simulatedMs),
    anomalies: [...new Set(simulation.anomalies.map(({ kind }) => kind))],
    rarePaths: Object.fromEntries(simulation.rarePaths.map(({ event, times }) => [event, times])),
  };
}

/** Faults or settings of the caller's choice may put some paths out of reach, so none is then owed. */
export function totalsOf(
  summaries: readonly SeedSummary[],
  { faults, settings }: Pick<SimulationOptions, 'faults' | 'settings'> = {},
): Campaign {
  const sum = (count: 'operations' | 'acknowledged' | 'faults' | 'simulatedMs') =>
    summaries.reduce((total, summary) => total + summary[count], 0);
  const seedsByWorkload: Record<string, number> = {};
  const paths = new Map<string, RarePathTotal>();
  const owed = new Set<string>();
  for (const { workload, rarePaths } of summaries) {
    const seeds = (seedsByWorkload[workload] = (seedsByWorkload[workload] ?? 0) + 1);
    for (const [event, times] of Object.entries(rarePaths)) {
      const total = paths.get(event) ?? { event, times: 0, seeds: 0 };
      total.times += times;
      total.seeds += Math.sign(times);
      paths.set(event, total);
      if (seeds >= SEEDS_FOR_EVERY_PATH && !faults && !settings) owed.add(event);
    }
  }
  const failures = summaries
    .filter(({ verdict }) => verdict !== 'valid')
    .sort((left, right) => right.verdict.localeCompare(left.verdict) || left.seed - right.seed);
  const missed = [...owed].filter((event) => paths.get(event)?.times === 0);
  const doubt =
    summaries.length === 0
      ? 'No seed has run.'
      : missed.length > 0
        ? `These paths never ran: ${missed.join(', ')}.`
        : undefined;
  return {
    verdict: failures[0]?.verdict ?? (doubt ? 'inconclusive' : 'valid'),
    doubt,
    seeds: summaries.length,
    seedsByWorkload,
    operations: sum('operations'),
    acknowledged: sum('acknowledged'),
    faults: sum('faults'),
    simulatedMs: sum('simulatedMs'),
    failures,
    rarePaths: [...paths.values()],
  };
}

export interface CampaignOptions extends SimulationOptions {
  readonly seeds: number;
  readonly from?: number | undefined;
  readonly onSeed?: ((simulation: Simulation) => unknown) | undefined;
}

/** Runs one seed after another in this thread, so its options may hold the caller's own code. */
export async function runCampaign(options: CampaignOptions): Promise<Campaign> {
  const { seeds, from = 1, onSeed } = options;
  const summaries: SeedSummary[] = [];
  for (let seed = from; seed < from + seeds; seed++) {
    const simulation = await simulate(seed, options);
    summaries.push(summarize(simulation));
    await onSeed?.(simulation);
  }
  return totalsOf(summaries, options);
}
