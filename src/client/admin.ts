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
import { MAX_INT32, wholeNumber } from './inputs.ts';
import type { Nodes } from './nodes.ts';

/** By Kafka's names, such as `min.insync.replicas`. */
export type SettingValues = Readonly<Record<string, string | number | boolean>>;

export interface TopicOptions {
  readonly partitions?: number | undefined;
  readonly replicas?: number | undefined;
  readonly settings?: SettingValues | undefined;
}

export interface SettingChanges {
  readonly set?: SettingValues | undefined;
  /** These go back to their defaults. */
  readonly unset?: readonly string[] | undefined;
}

const toTexts = (settings: SettingValues = {}) =>
  Object.fromEntries(Object.entries(settings).map(([name, value]) => [name, String(value)]));

/** The cluster decides which counts are allowed; this only keeps them intact on the wire. */
const count = (name: string, value: number) => wholeNumber(name, value, MAX_INT32, -MAX_INT32);

/** Topics, brokers and the quorum. Each call sees every change that was acknowledged before it. */
export class Admin {
  readonly #nodes: Nodes;

  constructor(nodes: Nodes) {
    this.#nodes = nodes;
  }

  async createTopic(topic: string, options: TopicOptions = {}): Promise<TopicSummary> {
    const { partitions, replicas, settings } = options;
    const request = {
      topic,
      partitionCount: partitions === undefined ? null : count('partitions', partitions),
      replicaCount: replicas === undefined ? null : count('replicas', replicas),
      settings: toTexts(settings),
    };
    return toSummary((await this.#nodes.request('CreateTopic', request, 'writes')).topic!);
  }

  /** In order of name. */
  async listTopics(): Promise<TopicSummary[]> {
    let topics: TopicSummary[] = [];
    for (;;) {
      const page = await this.#nodes.request('ListTopics', { after: topics.at(-1)?.name }, 'reads');
      topics = topics.concat(page.topics.map(toSummary));
      if (!page.more) return topics;
    }
  }

  describeTopic(topic: string): Promise<TopicDescription> {
    return describeTopic(this.#nodes, topic);
  }

  async configureTopic(topic: string, { set, unset = [] }: SettingChanges): Promise<void> {
    const request = { topic, set: toTexts(set), unset: [...unset] };
    await this.#nodes.request('ConfigureTopic', request, 'writes');
  }

  /** With `validateOnly`, it only checks that it would succeed. */
  async addPartitions(
    topic: string,
    newTotal: number,
    { validateOnly = false } = {},
  ): Promise<void> {
    const request = { topic, partitionCount: count('partitions', newTotal), validateOnly };
    await this.#nodes.request('AddPartitions', request, validateOnly ? 'reads' : 'writes');
  }

  async deleteTopic(topic: string): Promise<void> {
    await this.#nodes.request('DeleteTopic', { topic }, 'writes');
  }

  async describeCluster(): Promise<ClusterDescription> {
    const { clusterId, controllerId, brokers } = await this.#nodes.describeCluster();
    return { clusterId, controllerId, brokers: brokers.map(toBroker) };
  }

  async describeQuorum(): Promise<QuorumDescription> {
    const quorum = await this.#nodes.request('DescribeQuorum', {}, 'reads');
    return {
      leaderId: quorum.leaderId,
      epoch: quorum.epoch,
      highWatermark: quorum.highWatermark,
      voters: quorum.voters.map(toMember),
      observers: quorum.observers.map(toMember),
    };
  }

  /** Resolves once that broker has caught up, and votes. */
  async addVoter(nodeId: number): Promise<void> {
    await this.#nodes.request('AddVoter', { nodeId: wholeNumber('nodeId', nodeId) }, 'writes');
  }

  async removeVoter(nodeId: number): Promise<void> {
    await this.#nodes.request('RemoveVoter', { nodeId: wholeNumber('nodeId', nodeId) }, 'writes');
  }

  /** Resolves once that voter leads the quorum. */
  async transferQuorumLeadership(nodeId: number): Promise<void> {
    const request = { nodeId: wholeNumber('nodeId', nodeId) };
    await this.#nodes.request('TransferQuorumLeadership', request, 'idempotent');
  }
}
