const EMPTY = Buffer.alloc(0);

export class GrowingBuffer {
  /** Replaced when it grows, so take it after `extend`. */
  bytes: Buffer = EMPTY;
  length = 0;

  get content(): Buffer {
    return this.bytes.subarray(0, this.length);
  }

  /** Adds room at the end, and says where it starts. */
  extend(byteCount: number): number {
    const at = this.length;
    this.length += byteCount;
    if (this.length > this.bytes.length) {
      const larger = Buffer.allocUnsafeSlow(Math.max(128, 2 * this.length));
      larger.set(this.bytes);
      this.bytes = larger;
    }
    return at;
  }

  add(piece: Buffer): void {
    const at = this.extend(piece.length);
    this.bytes.set(piece, at);
  }
}
