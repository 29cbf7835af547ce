/** Moves a member of a consumer group toward its target, one safe step at a time. */
import type { Grant, TopicPartitions } from '../model/group-operations.ts';
import type { Group } from './group.ts';
import { PartitionMap } from './partition-map.ts';
import type { GroupRecord, Member } from './records.ts';

/** What a member says it still works on, and the epoch that it knew when it said so. */
export interface Report {
  readonly epoch: number;
  readonly owned: readonly TopicPartitions[];
}

/**
 * A member first gives up what it should not have, and only then gets what nobody else has. Targets
 * never overlap, so the steps of several members can be taken from the same state.
 */
export function reconcile(group: Group, memberId: string, report?: Report): GroupRecord[] {
  const member = group.members.get(memberId)!;
  const next = group.unsettled.has(memberId)
    ? step(group, memberId, member, report)
    : caughtUp(group, member);
  return next === member ? [] : [group.memberRecord(memberId, next)];
}

function step(group: Group, memberId: string, before: Member, report: Report | undefined): Member {
  let member = release(before, report);
  if (member.revoking.length > 0) return member;
  const target = group.targetOf(memberId);
  member = release(revoke(group, member, target), report);
  return member.revoking.length > 0 ? member : grant(group, memberId, member, target);
}

function release(member: Member, report: Report | undefined): Member {
  if (!report || member.revoking.length === 0) return member;
  // gRPC calls overlap and arrive late. One sent before the member got a partition does not list
  // it, and must not pass for its release.
  if (member.isGrpc && report.epoch < member.revocationEpoch) return member;
  const [revoking, released] = split(member.revoking, report.owned);
  return released.length > 0 ? { ...member, revoking } : member;
}

function revoke(group: Group, member: Member, target: readonly TopicPartitions[]): Member {
  const [assignment, revoking] = split(member.assignment, target);
  if (revoking.length === 0) return member;
  const revocationEpoch = epochOfChange(group, member);
  // As in Kafka, its members keep their epoch until they have let go.
  const epoch = member.isGrpc ? revocationEpoch : member.epoch;
  return { ...member, assignment, revoking, revocationEpoch, epoch };
}

function grant(
  group: Group,
  memberId: string,
  member: Member,
  target: readonly TopicPartitions[],
): Member {
  const epoch = epochOfChange(group, member);
  const held = epochsOf(member.assignment);
  let hasGained = false;
  for (const { topicId, partitions } of target) {
    for (const partition of partitions) {
      const owner = group.owners.get(topicId, partition)?.memberId ?? memberId;
      if (owner !== memberId || held.get(topicId, partition) !== undefined) continue;
      held.set(topicId, partition, epoch);
      hasGained = true;
    }
  }
  return hasGained ? { ...member, epoch, assignment: grantsOf(held) } : caughtUp(group, member);
}

function caughtUp({ terms }: Group, member: Member): Member {
  const isBehind = !member.isGrpc && member.epoch < terms.assignmentEpoch;
  return isBehind ? { ...member, epoch: terms.assignmentEpoch } : member;
}

const epochOfChange = ({ terms }: Group, { epoch, isGrpc }: Member): number =>
  Math.max(terms.assignmentEpoch, isGrpc ? epoch + 1 : epoch);

/** Into those that are among `partitions`, and those that are not. */
function split(
  grants: readonly Grant[],
  partitions: readonly TopicPartitions[],
): [Grant[], Grant[]] {
  const among = PartitionMap.of(partitions);
  const [inside, outside] = [new PartitionMap<number>(), new PartitionMap<number>()];
  for (const [topicId, partition, epoch] of epochsOf(grants)) {
    (among.get(topicId, partition) ? inside : outside).set(topicId, partition, epoch);
  }
  return [grantsOf(inside), grantsOf(outside)];
}

function epochsOf(grants: readonly Grant[]): PartitionMap<number> {
  const map = new PartitionMap<number>();
  for (const { topicId, partitions, epochs } of grants) {
    partitions.forEach((partition, at) => map.set(topicId, partition, epochs[at]!));
  }
  return map;
}

const grantsOf = (map: PartitionMap<number>): Grant[] =>
  map.byTopic().map(({ topicId, partitions, values }) => ({ topicId, partitions, epochs: values }));
