import {
  baseOffsetOf,
  endOffsetOf,
  producerEpochOf,
  producerIdOf,
} from '../../../model/batch-header.ts';
import { KeelsonError, unwrap, type Result } from '../../../model/errors.ts';
import type { TopicPartition } from '../../../model/group-operations.ts';
import { nextTurn } from '../../../model/in-slices.ts';
import { BatchFilter, decodeMarker, isTransactional } from '../../../model/markers.ts';
import type { Fetched, FoundOffset } from '../../../model/operations.ts';
import { decodeBatch, type StoredRecord } from '../../../model/records.ts';
import { READ_TIMEOUT_MS, type CallContext } from './call.ts';
import { matcher } from './paging.ts';
import { asBuffer, showRecord, type Cuts, type ShownRecord } from './shown-record.ts';

export interface Search {
  readonly isBackward: boolean;
  readonly limit: number;
  /** Empty, or what a record's key, value or headers must hold, in any case. */
  readonly filter: string;
  /** Up to the high watermark, with markers and aborted records. Otherwise what `committed` readers get. */
  readonly isRaw: boolean;
  readonly cuts: Cuts;
  /** On the monotonic clock. Past it, a scan stops as soon as it has got anywhere. */
  readonly untilMs: number;
}

/** Half-open. */
export interface Range {
  from: number;
  to: number;
}

const SMALL_FETCH_BYTES = 64 * 1024;
const LARGE_FETCH_BYTES = 512 * 1024;
const FIRST_STRETCH_OFFSETS = 16;
/** Compressed batches may hold far more than their size suggests. About 20 ms of decoding. */
const SLICE_OFFSETS = 10_000;
/** A user's own consumers may keep it a little past its quota, which need not stop a page. */
const MAX_DEBT_MS = 2000;

/** Finds records from one end of a range of one partition, and narrows the range as it goes. */
export class PartitionScan {
  /** In the order of the search. It holds what it shows of a record, never the batch. */
  readonly found: ShownRecord[] = [];
  /** What has not been searched. */
  readonly left: Range = { from: 0, to: 0 };
  /** What could be read when it began. */
  readonly readable: Range = { from: 0, to: 0 };
  readonly where: TopicPartition;
  readonly #search: Search;
  readonly #context: CallContext;
  readonly #matches: (text: string) => boolean;

  constructor(where: TopicPartition, search: Search, context: CallContext) {
    this.where = where;
    this.#search = search;
    this.#context = context;
    this.#matches = matcher(search.filter);
  }

  /** An end that is missing, or lies outside the partition, stands for the partition's own. */
  async open({ from = 0, to = Infinity }: Partial<Range>): Promise<void> {
    const debtMs = this.#charge(0);
    if (debtMs > MAX_DEBT_MS) {
      const message = `Your consumer_byte_rate allows no more reading for ${Math.ceil((debtMs - MAX_DEBT_MS) / 1000)} s.`;
      throw new KeelsonError('QUOTA_EXCEEDED', message);
    }
    const [start, end] = await Promise.all([this.#findOffset('start'), this.#findOffset('end')]);
    Object.assign(this.readable, { from: start, to: end });
    this.left.to = Math.max(start, Math.min(to, end));
    this.left.from = Math.min(Math.max(from, start), this.left.to);
  }

  run(): Promise<void> {
    return this.#search.isBackward ? this.#runBackward() : this.#runForward();
  }

  /** Gives back to the range all but the first `count` that were found. */
  keep(count: number): void {
    const [next] = this.found.splice(count);
    if (!next) return;
    if (this.#search.isBackward) this.left.to = next.offset + 1;
    else this.left.from = next.offset;
  }

  async #runForward(): Promise<void> {
    const { left, found } = this;
    while (left.from < left.to && this.#wanted > 0) {
      const { records, reached } = await this.#read(left.from, left);
      found.push(...records.slice(0, this.#wanted + 1).map((show) => show()));
      left.from = Math.min(reached.to, left.to);
      if (this.#isLate) return;
    }
  }

  /** A log is read forward, so this takes stretches from the end, each read whole. */
  async #runBackward(): Promise<void> {
    const { left, found } = this;
    let size = FIRST_STRETCH_OFFSETS;
    for (let isFirst = true; left.from < left.to && this.#wanted > 0; isFirst = false) {
      let from = Math.max(left.from, left.to - size);
      let last: ShownRecord[] = [];
      let fetchCount = 0;
      for (let offset = from; offset < left.to; fetchCount++) {
        if (!isFirst && this.#isLate) return;
        // The first batch may begin earlier. All of it is taken, so that it is not read again.
        const { records, reached } = await this.#read(offset, left);
        from = Math.max(left.from, Math.min(from, reached.from));
        const kept = this.#wanted + 1;
        last = [...last, ...records.slice(-kept).map((show) => show())].slice(-kept);
        offset = reached.to;
      }
      found.push(...last.reverse());
      left.to = from;
      if (fetchCount <= 2) size *= 4;
    }
  }

  /** One fetch's matches within the range, each as the way to show it, and the offsets that it covered. */
  async #read(offset: number, { from, to }: Range) {
    const { operations, clock } = this.#context;
    const { isRaw, filter, cuts } = this.#search;
    const maxBytes = filter ? LARGE_FETCH_BYTES : SMALL_FETCH_BYTES;
    const request = { ...this.#request, offset, maxBytes, maxWaitMs: 0, fromFollower: false };
    const { batches, aborted } = unwrap(
      await new Promise<Result<Fetched>>((reply) => operations.fetch(request, reply)),
    );
    if (batches.length === 0) {
      throw new KeelsonError(
        'OFFSET_NOT_AVAILABLE',
        `The leader has not reached offset ${offset} yet.`,
      );
    }
    this.#charge(batches.reduce((bytes, { length }) => bytes + length, 0));
    const skipped = new BatchFilter(aborted);
    const records: (() => ShownRecord)[] = [];
    let reachedOffset = offset;
    for (const batch of batches) {
      if (baseOffsetOf(batch) >= to || reachedOffset - offset > SLICE_OFFSETS) break;
      reachedOffset = endOffsetOf(batch);
      if (!isRaw && skipped.skips(batch)) continue;
      const marker = decodeMarker(batch);
      const origin = {
        partition: this.where.partition,
        producer: { id: producerIdOf(batch), epoch: producerEpochOf(batch) },
        isTransactional: isTransactional(batch),
        marker: marker && (marker.commit ? ('commit' as const) : ('abort' as const)),
      };
      for (const record of decodeBatch(batch)) {
        if (record.offset < from || record.offset >= to) continue;
        if (!filter || (!marker && this.#holdsFilter(record)))
          records.push(() => showRecord(record, origin, cuts));
      }
    }
    await nextTurn(clock);
    return { records, reached: { from: baseOffsetOf(batches[0]!), to: reachedOffset } };
  }

  #charge(bytes: number): number {
    return this.#context.operations.access.charge('consumer_byte_rate', '', bytes);
  }

  #holdsFilter({ key, value, headers }: StoredRecord): boolean {
    const holds = (bytes: Uint8Array | null) =>
      bytes !== null && this.#matches(asBuffer(bytes).toString());
    return (
      holds(key) ||
      holds(value) ||
      headers.some((header) => this.#matches(header.key) || holds(header.value))
    );
  }

  async #findOffset(at: 'start' | 'end'): Promise<number> {
    const found = await new Promise<Result<FoundOffset>>((reply) =>
      this.#context.operations.findOffset({ ...this.#request, at }, reply),
    );
    return unwrap(found).offset;
  }

  get #request() {
    const isolation = this.#search.isRaw ? 'uncommitted' : 'committed';
    return { ...this.where, isolation, timeoutMs: READ_TIMEOUT_MS, forward: true } as const;
  }

  get #wanted(): number {
    return this.#search.limit - this.found.length;
  }

  get #isLate(): boolean {
    return this.#context.clock.monotonicMs() > this.#search.untilMs;
  }
}
