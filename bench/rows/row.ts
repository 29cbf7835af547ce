import type { Cluster } from '../systems/cluster.ts';
import type { SystemName } from '../systems/systems.ts';
import { timed } from '../waiting.ts';

/** Every figure that a row may give, and whether more of it is better. */
export const isMoreBetter = {
  'records/s': true,
  'commits/s': true,
  'MB/s': true,
  'produce MB/s': true,
  'consume MB/s': true,
  'median ms': false,
  'p99 ms': false,
  ms: false,
  seconds: false,
  'broker CPU µs/record': false,
  'broker CPU µs/commit': false,
  'client CPU µs/record': false,
  'MiB/node': false,
  'idle MiB/node': false,
  'idle CPU %/node': false,
};

export type Metric = keyof typeof isMoreBetter;
export type Figures = Partial<Record<Metric, number>>;

/** What the brokers did during one measured interval. */
export interface Interval {
  readonly seconds: number;
  readonly cpuSeconds: number;
  readonly peakMiBPerNode: number;
}

/** One row's turn on one system. */
export interface Round {
  readonly cluster: Cluster;
  /** How long a load should last. */
  readonly seconds: number;
  /** Also profiles, if that was asked for. `part` tells a round's profiles apart. */
  measure(work: () => Promise<unknown>, part?: string): Promise<Interval>;
}

export interface Row {
  readonly name: string;
  readonly description: string;
  readonly systems: readonly SystemName[];
  /** The ratios are against the best of these. Unless given, default and tuned Kafka. */
  readonly rivals?: readonly SystemName[];
  readonly needsJava?: boolean;
  /** Its clusters use mutual TLS, for clients and between brokers. */
  readonly needsTls?: boolean;
  /** Each round gets a new cluster, which it starts itself. */
  readonly startsCluster?: boolean;
  /** Runs a load, asking after each stretch whether its rate calls for another. */
  warmUp?(cluster: Cluster, wantsMore: (rate: number, seconds: number) => boolean): Promise<void>;
  run(round: Round): Promise<Figures>;
}

export const brokerCosts = (interval: Interval, recordCount: number): Figures => ({
  'broker CPU µs/record': (interval.cpuSeconds * 1e6) / recordCount,
  'MiB/node': interval.peakMiBPerNode,
});

const REHEARSAL_SECONDS = 2;

/** A row that warms up by running rounds that do not count, until `metric` stops improving. */
export function rehearsed(row: Row, metric: Metric): Row {
  const measure = async (work: () => Promise<unknown>) => ({
    seconds: await timed(work),
    cpuSeconds: 0,
    peakMiBPerNode: 0,
  });
  return {
    ...row,
    async warmUp(cluster, wantsMore) {
      for (let more = true; more;) {
        let figure = 0;
        const seconds = await timed(async () => {
          figure = (await row.run({ cluster, seconds: REHEARSAL_SECONDS, measure }))[metric]!;
        });
        more = wantsMore(isMoreBetter[metric] ? figure : 1 / figure, Math.ceil(seconds));
      }
    },
  };
}
