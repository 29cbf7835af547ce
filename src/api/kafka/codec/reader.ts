import { readInt64 } from '../../../model/batch-header.ts';
import type { Uuid } from '../../../model/ids.ts';

/** Bytes that are not the message that they claim to be, or a value that the wire cannot carry. */
export class MalformedMessage extends Error {
  override readonly name = 'MalformedMessage';
}

export const MAX_STRING_BYTES = 0x7fff;
export const UUID_BYTES = 16;
const ZERO_UUID = 'A'.repeat(22);

/** Reads the protocol's primitives from one frame, and trusts no length or count in it. */
export class Reader {
  readonly #bytes: Buffer;
  readonly #maxElements: number;
  #elements = 0;
  #at = 0;

  /** An element can be one byte on the wire and a hundred in memory, so their total has a limit. */
  constructor(bytes: Buffer, maxElements: number) {
    this.#bytes = bytes;
    this.#maxElements = maxElements;
  }

  get remaining(): number {
    return this.#bytes.length - this.#at;
  }

  /** Returns where the skipped bytes start. */
  skip(length: number): number {
    const at = this.#at;
    if (length < 0 || length > this.#bytes.length - at) {
      throw new MalformedMessage('A field does not fit its length, or its frame.');
    }
    this.#at = at + length;
    return at;
  }

  bool(): boolean {
    return this.int8() !== 0;
  }

  int8(): number {
    return this.#bytes.readInt8(this.skip(1));
  }

  int16(): number {
    return this.#bytes.readInt16BE(this.skip(2));
  }

  uint16(): number {
    return this.int16() & 0xffff;
  }

  int32(): number {
    return this.#bytes.readInt32BE(this.skip(4));
  }

  int64(): number {
    return readInt64(this.#bytes, this.skip(8));
  }

  float64(): number {
    return this.#bytes.readDoubleBE(this.skip(8));
  }

  varint(): number {
    let value = 0;
    for (let shift = 0; shift < 35; shift += 7) {
      const byte = this.int8();
      value |= (byte & 0x7f) << shift;
      if (byte >= 0) return value >>> 0;
    }
    throw new MalformedMessage('A varint is longer than five bytes.');
  }

  uuid(): Uuid {
    const id = this.#bytes.toString('base64url', this.skip(UUID_BYTES), this.#at);
    return id === ZERO_UUID ? '' : id;
  }

  string(length: number): string {
    if (length > MAX_STRING_BYTES) throw new MalformedMessage('A string is too long.');
    return this.#bytes.toString('utf8', this.skip(length), this.#at);
  }

  bytes(length: number): Buffer {
    return this.#bytes.subarray(this.skip(length), this.#at);
  }

  /** Vets the declared count of a list, or of tagged fields. */
  count(declared: number): number {
    if (declared < 0 || declared > this.remaining) {
      throw new MalformedMessage('A list does not fit its frame.');
    }
    this.#elements += declared;
    if (this.#elements > this.#maxElements) {
      throw new MalformedMessage(`The message lists more than ${this.#maxElements} elements.`);
    }
    return declared;
  }

  skipTaggedFields(): void {
    for (let left = this.count(this.varint()); left > 0; left--) {
      this.varint();
      this.skip(this.varint());
    }
  }
}
