import { KeelsonError } from '../model/errors.ts';
import { onAbort, type CallOptions } from './cancellation.ts';
import type { TransactionInput } from './commits.ts';
import {
  consumerSettings,
  type ConsumerOptions,
  type ConsumerRecord,
  type ConsumerSettings,
} from './consumer-options.ts';
import { ConsumerSession } from './consumer-session.ts';
import { nameOf, type HeldPartition } from './held-partition.ts';
import {
  offsetNumber,
  placeToWire,
  wholeNumber,
  type PartitionOffset,
  type Place,
  type TopicPartition,
} from './inputs.ts';
import type { Nodes } from './nodes.ts';
import { consumerClosed, Poller } from './poller.ts';

export interface PollOptions extends CallOptions {
  /** How long to wait for a first record. By default, for as long as it takes. */
  readonly timeoutMs?: number | undefined;
}

/** The key of the method by which a transaction gets at its consumer. */
export const asInput = Symbol('asInput');

/**
 * Reads partitions, alone or as a member of a group, which it joins when first asked for records.
 * A record counts as finished once the application asks for what comes after it.
 */
export class Consumer<Key = Buffer, Value = Buffer>
  implements AsyncIterable<ConsumerRecord<Key, Value>>, AsyncDisposable
{
  readonly #nodes: Nodes;
  readonly #options: ConsumerOptions<Key, Value>;
  readonly #settings: ConsumerSettings;
  readonly #session: ConsumerSession<Key, Value>;
  readonly #poller: Poller<Key, Value>;
  readonly #withdraw: (() => void)[];
  #closing: Promise<void> | undefined;

  constructor(nodes: Nodes, options: ConsumerOptions<Key, Value>) {
    this.#nodes = nodes;
    this.#options = options;
    this.#settings = consumerSettings(options);
    const wake = () => this.#poller.wake();
    this.#session = new ConsumerSession(nodes, this.#settings, options, wake);
    this.#poller = new Poller(nodes, this.#settings, this.#session, options.signal);
    const stop = () => {
      this.#session.stop();
      wake();
    };
    this.#withdraw = [nodes.onClose(stop), onAbort(options.signal, wake)];
  }

  get assignment(): TopicPartition[] {
    return this.#session.holdings.all.map(nameOf);
  }

  /** The offset after what has been handed out, in each partition that it holds. */
  get positions(): PartitionOffset[] {
    return this.#session.holdings.all.map((held) => ({ ...nameOf(held), offset: held.position }));
  }

  get memberId(): string | undefined {
    return this.#session.holdings.memberId;
  }

  /** Of its assignment. It rises with every change. */
  get epoch(): number | undefined {
    return this.#session.holdings.epoch;
  }

  /** Up to `maxPollRecords`. None if the time passes, or the consumer is closed meanwhile. */
  async poll({ timeoutMs, signal }: PollOptions = {}): Promise<ConsumerRecord<Key, Value>[]> {
    if (this.#closing) throw KeelsonError.from(consumerClosed);
    const waitMs = timeoutMs === undefined ? Infinity : wholeNumber('timeoutMs', timeoutMs);
    const records = await this.#poller.poll(waitMs, signal);
    const interruption =
      records.length === 0 &&
      (this.#nodes.interruption(signal) ?? this.#nodes.interruption(this.#options.signal));
    if (interruption) throw KeelsonError.from(interruption);
    return records;
  }

  [Symbol.asyncIterator](): AsyncIterator<ConsumerRecord<Key, Value>, undefined> {
    return this.#poller.loop(1, (records) => records[0]!);
  }

  /** What `poll` gives, until the consumer is closed or its signal aborts. */
  batches(): AsyncIterable<ConsumerRecord<Key, Value>[]> {
    return {
      [Symbol.asyncIterator]: () =>
        this.#poller.loop(this.#settings.maxPollRecords, (records) => records),
    };
  }

  /**
   * Commits all that has been handed out, or else these offsets. Commits take effect in the order
   * asked for, so the promise need not be awaited: the next commit makes up for one that fails.
   */
  commit(
    offsets?: readonly (PartitionOffset & { readonly metadata?: string | undefined })[],
    options?: CallOptions,
  ): Promise<void> {
    const committing = this.#commit(offsets, options);
    committing.catch(() => {});
    return committing;
  }

  /** The partition's next record comes from there. Before the first poll, it waits to join. */
  async seek(
    partition: TopicPartition,
    to: Place | number,
    { signal }: CallOptions = {},
  ): Promise<void> {
    const { holdings } = this.#session;
    if (holdings.epoch === undefined) await this.#poller.join(signal);
    const held = holdings.get(partition);
    const { isolation } = this.#settings.subscription;
    const request = typeof to !== 'number' && { ...nameOf(held), ...placeToWire(to), isolation };
    const offset = request
      ? (await this.#nodes.request('FindOffset', request, 'reads', { signal })).offset
      : offsetNumber('to', to as number);
    // It may have been revoked meanwhile.
    if (holdings.get(partition) !== held) return this.seek(partition, offset, { signal });
    holdings.seek(held, offset);
  }

  /** Hands out nothing more of these partitions, by default all that it holds, and keeps them. */
  pause(partitions?: readonly TopicPartition[]): void {
    this.#session.holdings.setPaused(this.#named(partitions), true);
  }

  resume(partitions?: readonly TopicPartition[]): void {
    this.#session.holdings.setPaused(this.#named(partitions), false);
  }

  /** Gives long work on a record, or in a listener, another `processingTimeoutMs`. */
  extendDeadline(): void {
    this.#session.stream.showProgress();
  }

  /** Ends its loops, commits what is finished if `autoCommit` is on, and leaves the group. */
  close(): Promise<void> {
    this.#closing ??= Promise.resolve()
      .then(() => (this.#nodes.closed ? undefined : this.#session.leave()))
      .finally(() => this.#withdraw.forEach((withdraw) => withdraw()));
    this.#poller.close();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  [asInput](): TransactionInput {
    this.#session.throwIfHalted();
    return this.#session.commits.inputOfTransactions((error) => this.#session.halt(error));
  }

  #named(partitions: readonly TopicPartition[] | undefined): HeldPartition[] {
    const { holdings } = this.#session;
    return partitions?.flatMap((each) => holdings.find(each) ?? []) ?? holdings.all;
  }

  async #commit(offsets: Parameters<Consumer['commit']>[0], options?: CallOptions): Promise<void> {
    const { commits, holdings, fetched } = this.#session;
    if (!offsets) {
      // At close it is `onRevoked` that asks, and the work on a loop's last record may have thrown.
      if (!(this.#closing && this.#poller.isLooping)) fetched.round++;
      return commits.store(this.#session.finished(holdings.all), options);
    }
    const given = offsets.map(({ offset, metadata, ...name }) => ({
      held: holdings.get(name),
      offset: offsetNumber('offset', offset),
      metadata,
    }));
    for (const { held, offset } of given)
      if (offset < (held.committedOffset ?? Infinity)) held.seekCount++;
    return commits.store(given, options);
  }
}
