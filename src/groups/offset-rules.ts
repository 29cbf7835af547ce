/** Committing, reading, deleting and expiring offsets. They belong to a topic's id, not its name. */
import type { ClusterView, TopicState } from '../model/cluster.ts';
import { failure, type Failure } from '../model/errors.ts';
import type { FetchedOffset, NewOffset, TopicPartition } from '../model/group-operations.ts';
import { NO_EPOCH, quote } from '../model/ids.ts';
import type { NodeSettings } from '../model/settings.ts';
import { readSubscription } from './classic-consumer.ts';
import { checkGeneration } from './classic-rules.ts';
import type { Commit, Fetch } from './commands.ts';
import { checkMember } from './consumer-rules.ts';
import { unknownGroup, type Group } from './group.ts';
import type { CommittedOffset, GroupRecord } from './records.ts';

interface Surroundings {
  readonly cluster: ClusterView;
  readonly settings: NodeSettings;
}

const NO_OFFSET: CommittedOffset = {
  offset: -1,
  leaderEpoch: NO_EPOCH,
  metadata: '',
  commitTimeMs: -1,
};

/** Why the caller may not commit these offsets, if it may not. */
export function checkCommitter(
  group: Group,
  { member: claim, transaction, offsets, origin }: Commit,
): Failure | undefined {
  if (group.members.size === 0 && (!claim || claim.epoch < 0)) return undefined;
  if (origin === 'kafka' && !group.exists) return unknownGroup(group.id);
  if (!claim || (claim.memberId === '' && claim.epoch < 0 && !claim.instanceId)) {
    // Kafka's producers from before KIP-447 name no member, and are fenced by their own epoch only.
    if (claim && transaction) return undefined;
    return failure(
      'UNKNOWN_MEMBER',
      `Group ${quote(group.id)} has members, and only they may commit.`,
    );
  }
  if (group.terms.type === 'classic') return checkGeneration(group, claim);

  const why = checkMember(group, claim);
  if (why) return asStale(why);
  const { isGrpc, epoch } = group.members.get(claim.memberId)!;
  // Kafka lets a member in its current epoch commit any partition, and applications rely on that.
  if (!isGrpc && claim.epoch === epoch) return undefined;
  const lost = offsets.find(({ topicId, partition }) => {
    const owner = group.owners.get(topicId, partition);
    return owner?.memberId !== claim.memberId || owner.epoch > claim.epoch;
  });
  if (!lost) return undefined;
  const message = `Member ${quote(claim.memberId)} has not held partition ${lost.partition} of topic ${lost.topicId} since epoch ${claim.epoch}.`;
  return failure('STALE_MEMBER_EPOCH', message);
}

export function checkFetcher(group: Group, { member: claim }: Fetch): Failure | undefined {
  if (!claim || claim.epoch < 0 || group.terms.type === 'classic') return undefined;
  const why = checkMember(group, claim);
  return why && asStale(why);
}

/** Only a heartbeat tells a member to start over. */
const asStale = (why: Failure): Failure =>
  why.code === 'FENCED_MEMBER_EPOCH' ? { ...why, code: 'STALE_MEMBER_EPOCH' } : why;

function checkPartition(
  { topicId, partition }: TopicPartition,
  cluster: ClusterView,
): Failure | undefined {
  const topic = cluster.topicsById.get(topicId);
  if (!topic) return failure('UNKNOWN_TOPIC', `No topic has the id ${quote(topicId)}.`);
  if (topic.partitions[partition]) return undefined;
  return failure('UNKNOWN_PARTITION', `Topic ${quote(topic.name)} has no partition ${partition}.`);
}

function checkOffset(entry: NewOffset, { cluster, settings }: Surroundings): Failure | undefined {
  const limit = settings['offset.metadata.max.bytes'];
  if (entry.metadata && Buffer.byteLength(entry.metadata) > limit) {
    return failure('OFFSET_METADATA_TOO_LARGE', `An offset's metadata may have ${limit} bytes.`);
  }
  if (!Number.isSafeInteger(entry.offset))
    return failure('INVALID_REQUEST', `${entry.offset} is not an offset.`);
  return checkPartition(entry, cluster);
}

function checkFollows(
  { offsets }: Group,
  entry: NewOffset,
  producerId: number | undefined,
): Failure | undefined {
  const { topicId, partition, follows } = entry;
  if (!follows) return undefined;
  if (offsets.isPending(topicId, partition, producerId)) {
    return failure(
      'UNSTABLE_OFFSET_COMMIT',
      `An open transaction holds an offset for partition ${partition}.`,
    );
  }
  const { offset } = offsets.committed.get(topicId, partition) ?? NO_OFFSET;
  if (offset >= follows.atLeast && offset <= follows.atMost) return undefined;
  const message = `The group is at offset ${offset} of partition ${partition}, not from ${follows.atLeast} to ${follows.atMost}.`;
  return failure('UNEXPECTED_OFFSET', message);
}

/** Callers name every partition that they hold, and mostly few have moved. */
function isProgress({ offsets }: Group, entry: NewOffset, producerId: number | undefined): boolean {
  const { topicId, partition, offset, leaderEpoch = NO_EPOCH, metadata = '' } = entry;
  const last = offsets.seenBy(topicId, partition, producerId);
  if (!last || offset !== last.offset) return !last || offset > last.offset;
  const isSame = metadata === last.metadata && leaderEpoch === last.leaderEpoch;
  return !isSame || producerId !== undefined;
}

export function decideCommit(
  group: Group,
  request: Commit,
  surroundings: Surroundings,
  commitTimeMs: number,
) {
  const records: GroupRecord[] = [];
  const refusals = new Map<number, Failure>();
  const producerId = request.transaction?.producerId;
  request.offsets.forEach((entry, index) => {
    const { topicId, partition, offset, leaderEpoch = NO_EPOCH, metadata = '' } = entry;
    const why = checkOffset(entry, surroundings) ?? checkFollows(group, entry, producerId);
    if (why) return void refusals.set(index, why);
    if (request.onlyForward && !isProgress(group, entry, producerId)) return;
    records.push(
      group.offsetRecord(topicId, partition, { offset, leaderEpoch, metadata, commitTimeMs }),
    );
  });
  return { records, answer: refusals };
}

export function readOffsets(
  { offsets }: Group,
  request: Fetch,
  { topicsById }: ClusterView,
): FetchedOffset[] {
  const read = ({ topicId, partition }: TopicPartition): FetchedOffset => {
    const exists = topicsById.has(topicId);
    const isUnstable = exists && request.stable && offsets.isPending(topicId, partition);
    const committed = exists && !isUnstable ? offsets.committed.get(topicId, partition) : undefined;
    return { topicId, partition, ...(committed ?? NO_OFFSET), isUnstable };
  };
  if (request.partitions) return request.partitions.map(read);
  const all = offsets.partitions
    .map(read)
    .filter((each) => each.isUnstable || each.commitTimeMs >= 0);
  return all.sort((a, b) =>
    a.topicId === b.topicId ? a.partition - b.partition : a.topicId < b.topicId ? -1 : 1,
  );
}

/** Undefined if the members' bytes do not say, so that any topic may be in use. */
export function classicTopics(group: Group): Set<string> | undefined {
  const lists = [...group.members.values()].flatMap(({ protocols }) =>
    protocols.map(({ metadata }) => readSubscription(group, metadata)),
  );
  return lists.every((list) => list !== undefined) ? new Set(lists.flat()) : undefined;
}

export function decideOffsetDeletion(
  group: Group,
  partitions: readonly TopicPartition[],
  cluster: ClusterView,
  isRead: (topic: TopicState) => boolean,
) {
  const records: GroupRecord[] = [];
  const refusals = new Map<number, Failure>();
  const verdicts = new Map<TopicState, boolean>();
  partitions.forEach(({ topicId, partition }, index) => {
    const missing = checkPartition({ topicId, partition }, cluster);
    if (missing) return void refusals.set(index, missing);
    const topic = cluster.topicsById.get(topicId)!;
    if (!verdicts.has(topic)) verdicts.set(topic, isRead(topic));
    if (!verdicts.get(topic))
      return void records.push(group.offsetRecord(topicId, partition, undefined));
    refusals.set(
      index,
      failure('GROUP_SUBSCRIBED_TO_TOPIC', `A member reads topic ${quote(topic.name)}.`),
    );
  });
  return { records, answer: refusals };
}

const tombstones = (group: Group, partitions: readonly TopicPartition[]) =>
  partitions.map(({ topicId, partition }) => group.offsetRecord(topicId, partition, undefined));

export const deletion = (group: Group): GroupRecord[] => [
  ...tombstones(group, group.offsets.partitions),
  group.tombstone(),
];

/** Drops the offsets of deleted topics. */
export function orphans(group: Group, { topicsById }: ClusterView): GroupRecord[] {
  return tombstones(
    group,
    group.offsets.partitions.filter(({ topicId }) => !topicsById.has(topicId)),
  );
}

/**
 * For a group with no members. An offset lasts from when it was committed or the group emptied,
 * whichever is later, and the group goes with its last one, though not within a check of emptying.
 */
export function expiry(group: Group, settings: NodeSettings, timeMs: number): GroupRecord[] {
  const { offsets, terms } = group;
  const horizonMs = timeMs - settings['offsets.retention.minutes'] * 60_000;
  const { partitions } = offsets;
  const expired = partitions.filter(
    ({ topicId, partition }) =>
      !offsets.isPending(topicId, partition) &&
      Math.max(terms.timeMs, offsets.committed.get(topicId, partition)!.commitTimeMs) <= horizonMs,
  );
  const mayGo = terms.timeMs <= timeMs - settings['offsets.retention.check.interval.ms'];
  return mayGo && expired.length === partitions.length
    ? deletion(group)
    : tombstones(group, expired);
}
