/** Takes the systems through a row in turn. */
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { remark } from '../src/cli/output.ts';
import { run } from '../test/interop/peers/program.ts';
import { stopDrivers } from './clients/drivers.ts';
import { BareNodes } from './floor/bare-nodes.ts';
import type { Interval, Round, Row } from './rows/row.ts';
import { BROKER_COUNT, type Cluster } from './systems/cluster.ts';
import type { SystemName } from './systems/systems.ts';
import { cpuSeconds, residentMiB, untilQuiet } from './systems/usage.ts';
import { describeFigures, type Figures } from './table/metrics.ts';
import type { Column, Results, RowResult } from './table/results.ts';
import { timed } from './waiting.ts';
import { WarmClusters, type ClusterOptions } from './warm-clusters.ts';

export interface RunOptions extends ClusterOptions {
  readonly seconds: number;
  readonly rounds: number;
}

type Outcome = Pick<RowResult, 'rounds' | 'failures'>;

const FLAT_RISE = 1.05;
/** A rate that still rises after this long is noise. */
const MAX_ROW_WARM_UP_SECONDS = 30;
const TURN_LIMIT_SECONDS = 360;
/** Tuned Kafka's followers poll so often that it may never look idle. */
const SETTLING_MS = 600;
const FLOOR_SECONDS = 1;
const SAMPLE_MS = 200;

export class Runner {
  readonly clusters: WarmClusters;
  readonly #scratch: string;
  readonly #options: RunOptions;
  readonly #earlier: Results['rows'];

  constructor(scratch: string, options: RunOptions, earlier: Results['rows']) {
    this.clusters = new WarmClusters(scratch, options);
    this.#scratch = scratch;
    this.#options = options;
    this.#earlier = earlier;
  }

  /** A system that fails loses its cluster and the rest of the row. The others carry on. */
  async runRow(row: Row): Promise<Outcome> {
    const outcome: Outcome = { rounds: {}, failures: {} };
    let order = this.clusters.isAwake(row.systems.at(-1)!, row)
      ? row.systems.toReversed()
      : row.systems;
    for (let number = 1; number <= this.#options.rounds; number++) {
      for (const name of order.filter((each) => !(each in outcome.failures))) {
        const isDone = await this.#attempt(row, name, outcome, () =>
          this.#takeTurn(row, name, number),
        );
        if (!isDone) stopDrivers();
        if (!isDone || row.startsCluster) await this.clusters.discard(name, row, !isDone);
      }
      // A turn inherits the page cache of the one before, so no system always follows the same one.
      order = order.toReversed();
    }
    if (row.floor) await this.#measureFloor(row, outcome);
    return outcome;
  }

  async #attempt(row: Row, column: Column, outcome: Outcome, turn: () => Promise<Figures>) {
    const startMs = performance.now();
    const timer = new AbortController();
    const limit = sleep(TURN_LIMIT_SECONDS * 1000, undefined, timer).then(() => {
      throw new Error(`The turn took over ${TURN_LIMIT_SECONDS} s.`);
    });
    try {
      const figures = await Promise.race([turn(), limit]);
      (outcome.rounds[column] ??= []).push(figures);
      const took = ((performance.now() - startMs) / 1000).toFixed(1);
      remark(`${row.name}, ${column}: ${describeFigures(figures)} [${took} s]`);
      return true;
    } catch (error) {
      outcome.failures[column] = (error as Error).message.split('\n')[0]!;
      remark(`${row.name}, ${column}: FAILED. ${(error as Error).stack}`);
      return false;
    } finally {
      timer.abort();
    }
  }

  async #takeTurn(row: Row, system: SystemName, number: number): Promise<Figures> {
    const { seconds, profile } = this.#options;
    const cluster = await this.clusters.wake(system, row);
    const round: Round = {
      system,
      cluster,
      seconds,
      earlier: this.#earlier,
      measure: (work) => measure(cluster, work),
    };
    if (number === 1) await this.#warmUp(row, round);
    // The last turn must not spill into this one.
    await run({ program: 'sync', args: ['--file-system', this.#scratch] });
    if (!row.startsCluster) await untilQuiet(cluster.brokers, SETTLING_MS);
    if (!profile) return row.run(round);
    const label = join(profile, `${row.name}-${system}-${number}`);
    return row.run({
      ...round,
      measure: (work, part) => measure(cluster, work, part ? `${label}-${part}` : label),
    });
  }

  /** Until a stretch is no faster than the best before it. */
  async #warmUp(row: Row, round: Round): Promise<void> {
    const { warmUp } = this.#options;
    if (warmUp === 0 || !row.warmUp) return;
    const leastSeconds = row.leastWarmUpSeconds ?? 0;
    let seconds = 0;
    let bestRate = 0;
    const wantsMore = (rate: number, stretchSeconds: number) => {
      seconds += stretchSeconds;
      const isRising = rate > bestRate * FLAT_RISE && seconds < MAX_ROW_WARM_UP_SECONDS;
      bestRate = Math.max(bestRate, rate);
      return warmUp === undefined ? isRising || seconds < leastSeconds : seconds < warmUp;
    };
    await row.warmUp(round.cluster, wantsMore, round);
    remark(`${row.name}, ${round.system}: warmed up for ${seconds.toFixed(1)} s`);
  }

  async #measureFloor(row: Row, outcome: Outcome): Promise<void> {
    this.clusters.freezeAll();
    await using nodes = new BareNodes(this.#scratch);
    const round = { nodes, seconds: FLOOR_SECONDS, earlier: this.#earlier };
    const floor = () => row.floor!(round).finally(() => nodes.hangUp());
    for (let number = 1; number <= this.#options.rounds && !outcome.failures.floor; number++) {
      await this.#attempt(row, 'floor', outcome, async () => {
        if (number === 1) await nodes.start().then(floor).then(floor);
        return floor();
      });
    }
  }
}

/** With a `profilePath`, each node that can writes a CPU profile to a file that begins so. */
async function measure(
  { brokers }: Cluster,
  work: () => Promise<unknown>,
  profilePath?: string,
): Promise<Interval> {
  const savers = profilePath
    ? await Promise.all(brokers.map(async (each) => each.profile?.()))
    : [];
  let peakMiB = 0;
  const sample = () => {
    peakMiB = Math.max(peakMiB, residentMiB(brokers.filter(({ pid }) => pid !== undefined)));
  };
  const sampler = setInterval(sample, SAMPLE_MS).unref();
  const cpuBefore = cpuSeconds(brokers);
  const seconds = await timed(work).finally(() => clearInterval(sampler));
  const spent = cpuSeconds(brokers) - cpuBefore;
  sample();
  await Promise.all(
    savers.map(async (save, index) =>
      save?.(`${profilePath}-node${brokers[index]!.id}.cpuprofile`),
    ),
  );
  return { seconds, cpuSeconds: spent, peakMiBPerNode: peakMiB / BROKER_COUNT };
}
