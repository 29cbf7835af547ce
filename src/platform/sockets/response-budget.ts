/** The least that a reader is offered, so that none starves. */
const MIN_SHARE_BYTES = 64 * 1024;
const SHARES = 8;

/** How long a reader may take nothing once half of the budget is used, and once all of it is. */
const PATIENCE_MS = 30_000;
const SHORT_PATIENCE_MS = 5000;

/** The way out for one reader's responses: a Kafka connection, or a gRPC call. */
export interface Outlet {
  /** How many bytes of records its next response should hold at most. */
  readonly shareBytes: number;
  /** Says how much is now held for it. Less than before means that the reader has taken some. */
  hold(bytes: number): void;
  /** The same, while the wait is for the node’s disk and so is not held against the reader. */
  reserve(bytes: number): void;
  close(): void;
}

interface Holding {
  bytes: number;
  waitedMs: number;
  readonly cut: () => void;
}

/**
 * Bounds the responses that wait for their readers. Responses shrink as the room does, and readers
 * that have stalled are cut off. Making fetches wait for room would let those block all the others.
 */
export class ResponseBudget {
  readonly #maxBytes: number;
  readonly #holdings = new Set<Holding>();
  #heldBytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  open(cut: () => void): Outlet {
    const holding = { bytes: 0, waitedMs: 0, cut };
    const roomBytes = () => this.#maxBytes - this.#heldBytes + holding.bytes;
    this.#holdings.add(holding);
    return {
      get shareBytes() {
        return Math.max(MIN_SHARE_BYTES, Math.floor(roomBytes() / SHARES));
      },
      hold: (bytes) => this.#hold(holding, bytes),
      reserve: (bytes) => {
        this.#hold(holding, bytes);
        holding.waitedMs = -Infinity;
      },
      close: () => this.#close(holding),
    };
  }

  inspect(stepMs: number): void {
    const stalled: Holding[] = [];
    // What is only reserved may never be read, so it gets nobody cut off.
    let unsentBytes = 0;
    for (const holding of this.#holdings) {
      if (holding.bytes === 0 || holding.waitedMs < 0) continue;
      unsentBytes += holding.bytes;
      if ((holding.waitedMs += stepMs) > SHORT_PATIENCE_MS) stalled.push(holding);
    }
    const patienceMs = unsentBytes > this.#maxBytes ? SHORT_PATIENCE_MS : PATIENCE_MS;
    for (const holding of stalled.sort((one, other) => other.bytes - one.bytes)) {
      if (unsentBytes <= this.#maxBytes / 2) return;
      if (holding.waitedMs <= patienceMs) continue;
      unsentBytes -= holding.bytes;
      this.#close(holding);
      holding.cut();
    }
  }

  #hold(holding: Holding, bytes: number): void {
    if (!this.#holdings.has(holding)) return;
    if (bytes < holding.bytes || holding.waitedMs < 0) holding.waitedMs = 0;
    this.#heldBytes += bytes - holding.bytes;
    holding.bytes = bytes;
  }

  #close(holding: Holding): void {
    this.#hold(holding, 0);
    this.#holdings.delete(holding);
  }
}
