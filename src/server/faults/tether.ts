import { spawn, type ChildProcess, type IOType, type SpawnOptions } from 'node:child_process';
import type { Writable } from 'node:stream';

/**
 * The program takes over the shell's pid. A second shell in its process group waits for the pipe on
 * descriptor 3 to close, and then kills that group, which no reused pid can be in.
 */
const SCRIPT = `sh -c 'read _ || kill -s KILL 0' <&3 >/dev/null 2>&1 & exec "$@" 3<&-`;

type Stream = IOType | number;

interface TetherOptions extends Pick<SpawnOptions, 'cwd' | 'env'> {
  readonly stdout: Stream;
  readonly stderr: Stream;
  /** Opens a channel for messages to a Node.js program. */
  readonly ipc?: boolean;
}

export interface Tethered {
  readonly child: ChildProcess;
  /** Kills the program, and whatever it has started. */
  readonly cut: () => void;
  /** Lets whatever the program has started live on. */
  readonly untie: () => void;
}

/**
 * Starts a program that cannot outlive this process, even if this one gets SIGKILL while the program
 * is frozen. A terminal's signals do not reach it.
 */
export function spawnTethered(command: readonly string[], options: TetherOptions): Tethered {
  const { stdout, stderr, ipc, ...rest } = options;
  const child = spawn('sh', ['-c', SCRIPT, 'sh', ...command], {
    ...rest,
    detached: true,
    stdio: ['ignore', stdout, stderr, 'pipe', ipc ? 'ipc' : 'ignore'],
  });
  const tether = (child.stdio[3] as Writable).on('error', () => {});
  return { child, cut: () => void tether.destroy(), untie: () => void tether.end('\n') };
}
