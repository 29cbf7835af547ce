/** Sends the same pre-encoded requests to the leaders, each as soon as another is acknowledged. */
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Content, Topic } from './topic.ts';

export interface Shape {
  readonly partitions: number;
  readonly connections: number;
  /** Requests in flight on each connection. */
  readonly window: number;
  readonly batchesPerRequest: number;
  readonly recordsPerBatch: number;
  readonly recordBytes: number;
}

export interface Load {
  /** How many have been acknowledged. */
  recordCount(): number;
  /** Of each request since the last call, if the shape has only one in flight. */
  takeLatenciesMs(): number[];
  /** Lets it run for that long, and rejects as soon as a write fails. */
  run(seconds: number): Promise<void>;
}

export const contentOf =
  ({ recordBytes, recordsPerBatch }: Shape): Content =>
  (partition, offset) =>
    Buffer.alloc(recordBytes, `${partition}:${offset % recordsPerBatch} `);

/** Loads the topic while `watch` runs, and then checks that it holds what was acknowledged. */
export async function underLoad<Value>(
  topic: Topic,
  shape: Shape,
  watch: (load: Load) => Promise<Value>,
): Promise<Value> {
  const { recordsPerBatch, window } = shape;
  const content = contentOf(shape);
  const targets = topic.cluster.brokers.flatMap((leader) =>
    chunksOf(topic.ledBy(leader), shape.batchesPerRequest).map((partitions) => {
      const request = topic.request(partitions, recordsPerBatch, content);
      return { leader, partitions, request, acknowledgedCount: 0 };
    }),
  );
  assert.equal(shape.connections % targets.length, 0, 'The leaders are not spread evenly.');
  const isSerial = shape.connections * window === 1;
  const latenciesMs: number[] = [];
  let stopping = false;
  const broken = signal();

  const senders = Array.from({ length: shape.connections }, (_, index) => {
    const target = targets[index % targets.length]!;
    const [begun, drained] = [signal(), signal()];
    let hasBegun = false;
    let inFlight = window;
    let sentAtMs = performance.now();
    const connection = topic.cluster.protocol.connect(target.leader, {
      acknowledged() {
        target.acknowledgedCount++;
        // V8 takes a slow path for a promise that is resolved twice.
        if (!hasBegun) begun.resolve();
        hasBegun = true;
        if (isSerial) {
          const nowMs = performance.now();
          latenciesMs.push(nowMs - sentAtMs);
          sentAtMs = nowMs;
        }
        if (!stopping) connection.send(target.request);
        else if (--inFlight === 0) drained.resolve();
      },
      failed: broken.reject,
    });
    for (let sent = 0; sent < window; sent++) connection.send(target.request);
    return { connection, begun, drained };
  });

  const unlessBroken = async (work: Promise<unknown>) => {
    await Promise.race([broken.promise, work]);
  };
  try {
    await unlessBroken(Promise.all(senders.map(({ begun }) => begun.promise)));
    const value = await watch({
      recordCount: () =>
        targets.reduce((sum, each) => sum + each.acknowledgedCount * each.partitions.length, 0) *
        recordsPerBatch,
      takeLatenciesMs: () => latenciesMs.splice(0),
      run: (seconds) => unlessBroken(sleep(seconds * 1000)),
    });
    stopping = true;
    await unlessBroken(Promise.all(senders.map(({ drained }) => drained.promise)));

    const endOffsets: number[] = [];
    for (const { partitions, acknowledgedCount } of targets) {
      for (const partition of partitions)
        endOffsets[partition] = acknowledgedCount * recordsPerBatch;
    }
    await topic.expect(endOffsets, content);
    return value;
  } finally {
    for (const { connection } of senders) connection.close();
  }
}

/** Writes at least that much, and gives the count of records. */
export async function fill(topic: Topic, shape: Shape, byteCount: number): Promise<number> {
  await underLoad(topic, shape, async (load) => {
    while (load.recordCount() * shape.recordBytes < byteCount) await load.run(0.02);
  });
  return topic.recordCount();
}

const chunksOf = (items: readonly number[], size: number) =>
  Array.from({ length: Math.ceil(items.length / size) }, (_, index) =>
    items.slice(index * size, (index + 1) * size),
  );

function signal() {
  let resolve!: () => void;
  let reject!: (error: Error) => void;
  const promise = new Promise<void>((...settlers) => ([resolve, reject] = settlers));
  return { promise, resolve, reject };
}
