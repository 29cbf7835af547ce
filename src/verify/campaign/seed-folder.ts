import { mkdir, readdir, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { groupBy } from '../checkers/group-by.ts';
import { commandLine, type RunResult } from '../report/run-result.ts';
import { writeRun } from '../report/write-run.ts';
import type { Simulation } from '../simulate.ts';
import { formatEvent, type LoggedEvent } from '../simulator/event-log.ts';

export function resultOf(simulation: Simulation, replay: readonly string[] = []): RunResult {
  const { workload, seed, plan, verdict, doubt, anomalies, history, rarePaths } = simulation;
  const topics = plan.topics.map(
    ({ name, partitions, replicas }) => `${name} (${partitions} × ${replicas} replicas)`,
  );
  return {
    kind: 'simulation',
    title: `${workload}, seed ${seed}`,
    verdict,
    doubt,
    anomalies,
    history,
    faults: simulation.strikes
      .filter(({ hit }) => hit)
      .map(({ name, target, startMs, endMs }) => ({ name, target, startMs, endMs })),
    rarePaths,
    replay,
    facts: {
      Nodes: `${plan.voters + plan.observers}, of which ${plan.voters} began as voters`,
      Topics: topics.join(', '),
      'Lost requests and replies': `${plan.lossChance * 100}%`,
      Settings: Object.entries(plan.settings)
        .map((setting) => setting.join('='))
        .join(' '),
    },
  };
}

/** Writes the history, the report, the replay command, and a log for each node and for all. */
export async function writeSeed(folder: string, result: RunResult, events: readonly LoggedEvent[]) {
  const paths = await writeRun(folder, result);
  await writeFile(join(folder, 'replay.sh'), `${commandLine(result.replay)}\n`);
  const logs = join(folder, 'logs');
  await mkdir(logs, { recursive: true });
  // An earlier seed may have had more nodes.
  for (const name of await readdir(logs)) {
    if (/^(node-\d+|nemesis)\.log$/.test(name)) await rm(join(logs, name));
  }
  for (const [name, own] of [
    ['all', events] as const,
    ...groupBy(events, ({ source }) => source),
  ]) {
    await writeFile(
      join(logs, `${name}.log`),
      own.map((event) => `${formatEvent(event)}\n`).join(''),
    );
  }
  return paths;
}
