import { writeInt64 } from '../../../model/batch-header.ts';
import type { Uuid } from '../../../model/ids.ts';
import { MalformedMessage, MAX_STRING_BYTES, UUID_BYTES } from './reader.ts';

/** A batch below this size is cheaper to copy than to hand to the socket as a piece of its own. */
const MIN_SHARED_BATCH_BYTES = 1024;

/** The largest double that fits an int64. */
const MAX_INT64 = 2 ** 63 - 1024;

/**
 * Writes the protocol's primitives into slabs that it fills once and never reuses, so that a
 * message is a few slices: of the slabs, and of the batches that it carries.
 */
export class Writer {
  readonly #slabBytes: number;
  #slab = Buffer.alloc(0);
  #pieceStart = 0;
  #at = 0;
  #pieces: Buffer[] = [];

  constructor(slabBytes: number) {
    this.#slabBytes = slabBytes;
  }

  /** Everything written since the last call. A primitive never spans two pieces. */
  take(): Buffer[] {
    this.#endPiece();
    const pieces = this.#pieces;
    this.#pieces = [];
    return pieces;
  }

  bool(value: boolean): void {
    this.int8(value ? 1 : 0);
  }

  int8(value: number): void {
    const at = this.#claim(1);
    this.#slab[at] = value;
  }

  int16(value: number): void {
    const at = this.#claim(2);
    this.#slab.writeInt16BE(value, at);
  }

  uint16(value: number): void {
    const at = this.#claim(2);
    this.#slab.writeUInt16BE(value, at);
  }

  int32(value: number): void {
    const at = this.#claim(4);
    this.#slab.writeInt32BE(value, at);
  }

  int64(value: number): void {
    const at = this.#claim(8);
    writeInt64(this.#slab, Math.min(value, MAX_INT64), at);
  }

  float64(value: number): void {
    const at = this.#claim(8);
    this.#slab.writeDoubleBE(value, at);
  }

  varint(value: number): void {
    let rest = value;
    for (; rest > 0x7f; rest >>>= 7) this.int8(rest | 0x80);
    this.int8(rest);
  }

  uuid(id: Uuid): void {
    const at = this.#claim(UUID_BYTES);
    const written = this.#slab.write(id, at, UUID_BYTES, 'base64url');
    if (written < UUID_BYTES) this.#slab.fill(0, at + written, this.#at);
  }

  /** The length of a list or of records. Null has the length -1. */
  length(length: number, compact: boolean): void {
    if (compact) this.varint(length + 1);
    else this.int32(length);
  }

  string(text: string | null, compact: boolean): void {
    const length = text === null ? -1 : Buffer.byteLength(text);
    if (length > MAX_STRING_BYTES) throw new MalformedMessage('A string is too long.');
    if (compact) this.varint(length + 1);
    else this.int16(length);
    if (!text) return;
    const at = this.#claim(length);
    this.#slab.write(text, at);
  }

  bytes(bytes: Uint8Array, compact: boolean): void {
    this.length(bytes.length, compact);
    const at = this.#claim(bytes.length);
    this.#slab.set(bytes, at);
  }

  records(batches: readonly Buffer[] | null, compact: boolean): void {
    this.length(batches ? totalBytes(batches) : -1, compact);
    if (batches) this.#append(batches);
  }

  taggedField<Value>(tag: number, value: Value, encode: (to: Writer, value: Value) => void): void {
    const inner = new Writer(256);
    encode(inner, value);
    const pieces = inner.take();
    this.varint(tag);
    this.varint(totalBytes(pieces));
    this.#append(pieces);
  }

  #append(pieces: readonly Buffer[]): void {
    for (const piece of pieces) {
      if (piece.length < MIN_SHARED_BATCH_BYTES) {
        const at = this.#claim(piece.length);
        this.#slab.set(piece, at);
      } else {
        this.#endPiece();
        this.#pieces.push(piece);
      }
    }
  }

  /** May change `#slab`, so callers read that afterwards. */
  #claim(length: number): number {
    if (this.#at + length > this.#slab.length) {
      this.#endPiece();
      this.#slab = Buffer.allocUnsafe(Math.max(this.#slabBytes, length));
      this.#pieceStart = this.#at = 0;
    }
    const at = this.#at;
    this.#at = at + length;
    return at;
  }

  #endPiece(): void {
    if (this.#at === this.#pieceStart) return;
    this.#pieces.push(this.#slab.subarray(this.#pieceStart, this.#at));
    this.#pieceStart = this.#at;
  }
}

export function totalBytes(pieces: readonly Buffer[]): number {
  let total = 0;
  for (const piece of pieces) total += piece.length;
  return total;
}
