import { failure, KeelsonError } from '../model/errors.ts';
import { cancelled, onAbort, type CallOptions } from './cancellation.ts';
import type { TransactionInput } from './commits.ts';
import { PartitionError } from './consumer-errors.ts';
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

export interface PollOptions extends CallOptions {
  /** How long to wait for a first record. By default, for as long as it takes. */
  readonly timeoutMs?: number | undefined;
}

/** The key of the method by which a transaction gets at its consumer. */
export const asInput = Symbol('asInput');

/** A loop over fetched records never waits, so it lets the event loop turn after this many. */
const RECORDS_PER_TURN = 10_000;
const MAX_TURN_MS = 20;

const consumerClosed = failure('UNAVAILABLE', 'The consumer is closed.');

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
  readonly #withdraw: (() => void)[];
  readonly #waiters = new Set<() => void>();
  #isPolling = false;
  /** A loop was left, by `break` or by a throw: nobody can tell whether its last record is done. */
  #wasLeftEarly = false;
  /** Whether the last request for records came from a loop, and not from `poll`. */
  #isLooping = false;
  #turnEndsAtMs = 0;
  #turnRecords = 0;
  #closing: Promise<void> | undefined;

  constructor(nodes: Nodes, options: ConsumerOptions<Key, Value>) {
    this.#nodes = nodes;
    this.#options = options;
    this.#settings = consumerSettings(options);
    this.#session = new ConsumerSession(nodes, this.#settings, options, this.#wake);
    const stop = () => {
      this.#session.stop();
      this.#wake();
    };
    this.#withdraw = [nodes.onClose(stop), onAbort(options.signal, this.#wake)];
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
    this.#isLooping = false;
    const records = await this.#next(this.#settings.maxPollRecords, waitMs, signal);
    const interruption =
      records.length === 0 &&
      (this.#nodes.interruption(signal) ?? this.#nodes.interruption(this.#options.signal));
    if (interruption) throw KeelsonError.from(interruption);
    return records;
  }

  [Symbol.asyncIterator](): AsyncIterator<ConsumerRecord<Key, Value>, undefined> {
    return this.#loop(1, (records) => records[0]!);
  }

  /** What `poll` gives, until the consumer is closed or its signal aborts. */
  batches(): AsyncIterable<ConsumerRecord<Key, Value>[]> {
    return {
      [Symbol.asyncIterator]: () => this.#loop(this.#settings.maxPollRecords, (records) => records),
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
    if (holdings.epoch === undefined) await this.#join(signal);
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
    this.#wake();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  [asInput](): TransactionInput {
    this.#session.throwIfHalted();
    return this.#session.commits.inputOfTransactions((error) => this.#session.halt(error));
  }

  get #isOver(): boolean {
    return (
      this.#closing !== undefined || this.#nodes.closed || this.#options.signal?.aborted === true
    );
  }

  #loop<Item>(
    limit: number,
    itemOf: (records: ConsumerRecord<Key, Value>[]) => Item,
  ): AsyncIterator<Item, undefined> {
    const end = { done: true, value: undefined } as const;
    const toResult = (records: ConsumerRecord<Key, Value>[]) =>
      records.length > 0 ? { done: false as const, value: itemOf(records) } : end;
    return {
      next: () => {
        this.#isLooping = true;
        const records = this.#takeAtOnce(limit);
        return records
          ? Promise.resolve(toResult(records))
          : this.#next(limit, Infinity).then(toResult);
      },
      return: () => {
        this.#wasLeftEarly = this.#settings.autoCommit;
        return Promise.resolve(end);
      },
    };
  }

  /** The way of nearly every record: nothing to wait for, and nothing to tell. */
  #takeAtOnce(limit: number): ConsumerRecord<Key, Value>[] | undefined {
    if (this.#isPolling || this.#session.hasNews || this.#isOver || this.#isTurnOver)
      return undefined;
    this.#beginRound();
    const taken = this.#take(limit);
    return Array.isArray(taken) ? taken : undefined;
  }

  get #isTurnOver(): boolean {
    return (
      this.#turnRecords >= RECORDS_PER_TURN ||
      this.#nodes.ports.clock.monotonicMs() >= this.#turnEndsAtMs
    );
  }

  /** Some records, or else the error that comes before any, or else nothing. */
  #take(limit: number): ConsumerRecord<Key, Value>[] | PartitionError | undefined {
    const { fetched, stream } = this.#session;
    const first = stream.isLive ? fetched.take() : undefined;
    if (!first || first instanceof PartitionError) return first;
    const records = [first];
    while (records.length < limit) {
      const next = fetched.take();
      if (!next || next instanceof PartitionError) break;
      records.push(next);
    }
    this.#turnRecords += records.length;
    return records;
  }

  async #next(
    limit: number,
    waitMs: number,
    signal?: AbortSignal,
  ): Promise<ConsumerRecord<Key, Value>[]> {
    if (this.#isPolling) {
      throw new KeelsonError('INVALID_REQUEST', 'A consumer serves one poll or loop at a time.');
    }
    const { clock } = this.#nodes.ports;
    const session = this.#session;
    const deadlineMs = clock.monotonicMs() + waitMs;
    this.#beginRound();
    this.#isPolling = true;
    try {
      if (this.#isTurnOver) await new Promise<void>((resolve) => clock.defer(resolve));
      while (!this.#isOver && !signal?.aborted) {
        await session.catchUp();
        if (this.#isOver) break;
        session.stream.showProgress();
        if (this.#isTurnOver) this.#beginTurn();
        const taken = this.#take(limit);
        if (Array.isArray(taken)) return taken;
        if (taken) await session.overcome(taken);
        else if (!(await this.#waitForNews(deadlineMs, signal))) break;
      }
      return [];
    } finally {
      this.#isPolling = false;
    }
  }

  #beginRound(): void {
    const { fetched, holdings } = this.#session;
    if (this.#wasLeftEarly) {
      holdings.rewind((held) =>
        held.round === fetched.round && !held.wasSought
          ? held.finishedOffset(fetched.round)
          : undefined,
      );
    }
    this.#wasLeftEarly = holdings.isRewound = false;
    fetched.round++;
  }

  #beginTurn(): void {
    this.#turnRecords = 0;
    this.#turnEndsAtMs = this.#nodes.ports.clock.monotonicMs() + MAX_TURN_MS;
  }

  /** Resolves to false if the deadline has passed. Throws if the stream has failed. */
  async #waitForNews(deadlineMs: number, signal: AbortSignal | undefined): Promise<boolean> {
    const { clock } = this.#nodes.ports;
    if (this.#session.hasNews) return true;
    const error = this.#session.stream.takeError();
    if (error) throw error;
    const leftMs = Math.ceil(deadlineMs - clock.monotonicMs());
    if (leftMs <= 0) return false;
    let wake!: () => void;
    const woken = new Promise<void>((resolve) => this.#waiters.add((wake = resolve)));
    // A wait for records is no sign of being stuck, so it ends in time to say so.
    const napMs = Math.min(leftMs, this.#settings.subscription.processingTimeoutMs / 4);
    const timer = clock.setTimeout(wake, napMs);
    const withdraw = onAbort(signal, wake);
    await woken;
    this.#waiters.delete(wake);
    clock.clearTimeout(timer);
    withdraw();
    return true;
  }

  readonly #wake = (): void => {
    for (const wake of this.#waiters) wake();
  };

  async #join(signal: AbortSignal | undefined): Promise<void> {
    while (!this.#isOver && !signal?.aborted) {
      await this.#session.catchUp();
      this.#session.stream.showProgress();
      if (this.epoch !== undefined) return;
      await this.#waitForNews(Infinity, signal);
    }
    throw KeelsonError.from(signal?.aborted ? cancelled : consumerClosed);
  }

  #named(partitions: readonly TopicPartition[] | undefined): HeldPartition[] {
    const { holdings } = this.#session;
    return partitions?.flatMap((each) => holdings.find(each) ?? []) ?? holdings.all;
  }

  async #commit(offsets: Parameters<Consumer['commit']>[0], options?: CallOptions): Promise<void> {
    const { commits, holdings, fetched } = this.#session;
    if (!offsets) {
      // At close it is `onRevoked` that asks, and the work on a loop's last record may have thrown.
      if (!(this.#closing && this.#isLooping)) fetched.round++;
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
