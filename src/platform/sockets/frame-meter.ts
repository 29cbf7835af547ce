/** Follows a stream of frames, each after a prefix that ends with its size, and keeps no bytes. */
export class FrameMeter {
  /** How much of an unfinished frame has arrived. */
  partialBytes = 0;
  /** How long that frame has been waited for. Its owner adds to it. */
  waitedMs = 0;
  readonly #prefixBytes: number;
  #size = 0;

  constructor(prefixBytes: number) {
    this.#prefixBytes = prefixBytes;
  }

  count(chunk: Buffer): void {
    for (let at = 0; at < chunk.length;) {
      if (this.partialBytes < this.#prefixBytes) {
        this.#size = ((this.#size << 8) | chunk[at++]!) >>> 0;
        if (++this.partialBytes < this.#prefixBytes) continue;
      }
      const missingBytes = this.#prefixBytes + this.#size - this.partialBytes;
      const taken = Math.min(missingBytes, chunk.length - at);
      at += taken;
      if (taken < missingBytes) this.partialBytes += taken;
      else this.partialBytes = this.waitedMs = 0;
    }
  }
}
