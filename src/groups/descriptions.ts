import type { ClusterView } from '../model/cluster.ts';
import {
  STEP_AWAY_EPOCH,
  type GroupDescription,
  type GroupState,
  type GroupSummary,
  type MemberDescription,
} from '../model/group-operations.ts';
import { readAssignment, readSubscription } from './classic-consumer.ts';
import { metadataOf } from './classic-rules.ts';
import type { Group } from './group.ts';
import { NO_BYTES, type Member } from './records.ts';

export function summarize({ id, terms, members }: Group, state: GroupState): GroupSummary {
  const { type, protocolType } = terms;
  return { groupId: id, type, protocolType, state, memberCount: members.size };
}

export function describe(group: Group, state: GroupState, cluster: ClusterView): GroupDescription {
  const { type, protocolName, epoch, assignmentEpoch } = group.terms;
  const members = [...group.members.keys()].sort().map((memberId): MemberDescription => {
    const member = group.members.get(memberId)!;
    const described = {
      ...member,
      memberId,
      epoch: member.isAway ? STEP_AWAY_EPOCH : member.epoch,
      target: group.targetOf(memberId),
      classicMetadata: NO_BYTES,
      classicAssignment: NO_BYTES,
    };
    if (type === 'consumer') return described;
    const parts = classicParts(group, memberId, member, cluster);
    return {
      ...described,
      ...parts,
      epoch,
      ...(state !== 'Stable' && { classicMetadata: NO_BYTES }),
    };
  });
  return { ...summarize(group, state), protocolName, epoch, assignmentEpoch, members };
}

function classicParts(group: Group, memberId: string, member: Member, cluster: ClusterView) {
  const classicMetadata = metadataOf(member, group.terms.protocolName) ?? NO_BYTES;
  const classicAssignment = group.assignments.get(memberId)?.classic ?? NO_BYTES;
  const assignment = (readAssignment(group, classicAssignment) ?? []).flatMap(
    ({ name, partitions }) => {
      const topic = cluster.topicsByName.get(name);
      return topic ? [{ topicId: topic.id, partitions }] : [];
    },
  );
  const topics = readSubscription(group, classicMetadata) ?? [];
  return { classicMetadata, classicAssignment, topics, assignment, target: assignment };
}
