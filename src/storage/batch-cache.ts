/** What the objects around a chunk's bytes take, roughly. */
const CHUNK_OVERHEAD_BYTES = 400;

export interface CachedChunk {
  /** They came from `allocate`, and go to another chunk once this one is evicted. */
  readonly bytes: Buffer;
  /** The batches in it. */
  readonly run: Buffer;
  evict(): void;
}

/** A chunk's place in the cache. Only the cache changes it. */
export interface CacheEntry {
  /** Undefined once it is evicted. */
  chunk: CachedChunk | undefined;
  readonly chargedBytes: number;
  isWritten: boolean;
  nextAdded: CacheEntry | undefined;
}

/** Eight sizes to each doubling: few enough to be used again, and at most an eighth is wasted. */
function sizeClassOf(byteCount: number): number {
  const step = 2 ** Math.floor(Math.log2(byteCount)) / 8;
  return Math.ceil(byteCount / step) * step;
}

/**
 * Accounts for the memory of every log's tail, and evicts the oldest chunks first. A chunk stays,
 * whatever the limit, until it is in a segment. A pass writes log by log, not oldest first, and
 * readers still want the newest chunks, so those go out of turn only when memory is at its peak.
 *
 * Chunks live long enough to grow old, so leaving them to the garbage collector would cost a full
 * collection for every few megabytes appended. Their memory is used again instead.
 */
export class BatchCache {
  readonly #limitBytes: number;
  readonly #peakBytes: number;
  readonly #onGrowth: () => void;
  readonly #sparesBySize = new Map<number, Buffer[]>();
  #spareBytes = 0;
  #oldest: CacheEntry | undefined;
  #newest: CacheEntry | undefined;
  /** In the order that they were written, which for any one log is oldest first. */
  #writtenEarly: CacheEntry[] = [];
  #evictedEarlyCount = 0;
  #heldBytes = 0;
  #unwrittenBytes = 0;

  constructor(limitBytes: number, maxUnwrittenBytes: number, onGrowth: () => void) {
    this.#limitBytes = limitBytes;
    this.#peakBytes = Math.max(limitBytes, maxUnwrittenBytes);
    this.#onGrowth = onGrowth;
  }

  get unwrittenBytes(): number {
    return this.#unwrittenBytes;
  }

  /** At least this many bytes. */
  allocate(byteCount: number): Buffer {
    const size = sizeClassOf(byteCount);
    const spare = this.#sparesBySize.get(size)?.pop();
    if (spare) this.#spareBytes -= size;
    else this.#dropSpares(size);
    return spare ?? Buffer.allocUnsafeSlow(size);
  }

  add(chunk: CachedChunk): CacheEntry {
    const chargedBytes = CHUNK_OVERHEAD_BYTES + chunk.bytes.length;
    const entry = { chunk, chargedBytes, isWritten: false, nextAdded: undefined };
    this.#heldBytes += chargedBytes;
    this.#unwrittenBytes += chargedBytes;
    if (this.#newest) this.#newest.nextAdded = entry;
    this.#oldest ??= entry;
    this.#newest = entry;
    this.#makeRoom();
    this.#onGrowth();
    return entry;
  }

  /** Each log's chunks come in their order. */
  written(entries: readonly CacheEntry[]): void {
    for (const entry of entries) {
      entry.isWritten = true;
      this.#unwrittenBytes -= entry.chargedBytes;
      this.#writtenEarly.push(entry);
    }
    this.#makeRoom();
  }

  passEnded(): void {
    this.#writtenEarly = this.#writtenEarly.filter((entry) => entry.chunk);
    this.#evictedEarlyCount = 0;
    if (this.#unwrittenBytes === 0) this.#dropSpares(Infinity);
  }

  /** New memory takes the place of spares that did not fit, so spares never raise the peak. */
  #dropSpares(byteCount: number): void {
    const keptBytes = this.#spareBytes - byteCount;
    for (const [size, spares] of this.#sparesBySize) {
      while (this.#spareBytes > keptBytes && spares.pop()) this.#spareBytes -= size;
    }
  }

  #makeRoom(): void {
    while (this.#oldest?.isWritten && this.#heldBytes > this.#limitBytes) {
      this.#evict(this.#oldest);
      this.#oldest = this.#oldest.nextAdded;
    }
    if (!this.#oldest) this.#newest = undefined;
    const early = this.#writtenEarly;
    while (this.#evictedEarlyCount < early.length && this.#heldBytes > this.#peakBytes) {
      this.#evict(early[this.#evictedEarlyCount++]!);
    }
  }

  #evict(entry: CacheEntry): void {
    const { chunk } = entry;
    if (!chunk) return;
    chunk.evict();
    this.#keepSpare(chunk.bytes);
    this.#heldBytes -= entry.chargedBytes;
    entry.chunk = undefined;
  }

  #keepSpare(bytes: Buffer): void {
    const spares = this.#sparesBySize.get(bytes.length);
    if (spares) spares.push(bytes);
    else this.#sparesBySize.set(bytes.length, [bytes]);
    this.#spareBytes += bytes.length;
  }
}
