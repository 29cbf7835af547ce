import { setTimeout as sleep } from 'node:timers/promises';
import { Client } from '../../client/index.ts';
import type { SecurityOptions } from '../../client/security.ts';
import type { RunResult } from '../report/run-result.ts';
import { WorkloadRun } from '../workloads/workload-run.ts';
import { chooseFaults, conduct, newPrefix, type RunOptions, type Subject } from './conduct.ts';
import { keelsonAim } from './keelson-aim.ts';
import { OPERATOR_TIMEOUT_MS, workloadOf, type LocalRunOptions } from './local-run.ts';
import type { RealStage } from './real-stage.ts';

const SETUP_TIMEOUT_MS = 10_000;
const CLEAN_UP_MS = 30_000;
const RETRY_MS = 500;

export interface ClusterRunOptions extends RunOptions, Pick<LocalRunOptions, 'workload'> {
  /** The gRPC address of one or more nodes. */
  readonly bootstrap: string | readonly string[];
  readonly security?: SecurityOptions | undefined;
}

/** Runs a workload on a Keelson cluster that exists already. Its only faults are `ownFaults`. */
export function runOnCluster(options: ClusterRunOptions): Promise<RunResult> {
  return conduct(options, (stage) => clusterSubject(stage, options));
}

/** Tries for a while, since members take time to lapse. Gives the fact for the report. */
export async function cleanUp(prefix: string, attempt: () => Promise<void>): Promise<string> {
  for (const deadlineMs = performance.now() + CLEAN_UP_MS; ; await sleep(RETRY_MS)) {
    try {
      await attempt();
      return `The topics and groups named ${prefix}* were removed.`;
    } catch (error) {
      if (performance.now() < deadlineMs) continue;
      return `Topics or groups named ${prefix}* are left. ${(error as Error).message}`;
    }
  }
}

async function clusterSubject(stage: RealStage, options: ClusterRunOptions): Promise<Subject> {
  const { security, concurrency = 1 } = options;
  const workload = workloadOf(options.workload);
  const faults = chooseFaults(options.ownFaults ?? {}, options.faults);
  const connect = (bootstrap: ClusterRunOptions['bootstrap']) =>
    new Client({ ...security, bootstrap, timeoutMs: SETUP_TIMEOUT_MS });
  const scout = connect(options.bootstrap);
  const [{ brokers, clusterId }, quorum] = await Promise.all([
    scout.describeCluster(),
    scout.describeQuorum(),
  ]).finally(() => scout.close());
  const live = brokers.filter(({ fenced }) => !fenced);
  const nodes = new Map(live.map(({ id, grpc }) => [id, grpc]));
  const venue = { bootstrap: [...nodes.values()], prefix: newPrefix(), security };
  const hostFor = () => stage.hostAt(venue);
  const operator = new Client({ ...hostFor(), timeoutMs: OPERATOR_TIMEOUT_MS });
  let run: WorkloadRun;
  return {
    kind: 'cluster',
    workload,
    faults,
    overlap: 1,
    async start() {
      const { random, history, pace } = stage;
      const topics = workload.topics(random.fork(), () => Math.min(3, live.length));
      const script = { workload, topics, concurrency };
      return (run = await WorkloadRun.start({ random, history, pace, hostFor }, script));
    },
    aim: keelsonAim(operator, () => nodes, venue.prefix),
    finish: () => run.finish({ nodes, voters: quorum.voters.map(({ id }) => id) }),
    async close() {
      const client = connect(venue.bootstrap);
      const cleanup = await cleanUp(venue.prefix, () => removeOwn(client, venue.prefix));
      await client.close();
      return { facts: { cluster: clusterId, nodes: live.length, cleanup } };
    },
  };
}

/** A transactional id cannot be deleted. With no open transaction, it expires. */
async function removeOwn(client: Client, prefix: string): Promise<void> {
  for (const { transactionalId } of await client.listTransactions()) {
    if (transactionalId.startsWith(prefix)) await client.abortTransaction(transactionalId);
  }
  for (const { name } of await client.listTopics()) {
    if (name.startsWith(prefix)) await client.deleteTopic(name);
  }
  for (const { group } of await client.listGroups()) {
    if (group.startsWith(prefix)) await client.deleteGroup(group);
  }
}
