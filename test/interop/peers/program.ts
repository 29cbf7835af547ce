/** Other people's programs as child processes, none of which outlives this one. */
import { spawn, type ChildProcess, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { text } from 'node:stream/consumers';

export interface Command {
  readonly program: string;
  readonly args: readonly string[];
  readonly env?: Readonly<Record<string, string>>;
  readonly cwd?: string;
}

const children = new Set<ChildProcess>();

process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
});

// Left to itself, a signal ends the process with no exit event.
for (const signal of ['SIGINT', 'SIGTERM'] as const) {
  process.once(signal, () => process.exit(128 + constants.signals[signal]));
}

export function launch(command: Command, stdio: SpawnOptions['stdio'] = 'pipe'): ChildProcess {
  const { program, args, env, cwd } = command;
  const child = spawn(program, args, { stdio, cwd, env: { ...process.env, ...env } });
  children.add(child);
  child.once('close', () => children.delete(child));
  // A program that ends before it has read its input says why in its exit status.
  child.stdin?.on('error', () => {});
  return child;
}

/** Its standard output. If it fails, this rejects with the end of what it wrote. */
export async function outputOf(child: ChildProcess): Promise<string> {
  const [output, errors, [status, signal]] = await Promise.all([
    text(child.stdout!),
    text(child.stderr!),
    once(child, 'close'),
  ]);
  if (status === 0) return output;
  const ending = `${child.spawnargs.join(' ')} ended with ${signal ?? status}`;
  throw new Error(`${ending}\n${output.slice(-2000)}\n${errors.slice(-6000)}`);
}

export function run(command: Command, input = ''): Promise<string> {
  const child = launch(command);
  child.stdin!.end(input);
  return outputOf(child);
}
