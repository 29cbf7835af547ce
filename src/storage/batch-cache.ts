/** What the objects around a chunk's bytes take, roughly. */
const CHUNK_OVERHEAD_BYTES = 400;

export interface CachedChunk {
  readonly bytes: Buffer;
  /** The bytes came from `allocate`, and go to another chunk once this one is evicted. */
  readonly isRecycled: boolean;
  evict(): void;
}

interface Entry {
  readonly chunk: CachedChunk;
  /** The running total of charges, this one included. */
  readonly mark: number;
  next: Entry | undefined;
}

/**
 * Accounts for the memory of every log's tail, and evicts the oldest chunks first. A chunk stays,
 * whatever the limit, until it is in a segment.
 *
 * Chunks live long enough to grow old, so leaving them to the garbage collector would cost a full
 * collection for every few megabytes appended. Their memory is used again instead.
 */
export class BatchCache {
  readonly #limitBytes: number;
  readonly #onGrowth: () => void;
  readonly #sparesBySize = new Map<number, Buffer[]>();
  #spareBytes = 0;
  #oldest: Entry | undefined;
  #newest: Entry | undefined;
  #chargedMark = 0;
  #writtenMark = 0;
  #evictedMark = 0;
  #lastPinned: ArrayBufferLike | undefined;
  #prepaidBytes = 0;

  constructor(limitBytes: number, onGrowth: () => void) {
    this.#limitBytes = limitBytes;
    this.#onGrowth = onGrowth;
  }

  /** Stands for all the chunks added so far. */
  get mark(): number {
    return this.#chargedMark;
  }

  get unwrittenBytes(): number {
    return this.#chargedMark - this.#writtenMark;
  }

  /** At least this many bytes. */
  allocate(byteCount: number): Buffer {
    const size = 2 ** Math.ceil(Math.log2(byteCount));
    const spare = this.#sparesBySize.get(size)?.pop();
    if (spare) this.#spareBytes -= size;
    else this.#dropSpares(size);
    return spare ?? Buffer.allocUnsafeSlow(size);
  }

  add(chunk: CachedChunk): void {
    this.#chargedMark += CHUNK_OVERHEAD_BYTES + this.#newlyPinnedBytes(chunk.bytes);
    if (!chunk.isRecycled) this.#dropSpares(chunk.bytes.length);
    const entry = { chunk, mark: this.#chargedMark, next: undefined };
    if (this.#newest) this.#newest.next = entry;
    this.#oldest ??= entry;
    this.#newest = entry;
    this.#evict();
    this.#onGrowth();
  }

  written(mark: number): void {
    this.#writtenMark = mark;
    this.#lastPinned = undefined;
    this.#evict();
    if (this.unwrittenBytes === 0) this.#dropSpares(Infinity);
  }

  /** New memory takes the place of spares that did not fit, so spares never raise the peak. */
  #dropSpares(byteCount: number): void {
    const keptBytes = this.#spareBytes - byteCount;
    for (const [size, spares] of this.#sparesBySize) {
      while (this.#spareBytes > keptBytes && spares.pop()) this.#spareBytes -= size;
    }
  }

  /** A slice pins the whole of its buffer. Slices of one message come together, and pay once. */
  #newlyPinnedBytes({ buffer, length }: Buffer): number {
    if (length === buffer.byteLength) return length;
    const isPrepaid = buffer === this.#lastPinned && length <= this.#prepaidBytes;
    this.#lastPinned = buffer;
    this.#prepaidBytes = (isPrepaid ? this.#prepaidBytes : buffer.byteLength) - length;
    return isPrepaid ? 0 : buffer.byteLength;
  }

  #evict(): void {
    while (
      this.#oldest &&
      this.#oldest.mark <= this.#writtenMark &&
      this.#chargedMark - this.#evictedMark > this.#limitBytes
    ) {
      const { chunk, mark, next } = this.#oldest;
      chunk.evict();
      if (chunk.isRecycled) this.#keepSpare(chunk.bytes);
      this.#evictedMark = mark;
      this.#oldest = next;
    }
    if (!this.#oldest) this.#newest = undefined;
  }

  #keepSpare(bytes: Buffer): void {
    const spares = this.#sparesBySize.get(bytes.length);
    if (spares) spares.push(bytes);
    else this.#sparesBySize.set(bytes.length, [bytes]);
    this.#spareBytes += bytes.length;
  }
}
