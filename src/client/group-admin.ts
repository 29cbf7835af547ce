/** Groups as an operator sees them, as plain data with the pages joined. */
import type { keelson } from '#generated/api';
import type { CallOptions } from './cancellation.ts';
import {
  placeOrOffsetToWire,
  wholeNumber,
  type PartitionOffset,
  type Place,
  type TopicPartition,
} from './inputs.ts';
import type { Nodes } from './nodes.ts';

export interface GroupSummary {
  readonly group: string;
  /** As Kafka names it, such as `Stable` or `Empty`. */
  readonly state: string;
  /** `consumer`, or `classic` if its members assign partitions for themselves. */
  readonly type: string;
  readonly memberCount: number;
}

export interface GroupDescription extends GroupSummary {
  readonly epoch: number;
  readonly assignor: string;
  /** The node that coordinates it. */
  readonly coordinator: number;
  readonly members: GroupMemberDescription[];
  /** Each one that has a committed offset or an owner. */
  readonly partitions: GroupPartitionDescription[];
}

/** What it does not have is empty. */
export interface GroupMemberDescription {
  readonly memberId: string;
  readonly instanceId: string;
  readonly clientId: string;
  readonly epoch: number;
  readonly topics: string[];
  readonly pattern: string;
}

export interface GroupPartitionDescription extends TopicPartition {
  /** Its owner. Empty if it has none. */
  readonly memberId: string;
  readonly committedOffset: number | null;
  /** These three are null if the partition has no leader. */
  readonly startOffset: number | null;
  readonly endOffset: number | null;
  readonly lag: number | null;
}

export interface CommittedOffset extends PartitionOffset {
  readonly metadata: string;
}

export interface GroupSeek {
  readonly topic: string;
  /** Left out, it is every partition. */
  readonly partition?: number | undefined;
  readonly to: Place | number;
}

function toSummary({ group, state, type, memberCount }: keelson.v1.GroupSummary): GroupSummary {
  return { group, state, type, memberCount };
}

function toMember(member: keelson.v1.GroupMember): GroupMemberDescription {
  const { memberId, instanceId, clientId, epoch, topics, pattern } = member;
  return { memberId, instanceId, clientId, epoch, topics, pattern };
}

function toPartition(state: keelson.v1.GroupPartition): GroupPartitionDescription {
  const { topic, partition, memberId, committedOffset, startOffset, endOffset, lag } = state;
  return { topic, partition, memberId, committedOffset, startOffset, endOffset, lag };
}

export async function listGroups(nodes: Nodes, options?: CallOptions): Promise<GroupSummary[]> {
  let groups: GroupSummary[] = [];
  for (;;) {
    const page = await nodes.request(
      'ListGroups',
      { after: groups.at(-1)?.group },
      'reads',
      options,
    );
    groups = groups.concat(page.groups.map(toSummary));
    if (!page.more) return groups;
  }
}

export async function describeGroup(
  nodes: Nodes,
  group: string,
  options?: CallOptions,
): Promise<GroupDescription> {
  const first = await nodes.request('DescribeGroup', { group }, 'reads', options);
  let partitions = first.partitions;
  for (let pageToken = first.nextPageToken; pageToken;) {
    const page = await nodes.request('DescribeGroup', { group, pageToken }, 'reads', options);
    partitions = partitions.concat(page.partitions);
    pageToken = page.nextPageToken;
  }
  const { epoch, assignor, coordinator, members } = first;
  return {
    ...toSummary(first.group!),
    epoch,
    assignor,
    coordinator,
    members: members.map(toMember),
    partitions: partitions.map(toPartition),
  };
}

export async function committedOffsets(
  nodes: Nodes,
  group: string,
  { topics = [], signal }: CallOptions & { readonly topics?: readonly string[] } = {},
): Promise<CommittedOffset[]> {
  const offsets: CommittedOffset[] = [];
  let pageToken = '';
  do {
    const request = { group, topics: [...topics], pageToken };
    const page = await nodes.request('FetchOffsets', request, 'reads', { signal });
    for (const { topic, partition, offset, metadata } of page.offsets)
      offsets.push({ topic, partition, offset, metadata });
    pageToken = page.nextPageToken;
  } while (pageToken);
  return offsets;
}

export async function seekGroup(
  nodes: Nodes,
  group: string,
  seeks: readonly GroupSeek[],
  { validateOnly = false, signal }: CallOptions & { readonly validateOnly?: boolean } = {},
): Promise<PartitionOffset[]> {
  const seek = seeks.map(({ topic, partition, to }) => ({
    topic,
    partition: partition === undefined ? null : wholeNumber('partition', partition),
    ...placeOrOffsetToWire('to', to),
  }));
  const effect = validateOnly ? 'reads' : 'idempotent';
  const { offsets } = await nodes.request('SeekGroup', { group, seek, validateOnly }, effect, {
    signal,
  });
  return offsets.map(({ topic, partition, offset }) => ({ topic, partition, offset }));
}
