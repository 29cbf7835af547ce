/** Fetch sessions and KIP-848 members that ask what Kafka's own consumer would, and when it would. */
import { randomUUID } from 'node:crypto';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { decodeResponse, encodeRequest } from '../../src/api/kafka/codec/frames.ts';
import type { Api, Decoded, Draft } from '../../src/api/kafka/codec/schema.ts';
import { Fetch } from '../../src/api/kafka/messages/data.ts';
import { FindCoordinator } from '../../src/api/kafka/messages/groups.ts';
import { ConsumerGroupHeartbeat } from '../../src/api/kafka/messages/membership.ts';
import { OffsetFetch } from '../../src/api/kafka/messages/offsets.ts';
import { BATCH_PREFIX_BYTES, declaredBytesAt, endOffsetOf } from '../../src/model/batch-header.ts';
import { FrameSplitter } from '../../src/model/frame-splitter.ts';
import { brokerById, type Broker } from '../systems/cluster.ts';
import type { Topic } from '../topic.ts';
import {
  RESPONSE_BYTES,
  type Consumers,
  type MemberListener,
  type ReadListener,
} from './consumers.ts';
import { ask, expectNoError } from './kafka-protocol.ts';

// The defaults of Kafka's consumer.
const PARTITION_BYTES = 1024 * 1024;
const FETCH_WAIT_MS = 500;
const REBALANCE_TIMEOUT_MS = 300_000;

/** A connection with one request at a time, until `signal` aborts. */
export function converse(broker: Broker, signal: AbortSignal) {
  const [host, port] = broker.kafka.split(':');
  const socket = connect({ host, port: Number(port), noDelay: true, signal });
  const frames = new FrameSplitter(2 * RESPONSE_BYTES);
  let waiting: { resolve(frame: Buffer): void; reject(error: Error): void } | undefined;
  socket.on('error', (error) => waiting?.reject(error));
  socket.on('end', () => waiting?.reject(new Error(`${broker.kafka} hung up.`)));
  socket.on('data', (chunk: Buffer) => {
    frames.push(chunk);
    const frame = frames.next();
    if (frame) waiting!.resolve(frame);
  });
  return async <Of extends Api>(
    api: Of,
    version: number,
    request: Draft<Of['request']>,
  ): Promise<Decoded<Of['response']>> => {
    signal.throwIfAborted();
    socket.write(Buffer.concat(encodeRequest(api, version, 1, request)));
    const frame = await new Promise<Buffer>((resolve, reject) => (waiting = { resolve, reject }));
    return decodeResponse(api, version, frame).response;
  };
}

async function fetchFrom(
  leader: Broker,
  topic: Topic,
  wanted: readonly number[],
  listener: ReadListener,
  signal: AbortSignal,
) {
  const call = converse(leader, signal);
  // In a session, a request names only the partitions that have moved.
  const moved = new Map(wanted.map((partition) => [partition, 0]));
  for (let sessionId = 0, sessionEpoch = 0; ; sessionEpoch++) {
    const partitions = Array.from(moved, ([partition, fetchOffset]) => ({
      partition,
      fetchOffset,
      partitionMaxBytes: PARTITION_BYTES,
    }));
    moved.clear();
    const topics = partitions.length > 0 ? [{ topic: topic.name, partitions }] : [];
    const limits = { maxWaitMs: FETCH_WAIT_MS, minBytes: 1, maxBytes: RESPONSE_BYTES };
    const response = await call(Fetch, 12, { ...limits, sessionId, sessionEpoch, topics });
    expectNoError(response);
    ({ sessionId } = response);
    if (sessionId === 0) throw new Error(`${leader.kafka} gave no fetch session.`);
    for (const found of response.responses[0]?.partitions ?? []) {
      expectNoError(found);
      // Kafka may cut the last batch short.
      for (let rest = found.records!; rest.length >= BATCH_PREFIX_BYTES;) {
        const size = declaredBytesAt(rest, 0);
        if (size > rest.length) break;
        moved.set(found.partitionIndex, endOffsetOf(rest));
        listener.batch(found.partitionIndex, rest.subarray(0, size));
        rest = rest.subarray(size);
      }
    }
  }
}

/** Runs until the function that it gives is called. */
function stoppable(
  listener: ReadListener,
  run: (signal: AbortSignal) => Promise<unknown>,
): () => void {
  const stopper = new AbortController();
  run(stopper.signal).catch((error: Error) => stopper.signal.aborted || listener.failed(error));
  return () => stopper.abort();
}

function read(topic: Topic, partitions: readonly number[], listener: ReadListener): () => void {
  const leaders = new Set(partitions.map((partition) => topic.leaders[partition]!));
  return stoppable(listener, (signal) =>
    Promise.all(
      Array.from(leaders, (leader) => {
        const led = partitions.filter((partition) => topic.leaders[partition] === leader);
        return fetchFrom(leader, topic, led, listener, signal);
      }),
    ),
  );
}

async function findCoordinator({ name, cluster, informant }: Topic): Promise<Broker> {
  const found = await ask(informant, FindCoordinator, 3, { key: name, keyType: 0 });
  expectNoError(found);
  return brokerById(cluster, found.nodeId);
}

/** Throws until the coordinator of the topic's group exists and has loaded. */
export async function expectCoordinator(topic: Topic): Promise<void> {
  expectNoError(
    await ask(await findCoordinator(topic), OffsetFetch, 7, { groupId: topic.name, topics: null }),
  );
}

async function beMember(topic: Topic, listener: MemberListener, signal: AbortSignal) {
  const { name } = topic;
  const call = converse(await findCoordinator(topic), signal);
  const member = { groupId: name, memberId: randomUUID() };
  let request: Draft<(typeof ConsumerGroupHeartbeat)['request']> = {
    ...member,
    memberEpoch: 0,
    rebalanceTimeoutMs: REBALANCE_TIMEOUT_MS,
    subscribedTopicNames: [name],
    serverAssignor: 'uniform',
    topicPartitions: [],
  };
  for (;;) {
    const response = await call(ConsumerGroupHeartbeat, 1, request);
    expectNoError(response);
    const { memberEpoch, assignment, heartbeatIntervalMs } = response;
    request = { ...member, memberEpoch, topicPartitions: assignment?.topicPartitions ?? null };
    // An assignment is acknowledged at once, and all else waits for the interval.
    if (!assignment) {
      await sleep(heartbeatIntervalMs, undefined, { signal });
      continue;
    }
    const partitions = assignment.topicPartitions[0]?.partitions ?? [];
    listener.assigned(partitions);
    if (!listener.wantsRecords || partitions.length === 0) continue;
    expectNoError(
      await call(OffsetFetch, 7, {
        groupId: name,
        topics: [{ name, partitionIndexes: partitions }],
        requireStable: true,
      }),
    );
    signal.addEventListener('abort', read(topic, partitions, listener));
  }
}

export const kafkaConsumers: Consumers = {
  read: (topic, listener) => read(topic, topic.partitions, listener),
  join: (topic, listener) => stoppable(listener, (signal) => beMember(topic, listener, signal)),
};
