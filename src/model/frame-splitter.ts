import { KeelsonError } from './errors.ts';

const SIZE_BYTES = 4;

/** Chunks are joined up to this size, or a sender of single bytes would cost an object per byte. */
const SMALL_CHUNK_BYTES = 512;

/**
 * Cuts a stream into frames. A frame inside one chunk is a slice of it; one that spans chunks is
 * copied once it is all here, so a declared size allocates nothing. Chunks are never written to.
 */
export class FrameSplitter {
  readonly #maxFrameBytes: number;
  readonly #prefixBytes: number;
  readonly #chunks: Buffer[] = [];
  /** Where the unread bytes start in the first chunk. */
  #at = 0;
  #bufferedBytes = 0;
  /** Of the frame whose size has been read, else -1. */
  #frameBytes = -1;

  /** Each frame comes after a prefix that ends with its size. */
  constructor(maxFrameBytes: number, prefixBytes = SIZE_BYTES) {
    this.#prefixBytes = prefixBytes;
    this.#maxFrameBytes = maxFrameBytes;
  }

  /** How many bytes have come that `next` has not given. */
  get bufferedBytes(): number {
    return this.#bufferedBytes;
  }

  push(chunk: Buffer): void {
    this.#bufferedBytes += chunk.length;
    const last = this.#chunks.at(-1);
    if (last && last.length + chunk.length <= SMALL_CHUNK_BYTES) {
      // Unpooled, since a small slice would keep a whole pool alive.
      const joined = Buffer.alloc(last.length + chunk.length);
      chunk.copy(joined, last.copy(joined));
      this.#chunks[this.#chunks.length - 1] = joined;
    } else {
      this.#chunks.push(chunk);
    }
  }

  /** The next whole frame, without its prefix. Throws as soon as a size is out of range. */
  next(): Buffer | undefined {
    if (this.#frameBytes < 0) {
      if (this.#bufferedBytes < this.#prefixBytes) return undefined;
      const size = this.#take(this.#prefixBytes).readUInt32BE(this.#prefixBytes - SIZE_BYTES);
      if (size > this.#maxFrameBytes) {
        throw new KeelsonError(
          'REQUEST_TOO_LARGE',
          `A frame of ${size} bytes is past the limit of ${this.#maxFrameBytes}.`,
        );
      }
      this.#frameBytes = size;
    }
    if (this.#bufferedBytes < this.#frameBytes) return undefined;
    const frame = this.#take(this.#frameBytes);
    this.#frameBytes = -1;
    return frame;
  }

  /** The start of the frame that `next` waits for, of which at least `length` bytes have come. */
  peek(length: number): Buffer {
    const [first, ...others] = this.#chunks;
    const start = first!.subarray(this.#at);
    return start.length >= length ? start : Buffer.concat([start, ...others], length);
  }

  #take(length: number): Buffer {
    this.#bufferedBytes -= length;
    const first = this.#chunks[0];
    if (first && this.#at + length <= first.length) {
      const slice = first.subarray(this.#at, (this.#at += length));
      if (this.#at === first.length) {
        this.#chunks.shift();
        this.#at = 0;
      }
      return slice;
    }
    const joined = Buffer.allocUnsafe(length);
    let filled = 0;
    let usedUp = 0;
    for (const chunk of this.#chunks) {
      const copied = chunk.copy(joined, filled, this.#at);
      filled += copied;
      this.#at += copied;
      if (this.#at < chunk.length) break;
      this.#at = 0;
      usedUp++;
    }
    this.#chunks.splice(0, usedUp);
    return joined;
  }
}
