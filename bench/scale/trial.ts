/** One dimension at one size, on a new cluster of three nodes, and what each of its steps cost. */
import { remark } from '../../src/cli/output.ts';
import type { Broker, Cluster } from '../systems/cluster.ts';
import type { Holdings } from '../systems/holdings.ts';
import { destroyCluster, prepareCluster, startBrokers } from '../systems/systems.ts';
import { cpuSeconds, endedCpuSeconds, untilQuiet } from '../systems/usage.ts';
import { timed } from '../waiting.ts';

export interface Dimension {
  /** The smaller of its two sizes. */
  readonly size: number;
  /** A limit on each node's open files. */
  readonly openFiles?: number;
  run(trial: Trial): Promise<void>;
}

export interface Cost {
  readonly seconds: number;
  /** Of all three nodes. */
  readonly cpuSeconds: number;
  /** The longest that any node's event loop stood still. */
  readonly pauseMs: number;
}

export interface Weight {
  /** Heap and buffers after a full collection, of all three nodes, beyond what they began with. */
  readonly addedMiB: number;
  /** Of the largest node. */
  readonly residentMiB: number;
}

const PROBE = new URL('./probe.js', import.meta.url).href;

export class Trial {
  readonly cluster: Cluster;
  readonly size: number;
  readonly costs = new Map<string, Cost>();
  weight: Weight | undefined;
  #emptyMiB = 0;

  static async run(dimension: Dimension, size: number, scratch: string): Promise<Trial> {
    const options = { preload: PROBE, openFiles: dimension.openFiles };
    const trial = new Trial(await prepareCluster('keelson-kafka', scratch, options), size);
    try {
      await startBrokers(trial.cluster);
      trial.#emptyMiB = (await trial.#weigh()).addedMiB;
      await dimension.run(trial);
      return trial;
    } catch (error) {
      for (const broker of trial.cluster.brokers) remark(broker.warnings!());
      throw error;
    } finally {
      await destroyCluster(trial.cluster);
    }
  }

  private constructor(cluster: Cluster, size: number) {
    this.cluster = cluster;
    this.size = size;
  }

  /** From 0 to its size. */
  get units(): number[] {
    return Array.from({ length: this.size }, (_, unit) => unit);
  }

  /** The CPU time includes what the nodes go on to do in the background. */
  async step(name: string, work: () => Promise<unknown>): Promise<void> {
    await this.#takePauseMs();
    const before = this.#cpuSeconds();
    const seconds = await timed(work);
    await untilQuiet(this.#running);
    const used = this.#cpuSeconds() - before;
    this.costs.set(name, { seconds, cpuSeconds: used, pauseMs: await this.#takePauseMs() });
    remark(`  ${name}: ${seconds.toFixed(2)} s`);
  }

  /** To be called when the nodes hold all the units. */
  async weigh(): Promise<void> {
    this.weight = await this.#weigh();
  }

  get #running(): Broker[] {
    return this.cluster.brokers.filter(({ pid }) => pid !== undefined);
  }

  #cpuSeconds(): number {
    return cpuSeconds(this.#running) + endedCpuSeconds();
  }

  async #takePauseMs(): Promise<number> {
    const pauses = this.#running.map((broker) => broker.tell!({ wants: 'pause' }));
    return Math.max(0, ...((await Promise.all(pauses)) as number[]));
  }

  /** One node at a time, since a full collection is a long pause. */
  async #weigh(): Promise<Weight> {
    const weight = { addedMiB: -this.#emptyMiB, residentMiB: 0 };
    for (const broker of this.#running) {
      const held = (await broker.tell!({ wants: 'holdings' })) as Holdings;
      weight.addedMiB += held.heapMiB + held.buffersMiB;
      weight.residentMiB = Math.max(weight.residentMiB, held.residentMiB);
    }
    return weight;
  }
}
