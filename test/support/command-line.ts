import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { freePortRange } from './free-ports.ts';
import { scratchFolder } from './scratch-folder.ts';

export const MAIN = fileURLToPath(new URL('../../src/cli/keelson.cjs', import.meta.url));

// No test may follow the developer's own profile or variables to a cluster of theirs.
for (const name of Object.keys(process.env)) {
  if (/^KEELSON_(BOOTSTRAP|PROFILE|USER|PASSWORD|TLS|FROM|TO)(_|$)/.test(name))
    delete process.env[name];
}
process.env.XDG_CONFIG_HOME = join(tmpdir(), `keelson-no-config-${process.pid}`);
const env = process.env;

/** Words in strings are split; those in arrays are not. */
export const wordsOf = (parts) =>
  parts.flatMap((part) => (Array.isArray(part) ? part : part.split(' ')));

/** Starts `keelson`, and collects what it prints. */
export function launch(...parts) {
  const child = spawn(process.execPath, [MAIN, ...wordsOf(parts)], { env });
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
export const jsonBy =
  (run) =>
  async (...parts) => {
    const { status, stdout, stderr } = await run(...parts, '--json');
    if (status !== 0) throw new Error(`keelson ${parts.join(' ')}: ${stderr}`);
    return JSON.parse(stdout);
  };

export const keelsonJson = jsonBy(keelson);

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
