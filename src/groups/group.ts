import { failure, type Failure } from '../model/errors.ts';
import type { MemberClaim, TopicPartitions } from '../model/group-operations.ts';
import { quote } from '../model/ids.ts';
import { OffsetTable } from './offset-table.ts';
import { areSamePartitions, PartitionMap } from './partition-map.ts';
import type {
  Assignment,
  CommittedOffset,
  GroupRecord,
  Member,
  MilestoneEvent,
  Terms,
} from './records.ts';

/** Those of a group that has only ever had offsets. */
const NO_TERMS: Terms = {
  timeMs: 0,
  type: 'classic',
  epoch: 0,
  assignmentEpoch: 0,
  protocolType: '',
  protocolName: '',
  leaderId: '',
};

export const unknownGroup = (groupId: string) =>
  failure('UNKNOWN_GROUP', `No group has the id ${quote(groupId)}.`);

interface Owner {
  readonly memberId: string;
  /** The member epoch in which it got the partition. */
  readonly epoch: number;
}

/**
 * What the log says of one group, but for its state, which is its chart's. Compaction leaves any
 * subset of the older records, so `apply` counts on no record having come before another.
 */
export class Group {
  readonly id: string;
  readonly members = new Map<string, Member>();
  readonly assignments = new Map<string, Assignment>();
  readonly offsets = new OffsetTable();
  /** A partition that is being revoked still has its owner. */
  readonly owners = new PartitionMap<Owner>();
  /** The member id of each instance id. */
  readonly instances = new Map<string, string>();
  /** The members that hold other than their target. */
  readonly unsettled = new Set<string>();
  #terms = NO_TERMS;
  #highestMemberEpoch = 0;

  constructor(id: string) {
    this.id = id;
  }

  get terms(): Terms {
    return this.#terms;
  }

  get exists(): boolean {
    const hasMembers = this.members.size > 0 || this.assignments.size > 0;
    return this.#terms !== NO_TERMS || hasMembers || !this.offsets.isEmpty;
  }

  /** Above every member's too, so that an id which joins again never meets an old epoch of its own. */
  get nextEpoch(): number {
    return Math.max(this.#terms.epoch, this.#highestMemberEpoch) + 1;
  }

  targetOf(memberId: string): readonly TopicPartitions[] {
    return this.assignments.get(memberId)?.target ?? [];
  }

  /** Why the caller is not a member, if it is not. */
  checkIdentity({ memberId, instanceId }: Omit<MemberClaim, 'epoch'>): Failure | undefined {
    const holder = instanceId ? this.instances.get(instanceId) : memberId;
    if (holder === undefined || !this.members.has(holder)) {
      const name = quote(memberId || (instanceId ?? ''));
      return failure('UNKNOWN_MEMBER', `Group ${quote(this.id)} has no member ${name}.`);
    }
    if (holder === memberId) return undefined;
    return failure('FENCED_INSTANCE_ID', `Another member is now instance ${quote(instanceId!)}.`);
  }

  apply(record: GroupRecord, producerId: number): void {
    const { id } = record;
    switch (record.kind) {
      case 'offset':
        return this.offsets.apply(id, record.partition, record.value, producerId);
      case 'milestone':
        this.#terms = record.value ?? NO_TERMS;
        return;
      case 'member':
        this.#forget(id);
        if (record.value) this.#learn(id, record.value);
        else this.members.delete(id);
        break;
      case 'assignment':
        if (record.value) this.assignments.set(id, record.value);
        else this.assignments.delete(id);
    }
    const member = this.members.get(id);
    const isSettled =
      !member ||
      (member.revoking.length === 0 && areSamePartitions(member.assignment, this.targetOf(id)));
    if (isSettled) this.unsettled.delete(id);
    else this.unsettled.add(id);
  }

  milestone(event: MilestoneEvent, timeMs: number, changes?: Partial<Terms>): GroupRecord {
    const value = { ...this.#terms, ...changes, event, timeMs };
    return { groupId: this.id, kind: 'milestone', id: '', partition: 0, value };
  }

  tombstone(): GroupRecord {
    return { groupId: this.id, kind: 'milestone', id: '', partition: 0, value: undefined };
  }

  memberRecord(id: string, value: Member | undefined): GroupRecord {
    return { groupId: this.id, kind: 'member', id, partition: 0, value };
  }

  assignmentRecord(id: string, value: Assignment | undefined): GroupRecord {
    return { groupId: this.id, kind: 'assignment', id, partition: 0, value };
  }

  offsetRecord(id: string, partition: number, value: CommittedOffset | undefined): GroupRecord {
    return { groupId: this.id, kind: 'offset', id, partition, value };
  }

  removalRecords(memberId: string): GroupRecord[] {
    const removal = this.memberRecord(memberId, undefined);
    return this.assignments.has(memberId)
      ? [removal, this.assignmentRecord(memberId, undefined)]
      : [removal];
  }

  /** Hands a static member's assignment on to its successor, whose own record is to follow. */
  successionRecords(formerId: string, memberId: string): GroupRecord[] {
    const assignment = this.assignments.get(formerId);
    const removal = this.removalRecords(formerId);
    return assignment ? [...removal, this.assignmentRecord(memberId, assignment)] : removal;
  }

  #learn(memberId: string, member: Member): void {
    this.members.set(memberId, member);
    this.#highestMemberEpoch = Math.max(this.#highestMemberEpoch, member.epoch);
    if (member.instanceId) this.instances.set(member.instanceId, memberId);
    for (const { topicId, partitions, epochs } of [...member.assignment, ...member.revoking]) {
      partitions.forEach((partition, at) =>
        this.owners.set(topicId, partition, { memberId, epoch: epochs[at]! }),
      );
    }
  }

  #forget(memberId: string): void {
    const member = this.members.get(memberId);
    if (!member) return;
    if (this.instances.get(member.instanceId) === memberId)
      this.instances.delete(member.instanceId);
    for (const { topicId, partitions } of [...member.assignment, ...member.revoking]) {
      for (const partition of partitions) {
        if (this.owners.get(topicId, partition)?.memberId === memberId)
          this.owners.delete(topicId, partition);
      }
    }
  }
}
