/** A raw Kafka client: one connection, any request in any version, and no retries. */
import { once } from 'node:events';
import { connect } from 'node:net';
import { hostAndPort } from '../../src/api/kafka/cluster-descriptions.ts';
import { FrameSplitter } from '../../src/model/frame-splitter.ts';
import { decodeResponse, encodeRequest } from '../../src/api/kafka/codec/frames.ts';
import { Metadata } from '../../src/api/kafka/messages/cluster.ts';
import { Fetch, ListOffsets, Produce } from '../../src/api/kafka/messages/data.ts';
import { CreateTopics } from '../../src/api/kafka/messages/topics.ts';
import { unwrap } from '../../src/model/errors.ts';
import { decodeBatch, encodeBatch, splitBatches } from '../../src/model/records.ts';
import { recordOf } from './batch-forgery.ts';

export const batchOf = (values, options = {}) =>
  encodeBatch(
    [values].flat().map((value) => recordOf(value)),
    options,
  );

/** The values in one partition of a fetch response. */
export const valuesOf = ({ records }) =>
  unwrap(splitBatches(records))
    .flatMap(decodeBatch)
    .map(({ value }) => String(value));

/** A topic is its name, or `{ name, topicId }` for the versions that take an id. */
const named = (topic) => (typeof topic === 'string' ? { name: topic } : topic);

export const produceRequest = (topic, batch, { partition = 0, ...fields } = {}) => ({
  acks: -1,
  timeoutMs: 10_000,
  topicData: [
    { ...named(topic), partitionData: [{ index: partition, records: batch && [batch] }] },
  ],
  ...fields,
});

/** `offsets` maps each partition to the offset to read from. */
export const fetchRequest = (
  topic,
  offsets,
  { partitionMaxBytes = 1 << 20, currentLeaderEpoch = -1, ...fields } = {},
) => ({
  maxWaitMs: 0,
  minBytes: 1,
  topics: [
    {
      topic: named(topic).name,
      topicId: named(topic).topicId,
      partitions: Object.entries(offsets).map(([partition, fetchOffset]) => ({
        partition: Number(partition),
        fetchOffset,
        partitionMaxBytes,
        currentLeaderEpoch,
      })),
    },
  ],
  ...fields,
});

export class KafkaClient {
  /** Resolves when the connection has closed. */
  readonly closed: Promise<void>;
  /** Takes `write(bytes)` and `end()`. */
  readonly wire;
  readonly #frames = new FrameSplitter(2 ** 31);
  readonly #waiting = [];
  #correlationId = 0;
  #markClosed;
  isClosed = false;

  constructor(wire) {
    this.wire = wire;
    this.closed = new Promise((resolve) => (this.#markClosed = resolve));
  }

  static async connect(address: string): Promise<KafkaClient> {
    const socket = connect({ ...hostAndPort(address), noDelay: true });
    await once(socket, 'connect');
    const client = new KafkaClient(socket);
    socket.on('data', (chunk) => client.received(chunk));
    socket.on('error', () => {}).on('close', () => client.disconnected());
    return client;
  }

  received(chunk: Buffer): void {
    this.#frames.push(chunk);
    for (let frame; (frame = this.#frames.next());) this.#waiting.shift().resolve(frame);
  }

  disconnected(): void {
    this.isClosed = true;
    for (const { reject } of this.#waiting.splice(0)) reject(new Error('The connection closed.'));
    this.#markClosed();
  }

  /** The next reply, for a request that was written by hand. */
  nextFrame(): Promise<Buffer> {
    const frame = new Promise<Buffer>((resolve, reject) => this.#waiting.push({ resolve, reject }));
    if (this.isClosed) this.disconnected();
    return frame;
  }

  /** Sends a request that gets no reply. */
  post(api, request, version = api.versions[1]): number {
    this.wire.write(Buffer.concat(encodeRequest(api, version, ++this.#correlationId, request)));
    return this.#correlationId;
  }

  /** Sends at once, so calls that are not awaited are pipelined. Rejects if replies come out of order. */
  async call(api, request, version = api.versions[1]) {
    const frame = this.nextFrame();
    const sent = this.post(api, request, version);
    const { correlationId, response } = decodeResponse(api, version, await frame);
    if (correlationId !== sent) throw new Error(`Reply ${correlationId} came in place of ${sent}.`);
    return response;
  }

  /** The calls below are about one topic or partition, and give its part of the response. */
  async createTopic(name, { version, validateOnly, ...fields } = {}) {
    const topics = [{ name, numPartitions: -1, replicationFactor: -1, ...fields }];
    return (await this.call(CreateTopics, { topics, validateOnly }, version)).topics[0];
  }

  async describeTopic(name) {
    return (await this.call(Metadata, { topics: [{ name }], allowAutoTopicCreation: false }))
      .topics[0];
  }

  async produce(topic, batch, { version = 12, ...options } = {}) {
    const { responses } = await this.call(Produce, produceRequest(topic, batch, options), version);
    return responses[0].partitionResponses[0];
  }

  async fetch(topic, offset, { version = 12, partition = 0, ...options } = {}) {
    const { responses } = await this.call(
      Fetch,
      fetchRequest(topic, { [partition]: offset }, options),
      version,
    );
    return responses[0].partitions[0];
  }

  async listOffset(
    name,
    timestamp,
    { version, partition = 0, currentLeaderEpoch, isolationLevel } = {},
  ) {
    const partitions = [{ partitionIndex: partition, timestamp, currentLeaderEpoch }];
    const { topics } = await this.call(
      ListOffsets,
      { replicaId: -1, isolationLevel, topics: [{ name, partitions }] },
      version,
    );
    return topics[0].partitions[0];
  }
}

export const versionsOf = ({ versions: [oldest, newest] }) =>
  Array.from({ length: newest - oldest + 1 }, (_, index) => oldest + index);
