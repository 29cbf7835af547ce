import { recordCountOf } from '../../../model/batch-header.ts';
import { dispose } from '../../../model/disposable-buffers.ts';
import { errorTable, type Failure, type Result } from '../../../model/errors.ts';
import type { Uuid } from '../../../model/ids.ts';
import type { Fetched, Isolation, Operations } from '../../../model/operations.ts';
import type { Clock } from '../../../platform/ports.ts';
import type { ServiceContext } from '../requests.ts';
import { SMALL_FETCH_BYTES, type Room } from './room.ts';
import { isLeaderless, type Tail, type Tails } from './tails.ts';
import { readableEndOf, Unread, type Form, type Taken } from './unread.ts';

/** A partition to read. The reader moves `offset` on as its records are taken. */
export interface Feed {
  readonly topic: string;
  readonly topicId: Uuid;
  readonly partition: number;
  offset: number;
}

export interface ReaderOptions<Item extends Feed> {
  readonly isolation: Isolation;
  readonly form: Form;
  /** Asks every leader, and so sees all that was acknowledged before. */
  readonly fromLeaders: boolean;
  /** One gathering stops at either of these. */
  readonly targetBytes: number;
  readonly maxRecords: number;
  /** Whether it stands for "the start", and so moves along when the start does. */
  floats(feed: Item): boolean;
  /** There may be more to gather. It must only take note. */
  onNews(): void;
}

export interface Trouble<Item> {
  readonly feed: Item;
  readonly failure: Failure;
  readonly startOffset?: number | undefined;
}

export interface Chunk<Item> extends Taken {
  readonly feed: Item;
  readonly offset: number;
  readonly endOffset: number;
}

/** A feed from one start to its stop. It is due, or queued, or resting, or asleep on its tail. */
interface Run<Item> {
  readonly feed: Item;
  readonly wake: () => void;
  tail?: Tail;
  unread?: Unread | undefined;
  storedBytes: number;
  recordCount: number;
  hasToldDamage: boolean;
}

/** Few at first, in case they fill the response. Each that finds nothing allows one more. */
const FIRST_FETCHES = 4;
const MAX_FETCHES = 64;
/** How long a slow partition holds back the records of the others. */
const PATIENCE_MS = 50;
const REST_MS = 250;
const LOOKUP_TIMEOUT_MS = 1000;
/** What a partition's entry in a response takes, besides its name and records. */
const CHUNK_BYTES = 48;

/**
 * Reads many partitions in turn. It fetches only when asked to gather, and then about one response,
 * so a caller that has stalled holds no more than that.
 */
export class Reader<Item extends Feed> {
  /** A feed with a final failure has been stopped. The owner takes them out of here. */
  readonly troubles: Trouble<Item>[] = [];
  readonly #operations: Operations;
  readonly #clock: Clock;
  readonly #tails: Tails;
  readonly #shareBytes: () => number;
  readonly #reserve: (bytes: number) => void;
  readonly #options: ReaderOptions<Item>;
  readonly #runs = new Map<Item, Run<Item>>();
  readonly #due = new Set<Run<Item>>();
  /** In the order of their fetches, not of the answers, so that a repeated poll is filled alike. */
  readonly #queued = new Set<Run<Item>>();
  /** The fetches that the last `take` used up. */
  #spent: Fetched[] = [];
  #resting: Run<Item>[] = [];
  #restTimer: unknown;
  #storedBytes = 0;
  #recordCount = 0;
  #fetchCount = 0;
  /** By the fetches that are under way. */
  #askedBytes = 0;
  #fetchLimit = FIRST_FETCHES;
  #onAnswer: (() => void) | undefined;

  constructor(
    context: Pick<ServiceContext, 'operations' | 'clock' | 'tails' | 'shareBytes' | 'reserve'>,
    options: ReaderOptions<Item>,
  ) {
    this.#operations = context.operations;
    this.#clock = context.clock;
    this.#tails = context.tails;
    this.#shareBytes = context.shareBytes;
    this.#reserve = context.reserve;
    this.#options = options;
  }

  /** False once every feed has been found to have nothing for now. */
  get isBusy(): boolean {
    return this.#due.size + this.#queued.size + this.#resting.length > 0;
  }

  start(feed: Item): void {
    this.stop(feed);
    const wake = () => {
      if (this.#runs.get(feed) !== run) return;
      this.#due.add(run);
      this.#options.onNews();
    };
    const run: Run<Item> = { feed, wake, storedBytes: 0, recordCount: 0, hasToldDamage: false };
    this.#runs.set(feed, run);
    wake();
  }

  /** Drops what was fetched for it. */
  stop(feed: Item): void {
    const run = this.#runs.get(feed);
    if (!run) return;
    this.#runs.delete(feed);
    this.#due.delete(run);
    this.#dequeue(run);
    run.tail?.forget(run.wake);
  }

  close(): void {
    for (const feed of this.#runs.keys()) this.stop(feed);
    this.#clock.clearTimeout(this.#restTimer);
  }

  /** Fetches from the feeds that are due, until there is enough for a response. */
  async gather(): Promise<void> {
    const earlierCount = this.#fetchCount;
    this.#fetchDue();
    if (this.#fetchCount <= earlierCount) return;
    let timer: unknown;
    await new Promise<void>((resolve) => {
      timer = this.#clock.setTimeout(resolve, PATIENCE_MS);
      this.#onAnswer = () => {
        this.#fetchDue();
        if (this.#fetchCount <= earlierCount) resolve();
      };
    });
    this.#onAnswer = undefined;
    this.#clock.clearTimeout(timer);
  }

  /** What has been gathered, as far as there is room. A feed that was emptied goes to the back. */
  take(room: Room): Chunk<Item>[] {
    const chunks: Chunk<Item>[] = [];
    this.#spent = [];
    let storedBytes = 0;
    for (const run of this.#queued) {
      const { feed, unread } = run;
      if (!unread) continue;
      const ownBytes = CHUNK_BYTES + feed.topic.length;
      if (storedBytes >= this.#options.targetBytes || room.isFull || !room.reserve(ownBytes)) break;
      storedBytes += run.storedBytes;
      const { offset } = feed;
      const { records, batches, failure } = unread.take(room, ownBytes);
      feed.offset = unread.offset;
      const endOffset = readableEndOf(unread.fetched, this.#options.isolation);
      if (feed.offset > offset) chunks.push({ feed, offset, endOffset, records, batches });
      if (unread.isSpent) this.#spent.push(unread.fetched);
      if (failure) this.#giveUp(run, failure);
      else if (unread.isSpent && this.#dequeue(run)) this.#due.add(run);
    }
    const canFetch = this.#due.size > 0 && this.#fetchCount < this.#fetchLimit;
    if (canFetch || this.#storedBytes > 0) this.#options.onNews();
    return chunks;
  }

  /** Once all that `take` has given is encoded. */
  disposeOfTaken(): void {
    for (const { batches } of this.#spent.splice(0)) dispose(batches);
  }

  #fetchDue(): void {
    const { isolation, fromLeaders, maxRecords } = this.#options;
    const shareBytes = this.#shareBytes();
    const targetBytes = Math.min(this.#options.targetBytes, shareBytes);
    const leastBytes = Math.min(SMALL_FETCH_BYTES, shareBytes / FIRST_FETCHES);
    const fetchBytes = Math.floor(Math.max(leastBytes, targetBytes / this.#due.size));
    // An answer may come from within the fetch, and must not start this loop again.
    const onAnswer = this.#onAnswer;
    this.#onAnswer = undefined;
    for (const run of this.#due) {
      if (this.#storedBytes >= targetBytes || this.#recordCount >= maxRecords) break;
      if (this.#fetchCount >= this.#fetchLimit) break;
      this.#due.delete(run);
      const { topicId, partition, offset } = run.feed;
      const tail = (run.tail = this.#tails.of(this.#operations, topicId, partition, isolation));
      if (!fromLeaders && tail.isIdleAt(offset)) {
        tail.sleep(run.wake);
        continue;
      }
      this.#queued.add(run);
      this.#fetchCount++;
      // Any fetch may bring one batch.
      const bytes = isLeaderless(this.#operations, topicId, partition) ? 1 : fetchBytes;
      this.#reserve((this.#askedBytes += bytes));
      tail.fetch(offset, bytes, fromLeaders, (result) => {
        this.#reserve((this.#askedBytes -= bytes));
        this.#onFetched(run, result);
      });
    }
    this.#onAnswer = onAnswer;
  }

  #onFetched(run: Run<Item>, result: Result<Fetched>): void {
    if (!result.ok && result.code === 'OFFSET_OUT_OF_RANGE') return this.#findStart(run, result);
    this.#answered(run, () => {
      if (result.ok && result.value.batches.length > 0) return this.#hold(run, result.value);
      this.#fetchLimit = Math.min(this.#fetchLimit + 1, MAX_FETCHES);
      this.#dequeue(run);
      if (result.ok) run.tail!.sleep(run.wake);
      else if (errorTable[result.code].retriable) this.#rest(run, result);
      else this.#giveUp(run, result);
    });
  }

  #findStart(run: Run<Item>, outOfRange: Failure): void {
    const { feed } = run;
    const { topicId, partition } = feed;
    const where = { topicId, partition, timeoutMs: LOOKUP_TIMEOUT_MS, forward: true };
    this.#operations.findOffset({ ...where, at: 'start' }, (start) =>
      this.#answered(run, () => {
        this.#dequeue(run);
        if (!start.ok) return this.#rest(run, start);
        const startOffset = start.value.offset;
        if (feed.offset >= startOffset || !this.#options.floats(feed)) {
          return this.#giveUp(run, outOfRange, startOffset);
        }
        feed.offset = startOffset;
        run.wake();
      }),
    );
  }

  #answered(run: Run<Item>, handle: () => void): void {
    this.#fetchCount--;
    if (this.#runs.get(run.feed) === run) handle();
    if (this.#onAnswer) this.#onAnswer();
    else this.#options.onNews();
  }

  #hold(run: Run<Item>, fetched: Fetched): void {
    run.unread = new Unread(fetched, this.#options.form, run.feed.offset);
    run.hasToldDamage = false;
    for (const batch of fetched.batches) {
      run.storedBytes += batch.length;
      run.recordCount += recordCountOf(batch);
    }
    this.#storedBytes += run.storedBytes;
    this.#recordCount += run.recordCount;
  }

  #dequeue(run: Run<Item>): boolean {
    this.#storedBytes -= run.storedBytes;
    this.#recordCount -= run.recordCount;
    run.storedBytes = run.recordCount = 0;
    run.unread = undefined;
    return this.#queued.delete(run);
  }

  /** A change of leader is waited out in silence. Damage may need an operator, so it is told. */
  #rest(run: Run<Item>, failure: Failure): void {
    if (failure.code === 'DATA_DAMAGED' && !run.hasToldDamage) {
      run.hasToldDamage = true;
      this.troubles.push({ feed: run.feed, failure });
    }
    if (this.#resting.push(run) > 1) return;
    this.#restTimer = this.#clock.setTimeout(() => {
      for (const rested of this.#resting.splice(0)) rested.wake();
    }, REST_MS);
  }

  #giveUp({ feed }: Run<Item>, failure: Failure, startOffset?: number): void {
    this.stop(feed);
    this.troubles.push({ feed, failure, startOffset });
  }
}
