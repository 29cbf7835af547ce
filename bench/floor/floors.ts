/** The rows' traffic, sent to bare nodes. Requests are as large as their batches alone. */
import { encodeBatch } from '../../src/model/records.ts';
import type { Shape } from '../load.ts';
import { BROKER_COUNT } from '../systems/cluster.ts';
import { residentMiB } from '../systems/usage.ts';
import type { Figures } from '../table/metrics.ts';
import { backToBack, paced, timed } from '../waiting.ts';
import type { BareNodes } from './bare-nodes.ts';
import { frameKind, READ_BYTES, sizePrefix } from './frames.ts';

const times = <Item>(length: number, make: (index: number) => Item) =>
  Array.from({ length }, (_, index) => make(index));

const frameOf = (kind: number, size = 1) =>
  Buffer.concat([sizePrefix(size), Buffer.alloc(size, kind)]);

function requestBytesOf({ batchesPerRequest, recordsPerBatch, recordBytes }: Shape): number {
  const record = { key: null, value: Buffer.alloc(recordBytes), headers: [], timestampMs: 0 };
  return batchesPerRequest * encodeBatch(times(recordsPerBatch, () => record)).length;
}

/** The rate is in records a second. */
export async function writeFloor(nodes: BareNodes, shape: Shape, seconds: number) {
  const request = frameOf(frameKind.write, requestBytesOf(shape));
  const latenciesMs: number[] = [];
  const callers = times(shape.connections, (index) => nodes.connect(index)).flatMap((send) =>
    times(shape.window, () => async () => {
      const startMs = performance.now();
      await send(request);
      latenciesMs.push(performance.now() - startMs);
    }),
  );
  const done = await backToBack(callers, seconds);
  const rate = (done.count * shape.batchesPerRequest * shape.recordsPerBatch) / done.seconds;
  return { rate, latenciesMs };
}

const tail = (nodes: BareNodes, took: (node: number, byteCount: number) => void) =>
  Promise.all(
    times(BROKER_COUNT, (node) =>
      nodes.connect(node, (bytes) => took(node, bytes))(frameOf(frameKind.tail)),
    ),
  );

/** In records a second, as the reader gets them. */
export async function tailFloor(nodes: BareNodes, shape: Shape, seconds: number): Promise<number> {
  let readBytes = 0;
  await tail(nodes, (_, byteCount) => (readBytes += byteCount));
  const tookSeconds = await timed(() => writeFloor(nodes, shape, seconds));
  const requestCount = readBytes / requestBytesOf(shape);
  return (requestCount * shape.batchesPerRequest * shape.recordsPerBatch) / tookSeconds;
}

/** From when each request was due until the reader has as many. */
export async function latencyFloor(
  nodes: BareNodes,
  shape: Shape,
  perSecond: number,
  seconds: number,
) {
  const requestBytes = requestBytesOf(shape);
  const request = frameOf(frameKind.write, requestBytes);
  const senders = times(shape.connections, (index) => nodes.connect(index));
  await Promise.all(senders.map((send) => send(request)));
  const unread = times(BROKER_COUNT, () => ({ dueTimesMs: [] as number[], byteCount: 0 }));
  const latenciesMs: number[] = [];
  await tail(nodes, (node, byteCount) => {
    const of = unread[node]!;
    for (of.byteCount += byteCount; of.byteCount >= requestBytes; of.byteCount -= requestBytes) {
      latenciesMs.push(performance.now() - of.dueTimesMs.shift()!);
    }
  });
  const writes: Promise<void>[] = [];
  await paced(perSecond * seconds, perSecond, (index, dueMs) => {
    unread[index % BROKER_COUNT]!.dueTimesMs.push(dueMs);
    writes.push(senders[index % senders.length]!(request));
  });
  await Promise.all(writes);
  return latenciesMs;
}

/** In bytes a second. */
export async function backlogFloor(nodes: BareNodes, seconds: number): Promise<number> {
  const request = frameOf(frameKind.read);
  const readers = times(BROKER_COUNT, (node) => nodes.connect(node));
  const done = await backToBack(
    readers.map((send) => () => send(request)),
    seconds,
  );
  return (done.count * READ_BYTES) / done.seconds;
}

/** In commits a second. Each step of a transaction is that many replicated writes at once. */
export async function transactionFloor(
  nodes: BareNodes,
  {
    producers,
    steps,
    recordBytes,
  }: { producers: number; steps: readonly number[]; recordBytes: number },
  seconds: number,
): Promise<number> {
  const request = frameOf(frameKind.write, recordBytes);
  const callers = times(producers, (producer) => {
    const senders = times(BROKER_COUNT, (node) => nodes.connect(producer + node));
    return async () => {
      for (const width of steps)
        await Promise.all(senders.slice(0, width).map((send) => send(request)));
    };
  });
  const done = await backToBack(callers, seconds);
  return done.count / done.seconds;
}

export async function startUpFloor(nodes: BareNodes): Promise<Figures> {
  await nodes.start();
  await nodes.connect(0)(frameOf(frameKind.write));
  return {
    seconds: (performance.now() - nodes.launchedAtMs) / 1000,
    'idle MiB/node': residentMiB(nodes.processes) / BROKER_COUNT,
  };
}
