/** A topic, with three replicas unless told otherwise, for the length of one round. */
import assert from 'node:assert/strict';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { Metadata } from '../src/api/kafka/messages/cluster.ts';
import { Fetch, ListOffsets } from '../src/api/kafka/messages/data.ts';
import { CreateTopics, DeleteTopics } from '../src/api/kafka/messages/topics.ts';
import { errorTable } from '../src/model/errors.ts';
import { decodeBatch, encodeBatch } from '../src/model/records.ts';
import { declaredBytesAt } from '../src/model/batch-header.ts';
import type { SettingTexts } from '../src/model/settings.ts';
import { BROKER_COUNT, brokerById, type Broker, type Cluster } from './systems/cluster.ts';
import { eventually } from './waiting.ts';
import { ask, expectNoError } from './wire/kafka-protocol.ts';
import { REQUEST_TIMEOUT_MS } from './wire/protocol.ts';

const LATEST = -1;
const CONSUMER = -1;
const UNKNOWN_TOPIC_OR_PARTITION = 3;
const SAMPLED_PARTITIONS = 6;

/** Kafka's partitions lie this far below the cluster's folder, and Keelson's no further. */
const PARTITION_FOLDER_DEPTH = 3;

let createdCount = 0;

/** The value of the record at that offset. */
export type Content = (partition: number, offset: number) => Buffer;

export class Topic {
  readonly cluster: Cluster;
  readonly name: string;
  readonly partitions: readonly number[];
  /** By partition, as last found. */
  leaders: readonly Broker[] = [];
  /** The broker that is asked about the topic. One that was frozen would tell of the past. */
  informant: Broker;

  constructor(cluster: Cluster, partitionCount: number, name = `round-${++createdCount}`) {
    this.name = name;
    this.cluster = cluster;
    this.informant = cluster.brokers[0]!;
    this.partitions = Array.from({ length: partitionCount }, (_, partition) => partition);
  }

  /** Resolves when every leader serves its partitions, with all replicas in sync. */
  async create(settings: SettingTexts = {}, replicationFactor = BROKER_COUNT): Promise<this> {
    const configs = { 'min.insync.replicas': '2', ...this.cluster.topicSettings, ...settings };
    const topic = {
      name: this.name,
      numPartitions: this.partitions.length,
      replicationFactor,
      configs: Object.entries(configs).map(([name, value]) => ({ name, value })),
    };
    await eventually('a new topic', async () => {
      const { topics } = await ask(this.informant, CreateTopics, 7, { topics: [topic] });
      if (topics[0]!.errorCode !== errorTable.TOPIC_EXISTS.kafka) expectNoError(topics[0]!);
    });
    await this.untilInSync(replicationFactor);
    return this;
  }

  async untilInSync(replicaCount = BROKER_COUNT): Promise<void> {
    await eventually('replicas in sync', () => this.findLeaders(replicaCount));
    await this.endOffsets();
  }

  async findLeaders(inSyncCount: number): Promise<void> {
    const request = { topics: [{ name: this.name }], allowAutoTopicCreation: false };
    const topic = (await ask(this.informant, Metadata, 12, request)).topics[0]!;
    expectNoError(topic);
    const partitions = topic.partitions.toSorted((a, b) => a.partitionIndex - b.partitionIndex);
    assert(partitions.every(({ isrNodes }) => isrNodes.length >= inSyncCount));
    this.leaders = partitions.map(({ leaderId }) => brokerById(this.cluster, leaderId));
  }

  ledBy(broker: Broker): number[] {
    return this.partitions.filter((partition) => this.leaders[partition] === broker);
  }

  /** A request with a batch for each of those partitions, as its first `recordCount` records. */
  request(partitions: readonly number[], recordCount: number, content: Content): Buffer {
    const timestampMs = Date.now();
    const batches = partitions.map((partition) => {
      const records = Array.from({ length: recordCount }, (_, offset) => ({
        key: null,
        value: content(partition, offset),
        headers: [],
        timestampMs,
      }));
      return { partition, data: encodeBatch(records) };
    });
    return this.cluster.protocol.encode(this.name, batches);
  }

  /** Writes a record to each of those partitions, which have one leader. */
  write(partitions: readonly number[], content: Content): Promise<void> {
    return this.send(this.leaders[partitions[0]!]!, this.request(partitions, 1, content));
  }

  /** Writes a record to every partition. After that, every follower is fetching. */
  async writeToEach(content: Content): Promise<void> {
    const leaders = [...new Set(this.leaders)];
    await Promise.all(leaders.map((leader) => this.write(this.ledBy(leader), content)));
  }

  /** Resolves when the request, which has a connection of its own, is acknowledged. */
  send(leader: Broker, request: Buffer): Promise<void> {
    return new Promise((resolve, failed) => {
      const acknowledged = () => {
        connection.close();
        resolve();
      };
      const connection = this.cluster.protocol.connect(leader, { acknowledged, failed });
      connection.send(request);
    });
  }

  async recordCount(): Promise<number> {
    return (await this.endOffsets()).reduce((sum, offset) => sum + offset);
  }

  async endOffsets(): Promise<number[]> {
    const offsets: number[] = [];
    let hasFailed = false;
    await eventually('end offsets', async () => {
      if (hasFailed) await this.findLeaders(1);
      hasFailed = true;
      for (const leader of new Set(this.leaders)) {
        const partitions = this.ledBy(leader).map((partitionIndex) => ({
          partitionIndex,
          timestamp: LATEST,
        }));
        const request = { replicaId: CONSUMER, topics: [{ name: this.name, partitions }] };
        const { topics } = await ask(leader, ListOffsets, 7, request);
        for (const found of topics[0]!.partitions) {
          expectNoError(found);
          offsets[found.partitionIndex] = found.offset;
        }
      }
    });
    return offsets;
  }

  /** Checks every end offset, and the first, middle and last batches of a few partitions. */
  async expect(endOffsets: readonly number[], content: Content): Promise<void> {
    assert.deepEqual(await this.endOffsets(), endOffsets);
    const written = this.partitions.filter((partition) => endOffsets[partition]! > 0);
    const step = Math.ceil(written.length / SAMPLED_PARTITIONS);
    for (const partition of written.filter((_, index) => index % step === 0)) {
      const last = endOffsets[partition]! - 1;
      for (const wanted of new Set([0, Math.floor(last / 2), last])) {
        const records = await eventually('a read', () => this.readBatch(partition, wanted));
        assert(records.some(({ offset }) => offset === wanted));
        for (const { offset, value } of records) {
          const place = `partition ${partition}, offset ${offset}`;
          assert(value?.equals(content(partition, offset)), `Wrong content at ${place}.`);
        }
      }
    }
  }

  /** Resolves when its files have gone, so that none of that work falls into the next round. */
  async delete(): Promise<void> {
    const request = { topicNames: [this.name], timeoutMs: REQUEST_TIMEOUT_MS };
    await eventually(`the deletion of ${this.name}`, async () => {
      const { responses } = await ask(this.informant, DeleteTopics, 5, request);
      // A broker repeats a request to the controller, whose first attempt may have taken effect.
      if (responses[0]!.errorCode !== UNKNOWN_TOPIC_OR_PARTITION) expectNoError(responses[0]!);
    });
    await eventually(`the files of ${this.name} to go`, () => this.#expectNoFiles());
  }

  async #expectNoFiles(folder = this.cluster.folder, depth = 1): Promise<void> {
    for (const entry of await readdir(folder, { withFileTypes: true })) {
      const path = join(folder, entry.name);
      assert(!entry.name.startsWith(`${this.name}-`), `${path} is still there.`);
      if (entry.isDirectory() && depth < PARTITION_FOLDER_DEPTH) {
        await this.#expectNoFiles(path, depth + 1);
      }
    }
  }

  async readBatch(partition: number, fetchOffset: number) {
    await this.findLeaders(1);
    // A broker sends the first batch whole, however low the limit.
    const partitions = [{ partition, fetchOffset, partitionMaxBytes: 1 }];
    const request = { maxWaitMs: 0, minBytes: 0, topics: [{ topic: this.name, partitions }] };
    const { responses } = await ask(this.leaders[partition]!, Fetch, 12, request);
    const found = responses[0]!.partitions[0]!;
    expectNoError(found);
    return decodeBatch(found.records!.subarray(0, declaredBytesAt(found.records!, 0)));
  }
}
