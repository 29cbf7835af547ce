import { setImmediate } from 'node:timers/promises';
import { Client } from '../../client/index.ts';
import type { PartitionState, TopicState } from '../../model/cluster.ts';
import { unwrap } from '../../model/errors.ts';
import { invariant } from '../../model/invariant.ts';
import { parseNodeSettings, type SettingTexts } from '../../model/settings.ts';
import { EventLog } from './event-log.ts';
import { groupLink } from './group-link.ts';
import { Scheduler } from './scheduler.ts';
import { seededRandom, type SeededRandom } from './seeded-random.ts';
import { SimulatedNetwork } from './simulated-network.ts';
import { endpointsOf, hostOf, SimulatedNode, type NodeOverrides } from './simulated-node.ts';
import { SimulatedTransport } from './simulated-transport.ts';

export interface ClusterOptions extends NodeOverrides {
  readonly seed?: number;
  /** Nodes are numbered from 1, voters first. There are three voters by default. */
  readonly voters?: number;
  readonly observers?: number;
  /** Nodes are dealt to this many racks in turn. */
  readonly racks?: number;
  readonly settings?: SettingTexts;
}

type Nodes = readonly SimulatedNode[];

const POLL_MS = 10;
const hostsOf = (nodes: Nodes) => nodes.map((node) => node.host);

/** They share one listener, since Node warns of more than ten. A rejection does not say whose it is. */
const running = new Set<Scheduler>();
const failAll = (error: unknown) => running.forEach((scheduler) => scheduler.fail(error));

/** Production nodes and clients on one simulated clock and network. */
export class SimulatedCluster {
  readonly scheduler = new Scheduler();
  readonly log = new EventLog(this.scheduler);
  readonly random: SeededRandom;
  readonly network: SimulatedNetwork;
  readonly nodes: Nodes;
  readonly #witness: ClusterOptions['witness'];
  #clientHosts = 0;

  constructor(options: ClusterOptions = {}) {
    const { seed = 1, voters = 3, observers = 0, racks = 0 } = options;
    this.#witness = options.witness;
    this.random = seededRandom(seed);
    this.network = new SimulatedNetwork(this.scheduler, this.random.fork(), options.witness);
    const ids = Array.from({ length: voters + observers }, (_, index) => index + 1);
    const firstVoters = ids.slice(0, voters).map((id) => `${id}@${endpointsOf(id).peer}`);
    const { scheduler, network, log } = this;
    this.nodes = ids.map((id) => {
      const settings = parseNodeSettings({
        'node.id': String(id),
        'broker.rack': racks > 0 ? `rack-${id % racks}` : '',
        'controller.quorum.voters': ids.length > 1 ? firstVoters.join() : '',
        // Journal files are preallocated, and these are held in memory.
        'journal.file.bytes': String(256 * 1024),
        ...options.settings,
      });
      const random = this.random.fork();
      return new SimulatedNode(unwrap(settings), { ...options, scheduler, network, log, random });
    });
    options.witness?.begin(this);
  }

  /** Runs a script in simulated time. A node's failure or an unhandled rejection rejects it. */
  async run<Value>(script: () => Promise<Value>): Promise<Value> {
    if (running.add(this.scheduler).size === 1) process.on('unhandledRejection', failAll);
    try {
      const value = await this.scheduler.run(script());
      // Node reports a rejection only when the real event loop turns.
      await setImmediate();
      return await this.scheduler.run(Promise.resolve(value));
    } finally {
      running.delete(this.scheduler);
      if (running.size === 0) process.off('unhandledRejection', failAll);
    }
  }

  /** Starts the nodes that are down, and waits until all are ready. */
  async start(): Promise<void> {
    for (const node of this.nodes) if (node.state === 'down') void node.start();
    await this.until('every node is ready', () => this.readyNodes.length === this.nodes.length);
  }

  node(id: number): SimulatedNode {
    const node = this.nodes[id - 1];
    invariant(node, `the cluster has a node ${id}`);
    return node;
  }

  others(...excluded: Nodes): Nodes {
    return this.nodes.filter((node) => !excluded.includes(node));
  }

  get readyNodes(): Nodes {
    return this.nodes.filter((node) => node.state === 'ready');
  }

  /** Of the ready nodes that take themselves for the controller, the best informed. */
  get controller(): SimulatedNode | undefined {
    return bestInformed(this.readyNodes.filter((node) => node.operations.controllerId === node.id));
  }

  /** These two are as the best informed ready node knows them. */
  get topics(): TopicState[] {
    return [...(bestInformed(this.readyNodes)?.operations.cluster.topicsById.values() ?? [])];
  }

  partition(topic: string, partition = 0): PartitionState | undefined {
    const view = bestInformed(this.readyNodes)?.operations.cluster;
    return view?.topicsByName.get(topic)?.partitions[partition];
  }

  leaderOf(topic: string, partition = 0): SimulatedNode | undefined {
    const leader = this.partition(topic, partition)?.leader;
    return this.nodes.find((node) => node.id === leader);
  }

  /** Holds what one group sends to another, in that direction only. Returns what mends it. */
  cut(from: Nodes, to: Nodes): () => void {
    return this.network.cut(hostsOf(from), hostsOf(to));
  }

  /** The same in both directions. Clients still reach every node. */
  separate(group: Nodes, from: Nodes = this.others(...group)): () => void {
    const mends = [this.cut(group, from), this.cut(from, group)];
    return () => mends.forEach((mend) => mend());
  }

  /** A new host from which to call the nodes. It can be given to `Client` as its options. */
  clientHost(host = `client-${++this.#clientHosts}`) {
    const clock = this.scheduler.clock();
    const port = this.network.attach(host, clock).port(host);
    const transport = new SimulatedTransport(port, clock, this.random.fork());
    transport.onLoss = (what) => this.#witness?.dropped(host, what);
    const bootstrap = this.nodes.map((node) => node.endpoints.grpc);
    const random = this.random.fork();
    return { bootstrap, transport, clock, random, groups: groupLink(this.nodes, clock, random) };
  }

  client(options: { timeoutMs?: number } = {}): Client {
    return new Client({ ...this.clientHost(), ...options });
  }

  sleep(delayMs: number): Promise<void> {
    return this.scheduler.sleep(delayMs);
  }

  /** Resolves to the first truthy value of `find`, and rejects if none comes in time. */
  async until<Value>(
    what: string,
    find: () => Value | false | undefined,
    timeoutMs = 60_000,
  ): Promise<Value> {
    for (let waitedMs = 0; waitedMs <= timeoutMs; waitedMs += POLL_MS) {
      const found = find();
      if (found) return found;
      await this.sleep(POLL_MS);
    }
    const states = this.nodes.map(({ id, state }) => `${hostOf(id)} is ${state}`).join(', ');
    throw new Error(`Waited ${timeoutMs} ms in vain until ${what} (${states}).`);
  }
}

function bestInformed(nodes: Nodes): SimulatedNode | undefined {
  const offsetOf = (node: SimulatedNode) => node.operations.cluster.offset;
  return nodes.toSorted((left, right) => offsetOf(right) - offsetOf(left))[0];
}
