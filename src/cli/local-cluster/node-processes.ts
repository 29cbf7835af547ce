/**
 * A cluster's nodes are found by their command lines, each time. No pid is stored, so none can go
 * stale: a zombie has no command line, and whatever reuses a pid has another.
 */
import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { nodeArguments, realFolder } from '../../server/node-folder.ts';

const KILL_AFTER_MS = 10_000;
const POLL_MS = 20;

export interface NodeProcess {
  readonly id: number;
  readonly pid: number;
}

export function findNodeProcesses(dir: string): NodeProcess[] {
  return commandLines()
    .flatMap(([pid, line]) => {
      const id = Number(/node-(\d+)\/server\.properties --json$/.exec(line)?.[1]);
      return id > 0 && line.endsWith(` ${nodeArguments(dir, id).join(' ')}`) ? [{ id, pid }] : [];
    })
    .sort((one, other) => one.id - other.id);
}

/** The process that holds the proxies and the nodes of a cluster that takes faults. */
export function findKeepers(dir: string): number[] {
  const ending = `/keeper.js ${realFolder(dir)}`;
  return commandLines().flatMap(([pid, line]) => (line.endsWith(ending) ? [pid] : []));
}

/** Stops these nodes, or all. Resolves, with the ids of those that were running, once they are gone. */
export async function stopNodes(dir: string, ids?: readonly number[]): Promise<number[]> {
  const running = findNodeProcesses(dir).filter(({ id }) => ids?.includes(id) ?? true);
  const pidsOf = (nodes: readonly NodeProcess[]) => nodes.map(({ pid }) => pid);
  await terminate(pidsOf(running), () => pidsOf(findNodeProcesses(dir)));
  // The nodes hand over through its proxies, so it goes last.
  if (!ids) await terminate(findKeepers(dir), () => findKeepers(dir));
  return running.map(({ id }) => id);
}

async function terminate(pids: readonly number[], findAlive: () => number[]): Promise<void> {
  const remaining = () => findAlive().filter((pid) => pids.includes(pid));
  signal(pids, 'SIGTERM');
  // A frozen process takes SIGTERM only once it runs again.
  signal(pids, 'SIGCONT');
  const killAtMs = performance.now() + KILL_AFTER_MS;
  for (let left = remaining(); left.length > 0; left = remaining()) {
    if (performance.now() > killAtMs) signal(left, 'SIGKILL');
    await sleep(POLL_MS);
  }
}

function signal(pids: readonly number[], name: NodeJS.Signals): void {
  for (const pid of pids) {
    try {
      process.kill(pid, name);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'ESRCH') throw error;
    }
  }
}

function commandLines(): [pid: number, line: string][] {
  // Small Linux images have no `ps`, and macOS has no /proc.
  if (process.platform !== 'linux') {
    const listing = execFileSync('ps', ['-xww', '-o', 'pid=,command='], { maxBuffer: Infinity });
    const rows = listing.toString().matchAll(/^ *(\d+) (.*)$/gm);
    return [...rows].map(([, pid, line = '']) => [Number(pid), line]);
  }
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name))
    .map((pid) => [Number(pid), linuxCommandLine(pid)]);
}

function linuxCommandLine(pid: string): string {
  try {
    return readFileSync(`/proc/${pid}/cmdline`, 'utf8').replaceAll('\0', ' ').trimEnd();
  } catch {
    return ''; // It has just gone.
  }
}
