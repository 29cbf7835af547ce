import type { keelson } from '#generated/api';
import { KeelsonError } from '../../../model/errors.ts';
import type { MemberClaim, TopicPartition } from '../../../model/group-operations.ts';
import { checkTopicName, type Uuid } from '../../../model/ids.ts';
import { errorToWire } from '../contract.ts';
import { isolationOf } from '../offsets.ts';
import { Reader, type Feed, type ReaderOptions } from '../reading/reader.ts';
import { Room } from '../reading/room.ts';
import { enforce, type ServiceContext } from '../requests.ts';
import { cursorBytes, formatCursor, NO_OFFSET, SOUGHT, type Place } from './cursor.ts';
import { beginsAtEnd, type Opening, type Subscription } from './subscription.ts';

export interface Holding extends Feed, Place {
  /**
   * A seek that was sent before the client heard where this grant begins is not meant for it. If one
   * moved it, the client would take the place that it was told next for the group's offset.
   */
  isSeekable: boolean;
}

export type Pace = Pick<
  ReaderOptions<Holding>,
  'fromLeaders' | 'targetBytes' | 'maxRecords' | 'onNews'
>;

/** What `PollResponse` and `ConsumeResponse` have in common. */
export interface Delivery {
  readonly partitions: keelson.v1.PartitionRecords.$Properties[];
  readonly errors: keelson.v1.PartitionError.$Properties[];
  readonly assignment: keelson.v1.Assignment.$Properties | undefined;
  readonly cursor: string;
  /** No less than its size on the wire. */
  readonly bytes: number;
}

/** The most that these take in a response, besides their text. */
const ENVELOPE_BYTES = 32;
const ASSIGNMENT_BYTES = 16;
const ASSIGNED_BYTES = 48;
const ERROR_BYTES = 80;
/** Room for one error, or for one partition's entry. Without it, no response could get anywhere. */
const LEAST_ROOM_BYTES = 768;

const MAX_PAUSED = 100_000;

export const keyOf = ({ topicId, partition }: TopicPartition): string => `${topicId}${partition}`;

const nameOf = ({ topic, partition }: keelson.v1.TopicPartition.$Properties) =>
  `${topic}/${partition}`;

/** The partitions that a member holds, and how far it has been given them. A cursor is its image. */
export class Holdings {
  readonly groupId: string;
  member: MemberClaim;
  serial: number;
  /** Why the next response is to carry the assignment, if it is. */
  news: 'changed' | 'lapsed' | undefined;
  readonly reader: Reader<Holding>;
  readonly #subscription: Subscription;
  readonly #maxRecords: number;
  /** The one that was served longest ago comes first. */
  readonly #held = new Map<string, Holding>();
  /** Of all that it ever held, which is enough to bound a cursor's size. */
  readonly #topicIds = new Set<Uuid>();
  /** By name, since a partition may be paused before it is held. */
  readonly #paused = new Set<string>();
  #hasSought: boolean;

  constructor(context: ServiceContext, { subscription, cursor }: Opening, pace: Pace) {
    this.groupId = subscription.group;
    this.member = cursor?.member ?? { memberId: '', epoch: 0 };
    this.serial = cursor?.serial ?? 0;
    this.news = cursor ? undefined : 'changed';
    this.#hasSought = cursor?.hasSought ?? false;
    this.#subscription = subscription;
    this.#maxRecords = pace.maxRecords;
    this.reader = new Reader<Holding>(context, {
      ...pace,
      isolation: isolationOf(subscription),
      form: subscription.encoded ? 'batches' : 'records',
      floats: ({ floor }) => floor === NO_OFFSET && !beginsAtEnd(subscription),
    });
  }

  get all(): IterableIterator<Holding> {
    return this.#held.values();
  }

  /** Whether it waits to learn where some partition begins. */
  get hasUnplaced(): boolean {
    for (const { offset, isRevoked } of this.all)
      if (offset === NO_OFFSET && !isRevoked) return true;
    return false;
  }

  get(partition: TopicPartition): Holding | undefined {
    return this.#held.get(keyOf(partition));
  }

  /** Takes the place of any that it held for that partition. */
  hold(
    topic: string,
    { topicId, partition, offset, floor, isRevoked }: Place,
    isSeekable: boolean,
  ): void {
    const holding = {
      topic,
      topicId,
      partition,
      offset,
      floor,
      isRevoked,
      isSeekable,
      before: undefined,
    };
    const key = keyOf(holding);
    const earlier = this.#held.get(key);
    if (earlier) this.reader.stop(earlier);
    this.#held.set(key, holding);
    this.#topicIds.add(topicId);
    this.#read(holding);
  }

  revoke(holding: Holding): void {
    holding.isRevoked = true;
    this.reader.stop(holding);
  }

  drop(holding: Holding): void {
    this.#held.delete(keyOf(holding));
    this.reader.stop(holding);
  }

  /** With no group, a seek is how a partition comes to be held. */
  maySeek(partition: TopicPartition): boolean {
    const holding = this.get(partition);
    return !this.groupId || (!!holding?.isSeekable && !holding.isRevoked);
  }

  seek({ topic, topicId, partition, offset }: Feed): void {
    if (!this.get({ topicId, partition })) this.news ??= 'changed';
    this.#hasSought = true;
    this.hold(topic, { topicId, partition, offset, floor: SOUGHT, isRevoked: false }, true);
  }

  setPaused(partitions: readonly keelson.v1.TopicPartition.$Properties[], isPaused: boolean) {
    for (const { topic } of partitions) enforce(checkTopicName(topic!));
    const changed = new Set(
      partitions.map(nameOf).filter((name) => this.#paused.has(name) !== isPaused),
    );
    if (changed.size === 0) return;
    if (isPaused && this.#paused.size + changed.size > MAX_PAUSED) {
      throw new KeelsonError(
        'REQUEST_TOO_LARGE',
        `At most ${MAX_PAUSED} partitions can be paused.`,
      );
    }
    for (const name of changed) this.#paused[isPaused ? 'add' : 'delete'](name);
    for (const holding of this.all) if (changed.has(nameOf(holding))) this.#read(holding);
  }

  /**
   * The next response, from what the reader has gathered. With nothing to tell it is undefined,
   * unless `always`. Throws a `KeelsonError` if the member holds more than a response can name.
   */
  deliver({
    withRecords,
    always,
  }: {
    withRecords: boolean;
    always: boolean;
  }): Delivery | undefined {
    const room = this.#newRoom();
    const assignment = this.news ? this.#takeAssignment(room) : undefined;
    const chunks = withRecords ? this.reader.take(room) : [];
    const errors = this.#takeErrors(room);
    if (!always && !assignment && chunks.length + errors.length === 0) return undefined;

    const partitions = chunks.map(({ feed, offset, endOffset, records, batches }) => {
      feed.before = { offset, floor: feed.floor };
      if (records.length + batches.length > 0) feed.floor = feed.offset;
      const key = keyOf(feed);
      if (this.#held.delete(key)) this.#held.set(key, feed);
      const { topic, partition, offset: nextOffset } = feed;
      return { topic, partition, records, batches, offset, nextOffset, endOffset };
    });
    if (chunks.length > 0) this.serial = (this.serial + 1) >>> 0;
    const cursor = formatCursor(this.#image());
    for (const { feed } of chunks) feed.before = undefined;
    return { partitions, errors, assignment, cursor, bytes: room.usedBytes };
  }

  #read(holding: Holding): void {
    const isPaused = this.#paused.size > 0 && this.#paused.has(nameOf(holding));
    if (isPaused || holding.isRevoked || holding.offset === NO_OFFSET) this.reader.stop(holding);
    else this.reader.start(holding);
  }

  #image() {
    const { groupId, member, serial } = this;
    return { groupId, member, serial, hasSought: this.#hasSought, places: this.all };
  }

  #newRoom(): Room {
    const bytes = ENVELOPE_BYTES + cursorBytes(this.#image(), this.#topicIds.size, this.#held.size);
    const room = new Room(this.#subscription.maxResponseBytes, bytes, this.#maxRecords);
    this.#checkFits(room, LEAST_ROOM_BYTES);
    return room;
  }

  #checkFits(room: Room, bytes: number): void {
    if (room.couldHold(bytes)) return;
    const message = `A response cannot name this member's ${this.#held.size} partitions. Add members, or raise max_response_bytes, and your own receive limit, to ${room.usedBytes + bytes} or more.`;
    throw new KeelsonError('REQUEST_TOO_LARGE', message);
  }

  #takeAssignment(room: Room): keelson.v1.Assignment.$Properties {
    const { memberId, epoch } = this.member;
    const held = [...this.all].sort(byName);
    const bytes = held.reduce(
      (sum, { topic }) => sum + ASSIGNED_BYTES + topic.length,
      ASSIGNMENT_BYTES + Buffer.byteLength(memberId),
    );
    this.#checkFits(room, bytes);
    room.reserve(bytes);
    const partitions = held
      .filter(({ isRevoked }) => !isRevoked)
      .map(({ topic, topicId, partition, offset }) => {
        return { topic, topicId, partition, offset: offset === NO_OFFSET ? null : offset };
      });
    const revoked = held.filter(({ isRevoked }) => isRevoked);
    const lapsed = this.news === 'lapsed';
    this.news = undefined;
    for (const holding of held) holding.isSeekable = holding.offset !== NO_OFFSET;
    return { epoch, memberId, partitions, revoked, lapsed };
  }

  /** Those that find no room stay for the next response. */
  #takeErrors(room: Room): keelson.v1.PartitionError.$Properties[] {
    const { troubles } = this.reader;
    const errors = [];
    let count = 0;
    for (const { feed, failure, startOffset = null } of troubles) {
      // A seek has overtaken it, or the group is about to take a deleted topic away.
      const isMoot = this.get(feed) !== feed || (this.groupId && failure.code === 'UNKNOWN_TOPIC');
      if (!isMoot) {
        const { topic, partition, offset } = feed;
        if (!room.reserve(ERROR_BYTES + topic.length + Buffer.byteLength(failure.message))) break;
        errors.push({ topic, partition, offset, startOffset, error: errorToWire(failure) });
      }
      count++;
    }
    troubles.splice(0, count);
    return errors;
  }
}

export function byName(a: keelson.v1.TopicPartition.$Properties, b: typeof a): number {
  if (a.topic === b.topic) return a.partition! - b.partition!;
  return a.topic! < b.topic! ? -1 : 1;
}
