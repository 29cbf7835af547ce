import { NO_PRODUCER_ID } from '../model/batch-header.ts';
import type { TopicPartition } from '../model/group-operations.ts';
import type { Uuid } from '../model/ids.ts';
import { PartitionMap } from './partition-map.ts';
import type { CommittedOffset } from './records.ts';

interface Pending {
  readonly producerId: number;
  readonly value: CommittedOffset;
}

/**
 * One group's offsets. Of the records for a partition that count, the last in the log wins, whenever
 * its transaction ended. Compaction keeps that same record, so it never changes the result.
 */
export class OffsetTable {
  readonly committed = new PartitionMap<CommittedOffset>();
  /** What open transactions wrote after the committed offset, in the order of the log. */
  readonly #pending = new PartitionMap<readonly Pending[]>();

  get isEmpty(): boolean {
    return this.committed.isEmpty && this.#pending.isEmpty;
  }

  /** Those with a committed or a pending offset. */
  get partitions(): TopicPartition[] {
    const onlyPending = [...this.#pending].filter(([id, at]) => !this.committed.get(id, at));
    return [...this.committed, ...onlyPending].map(([topicId, partition]) => ({
      topicId,
      partition,
    }));
  }

  /** In a transaction of any producer but that one. */
  isPending(topicId: Uuid, partition: number, exceptProducerId = NO_PRODUCER_ID): boolean {
    const pending = this.#pending.get(topicId, partition);
    return pending?.some(({ producerId }) => producerId !== exceptProducerId) ?? false;
  }

  /** As that producer sees it: its open transaction's offset, or else the committed one. */
  seenBy(
    topicId: Uuid,
    partition: number,
    producerId = NO_PRODUCER_ID,
  ): CommittedOffset | undefined {
    const own = this.#pending
      .get(topicId, partition)
      ?.find((each) => each.producerId === producerId);
    return own?.value ?? this.committed.get(topicId, partition);
  }

  apply(
    topicId: Uuid,
    partition: number,
    value: CommittedOffset | undefined,
    producerId: number,
  ): void {
    if (value && producerId !== NO_PRODUCER_ID) {
      const others = this.#pending
        .get(topicId, partition)
        ?.filter((each) => each.producerId !== producerId);
      return this.#pending.set(topicId, partition, [...(others ?? []), { producerId, value }]);
    }
    this.#pending.delete(topicId, partition);
    if (value) this.committed.set(topicId, partition, value);
    else this.committed.delete(topicId, partition);
  }

  endTransaction(producerId: number, isCommit: boolean): void {
    for (const [topicId, partition, pending] of this.#pending) {
      const at = pending.findIndex((each) => each.producerId === producerId);
      if (at < 0) continue;
      if (isCommit) this.committed.set(topicId, partition, pending[at]!.value);
      const left = isCommit ? pending.slice(at + 1) : pending.toSpliced(at, 1);
      if (left.length > 0) this.#pending.set(topicId, partition, left);
      else this.#pending.delete(topicId, partition);
    }
  }
}
