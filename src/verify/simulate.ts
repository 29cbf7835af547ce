import { inspect } from 'node:util';
import { KeelsonError } from '../model/errors.ts';
import { anomaly, type Anomaly } from './checkers/anomaly.ts';
import { checkHistory } from './checkers/check-history.ts';
import { findIdleness, findUnread } from './checkers/real-work.ts';
import { History, type Operation } from './history.ts';
import { checkElections, isUnexcusedError } from './node-errors.ts';
import { countEvents, rarePathsOf } from './rare-paths.ts';
import { verdictOf, type RunResult } from './report/run-result.ts';
import { Copies } from './simulator/copies.ts';
import { formatEvent, type LoggedEvent } from './simulator/event-log.ts';
import { Nemesis, type DealtStrike } from './simulator/nemesis.ts';
import { builtInFaults, damagesDisks, drawPlan, type Plan, type Wishes } from './simulator/plan.ts';
import { seededRandom, type SeededRandom } from './simulator/seeded-random.ts';
import { SimulatedCluster } from './simulator/simulated-cluster.ts';
import type { NodeOverrides } from './simulator/simulated-node.ts';
import { notYet } from './workloads/auditor.ts';
import { Pace } from './workloads/pace.ts';
import { hasMetQuota, WorkloadRun } from './workloads/workload-run.ts';
import type { Workload } from './workloads/workload.ts';
import { workloadsNamed } from './workloads/workloads.ts';

export interface SimulationOptions extends Omit<NodeOverrides, 'onNodeFailure'>, Wishes {
  /** Seeds take several in turn. The default is `log`. */
  readonly workload?: string | Workload | readonly (string | Workload)[] | undefined;
  /** Of simulated time under faults. By default, a run lasts until it has met its quota. */
  readonly durationMs?: number | undefined;
  /** How many clients play each role. */
  readonly concurrency?: number | undefined;
  /** The numbers of the only strikes to deal, as shrinking finds them. */
  readonly strikes?: readonly number[] | undefined;
  /** Keeps the seed's plan and strikes, and draws the network, disks and clients anew. */
  readonly jitter?: number | undefined;
  /** Replaces parts of what the seed drew. */
  readonly plan?: Partial<Plan> | undefined;
}

export interface Simulation extends Pick<RunResult, 'verdict' | 'doubt' | 'rarePaths'> {
  readonly workload: string;
  readonly seed: number;
  readonly plan: Plan;
  readonly anomalies: readonly Anomaly[];
  readonly history: readonly Operation[];
  readonly events: readonly LoggedEvent[];
  /** In the order of their start. */
  readonly strikes: readonly DealtStrike[];
  /** Operations acknowledged before the healing, and the faults that took effect among them. */
  readonly acknowledged: number;
  readonly faults: number;
  readonly simulatedMs: number;
}

const MAX_FAULTY_MS = 180_000;
const MAX_THINK_MS = 800;

export function workloadOf(seed: number, { workload = 'log' }: SimulationOptions): Workload {
  const choices = [workload]
    .flat()
    .flatMap((one) => (typeof one === 'string' ? workloadsNamed([one]) : one));
  return choices.at((seed - 1) % choices.length)!;
}

/** Builds what a seed needs, and so throws if the options are wrong. */
export function prepare(seed: number, options: SimulationOptions) {
  const { strikes, jitter = 0 } = options;
  const faults = { ...builtInFaults, ...options.ownFaults };
  const unknown = options.faults?.find((name) => !Object.hasOwn(faults, name));
  if (unknown !== undefined) {
    const message = `There is no fault "${unknown}". Choose from ${Object.keys(faults).join(', ')}.`;
    throw new KeelsonError('INVALID_REQUEST', message);
  }
  const workload = workloadOf(seed, options);
  const random = seededRandom(seed);
  const plan: Plan = { ...drawPlan(workload, random, options), strikes, ...options.plan };
  const clusterSeed = random.integer(0, 2 ** 32) + jitter;
  const cluster = new SimulatedCluster({ ...options, ...plan, seed: clusterSeed });
  return { workload, plan, random, cluster, faults };
}

/** Runs a workload against a cluster under faults, heals it, and checks the history. */
export async function simulate(seed: number, options: SimulationOptions = {}): Promise<Simulation> {
  const prepared = prepare(seed, options);
  const { workload, plan, cluster } = prepared;
  const { events } = cluster.log;
  const run = new Run(prepared, options);
  const failure = await cluster
    .run(() => run.perform())
    .then(() => {
      const logged = events.find((event) => isUnexcusedError(event, damagesDisks(plan)));
      return logged && formatEvent(logged);
    }, inspect);
  const history = run.history.operations;
  const anomalies = checkHistory(history, { models: workload.models });
  if (failure !== undefined) anomalies.unshift(anomaly('node-failure', failure));
  anomalies.unshift(...checkElections(events));
  const { acknowledged, faults, operations } = run.work;
  const doubt = run.didRealWork
    ? findUnread(history)
    : `It did too little to count: ${acknowledged} acknowledged operations under ${faults} faults. ${findIdleness(history.slice(0, operations), workload.name) ?? `The quota is ${JSON.stringify(workload.quota)}.`}`;
  const verdict = verdictOf(anomalies, doubt === undefined);
  const counts = countEvents(events);
  const paths = rarePathsOf(workload, options.faults);
  return {
    workload: workload.name,
    seed,
    plan,
    verdict,
    doubt: verdict === 'inconclusive' ? doubt : undefined,
    anomalies,
    history,
    events,
    strikes: run.nemesis.dealt.toSorted((left, right) => left.startMs - right.startMs),
    rarePaths: paths.map((event) => ({ event, times: counts.get(event) ?? 0 })),
    acknowledged,
    faults,
    simulatedMs: cluster.scheduler.nowMs,
  };
}

class Run {
  readonly history: History;
  readonly nemesis: Nemesis;
  work = { operations: 0, acknowledged: 0, faults: 0 };
  didRealWork = false;
  readonly #cluster: SimulatedCluster;
  readonly #plan: Plan;
  readonly #workload: Workload;
  readonly #options: SimulationOptions;
  readonly #random: SeededRandom;
  readonly #copies: Copies;
  readonly #pace: Pace;

  constructor(prepared: ReturnType<typeof prepare>, options: SimulationOptions) {
    const { cluster, plan, workload, random, faults } = prepared;
    const { durationMs = 0, concurrency = 1 } = options;
    cluster.scheduler.maxEvents *= concurrency * (1 + durationMs / MAX_FAULTY_MS);
    this.history = new History(() => cluster.scheduler.nowMs);
    this.#cluster = cluster;
    this.#plan = plan;
    this.#workload = workload;
    this.#options = options;
    this.#random = random;
    const copies = (this.#copies = new Copies(cluster, this.history));
    const pace = (this.#pace = new Pace(
      cluster.scheduler.clock(),
      cluster.random.fork(),
      MAX_THINK_MS,
    ));
    this.nemesis = new Nemesis(plan, { cluster, copies, pace, random: random.fork(), faults });
  }

  async perform(): Promise<void> {
    const [cluster, plan] = [this.#cluster, this.#plan];
    await this.#found();
    const hostFor = (client: string) => {
      const host = cluster.clientHost(client);
      if (client !== 'setup' && client !== 'audit') host.transport.lossChance = plan.lossChance;
      return host;
    };
    const { concurrency = 1 } = this.#options;
    const run = await WorkloadRun.start(
      { random: this.#random, history: this.history, pace: this.#pace, hostFor },
      { workload: this.#workload, topics: plan.topics, concurrency },
    );
    await this.#strike();
    const nodes = new Map(cluster.nodes.map(({ id, endpoints }) => [id, endpoints.grpc]));
    await run.finish({ nodes, voters: plan.lastingVoters }, (auditor) =>
      auditor.demand('no flipped bit is left', () => {
        const place = this.#copies.unrepairedFlip;
        return place ? Promise.reject(notYet(`One is in ${place}.`)) : Promise.resolve();
      }),
    );
  }

  async #found(): Promise<void> {
    const cluster = this.#cluster;
    if (this.#plan.roughFounding) {
      for (const node of cluster.nodes) void node.start();
      await cluster.sleep(cluster.random.pick([50, 1000]) * cluster.random.fraction());
      for (const node of cluster.nodes) if (cluster.random.chance(0.6)) node.losePower();
    }
    await cluster.start();
  }

  #strike(): Promise<void> {
    const { history, nemesis } = this;
    const { scheduler } = this.#cluster;
    const { durationMs, faults: asked } = this.#options;
    const { name, quota } = this.#workload;
    if (damagesDisks(this.#plan)) history.note('nemesis', { type: 'damage' });
    const { faults, lastFault } = this.#plan;
    const isCalm = faults.length === 0 && (asked?.length === 0 || lastFault !== undefined);
    const leastFaults = isCalm ? 0 : quota.faults;
    const endMs = scheduler.nowMs + (durationMs ?? MAX_FAULTY_MS);
    let hasWorked = false;
    return nemesis.run(() => {
      const { operations, acknowledged } = history;
      this.work = { operations: operations.length, acknowledged, faults: nemesis.hits };
      hasWorked ||= hasMetQuota(history, quota) && !findIdleness(operations, name);
      this.didRealWork = hasWorked && nemesis.hits >= leastFaults;
      if (durationMs === undefined) {
        this.#pace.isEased = hasWorked;
        nemesis.isEased = nemesis.hits + nemesis.skips >= leastFaults;
      }
      const isComplete = this.#pace.isEased && nemesis.isEased && !nemesis.owesStrikes;
      return isComplete || scheduler.nowMs > endMs;
    });
  }
}
