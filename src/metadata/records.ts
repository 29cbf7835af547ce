/** Metadata records, and the batches that carry them. */
import { wire } from '#generated/internal';
import type { BrokerState, PartitionState } from '../model/cluster.ts';
import type { Uuid } from '../model/ids.ts';
import { invariant } from '../model/invariant.ts';
import { decodeBatch, encodeBatch } from '../model/records.ts';

export type NewRecord = wire.MetadataRecord.$Properties;

export function brokerRecord({ endpoints, ...broker }: BrokerState): NewRecord {
  const {
    peer: peerAddress,
    grpc: grpcAddress,
    kafka: kafkaAddress,
    kafkaListeners = {},
  } = endpoints;
  return { broker: { ...broker, peerAddress, grpcAddress, kafkaAddress, kafkaListeners } };
}

export function topicRecord(
  topic: Required<Omit<wire.TopicRecord.$Properties, '$unknowns'>>,
): NewRecord {
  return { topic };
}

export function partitionRecord(
  topicId: Uuid,
  partition: number,
  state: PartitionState,
): NewRecord {
  const { leader, leaderEpoch, partitionEpoch, lostDiskId, startOffset } = state;
  const move = state.move && { ...state.move, from: [...state.move.from], to: [...state.move.to] };
  const recovery = state.recovery && {
    ...state.recovery,
    abandoned: [...state.recovery.abandoned],
  };
  // One batch may have tens of thousands, and a spread with further fields takes V8's slow path.
  const record = {
    topicId,
    partition,
    replicas: [...state.replicas],
    isr: [...state.isr],
    doubted: [...state.doubted],
    leader,
    leaderEpoch,
    partitionEpoch,
    lostDiskId,
    startOffset,
    move,
    recovery,
  } satisfies Record<keyof PartitionState | 'topicId' | 'partition', unknown>;
  return { partition: record };
}

export function encodeRecords(records: readonly NewRecord[], timestampMs: number): Buffer {
  return encodeBatch(
    records.map((record) => {
      const value = wire.MetadataRecord.encode(record).finish();
      return { key: null, value, headers: [], timestampMs };
    }),
  );
}

export function decodeRecords(batch: Buffer): wire.MetadataRecord[] {
  return decodeBatch(batch).map(({ value }) => {
    invariant(value, 'a metadata record has a value');
    return wire.MetadataRecord.decode(value);
  });
}
