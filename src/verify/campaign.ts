import { RARE_PATHS } from './rare-paths.ts';
import { simulate, type Simulation } from './simulate.ts';
import type { WorkloadName } from './workloads/workloads.ts';

/** What a campaign keeps of a seed. It is small, and can be passed between threads. */
export interface SeedSummary extends Omit<Simulation, 'history' | 'events'> {
  readonly eventCounts: ReadonlyMap<string, number>;
}

export interface CampaignOptions {
  /** The default is `log`. */
  readonly workload?: WorkloadName | undefined;
  readonly seeds: number;
  readonly from?: number;
  /** Each takes one seed at a time. By default, one runs them in this thread. */
  readonly runners?: readonly ((seed: number) => Promise<SeedSummary>)[];
  readonly onSeed?: (summary: SeedSummary) => void;
}

export interface Campaign {
  /** Every seed is valid, and every rare path ran. */
  readonly passed: boolean;
  /** In order of seed. */
  readonly summaries: readonly SeedSummary[];
  readonly rarePaths: readonly { event: string; times: number; seeds: number }[];
}

export function summarize({ history: _history, events, ...rest }: Simulation): SeedSummary {
  const eventCounts = new Map<string, number>();
  for (const { event } of events) eventCounts.set(event, (eventCounts.get(event) ?? 0) + 1);
  return { ...rest, eventCounts };
}

export async function runCampaign(options: CampaignOptions): Promise<Campaign> {
  const { workload = 'log', seeds, from = 1, onSeed } = options;
  const { runners = [(seed) => simulate(seed, { workload }).then(summarize)] } = options;
  const summaries: SeedSummary[] = [];
  let next = from;
  await Promise.all(
    runners.map(async (runSeed) => {
      while (next < from + seeds) {
        const summary = await runSeed(next++);
        summaries[summary.seed - from] = summary;
        onSeed?.(summary);
      }
    }),
  );
  const rarePaths = RARE_PATHS[workload].map((event) => {
    const counts = summaries.flatMap(({ eventCounts }) => eventCounts.get(event) ?? []);
    return { event, times: counts.reduce((sum, count) => sum + count, 0), seeds: counts.length };
  });
  const passed =
    summaries.every(({ verdict }) => verdict === 'valid') &&
    rarePaths.every(({ times }) => times > 0);
  return { passed, summaries, rarePaths };
}
