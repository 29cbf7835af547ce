const INITIAL_CAPACITY = 64;
/** Beside its row: a link, a bucket, a pointer to what it spent, and its place on the agenda. */
const OVERHEAD_BYTES = 32;

/**
 * The points that a search has reached. Each is a row of integers, and the set of operations with
 * unknown outcomes that were spent to get there. Rows are compared in full, never by hash alone.
 */
export class Configurations {
  /** How many rows have been compared, which is most of the work in a hard search. */
  comparisons = 0;
  readonly #width: number;
  readonly #spent: bigint[] = [];
  #rows: Int32Array;
  /** Both hold ids plus one, so that 0 ends a chain. */
  #buckets = new Int32Array(INITIAL_CAPACITY);
  #links = new Int32Array(INITIAL_CAPACITY);

  constructor(width: number) {
    this.#width = width;
    this.#rows = new Int32Array(INITIAL_CAPACITY * width);
  }

  /** With the room that the next growth takes. */
  get bytes(): number {
    return 2 * this.#spent.length * (4 * this.#width + OVERHEAD_BYTES);
  }

  /** Gives its id, or -1 if the row was reached before with no more spent: that can do all this can. */
  add(row: Int32Array, spent: bigint): number {
    const id = this.#spent.length;
    if (id === this.#links.length) this.#grow();
    const bucket = this.#bucketOf(row, 0);
    for (let link = this.#buckets[bucket]!; link !== 0; link = this.#links[link - 1]!) {
      this.comparisons++;
      if (!this.#equals(link - 1, row)) continue;
      const before = this.#spent[link - 1]!;
      if (before === spent || (before & spent) === before) return -1;
    }
    for (let at = 0; at < row.length; at++) this.#rows[id * row.length + at] = row[at]!;
    this.#spent.push(spent);
    this.#link(id, bucket);
    return id;
  }

  /** Copies its row out, and gives what it spent. */
  load(id: number, row: Int32Array): bigint {
    for (let at = 0; at < row.length; at++) row[at] = this.#rows[id * row.length + at]!;
    return this.#spent[id]!;
  }

  #equals(id: number, row: Int32Array): boolean {
    for (let at = 0; at < row.length; at++) {
      if (this.#rows[id * row.length + at] !== row[at]) return false;
    }
    return true;
  }

  #bucketOf(words: Int32Array, start: number): number {
    let hash = 0;
    for (let at = start; at < start + this.#width; at++) {
      hash = Math.imul(hash ^ words[at]!, 0x9e3779b1);
      hash ^= hash >>> 15;
    }
    return hash & (this.#buckets.length - 1);
  }

  #link(id: number, bucket: number): void {
    this.#links[id] = this.#buckets[bucket]!;
    this.#buckets[bucket] = id + 1;
  }

  #grow(): void {
    const count = this.#links.length;
    const rows = new Int32Array(2 * this.#rows.length);
    rows.set(this.#rows);
    this.#rows = rows;
    this.#buckets = new Int32Array(2 * count);
    this.#links = new Int32Array(2 * count);
    for (let id = 0; id < count; id++) this.#link(id, this.#bucketOf(rows, id * this.#width));
  }
}
