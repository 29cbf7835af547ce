import { Client } from '../../client/index.ts';
import type { History, Request } from '../history.ts';
import type { SeededRandom } from '../simulator/seeded-random.ts';
import { Auditor } from './auditor.ts';
import type { ClientHost } from './client-process.ts';
import { FinalAudit, type Expected } from './final-audit.ts';
import type { Pace } from './pace.ts';
import type { Target } from './records.ts';
import { Worker } from './worker.ts';
import type { Cast, Role, TopicPlan, Workload } from './workload.ts';

/** Where a workload runs: on the simulator, or against real nodes. */
export interface Stage {
  readonly random: SeededRandom;
  readonly history: History;
  readonly pace: Pace;
  /** A new host for one client, which closes its transport. `setup` and `audit` should meet no loss. */
  hostFor(client: string): ClientHost;
}

export interface Script {
  readonly workload: Workload;
  readonly topics: readonly TopicPlan[];
  /** How many clients play each role. */
  readonly concurrency: number;
}

/** The names of the clients that play these roles, each with its role. */
export function dealRoles<Part>(roles: Readonly<Record<string, Part>>, concurrency: number) {
  return Object.entries(roles).flatMap(([name, role]) =>
    Array.from({ length: concurrency }, (_, index): [string, Part] => [
      index === 0 ? name : `${name}_${index + 1}`,
      role,
    ]),
  );
}

export function hasMetQuota(history: History, quota: Workload['quota']): boolean {
  const byType = Object.entries(quota.byType ?? {}) as [Request['type'], number][];
  return (
    history.acknowledged >= quota.acknowledged &&
    byType.every(([type, least]) => (history.acknowledgedByType.get(type) ?? 0) >= least)
  );
}

/** One run of a workload: `start` it, strike the cluster, heal it, and then `finish`. */
export class WorkloadRun {
  readonly #stage: Stage;
  readonly #script: Script;
  readonly #targets: Target[];
  readonly #cast: Cast;
  readonly #roles: Promise<unknown>;
  readonly #consumers: Promise<unknown>;

  /** Creates the topics, and sets the clients going. */
  static async start(stage: Stage, script: Script): Promise<WorkloadRun> {
    const host = stage.hostFor('setup');
    const client = new Client(host);
    const targets: Target[] = [];
    try {
      for (const { name, keyCount, partitions, replicas, settings } of script.topics) {
        const topic = (host.prefix ?? '') + name;
        const { id: topicId } = await client.createTopic(topic, { partitions, replicas, settings });
        for (let partition = 0; partition < partitions; partition++) {
          targets.push({ topic, topicId, partition, keyCount });
        }
      }
    } finally {
      await client.close();
    }
    return new WorkloadRun(stage, script, targets, host.groups !== undefined);
  }

  private constructor(stage: Stage, script: Script, targets: Target[], hasGroupLink: boolean) {
    const { workload, topics, concurrency } = script;
    this.#stage = stage;
    this.#script = script;
    this.#targets = targets;
    this.#cast = workload.cast({ topics, random: stage.random.fork(), hasGroupLink });
    const { soloists = {}, roles, consumers = {} } = this.#cast;
    this.#roles = this.#play([...dealRoles(soloists, 1), ...dealRoles(roles, concurrency)]);
    this.#consumers = this.#play(dealRoles(consumers, concurrency));
  }

  /** Resolves once every client has ended. It rejects as soon as one has met a bug. */
  get ended(): Promise<unknown> {
    return Promise.all([this.#roles, this.#consumers]);
  }

  /** Ends the clients, demands that the healed cluster catch up, and reads every replica back. */
  async finish(expected: Expected, lastDemands?: (auditor: Auditor) => Promise<unknown>) {
    const { pace, history } = this.#stage;
    pace.enter('draining');
    await this.#roles;

    const auditor = new Auditor('audit', this.#stage.hostFor('audit'), history);
    const audit = new FinalAudit(auditor, expected, this.#script.topics);
    const areNodesBack = await audit.areNodesBack();
    if (areNodesBack) await this.#cast.drain?.(auditor, this.#targets);
    pace.enter('over');
    await this.#consumers;
    if (areNodesBack) {
      await this.#cast.settle?.(auditor, this.#targets);
      await audit.readBack();
      await lastDemands?.(auditor);
    }
    await auditor.client.close();
  }

  #play(parts: readonly [string, Role][]): Promise<unknown> {
    const stage = this.#stage;
    const plays = parts.map(async ([name, role]) => {
      const worker = new Worker(name, stage.hostFor(name), stage.history);
      await role(worker, this.#targets, stage.pace).finally(() => worker.client.close());
    });
    return Promise.all(plays);
  }
}
