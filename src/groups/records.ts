/** The records of `__consumer_offsets`. An undefined value is a tombstone. */
import { wire } from '#generated/internal';
import type { ClassicJoin, Grant, TopicPartitions } from '../model/group-operations.ts';
import { invariant } from '../model/invariant.ts';
import type { NewRecord, StoredRecord } from '../model/records.ts';
import { codecOf, type Codec } from '../model/codec.ts';

export type MilestoneEvent =
  | 'emptied'
  | 'rebalanceBegan'
  | 'generationFormed'
  | 'generationAssigned'
  | 'epochRaised'
  | 'targetAssigned';

/** What a group's last milestone says of it. */
export interface Terms {
  readonly timeMs: number;
  readonly type: 'classic' | 'consumer';
  /** A classic group's generation. */
  readonly epoch: number;
  /** The epoch that the members' targets were made for. */
  readonly assignmentEpoch: number;
  readonly protocolType: string;
  /** The assignor in use, or the protocol that a classic group chose. */
  readonly protocolName: string;
  readonly leaderId: string;
}

export interface Member {
  readonly instanceId: string;
  readonly clientId: string;
  readonly clientHost: string;
  readonly sessionTimeoutMs: number;
  readonly rebalanceTimeoutMs: number;
  /** Only a classic member has these, and it has nothing that follows. */
  readonly protocols: ClassicJoin['protocols'];
  readonly isGrpc: boolean;
  readonly rackId: string;
  readonly topics: readonly string[];
  readonly pattern: string;
  /** Whose rights its pattern is matched with. Empty if ACLs were not enforced when it was set. */
  readonly principal: string;
  readonly principalHost: string;
  readonly assignor: string;
  /** An earlier epoch belongs to an earlier member with the same id. */
  readonly joinEpoch: number;
  readonly epoch: number;
  readonly isAway: boolean;
  readonly assignment: readonly Grant[];
  readonly revoking: readonly Grant[];
  /** Names the revocation under way. For a gRPC member, it is the epoch that told it. */
  readonly revocationEpoch: number;
}

export interface Assignment {
  readonly target: readonly TopicPartitions[];
  readonly classic: Uint8Array;
}

export interface CommittedOffset {
  readonly offset: number;
  readonly leaderEpoch: number;
  readonly metadata: string;
  readonly commitTimeMs: number;
}

interface Values {
  milestone: Terms & { readonly event: MilestoneEvent };
  member: Member;
  assignment: Assignment;
  offset: CommittedOffset;
}

interface Key<Kind> {
  readonly groupId: string;
  readonly kind: Kind;
  /** A member's id, or for an offset its topic's. */
  readonly id: string;
  readonly partition: number;
}

export type GroupRecord<Kinds extends keyof Values = keyof Values> = {
  [Kind in Kinds]: Key<Kind> & { readonly value: Values[Kind] | undefined };
}[Kinds];

const keys = codecOf<Key<keyof Values>>(wire.GroupKey);
const values: { [Kind in keyof Values]: Codec<Values[Kind]> } = {
  milestone: codecOf(wire.GroupMilestone),
  member: codecOf(wire.GroupMember),
  assignment: codecOf(wire.GroupAssignment),
  offset: codecOf(wire.GroupOffset),
};

export const NO_BYTES: Uint8Array = Buffer.alloc(0);

export const BLANK_MEMBER = values.member.decode(NO_BYTES);

export function encodeGroupRecord<Kind extends keyof Values>(
  record: GroupRecord<Kind>,
  timestampMs: number,
): NewRecord {
  const value = record.value ? values[record.kind].encode(record.value) : null;
  return { key: keys.encode(record), value, headers: [], timestampMs };
}

/** For any record of `__consumer_offsets` but a transaction marker. */
export function decodeGroupRecord(stored: Pick<StoredRecord, 'key' | 'value'>): GroupRecord {
  invariant(stored.key, 'a group record has a key');
  const key = keys.decode(stored.key);
  const value = stored.value ? values[key.kind].decode(stored.value) : undefined;
  return { ...key, value } as GroupRecord;
}
