import { wire } from '#generated/internal';
import { baseOffsetOf, producerIdOf, recordCountOf } from '../model/batch-header.ts';
import { countWhile } from '../model/binary-search.ts';
import { isMarker, isTransactional } from '../model/markers.ts';
import type { AbortedTransaction } from '../model/operations.ts';

export interface AbortedRange extends AbortedTransaction {
  /** Its marker's. */
  readonly lastOffset: number;
}

/** Encoded `AbortedPage`s, by the offset of their last marker. */
export type Pages = ReadonlyMap<number, Buffer>;

export interface SavedIndex {
  /** These go in the checkpoint. */
  readonly fields: Pick<wire.PartitionCheckpoint.$Properties, 'aborted' | 'abortedFloor'>;
  /** Those that have filled up since the last save. */
  readonly newPages: Pages;
  /** The names of all that are still needed. */
  readonly livePages: ReadonlySet<number>;
}

const PAGE_TRANSACTIONS = 256;
const PAGE_NUMBERS = 3 * PAGE_TRANSACTIONS;
const NO_PAGE = -1;

/**
 * The aborted transactions of one partition. It is stored as a chain of pages: each full page is
 * written once, and only the last, unfilled one goes into every checkpoint.
 */
export class AbortedIndex {
  /** Pairs of first and last offset. One producer's transactions never overlap, so both rise. */
  readonly #byProducer = new Map<number, number[]>();
  /** What is in no full page yet, laid out as in one. */
  #unpaged: number[] = [];
  readonly #pages = new Set<number>();
  #lastPage = NO_PAGE;
  #floor = 0;
  #sweptFloor = 0;

  /** Undefined if a page that the checkpoint leads back to is missing. */
  static restore(checkpoint: wire.PartitionCheckpoint, pages: Pages): AbortedIndex | undefined {
    const index = new AbortedIndex();
    index.#floor = checkpoint.abortedFloor;
    index.#lastPage = checkpoint.aborted?.previousOffset ?? NO_PAGE;
    index.#unpaged = [...(checkpoint.aborted?.transactions ?? [])];
    const runs = [index.#unpaged];
    for (let name = index.#lastPage; name >= index.#floor;) {
      const bytes = pages.get(name);
      if (!bytes) return undefined;
      const { previousOffset, transactions } = wire.AbortedPage.decode(bytes);
      index.#pages.add(name);
      runs.push(transactions);
      name = previousOffset;
    }
    for (const run of runs.toReversed()) {
      for (let at = 0; at < run.length; at += 3) index.#note(run[at]!, run[at + 1]!, run[at + 2]!);
    }
    return index;
  }

  /** Replay may bring one that it already has. */
  add({ producerId, firstOffset, lastOffset }: AbortedRange): void {
    if (lastOffset <= (this.#unpaged.at(-1) ?? this.#lastPage)) return;
    this.#unpaged.push(producerId, firstOffset, lastOffset);
    this.#note(producerId, firstOffset, lastOffset);
  }

  /** Full pages hold only what is committed, so no truncation reaches them. */
  truncate(endOffset: number): void {
    while ((this.#unpaged.at(-1) ?? -1) >= endOffset) {
      const [producerId] = this.#unpaged.splice(-3);
      this.#byProducer.get(producerId!)?.splice(-2);
    }
  }

  /** Of those that ended before `offset`. Their memory is freed at the next save. */
  forgetBefore(offset: number): void {
    this.#floor = Math.max(this.#floor, offset);
  }

  /**
   * Those with records in these batches, by first offset. One that compaction has emptied is left
   * out: its marker may be gone too, and a reader would go on to skip the producer's later records.
   */
  among(batches: readonly Buffer[]): AbortedTransaction[] {
    if (this.#byProducer.size === 0) return [];
    const found = new Map<number, AbortedTransaction>();
    for (const batch of batches) {
      if (!isTransactional(batch) || isMarker(batch) || recordCountOf(batch) === 0) continue;
      const producerId = producerIdOf(batch);
      const offset = baseOffsetOf(batch);
      const pairs = this.#byProducer.get(producerId);
      const firstOffset = pairs?.[skipEndedBefore(pairs, offset)] ?? Infinity;
      if (firstOffset <= offset) found.set(firstOffset, { producerId, firstOffset });
    }
    return [...found.values()].sort(byFirstOffset);
  }

  /** Those that overlap the offsets from `from` up to `to`, by first offset. */
  between(from: number, to: number): AbortedRange[] {
    const found: AbortedRange[] = [];
    for (const [producerId, pairs] of this.#byProducer) {
      for (let at = skipEndedBefore(pairs, from); (pairs[at] ?? Infinity) < to; at += 2) {
        found.push({ producerId, firstOffset: pairs[at]!, lastOffset: pairs[at + 1]! });
      }
    }
    return found.sort(byFirstOffset);
  }

  /** What to store with a checkpoint at this committed offset. */
  save(endOffset: number): SavedIndex {
    const unpaged = this.#unpaged;
    const end = 3 * countWhile(unpaged.length / 3, (nth) => unpaged[3 * nth + 2]! < endOffset);
    const page = (from: number, to: number) => ({
      previousOffset: this.#lastPage,
      transactions: unpaged.slice(from, to),
    });
    const newPages = new Map<number, Buffer>();
    let at = 0;
    for (; at + PAGE_NUMBERS <= end; at += PAGE_NUMBERS) {
      const bytes = wire.AbortedPage.encode(page(at, at + PAGE_NUMBERS)).finish() as Buffer;
      this.#lastPage = unpaged[at + PAGE_NUMBERS - 1]!;
      this.#pages.add(this.#lastPage);
      if (this.#lastPage >= this.#floor) newPages.set(this.#lastPage, bytes);
    }
    this.#unpaged = unpaged.slice(at);
    this.#sweep();
    const fields = { aborted: page(at, end), abortedFloor: this.#floor };
    return { fields, newPages, livePages: this.#pages };
  }

  #note(producerId: number, firstOffset: number, lastOffset: number): void {
    const pairs = this.#byProducer.get(producerId);
    if (pairs) pairs.push(firstOffset, lastOffset);
    else this.#byProducer.set(producerId, [firstOffset, lastOffset]);
  }

  #sweep(): void {
    for (const name of this.#pages) if (name < this.#floor) this.#pages.delete(name);
    if (this.#sweptFloor === this.#floor) return;
    this.#sweptFloor = this.#floor;
    for (const [producerId, pairs] of this.#byProducer) {
      pairs.splice(0, skipEndedBefore(pairs, this.#floor));
      if (pairs.length === 0) this.#byProducer.delete(producerId);
    }
  }
}

/** Where the first pair is that ends at or after `offset`. */
const skipEndedBefore = (pairs: readonly number[], offset: number): number =>
  2 * countWhile(pairs.length / 2, (nth) => pairs[2 * nth + 1]! < offset);

const byFirstOffset = (a: AbortedTransaction, b: AbortedTransaction) =>
  a.firstOffset - b.firstOffset;
