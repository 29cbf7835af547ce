/** A cluster of real Kafka processes on loopback, each both a broker and a KRaft voter. */
import type { ChildProcess } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { closeSync, openSync } from 'node:fs';
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { freePorts } from './free-ports.ts';
import { kafkaCommand, runKafkaTool } from './kafka.ts';
import { launch, type Command } from './program.ts';

export interface KafkaOptions {
  /** One unless given. */
  readonly nodes?: number;
  /** Where its folder goes. By default, among the temporary files. */
  readonly parent?: string;
  /** For every node's `server.properties`. */
  readonly settings?: Readonly<Record<string, string | number | boolean>>;
  /** For one node's, given the listeners that it would have. */
  readonly settingsOf?: (id: number, listeners: string) => KafkaOptions['settings'];
  /** In place of those that Kafka's start script passes. */
  readonly jvmOptions?: readonly string[];
}

export interface KafkaCluster {
  /** Every node's `host:port`, with commas. */
  readonly bootstrap: string;
  readonly nodes: readonly KafkaNode[];
  /** Kills every node, and deletes its data. */
  stop(): Promise<void>;
}

const STOCK_JVM = [
  '-Xmx1G',
  '-Xms1G',
  '-XX:+UseG1GC',
  '-XX:MaxGCPauseMillis=20',
  '-XX:InitiatingHeapOccupancyPercent=35',
  '-XX:+ExplicitGCInvokesConcurrent',
  '-XX:MaxInlineLevel=15',
];

const START_TIMEOUT_MS = 180_000;

export class KafkaNode {
  readonly id: number;
  /** The `host:port` for clients. */
  readonly address: string;
  readonly #command: Command;
  readonly #logFile: string;
  #child: ChildProcess | undefined;

  constructor(id: number, address: string, command: Command, logFile: string) {
    this.id = id;
    this.address = address;
    this.#command = command;
    this.#logFile = logFile;
  }

  /** Undefined unless it is running. */
  get pid(): number | undefined {
    return this.#child?.pid;
  }

  /** Launches at once, and resolves when the node serves clients, for which it needs a quorum. */
  async start(): Promise<void> {
    if (this.#child) throw new Error(`Kafka node ${this.id} is running already.`);
    const log = openSync(this.#logFile, 'w');
    this.#child = launch(this.#command, ['ignore', log, log]);
    this.#child.once('exit', () => (this.#child = undefined));
    closeSync(log);

    for (const deadline = Date.now() + START_TIMEOUT_MS; ; await setTimeout(100)) {
      const written = await readFile(this.#logFile, 'utf8');
      if (written.includes('Kafka Server started')) return;
      if (!this.#child || Date.now() > deadline) {
        throw new Error(`Kafka node ${this.id} did not start:\n${written.slice(-4000)}`);
      }
    }
  }

  /** Resolves when the process has gone. `SIGTERM` lets it shut down in order. */
  async kill(signal: 'SIGKILL' | 'SIGTERM' = 'SIGKILL'): Promise<void> {
    if (this.#child?.kill(signal)) await once(this.#child, 'exit');
  }
}

export async function startKafka(options: KafkaOptions = {}): Promise<KafkaCluster> {
  const cluster = await formatKafka(options);
  try {
    await Promise.all(cluster.nodes.map((node) => node.start()));
  } catch (error) {
    await cluster.stop();
    throw error;
  }
  return cluster;
}

/** A cluster whose nodes have yet to be started, so that their launch can be timed alone. */
export async function formatKafka(options: KafkaOptions = {}): Promise<KafkaCluster> {
  const { nodes: count = 1, settings = {}, jvmOptions = STOCK_JVM } = options;
  const addresses = (await freePorts(2 * count)).map((port) => `127.0.0.1:${port}`);
  const controllers = addresses.splice(count);
  const folder = await mkdtemp(join(options.parent ?? tmpdir(), 'kafka-'));
  const clusterId = randomBytes(16).toString('base64url');
  const replicas = Math.min(3, count);

  const nodes: KafkaNode[] = [];
  const stop = async () => {
    await Promise.all(nodes.map((node) => node.kill()));
    await rm(folder, { recursive: true, force: true });
  };
  try {
    for (const [index, address] of addresses.entries()) {
      const id = index + 1;
      const file = join(folder, `${id}.properties`);
      const listeners = `PLAINTEXT://${address},CONTROLLER://${controllers[index]}`;
      const properties = Object.entries({
        'process.roles': 'broker,controller',
        'node.id': id,
        'log.dirs': join(folder, `${id}`),
        listeners,
        'controller.listener.names': 'CONTROLLER',
        'controller.quorum.voters': controllers.map((at, place) => `${place + 1}@${at}`).join(),
        'offsets.topic.replication.factor': replicas,
        'transaction.state.log.replication.factor': replicas,
        'transaction.state.log.min.isr': Math.min(2, count),
        ...settings,
        ...options.settingsOf?.(id, listeners),
      });
      await writeFile(file, properties.map((pair) => `${pair.join('=')}\n`).join(''));
      await runKafkaTool('kafka.tools.StorageTool', [
        'format',
        `--cluster-id=${clusterId}`,
        '-c',
        file,
      ]);
      const command = await kafkaCommand('kafka.Kafka', [file], [...jvmOptions, '-DlogLevel=INFO']);
      nodes.push(new KafkaNode(id, address, command, join(folder, `${id}.log`)));
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return { bootstrap: addresses.join(), nodes, stop };
}
