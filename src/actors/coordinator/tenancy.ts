import { baseOffsetOf, endOffsetOf } from '../../model/batch-header.ts';
import { isFiller } from '../../model/filler.ts';
import { nextTurn } from '../../model/in-slices.ts';
import type { Log } from '../../model/log.ts';
import type { Coordinator, Seat } from './seat.ts';

/** About 20 ms of replay. */
const SLICE_BYTES = 256 * 1024;

/** A coordinator on its log. It sees to it that each batch is replayed once, and in order. */
export class Tenancy {
  readonly seat: Seat;
  readonly coordinator: Coordinator;
  readonly #stored: Log;
  #replayedOffset: number;

  constructor(seat: Seat, stored: Log, coordinator: Coordinator) {
    this.seat = seat;
    this.coordinator = coordinator;
    this.#stored = stored;
    this.#replayedOffset = stored.startOffset;
  }

  /** Markers may be appended while the log loads. One that comes too early is left for `load`. */
  offer(batch: Buffer): void {
    const endOffset = endOffsetOf(batch);
    if (baseOffsetOf(batch) > this.#replayedOffset || endOffset <= this.#replayedOffset) return;
    this.#replayedOffset = endOffset;
    if (!isFiller(batch)) this.coordinator.replay(batch);
  }

  /** Replays the rest of the log, and waits for that to commit. */
  async load(signal: AbortSignal): Promise<void> {
    const { clock, log } = this.seat;
    while (this.#replayedOffset < log.endOffset && !signal.aborted) {
      const batches = await this.#stored.read(this.#replayedOffset, log.endOffset, SLICE_BYTES);
      if (signal.aborted) return;
      for (const batch of batches) this.offer(batch);
      await nextTurn(clock);
    }
    await new Promise((resolve) => log.whenCommitted(log.endOffset, Infinity, resolve));
  }
}
