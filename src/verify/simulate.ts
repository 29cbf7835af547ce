import { inspect } from 'node:util';
import { anomaly, type Anomaly } from './checkers/anomaly.ts';
import { checkHistory } from './checkers/check-history.ts';
import { History, type Operation } from './history.ts';
import { Copies } from './simulator/copies.ts';
import { diskFaults } from './simulator/disk-faults.ts';
import { formatEvent, type LoggedEvent } from './simulator/event-log.ts';
import { Nemesis } from './simulator/nemesis.ts';
import { drawPlan, type Plan } from './simulator/plan.ts';
import { seededRandom } from './simulator/seeded-random.ts';
import { SimulatedCluster } from './simulator/simulated-cluster.ts';
import type { NodeOverrides } from './simulator/simulated-node.ts';
import { notYet } from './workloads/auditor.ts';
import { Pace } from './workloads/pace.ts';
import { hasMetQuota, WorkloadRun } from './workloads/workload-run.ts';
import type { Workload } from './workloads/workload.ts';
import { workloads, type WorkloadName } from './workloads/workloads.ts';

export interface SimulationOptions extends Pick<NodeOverrides, 'machines' | 'wrapPorts'> {
  /** The default is `log`. */
  readonly workload?: WorkloadName | undefined;
  /** Replaces parts of what the seed drew. */
  readonly plan?: Partial<Plan>;
}

export interface Simulation {
  readonly workload: WorkloadName;
  readonly seed: number;
  readonly plan: Plan;
  /** `inconclusive`: no anomaly was proved, but too little work was done or a search gave up. */
  readonly verdict: 'valid' | 'invalid' | 'inconclusive';
  readonly anomalies: readonly Anomaly[];
  readonly history: readonly Operation[];
  readonly events: readonly LoggedEvent[];
  /** Operations acknowledged before the healing, and the faults that took effect among them. */
  readonly acknowledged: number;
  readonly faults: number;
  readonly simulatedMs: number;
}

const MAX_FAULTY_MS = 180_000;
const MAX_THINK_MS = 800;

/** Runs a workload against a cluster under faults, heals it, and checks the history. */
export async function simulate(seed: number, options: SimulationOptions = {}): Promise<Simulation> {
  const { workload = 'log' } = options;
  const random = seededRandom(seed);
  const plan = { ...drawPlan(workload, random), ...options.plan };
  const cluster = new SimulatedCluster({ ...options, ...plan, seed: random.integer(0, 2 ** 32) });
  const run = new Run(cluster, plan, workloads[workload]);
  const failures = await cluster
    .run(() => run.perform())
    .then(
      () => loggedErrors(cluster.log.events, plan),
      (error: unknown) => [anomaly('node-failure', inspect(error))],
    );
  const history = run.history.operations;
  const anomalies = [...failures, ...checkHistory(history)];
  const proved = anomalies.some(({ kind }) => kind !== 'undecided');
  const conclusive = anomalies.length === 0 && run.didRealWork;
  return {
    workload,
    seed,
    plan,
    verdict: proved ? 'invalid' : conclusive ? 'valid' : 'inconclusive',
    anomalies,
    history,
    events: cluster.log.events,
    ...run.work,
    simulatedMs: cluster.scheduler.nowMs,
  };
}

/** How a node reports damage, and that it waits for the replica that has a good copy. */
const DAMAGE_REPORTS = [
  'segment.damaged',
  'journal.damaged',
  'checkpoint.lost',
  'identity.lost',
  'election.lost',
  'state.lost',
  'metadata.discarded',
  'repair.no-good-copy',
  'partition.halted',
];

const damagesDisks = ({ faults }: Plan) => faults.some((name) => name in diskFaults);

/** No other simulated fault is one that a node should find alarming. */
function loggedErrors(events: readonly LoggedEvent[], plan: Plan): Anomaly[] {
  const excused = damagesDisks(plan) ? DAMAGE_REPORTS : [];
  const error = events.find(({ level, event }) => level === 'error' && !excused.includes(event));
  return error ? [anomaly('node-failure', formatEvent(error))] : [];
}

class Run {
  readonly history: History;
  work = { acknowledged: 0, faults: 0 };
  didRealWork = false;
  readonly #cluster: SimulatedCluster;
  readonly #plan: Plan;
  readonly #workload: Workload;
  readonly #copies: Copies;
  readonly #pace: Pace;

  constructor(cluster: SimulatedCluster, plan: Plan, workload: Workload) {
    this.history = new History(() => cluster.scheduler.nowMs);
    this.#cluster = cluster;
    this.#plan = plan;
    this.#workload = workload;
    this.#copies = new Copies(cluster, this.history);
    this.#pace = new Pace(cluster.scheduler.clock(), cluster.random.fork(), MAX_THINK_MS);
  }

  async perform(): Promise<void> {
    const [cluster, plan] = [this.#cluster, this.#plan];
    await this.#found();
    const hostFor = (client: string) => {
      const host = cluster.clientHost();
      if (client !== 'setup' && client !== 'audit') host.transport.lossChance = plan.lossChance;
      return host;
    };
    const run = await WorkloadRun.start(
      { random: cluster.random, history: this.history, pace: this.#pace, hostFor },
      { workload: this.#workload, topics: plan.topics, concurrency: 1 },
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
    const { history } = this;
    if (damagesDisks(this.#plan)) history.note('nemesis', { type: 'damage' });
    const nemesis = new Nemesis(this.#cluster, this.#plan, this.#copies, this.#pace);
    const { quota } = this.#workload;
    return nemesis.run(() => {
      this.work = { acknowledged: history.acknowledged, faults: nemesis.hits };
      this.#pace.isEased = hasMetQuota(history, quota);
      nemesis.isEased = nemesis.hits >= quota.faults;
      this.didRealWork = this.#pace.isEased && nemesis.isEased;
      return this.didRealWork || this.#cluster.scheduler.nowMs > MAX_FAULTY_MS;
    });
  }
}
