import {
  appendTimeOf,
  BATCH_HEADER_BYTES,
  batchField,
  codecIdOf,
  readInt64,
} from './batch-header.ts';
import type { Tenure } from './compression/codec.ts';
import { decompress } from './compression/codecs.ts';
import { KeelsonError } from './errors.ts';

export interface RecordHeader {
  readonly key: string;
  readonly value: Uint8Array | null;
}

export const NULL_LENGTH = -1;

const MAX_INT32_BYTES = 5;
const MAX_INT64_BYTES = 10;
/** Whoever decodes a batch makes objects for each, and a few kilobytes can inflate to millions. */
const MAX_RECORDS_AND_HEADERS = 1_000_000;
const NO_HEADERS: readonly RecordHeader[] = Object.freeze([]);

/**
 * The one parser of the records in a batch. `next` checks a record's framing and notes where its
 * parts lie, allocating nothing; the other methods then give those parts. All throw `KeelsonError`.
 */
export class RecordCursor {
  /** The current record's place in the batch. */
  index = -1;
  offsetDelta = 0;
  timestampMs = 0;

  readonly #bytes: Buffer;
  readonly #count: number;
  readonly #baseTimestampMs: number;
  readonly #appendTimeMs: number | undefined;
  #at: number;
  #recordAt = 0;
  #keyAt = 0;
  #keyLength = 0;
  #valueAt = 0;
  #valueLength = 0;
  #headersAt = 0;
  #headerCount = 0;
  #partCount = 0;

  constructor(batch: Buffer, tenure: Tenure = 'owned') {
    const codecId = codecIdOf(batch);
    this.#bytes =
      codecId === 0 ? batch : decompress(codecId, batch.subarray(BATCH_HEADER_BYTES), tenure);
    this.#at = codecId === 0 ? BATCH_HEADER_BYTES : 0;
    this.#count = batch.readInt32BE(batchField.recordCount);
    this.#baseTimestampMs = readInt64(batch, batchField.baseTimestamp);
    this.#appendTimeMs = appendTimeOf(batch);
  }

  /** False once the declared number of records has been read. */
  next(): boolean {
    if (++this.index >= this.#count) {
      if (this.#at !== this.#bytes.length) throw this.#malformed('is more than the batch declares');
      return false;
    }
    this.#recordAt = this.#at;
    const length = this.#varint(MAX_INT32_BYTES);
    const end = this.#at + length;
    this.#at++; // The record's attributes, which have no use yet.
    const createdMs = this.#baseTimestampMs + this.#varint(MAX_INT64_BYTES);
    this.timestampMs = this.#appendTimeMs ?? createdMs;
    this.offsetDelta = this.#varint(MAX_INT32_BYTES);
    this.#keyLength = this.#skipField();
    this.#keyAt = this.#at - this.#keyLength;
    this.#valueLength = this.#skipField();
    this.#valueAt = this.#at - this.#valueLength;
    this.#headerCount = this.#varint(MAX_INT32_BYTES);
    this.#headersAt = this.#at;
    if (this.#headerCount < 0) throw this.#malformed('has a negative header count');
    this.#partCount += 1 + this.#headerCount;
    if (this.#partCount > MAX_RECORDS_AND_HEADERS) {
      const message = `A batch holds at most ${MAX_RECORDS_AND_HEADERS} records and headers together.`;
      throw new KeelsonError('RECORD_TOO_LARGE', message);
    }
    for (let left = this.#headerCount; left > 0; left--) {
      if (this.#skipField() === NULL_LENGTH) throw this.#malformed('has a header with no name');
      this.#skipField();
    }
    if (this.#at !== end) throw this.#malformed('is not as long as it declares');
    return true;
  }

  get hasKey(): boolean {
    return this.#keyLength !== NULL_LENGTH;
  }

  get hasValue(): boolean {
    return this.#valueLength !== NULL_LENGTH;
  }

  /** The key with a character for each byte, which is much less garbage than a view of it. */
  keyText(): string {
    return this.#bytes.toString('latin1', this.#keyAt, this.#keyAt + this.#keyLength);
  }

  /** Where the record starts and ends among the encoded ones. */
  get startPosition(): number {
    return this.#recordAt;
  }

  get endPosition(): number {
    return this.#at;
  }

  encoded(startPosition: number, endPosition: number): Buffer {
    return this.#bytes.subarray(startPosition, endPosition);
  }

  key(): Buffer | null {
    return this.#view(this.#keyAt, this.#keyLength);
  }

  value(): Buffer | null {
    return this.#view(this.#valueAt, this.#valueLength);
  }

  headers(): readonly RecordHeader[] {
    if (this.#headerCount === 0) return NO_HEADERS;
    // Headers end a record, so reading them again leaves the cursor where it was.
    this.#at = this.#headersAt;
    return Array.from({ length: this.#headerCount }, () => {
      const keyLength = this.#skipField();
      const key = this.#bytes.toString('utf8', this.#at - keyLength, this.#at);
      const valueLength = this.#skipField();
      return { key, value: this.#view(this.#at - valueLength, valueLength) };
    });
  }

  #view(at: number, length: number): Buffer | null {
    return length === NULL_LENGTH ? null : this.#bytes.subarray(at, at + length);
  }

  /** Steps over a length and that many bytes, and returns the length. */
  #skipField(): number {
    const length = this.#varint(MAX_INT32_BYTES);
    if (length === NULL_LENGTH) return length;
    if (length < 0 || length > this.#bytes.length - this.#at) {
      throw this.#malformed('has a field of an impossible length');
    }
    this.#at += length;
    return length;
  }

  #varint(maxBytes: number): number {
    const limit = this.#at + maxBytes;
    const first = this.#byte();
    let magnitude = (first & 127) >> 1;
    for (let byte = first, scale = 64; byte > 127; scale *= 128) {
      if (this.#at === limit) throw this.#malformed('has a number that is too long');
      byte = this.#byte();
      magnitude += (byte & 127) * scale;
    }
    return first & 1 ? -magnitude - 1 : magnitude;
  }

  #byte(): number {
    const byte = this.#bytes[this.#at++];
    if (byte === undefined) throw this.#malformed('runs past the end');
    return byte;
  }

  #malformed(why: string): KeelsonError {
    return new KeelsonError('INVALID_RECORD', `Record ${this.index} of the batch ${why}.`);
  }
}
