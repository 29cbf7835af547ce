/** Short scripted scenarios on a simulated cluster, which call a node's operations directly. */
import { endOffsetOf } from '../../src/model/batch-header.ts';
import { unwrap } from '../../src/model/errors.ts';
import { decodeBatch, encodeBatch } from '../../src/model/records.ts';
import { SimulatedCluster } from '../../src/verify/simulator/simulated-cluster.ts';

const TIMEOUT_MS = 10_000;

/** Starts a cluster and runs the script on it. If the test fails, it shows what the nodes logged. */
export async function scenario(t, options, script) {
  const cluster = new SimulatedCluster(options);
  t.teardown(() => t.passed || t.log(cluster.log.toString()));
  await cluster.run(async () => {
    await cluster.start();
    await script(cluster);
  });
}

/** One partition on these replicas, the first of which leads. Calls go through the node given. */
export async function createPartition(cluster, replicas, { name = 'topic', settings = {} } = {}) {
  const request = { name, assignments: [replicas], settings };
  const { topicId } = unwrap(await cluster.controller.operations.createTopic(request, TIMEOUT_MS));
  const call = (node, operation, fields) =>
    new Promise((reply) =>
      node.operations[operation](
        { topicId, partition: 0, timeoutMs: TIMEOUT_MS, forward: true, ...fields },
        reply,
      ),
    );
  const fetch = (node, offset, options) =>
    call(node, 'fetch', {
      offset,
      maxBytes: 1 << 20,
      maxWaitMs: 0,
      fromFollower: false,
      ...options,
    });
  return {
    topicId,
    get state() {
      return cluster.partition(name);
    },
    get leader() {
      return cluster.leaderOf(name);
    },
    append(node, values, { producer, ...options } = {}) {
      const timestampMs = cluster.scheduler.clock().now();
      const records = [values]
        .flat()
        .map((text) => ({ key: null, value: Buffer.from(text), headers: [], timestampMs }));
      const batch = encodeBatch(records, { producer });
      return call(node, 'append', { batch, acks: 'all', ...options });
    },
    /** One batch of `[key, value]` pairs. A null value is a tombstone. */
    put(
      node,
      pairs,
      { timestampMs = cluster.scheduler.clock().now(), compression, producer, ...options } = {},
    ) {
      const records = pairs.map(([key, value]) => ({
        key: Buffer.from(key),
        value: value === null ? null : Buffer.from(value),
        headers: [],
        timestampMs,
      }));
      const batch = encodeBatch(records, { compression, producer });
      return call(node, 'append', { batch, acks: 'all', ...options });
    },
    /** Every batch that the replica which answers has committed and kept. */
    async batches(node, options) {
      const all = [];
      for (let offset = await this.startOffset(node); ; offset = endOffsetOf(all.at(-1))) {
        const { batches } = unwrap(await fetch(node, offset, options));
        if (batches.length === 0) return all;
        all.push(...batches);
      }
    },
    startOffset: async (node) => unwrap(await call(node, 'findOffset', { at: 'start' })).offset,
    trim: (node, offset) => node.operations.trim({ topicId, partition: 0, offset }, TIMEOUT_MS),
    /** What the node says of its own replica. */
    held: async (node) =>
      unwrap(await node.operations.describeReplicas(node.id, [topicId], TIMEOUT_MS)).replicas[0],
    endOffset: (node, options) => call(node, 'findOffset', { at: 'end', ...options }),
    fetch,
    /** Every value below the high watermark of the replica that answers. */
    async values(node, options) {
      const values = [];
      for (;;) {
        const { batches } = unwrap(await fetch(node, values.length, options));
        if (batches.length === 0) return values;
        values.push(...batches.flatMap(decodeBatch).map(({ value }) => String(value)));
      }
    },
  };
}
