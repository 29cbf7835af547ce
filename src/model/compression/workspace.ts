/** Memory that the codecs reuse. New memory for each batch costs about as much as inflating it. */

/** A larger one serves one batch only. */
const MAX_KEPT_BYTES = 8 << 20;

let kept = Buffer.alloc(0);

/** What a batch has inflated to so far. The next one that is made writes over it. */
export class Workspace {
  length = 0;
  #buffer = kept;

  /** At least `count` bytes after `length`, to be written and then added to it. */
  room(count: number): Buffer {
    if (this.length + count > this.#buffer.length) {
      const larger = Buffer.allocUnsafeSlow(2 * this.length + count);
      this.#buffer.copy(larger, 0, 0, this.length);
      this.#buffer = larger;
      if (larger.length <= MAX_KEPT_BYTES) kept = larger;
    }
    return this.#buffer.subarray(this.length);
  }

  add(bytes: Buffer): void {
    this.length += bytes.copy(this.room(bytes.length));
  }

  bytes(): Buffer {
    return this.#buffer.subarray(0, this.length);
  }
}
