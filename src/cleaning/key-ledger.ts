import { crc32c } from '@node-rs/crc32';
import { xxh3 } from '@node-rs/xxhash';
import { KeelsonError } from '../model/errors.ts';
import type { DiskFile } from '../platform/ports.ts';
import { HASH_WORDS, HashSet } from './hash-set.ts';

export type Scratch = Pick<DiskFile, 'read' | 'write'>;

export interface LedgerOptions {
  readonly memoryBytes: number;
  /** No more records than this will be added. */
  readonly maxRecords: number;
  /** Called at most once, if the records do not fit in memory. */
  readonly openScratch: () => Promise<Scratch>;
  /** Awaited after each slice of work, with how many entries that was. */
  readonly pace: (entries: number) => Promise<void>;
}

/** The entries of adjacent records, ordered by bucket and within it by offset. */
interface Run {
  readonly baseOffset: number;
  /** Where each bucket's entries start, and last where they all end. */
  readonly starts: Uint32Array;
  readonly checksum: number;
  /** The entries themselves, or their position in the scratch file. */
  readonly place: Uint32Array | number;
  supersededCount: number;
}

/** An entry is a key's hash, then its offset less the run's first, whose top bit is the verdict. */
const ENTRY_WORDS = HASH_WORDS + 1;
const ENTRY_BYTES = 4 * ENTRY_WORDS;
const SUPERSEDED = 2 ** 31;

/** For each entry of a run: its own room, its sorted copy, and its share of the hash set. */
const MEMORY_PER_ENTRY = 4 * ENTRY_BYTES;
const ENTRIES_PER_BUCKET = 256;
/** Bounds the offsets that a run spans in a sparse log, and so the bits for its verdicts. */
const OFFSETS_PER_ENTRY = 32;
const MIN_BUCKETS = 16;
const SLICE_ENTRIES = 4096;

const NO_VERDICTS = new Uint32Array(0);

const bytesOf = (words: Uint32Array) =>
  Buffer.from(words.buffer, words.byteOffset, words.byteLength);

/**
 * Finds the records whose key comes again later, in linear time and fixed memory. Records are added
 * in order and spill to a scratch file in runs. Then a few buckets at a time are judged across all
 * runs, newest first, and the verdicts are written back. Last, each run is read for its verdicts.
 */
export class KeyLedger {
  readonly #options: LedgerOptions;
  readonly #capacity: number;
  readonly #bucketCount: number;
  readonly #entries: Uint32Array;
  readonly #hashes: BigUint64Array;
  readonly #sorted: Uint32Array;
  /** How many entries of the open run each bucket has, one place up. */
  readonly #counts: Uint32Array;
  readonly #runs: Run[] = [];
  #scratch: Scratch | undefined;
  #count = 0;
  #baseOffset = 0;
  #spilledCount = 0;
  /** A bit for each offset of the run that is being read. */
  #verdicts = NO_VERDICTS;
  #searchedOffset = 0;
  #runIndex = 0;

  constructor(options: LedgerOptions) {
    this.#options = options;
    const room = Math.floor(options.memoryBytes / MEMORY_PER_ENTRY);
    this.#capacity = Math.max(1, Math.min(room, options.maxRecords));
    this.#bucketCount = Math.max(MIN_BUCKETS, Math.ceil(this.#capacity / ENTRIES_PER_BUCKET));
    this.#entries = new Uint32Array(this.#capacity * ENTRY_WORDS);
    this.#counts = new Uint32Array(this.#bucketCount + 1);
    this.#hashes = new BigUint64Array(this.#entries.buffer);
    this.#sorted = new Uint32Array(this.#entries.length);
  }

  /** If false, `spill` must come first. */
  hasRoomFor(offset: number): boolean {
    const count = this.#count;
    return (
      count === 0 ||
      (count < this.#capacity && offset - this.#baseOffset < OFFSETS_PER_ENTRY * this.#capacity)
    );
  }

  add(key: string, offset: number): void {
    const index = this.#count++;
    if (index === 0) this.#baseOffset = offset;
    const hash = xxh3.xxh128(key);
    this.#hashes[2 * index] = hash;
    this.#hashes[2 * index + 1] = hash >> 64n;
    this.#entries[index * ENTRY_WORDS + HASH_WORDS] = offset - this.#baseOffset;
    this.#counts[(this.#entries[index * ENTRY_WORDS + 2]! % this.#bucketCount) + 1]!++;
  }

  async spill(): Promise<void> {
    const place = this.#spilledCount * ENTRY_BYTES;
    this.#spilledCount += this.#count;
    const entries = await this.#closeRun(place);
    this.#scratch ??= await this.#options.openScratch();
    await this.#scratch.write(place, [bytesOf(entries)]);
  }

  /** Every record has been added. */
  async judge(): Promise<void> {
    const total = this.#spilledCount + this.#count;
    await this.#closeRun(this.#sorted);
    const buckets = this.#bucketCount;
    const step = Math.max(1, Math.floor((buckets * this.#capacity) / Math.max(1, total)));
    const seen = new HashSet(this.#capacity);
    for (let from = 0; from < buckets; from += step) {
      seen.clear();
      for (const run of this.#runs.toReversed()) {
        await this.#judgePart(
          run,
          run.starts[from]!,
          run.starts[Math.min(buckets, from + step)]!,
          seen,
        );
      }
    }
  }

  /** The first superseded offset at or after this one, which never goes back, or else `Infinity`. */
  async nextSuperseded(offset: number): Promise<number> {
    for (;;) {
      const next = this.nextLoaded(offset);
      if (next !== undefined) return next;
      await this.#loadVerdicts(this.#runs[this.#runIndex++]!);
    }
  }

  /** The same, or undefined if that takes a read. */
  nextLoaded(offset: number): number | undefined {
    const baseOffset = this.#runs[this.#runIndex - 1]?.baseOffset ?? 0;
    const verdicts = this.#verdicts;
    for (
      let bit = Math.max(offset, this.#searchedOffset, baseOffset) - baseOffset;
      bit < 32 * verdicts.length;
    ) {
      const rest = verdicts[bit >>> 5]! >>> (bit & 31);
      if (rest & 1) return (this.#searchedOffset = baseOffset + bit);
      bit = rest === 0 ? (bit | 31) + 1 : bit + 1;
    }
    this.#verdicts = NO_VERDICTS;
    return this.#runIndex === this.#runs.length ? Infinity : undefined;
  }

  /** A counting sort by bucket, which keeps the order of offsets. */
  async #closeRun(place: Run['place']): Promise<Uint32Array> {
    const entries = this.#entries.subarray(0, this.#count * ENTRY_WORDS);
    const sorted = this.#sorted.subarray(0, entries.length);
    const buckets = this.#bucketCount;
    const starts = this.#counts.slice();
    this.#counts.fill(0);
    for (let bucket = 0; bucket < buckets; bucket++) starts[bucket + 1]! += starts[bucket]!;
    const next = starts.slice();
    for (let at = 0; at < entries.length; at += ENTRY_WORDS) {
      const to = next[entries[at + 2]! % buckets]!++ * ENTRY_WORDS;
      for (let word = 0; word < ENTRY_WORDS; word++) sorted[to + word] = entries[at + word]!;
      if ((at / ENTRY_WORDS + 1) % SLICE_ENTRIES === 0) await this.#options.pace(SLICE_ENTRIES);
    }
    const checksum = crc32c(bytesOf(sorted));
    this.#runs.push({ baseOffset: this.#baseOffset, starts, checksum, place, supersededCount: 0 });
    this.#count = 0;
    return sorted;
  }

  async #judgePart(run: Run, from: number, to: number, seen: HashSet): Promise<void> {
    if (from === to) return;
    const entries = await this.#read(run, from, to);
    const before = run.supersededCount;
    for (let index = to - from - 1; index >= 0; index--) {
      if (!seen.add(entries, index * ENTRY_WORDS)) {
        entries[index * ENTRY_WORDS + HASH_WORDS]! += SUPERSEDED;
        run.supersededCount++;
      }
      if (index % SLICE_ENTRIES === 0) await this.#options.pace(Math.min(SLICE_ENTRIES, to - from));
    }
    if (typeof run.place === 'number' && run.supersededCount > before) {
      await this.#scratch!.write(run.place + from * ENTRY_BYTES, [bytesOf(entries)]);
    }
  }

  /** A wrong verdict would delete a live record, so what comes back from the disk is checked. */
  async #loadVerdicts(run: Run): Promise<void> {
    if (run.supersededCount === 0) return;
    const verdicts = new Uint32Array(Math.ceil((OFFSETS_PER_ENTRY * this.#capacity) / 32));
    const entries = await this.#read(run, 0, run.starts.at(-1)!);
    let count = 0;
    for (let at = HASH_WORDS; at < entries.length; at += ENTRY_WORDS) {
      if ((at - HASH_WORDS) % (SLICE_ENTRIES * ENTRY_WORDS) === 0)
        await this.#options.pace(SLICE_ENTRIES);
      if (entries[at]! < SUPERSEDED) continue;
      const bit = (entries[at]! -= SUPERSEDED);
      verdicts[bit >>> 5]! |= 1 << (bit & 31);
      count++;
    }
    if (count !== run.supersededCount || crc32c(bytesOf(entries)) !== run.checksum) {
      throw new KeelsonError('DATA_DAMAGED', 'The cleaner’s scratch file is damaged.');
    }
    this.#verdicts = verdicts;
  }

  async #read({ place }: Run, from: number, to: number): Promise<Uint32Array> {
    if (typeof place !== 'number') return place.subarray(from * ENTRY_WORDS, to * ENTRY_WORDS);
    const entries = this.#entries.subarray(0, (to - from) * ENTRY_WORDS);
    const bytes = await this.#scratch!.read(place + from * ENTRY_BYTES, entries.byteLength);
    bytes.copy(bytesOf(entries));
    return entries;
  }
}
