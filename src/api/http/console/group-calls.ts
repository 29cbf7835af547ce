import { KeelsonError, unwrap } from '../../../model/errors.ts';
import type { GroupSummary, MemberDescription } from '../../../model/group-operations.ts';
import { OFFSETS_TOPIC } from '../../../model/internal-topics.ts';
import type { Operations } from '../../../model/operations.ts';
import { byName } from '../../grpc/groups/holdings.ts';
import { lagOf, standingsOf } from '../../grpc/groups/standings.ts';
import { END, START } from '../../grpc/offsets.ts';
import {
  anywhere,
  call,
  flag,
  int32,
  int64,
  listOf,
  oneOf,
  optional,
  READ_TIMEOUT_MS,
  text,
} from './call.ts';
import { measureTopics } from './nodes.ts';
import { obstacleTo } from './obstacles.ts';
import { matcher, PAGE_ROWS, pageOf } from './paging.ts';
import { throughGrpc } from './through-grpc.ts';

const PAGE_MEMBERS = 20;
/** Of a member's assignment, this many topics and partitions of each are named. */
const NAMED_TOPICS = 4;
const NAMED_PARTITIONS = 12;

const summaryOf = ({ groupId, state, type, memberCount }: GroupSummary) => ({
  groupId,
  state,
  type,
  memberCount,
});

/** Unknown if that of any partition is. */
const totalLag = (rows: readonly { lag: number | undefined }[]) =>
  rows.some(({ lag }) => lag === undefined)
    ? undefined
    : rows.reduce((sum, { lag }) => sum + lag!, 0);

/** One question to each node gives all the ends, where gRPC's description asks each leader twice a partition. */
async function survey(operations: Operations, groupId: string) {
  const [described, offsets] = await Promise.all([
    operations.groups.describe({ ...anywhere, groupId }),
    operations.groups.fetchOffsets({ ...anywhere, groupId, stable: false }),
  ]);
  const group = unwrap(described);
  const { topicsById } = operations.cluster;
  const standings = standingsOf(group, unwrap(offsets)).flatMap((standing) => {
    const topic = topicsById.get(standing.topicId)?.name;
    return topic ? { standing, topic } : [];
  });
  const measures = await measureTopics(operations, [
    ...new Set(standings.map(({ standing }) => standing.topicId)),
  ]);
  const partitions = standings.map(({ standing, topic }) => {
    const { topicId, partition, memberId, committedOffset } = standing;
    const { startOffset, lastStableOffset: endOffset } =
      measures.get(topicId)!.bounds.get(partition) ?? {};
    const lag = endOffset === undefined ? undefined : lagOf(standing, startOffset!, endOffset);
    return { topic, partition, memberId, committedOffset, startOffset, endOffset, lag };
  });
  return { group, partitions };
}

function describeMember({ cluster }: Operations, member: MemberDescription) {
  const { memberId, instanceId, clientId, clientHost, epoch, assignment } = member;
  const held = assignment.flatMap(({ topicId, partitions }) => {
    const topic = cluster.topicsById.get(topicId)?.name;
    return topic
      ? { topic, count: partitions.length, partitions: partitions.slice(0, NAMED_PARTITIONS) }
      : [];
  });
  return {
    memberId,
    instanceId,
    clientId,
    clientHost,
    epoch,
    topicCount: held.length,
    assignment: held.slice(0, NAMED_TOPICS),
  };
}

export const groupCalls = {
  groups: call({ filter: text, page: int32 }, async ({ filter, page }, { operations }) => {
    const matches = matcher(filter);
    const all = unwrap(await operations.groups.list(anywhere));
    const found = pageOf(
      all.filter(({ groupId }) => matches(groupId)),
      page,
    );
    return { ...found, rows: found.rows.map(summaryOf) };
  }),

  /** Apart from the list, which need not wait for it. One group at a time keeps the node responsive. */
  groupLags: call({ groupIds: listOf(text, PAGE_ROWS) }, async ({ groupIds }, { operations }) => {
    const lags: { groupId: string; lag: number | undefined }[] = [];
    for (const groupId of groupIds) {
      const surveyed = await survey(operations, groupId).catch(ignoreRefusal);
      lags.push({ groupId, lag: surveyed && totalLag(surveyed.partitions) });
    }
    return lags;
  }),

  group: call(
    { groupId: text, page: int32, memberPage: int32, order: oneOf('partition', 'lag') },
    async ({ groupId, page, memberPage, order }, { operations }) => {
      const { group, partitions } = await survey(operations, groupId);
      partitions.sort(byName);
      const topics = [...new Set(partitions.map(({ topic }) => topic))];
      if (order === 'lag') partitions.sort((a, b) => (b.lag ?? 0) - (a.lag ?? 0));
      const members = pageOf(group.members, memberPage, PAGE_MEMBERS);
      return {
        ...summaryOf(group),
        epoch: group.epoch,
        assignor: group.protocolName,
        coordinator: unwrap(
          await operations.findCoordinator(OFFSETS_TOPIC, groupId, READ_TIMEOUT_MS),
        ),
        lag: totalLag(partitions),
        topics,
        obstacles: {
          reset: obstacleTo(operations, 'Read', 'group', groupId),
          delete: obstacleTo(operations, 'Delete', 'group', groupId),
        },
        members: { ...members, rows: members.rows.map((each) => describeMember(operations, each)) },
        partitions: pageOf(partitions, page),
      };
    },
  ),

  resetOffsets: call(
    {
      groupId: text,
      topic: text,
      partition: optional(int32),
      to: oneOf('start', 'end', 'offset', 'time'),
      /** The offset, or the time in milliseconds. */
      at: int64,
      validateOnly: flag,
    },
    async ({ groupId: group, topic, partition, to, at, validateOnly }, context) => {
      const target = { start: START, end: END, offset: { offset: at }, time: { timestampMs: at } }[
        to
      ];
      const seek = [{ topic, partition, ...target }];
      const { offsets } = await throughGrpc('SeekGroup', { group, seek, validateOnly }, context);
      const first = pageOf(offsets, 0);
      return {
        ...first,
        rows: first.rows.map((each) => ({ partition: each.partition!, offset: each.offset! })),
      };
    },
  ),

  deleteGroup: call({ groupId: text }, ({ groupId }, context) =>
    throughGrpc('DeleteGroup', { group: groupId }, context),
  ),
};

/** A group may be deleted, or its coordinator may move, between the list and its lags. */
function ignoreRefusal(error: unknown): undefined {
  if (!(error instanceof KeelsonError)) throw error;
}
