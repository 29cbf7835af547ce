/** The one implementation of faults on real nodes: for `verify run`, `cluster fault` and `startCluster()`. */
import { setTimeout as sleep } from 'node:timers/promises';
import { KeelsonError } from '../../model/errors.ts';
import type { SettingTexts } from '../../model/settings.ts';
import { LOOPBACK, memberSettings, type LocalMember } from '../local-layout.ts';
import { DATA_FOLDER, writeProperties } from '../node-folder.ts';
import type { Cluster } from '../start-cluster.ts';
import { NodeProcess, type FaultyNode } from './node-process.ts';
import { ProxyNetwork, type DroppedReply, type Mend, type Party } from './proxy-network.ts';

const PROTOCOLS = ['grpc', 'peer', 'kafka', 'http'] as const;
const MAX_FOUNDING_MS = 120_000;
const MAX_DELAY_MS = 2 ** 31 - 1;

export interface LinkOptions {
  /** The other side. By default it is every other node, and clients still reach both sides. */
  readonly from?: readonly Party[] | undefined;
  /** Only what the first side sends is affected. */
  readonly oneWay?: boolean | undefined;
}

export interface FaultyCluster extends Cluster {
  readonly nodes: readonly FaultyNode[];
  readonly droppedReplies: readonly DroppedReply[];
  node(id: number): FaultyNode;
  /** Holds back all that passes between two sides, as TCP would. It arrives after the mending. */
  partition(side: readonly Party[], options?: LinkOptions): Mend;
  delay(side: readonly Party[], delayMs: number, options?: LinkOptions): Mend;
  /** Resets a node's connections, or those for which `picks` says so, and counts them. */
  resetConnections(id: number, picks?: () => boolean): number;
  /** The next commit to succeed has its connection reset in place of its reply. 0 calls that off. */
  dropCommitReply(count?: number): void;
  /** Ends every fault, starts the nodes that are down, and resolves once they have joined. */
  heal(): Promise<void>;
}

const refusal = (message: string) => new KeelsonError('INVALID_REQUEST', message);

/** Nodes in processes of their own, each behind proxies that hold its addresses. */
export class ProcessCluster implements FaultyCluster {
  readonly nodes: NodeProcess[] = [];
  readonly network = new ProxyNetwork();
  readonly #dir: string;
  readonly #afterStop: () => Promise<void>;

  constructor(dir: string, afterStop = async () => {}) {
    this.#dir = dir;
    this.#afterStop = afterStop;
  }

  get grpc(): string[] {
    return this.nodes.map(({ grpc }) => grpc);
  }

  get kafka(): string[] {
    return this.nodes.map(({ kafka }) => kafka);
  }

  get droppedReplies(): readonly DroppedReply[] {
    return this.network.droppedReplies;
  }

  /** Starts a new cluster on free ports. */
  async found(nodeCount: number, settings: SettingTexts, signal?: AbortSignal): Promise<void> {
    for (let id = 1; id <= nodeCount; id++) await this.add(id);
    for (const node of this.nodes) {
      const own = { ...memberSettings(node, this.nodes), 'log.dirs': DATA_FOLDER };
      writeProperties(this.#dir, node.id, { ...settings, ...own });
    }
    const giveUp = sleep(MAX_FOUNDING_MS, undefined, { signal, ref: false }).then(
      () =>
        new KeelsonError('TIMED_OUT', `The nodes took over ${MAX_FOUNDING_MS / 1000} s to join.`),
      () => new KeelsonError('CANCELLED', 'The start of the cluster was interrupted.'),
    );
    const outcome = await Promise.race([
      Promise.all(this.nodes.map((node) => node.start())),
      giveUp,
    ]);
    if (outcome instanceof KeelsonError) throw outcome;
  }

  /** Takes a node's addresses, or free ones, and does not start it. */
  async add(id: number, wanted?: LocalMember): Promise<NodeProcess> {
    let node: NodeProcess | undefined = undefined;
    const addresses = { grpc: '', peer: '', kafka: '', http: '' };
    for (const protocol of PROTOCOLS) {
      const port = await this.network
        .listen(id, protocol, Number(wanted?.[protocol].split(':')[1] ?? 0), (outer) =>
          node?.portBehind(outer),
        )
        .catch(async ({ message }: Error) => {
          await this.network.close(id);
          throw new KeelsonError('LISTENER_UNUSABLE', `Node ${id} did not start. ${message}.`);
        });
      addresses[protocol] = `${LOOPBACK}:${port}`;
    }
    node = new NodeProcess(this.#dir, { id, ...addresses });
    this.nodes.push(node);
    return node;
  }

  node(id: number): NodeProcess {
    const node = this.nodes.find((one) => one.id === id);
    if (!node) throw refusal(`The cluster has no node ${id}.`);
    return node;
  }

  partition(side: readonly Party[], options?: LinkOptions): Mend {
    return this.#obstruct(side, Infinity, options);
  }

  delay(side: readonly Party[], delayMs: number, options?: LinkOptions): Mend {
    if (delayMs > 0 && delayMs <= MAX_DELAY_MS) return this.#obstruct(side, delayMs, options);
    throw refusal(`A delay is from 1 to ${MAX_DELAY_MS} ms, not ${delayMs}.`);
  }

  resetConnections(id: number, picks = () => true): number {
    return this.network.reset(this.node(id).id, picks);
  }

  dropCommitReply(count = 1): void {
    if (!Number.isInteger(count) || count < 0) throw refusal(`${count} is no count of replies.`);
    this.network.repliesToDrop = count;
  }

  /** Ends every fault, but leaves a node that is down as it is. */
  mend(): void {
    this.network.clear();
    this.dropCommitReply(0);
    for (const node of this.nodes) {
      node.thaw();
      node.jumpClock(-node.clockOffsetMs);
    }
  }

  async heal(): Promise<void> {
    this.mend();
    await Promise.all(this.nodes.map((node) => node.start()));
  }

  /** Leaves no process or port. */
  async release(): Promise<void> {
    await Promise.all(this.nodes.map((node) => node.release()));
    await this.network.close();
    await this.#afterStop();
  }

  async stop(): Promise<void> {
    await this.release();
    const [failure] = this.nodes.flatMap(({ failures }) => failures);
    if (failure) throw failure;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.stop();
  }

  #obstruct(side: readonly Party[], delayMs: number, options: LinkOptions = {}): Mend {
    const others =
      options.from ?? this.nodes.map(({ id }) => id).filter((id) => !side.includes(id));
    for (const party of [...side, ...others]) if (party !== 'clients') this.node(party);
    if (side.length === 0 || others.length === 0)
      throw refusal('Nobody is on one of the two sides.');
    const shared = side.find((party) => others.includes(party));
    if (shared !== undefined) throw refusal(`Both sides have ${shared}.`);
    const back = options.oneWay ? [] : [{ from: [...others], to: [...side], delayMs }];
    return this.network.obstruct({ from: [...side], to: [...others], delayMs }, ...back);
  }
}
