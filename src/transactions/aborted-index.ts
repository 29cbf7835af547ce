import { wire } from '#generated/internal';
import { baseOffsetOf, producerIdOf, recordCountOf } from '../model/batch-header.ts';
import { countWhile } from '../model/binary-search.ts';
import { isMarker, isTransactional } from '../model/markers.ts';
import type { AbortedTransaction } from '../model/operations.ts';

export interface AbortedRange extends AbortedTransaction {
  /** Its marker's. */
  readonly lastOffset: number;
}

export interface Abort extends AbortedRange {
  /**
   * Every transactional batch of the producer from here to the marker belongs to it. A replica that
   * copies or replays a compacted log never sees the removed ones, yet a repair from a replica that
   * has not compacted brings them back. So `firstOffset`, the first that it saw, cannot tell.
   */
  readonly sinceOffset: number;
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
/** In a page, each has its producer's id and then its span. */
const ENTRY_NUMBERS = 4;
/** Its `sinceOffset`, `firstOffset` and `lastOffset`. */
const SPAN_NUMBERS = 3;
const PAGE_NUMBERS = ENTRY_NUMBERS * PAGE_TRANSACTIONS;
const NO_PAGE = -1;

/**
 * The aborted transactions of one partition. It is stored as a chain of pages: each full page is
 * written once, and only the last, unfilled one goes into every checkpoint.
 */
export class AbortedIndex {
  /** Spans, end to end. One producer's never overlap, so the numbers never fall. */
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
      for (let at = 0; at < run.length; at += ENTRY_NUMBERS) {
        index.#note(run[at]!, run.slice(at + 1, at + ENTRY_NUMBERS));
      }
    }
    return index;
  }

  /** Replay may bring one that it already has. */
  add({ producerId, sinceOffset, firstOffset, lastOffset }: Abort): void {
    if (lastOffset <= (this.#unpaged.at(-1) ?? this.#lastPage)) return;
    this.#unpaged.push(producerId, sinceOffset, firstOffset, lastOffset);
    this.#note(producerId, [sinceOffset, firstOffset, lastOffset]);
  }

  /** Full pages hold only what is committed, so no truncation reaches them. */
  truncate(endOffset: number): void {
    while ((this.#unpaged.at(-1) ?? -1) >= endOffset) {
      const [producerId] = this.#unpaged.splice(-ENTRY_NUMBERS);
      this.#byProducer.get(producerId!)?.splice(-SPAN_NUMBERS);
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
      const spans = this.#byProducer.get(producerId) ?? [];
      const at = skipEndedBefore(spans, offset);
      if ((spans[at] ?? Infinity) > offset || found.has(spans[at + 2]!)) continue;
      const firstOffset = spans[at + 1]! <= offset ? spans[at + 1]! : spans[at]!;
      found.set(spans[at + 2]!, { producerId, firstOffset });
    }
    return [...found.values()].sort(byFirstOffset);
  }

  /** Those that may have batches from `from` up to `to`, each from its earliest possible offset. */
  between(from: number, to: number): AbortedRange[] {
    const found: AbortedRange[] = [];
    for (const [producerId, spans] of this.#byProducer) {
      for (
        let at = skipEndedBefore(spans, from);
        (spans[at] ?? Infinity) < to;
        at += SPAN_NUMBERS
      ) {
        found.push({ producerId, firstOffset: spans[at]!, lastOffset: spans[at + 2]! });
      }
    }
    return found.sort(byFirstOffset);
  }

  /** What to store with a checkpoint at this committed offset. */
  save(endOffset: number): SavedIndex {
    const unpaged = this.#unpaged;
    const end = skipEndedBefore(unpaged, endOffset, ENTRY_NUMBERS);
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

  #note(producerId: number, span: number[]): void {
    const spans = this.#byProducer.get(producerId);
    if (spans) spans.push(...span);
    else this.#byProducer.set(producerId, span);
  }

  #sweep(): void {
    for (const name of this.#pages) if (name < this.#floor) this.#pages.delete(name);
    if (this.#sweptFloor === this.#floor) return;
    this.#sweptFloor = this.#floor;
    for (const [producerId, spans] of this.#byProducer) {
      spans.splice(0, skipEndedBefore(spans, this.#floor));
      if (spans.length === 0) this.#byProducer.delete(producerId);
    }
  }
}

/** Where the first span or entry is that ends at or after `offset`. Both end with `lastOffset`. */
const skipEndedBefore = (numbers: readonly number[], offset: number, size = SPAN_NUMBERS): number =>
  size * countWhile(numbers.length / size, (nth) => numbers[size * (nth + 1) - 1]! < offset);

const byFirstOffset = (a: AbortedTransaction, b: AbortedTransaction) =>
  a.firstOffset - b.firstOffset;
