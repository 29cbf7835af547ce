import { createReadStream, existsSync } from 'node:fs';
import { appendFile, readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { MAX_LOG_FILES } from '../../platform/node-log-files.ts';
import type { LogFields } from '../../platform/ports.ts';
import type { NodeProcess } from '../../server/faults/node-process.ts';
import { anomaly, type Anomaly } from '../checkers/anomaly.ts';
import { checkElections, ELECTED, isUnexcusedError, type NodeEvent } from '../node-errors.ts';
import type { Workload } from '../workloads/workload.ts';
import type { Aftermath } from './conduct.ts';

/** Keeps each node's log in `out`, and searches it. `damaged` are the nodes whose files were harmed. */
export async function judgeLogs(
  nodes: readonly Pick<NodeProcess, 'id' | 'dataDir' | 'failures'>[],
  out: string,
  { rarePaths = [] }: Pick<Workload, 'rarePaths'>,
  damaged: ReadonlySet<number>,
): Promise<Omit<Aftermath, 'facts'>> {
  const counts = new Map<string, number>();
  const anomalies: Anomaly[] = [];
  const elections: NodeEvent[] = [];
  for (const { id, dataDir, failures } of nodes) {
    const path = join(out, `node-${id}.log`);
    if (!(await keepLog(dataDir, path))) {
      const explanation = `Node ${id} logged more than it keeps, so errors may have gone unseen. Run for less long, or with a higher logger.level.`;
      anomalies.push(anomaly('undecided', explanation));
    }
    let complaint = failures[0]?.message;
    for await (const line of linesOf(path)) {
      const { event, text } = line;
      counts.set(event, (counts.get(event) ?? 0) + 1);
      if (isUnexcusedError(line, damaged.has(id))) complaint ??= `Node ${id} logged ${text}`;
      if (event === ELECTED)
        elections.push({ source: `node ${id}`, event, fields: JSON.parse(text) as LogFields });
    }
    if (complaint !== undefined) anomalies.push(anomaly('node-failure', complaint));
  }
  const events = rarePaths.filter((event) => !event.startsWith('fault.'));
  return {
    anomalies: [...checkElections(elections), ...anomalies],
    rarePaths: events.map((event) => ({ event, times: counts.get(event) ?? 0 })),
  };
}

/** Joins a node's log files, oldest first, into one. False if older ones may have been dropped. */
async function keepLog(dataDir: string, path: string): Promise<boolean> {
  const folder = join(dataDir, 'logs');
  const names = existsSync(folder) ? await readdir(folder) : [];
  await writeFile(path, '');
  for (const name of names.toSorted().toReversed()) {
    await appendFile(path, await readFile(join(folder, name)));
  }
  return names.length < MAX_LOG_FILES;
}

async function* linesOf(path: string) {
  for await (const text of createInterface({ input: createReadStream(path) })) {
    const [, level, event] = /^\{"level":"(\w+)".*"event":"([^"]+)"\}$/.exec(text) ?? [];
    if (level && event) yield { level, event, text };
  }
}
