import type { wire } from '#generated/internal';
import { hasValidChecksum } from '../model/batch-header.ts';
import { inSlices } from '../model/in-slices.ts';
import type { Log, LogPosition } from '../model/log.ts';
import type { Clock } from '../platform/ports.ts';
import { positionOf } from '../replication/epochs.ts';
import { batchesOf, type Channel } from './channel.ts';

export interface BatchesEvent {
  readonly type: 'batches';
  readonly batches: readonly Buffer[];
  readonly highWatermark: number;
  readonly round: number;
}

/** What a follower hears from its leader. All but `batches` end the session. */
export type LeaderEvent =
  | BatchesEvent
  | { type: 'diverged'; divergence: LogPosition }
  | { type: 'snapshot'; snapshot: Buffer }
  | { type: 'disconnected' };

type Target = Omit<wire.Follow.$Properties, 'session' | 'endOffset' | 'lastEpoch'>;

/** The follower's end of a session. */
export class Subscription {
  readonly session: number;
  readonly send: (event: LeaderEvent) => void;
  /** The same as `send`, until the follower puts something cheaper here. */
  onBatches: (event: BatchesEvent) => void;
  readonly #owner: Subscriptions;
  readonly #log: Log;
  /** Zero until the leader has accepted our position. Until then the log may hold anything. */
  #round = 0;
  #reportedRound = 0;
  #reportedOffset = -1;
  #isDue = false;

  constructor(owner: Subscriptions, session: number, log: Log, send: Subscription['send']) {
    this.#owner = owner;
    this.session = session;
    this.#log = log;
    this.send = this.onBatches = send;
    log.onSynced = () => this.#wake();
  }

  /** Confirms to the leader that this node still follows it. */
  confirm(round: number): void {
    this.#round = round;
    if (round !== this.#reportedRound) this.#wake();
  }

  /** The report to send, if there is news. */
  takeReport(): wire.Progress.$Properties | undefined {
    const { syncedOffset } = this.#log;
    this.#isDue = false;
    if (syncedOffset === this.#reportedOffset && this.#round === this.#reportedRound) return;
    this.#reportedOffset = syncedOffset;
    this.#reportedRound = this.#round;
    return { session: this.session, syncedOffset, round: this.#round };
  }

  close(): void {
    this.#log.onSynced = () => {};
    this.#owner.forget(this);
  }

  #wake(): void {
    if (this.#isDue || this.#round === 0) return;
    this.#isDue = true;
    this.#owner.reportSoon(this);
  }
}

/** All the logs that this node copies over one channel. */
export class Subscriptions {
  readonly #channel: Channel;
  readonly #bySession = new Map<number, Subscription>();
  #due: Subscription[] = [];
  #lastSession = 0;

  constructor(channel: Channel) {
    this.#channel = channel;
  }

  /** States the log's position to its leader. */
  follow(log: Log, target: Target, send: Subscription['send']): Subscription {
    const session = ++this.#lastSession;
    const { epoch: lastEpoch, endOffset } = positionOf(log);
    const subscription = new Subscription(this, session, log, send);
    this.#bySession.set(session, subscription);
    this.#channel.post('follows', { ...target, session, endOffset, lastEpoch });
    return subscription;
  }

  receive(envelope: wire.Envelope): void {
    for (const { session, firstBatch, batchCount, highWatermark, round } of envelope.appends) {
      const batches = batchesOf(envelope, firstBatch, batchCount);
      if (!batches.every(hasValidChecksum)) return this.#channel.close('it sent a damaged batch');
      this.#bySession.get(session)?.onBatches({ type: 'batches', batches, highWatermark, round });
    }
    for (const divergence of envelope.divergences) {
      this.#bySession.get(divergence.session)?.send({ type: 'diverged', divergence });
    }
    for (const { session, snapshot } of envelope.snapshots) {
      this.#bySession.get(session)?.send({ type: 'snapshot', snapshot: snapshot as Buffer });
    }
  }

  report(): void {
    for (const subscription of this.#due) {
      // The log of a closed session may already follow another leader.
      const report = this.#bySession.has(subscription.session) && subscription.takeReport();
      if (report) this.#channel.post('progress', report);
    }
    this.#due = [];
  }

  /** A session that its replica has ended meanwhile is no longer in the map, and so hears nothing. */
  close(clock: Clock): void {
    inSlices(clock, this.#bySession.values(), ({ send }) => send({ type: 'disconnected' }));
  }

  reportSoon(subscription: Subscription): void {
    this.#due.push(subscription);
    this.#channel.flushSoon();
  }

  forget({ session }: Subscription): void {
    if (this.#bySession.delete(session)) this.#channel.post('unfollows', session);
  }
}
