import { isDate } from 'node:util/types';
import type { CallOptions } from './cancellation.ts';
import {
  describeTopic,
  toBroker,
  toMember,
  toSummary,
  type ClusterDescription,
  type QuorumDescription,
  type TopicDescription,
  type TopicSummary,
} from './descriptions.ts';
import {
  committedOffsets,
  describeGroup,
  listGroups,
  seekGroup,
  type CommittedOffset,
  type GroupDescription,
  type GroupSeek,
  type GroupSummary,
} from './group-admin.ts';
import {
  MAX_INT32,
  offsetNumber,
  placeToWire,
  wholeNumber,
  type PartitionOffset,
} from './inputs.ts';
import type { Nodes } from './nodes.ts';
import { PlacementAdmin } from './placement-admin.ts';
import {
  describeTransaction,
  findBlockingTransactions,
  listTransactions,
  type BlockingTransaction,
  type TransactionDescription,
  type TransactionSummary,
} from './transaction-admin.ts';

/** By Kafka's names, such as `min.insync.replicas`. */
export type SettingValues = Readonly<Record<string, string | number | boolean>>;

export interface TopicOptions extends CallOptions {
  readonly partitions?: number | undefined;
  readonly replicas?: number | undefined;
  readonly settings?: SettingValues | undefined;
}

export interface SettingChanges extends CallOptions {
  readonly set?: SettingValues | undefined;
  /** These go back to their defaults. */
  readonly unset?: readonly string[] | undefined;
}

export interface TrimOptions extends CallOptions {
  /** An offset, the first record at or after a time, or the end, which leaves nothing. */
  readonly before: number | Date | 'end';
  /** Left out, it is every partition. */
  readonly partition?: number | undefined;
}

function trimPointToWire(before: TrimOptions['before']) {
  if (before === 'end') return { end: true };
  if (isDate(before)) return placeToWire(before);
  return { offset: offsetNumber('before', before) };
}

const toTexts = (settings: SettingValues = {}) =>
  Object.fromEntries(Object.entries(settings).map(([name, value]) => [name, String(value)]));

/** The cluster decides which counts are allowed; this only keeps them intact on the wire. */
const count = (name: string, value: number) => wholeNumber(name, value, MAX_INT32, -MAX_INT32);

/** Manages a cluster. Each call sees every change that was acknowledged before it. */
export class Admin {
  readonly placement: PlacementAdmin;
  readonly #nodes: Nodes;

  constructor(nodes: Nodes) {
    this.#nodes = nodes;
    this.placement = new PlacementAdmin(nodes);
  }

  /** Fails whatever is pending, so close producers and consumers first. Nothing then keeps the process alive. */
  close(): Promise<void> {
    this.#nodes.close();
    return Promise.resolve();
  }

  async createTopic(topic: string, options: TopicOptions = {}): Promise<TopicSummary> {
    const { partitions, replicas, settings } = options;
    const request = {
      topic,
      partitionCount: partitions === undefined ? null : count('partitions', partitions),
      replicaCount: replicas === undefined ? null : count('replicas', replicas),
      settings: toTexts(settings),
    };
    return toSummary((await this.#nodes.request('CreateTopic', request, 'writes', options)).topic!);
  }

  /** In order of name. */
  async listTopics(options?: CallOptions): Promise<TopicSummary[]> {
    let topics: TopicSummary[] = [];
    for (;;) {
      const page = await this.#nodes.request(
        'ListTopics',
        { after: topics.at(-1)?.name },
        'reads',
        options,
      );
      topics = topics.concat(page.topics.map(toSummary));
      if (!page.more) return topics;
    }
  }

  /** With `copies: false` it asks no replica for its size, and so waits for none. */
  describeTopic(
    topic: string,
    { copies = true, signal }: CallOptions & { readonly copies?: boolean } = {},
  ): Promise<TopicDescription> {
    return describeTopic(this.#nodes, topic, { copies, signal });
  }

  async configureTopic(
    topic: string,
    { set, unset = [], ...options }: SettingChanges,
  ): Promise<void> {
    const request = { topic, set: toTexts(set), unset: [...unset] };
    await this.#nodes.request('ConfigureTopic', request, 'writes', options);
  }

  /** With `validateOnly`, it only checks that it would succeed. */
  async addPartitions(
    topic: string,
    newTotal: number,
    { validateOnly = false, ...options }: CallOptions & { readonly validateOnly?: boolean } = {},
  ): Promise<void> {
    const request = { topic, partitionCount: count('partitions', newTotal), validateOnly };
    await this.#nodes.request('AddPartitions', request, validateOnly ? 'reads' : 'writes', options);
  }

  async deleteTopic(topic: string, options?: CallOptions): Promise<void> {
    await this.#nodes.request('DeleteTopic', { topic }, 'writes', options);
  }

  /** Deletes records for good, and resolves to where the partitions start now. */
  async trimTopic(
    topic: string,
    { before, partition, signal }: TrimOptions,
  ): Promise<PartitionOffset[]> {
    const request = {
      topic,
      partition: partition === undefined ? null : wholeNumber('partition', partition),
      ...trimPointToWire(before),
    };
    // By a second attempt, the end may have moved.
    const effect = typeof before === 'number' ? 'idempotent' : 'writes';
    const { startOffsets } = await this.#nodes.request('TrimTopic', request, effect, { signal });
    return Object.entries(startOffsets).map(([each, offset]) => ({
      topic,
      partition: Number(each),
      offset,
    }));
  }

  /** In order of id. */
  listGroups(options?: CallOptions): Promise<GroupSummary[]> {
    return listGroups(this.#nodes, options);
  }

  describeGroup(group: string, options?: CallOptions): Promise<GroupDescription> {
    return describeGroup(this.#nodes, group, options);
  }

  /** It waits for any that an open transaction holds. */
  committedOffsets(
    group: string,
    options?: CallOptions & { readonly topics?: readonly string[] },
  ): Promise<CommittedOffset[]> {
    return committedOffsets(this.#nodes, group, options);
  }

  /** Moves the offsets of a group that has no members, and resolves to the new ones. */
  seekGroup(
    group: string,
    seeks: GroupSeek | readonly GroupSeek[],
    options?: CallOptions & { readonly validateOnly?: boolean },
  ): Promise<PartitionOffset[]> {
    return seekGroup(this.#nodes, group, [seeks].flat(), options);
  }

  /** With its offsets. It must have no members. */
  async deleteGroup(group: string, options?: CallOptions): Promise<void> {
    await this.#nodes.request('DeleteGroup', { group }, 'writes', options);
  }

  /** In order of id. */
  listTransactions(options?: CallOptions): Promise<TransactionSummary[]> {
    return listTransactions(this.#nodes, options);
  }

  describeTransaction(
    transactionalId: string,
    options?: CallOptions,
  ): Promise<TransactionDescription> {
    return describeTransaction(this.#nodes, transactionalId, options);
  }

  /** Takes a transactional id, or a blocking transaction. Resolves to whether one was open. */
  async abortTransaction(
    which: string | BlockingTransaction,
    options?: CallOptions,
  ): Promise<boolean> {
    const request =
      typeof which === 'string' ? { transactionalId: which } : { ...which, transactionalId: '' };
    return (await this.#nodes.request('TerminateTransaction', request, 'writes', options)).aborted;
  }

  /** In each partition, the oldest open transaction: `read_committed` readers cannot pass it. */
  findBlockingTransactions(
    topic: string,
    options?: CallOptions & { readonly partition?: number | undefined },
  ): Promise<BlockingTransaction[]> {
    return findBlockingTransactions(this.#nodes, topic, options);
  }

  async describeCluster(options?: CallOptions): Promise<ClusterDescription> {
    const { clusterId, controllerId, brokers } = await this.#nodes.describeCluster(options);
    return { clusterId, controllerId, brokers: brokers.map(toBroker) };
  }

  async describeQuorum(options?: CallOptions): Promise<QuorumDescription> {
    const quorum = await this.#nodes.request('DescribeQuorum', {}, 'reads', options);
    return {
      leaderId: quorum.leaderId,
      epoch: quorum.epoch,
      highWatermark: quorum.highWatermark,
      voters: quorum.voters.map(toMember),
      observers: quorum.observers.map(toMember),
    };
  }

  /** Resolves once that broker has caught up, and votes. */
  async addVoter(nodeId: number, options?: CallOptions): Promise<void> {
    await this.#nodes.request(
      'AddVoter',
      { nodeId: wholeNumber('nodeId', nodeId) },
      'writes',
      options,
    );
  }

  async removeVoter(nodeId: number, options?: CallOptions): Promise<void> {
    await this.#nodes.request(
      'RemoveVoter',
      { nodeId: wholeNumber('nodeId', nodeId) },
      'writes',
      options,
    );
  }

  /** Resolves once that voter leads the quorum. */
  async transferQuorumLeadership(nodeId: number, options?: CallOptions): Promise<void> {
    const request = { nodeId: wholeNumber('nodeId', nodeId) };
    await this.#nodes.request('TransferQuorumLeadership', request, 'idempotent', options);
  }
}
