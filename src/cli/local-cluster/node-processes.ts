/**
 * A cluster's nodes are found by their command lines, each time. No pid is stored, so none can go
 * stale: a zombie has no command line, and whatever reuses a pid has another.
 */
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync, realpathSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { nodeFolder } from './cluster-folder.ts';

const KILL_AFTER_MS = 10_000;
const POLL_MS = 20;

export interface NodeProcess {
  readonly id: number;
  readonly pid: number;
}

export function nodeArguments(dir: string, id: number): [string, properties: string, string] {
  const realDir = existsSync(dir) ? realpathSync(dir) : resolve(dir);
  return ['start', join(nodeFolder(realDir, id), 'server.properties'), '--json'];
}

export function findNodeProcesses(dir: string): NodeProcess[] {
  return commandLines()
    .flatMap(([pid, line]) => {
      const id = Number(/node-(\d+)\/server\.properties --json$/.exec(line)?.[1]);
      return id > 0 && line.endsWith(` ${nodeArguments(dir, id).join(' ')}`) ? [{ id, pid }] : [];
    })
    .sort((one, other) => one.id - other.id);
}

/** Resolves, with the ids of those that were running, once they are gone. */
export async function stopNodes(dir: string): Promise<number[]> {
  const running = findNodeProcesses(dir);
  const remaining = () =>
    findNodeProcesses(dir).filter(({ pid }) => running.some((node) => node.pid === pid));
  signal(running, 'SIGTERM');
  // A frozen process takes SIGTERM only once it runs again.
  signal(running, 'SIGCONT');
  const killAtMs = performance.now() + KILL_AFTER_MS;
  for (let left = remaining(); left.length > 0; left = remaining()) {
    if (performance.now() > killAtMs) signal(left, 'SIGKILL');
    await sleep(POLL_MS);
  }
  return running.map(({ id }) => id);
}

function signal(processes: readonly NodeProcess[], name: NodeJS.Signals): void {
  for (const { pid } of processes) {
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
