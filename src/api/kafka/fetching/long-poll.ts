import {
  baseOffsetOf,
  endOffsetOf,
  leaderEpochOf,
  recordCountOf,
} from '../../../model/batch-header.ts';
import type { Result } from '../../../model/errors.ts';
import { fillerBatch } from '../../../model/filler.ts';
import { NO_NODE } from '../../../model/ids.ts';
import type { AbortedTransaction, Fetched, Operations } from '../../../model/operations.ts';
import type { Clock } from '../../../platform/ports.ts';
import type { Outlet } from '../../../platform/sockets/response-budget.ts';
import { kafkaError, readError } from '../error-codes.ts';
import { DEFAULT_TIMEOUT_MS, MAX_TIMEOUT_MS } from '../handler.ts';
import { isolationOf } from '../isolation.ts';
import { Fetch } from '../messages/data.ts';
import { mayServeAsFollower, preferredReplica } from './rack-routing.ts';
import type { FetchMessage, WatchedPartition, WatchedPartitions } from './watched-partitions.ts';

/** Bounds what a connection holds for a client that does not read. A first batch may be larger. */
export const MAX_RESPONSE_BYTES = 16 * 1024 * 1024;

export interface FetchPorts {
  readonly operations: Operations;
  readonly clock: Clock;
  readonly outlet: Outlet;
}

/** What one fetch has found in one partition. */
export interface PartitionNews {
  readonly source: WatchedPartition;
  readonly batches: Buffer[];
  /** Of the batches that have records. */
  bytes: number;
  /** The last batch that was read, if compaction has emptied it. Earlier such batches are left out. */
  emptied: Buffer | undefined;
  /** One that spans several reads is here once for each. */
  readonly aborted: AbortedTransaction[];
  nextOffset: number;
  errorCode: number;
  highWatermark: number;
  lastStableOffset: number;
  logStartOffset: number;
  preferredReplica: number;
}

/** Whether the client must be told of it, whatever it knew before. */
const isUrgent = (news: PartitionNews) =>
  news.batches.length > 0 ||
  news.errorCode !== kafkaError.NONE ||
  news.preferredReplica !== NO_NODE;

/** It moves a client's position on. Some cannot read an empty marker, or inflate no bytes. */
const asFiller = (batch: Buffer) =>
  fillerBatch(baseOffsetOf(batch), endOffsetOf(batch), leaderEpochOf(batch));

/**
 * One fetch. It reads the partitions that are due, one after another so that the byte limit is
 * exact, and goes on with those that become due until it has enough or its time is up.
 */
export class LongPoll {
  readonly #operations: Operations;
  readonly #clock: Clock;
  readonly #outlet: Outlet;
  readonly #partitions: WatchedPartitions;
  readonly #request: FetchMessage;
  readonly #version: number;
  readonly #onDone: (news: PartitionNews[]) => void;
  readonly #news = new Map<WatchedPartition, PartitionNews>();
  #maxBytes: number;
  #bytes = 0;
  /** Set once waiting could add nothing that is worth the delay. */
  #hurried = false;
  /** True from when a round of reads is planned until it ends. */
  #busy = false;
  #timer: unknown;

  constructor(
    { operations, clock, outlet }: FetchPorts,
    partitions: WatchedPartitions,
    request: FetchMessage,
    version: number,
    onDone: (news: PartitionNews[]) => void,
  ) {
    this.#operations = operations;
    this.#clock = clock;
    this.#outlet = outlet;
    this.#partitions = partitions;
    this.#request = request;
    this.#version = version;
    this.#onDone = onDone;
    this.#maxBytes = Math.min(request.maxBytes, MAX_RESPONSE_BYTES);
  }

  start(mayWait: boolean): void {
    this.#hurried = !mayWait || this.#request.maxWaitMs <= 0;
    this.#busy = true;
    this.#partitions.onDue = () => this.#planRound();
    this.#readEach(this.#takeDue());
  }

  /** Answers with what there is, at once or when the reads under way have returned. */
  stopWaiting(): void {
    this.#hurried = true;
    if (!this.#busy) this.#finish();
  }

  #planRound(): void {
    if (this.#busy) return;
    this.#busy = true;
    this.#clock.defer(() => this.#readEach(this.#takeDue()));
  }

  #takeDue(): Iterator<WatchedPartition, undefined> {
    const due = [...this.#partitions.due];
    this.#partitions.due.clear();
    return due.values();
  }

  /** Loops while replies come at once, so that the stack stays flat for any number of partitions. */
  #readEach(round: Iterator<WatchedPartition, undefined>): void {
    for (let source; (source = round.next().value);) {
      let suspended = false;
      let replied = false;
      this.#read(this.#newsOf(source), () => {
        replied = true;
        if (suspended) this.#readEach(round);
      });
      suspended = !replied;
      if (suspended) return;
    }
    this.#busy = false;
    if (this.#hurried || this.#bytes >= this.#request.minBytes) return this.#finish();
    const waitMs = Math.min(this.#request.maxWaitMs, MAX_TIMEOUT_MS);
    this.#timer ??= this.#clock.setTimeout(() => this.stopWaiting(), waitMs);
    if (this.#partitions.due.size > 0) this.#planRound();
  }

  #newsOf(source: WatchedPartition): PartitionNews {
    let news = this.#news.get(source);
    if (!news) {
      news = {
        source,
        batches: [],
        bytes: 0,
        emptied: undefined,
        aborted: [],
        nextOffset: source.fetchOffset,
        errorCode: kafkaError.NONE,
        highWatermark: -1,
        lastStableOffset: -1,
        logStartOffset: -1,
        preferredReplica: NO_NODE,
      };
      this.#news.set(source, news);
    }
    return news;
  }

  #read(news: PartitionNews, onRead: () => void): void {
    const { source } = news;
    const state = this.#partitions.resolve(source);
    if (typeof state === 'number') {
      this.#fail(news, state);
      return onRead();
    }
    const { rackId } = this.#request;
    news.preferredReplica = preferredReplica(this.#operations, state, rackId);
    const referred = news.preferredReplica !== NO_NODE;
    this.#hurried ||= referred;
    this.#maxBytes = Math.min(this.#maxBytes, this.#outlet.shareBytes);
    const request = {
      topicId: source.topicId,
      partition: source.partition,
      timeoutMs: DEFAULT_TIMEOUT_MS,
      forward: false,
      leaderEpoch: source.leaderEpoch < 0 ? undefined : source.leaderEpoch,
      isolation: isolationOf(this.#request),
      offset: news.nextOffset,
      maxBytes: referred ? 0 : Math.max(this.#roomFor(news), this.#bytes === 0 ? 1 : 0),
      maxWaitMs: 0,
      fromFollower: mayServeAsFollower(this.#operations, state, rackId),
    };
    // Counted in advance, or all the fetches that wait for the disk would be offered the same room.
    this.#outlet.reserve(this.#bytes + request.maxBytes);
    this.#operations.fetch(request, (result) => {
      const hasMore = this.#take(news, result);
      this.#outlet.hold(this.#bytes);
      // KafkaJS moves on only by records, so it would fetch emptied batches again for ever.
      if (hasMore && news.bytes === 0) this.#clock.defer(() => this.#read(news, onRead));
      else onRead();
    });
  }

  #roomFor({ source, bytes }: PartitionNews): number {
    return Math.min(source.maxBytes - bytes, this.#maxBytes - this.#bytes);
  }

  /** True if it got further, and there is more to read. */
  #take(news: PartitionNews, result: Result<Fetched>): boolean {
    if (!result.ok) {
      this.#fail(news, readError(result, Fetch, this.#version));
      return false;
    }
    const { batches, aborted, highWatermark, lastStableOffset, logStartOffset } = result.value;
    news.highWatermark = highWatermark;
    news.lastStableOffset = lastStableOffset;
    news.logStartOffset = logStartOffset;
    if (news.preferredReplica !== NO_NODE) return false;
    const offsetBefore = news.nextOffset;
    for (const batch of batches) if (!this.#add(news, batch)) break;
    for (const transaction of aborted) {
      if (transaction.firstOffset < news.nextOffset) news.aborted.push(transaction);
    }
    const isCommittedOnly = isolationOf(this.#request) === 'committed';
    if (news.nextOffset >= (isCommittedOnly ? lastStableOffset : highWatermark)) return false;
    // A read may stop short of the limit, so only one that adds nothing shows that no more fits.
    this.#hurried ||= news.nextOffset === offsetBefore;
    this.#partitions.due.add(news.source);
    return news.nextOffset > offsetBefore;
  }

  #add(news: PartitionNews, batch: Buffer): boolean {
    const isEmptied = recordCountOf(batch) === 0;
    if (!isEmptied) {
      // The response's first batch goes past any limit, or a large one would block its reader for good.
      if (this.#bytes > 0 && batch.length > this.#roomFor(news)) return false;
      news.batches.push(batch);
      news.bytes += batch.length;
      this.#bytes += batch.length;
    }
    news.emptied = isEmptied ? batch : undefined;
    news.nextOffset = endOffsetOf(batch);
    return true;
  }

  #fail(news: PartitionNews, errorCode: number): void {
    this.#hurried = true;
    this.#partitions.release(news.source);
    this.#bytes -= news.bytes;
    news.batches.length = news.aborted.length = news.bytes = 0;
    news.emptied = undefined;
    news.errorCode = errorCode;
    news.highWatermark = news.lastStableOffset = news.logStartOffset = news.preferredReplica = -1;
  }

  #finish(): void {
    this.#busy = true;
    this.#clock.clearTimeout(this.#timer);
    this.#partitions.onDue = undefined;
    const changed: PartitionNews[] = [];
    for (const [source, news] of this.#news) {
      if (news.emptied) news.batches.push(asFiller(news.emptied));
      const urgent = isUrgent(news);
      if (urgent) {
        // The same question would get an answer again; but those that got no room go first.
        this.#partitions.due.delete(source);
        this.#partitions.due.add(source);
      }
      const moved =
        news.highWatermark !== source.reportedHighWatermark ||
        news.lastStableOffset !== source.reportedLastStableOffset ||
        news.logStartOffset !== source.reportedLogStartOffset;
      if (urgent || moved) changed.push(news);
      source.reportedHighWatermark = news.highWatermark;
      source.reportedLastStableOffset = news.lastStableOffset;
      source.reportedLogStartOffset = news.logStartOffset;
    }
    this.#onDone(changed);
  }
}
