import type { wire } from '#generated/internal';
import { endOffsetOf } from '../model/batch-header.ts';
import type { Uuid } from '../model/ids.ts';
import type { LogPosition } from '../model/log.ts';
import type { Follower, Leadership } from '../replication/leadership.ts';
import { isDamage } from '../replication/mending.ts';
import type { MoveThrottle } from '../replication/move-throttle.ts';
import type { Channel } from './channel.ts';

/** What the feeds of one channel share. */
export interface FeedScheduler {
  readonly channel: Channel;
  readonly hasCredit: boolean;
  /** So much is left that a move may take some, and still hold up no write. */
  readonly hasSpareCredit: boolean;
  spend(bytes: number): void;
  refund(bytes: number): void;
  pumpNow(feed: Feed): void;
  pumpSoon(feed: Feed): void;
  pumpWithCredit(feed: Feed): void;
  forget(feed: Feed): void;
  fail(error: unknown): void;
}

/** The most that one feed sends before the others get a turn. */
const TURN_BYTES = 1024 * 1024;
const NO_BATCHES: readonly Buffer[] = [];

type OnRead = (bytes: number) => void;

function bytesOf(batches: readonly Buffer[]): number {
  let bytes = 0;
  for (const batch of batches) bytes += batch.length;
  return bytes;
}

/** The leader's end of a session: it streams one log to one follower. */
export class Feed implements Follower {
  readonly session: number;
  readonly nodeId: number;
  readonly diskId: Uuid;
  readonly brokerEpoch: number;
  readonly leaderEpoch: number;
  readonly joinedEpoch: number;
  readonly position: LogPosition;
  syncedOffset = -1;
  confirmedRound = 0;
  isOpen = true;
  readonly #scheduler: FeedScheduler;
  /** What was sent and is not yet synced there. It holds the channel's credit. */
  readonly #unsynced: { endOffset: number; bytes: number }[] = [];
  #leadership: Leadership | undefined;
  #nextOffset: number;
  #sentHighWatermark = -1;
  #sentRound = 0;
  #isDue = false;
  #isDueSoon = false;
  #isReading = false;
  #isHeldBack = false;
  /** How much of what the leader has appended a throttled feed has made up for. */
  #matchedBytes = 0;

  constructor(scheduler: FeedScheduler, follow: wire.Follow) {
    this.#scheduler = scheduler;
    this.session = follow.session;
    this.nodeId = scheduler.channel.nodeId;
    this.diskId = scheduler.channel.diskId;
    this.brokerEpoch = follow.brokerEpoch;
    this.leaderEpoch = follow.leaderEpoch;
    this.joinedEpoch = follow.joinedEpoch;
    this.position = { epoch: follow.lastEpoch, endOffset: follow.endOffset };
    this.#nextOffset = follow.endOffset;
  }

  start(leadership: Leadership): void {
    this.#leadership = leadership;
    this.#matchedBytes = leadership.appendedBytes;
    this.wake();
  }

  diverge({ epoch, endOffset }: LogPosition): void {
    this.#scheduler.channel.post('divergences', { session: this.session, epoch, endOffset });
    this.close();
  }

  sendSnapshot(snapshot: Buffer): void {
    this.#scheduler.channel.post('snapshots', { session: this.session, snapshot });
    this.close();
  }

  wake(): void {
    if (this.#isDue || !this.isOpen) return;
    this.#isDue = true;
    this.#scheduler.pumpNow(this);
  }

  wakeSoon(): void {
    if (this.#isDueSoon || !this.isOpen) return;
    this.#isDueSoon = true;
    this.#scheduler.pumpSoon(this);
  }

  /** The wait that `wakeSoon` began is over. */
  wakeIfStale(): void {
    this.#isDueSoon = false;
    if (this.#leadership?.highWatermark !== this.#sentHighWatermark) this.wake();
  }

  close(): void {
    if (!this.isOpen) return;
    this.isOpen = false;
    this.#refund(Infinity);
    this.#scheduler.forget(this);
  }

  receive({ syncedOffset, round }: wire.Progress): void {
    this.syncedOffset = syncedOffset;
    this.confirmedRound = round;
    this.#refund(syncedOffset);
    if (this.#isHeldBack) this.wake();
    this.#leadership?.reportProgress(this);
  }

  /** Sends what is new, as far as credit allows. */
  pump(): void {
    this.#isDue = this.#isHeldBack = false;
    const leadership = this.#leadership;
    if (!this.isOpen || !leadership) return;
    const { log } = leadership;
    if (this.#nextOffset < log.startOffset) return leadership.reportBehindStart(this);

    let batches = NO_BATCHES;
    if (this.#nextOffset < log.endOffset && !this.#isReading) {
      const throttle = leadership.throttleOf(this);
      if (throttle) batches = this.#readThrottled(leadership, throttle);
      else if (this.#scheduler.hasCredit) batches = this.#read(leadership, TURN_BYTES);
      else this.#scheduler.pumpWithCredit(this);
    }
    this.#send(leadership, batches);
  }

  /** It may send as much as is appended meanwhile on top of the throttle, so a move always ends. */
  #readThrottled(leadership: Leadership, throttle: MoveThrottle): readonly Buffer[] {
    const freeBytes = Math.min(TURN_BYTES, leadership.appendedBytes - this.#matchedBytes);
    if (!this.#scheduler.hasSpareCredit) {
      this.#isHeldBack = true;
    } else if (freeBytes > 0) {
      return this.#read(leadership, freeBytes, (bytes) => (this.#matchedBytes += bytes));
    } else {
      const grant = throttle.take(this.nodeId, TURN_BYTES);
      if (grant) return this.#read(leadership, grant.bytes, grant.settle);
    }
    throttle.wakeLater(this);
    return NO_BATCHES;
  }

  /** What memory has. If that is nothing, batches follow from the disk. */
  #read(leadership: Leadership, maxBytes: number, onRead?: OnRead): readonly Buffer[] {
    const batches = leadership.readRecent(this.#nextOffset, maxBytes) ?? NO_BATCHES;
    if (batches.length === 0) this.#readFromDisk(leadership, maxBytes, onRead);
    else onRead?.(bytesOf(batches));
    return batches;
  }

  #readFromDisk(leadership: Leadership, maxBytes: number, onRead?: OnRead): void {
    const { log } = leadership;
    this.#isReading = true;
    // Paid in advance, or a follower that returns would start a read for every partition at once.
    this.#scheduler.spend(TURN_BYTES);
    log.read(this.#nextOffset, log.endOffset, maxBytes).then(
      (batches) => {
        onRead?.(bytesOf(batches));
        this.#isReading = false;
        this.#scheduler.refund(TURN_BYTES);
        if (this.isOpen) this.#send(leadership, batches);
        this.wake();
      },
      (error: unknown) => {
        if (!isDamage(error)) return this.#scheduler.fail(error);
        // It tries again when it is next woken, as it is after each attempt at a repair.
        this.#isReading = false;
        this.#scheduler.refund(TURN_BYTES);
      },
    );
  }

  #send(leadership: Leadership, batches: readonly Buffer[]): void {
    const { highWatermark, log } = leadership;
    const { channel } = this.#scheduler;
    let firstBatch = 0;
    if (batches.length > 0) {
      const bytes = bytesOf(batches);
      this.#nextOffset = endOffsetOf(batches[batches.length - 1]!);
      this.#unsynced.push({ endOffset: this.#nextOffset, bytes });
      this.#scheduler.spend(bytes);
      firstBatch = channel.attach(batches);
      if (this.#nextOffset < log.endOffset) this.wake();
    } else if (highWatermark === this.#sentHighWatermark && leadership.round === this.#sentRound) {
      return;
    }
    const round = (this.#sentRound = leadership.sendRound());
    this.#sentHighWatermark = highWatermark;
    const { session } = this;
    channel.post('appends', {
      session,
      firstBatch,
      batchCount: batches.length,
      highWatermark,
      round,
    });
  }

  #refund(syncedOffset: number): void {
    const unsynced = this.#unsynced;
    while (unsynced.length > 0 && unsynced[0]!.endOffset <= syncedOffset) {
      this.#scheduler.refund(unsynced.shift()!.bytes);
    }
  }
}
