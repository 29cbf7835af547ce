import type { keelson } from '#generated/api';
import { KeelsonError, unwrap, type Failure, type Result } from '../../../model/errors.ts';
import {
  JOIN_EPOCH,
  LEAVE_EPOCH,
  STEP_AWAY_EPOCH,
  type Grant,
  type Membership,
  type TopicPartition,
} from '../../../model/group-operations.ts';
import { NO_NODE, quote } from '../../../model/ids.ts';
import { wire } from '../contract.ts';
import { isolationOf } from '../offsets.ts';
import { countdown, enforce, learnPartitions, type ServiceContext } from '../requests.ts';
import { findBeginnings, firstOffsets } from './beginnings.ts';
import { NO_OFFSET, type Place } from './cursor.ts';
import { Heartbeats } from './heartbeats.ts';
import { Holdings, keyOf, type Pace } from './holdings.ts';
import { resolveSeeks } from './seeks.ts';
import { checkRights, checkSubscription, type Opening, type Subscription } from './subscription.ts';

/** The longest that the coordinator holds a heartbeat, and so the time between two. */
const HOLD_MS = 1000;
/** The same while it has yet to learn where a partition begins. */
const UNPLACED_HOLD_MS = 20;
/** After this long without its coordinator, a call ends, so that the caller tries another node. */
const MAX_SILENCE_MS = 10_000;
/** Long enough for another call of the same member to send a heartbeat. */
const LAPSE_GRACE_MS = 2 * HOLD_MS;

const hasLapsed = ({ code }: Failure) =>
  code === 'UNKNOWN_MEMBER' || code === 'FENCED_MEMBER_EPOCH';

const flatten = (grants: readonly Grant[], isRevoked: boolean) =>
  grants.flatMap(({ topicId, partitions, epochs }) =>
    partitions.map((partition, at) => ({ topicId, partition, isRevoked, epoch: epochs[at]! })),
  );

/**
 * A member for the length of one `Poll` or one stream: it keeps its holdings in step with what the
 * coordinator grants. With no group, it holds all of its topics. Methods reject with a `KeelsonError`.
 */
export class Member {
  readonly holdings: Holdings;
  readonly #context: ServiceContext;
  readonly #heartbeats: Heartbeats;
  readonly #onNews: () => void;
  readonly #isNameless: boolean;
  #subscription: Subscription;
  #isUrgent = false;
  #interrupt: (() => void) | undefined;
  #isClosed = false;

  constructor(context: ServiceContext, opening: Opening, pace: Pace) {
    this.holdings = new Holdings(context, opening, pace);
    this.#context = context;
    this.#heartbeats = new Heartbeats(context, this.holdings);
    this.#onNews = pace.onNews;
    this.#subscription = opening.subscription;
    this.#isNameless = !opening.cursor && !opening.subscription.memberId;
  }

  /** How long it stays a member if nothing more is heard of it. */
  get sessionLeftMs(): number {
    return this.#heartbeats.sessionLeftMs;
  }

  /**
   * Goes on from the places of its cursor, or from the group's offsets there if it `rewinds`. It joins
   * if it had no cursor or has lapsed.
   */
  async open(
    places: readonly Place[] | undefined,
    leftMs: () => number,
    { rewinds = false } = {},
  ): Promise<void> {
    const { operations, logger } = this.#context;
    const { holdings } = this;
    unwrap(await operations.access.whenCurrent(leftMs()));
    checkRights(operations, this.#subscription, places ?? []);
    if (places) await learnPartitions(operations, places, leftMs);
    else await this.#checkTopics(this.#subscription, leftMs);
    for (const place of places ?? []) {
      const topic = operations.cluster.topicsById.get(place.topicId);
      const from = rewinds ? { ...place, offset: NO_OFFSET, floor: NO_OFFSET } : place;
      if (topic?.partitions[place.partition])
        holdings.hold(topic.name, from, place.offset !== NO_OFFSET);
      else if (holdings.groupId) holdings.news = 'changed';
      else throw new KeelsonError('UNKNOWN_TOPIC', 'A topic of the cursor has been deleted.');
    }
    if (!holdings.groupId) return this.#holdTopics(leftMs);

    const instanceId = this.#subscription.instanceId || undefined;
    if (!places)
      holdings.member = { memberId: this.#subscription.memberId, epoch: JOIN_EPOCH, instanceId };
    let answer = await this.#heartbeats.send(this.#subscription, 0, leftMs());
    if (!answer.ok && hasLapsed(answer)) {
      // It keeps its id, so that a repeat of this call adds no second member.
      logger.info('grpc.rejoined', { group: holdings.groupId, member: holdings.member.memberId });
      for (const holding of holdings.all) holdings.drop(holding);
      holdings.member = { ...holdings.member, epoch: JOIN_EPOCH };
      holdings.news = 'lapsed';
      answer = await this.#heartbeats.send(this.#subscription, 0, leftMs());
    }
    await this.#accept(unwrap(answer), leftMs);
    if (!places) for (const holding of holdings.all) holding.isSeekable = true;
  }

  /**
   * Keeps it alive and up to date until it is closed. It never joins again from here: this call may
   * be one that its client has long given up, and would take partitions that nobody reads.
   */
  async keep(): Promise<void> {
    const { clock, operations } = this.#context;
    while (!this.#isClosed) {
      checkRights(operations, this.#subscription, this.holdings.all);
      const silenceMs = Math.min(this.#heartbeats.sessionTimeoutMs / 2 || Infinity, MAX_SILENCE_MS);
      const leftMs = countdown(clock, HOLD_MS + silenceMs);
      const waitMs = this.#isUrgent ? 0 : this.holdings.hasUnplaced ? UNPLACED_HOLD_MS : HOLD_MS;
      this.#isUrgent = false;
      if (!this.holdings.groupId) {
        let timer: unknown;
        await this.#unlessInterrupted(
          new Promise<void>((wake) => (timer = clock.setTimeout(wake, waitMs))),
        );
        clock.clearTimeout(timer);
        if (!this.#isClosed) await this.#holdTopics(leftMs);
        continue;
      }
      const answer = await this.#unlessInterrupted(
        this.#heartbeats.send(this.#subscription, waitMs, leftMs()),
      );
      if (answer?.ok === false && hasLapsed(answer)) throw this.lapse();
      if (answer) await this.#accept(unwrap(answer), leftMs);
    }
  }

  /** How a call ends whose member is gone. It is retriable, since the next call joins again. */
  lapse(why = 'has left or lapsed'): KeelsonError {
    const message = `Member ${quote(this.holdings.member.memberId)} ${why}. Call again with the last cursor to join again.`;
    return new KeelsonError('UNAVAILABLE', message);
  }

  /** Finds the offsets, and gives what moves there, so that the caller can pick the moment. */
  async prepareSeek(
    seeks: readonly keelson.v1.Seek.$Properties[],
    leftMs: () => number,
  ): Promise<() => void> {
    const { holdings } = this;
    const wants = (each: TopicPartition) => holdings.maySeek(each);
    const options = { isolation: isolationOf(this.#subscription), leftMs, wants };
    const destinations = await resolveSeeks(this.#context.operations, seeks, options);
    return () => {
      for (const each of destinations) if (!this.#isClosed && wants(each)) holdings.seek(each);
    };
  }

  async resubscribe({ topics, pattern }: Subscription, leftMs: () => number): Promise<void> {
    const { holdings } = this;
    const dropped = new Set(this.#subscription.topics);
    for (const topic of topics) dropped.delete(topic);
    const changed = Object.assign(new wire.Subscription(this.#subscription), { topics, pattern });
    enforce(checkSubscription(changed));
    checkRights(this.#context.operations, changed, []);
    await this.#checkTopics(changed, leftMs);
    this.#subscription = changed;
    if (holdings.groupId) return this.#hurry();
    for (const holding of holdings.all) if (dropped.has(holding.topic)) holdings.drop(holding);
    holdings.news ??= 'changed';
    await this.#holdTopics(leftMs);
  }

  /** Lets go of those that were revoked. */
  release(places: readonly Place[]): void {
    for (const place of places) {
      const holding = place.isRevoked ? this.holdings.get(place) : undefined;
      if (!holding?.isRevoked) continue;
      this.holdings.drop(holding);
      this.#hurry();
    }
  }

  /** A static member that `stepsAway` leaves its partitions waiting for its successor. */
  async leave(stepsAway: boolean, timeoutMs: number): Promise<Result<unknown> | undefined> {
    this.close();
    const { member } = this.holdings;
    const epoch = stepsAway && member.instanceId ? STEP_AWAY_EPOCH : LEAVE_EPOCH;
    return this.#heartbeats.tell({ member: { ...member, epoch }, timeoutMs });
  }

  /** For a call that ends before its first response: nobody else knows an id that was made up in it. */
  abandonJoin(timeoutMs: number): void {
    if (this.#isNameless) void this.leave(true, timeoutMs);
  }

  /** Has it lapse in a moment, unless its client lives on and has resumed through another call. */
  giveUp(): void {
    this.close();
    void this.#heartbeats.tell({ processingTimeoutMs: LAPSE_GRACE_MS, timeoutMs: MAX_SILENCE_MS });
  }

  close(): void {
    this.#isClosed = true;
    this.holdings.reader.close();
    this.#interrupt?.();
  }

  #hurry(): void {
    this.#isUrgent = true;
    this.#interrupt?.();
  }

  #unlessInterrupted<Value>(work: Promise<Value>): Promise<Value | undefined> {
    return new Promise((resolve, reject) => {
      this.#interrupt = () => resolve(undefined);
      work.then(resolve, reject);
    });
  }

  async #checkTopics({ topics }: Subscription, leftMs: () => number): Promise<void> {
    for (const name of topics) unwrap(await this.#context.operations.findTopic(name, 0, leftMs()));
  }

  /** Finds where the new partitions begin, and only then changes the holdings, in one step. */
  async #accept(membership: Membership, leftMs: () => number): Promise<void> {
    const { holdings } = this;
    const { operations } = this.#context;
    const { memberId, epoch } = membership;
    const knownEpoch = holdings.member.epoch;
    holdings.member = { ...holdings.member, memberId };
    if (epoch === knownEpoch && !holdings.hasUnplaced) return;

    const grants = [
      ...flatten(membership.assignment, false),
      ...flatten(membership.revoking, true),
    ];
    // A partition that has been another's since the cursor was made is new, whatever the cursor says.
    const isNew = (grant: (typeof grants)[number]) => grant.epoch > knownEpoch;
    const isUnplaced = (grant: TopicPartition) =>
      (holdings.get(grant)?.offset ?? NO_OFFSET) === NO_OFFSET;
    await learnPartitions(operations, grants, leftMs);
    const known = grants.filter(({ topicId }) => operations.cluster.topicsById.has(topicId));
    const wanted = known.filter((grant) => !grant.isRevoked && (isNew(grant) || isUnplaced(grant)));
    const member = { ...holdings.member, epoch };
    const beginnings = await findBeginnings(operations, this.#subscription, member, wanted, leftMs);
    if (this.#isClosed) return;

    const granted = new Set(grants.map(keyOf));
    for (const holding of holdings.all) if (!granted.has(keyOf(holding))) holdings.drop(holding);
    let hasChanged = epoch !== knownEpoch;
    for (const grant of known) {
      const holding = holdings.get(grant);
      const beginning = beginnings.get(keyOf(grant));
      if (isNew(grant) || (beginning && isUnplaced(grant))) {
        const topic = operations.cluster.topicsById.get(grant.topicId);
        const place = { ...grant, offset: NO_OFFSET, floor: NO_OFFSET, ...beginning };
        if (topic) holdings.hold(topic.name, place, !isNew(grant) && !!holding?.isSeekable);
        hasChanged = true;
      } else if (holding && grant.isRevoked) holdings.revoke(holding);
    }
    holdings.member = member;
    if (!hasChanged) return;
    holdings.news ??= 'changed';
    this.#onNews();
  }

  async #holdTopics(leftMs: () => number): Promise<void> {
    const { operations } = this.#context;
    const { holdings } = this;
    // With no heartbeats, nothing else would tell the caller that this node is cut off.
    if (operations.controllerId === NO_NODE) unwrap(await operations.refreshCluster(leftMs()));
    for (const name of new Set(this.#subscription.topics)) {
      const topic = operations.cluster.topicsByName.get(name);
      if (!topic) continue;
      const added = topic.partitions
        .map((_, partition) => ({ topicId: topic.id, partition }))
        .filter((each) => !holdings.get(each));
      for (const each of await firstOffsets(operations, this.#subscription, added, leftMs)) {
        if (this.#isClosed || holdings.get(each)) continue;
        holdings.hold(name, { ...each, floor: NO_OFFSET, isRevoked: false }, true);
        holdings.news ??= 'changed';
        this.#onNews();
      }
    }
  }
}
