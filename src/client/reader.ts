import {
  HEARTBEAT_MS,
  LARGEST_RESPONSE_BYTES,
  type Received,
  type Sent,
} from '../api/grpc/contract.ts';
import { endOffsetOf } from '../model/batch-header.ts';
import { decodeBatch, type StoredRecord } from '../model/records.ts';
import { Attempts } from './attempts.ts';
import {
  isolationToWire,
  offsetNumber,
  oneOf,
  placeOrOffsetToWire,
  wholeNumber,
  type Isolation,
  type Place,
} from './inputs.ts';
import { unanswered, type Nodes } from './nodes.ts';
import { ReadCall } from './read-call.ts';
import type { Routes } from './routes.ts';

export interface ReadOptions {
  /** An end of the partition, a time or an offset. The default is the start. */
  readonly from?: Place | number | undefined;
  /** Stop before this offset, or where the partition ends as the read begins. By default, never. */
  readonly until?: 'end' | number | undefined;
  /** Reads through a bootstrap node, from its own replica if it has one, which may be behind. */
  readonly fromFollower?: boolean | undefined;
  readonly isolation?: Isolation | undefined;
  /** Refuses a namesake: a topic of that name with another id. */
  readonly topicId?: string | undefined;
  /** Ends the iteration, with no error. */
  readonly signal?: AbortSignal | undefined;
}

/** What a reader makes of a stored batch, of which it wants the offsets `from` to before `until`. */
interface View<Item> {
  readonly isRaw: boolean;
  of(batch: Buffer, from: number, until: number): Item | undefined;
}

export const asRecords: View<StoredRecord[]> = {
  isRaw: false,
  of(batch, from, until) {
    const records = decodeBatch(batch).filter(({ offset }) => offset >= from && offset < until);
    return records.length > 0 ? records : undefined;
  },
};

export const asEncoded: View<Buffer> = { isRaw: false, of: (batch) => batch };

export const asStored: View<Buffer> = { isRaw: true, of: (batch) => batch };

/**
 * The committed records of one partition, in order, a batch at a time. When a node fails it carries
 * on through another, with no skip or repeat. Iterating again carries on from `nextOffset`.
 */
export class Reader<Item = StoredRecord[]> implements AsyncIterable<Item> {
  readonly #view: View<Item>;
  readonly #nodes: Nodes;
  readonly #findRoutes: () => Promise<Routes>;
  readonly #signal: AbortSignal | undefined;
  readonly #what: Sent<'Read', 'request'> & { partition: number };
  readonly #range: Sent<'Read', 'request'>;
  #topicId: string | undefined;
  #nextOffset: number | undefined;
  #endOffset: number | undefined;

  constructor(
    view: View<Item>,
    nodes: Nodes,
    findRoutes: () => Promise<Routes>,
    topic: string,
    partition: number,
    { from = 'start', until, fromFollower = false, isolation, topicId, signal }: ReadOptions,
  ) {
    this.#view = view;
    this.#nodes = nodes;
    this.#findRoutes = findRoutes;
    this.#signal = signal;
    this.#what = {
      topic,
      topicId,
      partition: wholeNumber('partition', partition),
      fromFollower,
      isolation: isolationToWire(isolation),
      encoded: true,
      raw: view.isRaw,
      maxResponseBytes: LARGEST_RESPONSE_BYTES,
    };
    this.#range = placeOrOffsetToWire('from', from);
    if (typeof until === 'number') this.#range.endOffset = offsetNumber('until', until);
    else if (until !== undefined) this.#range.stopAtEnd = oneOf('until', until, ['end']) === 'end';
  }

  /** The offset after the records handed out so far. Undefined until the read has begun. */
  get nextOffset(): number | undefined {
    return this.#nextOffset;
  }

  /** Where the read will stop, once it has begun. */
  get endOffset(): number | undefined {
    return this.#endOffset;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Item, void> {
    const nodes = this.#nodes;
    const { clock, random } = nodes.ports;
    let call: ReadCall | undefined;
    let onStop!: () => void;
    const stopped = new Promise<undefined>((resolve) => {
      onStop = () => {
        call?.cancel();
        resolve(undefined);
      };
    });
    const withdraw = nodes.onClose(onStop, this.#signal);
    try {
      const routes = this.#active && (await Promise.race([stopped, this.#findRoutes()]));
      let attempts = new Attempts('reads');
      let deadlineMs = nodes.deadline();
      while (routes && this.#active) {
        const { partition, fromFollower } = this.#what;
        const address = nodes.pick(fromFollower ? undefined : routes.leaderOf(partition));
        call = new ReadCall(nodes.ports, address, this.#request());
        // However short the timeout, a healthy node must have time for its heartbeat.
        const patienceMs = Math.max(nodes.timeoutMs, 1.5 * HEARTBEAT_MS);
        let next = await call.next(patienceMs);
        for (let first = true; next?.ok; first = false, next = await call.next(patienceMs)) {
          for (const item of this.#take(next.value)) yield item;
          // A node may accept the read each time, and then fail it.
          if (!first) [attempts, deadlineMs] = [new Attempts('reads'), nodes.deadline()];
        }
        call.cancel();
        if (!this.#active) return;
        const reason = next ?? unanswered(address);
        if (!attempts.allowRetryAfter(reason) || clock.monotonicMs() >= deadlineMs) {
          throw attempts.error(reason);
        }
        nodes.avoid(address, reason);
        routes.refresh();
        await nodes.sleep(attempts.backoffMs(random), this.#signal);
      }
    } finally {
      call?.cancel();
      withdraw();
    }
  }

  get #active(): boolean {
    const complete = (this.#nextOffset ?? -1) >= (this.#endOffset ?? Infinity);
    return !complete && !this.#nodes.interruption(this.#signal);
  }

  /** Once the read has begun, its topic and both of its ends are pinned. */
  #request(): Sent<'Read', 'request'> {
    if (this.#nextOffset === undefined) return { ...this.#what, ...this.#range };
    const pinned = { topicId: this.#topicId, offset: this.#nextOffset, endOffset: this.#endOffset };
    return { ...this.#what, ...pinned };
  }

  *#take(response: Received<'Read', 'response'>): Generator<Item, void> {
    if (this.#nextOffset === undefined) {
      this.#topicId = response.topicId;
      this.#endOffset = response.endOffset ?? undefined;
    }
    for (const batch of response.batches) {
      if (!this.#active) return;
      const item = this.#view.of(batch as Buffer, this.#nextOffset!, response.nextOffset);
      if (!item) continue;
      this.#nextOffset = Math.min(endOffsetOf(batch as Buffer), response.nextOffset);
      yield item;
    }
    this.#nextOffset = response.nextOffset;
  }
}
