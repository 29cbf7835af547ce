import { inspect } from 'node:util';
import { anomaly, type Anomaly } from './checkers/anomaly.ts';
import { checkHistory } from './checkers/check-history.ts';
import { History, type Operation, type Request } from './history.ts';
import { Copies } from './simulator/copies.ts';
import { diskFaults } from './simulator/disk-faults.ts';
import { formatEvent, type LoggedEvent } from './simulator/event-log.ts';
import { Nemesis } from './simulator/nemesis.ts';
import { drawPlan, type Plan } from './simulator/plan.ts';
import { seededRandom } from './simulator/seeded-random.ts';
import { SimulatedCluster } from './simulator/simulated-cluster.ts';
import type { NodeOverrides } from './simulator/simulated-node.ts';
import { Auditor, notYet } from './workloads/auditor.ts';
import { FinalAudit } from './workloads/final-audit.ts';
import { Pace } from './workloads/pace.ts';
import type { Target } from './workloads/records.ts';
import { Worker } from './workloads/worker.ts';
import type { Role, Workload } from './workloads/workload.ts';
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
    const [cluster, plan, pace] = [this.#cluster, this.#plan, this.#pace];
    await this.#found();
    const targets = await this.#createTopics();
    const cast = this.#workload.cast(plan.topics, cluster.random.fork());
    const roles = this.#play(cast.roles, targets);
    const consumers = this.#play(cast.consumers ?? {}, targets);
    await this.#strike();
    pace.enter('draining');
    await roles;

    const auditor = new Auditor('audit', cluster.clientHost(), this.history);
    const audit = new FinalAudit(auditor, {
      nodes: new Map(cluster.nodes.map(({ id, endpoints }) => [id, endpoints.grpc])),
      voters: plan.lastingVoters,
      topics: plan.topics,
    });
    const areNodesBack = await audit.areNodesBack();
    if (areNodesBack) await cast.drain?.(auditor, targets);
    pace.enter('over');
    await consumers;
    if (!areNodesBack) return;
    await cast.settle?.(auditor, targets);
    await audit.readBack();
    await auditor.demand('no flipped bit is left', () => {
      const place = this.#copies.unrepairedFlip;
      return place ? Promise.reject(notYet(`One is in ${place}.`)) : Promise.resolve();
    });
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

  async #createTopics(): Promise<Target[]> {
    const client = this.#cluster.client();
    const targets: Target[] = [];
    for (const { name: topic, keyCount, ...shape } of this.#plan.topics) {
      const { id: topicId } = await client.createTopic(topic, shape);
      for (let partition = 0; partition < shape.partitions; partition++) {
        targets.push({ topic, topicId, partition, keyCount });
      }
    }
    await client.close();
    return targets;
  }

  #play(roles: Readonly<Record<string, Role>>, targets: Target[]): Promise<unknown> {
    const plays = Object.entries(roles).map(async ([name, role]) => {
      const host = this.#cluster.clientHost();
      host.transport.lossChance = this.#plan.lossChance;
      const worker = new Worker(name, host, this.history);
      await role(worker, targets, this.#pace);
      await worker.client.close();
    });
    return Promise.all(plays);
  }

  #strike(): Promise<void> {
    const { history } = this;
    if (damagesDisks(this.#plan)) history.note('nemesis', { type: 'damage' });
    const nemesis = new Nemesis(this.#cluster, this.#plan, this.#copies, this.#pace);
    const { quota } = this.#workload;
    const byType = Object.entries(quota.byType) as [Request['type'], number][];
    return nemesis.run(() => {
      this.work = { acknowledged: history.acknowledged, faults: nemesis.hits };
      this.#pace.isEased =
        history.acknowledged >= quota.acknowledged &&
        byType.every(([type, least]) => (history.acknowledgedByType.get(type) ?? 0) >= least);
      nemesis.isEased = nemesis.hits >= quota.faults;
      this.didRealWork = this.#pace.isEased && nemesis.isEased;
      return this.didRealWork || this.#cluster.scheduler.nowMs > MAX_FAULTY_MS;
    });
  }
}
