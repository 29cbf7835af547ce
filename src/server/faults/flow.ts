import type { Socket } from 'node:net';

/** Past this, the sender feels the hold, as it would once TCP's buffers are full. */
const MAX_HELD_BYTES = 4 * 1024 * 1024;

/** One direction of a proxied connection. What it holds back arrives later, whole and in order. */
export class Flow {
  readonly #source: Socket;
  readonly #sink: Socket;
  readonly #delayMs: () => number;
  /** The source's closing is held too, as an item with no chunk. */
  readonly #held: { readonly sinceMs: number; readonly chunk: Buffer | undefined }[] = [];
  #heldBytes = 0;
  #timer: NodeJS.Timeout | undefined;

  /** `delayMs` is `Infinity` while nothing may pass. */
  constructor(source: Socket, sink: Socket, delayMs: () => number) {
    this.#source = source;
    this.#sink = sink;
    this.#delayMs = delayMs;
    source.once('close', () => this.send(undefined));
    sink.on('drain', () => this.advance()).once('close', () => this.advance());
  }

  send(chunk: Buffer | undefined): void {
    this.#held.push({ sinceMs: performance.now(), chunk });
    this.#heldBytes += chunk?.length ?? 0;
    this.advance();
  }

  /** Passes on what is due. */
  advance(): void {
    const sink = this.#sink;
    clearTimeout(this.#timer);
    const delayMs = sink.destroyed ? 0 : this.#delayMs();
    for (let next; (next = this.#held[0]) && !sink.writableNeedDrain;) {
      const waitMs = next.sinceMs + delayMs - performance.now();
      if (waitMs > 0) {
        if (waitMs < Infinity) this.#timer = setTimeout(() => this.advance(), waitMs);
        break;
      }
      this.#held.shift();
      this.#heldBytes -= next.chunk?.length ?? 0;
      if (!sink.writable) continue;
      if (next.chunk) sink.write(next.chunk);
      else sink.destroySoon();
    }
    if (this.#heldBytes > MAX_HELD_BYTES) this.#source.pause();
    else this.#source.resume();
  }
}
