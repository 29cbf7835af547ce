import type { Http2Session } from 'node:http2';

/** HTTP/2's default of 64 KiB would cost a round trip for every 64 KiB sent. */
export const FLOW_CONTROL_WINDOW_BYTES = 8 * 1024 * 1024;

const MIN_WINDOW_BYTES = 64 * 1024;

/**
 * Shares out what clients may send ahead on streams of writes. The node holds a whole window for each
 * stream that it has paused, and under overload it pauses them all.
 */
export class StreamWindows {
  readonly #totalBytes: number;
  readonly #streamCounts = new Map<Http2Session, number>();
  readonly #awaited = new WeakSet<Http2Session>();
  #streamCount = 0;
  #windowBytes = FLOW_CONTROL_WINDOW_BYTES;

  constructor(totalBytes: number) {
    this.#totalBytes = totalBytes;
  }

  /** Counts a stream that has opened (1) or closed (-1). */
  count(session: Http2Session, change: 1 | -1): void {
    const own = (this.#streamCounts.get(session) ?? 0) + change;
    if (own === 0) this.#streamCounts.delete(session);
    else this.#streamCounts.set(session, own);
    this.#streamCount += change;

    const share = 2 ** Math.floor(Math.log2(this.#totalBytes / this.#streamCount));
    const fair = Math.min(Math.max(share, MIN_WINDOW_BYTES), 2 * FLOW_CONTROL_WINDOW_BYTES);
    // It widens a step late, or one stream that comes and goes would have all sessions told each time.
    const windowBytes = Math.min(fair, Math.max(this.#windowBytes, fair / 2));
    const others = windowBytes === this.#windowBytes ? [] : this.#streamCounts.keys();
    this.#windowBytes = windowBytes;
    for (const each of [session, ...others]) this.#tell(each);
  }

  /** One change at a time: Node destroys a session that leaves ten unacknowledged. */
  #tell(session: Http2Session): void {
    const bytes = this.#streamCounts.has(session) ? this.#windowBytes : FLOW_CONTROL_WINDOW_BYTES;
    if (session.destroyed || session.localSettings.initialWindowSize === bytes) return;
    if (!session.pendingSettingsAck) session.settings({ initialWindowSize: bytes });
    if (this.#awaited.has(session)) return;
    this.#awaited.add(session);
    session.once('localSettings', () => {
      this.#awaited.delete(session);
      this.#tell(session);
    });
  }
}
