/** What the objects around a chunk's bytes take, roughly. */
const CHUNK_OVERHEAD_BYTES = 400;

interface Entry {
  readonly evict: () => void;
  /** The running total of charges, this one included. */
  readonly mark: number;
  next: Entry | undefined;
}

/**
 * Accounts for the memory of every log's tail, and evicts the oldest chunks first. A chunk stays,
 * whatever the limit, until it is in a segment.
 */
export class BatchCache {
  readonly #limitBytes: number;
  readonly #onGrowth: () => void;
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

  add(chunk: Buffer, evict: () => void): void {
    this.#chargedMark += CHUNK_OVERHEAD_BYTES + this.#newlyPinnedBytes(chunk);
    const entry = { evict, mark: this.#chargedMark, next: undefined };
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
      this.#oldest.evict();
      this.#evictedMark = this.#oldest.mark;
      this.#oldest = this.#oldest.next;
    }
    if (!this.#oldest) this.#newest = undefined;
  }
}
