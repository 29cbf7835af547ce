const MIN_MATCH_BYTES = 4;

/** A length that fills its half of the token goes on in the bytes that follow. */
const LONG = 15;

/** Below this, a loop beats a call into the runtime. */
const BULK_COPY_BYTES = 48;

/** What the blocks of one LZ4 frame inflate to. */
export class Lz4Output {
  length = 0;
  #buffer: Buffer;
  readonly #blockLimit: number;

  constructor(frameBytes: number, blockLimit: number) {
    this.#buffer = Buffer.allocUnsafe(Math.min(4 * frameBytes, 4 << 20));
    this.#blockLimit = blockLimit;
  }

  bytes(): Buffer {
    return this.#buffer.subarray(0, this.length);
  }

  addStored(block: Buffer): void {
    this.length += block.copy(this.#reserve(block.length, this.length), this.length);
  }

  /** A block is a run of literals, then any number of times a copy of earlier output and another run. */
  addCompressed(block: Buffer): void {
    const blockStart = this.length;
    for (let at = 0; at < block.length;) {
      const token = block[at++]!;
      let literals = token >> 4;
      if (literals === LONG)
        do literals += block.readUInt8(at);
        while (block[at++] === 255);
      if (at + literals > block.length) break;
      this.#copyLiterals(block, at, literals, blockStart);
      at += literals;
      if (at === block.length) return;

      const distance = block.readUInt16LE(at);
      at += 2;
      let match = token & LONG;
      if (match === LONG)
        do match += block.readUInt8(at);
        while (block[at++] === 255);
      if (distance === 0 || distance > this.length - blockStart) {
        throw new Error('a match starts outside its block');
      }
      this.#copyMatch(distance, match + MIN_MATCH_BYTES, blockStart);
    }
    throw new Error('a block is cut short');
  }

  #copyLiterals(block: Buffer, from: number, count: number, blockStart: number): void {
    const buffer = this.#reserve(count, blockStart);
    const to = this.length;
    if (count >= BULK_COPY_BYTES) block.copy(buffer, to, from, from + count);
    else for (let index = 0; index < count; index++) buffer[to + index] = block[from + index]!;
    this.length += count;
  }

  /** A match longer than its distance repeats itself. */
  #copyMatch(distance: number, count: number, blockStart: number): void {
    const buffer = this.#reserve(count, blockStart);
    const from = this.length - distance;
    const end = this.length + count;
    let to = this.length;
    for (; end - to >= BULK_COPY_BYTES; to += to - from) {
      buffer.copyWithin(to, from, Math.min(to, from + end - to));
    }
    for (; to < end; to++) buffer[to] = buffer[to - distance]!;
    this.length = end;
  }

  #reserve(count: number, blockStart: number): Buffer {
    const needed = this.length + count;
    if (needed - blockStart > this.#blockLimit) throw new Error('a block inflates past its limit');
    if (needed > this.#buffer.length) {
      const larger = Buffer.allocUnsafe(2 * needed);
      this.#buffer.copy(larger, 0, 0, this.length);
      this.#buffer = larger;
    }
    return this.#buffer;
  }
}
