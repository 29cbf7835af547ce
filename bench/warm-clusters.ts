/** Clusters that are warmed up once and serve row after row. Only one is awake at a time. */
import { remark } from '../src/cli/output.ts';
import { breakIn } from './rows/pre-encoded.ts';
import type { Row } from './rows/row.ts';
import type { Cluster } from './systems/cluster.ts';
import { freeze, thaw } from './systems/freezing.ts';
import type { KeelsonOptions } from './systems/keelson.ts';
import {
  destroyCluster,
  isKeelson,
  prepareCluster,
  startBrokers,
  systemNames,
  systems,
  type SystemName,
} from './systems/systems.ts';

export interface ClusterOptions extends KeelsonOptions {
  /** For each cluster and each row. Unless given, it lasts until the rate is flat. */
  readonly warmUp?: number;
}

/** The first system that has the same deployment. */
const ownerOf = (name: SystemName) =>
  systemNames.find((other) => systems[other].deployment === systems[name].deployment)!;

const keyOf = (name: SystemName, { setup, startsCluster }: Row) =>
  JSON.stringify([
    ownerOf(name),
    startsCluster,
    setup?.tls,
    isKeelson(name) ? setup?.keelson : null,
  ]);

export class WarmClusters {
  readonly #scratch: string;
  readonly #options: ClusterOptions;
  readonly #clusters = new Map<string, Cluster>();
  readonly #harmed = new WeakSet<Cluster>();
  #awakeKey: string | undefined;

  constructor(scratch: string, options: ClusterOptions) {
    this.#scratch = scratch;
    this.#options = options;
  }

  isAwake(name: SystemName, row: Row): boolean {
    return this.#awakeKey === keyOf(name, row);
  }

  freezeAll(): void {
    for (const cluster of this.#clusters.values()) freeze(cluster);
    this.#awakeKey = undefined;
  }

  async wake(name: SystemName, row: Row): Promise<Cluster> {
    const key = keyOf(name, row);
    if (key !== this.#awakeKey) this.freezeAll();
    this.#awakeKey = key;
    const known = this.#clusters.get(key);
    if (known && this.#harmed.has(known) && !row.harmsBroker) await this.#destroy(key);
    const cluster = this.#clusters.get(key) ?? (await this.#create(name, row));
    if (row.harmsBroker) this.#harmed.add(cluster);
    await thaw(cluster);
    return { folder: cluster.folder, brokers: cluster.brokers, ...systems[name].use };
  }

  async discard(name: SystemName, row: Row, showsWarnings: boolean): Promise<void> {
    const key = keyOf(name, row);
    for (const broker of this.#clusters.get(key)?.brokers ?? []) {
      if (showsWarnings && broker.warnings) remark(broker.warnings());
    }
    await this.#destroy(key);
  }

  async keepOnlyFor(rows: readonly Row[]): Promise<void> {
    const needed = rows.flatMap((row) => row.systems.map((name) => keyOf(name, row)));
    for (const key of this.#clusters.keys()) if (!needed.includes(key)) await this.#destroy(key);
  }

  async #create(name: SystemName, row: Row): Promise<Cluster> {
    const options = { ...this.#options, set: { ...this.#options.set, ...row.setup?.keelson } };
    const cluster = await prepareCluster(ownerOf(name), this.#scratch, options, row.setup?.tls);
    this.#clusters.set(keyOf(name, row), cluster);
    if (row.startsCluster) return cluster;
    await startBrokers(cluster);
    const seconds = options.warmUp ?? systems[name].deployment.warmUpSeconds;
    if (seconds > 0) await breakIn(cluster, seconds, options.warmUp ?? 3 * seconds);
    return cluster;
  }

  async #destroy(key: string): Promise<void> {
    const cluster = this.#clusters.get(key);
    this.#clusters.delete(key);
    if (cluster) await destroyCluster(cluster);
  }
}
