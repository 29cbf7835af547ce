import type { keelson } from '#generated/api';
import { endOffsetOf } from '../../model/batch-header.ts';
import { failure, KeelsonError, unwrap, type Failure, type Result } from '../../model/errors.ts';
import type { Uuid } from '../../model/ids.ts';
import type { Fetched } from '../../model/operations.ts';
import {
  decodeBatch,
  encodedRecordBytes,
  type RecordHeader,
  type StoredRecord,
} from '../../model/records.ts';
import {
  encode,
  HEARTBEAT_MS,
  MAX_RESPONSE_BYTES,
  wire,
  type Received,
  type Sent,
} from './contract.ts';
import { findOffset } from './offsets.ts';
import {
  checkWholeNumber,
  countdown,
  invalid,
  resolveTopic,
  waitWithin,
  type ServiceContext,
} from './requests.ts';

type ReadRequest = Received<'Read', 'request'>;

/** Takes a response, and resolves when there is room for the next. False if the call is over. */
export type Emit = (response: Buffer) => Promise<boolean>;

/** A response is filled up to this. Only a single record or batch takes it further. */
const TARGET_BYTES = 1024 * 1024;
const MIN_RESPONSE_LIMIT_BYTES = 1024;

/** The most that protobuf adds to a response's items, to an item, and to a header. */
const ENVELOPE_BYTES = 32;
const ITEM_BYTES = 24;
const HEADER_BYTES = 8;

const wireBytesOf = (record: StoredRecord) =>
  encodedRecordBytes(record) + ITEM_BYTES + HEADER_BYTES * record.headers.length;

/** One `Read` call. */
export class ReadStream {
  readonly #context: ServiceContext;
  readonly #request: ReadRequest;
  readonly #emit: Emit;
  readonly #limitBytes: number;
  readonly #targetBytes: number;
  #nextOffset = 0;
  #endOffset = Infinity;
  #highWatermark = 0;
  #open = true;

  constructor(context: ServiceContext, request: ReadRequest, emit: Emit) {
    this.#context = context;
    this.#request = request;
    this.#emit = emit;
    this.#limitBytes = (request.maxResponseBytes || MAX_RESPONSE_BYTES) - ENVELOPE_BYTES;
    this.#targetBytes = Math.min(this.#limitBytes, TARGET_BYTES);
  }

  /** Resolves when the read is complete or the caller has gone. Rejects with a `KeelsonError`. */
  async run(callTimeoutMs: number): Promise<void> {
    const refusal = checkRequest(this.#request);
    if (refusal) throw KeelsonError.from(refusal);
    const leftMs = countdown(this.#context.clock, waitWithin(callTimeoutMs));
    const topicId = await this.#locate(leftMs);

    // The first fetch comes before the first response, so that a bad offset is refused outright.
    let fetched = await this.#fetch(topicId, 0, leftMs());
    await this.#send({ topicId, endOffset: this.#endOffset < Infinity ? this.#endOffset : null });
    while (this.#reading) {
      if (this.#request.encoded) await this.#sendBatches(fetched.batches);
      else await this.#sendRecords(fetched.batches);
      if (!this.#reading) return;
      fetched = await this.#fetch(topicId, HEARTBEAT_MS, waitWithin(Infinity));
      if (fetched.batches.length === 0) await this.#send({});
    }
  }

  get #reading(): boolean {
    return this.#open && this.#nextOffset < this.#endOffset;
  }

  async #locate(leftMs: () => number): Promise<Uuid> {
    const { operations } = this.#context;
    const { partition, offset, timestampMs, position, endOffset, stopAtEnd } = this.#request;
    const topicId = unwrap(await resolveTopic(operations, this.#request, leftMs)).id;
    const find = async (at: Parameters<typeof findOffset>[2]) =>
      (await findOffset(operations, { topicId, partition, timeoutMs: leftMs() }, at)).offset;
    const atPosition = (at: number) => find({ position: at, timestampMs: null });

    this.#nextOffset =
      offset ??
      (await (timestampMs === null
        ? atPosition(position ?? wire.Position.POSITION_START)
        : find({ position: null, timestampMs })));
    this.#endOffset = stopAtEnd
      ? await atPosition(wire.Position.POSITION_END)
      : (endOffset ?? Infinity);
    if (stopAtEnd && this.#nextOffset > this.#endOffset) {
      const message = `Offset ${this.#nextOffset} is past the end of the partition, ${this.#endOffset}.`;
      throw new KeelsonError('OFFSET_OUT_OF_RANGE', message);
    }
    return topicId;
  }

  async #fetch(topicId: Uuid, maxWaitMs: number, timeoutMs: number): Promise<Fetched> {
    const { partition } = this.#request;
    const where = { topicId, partition, offset: this.#nextOffset, maxBytes: this.#targetBytes };
    const ask = (fromFollower: boolean) =>
      new Promise<Result<Fetched>>((resolve) => {
        const request = { ...where, maxWaitMs, timeoutMs, forward: true, fromFollower };
        this.#context.operations.fetch(request, resolve);
      });
    let result = await ask(this.#request.fromFollower);
    // A follower that is behind cannot tell a good offset from a bad one.
    if (!result.ok && this.#request.fromFollower) result = await ask(false);
    const fetched = unwrap(result);
    this.#highWatermark = fetched.highWatermark;
    return fetched;
  }

  async #sendBatches(fetched: readonly Buffer[]): Promise<void> {
    let batches: Buffer[] = [];
    let bytes = 0;
    for (const batch of fetched) {
      const size = batch.length + ITEM_BYTES;
      if (batches.length > 0 && bytes + size > this.#limitBytes) {
        await this.#send({ batches }, bytes);
        [batches, bytes] = [[], 0];
      }
      if (!this.#reading) break;
      this.#checkFits('batch', this.#nextOffset, size);
      batches.push(batch);
      bytes += size;
      this.#nextOffset = Math.min(endOffsetOf(batch), this.#endOffset);
    }
    if (batches.length > 0) await this.#send({ batches }, bytes);
  }

  /** A batch at a time, since a small compressed one may inflate to many responses. */
  async #sendRecords(fetched: readonly Buffer[]): Promise<void> {
    let records: keelson.v1.StoredRecord.$Properties[] = [];
    let bytes = 0;
    for (const batch of fetched) {
      if (!this.#reading) break;
      for (const record of decodeBatch(batch)) {
        if (record.offset < this.#nextOffset || record.offset >= this.#endOffset) continue;
        const size = wireBytesOf(record);
        if (records.length > 0 && bytes + size > this.#targetBytes) {
          await this.#send({ records }, bytes);
          if (!this.#open) return;
          [records, bytes] = [[], 0];
        }
        this.#checkFits('record', record.offset, size);
        records.push(record as StoredRecord & { headers: RecordHeader[] });
        bytes += size;
        this.#nextOffset = record.offset + 1;
      }
      this.#nextOffset = Math.min(endOffsetOf(batch), this.#endOffset);
    }
    if (fetched.length > 0) await this.#send({ records }, bytes);
  }

  #checkFits(what: string, offset: number, bytes: number): void {
    if (bytes <= this.#limitBytes) return;
    const message = `The ${what} at offset ${offset} does not fit in a response. Read it with max_response_bytes, and your own receive limit, at ${bytes + ENVELOPE_BYTES} or more.`;
    throw new KeelsonError('RECORD_TOO_LARGE', message);
  }

  async #send(content: Sent<'Read', 'response'>, bytes = 0): Promise<void> {
    const position = { nextOffset: this.#nextOffset, highWatermark: this.#highWatermark };
    const response = encode(
      'Read',
      'response',
      { ...content, ...position },
      bytes + ENVELOPE_BYTES,
    );
    this.#open = await this.#emit(response);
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
  if (maxResponseBytes !== 0 && maxResponseBytes < MIN_RESPONSE_LIMIT_BYTES) {
    return invalid(`max_response_bytes must be at least ${MIN_RESPONSE_LIMIT_BYTES}.`);
  }
  return checkWholeNumber('end_offset', endOffset);
}
