/** Takes the systems through a row in turn, and keeps their clusters warm in between. */
import { join } from 'node:path';
import { remark } from '../src/cli/output.ts';
import { run } from '../test/interop/peers/program.ts';
import { describeFigures, type RowResult } from './report.ts';
import type { Figures, Interval, Row } from './rows/row.ts';
import { BROKER_COUNT, type Cluster } from './systems/cluster.ts';
import { freeze, thaw } from './systems/freezing.ts';
import type { KeelsonOptions } from './systems/keelson.ts';
import {
  destroyCluster,
  prepareCluster,
  startBrokers,
  systems,
  type SystemName,
} from './systems/systems.ts';
import { cpuSeconds, residentMiB, untilQuiet } from './systems/usage.ts';
import { timed } from './waiting.ts';

export interface RunOptions extends KeelsonOptions {
  readonly seconds: number;
  readonly rounds: number;
  /** For each row. Unless given, it lasts until the rate is flat. */
  readonly warmUp?: number;
}

const FLAT_RISE = 1.05;
/** Each shape runs code of its own, and one slow stretch can look like a flat rate. */
const MIN_ROW_WARM_UP_SECONDS = 20;
const SAMPLE_MS = 200;

export class Runner {
  readonly #scratch: string;
  readonly #options: RunOptions;
  readonly #clusters = new Map<SystemName, Cluster>();
  readonly #warmedSeconds = new WeakMap<Cluster, number>();

  constructor(scratch: string, options: RunOptions) {
    this.#scratch = scratch;
    this.#options = options;
  }

  /** A system that fails loses its cluster and the rest of the row. The others carry on. */
  async runRow(row: Row): Promise<RowResult> {
    const result: RowResult = { row, rounds: {}, failures: {} };
    const attempt = async (name: SystemName, step: (cluster: Cluster) => Promise<void>) => {
      if (result.failures[name]) return;
      try {
        await step(await this.#giveTurnTo(name, row));
        if (row.startsCluster) await this.#destroy(name);
      } catch (error) {
        result.failures[name] = (error as Error).message;
        remark(`${row.name}, ${name}: FAILED. ${(error as Error).stack}`);
        for (const broker of this.#clusters.get(name)?.brokers ?? []) {
          if (broker.warnings) remark(broker.warnings());
        }
        await this.#destroy(name);
      }
    };

    if (row.startsCluster) await this.keepOnly([]);
    for (const name of row.warmUp ? row.systems : []) {
      await attempt(name, (cluster) => this.#warmUp(row, name, cluster));
    }
    for (let number = 1; number <= this.#options.rounds; number++) {
      // A turn inherits the page cache of the one before, so no system always follows the same one.
      for (const name of number % 2 === 1 ? row.systems : row.systems.toReversed()) {
        await attempt(name, async (cluster) => {
          const figures = await this.#runRound(row, cluster, `${row.name}-${name}-${number}`);
          (result.rounds[name] ??= []).push(figures);
          remark(`${row.name}, ${name}, round ${number}: ${describeFigures(figures)}`);
        });
      }
    }
    return result;
  }

  async keepOnly(names: readonly SystemName[]): Promise<void> {
    for (const name of this.#clusters.keys()) if (!names.includes(name)) await this.#destroy(name);
  }

  async #giveTurnTo(name: SystemName, row: Row): Promise<Cluster> {
    for (const [other, cluster] of this.#clusters) if (other !== name) freeze(cluster);
    const hasTls = this.#clusters.get(name)?.brokers[0]?.tls !== undefined;
    if (hasTls !== (row.needsTls ?? false)) await this.#destroy(name);
    if (!this.#clusters.has(name)) {
      const cluster = await prepareCluster(name, this.#scratch, this.#options, row.needsTls);
      this.#clusters.set(name, cluster);
      if (!row.startsCluster) await startBrokers(cluster);
    }
    const cluster = this.#clusters.get(name)!;
    await thaw(cluster);
    return cluster;
  }

  async #destroy(name: SystemName): Promise<void> {
    const cluster = this.#clusters.get(name);
    this.#clusters.delete(name);
    if (cluster) await destroyCluster(cluster);
  }

  async #warmUp(row: Row, name: SystemName, cluster: Cluster): Promise<void> {
    const { warmUp } = this.#options;
    const earlierSeconds = this.#warmedSeconds.get(cluster) ?? 0;
    const lackingSeconds = (warmUp ?? systems[name].warmUpSeconds) - earlierSeconds;
    // The Java client's rows repeat the pre-encoded shapes, and have a warm-up of their own.
    if (warmUp === 0 || (row.needsJava && lackingSeconds <= 0)) return;
    let seconds = 0;
    let bestRate = 0;
    await row.warmUp?.(cluster, (rate, stretchSeconds) => {
      seconds += stretchSeconds;
      const isRising = rate > bestRate * FLAT_RISE;
      bestRate = Math.max(bestRate, rate);
      if (warmUp !== undefined) return seconds < warmUp;
      return isRising || seconds < Math.max(lackingSeconds, MIN_ROW_WARM_UP_SECONDS);
    });
    this.#warmedSeconds.set(cluster, earlierSeconds + seconds);
    remark(`${row.name}, ${name}: warmed up for ${seconds} s`);
  }

  async #runRound(row: Row, cluster: Cluster, label: string): Promise<Figures> {
    // The last turn must not spill into this one.
    await run({ program: 'sync', args: ['--file-system', this.#scratch] });
    if (!row.startsCluster) await untilQuiet(cluster.brokers);
    return row.run({
      cluster,
      seconds: this.#options.seconds,
      measure: (work, part) => this.#measure(cluster, work, part ? `${label}-${part}` : label),
    });
  }

  async #measure(
    { brokers }: Cluster,
    work: () => Promise<unknown>,
    label: string,
  ): Promise<Interval> {
    const { profile } = this.#options;
    const savers = profile ? await Promise.all(brokers.map(async (each) => each.profile?.())) : [];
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
        save?.(join(profile!, `${label}-node${brokers[index]!.id}.cpuprofile`)),
      ),
    );
    return { seconds, cpuSeconds: spent, peakMiBPerNode: peakMiB / BROKER_COUNT };
  }
}
