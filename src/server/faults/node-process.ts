import type { ChildProcess } from 'node:child_process';
import { closeSync, openSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { KeelsonError } from '../../model/errors.ts';
import type { LocalMember } from '../local-layout.ts';
import {
  DATA_FOLDER,
  exitCause,
  MAIN,
  nodeArguments,
  nodeFolder,
  stderrPath,
} from '../node-folder.ts';
import type { ClusterNode } from '../start-cluster.ts';
import type { MovedPort } from './preload.ts';
import { spawnTethered } from './tether.ts';

/** Loaded with `--require`, since `--import` would start the thread pool before the command sizes it. */
const PRELOAD = fileURLToPath(new URL('preload.js', import.meta.url));
const MAX_STOP_MS = 60_000;
const ENDINGS_ON_REQUEST = ['status 0', 'SIGTERM', 'SIGKILL'];

export interface FaultyNode extends ClusterNode {
  /** Undefined while it is down. */
  readonly pid: number | undefined;
  /** It runs and has joined its cluster. */
  readonly joined: boolean;
  readonly frozen: boolean;
  readonly clockOffsetMs: number;
  /** Sends SIGKILL, and resolves once the process has gone. */
  kill(): Promise<void>;
  /** Sends SIGSTOP. Its connections stay open, and nothing answers on them. */
  freeze(): void;
  thaw(): void;
  /** Moves its wall clock, and not its timers. That lasts across restarts. */
  jumpClock(byMs: number): void;
}

/** One life of the process. */
interface Run {
  readonly child: ChildProcess;
  readonly ready: Promise<void>;
  readonly exited: Promise<void>;
  /** From the node's addresses to the ports that it really listens on. */
  readonly ports: Map<number, number>;
  hasJoined: boolean;
  isFrozen: boolean;
  isEnding: boolean;
}

/** `keelson start` in a child process, behind proxies. Its properties file is already written. */
export class NodeProcess implements FaultyNode, LocalMember {
  readonly id: number;
  readonly grpc: string;
  readonly peer: string;
  readonly kafka: string;
  readonly http: string;
  readonly dataDir: string;
  /** Each time that it stopped by itself, or did not start or stop. */
  readonly failures: KeelsonError[] = [];
  readonly #dir: string;
  #run: Run | undefined;
  #clockOffsetMs = 0;
  #isReleased = false;

  constructor(dir: string, member: Omit<LocalMember, 'dataDir'>) {
    this.id = member.id;
    this.grpc = member.grpc;
    this.peer = member.peer;
    this.kafka = member.kafka;
    this.http = member.http;
    this.dataDir = join(nodeFolder(dir, member.id), DATA_FOLDER);
    this.#dir = dir;
  }

  get pid(): number | undefined {
    return this.#run?.child.pid;
  }

  get running(): boolean {
    return this.#run !== undefined;
  }

  get joined(): boolean {
    return this.#run !== undefined && this.#run.hasJoined && !this.#run.isEnding;
  }

  get frozen(): boolean {
    return this.#run?.isFrozen ?? false;
  }

  get clockOffsetMs(): number {
    return this.#clockOffsetMs;
  }

  portBehind(port: number): number | undefined {
    return this.#run?.ports.get(port);
  }

  async start(): Promise<void> {
    if (this.#run?.isEnding) await this.#run.exited;
    if (this.#isReleased) throw new KeelsonError('UNAVAILABLE', 'The cluster has been stopped.');
    await (this.#run ??= this.#launch()).ready;
  }

  async stop(): Promise<void> {
    const timer = setTimeout(() => {
      const message = `Node ${this.id} was killed, ${MAX_STOP_MS / 1000} s after it was asked to stop.`;
      this.failures.push(new KeelsonError('TIMED_OUT', message));
      void this.kill();
    }, MAX_STOP_MS);
    this.thaw();
    await this.#end('SIGTERM');
    clearTimeout(timer);
  }

  async restart(): Promise<void> {
    await this.stop();
    await this.start();
  }

  kill(): Promise<void> {
    return this.#end('SIGKILL');
  }

  freeze(): void {
    if (!this.#run) throw new KeelsonError('INVALID_REQUEST', `Node ${this.id} is down.`);
    this.#run.isFrozen = this.#run.child.kill('SIGSTOP');
  }

  thaw(): void {
    if (this.#run?.child.kill('SIGCONT')) this.#run.isFrozen = false;
  }

  jumpClock(byMs: number): void {
    if (!Number.isSafeInteger(byMs)) {
      throw new KeelsonError(
        'INVALID_REQUEST',
        `A clock jumps by whole milliseconds, not ${byMs}.`,
      );
    }
    this.#clockOffsetMs += byMs;
    // If the process has just gone, its successor starts with the offset.
    this.#run?.child.send(this.#clockOffsetMs, () => {});
  }

  /** Kills it for good. */
  release(): Promise<void> {
    this.#isReleased = true;
    return this.kill();
  }

  async #end(signal: 'SIGTERM' | 'SIGKILL'): Promise<void> {
    if (!this.#run) return;
    this.#run.isEnding = true;
    this.#run.child.kill(signal);
    await this.#run.exited;
  }

  #launch(): Run {
    const [dir, id] = [this.#dir, this.id];
    const stderr = openSync(stderrPath(dir, id), 'w');
    const command = [process.execPath, '--require', PRELOAD, MAIN, ...nodeArguments(dir, id)];
    const env = { ...process.env, KEELSON_CLOCK_OFFSET_MS: String(this.#clockOffsetMs) };
    const cwd = nodeFolder(dir, id);
    const { child, cut } = spawnTethered(command, { cwd, env, stdout: 'pipe', stderr, ipc: true });
    closeSync(stderr);
    const ports = new Map<number, number>();
    child.on('message', ({ asked, bound }: MovedPort) => ports.set(asked, bound));

    const ended = new Promise<string>((resolve) => {
      child.on('error', ({ message }) => resolve(message));
      child.once('exit', (code, signal) => resolve(signal ?? `status ${code}`));
    });
    const cause = ended.then((how) => {
      cut();
      this.#run = undefined;
      // A stop that was asked for can still go wrong.
      if (run.isEnding && ENDINGS_ON_REQUEST.includes(how)) {
        return new KeelsonError('UNAVAILABLE', `Node ${id} stopped before it joined.`);
      }
      const failure = exitCause(
        dir,
        id,
        run.hasJoined ? 'stopped by itself' : 'did not start',
        how,
      );
      this.failures.push(failure);
      return failure;
    });
    const ready = new Promise<void>((resolve, reject) => {
      child.stdout?.once('data', () => {
        run.hasJoined = true;
        resolve();
      });
      void cause.then(reject);
    });
    const flags = { hasJoined: false, isFrozen: false, isEnding: false };
    const run: Run = { child, ready, exited: cause.then(() => {}), ports, ...flags };
    return run;
  }
}
