import { KeelsonError, unwrap } from '../../../model/errors.ts';
import {
  LEAVE_EPOCH,
  type GroupSummary,
  type TopicPartition,
} from '../../../model/group-operations.ts';
import { quote } from '../../../model/ids.ts';
import { OFFSETS_TOPIC } from '../../../model/internal-topics.ts';
import type { Isolation, Operations } from '../../../model/operations.ts';
import { pageOf, type Handlers } from '../handler.ts';
import { END, findOffset, START } from '../offsets.ts';
import { learnPartitions } from '../requests.ts';
import { allOffsets, commit, consumedOf, enforceAll } from './commits.ts';
import { parseCursor } from './cursor.ts';
import { byName } from './holdings.ts';
import { resolveSeeks, type Destination } from './seeks.ts';
import { lagOf, standingsOf, type Standing } from './standings.ts';

/** The most that an entry of a list takes, besides its text. */
const ENTRY_BYTES = 64;

const MAX_MEMBER_TOPICS = 1000;

/** How long a description waits for a partition's leader. */
const LAG_TIMEOUT_MS = 2000;

/** What a stable fetch of offsets may wait at the coordinator, with time to spare. */
const STABLE_WAIT_MS = 1000;

const about = (groupId: string, leftMs: () => number) => ({
  groupId,
  timeoutMs: leftMs(),
  forward: true,
});

const entryBytes = (...texts: string[]) => ENTRY_BYTES + Buffer.byteLength(texts.join('...'));

export const groupHandlers = {
  async Commit(request, { operations }, leftMs) {
    const consumed = await consumedOf(operations, request, allOffsets, leftMs);
    if (!consumed) throw new KeelsonError('INVALID_REQUEST', 'Name a cursor or some offsets.');
    const onlyForward = request.onlyForward || consumed.onlyForward;
    await commit(operations, { ...consumed, onlyForward }, leftMs());
    return {};
  },

  async LeaveGroup({ cursor }, { operations }, leftMs) {
    const { groupId, member } = parseCursor(cursor);
    if (!groupId) return {};
    const farewell = { origin: 'grpc', member: { ...member, epoch: LEAVE_EPOCH } } as const;
    unwrap(await operations.groups.heartbeat({ ...about(groupId, leftMs), ...farewell }));
    return {};
  },

  async FetchOffsets({ group, topics, pageToken }, { operations }, leftMs) {
    const wanted = new Set(topics);
    for (;;) {
      const request = { ...about(group, leftMs), stable: true };
      const fetched = unwrap(await operations.groups.fetchOffsets(request));
      const all = (await withNames(operations, fetched, pageToken, leftMs)).filter(
        ({ topic }) => wanted.size === 0 || wanted.has(topic),
      );
      const unstable = all.find(({ isUnstable }) => isUnstable);
      if (!unstable) {
        const { items, more } = pageOf(all, ({ topic, metadata }) => entryBytes(topic, metadata));
        return { offsets: items, nextPageToken: more ? tokenAfter(items) : '' };
      }
      if (leftMs() > STABLE_WAIT_MS) continue;
      const message = `An open transaction holds the group's offset of ${unstable.topic}/${unstable.partition}.`;
      throw new KeelsonError('UNSTABLE_OFFSET_COMMIT', message);
    }
  },

  async ListGroups({ after }, { operations }, leftMs) {
    const all = unwrap(await operations.groups.list({ timeoutMs: leftMs(), forward: true }));
    const later = all.filter(({ groupId }) => groupId > after);
    const { items, more } = pageOf(later, ({ groupId }) => entryBytes(groupId));
    return { groups: items.map(summaryOf), more };
  },

  async DescribeGroup({ group: groupId, pageToken }, { operations }, leftMs) {
    const group = unwrap(await operations.groups.describe(about(groupId, leftMs)));
    const request = { ...about(groupId, leftMs), stable: false };
    const offsets = unwrap(await operations.groups.fetchOffsets(request));
    const coordinator = unwrap(await operations.findCoordinator(OFFSETS_TOPIC, groupId, leftMs()));

    const all = await withNames(operations, standingsOf(group, offsets), pageToken, leftMs);
    const { items, more } = pageOf(all, ({ topic, memberId }) => entryBytes(topic, memberId));
    const timeoutMs = Math.min(LAG_TIMEOUT_MS, Math.ceil(leftMs() / 2));
    const members = pageOf(
      pageToken
        ? []
        : group.members.map((each) => ({
            ...each,
            topics: each.topics.slice(0, MAX_MEMBER_TOPICS),
          })),
      (each) =>
        entryBytes(each.memberId, each.instanceId, each.clientId, each.pattern, ...each.topics),
      1 / 3,
    );
    return {
      group: summaryOf(group),
      epoch: group.epoch,
      assignor: group.protocolName,
      coordinator,
      members: members.items,
      partitions: await Promise.all(items.map((each) => withLag(operations, each, timeoutMs))),
      nextPageToken: more ? tokenAfter(items) : '',
    };
  },

  async SeekGroup({ group, seek, validateOnly }, { operations }, leftMs) {
    if (seek.length === 0) throw new KeelsonError('INVALID_REQUEST', 'Name at least one seek.');
    unwrap(await operations.refreshCluster(leftMs()));
    const options = { isolation: 'committed', leftMs, wants: () => true } as const;
    const offsets = (await resolveSeeks(operations, seek, options)).sort(byName);
    if (pageOf(offsets, ({ topic }) => entryBytes(topic)).more) {
      const message = `${offsets.length} partitions are too many for one call. Seek in fewer topics.`;
      throw new KeelsonError('REQUEST_TOO_LARGE', message);
    }
    await Promise.all(offsets.map((each) => checkWithin(operations, each, leftMs())));
    // With no offsets, the coordinator still says whether the group has members.
    const reset = { ...about(group, leftMs), offsets: validateOnly ? [] : offsets };
    enforceAll(await operations.groups.resetOffsets(reset), reset);
    return { offsets };
  },

  async DeleteGroup({ group }, { operations }, leftMs) {
    unwrap(await operations.groups.delete(about(group, leftMs)));
    return {};
  },
} satisfies Partial<Handlers>;

function summaryOf({ groupId, state, type, memberCount }: GroupSummary) {
  return { group: groupId, state, type, memberCount };
}

function tokenAfter(items: readonly { topic: string; partition: number }[]): string {
  const { topic, partition } = items.at(-1)!;
  return `${topic}/${partition}`;
}

/** Those of topics that still exist, in order, from after the page token. */
async function withNames<Item extends TopicPartition>(
  operations: Operations,
  items: readonly Item[],
  pageToken: string,
  leftMs: () => number,
): Promise<(Item & { topic: string })[]> {
  const [, topic = '', partition = 0] = /^([\w.-]+)\/(\d+)$/.exec(pageToken) ?? [];
  if (pageToken && !topic) {
    throw new KeelsonError('INVALID_REQUEST', `${quote(pageToken)} is not a page token.`);
  }
  const last = { topic, partition: Number(partition) };
  await learnPartitions(operations, items, leftMs);
  return items
    .map((item) => ({
      ...item,
      topic: operations.cluster.topicsById.get(item.topicId)?.name ?? '',
    }))
    .filter((item) => item.topic && byName(item, last) > 0)
    .sort(byName);
}

async function boundsOf(
  operations: Operations,
  { topicId, partition }: TopicPartition,
  isolation: Isolation,
  timeoutMs: number,
) {
  const where = { topicId, partition, isolation, timeoutMs };
  const [start, end] = await Promise.all([
    findOffset(operations, where, START),
    findOffset(operations, where, END),
  ]);
  return { startOffset: start.offset, endOffset: end.offset };
}

async function withLag(operations: Operations, standing: Standing, timeoutMs: number) {
  const bounds = await boundsOf(operations, standing, 'committed', timeoutMs).catch((error) => {
    if (!(error instanceof KeelsonError)) throw error;
  });
  if (!bounds) return standing;
  return { ...standing, ...bounds, lag: lagOf(standing, bounds.startOffset, bounds.endOffset) };
}

async function checkWithin(operations: Operations, destination: Destination, timeoutMs: number) {
  const { topic, partition, offset } = destination;
  const { startOffset, endOffset } = await boundsOf(
    operations,
    destination,
    'uncommitted',
    timeoutMs,
  );
  if (offset >= startOffset && offset <= endOffset) return;
  const message = `Offset ${offset} is outside ${topic}/${partition}, which runs from ${startOffset} to ${endOffset}.`;
  throw new KeelsonError('OFFSET_OUT_OF_RANGE', message);
}
