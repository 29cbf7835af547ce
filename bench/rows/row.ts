import type { SettingTexts } from '../../src/model/settings.ts';
import type { BareNodes } from '../floor/bare-nodes.ts';
import type { Cluster } from '../systems/cluster.ts';
import type { SystemName } from '../systems/systems.ts';
import { isMoreBetter, type Figures, type Metric } from '../table/metrics.ts';
import type { Results } from '../table/results.ts';
import { timed } from '../waiting.ts';

export type { Figures };

/** What the brokers did during one measured interval. */
export interface Interval {
  readonly seconds: number;
  readonly cpuSeconds: number;
  readonly peakMiBPerNode: number;
}

/** One row's turn on one system. */
export interface Round {
  readonly system: SystemName;
  /** The rows that have finished. */
  readonly earlier: Results['rows'];
  readonly cluster: Cluster;
  /** How long a load should last. */
  readonly seconds: number;
  /** Also profiles, if that was asked for. `part` tells a round's profiles apart. */
  readonly measure: (work: () => Promise<unknown>, part?: string) => Promise<Interval>;
}

/** Asked after each stretch of a warm-up: whether its rate calls for another. */
export type WantsMore = (rate: number, seconds: number) => boolean;

export interface Row {
  readonly name: string;
  readonly description: string;
  readonly systems: readonly SystemName[];
  /** The ratios are against the best of these. Unless given, default and tuned Kafka. */
  readonly rivals?: readonly SystemName[];
  readonly needsJava?: boolean;
  /** It needs clusters that are not the usual ones. Rows with the same setup share them. */
  readonly setup?: { readonly tls?: true; readonly keelson?: SettingTexts };
  /** Each round gets a new cluster, which it starts itself. */
  readonly startsCluster?: boolean;
  /** It freezes or kills a broker, so its clusters then serve only rows that do the same. */
  readonly harmsBroker?: boolean;
  /** For every system, where the compilers are known to be at work after the rate first pauses. */
  readonly leastWarmUpSeconds?: number;
  warmUp?(cluster: Cluster, wantsMore: WantsMore, round: Round): Promise<void>;
  run(round: Round): Promise<Figures>;
  /** The same traffic through nodes that only pass it on and sync it. */
  readonly floor?: (
    round: Pick<Round, 'seconds' | 'earlier'> & { nodes: BareNodes },
  ) => Promise<Figures>;
}

/** For a row that drives both with one Kafka client. */
export const sameClient = ['keelson-kafka', 'kafka-tuned'] as const;

export const brokerCosts = (interval: Interval, recordCount: number): Figures => ({
  'broker CPU µs/record': (interval.cpuSeconds * 1e6) / recordCount,
  'MiB/node': interval.peakMiBPerNode,
});

/** What a client did. The interval also holds its lead-in, which only `totalCount` includes. */
export interface Work {
  readonly count: number;
  readonly seconds: number;
  readonly totalCount: number;
  readonly interval: Interval;
}

export const commitFigures = ({ count, seconds, totalCount, interval }: Work): Figures => ({
  'commits/s': count / seconds,
  'broker CPU µs/commit': (interval.cpuSeconds * 1e6) / totalCount,
});

const REHEARSAL_SECONDS = 1;

/** A row that warms up by running rounds that do not count, until `metric` stops improving. */
export const rehearsed = (row: Row, metric: Metric): Row => ({
  ...row,
  async warmUp(_, wantsMore, round) {
    for (let more = true; more;) {
      let figure = 0;
      const seconds = await timed(async () => {
        figure = (await row.run({ ...round, seconds: REHEARSAL_SECONDS }))[metric]!;
      });
      more = wantsMore(isMoreBetter(metric) ? figure : 1 / figure, seconds);
    }
  },
});
