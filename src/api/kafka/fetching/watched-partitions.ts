import type { PartitionState } from '../../../model/cluster.ts';
import { errorTable } from '../../../model/errors.ts';
import type { Uuid } from '../../../model/ids.ts';
import type { Operations } from '../../../model/operations.ts';
import type { Decoded } from '../codec/schema.ts';
import type { Fetch } from '../messages/data.ts';
import { topicFor } from '../rights.ts';

export type FetchMessage = Decoded<typeof Fetch.request>;

/** About what a partition costs here, its watch included. */
const PARTITION_BYTES = 400;

export interface WatchedPartition {
  /** The topic's name or id, whichever the client uses. */
  readonly topicKey: string;
  readonly partition: number;
  /** Of the topic that is being watched; empty until then. */
  topicId: Uuid;
  unwatch: (() => void) | undefined;
  fetchOffset: number;
  maxBytes: number;
  leaderEpoch: number;
  /** What the client was last told. */
  reportedHighWatermark: number | undefined;
  reportedLastStableOffset: number | undefined;
  reportedLogStartOffset: number | undefined;
}

/** The partitions that a client is fetching, and which of them are worth reading. */
export class WatchedPartitions {
  readonly byTopicId: boolean;
  /** Those that may give another answer than when they were last read, longest waiting first. */
  readonly due = new Set<WatchedPartition>();
  /** Called when a watch has added to `due`. */
  onDue: (() => void) | undefined;
  readonly #operations: Operations;
  readonly #byTopic = new Map<string, Map<number, WatchedPartition>>();
  #bytes = 0;

  constructor(operations: Operations, byTopicId: boolean) {
    this.#operations = operations;
    this.byTopicId = byTopicId;
  }

  /** An estimate of the memory in use; 0 if there are no partitions. */
  get bytes(): number {
    return this.#bytes;
  }

  update({ topics, forgottenTopicsData }: FetchMessage): void {
    for (const { topic, topicId, partitions } of topics) {
      for (const wanted of partitions) {
        const watched = this.#findOrAdd(topic || topicId, wanted.partition);
        watched.fetchOffset = wanted.fetchOffset;
        watched.maxBytes = wanted.partitionMaxBytes;
        watched.leaderEpoch = wanted.currentLeaderEpoch;
        this.due.add(watched);
      }
    }
    for (const { topic, topicId, partitions } of forgottenTopicsData) {
      for (const partition of partitions) this.#forget(topic || topicId, partition);
    }
  }

  /** Finds and watches the partition, or gives its error. A name may have passed to a new topic. */
  resolve(watched: WatchedPartition): PartitionState | number {
    const topic = topicFor(this.#operations, 'Read', watched.topicKey, this.byTopicId);
    if (typeof topic === 'number') return topic;
    const state = topic.partitions[watched.partition];
    if (!state) return errorTable.UNKNOWN_PARTITION.kafka;
    if (!watched.unwatch || topic.id !== watched.topicId) {
      watched.unwatch?.();
      watched.topicId = topic.id;
      watched.unwatch = this.#operations.watch(topic.id, watched.partition, () => {
        this.due.add(watched);
        this.onDue?.();
      });
    }
    return state;
  }

  /** A watch is on one replica. After an error there may be none, or soon another, so `resolve` starts anew. */
  release(watched: WatchedPartition): void {
    watched.unwatch?.();
    watched.unwatch = undefined;
  }

  close(): void {
    for (const partitions of this.#byTopic.values()) {
      for (const watched of partitions.values()) watched.unwatch?.();
    }
    this.#byTopic.clear();
    this.due.clear();
    this.#bytes = 0;
  }

  #findOrAdd(topicKey: string, partition: number): WatchedPartition {
    let partitions = this.#byTopic.get(topicKey);
    if (!partitions) this.#byTopic.set(topicKey, (partitions = new Map()));
    let watched = partitions.get(partition);
    if (!watched) {
      watched = {
        topicKey,
        partition,
        topicId: '',
        unwatch: undefined,
        fetchOffset: 0,
        maxBytes: 0,
        leaderEpoch: -1,
        reportedHighWatermark: undefined,
        reportedLastStableOffset: undefined,
        reportedLogStartOffset: undefined,
      };
      partitions.set(partition, watched);
      this.#bytes += PARTITION_BYTES + topicKey.length;
    }
    return watched;
  }

  #forget(topicKey: string, partition: number): void {
    const partitions = this.#byTopic.get(topicKey);
    const watched = partitions?.get(partition);
    if (!partitions || !watched) return;
    watched.unwatch?.();
    this.due.delete(watched);
    this.#bytes -= PARTITION_BYTES + topicKey.length;
    partitions.delete(partition);
    if (partitions.size === 0) this.#byTopic.delete(topicKey);
  }
}
