/** A cluster that no one machine could run, on the simulator: its traffic when idle and at failovers. */
import assert from 'node:assert/strict';
import { remark, size, table } from '../../src/cli/output.ts';
import type { PartitionState } from '../../src/model/cluster.ts';
import { unwrap, type Result } from '../../src/model/errors.ts';
import { encodeBatch } from '../../src/model/records.ts';
import { SimulatedCluster } from '../../src/verify/simulator/simulated-cluster.ts';
import type { SimulatedNode } from '../../src/verify/simulator/simulated-node.ts';
import { NodeMeter, type Usage } from './node-meter.ts';

/** With this seed a message takes 0.2 to 1.2 ms, and one in a hundred twenty times as long. */
const SEED = 2;
const VOTERS = 3;
const TOPIC_PARTITIONS = 1000;
const TIMEOUT_MS = 30_000;
const IDLE_MS = 10_000;
/** Every failover is over by then, so that all are counted over the same time. */
const FAILOVER_MS = 3000;
const SAMPLED_WRITES = 20;

interface Place {
  readonly topicId: string;
  readonly partition: number;
}

class LargeCluster {
  readonly cluster: SimulatedCluster;
  readonly traffic: string[][] = [];
  readonly times: string[][] = [];
  readonly #meters: NodeMeter[];

  constructor(brokerCount: number) {
    this.#meters = Array.from({ length: brokerCount }, () => new NodeMeter());
    this.cluster = new SimulatedCluster({
      seed: SEED,
      voters: VOTERS,
      observers: brokerCount - VOTERS,
      wrapPorts: (ports, nodeId) => this.#meters[nodeId - 1]!.wrap(ports),
    });
  }

  async fill(partitionCount: number): Promise<void> {
    const { cluster } = this;
    await cluster.start();
    for (let made = 0; made < partitionCount; made += TOPIC_PARTITIONS) {
      const count = Math.min(TOPIC_PARTITIONS, partitionCount - made);
      const topic = { name: `topic-${made}`, partitionCount: count, replicaCount: 3, settings: {} };
      unwrap(await cluster.controller!.operations.createTopic(topic, TIMEOUT_MS));
    }
    await cluster.sleep(1000);
  }

  /** Adds a line for each role, with the node that sent the most bytes in it. */
  async count(phase: string, work: () => Promise<unknown>): Promise<void> {
    const { cluster } = this;
    remark(`Simulating: ${phase}.`);
    for (const meter of this.#meters) meter.take();
    await work();
    const busiest = new Map<string, Usage>();
    const { controller } = cluster;
    for (const node of cluster.readyNodes) {
      const usage = this.#meters[node.id - 1]!.take();
      const role = node === controller ? 'controller' : node.id <= VOTERS ? 'voter' : 'broker';
      if (usage.sentBytes > (busiest.get(role)?.sentBytes ?? 0)) busiest.set(role, usage);
    }
    for (const [index, role] of ['controller', 'voter', 'broker'].entries()) {
      const { sentMessages, sentBytes, receivedMessages, receivedBytes } = busiest.get(role)!;
      const sent = [String(sentMessages), size(sentBytes)];
      const received = [String(receivedMessages), size(receivedBytes)];
      this.traffic.push([index === 0 ? phase : ' ', role, ...sent, ...received]);
    }
  }

  /** Loses the node, and then has it return. */
  async failOver(loss: string, node: SimulatedNode, lose: () => void): Promise<void> {
    const { cluster } = this;
    const led = this.#find(({ leader }) => leader === node.id);
    const held = this.#find(({ replicas }) => replicas.includes(node.id));
    const witness = cluster.others(node).at(-1)!;
    const until = (what: string, places: Place[], holds: (state: PartitionState) => boolean) => {
      const { topicsById } = witness.operations.cluster;
      return cluster.until(what, () =>
        places.every(({ topicId, partition }) =>
          holds(topicsById.get(topicId)!.partitions[partition]!),
        ),
      );
    };
    const times = [loss, String(led.length)];
    const stopwatch = (startMs = cluster.scheduler.nowMs) => ({
      lap: () => times.push((cluster.scheduler.nowMs - startMs).toFixed(0)),
    });

    await this.count(`${loss}, ${FAILOVER_MS / 1000} s`, async () => {
      const [watch, window] = [stopwatch(), cluster.sleep(FAILOVER_MS)];
      lose();
      await until('others lead', led, ({ leader }) => leader !== node.id);
      await this.#writeToSome(witness, led);
      watch.lap();
      await window;
    });
    await this.count('until it leads again', async () => {
      const watch = stopwatch();
      await cluster.start();
      await until('it is in sync', held, ({ isr, doubted }) => isr.length - doubted.length === 3);
      watch.lap();
      await until('it leads again', led, ({ leader }) => leader === node.id);
      watch.lap();
    });
    this.times.push(times);
    await cluster.sleep(1000);
  }

  #find(matches: (state: PartitionState) => boolean): Place[] {
    return this.cluster.topics.flatMap(({ id: topicId, partitions }) =>
      partitions.flatMap((state, partition) => (matches(state) ? [{ topicId, partition }] : [])),
    );
  }

  async #writeToSome(through: SimulatedNode, places: readonly Place[]): Promise<void> {
    const step = Math.ceil(places.length / SAMPLED_WRITES);
    const timestampMs = this.cluster.scheduler.clock().now();
    const write = async (place: Place) => {
      const batch = encodeBatch([{ key: null, value: null, headers: [], timestampMs }]);
      const how = { acks: 'all', forward: true, timeoutMs: TIMEOUT_MS } as const;
      unwrap(
        await new Promise<Result<unknown>>((reply) =>
          through.operations.append({ ...place, ...how, batch }, reply),
        ),
      );
    };
    await Promise.all(places.filter((_, index) => index % step === 0).map(write));
  }
}

export async function simulateLargeCluster(brokers: number, partitions: number): Promise<string> {
  const large = new LargeCluster(brokers);
  const { cluster } = large;
  await cluster.run(async () => {
    await large.fill(partitions);
    await large.count(`idle, ${IDLE_MS / 1000} s`, () => cluster.sleep(IDLE_MS));
    const [killed, unpowered] = [cluster.node(VOTERS + 1), cluster.node(VOTERS + 2)];
    await large.failOver('a broker is killed', killed, () => killed.crash());
    await large.failOver('a broker loses power', unpowered, () => unpowered.losePower());
    const controller = cluster.controller!;
    await large.failOver('the controller is killed', controller, () => controller.crash());
  });
  const fencings = cluster.log.named('broker.fenced').length;
  assert.equal(fencings, large.times.length, 'Only the nodes that were lost are fenced.');
  return [
    `${brokers} simulated brokers, ${partitions} partitions of three replicas`,
    table(['', 'node', 'messages out', 'bytes', 'messages in', 'bytes'], large.traffic),
    table(
      ['', 'it led', 'ms to writes', 'ms from its start to in sync', 'to leading'],
      large.times,
    ),
  ].join('\n\n');
}
