import { errorFromWire } from '../api/grpc/contract.ts';
import { baseOffsetOf, endOffsetOf } from '../model/batch-header.ts';
import { KeelsonError } from '../model/errors.ts';
import { encodeBatch } from '../model/records.ts';
import { AccessAdmin } from './access-admin.ts';
import { Admin } from './admin.ts';
import { unlessAborted, type CallOptions } from './cancellation.ts';
import type { ConsumerOptions } from './consumer-options.ts';
import { Consumer } from './consumer.ts';
import { describeTopic } from './descriptions.ts';
import type { CommittedOffset } from './group-admin.ts';
import {
  acksToWire,
  isolationToWire,
  NO_OFFSET,
  offsetNumber,
  placeToWire,
  toNewRecord,
  wholeNumber,
  type Acks,
  type Bytes,
  type Isolation,
  type Place,
  type RecordInput,
} from './inputs.ts';
import type { Nodes } from './nodes.ts';
import { openNodes, type ClientOptions } from './open-nodes.ts';
import type { ProducerOptions } from './producer-options.ts';
import { Producer } from './producer.ts';
import { asEncoded, asRecords, asStored, Reader, type ReadOptions } from './reader.ts';
import { Routes } from './routes.ts';
import { StreamProcessor, type ProcessOptions } from './stream-processor.ts';

export interface AppendOptions extends CallOptions {
  readonly acks?: Acks | undefined;
  /** Append only if the partition ends at this offset. */
  readonly expectedOffset?: number | undefined;
}

/** A client of one cluster. It connects on first use, and every failure is a `KeelsonError`. */
export class Client extends Admin implements AsyncDisposable {
  /** Users, ACLs and quotas. */
  readonly access: AccessAdmin;
  readonly #nodes: Nodes;
  readonly #routes = new Map<string, Promise<Routes>>();

  constructor(options: ClientOptions) {
    const nodes = openNodes(options);
    super(nodes);
    this.#nodes = nodes;
    this.access = new AccessAdmin(nodes);
  }

  /**
   * Writes the records side by side, all or none, and resolves to the offset of the first (-1 with
   * `acks: 'none'`). It is tried again only when it surely failed.
   */
  async append(
    topic: string,
    partition: number,
    records: readonly RecordInput[],
    { acks = 'all', expectedOffset, signal }: AppendOptions = {},
  ): Promise<number> {
    const deadlineMs = this.#nodes.deadline();
    const batch = {
      partition: wholeNumber('partition', partition),
      data: encodeBatch(
        records.map((record) => toNewRecord(record, this.#nodes.ports.clock.now())),
      ),
      expectedOffset:
        expectedOffset === undefined ? null : offsetNumber('expectedOffset', expectedOffset),
    };
    const request = { topic, batches: [batch], acks: acksToWire(acks) };
    const routes = await unlessAborted(this.#routesOf(topic), signal, 'failed');
    const options = { prefer: routes.leaderOf(partition), deadlineMs, signal };
    const { results, forwarded } = await this.#nodes.request('Produce', request, 'writes', options);
    if (forwarded) routes.refresh();
    // With a single batch, a failure fails the call.
    return results[0]!.offset ?? NO_OFFSET;
  }

  /** Writes batches of another log to a mirror topic, each only if that ends at its base offset. */
  async appendCopies(
    topic: string,
    partition: number,
    copies: readonly Buffer[],
    { topicId, signal }: CallOptions & { readonly topicId?: string | undefined } = {},
  ): Promise<void> {
    const batches = copies.map((data) => ({ partition, data, expectedOffset: baseOffsetOf(data) }));
    const routes = await unlessAborted(this.#routesOf(topic), signal, 'failed');
    const request = { topic, topicId, batches, copies: true };
    const options = { prefer: routes.leaderOf(partition), isPatient: true, signal };
    const { results, forwarded } = await this.#nodes.request(
      'Produce',
      request,
      'idempotent',
      options,
    );
    if (forwarded) routes.refresh();
    const error = results.find((result) => result.error)?.error;
    if (error) throw KeelsonError.from({ ...errorFromWire(error), outcome: 'unknown' });
  }

  /** Commits for a group that has no members. With `onlyForward`, a lower offset is passed over. */
  async commitOffsets(
    group: string,
    offsets: readonly CommittedOffset[],
    { onlyForward = false, signal }: CallOptions & { readonly onlyForward?: boolean } = {},
  ): Promise<void> {
    const request = { group, offsets: [...offsets], onlyForward };
    await this.#nodes.request('Commit', request, onlyForward ? 'idempotent' : 'writes', { signal });
  }

  /** Sees every write acknowledged before the call. A time later than every record gives the end. */
  async findOffset(
    topic: string,
    partition: number,
    at: Place,
    { isolation, signal }: CallOptions & { readonly isolation?: Isolation | undefined } = {},
  ): Promise<number> {
    const request = {
      topic,
      partition: wholeNumber('partition', partition),
      isolation: isolationToWire(isolation),
      ...placeToWire(at),
    };
    return (await this.#nodes.request('FindOffset', request, 'reads', { signal })).offset;
  }

  read(topic: string, partition: number, options: ReadOptions = {}): Reader {
    return new Reader(
      asRecords,
      this.#nodes,
      () => this.#routesOf(topic),
      topic,
      partition,
      options,
    );
  }

  /**
   * Batches as they are stored, in Kafka's format 2. With an `isolation`, those whose records `read`
   * would give; with none, all: markers, aborted and emptied ones too.
   */
  readBatches(topic: string, partition: number, options: ReadOptions = {}): Reader<Buffer> {
    return new Reader(
      options.isolation ? asEncoded : asStored,
      this.#nodes,
      () => this.#routesOf(topic),
      topic,
      partition,
      options,
    );
  }

  /** The batches of the metadata log that are kept, from an offset to the end. */
  async *readMetadataLog(from = 0, options?: CallOptions): AsyncGenerator<Buffer, void> {
    for (let offset = offsetNumber('from', from); ;) {
      const { batches } = await this.#nodes.request(
        'ReadMetadataLog',
        { offset },
        'reads',
        options,
      );
      if (batches.length === 0) return;
      yield* batches as Buffer[];
      offset = endOffsetOf(batches.at(-1) as Buffer);
    }
  }

  consumer<Key = Buffer, Value = Buffer>(
    options: ConsumerOptions<Key, Value>,
  ): Consumer<Key, Value> {
    return new Consumer(this.#nodes, options);
  }

  /** Reads, transforms and writes each record exactly once, until its signal aborts. */
  async process<
    Key = Buffer,
    Value = Buffer,
    OutputKey = Bytes,
    OutputValue = Bytes,
    State = unknown,
  >(options: ProcessOptions<Key, Value, OutputKey, OutputValue, State>): Promise<void> {
    await new StreamProcessor(this, this.#nodes, options).run();
  }

  /** `topic` is for the records that name none. It fails at once if there is no such topic. */
  producer<Key = Bytes, Value = Bytes>(
    topic: string,
    options?: ProducerOptions<Key, Value>,
  ): Promise<Producer<Key, Value>>;
  producer<Key = Bytes, Value = Bytes>(
    options?: ProducerOptions<Key, Value>,
  ): Promise<Producer<Key, Value>>;
  producer<Key, Value>(
    first?: string | ProducerOptions<Key, Value>,
    second?: ProducerOptions<Key, Value>,
  ): Promise<Producer<Key, Value>> {
    const [topic, options = {}] = typeof first === 'string' ? [first, second] : [undefined, first];
    return Producer.open(this.#nodes, topic, options);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  #routesOf(topic: string): Promise<Routes> {
    let routes = this.#routes.get(topic);
    if (!routes) {
      routes = describeTopic(this.#nodes, topic).then((found) => new Routes(this.#nodes, found));
      this.#routes.set(topic, routes);
      routes.catch(() => this.#routes.delete(topic));
    }
    return routes;
  }
}
