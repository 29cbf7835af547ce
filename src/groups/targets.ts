/** What the members of a consumer group are meant to have. */
import type { Uuid } from '../model/ids.ts';
import { assign, assignors } from './assignors.ts';
import type { Group } from './group.ts';
import { areSamePartitions } from './partition-map.ts';
import { NO_BYTES, type GroupRecord } from './records.ts';
import type { Subscriptions } from './subscriptions.ts';

/** The one that most members name. If none names any, the group keeps the one it has. */
function chooseAssignor({ members, terms }: Group): string {
  const votes = new Map([[terms.protocolName, 0]]);
  for (const { assignor } of members.values())
    if (assignor) votes.set(assignor, (votes.get(assignor) ?? 0) + 1);
  return [...votes].reduce((best, each) => (each[1] > best[1] ? each : best))[0];
}

/** Writes only the targets that change. `work` counts the members and partitions that it went over. */
export function assignTargets(group: Group, subscriptions: Subscriptions, timeMs: number) {
  // A static member keeps its place in the order when its member id changes.
  const ranked = Array.from(group.members, ([id, member]) => ({
    id,
    member,
    rank: `${member.instanceId} ${id}`,
  }));
  ranked.sort((a, b) => (a.rank < b.rank ? -1 : 1));
  const topics = subscriptions.resolve(ranked.map(({ member }) => member));
  const previous = ranked.map(({ id }) => group.targetOf(id));
  const protocolName = chooseAssignor(group);

  const records: GroupRecord[] = [];
  assign(assignors.get(protocolName)!, topics, previous).forEach((target, at) => {
    if (areSamePartitions(target, previous[at]!)) return;
    records.push(group.assignmentRecord(ranked[at]!.id, { target, classic: NO_BYTES }));
  });
  records.push(
    group.milestone('targetAssigned', timeMs, { protocolName, assignmentEpoch: group.terms.epoch }),
  );
  let work = topics.reduce((sum, { partitionCount }) => sum + partitionCount, 0);
  for (const { length } of new Set(topics.map(({ subscribers }) => subscribers))) work += length;
  return { records, work };
}

/** Targets cover exactly the subscribed partitions, so they show whether topics have changed since. */
export function areTargetsStale(group: Group, subscriptions: Subscriptions): boolean {
  const counts = new Map<Uuid, number>();
  for (const { target } of group.assignments.values()) {
    for (const { topicId, partitions } of target)
      counts.set(topicId, (counts.get(topicId) ?? 0) + partitions.length);
  }
  const topics = subscriptions.resolve([...group.members.values()]);
  return (
    topics.length !== counts.size ||
    topics.some(({ id, partitionCount }) => counts.get(id) !== partitionCount)
  );
}
