import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import type { SettingTexts } from '../../src/model/settings.ts';
import { LOOPBACK, memberSettings, type LocalMember } from '../../src/server/local-layout.ts';
import { freePorts } from '../../test/interop/peers/free-ports.ts';
import { launch, type Command } from '../../test/interop/peers/program.ts';
import { BROKER_COUNT, type Broker } from './cluster.ts';

const MAIN = fileURLToPath(new URL('../../src/cli/keelson.cjs', import.meta.url));
const PROFILER = new URL('./profiler.js', import.meta.url).href;
const KEPT_WARNING_CHARACTERS = 2000;

export interface KeelsonOptions {
  readonly set?: SettingTexts;
  readonly profile?: string;
  /** The URL of a module that each node loads first, in place of the profiler. `tell` reaches it. */
  readonly preload?: string;
  /** The hard and soft limit on each node's open files. */
  readonly openFiles?: number | undefined;
}

export const keelsonCommand = (...args: string[]): Command => ({
  program: process.execPath,
  args: [MAIN, ...args],
});

export async function keelsonBrokers(
  folder: string,
  options: KeelsonOptions,
  secure?: SettingTexts,
): Promise<Broker[]> {
  const addresses = (await freePorts(4 * BROKER_COUNT)).map((port) => `${LOOPBACK}:${port}`);
  const members = Array.from({ length: BROKER_COUNT }, (_, index) => ({
    id: index + 1,
    dataDir: join(folder, `${index + 1}`),
    grpc: addresses.pop()!,
    peer: addresses.pop()!,
    kafka: addresses.pop()!,
    http: addresses.pop()!,
  }));
  return members.map((member) => {
    const protocols = secure && {
      ...secure,
      'listener.security.protocol.map': 'GRPC:SSL,KAFKA:SSL',
    };
    const settings = { ...options.set, ...memberSettings(member, members, protocols) };
    return new KeelsonBroker(member, settings, options);
  });
}

class KeelsonBroker implements Broker {
  readonly id: number;
  readonly kafka: string;
  readonly grpc: string;
  readonly #command: Command;
  readonly #preload: string | undefined;
  #child: ChildProcess | undefined;
  #remarks = '';

  constructor({ id, kafka, grpc }: LocalMember, settings: SettingTexts, options: KeelsonOptions) {
    const { openFiles, profile, preload = profile && PROFILER } = options;
    this.id = id;
    this.kafka = kafka;
    this.grpc = grpc;
    this.#preload = preload;
    const flags = Object.entries(settings).map(([name, value]) => `--set=${name}=${value}`);
    const { program, args } = keelsonCommand('start', ...flags);
    // `--import` would start the thread pool before the command has sized it.
    const node = { program, args: preload ? ['--require', fileURLToPath(preload), ...args] : args };
    this.#command = openFiles
      ? { program: 'prlimit', args: [`--nofile=${openFiles}`, program, ...node.args] }
      : node;
  }

  get pid(): number | undefined {
    return this.#child?.pid;
  }

  start(): Promise<void> {
    const child = launch(this.#command, ['ignore', 'pipe', 'pipe', this.#preload ? 'ipc' : null]);
    this.#child = child.once('exit', () => (this.#child = undefined));
    child.stderr!.setEncoding('utf8').on('data', (text: string) => {
      this.#remarks = (this.#remarks + text).slice(-KEPT_WARNING_CHARACTERS);
    });
    return new Promise((resolve, reject) => {
      child.stdout!.once('data', () => resolve());
      child.once('close', () => reject(new Error(`Node ${this.id} ended: ${this.#remarks}`)));
    });
  }

  async kill(): Promise<void> {
    if (this.#child?.kill('SIGKILL')) await once(this.#child, 'exit');
  }

  async stop(): Promise<void> {
    if (!this.#child?.kill('SIGTERM')) return;
    const [status] = (await once(this.#child, 'exit')) as [number | null];
    if (status !== 0) throw new Error(`Node ${this.id} did not stop cleanly: ${this.#remarks}`);
  }

  async profile(): Promise<(file: string) => Promise<void>> {
    await this.tell({});
    return async (file) => {
      await this.tell({ file });
    };
  }

  warnings(): string {
    return this.#remarks;
  }

  async tell(message: object): Promise<unknown> {
    if (!this.#child) throw new Error(`Node ${this.id} has ended.`);
    this.#child.send(message);
    return (await once(this.#child, 'message', { signal: AbortSignal.timeout(60_000) }))[0];
  }
}
