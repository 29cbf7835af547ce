import type { SeededRandom } from './seeded-random.ts';

export const SECTOR_BYTES = 512;
const NO_BYTES = Buffer.alloc(0);

/** Bytes that grow as a file does: a gap reads as zeros. */
class Content {
  length = 0;
  #bytes = NO_BYTES;

  slice(start: number, end: number): Buffer {
    return this.#bytes.subarray(start, Math.min(end, this.length));
  }

  resize(length: number): void {
    if (length > this.#bytes.length) {
      // Unlike `alloc`, this takes a small file from the pool.
      const larger = Buffer.allocUnsafe(Math.max(length, 2 * this.#bytes.length)).fill(0);
      this.#bytes.copy(larger, 0, 0, this.length);
      this.#bytes = larger;
    } else if (length < this.length) this.#bytes.fill(0, length, this.length);
    this.length = length;
  }

  apply({ position, bytes }: Change): void {
    if (!bytes) return this.resize(position);
    if (bytes.length === 0) return;
    if (position + bytes.length > this.length) this.resize(position + bytes.length);
    this.#bytes.set(bytes, position);
  }

  copy(): Content {
    const copy = new Content();
    copy.apply({ position: 0, bytes: this.slice(0, this.length) });
    return copy;
  }
}

/** A write, or with no bytes a truncation to `position`. */
interface Change {
  readonly position: number;
  readonly bytes?: Buffer;
  /** It has reached the medium, whatever becomes of the changes around it. */
  forced?: boolean;
}

/** One file's content, both in the page cache and on the medium. */
export class SimulatedFile {
  #cached = new Content();
  #durable = new Content();
  readonly #unsynced: Change[] = [];
  #version = 0;

  get size(): number {
    return this.#cached.length;
  }

  /** Counts changes. A sync covers the version at which it began. */
  get version(): number {
    return this.#version;
  }

  read(position: number, length: number): Buffer {
    return Buffer.from(this.#cached.slice(position, position + length));
  }

  /** Returns what makes this one change durable. */
  change(change: Change): () => void {
    this.#cached.apply(change);
    this.#unsynced.push(change);
    this.#version++;
    return () => {
      change.forced = true;
      while (this.#unsynced[0]?.forced) this.#durable.apply(this.#unsynced.shift()!);
    };
  }

  /** The medium itself changes, and the page cache has let go of what it held there. */
  flipBit(position: number, bit: number): void {
    for (const content of [this.#cached, this.#durable]) {
      const byte = content.slice(position, position + 1);
      if (byte.length > 0) byte[0]! ^= 1 << bit;
    }
  }

  cut(length: number): void {
    this.syncThrough(this.#version);
    for (const content of [this.#cached, this.#durable]) {
      content.resize(Math.min(length, content.length));
    }
  }

  syncThrough(version: number): void {
    const covered = this.#unsynced.length - (this.#version - version);
    for (const change of this.#unsynced.splice(0, covered)) this.#durable.apply(change);
  }

  /** Each sector ends as it was at some moment since the last sync, whatever became of the others. */
  losePower(random: SeededRandom, keepChance: number): void {
    if (this.#unsynced.length === 0) return;
    const replayed = this.#durable.copy();
    for (const change of this.#unsynced.splice(0)) {
      replayed.apply(change);
      if (!change.bytes) {
        if (random.chance(keepChance)) this.#durable.apply(change);
        continue;
      }
      const end = change.position + change.bytes.length;
      const torn = !change.forced && random.chance(0.5);
      const kept = change.forced || random.chance(keepChance);
      const firstSector = change.position - (change.position % SECTOR_BYTES);
      for (let position = firstSector; position < end; position += SECTOR_BYTES) {
        if (!(torn ? random.chance(keepChance) : kept)) continue;
        this.#durable.apply({ position, bytes: replayed.slice(position, position + SECTOR_BYTES) });
      }
      // A new length can reach the medium without the bytes that it covers.
      if (torn && kept) this.#durable.resize(Math.max(this.#durable.length, end));
    }
    this.#cached = this.#durable.copy();
  }
}
