import type { Reply } from '../../../model/errors.ts';
import { NO_NODE, type Uuid } from '../../../model/ids.ts';
import type { Fetched, Isolation, Operations } from '../../../model/operations.ts';
import type { Clock } from '../../../platform/ports.ts';
import { readableEndOf } from './unread.ts';

/** Short, since a fetch that waits for a leader takes the place of others. */
const FETCH_TIMEOUT_MS = 1000;
const LOOKOUT_MS = 20_000;
const SWEEP_MS = 1000;
const UNUSED_SWEEPS = 30;

/** Stands for this node's own replica, where a leader epoch would name the leader's. */
const OWN_REPLICA = -2;

/** Until it is woken, nothing can be read at or after `endOffset`. */
interface Lookout {
  readonly endOffset: number;
  readonly highWatermark: number;
  readonly source: number | undefined;
  stop(): void;
}

/** A fetch from such a partition only waits, so it should claim no room. */
export const isLeaderless = ({ cluster }: Operations, topicId: Uuid, partition: number): boolean =>
  cluster.topicsById.get(topicId)?.partitions[partition]?.leader === NO_NODE;

/** The end of one partition, watched once for all of one caller's readers on this node. */
export class Tail {
  unusedSweeps = 0;
  readonly #operations: Operations;
  readonly #topicId: Uuid;
  readonly #partition: number;
  readonly #isolation: Isolation;
  readonly #sleepers = new Set<() => void>();
  #lookout: Lookout | undefined;

  constructor(operations: Operations, topicId: Uuid, partition: number, isolation: Isolation) {
    this.#operations = operations;
    this.#topicId = topicId;
    this.#partition = partition;
    this.#isolation = isolation;
  }

  /** Whether a fetch from there is known to find nothing. */
  isIdleAt(offset: number): boolean {
    const lookout = this.#lookout;
    return lookout !== undefined && offset >= lookout.endOffset && offset <= lookout.highWatermark;
  }

  /** Calls `wake` once, when there may be more to read. It must only take note. */
  sleep(wake: () => void): void {
    if (this.#lookout) this.#sleepers.add(wake);
    else wake();
  }

  forget(wake: () => void): void {
    this.#sleepers.delete(wake);
  }

  /** An in-sync replica here saves a copy across the network, but may be a moment behind. */
  fetch(offset: number, maxBytes: number, fromLeader: boolean, reply: Reply<Fetched>): void {
    if (fromLeader || this.#source() !== OWN_REPLICA) {
      return this.#fetchFromLeader(offset, maxBytes, reply);
    }
    let hasChanged = false;
    const unwatch = this.#watch(() => (hasChanged = true));
    this.#operations.fetch(this.#request(offset, maxBytes, 0, false), (result) => {
      unwatch();
      if (!result.ok) return this.#fetchFromLeader(offset, maxBytes, reply);
      if (hasChanged) this.wake();
      else
        this.#post(
          result.value,
          OWN_REPLICA,
          this.#watch(() => this.wake()),
        );
      reply(result);
    });
  }

  /** A replica that has dropped out of sync, or a deposed leader, may never tell of news. */
  sweep(): void {
    this.unusedSweeps = this.#sleepers.size > 0 ? 0 : this.unusedSweeps + 1;
    if (this.#lookout && this.#lookout.source !== this.#source()) this.wake();
  }

  wake(): void {
    this.#lookout?.stop();
    this.#lookout = undefined;
    for (const wake of this.#sleepers) wake();
    this.#sleepers.clear();
  }

  #fetchFromLeader(offset: number, maxBytes: number, reply: Reply<Fetched>): void {
    const source = this.#source();
    this.#operations.fetch(this.#request(offset, maxBytes, 0, true), (result) => {
      if (result.ok && result.value.batches.length === 0) this.#waitAtLeader(result.value, source);
      reply(result);
    });
  }

  #waitAtLeader(fetched: Fetched, source: number | undefined): void {
    const endOffset = readableEndOf(fetched, this.#isolation);
    if (this.#lookout?.endOffset === endOffset) return;
    let isStopped = false;
    this.#post(fetched, source, () => (isStopped = true));
    // A trim may have passed the start of an open transaction.
    const offset = Math.max(endOffset, fetched.logStartOffset);
    this.#operations.fetch(this.#request(offset, 0, LOOKOUT_MS, true), () => {
      if (!isStopped) this.wake();
    });
  }

  #post(fetched: Fetched, source: number | undefined, stop: () => void): void {
    const endOffset = readableEndOf(fetched, this.#isolation);
    if (this.#lookout && endOffset > this.#lookout.endOffset) this.wake();
    this.#lookout?.stop();
    this.#lookout = { endOffset, highWatermark: fetched.highWatermark, source, stop };
  }

  /** A node that is cut off from the controller would not hear that it is out of sync. */
  #source(): number | undefined {
    const { cluster, controllerId, settings } = this.#operations;
    const state = cluster.topicsById.get(this.#topicId)?.partitions[this.#partition];
    const isInSync = controllerId !== NO_NODE && state?.isr.includes(settings['node.id']);
    return isInSync ? OWN_REPLICA : state?.leaderEpoch;
  }

  #watch(listener: () => void): () => void {
    return this.#operations.watch(this.#topicId, this.#partition, listener);
  }

  #request(offset: number, maxBytes: number, maxWaitMs: number, forward: boolean) {
    return {
      topicId: this.#topicId,
      partition: this.#partition,
      isolation: this.#isolation,
      offset,
      maxBytes,
      maxWaitMs,
      timeoutMs: maxWaitMs + FETCH_TIMEOUT_MS,
      forward,
      fromFollower: !forward,
    };
  }
}

type ByTopic = Map<Uuid, Map<number, Tail>>;

/**
 * The tails that were read lately. They outlast a call, so a poll of partitions in which nothing
 * has happened asks nobody. They are only a cache: a node without them gives the same answers.
 * Callers share none, since a tail fetches with its caller's rights.
 */
export class Tails {
  readonly #clock: Clock;
  readonly #byCaller = new Map<Operations, Record<Isolation, ByTopic>>();
  #timer: unknown;
  #isClosed = false;

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  /** Ask again for each use: one that nobody sleeps on is dropped after a while. */
  of(operations: Operations, topicId: Uuid, partition: number, isolation: Isolation): Tail {
    let own = this.#byCaller.get(operations);
    if (!own)
      this.#byCaller.set(operations, (own = { committed: new Map(), uncommitted: new Map() }));
    let tails = own[isolation].get(topicId);
    if (!tails) own[isolation].set(topicId, (tails = new Map()));
    let tail = tails.get(partition);
    if (!tail) {
      tails.set(partition, (tail = new Tail(operations, topicId, partition, isolation)));
      this.#sweepLater();
    }
    tail.unusedSweeps = 0;
    return tail;
  }

  close(): void {
    this.#isClosed = true;
    this.#clock.clearTimeout(this.#timer);
  }

  #sweepLater(): void {
    if (!this.#isClosed) this.#timer ??= this.#clock.setTimeout(() => this.#sweep(), SWEEP_MS);
  }

  #sweep(): void {
    this.#timer = undefined;
    for (const [operations, { committed, uncommitted }] of this.#byCaller) {
      sweep(committed);
      sweep(uncommitted);
      if (committed.size + uncommitted.size === 0) this.#byCaller.delete(operations);
      else this.#sweepLater();
    }
  }
}

function sweep(topics: ByTopic): void {
  for (const [topicId, tails] of topics) {
    for (const [partition, tail] of tails) {
      tail.sweep();
      if (tail.unusedSweeps > UNUSED_SWEEPS && tails.delete(partition)) tail.wake();
    }
    if (tails.size === 0) topics.delete(topicId);
  }
}
