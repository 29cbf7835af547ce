const NEXT = 1;
const ROW = 2;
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
  #capacity: number;
  /**
   * For each id: the head of a bucket, the next id in its own bucket, and its row. Ids are stored
   * plus one, so that 0 ends a chain.
   */
  #table: Int32Array;

  constructor(width: number, expectedCount: number) {
    this.#width = width;
    this.#capacity = 2 ** Math.ceil(Math.log2(expectedCount + 1));
    this.#table = new Int32Array(this.#capacity * (ROW + width));
  }

  /** With the room that the next growth takes. */
  get bytes(): number {
    return 2 * this.#spent.length * (4 * this.#width + OVERHEAD_BYTES);
  }

  /** Gives its id, or -1 if the row was reached before with no more spent: that can do all this can. */
  add(row: Int32Array, spent: bigint): number {
    const id = this.#spent.length;
    if (id === this.#capacity) this.#grow();
    const [table, stride] = [this.#table, ROW + this.#width];
    const bucket = this.#bucketOf(row, 0);
    for (let link = table[bucket]!; link !== 0; link = table[(link - 1) * stride + NEXT]!) {
      this.comparisons++;
      if (!this.#equals(link - 1, row)) continue;
      const before = this.#spent[link - 1]!;
      if (before === spent || (before & spent) === before) return -1;
    }
    for (let at = 0; at < row.length; at++) table[id * stride + ROW + at] = row[at]!;
    this.#spent.push(spent);
    this.#link(id, bucket);
    return id;
  }

  /** Copies its row out, and gives what it spent. */
  load(id: number, row: Int32Array): bigint {
    const start = this.#rowOf(id);
    for (let at = 0; at < row.length; at++) row[at] = this.#table[start + at]!;
    return this.#spent[id]!;
  }

  #rowOf(id: number): number {
    return id * (ROW + this.#width) + ROW;
  }

  #equals(id: number, row: Int32Array): boolean {
    const start = this.#rowOf(id);
    for (let at = 0; at < row.length; at++) {
      if (this.#table[start + at] !== row[at]) return false;
    }
    return true;
  }

  #bucketOf(words: Int32Array, start: number): number {
    let hash = 0;
    for (let at = start; at < start + this.#width; at++) {
      hash = Math.imul(hash ^ words[at]!, 0x9e3779b1);
      hash ^= hash >>> 15;
    }
    return (hash & (this.#capacity - 1)) * (ROW + this.#width);
  }

  #link(id: number, bucket: number): void {
    this.#table[this.#rowOf(id) - ROW + NEXT] = this.#table[bucket]!;
    this.#table[bucket] = id + 1;
  }

  #grow(): void {
    const [old, count] = [this.#table, this.#capacity];
    this.#capacity *= 2;
    this.#table = new Int32Array(2 * old.length);
    this.#table.set(old);
    for (let id = 0; id < count; id++) this.#table[this.#rowOf(id) - ROW] = 0;
    for (let id = 0; id < count; id++) this.#link(id, this.#bucketOf(old, this.#rowOf(id)));
  }
}
