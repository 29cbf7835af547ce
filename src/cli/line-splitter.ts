const NEWLINE = 0x0a;

/** Cuts bytes at each newline, and changes nothing else. It holds one line at most. */
export class LineSplitter {
  readonly #maxLineBytes: number;
  #pieces: Buffer[] = [];
  #heldBytes = 0;

  constructor(maxLineBytes: number) {
    this.#maxLineBytes = maxLineBytes;
  }

  /** Whether the line after the last one returned is too long. No line is returned after that. */
  get overflowed(): boolean {
    return this.#heldBytes > this.#maxLineBytes;
  }

  /** The lines that this chunk completes. */
  split(chunk: Buffer): Buffer[] {
    const lines: Buffer[] = [];
    for (let start = 0; start < chunk.length;) {
      const newline = chunk.indexOf(NEWLINE, start);
      const piece = chunk.subarray(start, newline === -1 ? chunk.length : newline);
      this.#heldBytes += piece.length;
      if (this.overflowed) break;
      if (newline === -1) this.#pieces.push(piece);
      else lines.push(this.#complete(piece));
      start += piece.length + 1;
    }
    return lines;
  }

  /** The last line, if the input ends with no newline. */
  end(): Buffer[] {
    return this.#heldBytes === 0 || this.overflowed ? [] : [this.#complete(Buffer.alloc(0))];
  }

  #complete(last: Buffer): Buffer {
    this.#heldBytes = 0;
    return this.#pieces.length === 0 ? last : Buffer.concat([...this.#pieces.splice(0), last]);
  }
}
