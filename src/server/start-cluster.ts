import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { createServer, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { KeelsonError, unwrap } from '../model/errors.ts';
import type { Operations } from '../model/operations.ts';
import { parseNodeSettings, type SettingTexts } from '../model/settings.ts';
import { GrpcPeerNetwork } from '../platform/grpc-peer-network.ts';
import type { Logger } from '../platform/ports.ts';
import { silentLogger } from '../platform/silent-logger.ts';
import type { FaultyCluster } from './faults/process-cluster.ts';
import {
  checkLocalCluster,
  LOOPBACK,
  memberSettings,
  refuseSecureFaults,
  type LocalMember,
} from './local-layout.ts';
import { SecurityFolder, type AdminCredentials } from './security-folder.ts';
import { launchNode, settingTexts, type RunningNode, type Settings } from './start-node.ts';

const TIMEOUT_MS = 30_000;

export interface TopicOptions {
  readonly name: string;
  readonly partitions?: number;
  readonly replicas?: number;
  readonly settings?: Settings;
}

export interface ClusterOptions {
  /** One by default. Ids count from 1; the first three nodes vote, and the rest observe. */
  readonly nodes?: number;
  readonly topics?: readonly (string | TopicOptions)[];
  /** For every node. */
  readonly settings?: Settings;
  /** Gives each node a logger. By default nothing is logged. */
  readonly logger?: (nodeId: number) => Logger;
  /** Runs each node in a process of its own, behind proxies, so that it can suffer faults. */
  readonly faults?: boolean;
  /** Puts TLS on every listener, and asks for a password. */
  readonly secure?: boolean;
}

/** Its addresses and its data stay the same across restarts. */
export interface ClusterNode {
  readonly id: number;
  readonly grpc: string;
  readonly kafka: string;
  readonly http: string;
  readonly dataDir: string;
  readonly running: boolean;
  /** Hands over what the node leads, and stops it. */
  stop(): Promise<void>;
  /** Resolves once the node has rejoined, which takes a majority of the voters. */
  start(): Promise<void>;
  restart(): Promise<void>;
}

export interface Cluster extends AsyncDisposable {
  readonly nodes: readonly ClusterNode[];
  /** Every node's gRPC address. */
  readonly grpc: string[];
  /** Every node's Kafka address. */
  readonly kafka: string[];
  node(id: number): ClusterNode;
  /** Stops every node and deletes the data. Rejects afterwards if a node had stopped by itself. */
  stop(): Promise<void>;
}

export interface SecureCluster extends Cluster {
  /** Spread it into the options of a `Client`. */
  readonly admin: AdminCredentials;
  /** It holds the authority, and issues client certificates. */
  readonly security: SecurityFolder;
}

/** Starts a real cluster in this process, on free ports and in a temporary folder. */
export function startCluster(options: ClusterOptions & { faults: true }): Promise<FaultyCluster>;
export function startCluster(options: ClusterOptions & { secure: true }): Promise<SecureCluster>;
export function startCluster(options?: ClusterOptions): Promise<Cluster>;
export async function startCluster(options: ClusterOptions = {}): Promise<Cluster> {
  const { nodes: nodeCount = 1, topics = [] } = options;
  checkLocalCluster(nodeCount, settingTexts(options.settings));
  refuseSecureFaults(options);
  if (options.faults) {
    const { startFaultyCluster } = await import('./faults/start-faulty-cluster.ts');
    return startFaultyCluster(options);
  }

  const dir = await mkdtemp(join(tmpdir(), 'keelson-'));
  const members: Member[] = [];
  const security = options.secure ? new SecurityFolder(join(dir, 'security')) : undefined;
  const release = async () => {
    await Promise.allSettled(members.map((member) => member.release()));
    await rm(dir, { recursive: true, force: true });
  };
  try {
    const secure = await security?.addNode();
    for (let id = 1; id <= nodeCount; id++) {
      const network = await GrpcPeerNetwork.listen(LOOPBACK, 0);
      members.push(new Member(id, join(dir, `node-${id}`), network, members, options, secure));
    }
    await Promise.all(members.map((member) => member.start()));
    for (const topic of topics) {
      await members[0]?.createTopic(typeof topic === 'string' ? { name: topic } : topic);
    }
  } catch (error) {
    await release();
    throw error;
  }

  const stop = async () => {
    await release();
    const cause = members.find((member) => member.failure)?.failure;
    if (cause) throw cause;
  };
  return {
    ...(security && { security, admin: await security.admin() }),
    nodes: members,
    grpc: members.map((member) => member.grpc),
    kafka: members.map((member) => member.kafka),
    node(id) {
      const member = members[id - 1];
      if (!member) throw new KeelsonError('INVALID_REQUEST', `The cluster has no node ${id}.`);
      return member;
    },
    stop,
    [Symbol.asyncDispose]: stop,
  };
}

class Member implements ClusterNode, LocalMember {
  readonly id: number;
  readonly dataDir: string;
  readonly peer: string;
  grpc = `${LOOPBACK}:0`;
  kafka = `${LOOPBACK}:0`;
  http = `${LOOPBACK}:0`;
  /** Why the node last stopped by itself. */
  failure: Error | undefined;
  readonly #members: readonly Member[];
  readonly #options: ClusterOptions;
  readonly #secure: SettingTexts | undefined;
  #firstNetwork: GrpcPeerNetwork | undefined;
  #run: { node: RunningNode; operations: Operations } | undefined;
  #placeholders: Server[] = [];
  #released = false;
  #lastStep: Promise<unknown> = Promise.resolve();

  constructor(
    id: number,
    dataDir: string,
    network: GrpcPeerNetwork,
    members: readonly Member[],
    options: ClusterOptions,
    secure: SettingTexts | undefined,
  ) {
    this.#secure = secure;
    this.id = id;
    this.dataDir = dataDir;
    this.peer = `${LOOPBACK}:${network.port}`;
    this.#firstNetwork = network;
    this.#members = members;
    this.#options = options;
  }

  get running(): boolean {
    return this.#run !== undefined;
  }

  async start(): Promise<void> {
    const { node } = await this.#inTurn(async () => (this.#run ??= await this.#launch()));
    const stoppedFirst = node.stopped.then((cause) => {
      throw cause ?? new KeelsonError('UNAVAILABLE', `Node ${this.id} stopped before it joined.`);
    });
    await Promise.race([node.ready, stoppedFirst]);
  }

  stop(): Promise<void> {
    return this.#inTurn(async () => {
      if (!this.#run) return;
      await this.#run.node.stop();
      await this.#holdPorts();
    });
  }

  async restart(): Promise<void> {
    await this.stop();
    await this.start();
  }

  release(): Promise<void> {
    return this.#inTurn(async () => {
      this.#released = true;
      await Promise.all([this.#run?.node.stop(), this.#firstNetwork?.close(), this.#freePorts()]);
    });
  }

  async createTopic({ name, partitions, replicas, settings }: TopicOptions): Promise<void> {
    if (!this.#run) throw this.failure;
    const request = {
      name,
      partitionCount: partitions,
      replicaCount: replicas,
      settings: settingTexts(settings),
    };
    unwrap(await this.#run.operations.createTopic(request, TIMEOUT_MS));
  }

  /** Starts and stops take effect in the order of their calls, awaited or not. */
  #inTurn<Value>(step: () => Promise<Value>): Promise<Value> {
    const result = this.#lastStep.then(step);
    this.#lastStep = result.catch(() => {});
    return result;
  }

  async #launch() {
    if (this.#released) throw new KeelsonError('UNAVAILABLE', 'The cluster has been stopped.');
    const settings = unwrap(
      parseNodeSettings({
        ...settingTexts(this.#options.settings),
        ...memberSettings(this, this.#members, this.#secure),
      }),
    );
    const logger = this.#options.logger?.(this.id) ?? silentLogger;
    const network = this.#firstNetwork;
    this.#firstNetwork = undefined;
    await this.#freePorts();
    const run = await launchNode(settings, logger, network);
    this.grpc = run.node.grpc;
    this.kafka = run.node.kafka;
    this.http = run.node.http;
    void run.node.stopped.then((cause) => {
      this.#run = undefined;
      this.failure ??= cause;
    });
    return run;
  }

  /** Keeps a parallel test from being given a stopped node's ports. */
  async #holdPorts(): Promise<void> {
    this.#placeholders = [this.grpc, this.peer, this.kafka, this.http].map((address) =>
      createServer((socket) => socket.resetAndDestroy()).listen(
        Number(address.split(':')[1]),
        LOOPBACK,
      ),
    );
    await Promise.all(this.#placeholders.map((server) => once(server, 'listening')));
  }

  async #freePorts(): Promise<void> {
    await Promise.all(this.#placeholders.splice(0).map((server) => once(server.close(), 'close')));
  }
}
