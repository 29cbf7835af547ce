import { failure, type Failure } from '../../../model/errors.ts';
import { MAX_RESPONSE_BYTES } from '../contract.ts';
import { invalid } from '../requests.ts';

/** A response is filled up to this. Only a single record or batch takes it further. */
export const TARGET_BYTES = 1024 * 1024;

/** A fetch of no more than this needs little of the room that readers share. */
export const SMALL_FETCH_BYTES = 64 * 1024;

const MIN_RESPONSE_LIMIT_BYTES = 1024;

export function checkResponseLimit(maxResponseBytes: number): Failure | undefined {
  if (maxResponseBytes === 0 || maxResponseBytes >= MIN_RESPONSE_LIMIT_BYTES) return undefined;
  return invalid(`max_response_bytes must be at least ${MIN_RESPONSE_LIMIT_BYTES}.`);
}

/** What one response can still take. */
export class Room {
  usedBytes: number;
  readonly #limitBytes: number;
  readonly #envelopeBytes: number;
  #recordsLeft: number;
  #hasItems = false;
  #isFull = false;

  /** `envelopeBytes` is what every response of the call needs besides its records. */
  constructor(maxResponseBytes: number, envelopeBytes: number, maxRecords = Infinity) {
    this.#limitBytes = maxResponseBytes || MAX_RESPONSE_BYTES;
    this.usedBytes = this.#envelopeBytes = envelopeBytes;
    this.#recordsLeft = maxRecords;
  }

  get isFull(): boolean {
    return this.#isFull || this.#recordsLeft <= 0;
  }

  /** Takes room for something other than records, if there is that much. */
  reserve(bytes: number): boolean {
    const fits = this.usedBytes + bytes <= this.#limitBytes;
    if (fits) this.usedBytes += bytes;
    else this.#isFull = true;
    return fits;
  }

  /** Takes room for a record or a batch. After one refusal, the response is complete. */
  admit(bytes: number, recordCount: number): boolean {
    if (this.#hasItems && this.usedBytes - this.#envelopeBytes + bytes > TARGET_BYTES) {
      this.#isFull = true;
    }
    if (this.isFull || !this.reserve(bytes)) return false;
    this.#hasItems = true;
    this.#recordsLeft -= recordCount;
    return true;
  }

  /** Whether a response of the call could hold that much, with nothing else in it. */
  couldHold(bytes: number): boolean {
    return this.#envelopeBytes + bytes <= this.#limitBytes;
  }

  checkFits(what: string, offset: number, bytes: number): Failure | undefined {
    if (this.couldHold(bytes)) return undefined;
    const neededBytes = this.#envelopeBytes + bytes;
    const message = `The ${what} at offset ${offset} does not fit in a response. Read it with max_response_bytes, and your own receive limit, at ${neededBytes} or more.`;
    return failure('RECORD_TOO_LARGE', message);
  }
}
