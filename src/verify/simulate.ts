import { inspect } from 'node:util';
import { anomaly, type Anomaly } from './checkers/anomaly.ts';
import { checkHistory } from './checkers/check-history.ts';
import { History, type Operation } from './history.ts';
import { formatEvent, type LoggedEvent } from './simulator/event-log.ts';
import { Nemesis } from './simulator/nemesis.ts';
import { drawPlan, type Plan } from './simulator/plan.ts';
import { seededRandom } from './simulator/seeded-random.ts';
import { SimulatedCluster } from './simulator/simulated-cluster.ts';
import type { NodeOverrides } from './simulator/simulated-node.ts';
import { FinalAudit } from './workloads/final-audit.ts';
import { Pace } from './workloads/pace.ts';
import { endOffsetReader, streamReader } from './workloads/readers.ts';
import { topicChanger } from './workloads/topic-changer.ts';
import { Worker, type Target } from './workloads/worker.ts';
import {
  batchingWriter,
  carelessWriter,
  conditionalWriter,
  plainWriter,
  retryingWriter,
} from './workloads/writers.ts';

export interface SimulationOptions extends Pick<NodeOverrides, 'machines' | 'wrapPorts'> {
  /** Replaces parts of what the seed drew. */
  readonly plan?: Partial<Plan>;
}

export interface Simulation {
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

/** A run goes on until it has done this much, which is also what it takes to count. */
const REAL_WORK = { acknowledged: 400, faults: 12 };
const MAX_FAULTY_MS = 120_000;
const MAX_THINK_MS = 800;

/** Runs workloads against a cluster under faults, heals it, and checks the history. */
export async function simulate(seed: number, options: SimulationOptions = {}): Promise<Simulation> {
  const random = seededRandom(seed);
  const plan = { ...drawPlan(random), ...options.plan };
  const cluster = new SimulatedCluster({ ...options, ...plan, seed: random.integer(0, 2 ** 32) });
  const run = new Run(cluster, plan);
  const failures = await cluster
    .run(() => run.perform())
    .then(
      () => loggedErrors(cluster.log.events),
      (error: unknown) => [anomaly('node-failure', inspect(error))],
    );
  const history = run.history.operations;
  const anomalies = [...failures, ...checkHistory(history)];
  const proved = anomalies.some(({ kind }) => kind !== 'undecided');
  const conclusive = anomalies.length === 0 && run.didRealWork;
  return {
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

/** No simulated fault is one that a node should find alarming. */
function loggedErrors(events: readonly LoggedEvent[]): Anomaly[] {
  const error = events.find(({ level }) => level === 'error');
  return error ? [anomaly('node-failure', formatEvent(error))] : [];
}

class Run {
  readonly history: History;
  work = { acknowledged: 0, faults: 0 };
  readonly #cluster: SimulatedCluster;
  readonly #plan: Plan;

  constructor(cluster: SimulatedCluster, plan: Plan) {
    this.history = new History(() => cluster.scheduler.nowMs);
    this.#cluster = cluster;
    this.#plan = plan;
  }

  get didRealWork(): boolean {
    return this.work.acknowledged >= REAL_WORK.acknowledged && this.work.faults >= REAL_WORK.faults;
  }

  async perform(): Promise<void> {
    await this.#found();
    const targets = await this.#createTopics();
    await this.#workUnderFaults(targets);
    const host = this.#cluster.clientHost();
    await new FinalAudit(new Worker('audit', host, this.history), host.clock, {
      nodes: new Map(this.#cluster.nodes.map(({ id, endpoints }) => [id, endpoints.grpc])),
      voters: this.#plan.lastingVoters,
      topics: targets.map(({ topic }) => topic),
    }).run();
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
    for (const [index, shape] of this.#plan.topics.entries()) {
      const { name: topic, id: topicId } = await client.createTopic(`lasting-${index}`, shape);
      for (let partition = 0; partition < shape.partitions; partition++) {
        targets.push({ topic, topicId, partition });
      }
    }
    await client.close();
    return targets;
  }

  async #workUnderFaults(targets: readonly Target[]): Promise<void> {
    const [cluster, plan] = [this.#cluster, this.#plan];
    const { scheduler, random } = cluster;
    const pace = new Pace(scheduler.clock(), random.fork(), MAX_THINK_MS);
    const changer = topicChanger(Math.min(...plan.topics.map(({ replicas }) => replicas)));
    const workloads = {
      plain: plainWriter,
      careless: carelessWriter,
      condA: conditionalWriter,
      condB: conditionalWriter,
      retrying: retryingWriter,
      batching: batchingWriter,
      readA: streamReader,
      readB: streamReader,
      ends: endOffsetReader,
      topicA: changer,
      topicB: changer,
    };
    const workers = Object.entries(workloads).map(async ([name, workload]) => {
      const host = cluster.clientHost();
      host.transport.lossChance = plan.lossChance;
      const worker = new Worker(name, host, this.history);
      await workload(worker, targets, pace);
      await worker.client.close();
    });
    const nemesis = new Nemesis(cluster, plan, targets, pace);
    const isDone = () => {
      this.work = { acknowledged: this.history.acknowledged, faults: nemesis.hits };
      return this.didRealWork || scheduler.nowMs > MAX_FAULTY_MS;
    };
    await Promise.all([...workers, nemesis.run(isDone).then(() => pace.stop())]);
  }
}
