import { BATCH_HEADER_BYTES } from '../model/batch-header.ts';
import { compressions } from '../model/compression/codecs.ts';
import { failure, KeelsonError, type Failure } from '../model/errors.ts';
import { quote } from '../model/ids.ts';
import { partitionForKey } from '../model/partitioner.ts';
import { encodedRecordBytes, type Compression } from '../model/records.ts';
import { MAX_BATCH_BYTES } from '../model/settings.ts';
import { describeTopic } from './descriptions.ts';
import {
  acksToWire,
  NO_OFFSET,
  offsetNumber,
  oneOf,
  toNewRecord,
  wholeNumber,
  type Acks,
  type RecordInput,
} from './inputs.ts';
import { clientClosed, type Nodes } from './nodes.ts';
import {
  behindFailure,
  PartitionQueue,
  type Batch,
  type BatchOutcome,
  type QueueRules,
} from './partition-queue.ts';
import { Routes } from './routes.ts';
import { Sender } from './sender.ts';

export interface ProducerOptions {
  /** With `all`, the default, the producer is idempotent and pipelines its batches. */
  readonly acks?: Acks | undefined;
  readonly compression?: Compression | undefined;
  /** The size at which a batch is closed, before compression. The default is 256 KiB. */
  readonly batchBytes?: number | undefined;
  /** How long a batch waits for more records. By default, only until the event loop's next turn. */
  readonly lingerMs?: number | undefined;
  /** With this much unsettled, `write` returns false. The default is 32 MiB. */
  readonly bufferBytes?: number | undefined;
  /** A batch is not tried again once it is this old. The default is two minutes. */
  readonly deliveryTimeoutMs?: number | undefined;
  /** Hears what became of every record, a batch at a time, in each partition's order. */
  readonly onOutcome?: ((outcome: BatchOutcome) => void) | undefined;
}

export interface ProducerRecord extends RecordInput {
  /** Left out, the key decides. Records with no key fill a batch for each partition in turn. */
  readonly partition?: number | undefined;
}

export interface RecordPosition {
  readonly partition: number;
  /** -1 with `acks: 'none'`. */
  readonly offset: number;
}

/** An idempotent producer loses nothing by giving up on an attempt early. Any other does. */
const ATTEMPT_TIMEOUT_MS = { idempotent: 5000, other: 30_000 };

/** Compression can enlarge a batch a little. */
const USABLE_SHARE = 0.95;

const MAX_EPOCH = 2 ** 15 - 1;

const producerClosed = failure('UNAVAILABLE', 'The producer is closed.');

function settingsOf(options: ProducerOptions) {
  return {
    acks: acksToWire(options.acks ?? 'all'),
    idempotent: (options.acks ?? 'all') === 'all',
    compression: oneOf('compression', options.compression ?? 'none', compressions),
    batchBytes: wholeNumber('batchBytes', options.batchBytes ?? 256 * 1024, MAX_BATCH_BYTES),
    lingerMs: wholeNumber('lingerMs', options.lingerMs ?? 0),
    bufferBytes: offsetNumber('bufferBytes', options.bufferBytes ?? 32 * 1024 * 1024),
    deliveryTimeoutMs: wholeNumber('deliveryTimeoutMs', options.deliveryTimeoutMs ?? 120_000),
    onOutcome: options.onOutcome,
  };
}

type Settings = ReturnType<typeof settingsOf>;

async function newIdentity(nodes: Nodes, topic: string): Promise<QueueRules['identity']> {
  return { id: (await nodes.request('OpenProducer', { topic }, 'reads')).producerId, epoch: 0 };
}

/**
 * Writes records to one topic, in batches, and in order within each partition. Once a record has
 * failed for good the producer sends nothing new until `resume`, so no gap goes unnoticed.
 */
export class Producer implements AsyncDisposable {
  readonly #nodes: Nodes;
  readonly #routes: Routes;
  readonly #settings: Settings;
  readonly #sender: Sender;
  readonly #withdraw: () => void;
  readonly #batchBytes: number;
  readonly #queues = new Map<number, PartitionQueue>();
  readonly #onRoom: (() => void)[] = [];
  #identity: QueueRules['identity'];
  #keylessPartition: number;
  #keylessBatch: Batch | undefined;
  #nextRecordNumber = 0;
  #unsettledBytes = 0;
  #failure: KeelsonError | undefined;
  #closed: Failure | undefined;

  static async open(nodes: Nodes, topic: string, options: ProducerOptions): Promise<Producer> {
    const settings = settingsOf(options);
    const [description, identity] = await Promise.all([
      describeTopic(nodes, topic),
      settings.idempotent ? newIdentity(nodes, topic) : undefined,
    ]);
    if (nodes.closed) throw KeelsonError.from(clientClosed);
    return new Producer(nodes, new Routes(nodes, description), settings, identity);
  }

  private constructor(
    nodes: Nodes,
    routes: Routes,
    settings: Settings,
    identity: QueueRules['identity'],
  ) {
    const { topic } = routes;
    const { acks, idempotent, lingerMs, deliveryTimeoutMs } = settings;
    const limit = topic.settings.find(({ name }) => name === 'max.message.bytes')!.value;
    const attemptMs = ATTEMPT_TIMEOUT_MS[idempotent ? 'idempotent' : 'other'];
    const timeoutMs = Math.max(1, Math.min(attemptMs, deliveryTimeoutMs));
    this.#nodes = nodes;
    this.#routes = routes;
    this.#settings = settings;
    this.#identity = identity;
    this.#batchBytes =
      Math.min(settings.batchBytes, Number(limit) * USABLE_SHARE) - BATCH_HEADER_BYTES;
    this.#keylessPartition = Math.floor(nodes.ports.random.fraction() * topic.partitions.length);
    this.#sender = new Sender(nodes, routes, {
      common: { topic: topic.name, topicId: topic.id, acks, timeoutMs },
      idempotent,
      lingerMs,
      onSettled: (batch) => this.#settled(batch),
    });
    this.#withdraw = nodes.onClose(() => this.#stop(clientClosed));
  }

  /** The first record to fail for good since the start, or since `resume`. */
  get failure(): KeelsonError | undefined {
    return this.#failure;
  }

  /**
   * Takes a record, at no cost of a promise; `onOutcome` and `flush` tell what became of it. Returns
   * false if the buffer is now full: wait for `ready` then. Do not alter the record's bytes. Throws,
   * and takes nothing, if the record is malformed or names a partition that does not exist.
   */
  write(record: ProducerRecord): boolean {
    this.#add(record);
    return this.#hasRoom;
  }

  /** `write`, with a promise of the record's own outcome. */
  send(record: ProducerRecord): Promise<RecordPosition> {
    return new Promise((resolve, reject) => {
      const batch = this.#add(record);
      const delta = batch.recordNumbers.length - 1;
      batch.listeners.push(({ partition, offset, error }) => {
        if (error) reject(error);
        else resolve({ partition, offset: offset === NO_OFFSET ? offset : offset + delta });
      });
    });
  }

  /** Resolves when the buffer has room. */
  async ready(): Promise<void> {
    if (this.#hasRoom) return;
    if (this.#settings.lingerMs > 0) this.#sender.hurry();
    await new Promise<void>((resolve) => this.#onRoom.push(resolve));
  }

  /** Resolves when every record so far has its outcome. Rejects then with `failure`, if any. */
  async flush(): Promise<void> {
    await this.#drain();
    if (this.#failure) throw this.#failure;
  }

  /** Carries on after a failure. A record whose outcome is unknown will not land behind new ones. */
  async resume(): Promise<void> {
    const failed = this.#failure;
    if (!failed) return;
    const old = this.#identity;
    // The new epoch fences the old one's stragglers, and lets sequence numbers start again.
    const identity =
      old?.epoch === MAX_EPOCH
        ? await newIdentity(this.#nodes, this.#routes.topic.name)
        : old && { id: old.id, epoch: old.epoch + 1 };
    while (this.#unsettledBytes > 0) await this.#drain();
    if (this.#failure !== failed || this.#closed) return;
    this.#identity = identity;
    this.#failure = undefined;
    this.#queues.clear();
    this.#sender.refuse(undefined);
  }

  /** Flushes, and lets go of its streams. */
  async close(): Promise<void> {
    try {
      await this.flush();
    } finally {
      this.#stop(producerClosed);
    }
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  get #hasRoom(): boolean {
    return this.#unsettledBytes <= this.#settings.bufferBytes;
  }

  #add(input: ProducerRecord): Batch {
    const { clock } = this.#nodes.ports;
    const record = toNewRecord(input, clock);
    const bytes = encodedRecordBytes(record);
    const count = this.#routes.topic.partitions.length;
    const chosen = input.partition ?? (record.key ? partitionForKey(record.key, count) : undefined);
    const queue = this.#queueOf(chosen ?? this.#keylessTurn(bytes, count));

    let batch = queue.open;
    if (!batch || batch.bytes + bytes > this.#batchBytes) {
      queue.seal();
      batch = queue.begin(clock.monotonicMs());
      this.#sender.wake(queue);
    }
    if (chosen === undefined) this.#keylessBatch = batch;
    batch.records.push(record);
    batch.recordNumbers.push(this.#nextRecordNumber++);
    batch.bytes += bytes;
    this.#unsettledBytes += bytes;
    return batch;
  }

  #keylessTurn(bytes: number, count: number): number {
    const batch = this.#keylessBatch;
    if (batch && (batch !== batch.queue.open || batch.bytes + bytes > this.#batchBytes)) {
      if (batch === batch.queue.open) batch.queue.seal();
      this.#keylessPartition++;
    }
    return (this.#keylessPartition %= count);
  }

  #queueOf(partition: number): PartitionQueue {
    let queue = this.#queues.get(partition);
    if (queue) return queue;
    const { name, partitions } = this.#routes.topic;
    if (!partitions[wholeNumber('partition', partition)]) {
      this.#routes.refresh();
      const message = `Topic ${quote(name)} has ${partitions.length} partitions, so none is numbered ${partition}.`;
      throw new KeelsonError('UNKNOWN_PARTITION', message);
    }
    const { compression, deliveryTimeoutMs } = this.#settings;
    const { random } = this.#nodes.ports;
    const rules = { identity: this.#identity, compression, deliveryTimeoutMs, random };
    this.#queues.set(partition, (queue = new PartitionQueue(partition, rules)));
    return queue;
  }

  #settled(batch: Batch): void {
    const outcome = batch.outcome!;
    this.#unsettledBytes -= batch.bytes;
    if (outcome.error && !this.#failure) {
      this.#failure = outcome.error;
      this.#sender.refuse(this.#closed ?? behindFailure(outcome.error));
    }
    for (const listener of batch.listeners) listener(outcome);
    if (this.#hasRoom) for (const resolve of this.#onRoom.splice(0)) resolve();
    this.#settings.onOutcome?.(outcome);
  }

  async #drain(): Promise<void> {
    const settling = this.#sender.hurry();
    await Promise.all(settling.map(({ listeners }) => new Promise((done) => listeners.push(done))));
  }

  #stop(reason: Failure): void {
    this.#closed ??= reason;
    this.#withdraw();
    this.#sender.stop(this.#closed);
  }
}
