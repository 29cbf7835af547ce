import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { freePortRange } from './free-ports.ts';
import { scratchFolder } from './scratch-folder.ts';

const MAIN = fileURLToPath(new URL('../../src/cli/main.js', import.meta.url));

/** Starts `keelson`, and collects what it prints. Words in strings are split; those in arrays are not. */
export function launch(...parts) {
  const args = parts.flatMap((part) => (Array.isArray(part) ? part : part.split(' ')));
  const child = spawn(process.execPath, [MAIN, ...args]);
  const [stdout, stderr] = [[], []];
  child.stdout.on('data', (chunk) => stdout.push(chunk));
  child.stderr.on('data', (chunk) => stderr.push(chunk));
  child.stdin.on('error', () => {});
  const printed = () => Buffer.concat(stdout);
  const finished = once(child, 'close').then(([status]) => ({
    status,
    stdout: printed(),
    stderr: Buffer.concat(stderr).toString(),
  }));
  return { child, printed, finished };
}

export function feed(input, ...parts) {
  const { child, finished } = launch(...parts);
  child.stdin.end(input);
  return finished;
}

export const keelson = (...parts) => feed('', ...parts);

/** Runs a command that must succeed, and parses what it prints. */
export async function keelsonJson(...parts) {
  const { status, stdout, stderr } = await keelson(...parts, '--json');
  if (status !== 0) throw new Error(`keelson ${parts.join(' ')}: ${stderr}`);
  return JSON.parse(stdout);
}

export async function until(condition) {
  const deadline = AbortSignal.timeout(60_000);
  while (!(await condition())) await sleep(20, undefined, { signal: deadline });
}

/** A folder and ports for `keelson cluster`, whose nodes are stopped when the test ends. */
export async function localCluster(t) {
  const dir = ['--dir', join(scratchFolder(t), 'a clüster')];
  const basePort = await freePortRange(t);
  t.teardown(() => keelson('cluster down', dir));
  const up = (...parts) => keelsonJson('cluster up', dir, `--base-port ${basePort}`, ...parts);
  return { dir, basePort, up, status: () => keelsonJson('cluster status', dir) };
}
