import { TICK_MS, type Uptime } from '../model/uptime.ts';
import type { Follower } from './leadership.ts';

/** In bytes a second. */
export interface Rates {
  /** What this node may send to all new replicas together. */
  readonly sendRate: number;
  /** This node's share of what that one may receive. */
  rateTo(nodeId: number): number;
}

/** Bytes that are paid for in advance. */
interface Grant {
  readonly bytes: number;
  /** Says how many were sent, which may be more: a batch is never split. */
  readonly settle: (sentBytes: number) => void;
}

interface Bucket {
  /** Below zero, it is a debt. */
  bytes: number;
  filledAtMs: number;
}

const BURST_MS = 2 * TICK_MS;
const SENDER = -1;
/** Each grant that is settled wakes one more. */
const WAKES_PER_TICK = 16;

/** Limits how fast one node sends the backlog of replicas that are moving. They take turns. */
export class MoveThrottle {
  readonly #rates: Rates;
  readonly #uptime: Uptime;
  /** One for each receiver, and one for this node. */
  readonly #buckets = new Map<number, Bucket>();
  readonly #waiting = new Set<Follower>();

  constructor(rates: Rates, uptime: Uptime) {
    this.#rates = rates;
    this.#uptime = uptime;
  }

  take(nodeId: number, maxBytes: number): Grant | undefined {
    const buckets = [this.#filled(SENDER), this.#filled(nodeId)];
    const bytes = Math.ceil(Math.min(maxBytes, ...buckets.map((bucket) => bucket.bytes)));
    if (bytes <= 0) return undefined;
    for (const bucket of buckets) bucket.bytes -= bytes;
    const settle = (sentBytes: number) => {
      for (const bucket of buckets) bucket.bytes += bytes - sentBytes;
      this.#wake(1);
    };
    return { bytes, settle };
  }

  wakeLater(follower: Follower): void {
    this.#waiting.add(follower);
  }

  tick(): void {
    this.#wake(WAKES_PER_TICK);
  }

  /** One that is no longer throttled gets its turn too, however deep the debt. */
  #wake(count: number): void {
    for (const follower of this.#waiting) {
      if (follower.isOpen && count-- === 0) return;
      this.#waiting.delete(follower);
      follower.wake();
    }
  }

  #filled(key: number): Bucket {
    const { nowMs } = this.#uptime;
    const bytesPerMs = (key === SENDER ? this.#rates.sendRate : this.#rates.rateTo(key)) / 1000;
    const bucket = this.#buckets.get(key) ?? { bytes: 0, filledAtMs: nowMs - TICK_MS };
    this.#buckets.set(key, bucket);
    const earned = bytesPerMs * (nowMs - bucket.filledAtMs);
    bucket.bytes = Math.min(bytesPerMs * BURST_MS, bucket.bytes + earned);
    bucket.filledAtMs = nowMs;
    return bucket;
  }
}
