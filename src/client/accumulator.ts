import { BATCH_HEADER_BYTES } from '../model/batch-header.ts';
import { KeelsonError } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import { partitionForKey } from '../model/partitioner.ts';
import { wholeNumber } from './inputs.ts';
import type { Nodes } from './nodes.ts';
import { PartitionQueue, type Batch, type Identity } from './partition-queue.ts';
import type { ProducerSettings } from './producer-options.ts';
import type { PreparedRecord } from './record-preparer.ts';
import type { Routes } from './routes.ts';
import { Sender } from './sender.ts';

/** An idempotent producer loses nothing by giving up on an attempt early. Any other does. */
const ATTEMPT_TIMEOUT_MS = { idempotent: 5000, other: 30_000 };

/** Compression can enlarge a batch a little. */
const USABLE_SHARE = 0.95;

/** Gathers one topic's records into batches, a queue of them for each partition. */
export class Accumulator {
  readonly sender: Sender;
  readonly routes: Routes;
  /** How many bytes of records a batch takes. */
  readonly #batchBytes: number;
  /** The most that the topic lets it take. */
  readonly maxBatchBytes: number;
  readonly #nodes: Nodes;
  readonly #settings: ProducerSettings;
  readonly #queues = new Map<number, PartitionQueue>();
  #keylessPartition: number;
  #keylessBatch: Batch | undefined;

  constructor(
    nodes: Nodes,
    routes: Routes,
    settings: ProducerSettings,
    onSettled: (batch: Batch) => void,
  ) {
    const { topic } = routes;
    const { acks, idempotent, lingerMs, deliveryTimeoutMs } = settings;
    const limit = topic.settings.find(({ name }) => name === 'max.message.bytes')!.value;
    const attemptMs = ATTEMPT_TIMEOUT_MS[idempotent ? 'idempotent' : 'other'];
    const timeoutMs = Math.max(1, Math.min(attemptMs, deliveryTimeoutMs));
    this.#nodes = nodes;
    this.routes = routes;
    this.#settings = settings;
    this.maxBatchBytes = Number(limit) * USABLE_SHARE - BATCH_HEADER_BYTES;
    this.#batchBytes = Math.min(settings.batchBytes - BATCH_HEADER_BYTES, this.maxBatchBytes);
    this.#keylessPartition = Math.floor(nodes.ports.random.fraction() * topic.partitions.length);
    const common = { topic: topic.name, topicId: topic.id, acks, timeoutMs };
    this.sender = new Sender(nodes, routes, { common, idempotent, lingerMs, onSettled });
  }

  /** Undefined if any will do. Throws if the record names one that does not exist. */
  partitionOf({ partition, record }: PreparedRecord): number | undefined {
    const { name, partitions } = this.routes.topic;
    const count = partitions.length;
    const named = typeof partition === 'function' ? partition(count) : partition;
    if (named === undefined) return record.key ? partitionForKey(record.key, count) : undefined;
    if (wholeNumber('partition', named) < count) return named;
    this.routes.refresh();
    const message = `Topic ${quote(name)} has ${count} partitions, so none is numbered ${named}.`;
    throw new KeelsonError('UNKNOWN_PARTITION', message);
  }

  /** The partition whose turn it now is to take records that have no key. */
  rotate(): number {
    return (this.#keylessPartition =
      (this.#keylessPartition + 1) % this.routes.topic.partitions.length);
  }

  /** Returns the batch that took the record, as its last. Throws as `partitionOf` does. */
  add(prepared: PreparedRecord, recordNumber: number, identity: Identity | undefined): Batch {
    const { record, bytes } = prepared;
    const chosen = this.partitionOf(prepared);
    const queue = this.#queueOf(chosen ?? this.#keylessTurn(bytes), identity);
    let batch = queue.open;
    if (!batch || batch.bytes + bytes > this.#batchBytes) {
      queue.seal();
      batch = queue.begin(this.#nodes.ports.clock.monotonicMs());
      this.sender.wake(queue);
    }
    if (chosen === undefined) this.#keylessBatch = batch;
    if (prepared.listener) batch.listeners[batch.records.length] = prepared.listener;
    batch.records.push(record);
    batch.recordNumbers.push(recordNumber);
    batch.bytes += bytes;
    return batch;
  }

  /** For a new identity, once every batch has settled: sequence numbers start again. */
  restart(): void {
    this.#queues.clear();
    this.sender.refuse(undefined);
  }

  #keylessTurn(bytes: number): number {
    const batch = this.#keylessBatch;
    if (!batch) return this.#keylessPartition;
    if (batch !== batch.queue.open) return this.rotate();
    if (batch.bytes + bytes <= this.#batchBytes) return batch.queue.partition;
    batch.queue.seal();
    return this.rotate();
  }

  #queueOf(partition: number, identity: Identity | undefined): PartitionQueue {
    let queue = this.#queues.get(partition);
    if (queue) return queue;
    const { compression, deliveryTimeoutMs } = this.#settings;
    const { random } = this.#nodes.ports;
    const rules = { identity, compression, deliveryTimeoutMs, random };
    queue = new PartitionQueue(this.routes.topic.name, partition, rules);
    this.#queues.set(partition, queue);
    return queue;
  }
}
