import { batchField, readInt64 } from '../model/batch-header.ts';
import { allocateDisposable } from '../model/disposable-buffers.ts';
import { invariant } from '../model/invariant.ts';
import type { BatchCache, CachedChunk, CacheEntry } from './batch-cache.ts';
import { countWhile } from '../model/binary-search.ts';
import { timestampAt } from './segment-index.ts';

const MIN_CHUNK_BYTES = 512;
const MAX_CHUNK_BYTES = 32 * 1024;
const CHUNKS_PER_WRITE = 4;

/** Whole batches, end to end, in recycled memory. */
class Chunk implements CachedChunk {
  readonly bytes: Buffer;
  readonly baseOffset: number;
  /** Where each batch starts. */
  readonly positions: number[] = [];
  usedBytes = 0;
  endOffset: number;
  readonly #siblings: Chunk[];

  constructor(siblings: Chunk[], bytes: Buffer, baseOffset: number) {
    this.bytes = bytes;
    this.baseOffset = baseOffset;
    this.endOffset = baseOffset;
    this.#siblings = siblings;
  }

  get run(): Buffer {
    return this.bytes.subarray(0, this.usedBytes);
  }

  /** It is the oldest of its log, unless the log has already let go of it. */
  evict(): void {
    if (this.#siblings[0] === this) this.#siblings.shift();
  }

  /** It lasts only until the chunk is evicted. */
  viewAt(index: number): Buffer {
    return this.bytes.subarray(this.positionAt(index), this.positionAt(index + 1));
  }

  /** The batch that holds `offset`. */
  indexOf(offset: number): number {
    return countWhile(this.positions.length, (index) => this.offsetAt(index) <= offset) - 1;
  }

  /** These two also take the index after the last batch. */
  positionAt(index: number): number {
    return index < this.positions.length ? this.positions[index]! : this.usedBytes;
  }

  offsetAt(index: number): number {
    if (index === this.positions.length) return this.endOffset;
    return readInt64(this.bytes, this.positions[index]! + batchField.baseOffset);
  }

  /** Keeps the first `count` batches. */
  keep(count: number): void {
    this.endOffset = this.offsetAt(count);
    this.usedBytes = this.positionAt(count);
    this.positions.length = count;
  }
}

/** A reader may hold batches for ever, so it gets copies, in one buffer that it may dispose of. */
function copiesOf(views: readonly Buffer[]): Buffer[] {
  const bytes = allocateDisposable(views.reduce((sum, view) => sum + view.length, 0));
  let at = 0;
  return views.map((view) => {
    bytes.set(view, at);
    return bytes.subarray(at, (at += view.length));
  });
}

/** Whole batches on their way to a segment, and the memory that is freed when they are there. */
export interface UnwrittenRun {
  readonly bytes: Buffer;
  readonly entry: CacheEntry;
}

/**
 * The end of one log, in memory: all that is not yet in a segment, and what the cache keeps of the
 * rest. Batches are copied into chunks. So they pin no network buffer, leave no object each
 * for the garbage collector to trace, and reach their segment in a few large pieces.
 */
export class LogTail {
  readonly #cache: BatchCache;
  readonly #chunks: Chunk[] = [];
  #unwritten: CacheEntry[] = [];
  #open: Chunk | undefined;
  #nextChunkBytes = 0;
  #untakenBytes = 0;

  constructor(cache: BatchCache) {
    this.#cache = cache;
  }

  /** Infinity if it is empty. */
  get startOffset(): number {
    return this.#chunks[0]?.baseOffset ?? Infinity;
  }

  /** What `takeUnwritten` would give. */
  get untakenBytes(): number {
    return this.#untakenBytes;
  }

  append(batch: Buffer, baseOffset: number, endOffset: number): void {
    let chunk = this.#open;
    if (!chunk || chunk.usedBytes + batch.length > chunk.bytes.length) {
      chunk = this.#addChunk(batch, baseOffset);
    }
    chunk.bytes.set(batch, chunk.usedBytes);
    chunk.positions.push(chunk.usedBytes);
    chunk.usedBytes += batch.length;
    chunk.endOffset = endOffset;
    this.#untakenBytes += batch.length;
  }

  /** Lets go of the chunks with batches before this offset, which are all in segments. */
  forgetBefore(offset: number): void {
    while (this.startOffset < offset) this.#chunks.shift();
  }

  truncate(endOffset: number): void {
    this.#open = undefined;
    while (this.#chunks.length > 0 && this.#chunks.at(-1)!.baseOffset >= endOffset) {
      this.#chunks.pop()!.keep(0);
    }
    const last = this.#chunks.at(-1);
    if (last && last.endOffset > endOffset) {
      last.keep(last.indexOf(endOffset));
      invariant(last.endOffset === endOffset, 'a log is truncated between batches');
    }
    this.#untakenBytes = this.#unwritten.reduce((sum, { chunk }) => sum + chunk!.run.length, 0);
  }

  /** The batches appended since the last call that are still in the log, as runs of whole batches. */
  takeUnwritten(): UnwrittenRun[] {
    const runs = this.#unwritten.map((entry) => ({ bytes: entry.chunk!.run, entry }));
    this.#nextChunkBytes = 2 ** Math.ceil(Math.log2(this.#untakenBytes / CHUNKS_PER_WRITE));
    this.#untakenBytes = 0;
    this.#unwritten = [];
    this.#open = undefined;
    return runs;
  }

  /** As `Log.readRecent`, for an offset at or after `startOffset`. */
  read(offset: number, endOffset: number, maxBytes: number): Buffer[] {
    const chunks = this.#chunks;
    const batches: Buffer[] = [];
    let bytesLeft = maxBytes;
    const first = countWhile(chunks.length, (index) => chunks[index]!.endOffset <= offset);
    for (let chunkIndex = first; chunkIndex < chunks.length; chunkIndex++) {
      const chunk = chunks[chunkIndex]!;
      let index = chunkIndex === first ? chunk.indexOf(offset) : 0;
      for (; index < chunk.positions.length; index++) {
        bytesLeft -= chunk.positionAt(index + 1) - chunk.positionAt(index);
        const isFull = bytesLeft < 0 && batches.length > 0;
        if (isFull || chunk.offsetAt(index + 1) > endOffset) return copiesOf(batches);
        batches.push(chunk.viewAt(index));
      }
    }
    return copiesOf(batches);
  }

  findByTimestamp(timestampMs: number, startOffset: number, endOffset: number): Buffer | undefined {
    return this.#find(startOffset, endOffset, (batchMs) => batchMs >= timestampMs);
  }

  latestTimestamp(startOffset: number, endOffset: number): number {
    let latestMs = -Infinity;
    this.#find(startOffset, endOffset, (batchMs) => {
      latestMs = Math.max(latestMs, batchMs);
      return false;
    });
    return latestMs;
  }

  #find(
    startOffset: number,
    endOffset: number,
    matches: (timestampMs: number) => boolean,
  ): Buffer | undefined {
    for (const chunk of this.#chunks) {
      const index = chunk.positions.findIndex(
        (position, at) =>
          chunk.offsetAt(at + 1) > startOffset &&
          chunk.offsetAt(at + 1) <= endOffset &&
          matches(timestampAt(chunk.bytes, position)),
      );
      if (index >= 0) return Buffer.from(chunk.viewAt(index));
    }
    return undefined;
  }

  #addChunk(batch: Buffer, baseOffset: number): Chunk {
    const chunk = new Chunk(this.#chunks, this.#allocateFor(batch), baseOffset);
    this.#chunks.push(chunk);
    this.#open = chunk;
    this.#unwritten.push(this.#cache.add(chunk));
    return chunk;
  }

  /**
   * Chunks follow a log's pace, so a quiet log holds little and a steady one reuses one size. Each
   * is cut to fit a whole number of batches like its first.
   */
  #allocateFor(batch: Buffer): Buffer {
    if (this.#unwritten.length >= 2 * CHUNKS_PER_WRITE) this.#nextChunkBytes *= 2;
    this.#nextChunkBytes = Math.min(
      Math.max(this.#nextChunkBytes, MIN_CHUNK_BYTES),
      MAX_CHUNK_BYTES,
    );
    const batchCount = Math.max(Math.floor(this.#nextChunkBytes / batch.length), 1);
    return this.#cache.allocate(batchCount * batch.length);
  }
}
