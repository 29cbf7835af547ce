import type { wire } from '#generated/internal';
import type { Clock } from '../platform/ports.ts';
import type { Channel } from './channel.ts';
import { Feed, type FeedScheduler } from './feed.ts';

/** How many bytes a follower is sent beyond what it has synced, over all partitions. */
const CREDIT_BYTES = 8 * 1024 * 1024;

/** How long a high watermark waits for a batch to travel with. */
const WATERMARK_DELAY_MS = 20;

/** All the logs that this node streams over one channel. They share its credit, in rotation. */
export class Feeds implements FeedScheduler {
  readonly channel: Channel;
  readonly fail: (error: unknown) => void;
  readonly #clock: Clock;
  readonly #bySession = new Map<number, Feed>();
  readonly #starved = new Set<Feed>();
  #due: Feed[] = [];
  readonly #dueSoon: Feed[] = [];
  #timer: unknown;
  #creditBytes = CREDIT_BYTES;

  constructor(channel: Channel, clock: Clock, fail: (error: unknown) => void) {
    this.channel = channel;
    this.#clock = clock;
    this.fail = fail;
  }

  /** The feed does nothing until a leader admits it. */
  open(follow: wire.Follow): Feed {
    const feed = new Feed(this, follow);
    this.#bySession.set(feed.session, feed);
    return feed;
  }

  receive({ progress, unfollows }: wire.Envelope): void {
    for (const report of progress) this.#bySession.get(report.session)?.receive(report);
    for (const session of unfollows) this.#bySession.get(session)?.close();
  }

  /** Those that waited for credit go first, so that busy partitions cannot keep it from them. */
  pump(): void {
    for (const feed of this.#starved) {
      if (!this.hasCredit) break;
      this.#starved.delete(feed);
      feed.pump();
    }
    // A feed with more to send joins the end of this list again.
    for (const feed of this.#due) feed.pump();
    this.#due = [];
  }

  close(): void {
    for (const feed of this.#bySession.values()) feed.close();
    if (this.#dueSoon.length > 0) this.#clock.clearTimeout(this.#timer);
  }

  get hasCredit(): boolean {
    return this.#creditBytes > 0;
  }

  get hasSpareCredit(): boolean {
    return this.#creditBytes > CREDIT_BYTES / 2;
  }

  spend(bytes: number): void {
    this.#creditBytes -= bytes;
  }

  refund(bytes: number): void {
    this.#creditBytes += bytes;
    if (this.#starved.size > 0) this.channel.flushSoon();
  }

  pumpNow(feed: Feed): void {
    this.#due.push(feed);
    this.channel.flushSoon();
  }

  pumpSoon(feed: Feed): void {
    if (this.#dueSoon.push(feed) > 1) return;
    this.#timer = this.#clock.setTimeout(() => {
      for (const stale of this.#dueSoon.splice(0)) stale.wakeIfStale();
    }, WATERMARK_DELAY_MS);
  }

  pumpWithCredit(feed: Feed): void {
    this.#starved.add(feed);
  }

  forget(feed: Feed): void {
    this.#bySession.delete(feed.session);
    this.#starved.delete(feed);
  }
}
