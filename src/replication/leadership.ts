import { baseOffsetOf, stamp } from '../model/batch-header.ts';
import { failure, type Failure } from '../model/errors.ts';
import type { Uuid } from '../model/ids.ts';
import { invariant } from '../model/invariant.ts';
import type { Log, LogPosition } from '../model/log.ts';
import { findDivergence } from './epochs.ts';
import type { MoveThrottle } from './move-throttle.ts';
import { WaitQueue, type Settle } from './wait-queue.ts';

/** A leader's end of one follower's session. What it reported stays true after it closes. */
export interface Follower {
  readonly nodeId: number;
  readonly diskId: Uuid;
  readonly brokerEpoch: number;
  /** The partition epoch in which a move added its copy, or 0. */
  readonly joinedEpoch: number;
  /** Where its log ended when the session began. */
  readonly position: LogPosition;
  /** -1 until it reports. */
  readonly syncedOffset: number;
  readonly confirmedRound: number;
  readonly isOpen: boolean;
  /** Begins to stream the leader's log from `position`. */
  start(leadership: Leadership): void;
  diverge(divergence: LogPosition): void;
  /** There is news to send in this turn. */
  wake(): void;
  /** There is news that can wait for other news to travel with. */
  wakeSoon(): void;
  close(): void;
}

/** What differs between the metadata log and a topic partition: who must agree. */
export interface CommitRule {
  committedOffset(leadership: Leadership): number;
  confirmedRound(leadership: Leadership): number;
}

export interface LeadershipOptions {
  readonly log: Log;
  readonly epoch: number;
  readonly highWatermark: number;
  readonly rule: CommitRule;
  /** Runs before the writes that it commits are answered. */
  readonly onCommit: (highWatermark: number) => void;
  readonly onProgress: (follower: Follower) => void;
  /** The follower needs batches that were trimmed away. */
  readonly onBehindStart: (follower: Follower) => void;
  /** What limits that follower now, if anything does. */
  readonly throttleOf?: (follower: Follower) => MoveThrottle | undefined;
}

const timedOut = failure('TIMED_OUT', 'The replicas did not answer in time.');

/**
 * One epoch of leading one log. Everything that waits here was promised nothing by any other epoch,
 * so when this one ends it all fails, even if the next leader keeps the batches.
 */
export class Leadership {
  readonly log: Log;
  readonly epoch: number;
  readonly epochStartOffset: number;
  readonly followers = new Map<number, Follower>();
  readonly #options: LeadershipOptions;
  readonly #syncs = new WaitQueue();
  readonly #commits = new WaitQueue();
  readonly #confirmations = new WaitQueue();
  /** What was appended since the last sync, as it came. The log would hand each follower a copy. */
  #fresh: Buffer[] = [];
  #freshOffset = 0;
  #appendedBytes = 0;
  #highWatermark: number;
  #round = 1;
  #roundWasSent = false;
  #ended: Failure | undefined;

  constructor(options: LeadershipOptions) {
    const { log } = options;
    this.#options = options;
    this.log = log;
    this.epoch = options.epoch;
    this.epochStartOffset = log.endOffset;
    this.#highWatermark = options.highWatermark;
    invariant((log.epochs.at(-1)?.epoch ?? -1) < this.epoch, 'nobody leads an epoch twice');
    log.onSynced = () => {
      this.#dropSyncedBatches();
      this.#syncs.release(log.syncedOffset);
      this.advance();
    };
  }

  get highWatermark(): number {
    return this.#highWatermark;
  }

  get appendedBytes(): number {
    return this.#appendedBytes;
  }

  get round(): number {
    return this.#round;
  }

  /** Nothing is uncommitted and nobody waits. */
  get isSettled(): boolean {
    return (
      this.#highWatermark === this.log.endOffset &&
      this.#confirmations.isEmpty &&
      this.#syncs.isEmpty
    );
  }

  admit(follower: Follower): void {
    if (!follower.isOpen) return;
    const divergence = findDivergence(this.log, follower.position);
    if (divergence) return follower.diverge(divergence);
    this.followers.get(follower.nodeId)?.close();
    this.followers.set(follower.nodeId, follower);
    follower.start(this);
  }

  /** Followers get the batch while the leader's own sync is under way. Returns its base offset. */
  append(batch: Buffer): number {
    invariant(!this.#ended, 'only a leader appends');
    const baseOffset = this.log.endOffset;
    stamp(batch, baseOffset, this.epoch);
    this.log.append(batch);
    this.#appendedBytes += batch.length;
    if (this.#fresh.push(batch) === 1) this.#freshOffset = baseOffset;
    for (const follower of this.followers.values()) follower.wake();
    return baseOffset;
  }

  /** Batches from `offset`, a boundary before the end of the log, if memory has them. */
  readRecent(offset: number, maxBytes: number): Buffer[] | undefined {
    const fresh = this.#fresh;
    if (fresh.length === 0 || offset < this.#freshOffset) {
      return this.log.readRecent(offset, this.log.endOffset, maxBytes);
    }
    let from = fresh.length - 1;
    while (from > 0 && baseOffsetOf(fresh[from]!) > offset) from--;
    let to = from + 1;
    for (let bytes = fresh[from]!.length; to < fresh.length && bytes < maxBytes; to++) {
      bytes += fresh[to]!.length;
    }
    return fresh.slice(from, to);
  }

  whenSynced(offset: number, deadlineMs: number, settle: Settle): void {
    if (offset <= this.log.syncedOffset) settle();
    else this.#wait(this.#syncs, offset, deadlineMs, settle);
  }

  whenCommitted(offset: number, deadlineMs: number, settle: Settle): void {
    if (offset <= this.#highWatermark) settle();
    else this.#wait(this.#commits, offset, deadlineMs, settle);
  }

  /** Waits for a round, begun after this call, which proves that no later epoch has begun. */
  whenConfirmed(deadlineMs: number, settle: Settle): void {
    this.#wait(this.#confirmations, this.beginRound(), deadlineMs, settle);
    this.advance();
  }

  /** A refusal is a read: it waits until the state that it rests on is committed and current. */
  whenCertain(deadlineMs: number, settle: Settle): void {
    this.whenCommitted(this.log.endOffset, deadlineMs, (why) =>
      why ? settle(why) : this.whenConfirmed(deadlineMs, settle),
    );
  }

  /** A round that nobody has been sent yet is still in the future, so callers share it. */
  beginRound(): number {
    if (this.#roundWasSent) this.#round++;
    this.#roundWasSent = false;
    for (const follower of this.followers.values()) follower.wake();
    return this.#round;
  }

  /** The round to put in a message that is about to leave. */
  sendRound(): number {
    this.#roundWasSent = true;
    return this.#round;
  }

  throttleOf(follower: Follower): MoveThrottle | undefined {
    return this.#options.throttleOf?.(follower);
  }

  reportProgress(follower: Follower): void {
    this.advance();
    if (!this.#ended) this.#options.onProgress(follower);
  }

  reportBehindStart(follower: Follower): void {
    this.#options.onBehindStart(follower);
  }

  /** Applies the commit rule, after progress or a change of members. */
  advance(): void {
    if (this.#ended) return;
    const { rule, onCommit } = this.#options;
    const committed = rule.committedOffset(this);
    if (committed > this.#highWatermark) {
      this.#highWatermark = committed;
      for (const follower of this.followers.values()) follower.wakeSoon();
      onCommit(committed);
      this.#commits.release(committed);
    }
    if (!this.#confirmations.isEmpty) this.#confirmations.release(rule.confirmedRound(this));
  }

  expire(nowMs: number, why: Failure = timedOut): void {
    this.#syncs.expire(nowMs, why);
    this.#commits.expire(nowMs, why);
    this.#confirmations.expire(nowMs, why);
  }

  end(why: Failure): void {
    this.#ended = why;
    this.log.onSynced = () => {};
    for (const follower of this.followers.values()) follower.close();
    this.expire(Infinity, why);
  }

  #dropSyncedBatches(): void {
    const { syncedOffset, endOffset } = this.log;
    this.#fresh =
      syncedOffset === endOffset
        ? []
        : this.#fresh.filter((one) => baseOffsetOf(one) >= syncedOffset);
    this.#freshOffset = Math.max(this.#freshOffset, syncedOffset);
  }

  #wait(queue: WaitQueue, until: number, deadlineMs: number, settle: Settle): void {
    if (this.#ended) settle(this.#ended);
    else queue.add(until, deadlineMs, settle);
  }
}
