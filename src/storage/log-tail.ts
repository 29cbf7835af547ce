import { batchField, readInt64 } from '../model/batch-header.ts';
import { invariant } from '../model/invariant.ts';
import type { BatchCache } from './batch-cache.ts';
import { countWhile } from './binary-search.ts';

const MIN_CHUNK_BYTES = 512;
const MAX_CHUNK_BYTES = 32 * 1024;

/** A large batch is kept as it came, unless it would pin this many times its own size. */
const MAX_PINNING_FACTOR = 32;

/** Whole batches, end to end. Bytes are never overwritten, since readers hold slices of them. */
class Chunk {
  readonly bytes: Buffer;
  readonly baseOffset: number;
  /** Where each batch starts. */
  readonly positions: number[] = [];
  usedBytes = 0;
  endOffset: number;

  constructor(bytes: Buffer, baseOffset: number) {
    this.bytes = bytes;
    this.baseOffset = baseOffset;
    this.endOffset = baseOffset;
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

/**
 * The end of one log, in memory: all that is not yet in a segment, and what the cache keeps of the
 * rest. Small batches are copied into chunks. So they pin no network buffer, leave no object each
 * for the garbage collector to trace, and reach their segment in a few large pieces.
 */
export class LogTail {
  readonly #cache: BatchCache;
  readonly #chunks: Chunk[] = [];
  #unwritten: Chunk[] = [];
  #open: Chunk | undefined;

  constructor(cache: BatchCache) {
    this.#cache = cache;
  }

  /** Infinity if it is empty. */
  get startOffset(): number {
    return this.#chunks[0]?.baseOffset ?? Infinity;
  }

  append(batch: Buffer, baseOffset: number, endOffset: number): void {
    let chunk = this.#open;
    if (!chunk || chunk.usedBytes + batch.length > chunk.bytes.length) {
      chunk = this.#addChunk(batch, baseOffset);
    }
    if (chunk.bytes !== batch) chunk.bytes.set(batch, chunk.usedBytes);
    chunk.positions.push(chunk.usedBytes);
    chunk.usedBytes += batch.length;
    chunk.endOffset = endOffset;
  }

  truncate(endOffset: number): void {
    this.#open = undefined;
    while (this.#chunks.length > 0 && this.#chunks.at(-1)!.baseOffset >= endOffset) {
      this.#chunks.pop()!.keep(0);
    }
    const last = this.#chunks.at(-1);
    if (!last || last.endOffset <= endOffset) return;
    last.keep(last.indexOf(endOffset));
    invariant(last.endOffset === endOffset, 'a log is truncated between batches');
  }

  /** The batches appended since the last call that are still in the log, as runs of whole batches. */
  takeUnwritten(): Buffer[] {
    const runs = this.#unwritten.map((chunk) => chunk.bytes.subarray(0, chunk.usedBytes));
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
        const start = chunk.positionAt(index);
        const end = chunk.positionAt(index + 1);
        bytesLeft -= end - start;
        const isFull = bytesLeft < 0 && batches.length > 0;
        if (isFull || chunk.offsetAt(index + 1) > endOffset) return batches;
        batches.push(chunk.bytes.subarray(start, end));
      }
    }
    return batches;
  }

  /** Chunks double while a log is busy, so a quiet log holds little. */
  #addChunk(batch: Buffer, baseOffset: number): Chunk {
    const isKept =
      batch.length >= MAX_CHUNK_BYTES &&
      batch.buffer.byteLength <= MAX_PINNING_FACTOR * batch.length;
    const wantedBytes = Math.min(2 * (this.#chunks.at(-1)?.usedBytes ?? 0), MAX_CHUNK_BYTES);
    // A whole number of batches like this one leaves no slack when the next ones are alike.
    const batchCount = Math.ceil(Math.max(MIN_CHUNK_BYTES, wantedBytes) / batch.length);
    const bytes = isKept ? batch : Buffer.allocUnsafeSlow(batchCount * batch.length);
    const chunk = new Chunk(bytes, baseOffset);
    this.#chunks.push(chunk);
    this.#unwritten.push(chunk);
    this.#open = chunk;
    this.#cache.add(bytes, this.#evictor(chunk));
    return chunk;
  }

  #evictor(chunk: Chunk): () => void {
    return () => {
      if (this.#chunks[0] === chunk) this.#chunks.shift();
    };
  }
}
