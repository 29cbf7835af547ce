import { existsSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Client } from '../../client/index.ts';
import { ProcessCluster } from '../../server/faults/process-cluster.ts';
import { checkLocalCluster } from '../../server/local-layout.ts';
import { settingTexts, type Settings } from '../../server/start-node.ts';
import type { RunResult } from '../report/run-result.ts';
import { WorkloadRun } from '../workloads/workload-run.ts';
import type { Workload } from '../workloads/workload.ts';
import { workloadsNamed, type WorkloadName } from '../workloads/workloads.ts';
import { conduct, refusal, type RunOptions, type Subject } from './conduct.ts';
import { keelsonAim } from './keelson-aim.ts';
import { drawLocalPlan } from './local-plan.ts';
import type { RealFault } from './nemesis.ts';
import { judgeLogs } from './node-logs.ts';
import type { LocalStrike } from './process-faults.ts';
import type { RealStage } from './real-stage.ts';

export const OPERATOR_TIMEOUT_MS = 1500;

/** Shows that a folder of nodes is an earlier run's, and may be deleted. */
const MARK = '.keelson-verify';

export interface LocalRunOptions extends RunOptions<LocalStrike> {
  /** The default is `log`. */
  readonly workload?: WorkloadName | Workload | undefined;
  /** The default is 3. */
  readonly nodes?: number | undefined;
  /** For every node. */
  readonly settings?: Settings | undefined;
}

export const workloadOf = (workload: WorkloadName | Workload = 'log'): Workload =>
  typeof workload === 'string' ? workloadsNamed([workload])[0]! : workload;

/** Starts nodes as local processes, and runs a workload on them under faults. */
export async function runOnProcesses(options: LocalRunOptions): Promise<RunResult> {
  const dir = join(options.out, 'nodes');
  const result = await conduct(options, (stage) => localSubject(stage, dir, options));
  if (result.verdict === 'valid') await rm(dir, { recursive: true });
  return result;
}

function localSubject(stage: RealStage, dir: string, options: LocalRunOptions): Subject {
  const { nodes = 3, concurrency = 1, ownFaults = {} } = options;
  const workload = workloadOf(options.workload);
  checkLocalCluster(nodes, settingTexts(options.settings));
  if (existsSync(dir) && !existsSync(join(dir, MARK))) {
    throw refusal(`${dir} exists, and no earlier run has made it. Choose another folder.`);
  }
  const damaged = new Set<number>();
  // Until then, and on any other node, damage is the broker's own doing.
  const beforeDamage = (id: number) => {
    if (damaged.size === 0) stage.history.note('nemesis', { type: 'damage' });
    damaged.add(id);
  };
  const wishes = { workload, nodes, faults: options.faults, ownFaults, beforeDamage };
  const plan = drawLocalPlan(wishes, stage.random.fork());
  const settings = { ...plan.settings, ...settingTexts(options.settings) };
  const cluster = new ProcessCluster(dir);
  const addresses = () => new Map(cluster.nodes.map(({ id, grpc }) => [id, grpc]));
  const hostFor = () => stage.hostAt({ bootstrap: cluster.grpc });
  let operator: Client;
  let run: WorkloadRun;

  const faults = [...plan.faults].map(([name, fault]): [string, RealFault] => [
    name,
    (strike) => fault({ ...strike, cluster, operator, node: cluster.node(strike.victim.id) }),
  ]);
  return {
    kind: 'processes',
    workload,
    faults: new Map(faults),
    overlap: plan.overlap,
    async start() {
      await rm(dir, { recursive: true, force: true });
      await mkdir(dir);
      await writeFile(join(dir, MARK), '');
      await cluster.found(nodes, settings, options.signal);
      operator = new Client({ ...hostFor(), timeoutMs: OPERATOR_TIMEOUT_MS });
      const { random, history, pace } = stage;
      const script = { workload, topics: plan.topics, concurrency };
      return (run = await WorkloadRun.start({ random, history, pace, hostFor }, script));
    },
    aim: (aim, random) => keelsonAim(operator, addresses)(aim, random),
    async finish() {
      // A node that cannot come back shows in the audit, and among the failures.
      cluster.heal().catch(() => {});
      await run.finish({ nodes: addresses(), voters: plan.lastingVoters });
    },
    async close() {
      await cluster.release();
      const lines = Object.entries(settings).map((pair) => pair.join('='));
      const facts = { nodes, settings: lines.join(', ') };
      return { ...(await judgeLogs(cluster.nodes, options.out, workload, damaged)), facts };
    },
  };
}
