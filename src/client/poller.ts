import { failure, KeelsonError } from '../model/errors.ts';
import { nextTurn } from '../model/in-slices.ts';
import { sleep } from '../model/sleep.ts';
import { cancelled, onAbort } from './cancellation.ts';
import { PartitionError } from './consumer-errors.ts';
import type { ConsumerRecord, ConsumerSettings } from './consumer-options.ts';
import type { ConsumerSession } from './consumer-session.ts';
import type { Nodes } from './nodes.ts';

/** A loop over fetched records never waits, so it lets the event loop turn after this many. */
const RECORDS_PER_TURN = 10_000;
const MAX_TURN_MS = 20;

export const consumerClosed = failure('UNAVAILABLE', 'The consumer is closed.');

/** Hands a consumer's records to one poll or loop at a time, and waits for them if there are none. */
export class Poller<Key, Value> {
  /** Whether the last request for records came from a loop, and not from `poll`. */
  isLooping = false;
  readonly #nodes: Nodes;
  readonly #settings: ConsumerSettings;
  readonly #session: ConsumerSession<Key, Value>;
  readonly #signal: AbortSignal | undefined;
  readonly #waiters = new Set<() => void>();
  #isPolling = false;
  /** A loop was left, by `break` or by a throw: nobody can tell whether its last record is done. */
  #wasLeftEarly = false;
  #turnEndsAtMs = 0;
  #turnRecords = 0;
  #isClosed = false;

  constructor(
    nodes: Nodes,
    settings: ConsumerSettings,
    session: ConsumerSession<Key, Value>,
    signal: AbortSignal | undefined,
  ) {
    this.#nodes = nodes;
    this.#settings = settings;
    this.#session = session;
    this.#signal = signal;
  }

  poll(waitMs: number, signal: AbortSignal | undefined): Promise<ConsumerRecord<Key, Value>[]> {
    this.isLooping = false;
    return this.#next(this.#settings.maxPollRecords, waitMs, signal);
  }

  loop<Item>(
    limit: number,
    itemOf: (records: ConsumerRecord<Key, Value>[]) => Item,
  ): AsyncIterator<Item, undefined> {
    const end = { done: true, value: undefined } as const;
    const toResult = (records: ConsumerRecord<Key, Value>[]) =>
      records.length > 0 ? { done: false as const, value: itemOf(records) } : end;
    return {
      next: () => {
        this.isLooping = true;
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

  async join(signal: AbortSignal | undefined): Promise<void> {
    while (!this.#isOver && !signal?.aborted) {
      await this.#session.catchUp();
      this.#session.stream.showProgress();
      if (this.#session.holdings.epoch !== undefined) return;
      await this.#waitForNews(Infinity, signal);
    }
    throw KeelsonError.from(signal?.aborted ? cancelled : consumerClosed);
  }

  wake(): void {
    for (const wake of this.#waiters) wake();
  }

  close(): void {
    this.#isClosed = true;
    this.wake();
  }

  get #isOver(): boolean {
    return this.#isClosed || this.#nodes.closed || this.#signal?.aborted === true;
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
      if (this.#isTurnOver) await nextTurn(clock);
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
    // A wait for records is no sign of being stuck, so it ends in time to say so.
    const napMs = Math.min(leftMs, this.#settings.subscription.processingTimeoutMs / 4);
    await sleep(clock, napMs, (wake) => {
      this.#waiters.add(wake);
      const withdraw = onAbort(signal, wake);
      return () => {
        this.#waiters.delete(wake);
        withdraw();
      };
    });
    return true;
  }
}
