import type { Client } from '../../client/index.ts';
import { isInternalTopic } from '../../model/internal-topics.ts';
import type { Logger } from '../../platform/ports.ts';
import type { FaultSpan } from '../report/run-result.ts';
import type { Pace } from '../workloads/pace.ts';
import type { TopicPlan } from '../workloads/workload.ts';
import type { Copies } from './copies.ts';
import type { Fault } from './faults.ts';
import type { SeededRandom } from './seeded-random.ts';
import type { SimulatedCluster } from './simulated-cluster.ts';
import type { SimulatedNode } from './simulated-node.ts';

export interface NemesisPlan {
  /** A name that is repeated is drawn more often. */
  readonly faults: readonly string[];
  /** It strikes once, after the others, since little may work from then on. */
  readonly lastFault?: string | undefined;
  /** How many faults may be in force at once. */
  readonly overlap: number;
  readonly lastingVoters: readonly number[];
  readonly topics: readonly TopicPlan[];
  /** The numbers of the only strikes to deal. The others take their time, and do nothing. */
  readonly strikes?: readonly number[] | undefined;
}

/** A strike that was dealt. Its number alone decides its fault, its length and how it is aimed. */
export interface DealtStrike extends FaultSpan {
  readonly number: number;
  /** Whether it found something to hit. */
  readonly hit: boolean;
  endMs?: number;
}

interface Surroundings {
  readonly cluster: SimulatedCluster;
  readonly copies: Copies;
  readonly pace: Pace;
  readonly random: SeededRandom;
  readonly faults: Readonly<Record<string, Fault>>;
}

const RUSH_MS = 24;
const AMBUSH_MS = 1500;
const REST_MS = 500;
const MAX_RESTS = 8;
const LAST_STRIKE = 0;

/** Strikes the cluster with one fault after another, and mends each in its time. */
export class Nemesis {
  readonly dealt: DealtStrike[] = [];
  /** How many faults found something to hit, and how many strikes were left out. */
  hits = 0;
  skips = 0;
  /** Set once there are enough of them, so that clients get the rest of their work done. */
  isEased = false;
  readonly #surroundings: Surroundings;
  readonly #cluster: SimulatedCluster;
  readonly #plan: NemesisPlan;
  readonly #pace: Pace;
  readonly #logger: Logger;
  readonly #operator: Client;
  readonly #owed: Set<number>;

  constructor(plan: NemesisPlan, surroundings: Surroundings) {
    this.#surroundings = surroundings;
    this.#cluster = surroundings.cluster;
    this.#plan = plan;
    this.#pace = surroundings.pace;
    this.#logger = this.#cluster.log.loggerFor('nemesis');
    this.#operator = this.#cluster.client({ timeoutMs: 3000 });
    this.#owed = new Set(plan.strikes?.filter((number) => number !== LAST_STRIKE));
  }

  /** Whether a strike that the plan names is still to come. */
  get owesStrikes(): boolean {
    return this.#owed.size > 0;
  }

  /** Resolves with every fault mended. */
  async run(isDone: () => boolean): Promise<void> {
    const { faults, overlap, lastFault } = this.#plan;
    const { random } = this.#surroundings;
    const strikeRepeatedly = async (first: number, lane: SeededRandom) => {
      for (let number = first; !isDone(); number += overlap) {
        if (faults.length > 0) await this.#strike(number, lane.pick(faults), lane.fork());
        const isResting = () => this.isEased || faults.length === 0;
        for (let rests = 0; rests < MAX_RESTS && !isDone() && isResting(); rests++) {
          this.#pace.rush(RUSH_MS);
          await this.#cluster.sleep(REST_MS);
        }
      }
    };
    await Promise.all(
      Array.from({ length: overlap }, (_, index) => strikeRepeatedly(index + 1, random.fork())),
    );
    if (lastFault) await this.#strike(LAST_STRIKE, lastFault, random);
    await this.#operator.close();
  }

  async #strike(number: number, name: string, random: SeededRandom): Promise<void> {
    const { cluster, copies, pace, faults } = this.#surroundings;
    const { lastingVoters, topics, strikes } = this.#plan;
    const durationMs = Math.round(random.pick([50, 1000, 4000]) * random.fraction());
    const victim = await (random.chance(0.3)
      ? this.#ambush(random.fork())
      : this.#aim(random.fork()));
    this.#owed.delete(number);
    if (strikes && !strikes.includes(number)) {
      this.skips++;
      await cluster.sleep(durationMs);
      return this.#pace.rush(RUSH_MS / 4);
    }
    this.#logger.debug('nemesis.strikes', { number, fault: name, node: victim.id, durationMs });
    const startMs = cluster.scheduler.nowMs;
    const operator = this.#operator;
    const strike = {
      cluster,
      random,
      victim,
      durationMs,
      operator,
      copies,
      pace,
      topics,
      lastingVoters,
    };
    const mend = await faults[name]!(strike);
    const dealt: DealtStrike = { number, name, target: `node ${victim.id}`, startMs, hit: !!mend };
    this.dealt.push(dealt);
    if (!mend) return;
    this.hits++;
    this.#logger.info(`fault.${name}`, { node: victim.id });
    await cluster.sleep(durationMs);
    this.#logger.debug('nemesis.mends', { fault: name, node: victim.id });
    await mend();
    dealt.endMs = cluster.scheduler.nowMs;
    this.#pace.rush(RUSH_MS / 4);
  }

  /** Picks a leader, a coordinator, the controller or any node: often before the last victim has caught up. */
  async #aim(random: SeededRandom): Promise<SimulatedNode> {
    const cluster = this.#cluster;
    if (random.chance(0.6)) {
      await cluster.sleep(random.integer(0, 1500 * this.#plan.overlap));
      // A commit takes several round trips, and the fault may fall between any two.
      const hasCoordinators = cluster.topics.some(({ name }) => isInternalTopic(name));
      if (hasCoordinators) await this.#pace.nextCommit(AMBUSH_MS / 3);
      await this.#catchAtWork(random, hasCoordinators ? random.pick([5, RUSH_MS, 80]) : RUSH_MS);
    } else await cluster.sleep(random.fraction());
    const leaders = cluster.topics.flatMap(({ name, partitions }) => {
      const leader = cluster.leaderOf(name, random.integer(0, partitions.length - 1));
      return isInternalTopic(name) ? [leader, leader, leader] : [leader];
    });
    return random.pick([...leaders, cluster.controller, undefined]) ?? random.pick(cluster.nodes);
  }

  /** Picks a node just after it has logged something, and so is in the midst of a change. */
  async #ambush(random: SeededRandom): Promise<SimulatedNode> {
    const cluster = this.#cluster;
    const event = await cluster.log.next(
      ({ source }) => source !== 'nemesis' && random.chance(0.1),
      AMBUSH_MS,
    );
    await this.#catchAtWork(random, random.pick([1, 10]));
    return cluster.nodes.find(({ host }) => host === event?.source) ?? random.pick(cluster.nodes);
  }

  #catchAtWork(random: SeededRandom, withinMs: number): Promise<void> {
    this.#pace.rush(withinMs);
    return this.#cluster.sleep(withinMs * random.fraction());
  }
}
