import { dispose } from '../../../model/disposable-buffers.ts';
import { failure, KeelsonError, unwrap, type Failure, type Result } from '../../../model/errors.ts';
import type { Uuid } from '../../../model/ids.ts';
import type { Fetched, Isolation } from '../../../model/operations.ts';
import { encode, HEARTBEAT_MS, type Received, type Sent } from '../contract.ts';
import { END, isolationOf, resolveOffset, START } from '../offsets.ts';
import {
  checkWholeNumber,
  countdown,
  enforce,
  invalid,
  resolveTopic,
  waitWithin,
  type ServiceContext,
} from '../requests.ts';
import type { Emit } from '../single-request-call.ts';
import { checkResponseLimit, Room, SMALL_FETCH_BYTES, TARGET_BYTES } from './room.ts';
import { isLeaderless } from './tails.ts';
import { readableEndOf, Unread } from './unread.ts';

type ReadRequest = Received<'Read', 'request'>;

/** The most that a response takes besides its records. */
const ENVELOPE_BYTES = 32;

/** How long a read that stops at the end waits for the transactions that are open as it begins. */
const SETTLE_MS = 1000;

/** One `Read` call. */
export class ReadStream {
  readonly #context: ServiceContext;
  readonly #request: ReadRequest;
  readonly #emit: Emit;
  readonly #isolation: Isolation;
  #topicId: Uuid = '';
  #nextOffset = 0;
  #endOffset = Infinity;
  /** As of the last fetch. */
  #readableEnd = Infinity;
  #open = true;

  constructor(context: ServiceContext, request: ReadRequest, emit: Emit) {
    this.#context = context;
    this.#request = request;
    this.#emit = emit;
    this.#isolation = request.raw ? 'uncommitted' : isolationOf(request);
  }

  /** Resolves when the read is complete or the caller has gone. Rejects with a `KeelsonError`. */
  async run(callTimeoutMs: number): Promise<void> {
    enforce(checkRequest(this.#request));
    const leftMs = countdown(this.#context.clock, waitWithin(callTimeoutMs));
    await this.#locate(leftMs);

    // The first fetch comes before the first response, so that a bad offset is refused outright.
    let fetched = await this.#fetch(0, leftMs());
    const endOffset = this.#endOffset < Infinity ? this.#endOffset : null;
    await this.#send(fetched, { topicId: this.#topicId, endOffset });
    while (this.#reading) {
      await this.#sendAll(fetched);
      dispose(fetched.batches);
      if (!this.#reading) return;
      fetched = await this.#fetch(HEARTBEAT_MS, waitWithin(Infinity));
      if (fetched.batches.length === 0) await this.#send(fetched, {});
    }
  }

  get #reading(): boolean {
    return this.#open && this.#nextOffset < this.#endOffset;
  }

  async #locate(leftMs: () => number): Promise<void> {
    const { operations } = this.#context;
    const request = this.#request;
    const topicId = (this.#topicId = unwrap(await resolveTopic(operations, request, leftMs)).id);
    const find = (target: Parameters<typeof resolveOffset>[2], isolation: Isolation) => {
      const where = { topicId, partition: request.partition, isolation, timeoutMs: leftMs() };
      return resolveOffset(operations, where, target);
    };

    this.#nextOffset = await find(request.from ? request : START, this.#isolation);
    this.#endOffset = request.endOffset ?? Infinity;
    if (!request.stopAtEnd) return;
    const highWatermark = await find(END, 'uncommitted');
    if (this.#nextOffset > highWatermark) {
      const message = `Offset ${this.#nextOffset} is past the end of the partition, ${highWatermark}.`;
      throw new KeelsonError('OFFSET_OUT_OF_RANGE', message);
    }
    this.#endOffset =
      this.#isolation === 'committed' && this.#nextOffset < highWatermark
        ? await this.#settledEnd(highWatermark, leftMs)
        : highWatermark;
  }

  /** What has committed may lie behind a transaction that is still open, and most are short. */
  async #settledEnd(highWatermark: number, leftMs: () => number): Promise<number> {
    const waitMs = Math.min(SETTLE_MS, Math.floor(leftMs() / 2));
    const last = { offset: highWatermark - 1, maxBytes: 0, fromFollower: false };
    const result = await this.#ask(last, waitMs, leftMs());
    // A partition whose every record has gone has no last one to wait for.
    if (!result.ok && result.code === 'OFFSET_OUT_OF_RANGE') return highWatermark;
    return Math.max(this.#nextOffset, Math.min(unwrap(result).lastStableOffset, highWatermark));
  }

  async #fetch(maxWaitMs: number, timeoutMs: number): Promise<Fetched> {
    // One that waits, at the end or for a leader, takes no room from others, and so asks for little.
    const willWait =
      this.#nextOffset >= this.#readableEnd ||
      isLeaderless(this.#context.operations, this.#topicId, this.#request.partition);
    const maxBytes = Math.min(
      this.#request.maxResponseBytes || Infinity,
      willWait ? SMALL_FETCH_BYTES : TARGET_BYTES,
      this.#context.shareBytes(),
    );
    const ask = (fromFollower: boolean) =>
      this.#ask({ offset: this.#nextOffset, maxBytes, fromFollower }, maxWaitMs, timeoutMs);
    if (!willWait) this.#context.reserve(maxBytes);
    let result = await ask(this.#request.fromFollower);
    // A follower that is behind cannot tell a good offset from a bad one.
    if (!result.ok && result.code === 'OFFSET_NOT_AVAILABLE') result = await ask(false);
    this.#context.reserve(0);
    const fetched = unwrap(result);
    this.#readableEnd = readableEndOf(fetched, this.#isolation);
    return fetched;
  }

  #ask(
    what: { offset: number; maxBytes: number; fromFollower: boolean },
    maxWaitMs: number,
    timeoutMs: number,
  ): Promise<Result<Fetched>> {
    const { partition } = this.#request;
    const where = { topicId: this.#topicId, partition, isolation: this.#isolation, forward: true };
    const request = { ...where, ...what, maxWaitMs, timeoutMs };
    return new Promise((resolve) => this.#context.operations.fetch(request, resolve));
  }

  async #sendAll(fetched: Fetched): Promise<void> {
    const { raw, encoded, maxResponseBytes } = this.#request;
    const form = raw ? 'raw' : encoded ? 'batches' : 'records';
    const unread = new Unread(fetched, form, this.#nextOffset, this.#endOffset);
    while (this.#open && !unread.isSpent) {
      if (await this.#restedForQuota(fetched)) continue;
      const room = new Room(maxResponseBytes, ENVELOPE_BYTES);
      const { records, batches, failure: obstacle } = unread.take(room);
      if (unread.offset > this.#nextOffset) {
        this.#nextOffset = unread.offset;
        this.#context.charge('consumer_byte_rate', room.usedBytes);
        await this.#send(fetched, { records, batches }, room.usedBytes);
      }
      enforce(obstacle);
    }
  }

  /** Waits a while if the caller is past its rate. The stream is never silent for longer than usual. */
  async #restedForQuota(fetched: Fetched): Promise<boolean> {
    const { charge, clock, operations } = this.#context;
    const waitMs = Math.min(charge('consumer_byte_rate', 0), HEARTBEAT_MS);
    if (waitMs === 0) return false;
    await new Promise<void>((resolve) => clock.setTimeout(resolve, waitMs));
    enforce(operations.access.check('Read', 'topic', this.#request.topic));
    await this.#send(fetched, {});
    return true;
  }

  async #send(
    { highWatermark, lastStableOffset }: Fetched,
    content: Sent<'Read', 'response'>,
    bytes = 0,
  ): Promise<void> {
    const response = { ...content, nextOffset: this.#nextOffset, highWatermark, lastStableOffset };
    this.#open = await this.#emit(encode('Read', 'response', response, bytes));
  }
}

function checkRequest(request: ReadRequest): Failure | undefined {
  const { offset, endOffset, maxResponseBytes } = request;
  if (offset !== null && !(Number.isSafeInteger(offset) && offset >= 0)) {
    return failure('OFFSET_OUT_OF_RANGE', `No partition has offset ${offset}.`);
  }
  if (offset !== null && endOffset !== null && endOffset < offset) {
    return invalid(`end_offset ${endOffset} is before offset ${offset}.`);
  }
  return checkResponseLimit(maxResponseBytes) ?? checkWholeNumber('end_offset', endOffset);
}
