import type { wire } from '#generated/internal';
import { AccessImage } from '../access/image.ts';
import type {
  BrokerState,
  ClusterView,
  PartitionState,
  TopicState,
  Voter,
} from '../model/cluster.ts';
import type { Uuid } from '../model/ids.ts';
import { invariant } from '../model/invariant.ts';
import type { SettingTexts } from '../model/settings.ts';
import { brokerRecord, partitionRecord, topicRecord, type NewRecord } from './records.ts';

export interface Topic extends TopicState {
  settings: SettingTexts;
  /** A partition's state is replaced whole, never altered, so a change shows as a new object. */
  readonly partitions: PartitionState[];
  /** Producers with an id below this may have written to an earlier topic of this name. */
  readonly earlierProducerIds: number;
}

export interface PlacedPartition {
  readonly topic: Topic;
  readonly index: number;
  readonly state: PartitionState;
}

/** One partition has changed or, with none named, the topic as a whole. */
export interface TopicChange {
  readonly topicId: Uuid;
  readonly partition?: number;
}

/** The cluster as the metadata log describes it. `apply` is the only way in which it changes. */
export class ClusterImage implements ClusterView {
  clusterId: Uuid = '';
  foundingId: Uuid = '';
  offset = 0;
  voters: readonly Voter[] = [];
  nextProducerId = 0;
  /** The highest `earlierProducerIds` of any topic. */
  earlierProducerIds = 0;
  partitionCount = 0;
  readonly access = new AccessImage();
  readonly brokers = new Map<number, BrokerState>();
  readonly topicsByName = new Map<string, Topic>();
  readonly topicsById = new Map<Uuid, Topic>();
  /** Kept for good, with their names, for brokers that were away. */
  readonly deletedTopics = new Map<Uuid, string>();
  readonly deletedNames = new Set<string>();
  /** The partitions of each topic that have a move under way. */
  readonly #moving = new Map<Uuid, Set<number>>();

  /** Returns what the record changes of a topic, if anything. */
  apply(record: wire.MetadataRecord): TopicChange | undefined {
    const { founding, voters, broker, topic, partition, deletion, nextProducerId } = record;
    if (founding) ({ clusterId: this.clusterId, foundingId: this.foundingId } = founding);
    if (voters) this.voters = votersOf(voters);
    if (broker) this.#applyBroker(broker);
    if (record.unregistered !== null) this.brokers.delete(record.unregistered);
    if (topic) this.#applyTopic(topic);
    if (partition) this.#applyPartition(partition);
    if (deletion) this.#applyDeletion(deletion);
    if (record.access) this.access.apply(record.access);
    if (nextProducerId !== null) this.nextProducerId = nextProducerId;
    return topic ? { topicId: topic.id } : (partition ?? deletion ?? undefined);
  }

  /** Forgets everything, and takes the snapshot's word for it. */
  load({ records, endOffset }: wire.MetadataSnapshot): void {
    this.partitionCount = 0;
    this.access.clear();
    this.#moving.clear();
    this.deletedNames.clear();
    for (const map of [this.brokers, this.topicsByName, this.topicsById, this.deletedTopics]) {
      map.clear();
    }
    for (const record of records) this.apply(record);
    this.offset = endOffset;
  }

  clone(): ClusterImage {
    const { clusterId, foundingId, offset, voters, nextProducerId, partitionCount } = this;
    const copy = new ClusterImage();
    Object.assign(copy, { clusterId, foundingId, offset, voters, nextProducerId, partitionCount });
    for (const record of this.access.toRecords()) copy.access.apply(record);
    for (const [id, broker] of this.brokers) copy.brokers.set(id, broker);
    for (const [id, name] of this.deletedTopics) copy.#markDeleted(id, name);
    for (const [id, indexes] of this.#moving) copy.#moving.set(id, new Set(indexes));
    for (const topic of this.topicsById.values()) {
      copy.#addTopic({ ...topic, partitions: [...topic.partitions] });
    }
    return copy;
  }

  /** The shortest log that gives this image. */
  *toRecords(): Generator<NewRecord> {
    yield { founding: { clusterId: this.clusterId, foundingId: this.foundingId } };
    yield { voters: { voters: [...this.voters] } };
    yield { nextProducerId: this.nextProducerId };
    for (const access of this.access.toRecords()) yield { access };
    for (const broker of this.brokers.values()) yield brokerRecord(broker);
    for (const [topicId, name] of this.deletedTopics) yield { deletion: { topicId, name } };
    for (const topic of this.topicsById.values()) {
      yield topicRecord(topic);
      for (const [index, state] of topic.partitions.entries())
        yield partitionRecord(topic.id, index, state);
    }
  }

  isLive(nodeId: number): boolean {
    return this.brokers.get(nodeId)?.fenced === false;
  }

  *partitions(): Generator<PlacedPartition> {
    for (const topic of this.topicsById.values()) {
      for (const [index, state] of topic.partitions.entries()) yield { topic, index, state };
    }
  }

  *movingPartitions(): Generator<PlacedPartition> {
    for (const [id, indexes] of this.#moving) {
      const topic = this.topicsById.get(id)!;
      for (const index of indexes) yield { topic, index, state: topic.partitions[index]! };
    }
  }

  #applyBroker(record: wire.BrokerRecord): void {
    const { id, epoch, incarnation, diskId, voterDiskId, rack, fenced, isFull } = record;
    const { peerAddress: peer, grpcAddress: grpc, kafkaAddress: kafka } = record;
    const endpoints = { peer, grpc, kafka, kafkaListeners: record.kafkaListeners };
    const { isControllerOnly, isBrokerOnly, isDraining, sendRate, receiveRate } = record;
    this.brokers.set(id, {
      id,
      epoch,
      incarnation,
      diskId,
      voterDiskId,
      rack,
      endpoints,
      fenced,
      isFull,
      isControllerOnly,
      isBrokerOnly,
      isDraining,
      sendRate,
      receiveRate,
    });
  }

  #applyTopic({ id, name, settings, earlierProducerIds }: wire.TopicRecord): void {
    const topic = this.topicsById.get(id);
    if (topic) topic.settings = settings;
    else this.#addTopic({ id, name, settings, partitions: [], earlierProducerIds });
  }

  #addTopic(topic: Topic): void {
    this.earlierProducerIds = Math.max(this.earlierProducerIds, topic.earlierProducerIds);
    this.topicsById.set(topic.id, topic);
    this.topicsByName.set(topic.name, topic);
  }

  #applyPartition(record: wire.PartitionRecord): void {
    const { topicId, partition, replicas, isr, leader, leaderEpoch, partitionEpoch } = record;
    const { doubted, lostDiskId, startOffset, move, recovery } = record;
    const partitions = this.topicsById.get(topicId)?.partitions;
    invariant(partitions && partition <= partitions.length, 'partitions are added in order');
    if (partition === partitions.length) this.partitionCount++;
    partitions[partition] = {
      replicas,
      isr,
      doubted,
      leader,
      leaderEpoch,
      partitionEpoch,
      lostDiskId,
      startOffset,
      move: move ? { from: move.from, to: move.to, joined: move.joined } : undefined,
      recovery: recovery ?? undefined,
    };
    const moving = this.#moving.get(topicId);
    if (move) this.#moving.set(topicId, (moving ?? new Set<number>()).add(partition));
    else if (moving?.delete(partition) && moving.size === 0) this.#moving.delete(topicId);
  }

  #markDeleted(topicId: Uuid, name: string): void {
    this.deletedTopics.set(topicId, name);
    this.deletedNames.add(name);
  }

  #applyDeletion({ topicId, name }: wire.DeletionRecord): void {
    this.#markDeleted(topicId, name);
    const topic = this.topicsById.get(topicId);
    if (!topic) return;
    this.partitionCount -= topic.partitions.length;
    this.#moving.delete(topicId);
    this.topicsById.delete(topicId);
    this.topicsByName.delete(name);
  }
}

export function votersOf({ voters }: wire.VotersRecord): Voter[] {
  return voters.map(({ id, diskId, address }) => ({ id, diskId, address }));
}
