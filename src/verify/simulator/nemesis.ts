import type { Client } from '../../client/index.ts';
import { isInternalTopic } from '../../model/internal-topics.ts';
import type { Logger } from '../../platform/ports.ts';
import type { Pace } from '../workloads/pace.ts';
import type { Copies } from './copies.ts';
import { diskFaults, ruinousFaults } from './disk-faults.ts';
import { clusterFaults } from './faults.ts';
import type { SeededRandom } from './seeded-random.ts';
import type { SimulatedCluster } from './simulated-cluster.ts';
import type { SimulatedNode } from './simulated-node.ts';

const faults = { ...clusterFaults, ...diskFaults, ...ruinousFaults };

export type FaultName = keyof typeof faults;

export interface NemesisPlan {
  /** A name that is repeated is drawn more often. */
  readonly faults: readonly FaultName[];
  /** It strikes once, after the others, since little may work from then on. */
  readonly lastFault?: FaultName | undefined;
  /** How many faults may be in force at once. */
  readonly concurrency: number;
  readonly lastingVoters: readonly number[];
}

const RUSH_MS = 24;
const AMBUSH_MS = 1500;
const REST_MS = 500;
const MAX_RESTS = 8;

/** Strikes the cluster with one fault after another, and mends each in its time. */
export class Nemesis {
  /** How many faults found something to hit. */
  hits = 0;
  /** Set once there are enough of them, so that clients get the rest of their work done. */
  isEased = false;
  readonly #cluster: SimulatedCluster;
  readonly #plan: NemesisPlan;
  readonly #copies: Copies;
  readonly #pace: Pace;
  readonly #random: SeededRandom;
  readonly #logger: Logger;
  readonly #operator: Client;

  constructor(cluster: SimulatedCluster, plan: NemesisPlan, copies: Copies, pace: Pace) {
    this.#cluster = cluster;
    this.#plan = plan;
    this.#copies = copies;
    this.#pace = pace;
    this.#random = cluster.random.fork();
    this.#logger = cluster.log.loggerFor('nemesis');
    this.#operator = cluster.client({ timeoutMs: 3000 });
  }

  /** Resolves with every fault mended. */
  async run(isDone: () => boolean): Promise<void> {
    const strikeRepeatedly = async () => {
      while (!isDone()) {
        await this.#strike(this.#random.pick(this.#plan.faults));
        for (let rests = 0; rests < MAX_RESTS && !isDone() && this.isEased; rests++) {
          this.#pace.rush(RUSH_MS);
          await this.#cluster.sleep(REST_MS);
        }
      }
    };
    await Promise.all(Array.from({ length: this.#plan.concurrency }, strikeRepeatedly));
    if (this.#plan.lastFault) await this.#strike(this.#plan.lastFault);
    await this.#operator.close();
  }

  async #strike(name: FaultName): Promise<void> {
    const [cluster, random] = [this.#cluster, this.#random];
    const victim = random.chance(0.3) ? await this.#ambush() : await this.#aim();
    const durationMs = Math.round(random.pick([50, 1000, 4000]) * random.fraction());
    this.#logger.debug('nemesis.strikes', { fault: name, node: victim.id, durationMs });
    const { lastingVoters } = this.#plan;
    const operator = this.#operator;
    const mend = await faults[name]({
      cluster,
      random,
      victim,
      durationMs,
      operator,
      copies: this.#copies,
      lastingVoters,
    });
    if (!mend) return;
    this.hits++;
    this.#logger.info(`fault.${name}`, { node: victim.id });
    await cluster.sleep(durationMs);
    this.#logger.debug('nemesis.mends', { fault: name, node: victim.id });
    mend();
    this.#pace.rush(RUSH_MS / 4);
  }

  /** Picks a leader, a coordinator, the controller or any node: often before the last victim has caught up. */
  async #aim(): Promise<SimulatedNode> {
    const [cluster, random] = [this.#cluster, this.#random];
    if (random.chance(0.6)) {
      await cluster.sleep(random.integer(0, 1500 * this.#plan.concurrency));
      // A commit takes several round trips, and the fault may fall between any two.
      const hasCoordinators = cluster.topics.some(({ name }) => isInternalTopic(name));
      if (hasCoordinators) await this.#pace.nextCommit(AMBUSH_MS / 3);
      await this.#catchAtWork(hasCoordinators ? random.pick([5, RUSH_MS, 80]) : RUSH_MS);
    } else await cluster.sleep(random.fraction());
    const leaders = cluster.topics.flatMap(({ name, partitions }) => {
      const leader = cluster.leaderOf(name, random.integer(0, partitions.length - 1));
      return isInternalTopic(name) ? [leader, leader, leader] : [leader];
    });
    return random.pick([...leaders, cluster.controller, undefined]) ?? random.pick(cluster.nodes);
  }

  /** Picks a node just after it has logged something, and so is in the midst of a change. */
  async #ambush(): Promise<SimulatedNode> {
    const [cluster, random] = [this.#cluster, this.#random];
    const event = await cluster.log.next(
      ({ source }) => source !== 'nemesis' && random.chance(0.1),
      AMBUSH_MS,
    );
    await this.#catchAtWork(random.pick([1, 10]));
    return cluster.nodes.find(({ host }) => host === event?.source) ?? random.pick(cluster.nodes);
  }

  #catchAtWork(withinMs = RUSH_MS): Promise<void> {
    this.#pace.rush(withinMs);
    return this.#cluster.sleep(withinMs * this.#random.fraction());
  }
}
