/** From a produce request to the appends that it asks for. */
import type { keelson } from '#generated/api';
import type { TopicState } from '../../model/cluster.ts';
import { failure, success, type Failure, type Result } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import type { TransactionClaim } from '../../model/operations.ts';
import { partitionForKey } from '../../model/partitioner.ts';
import { encodeBatch, type BatchOptions, type NewRecord } from '../../model/records.ts';
import { wire, type Received } from './contract.ts';
import { parseHandle, type ProducerHandle } from './producer-handle.ts';
import { checkWholeNumber, invalid, type TopicNeed } from './requests.ts';
import { handleIn, parseTransaction } from './transactions/handles.ts';

export type ProduceRequest = Received<'Produce', 'request'>;

export interface CheckedRequest extends TopicNeed {
  readonly request: ProduceRequest;
  readonly handle: ProducerHandle | undefined;
  readonly transaction: TransactionClaim | undefined;
}

export interface PlannedBatch {
  readonly partition: number;
  readonly data: Uint8Array;
  readonly expectedOffset: number | null;
  /** For plain records, where each of the batch's stood in the request. */
  readonly places?: readonly number[];
}

/** Everything that can be refused without knowing the topic. */
export function checkRequest(request: ProduceRequest): Result<CheckedRequest> {
  const refusal = checkShape(request);
  if (refusal) return refusal;

  let { topicId } = request;
  let highest = 0;
  let handle: ProducerHandle | undefined;
  let transaction: TransactionClaim | undefined;
  if (request.transaction) {
    const open = parseTransaction(request.transaction);
    if (!open.ok) return open;
    transaction = { transactionalId: open.value.transactionalId, enrols: true };
    handle = request.records.length > 0 ? handleIn(open.value, request.topic) : undefined;
    if (request.records.length > 0 && (!handle || (topicId && topicId !== handle.topicId))) {
      return invalid(`Topic ${quote(request.topic)} is not among the topics of BeginTransaction.`);
    }
  } else if (request.producerHandle) {
    handle = parseHandle(request.producerHandle);
    if (!handle || (topicId && topicId !== handle.topicId)) {
      return invalid(`${quote(request.producerHandle)} is not a producer handle for this topic.`);
    }
  }
  if (handle) {
    topicId = handle.topicId;
    highest = handle.partitionCount - 1;
  }
  for (const item of request.batches.length > 0 ? request.batches : request.records) {
    const partition = item.partition ?? 0;
    if (partition < 0) return failure('UNKNOWN_PARTITION', `No topic has partition ${partition}.`);
    highest = Math.max(highest, partition);
    const unusable =
      'expectedOffset' in item
        ? checkWholeNumber('expected_offset', item.expectedOffset)
        : checkWholeNumber('timestamp_ms', item.timestampMs);
    if (unusable) return unusable;
  }
  return success({
    request,
    handle,
    transaction,
    topic: request.topic,
    partition: highest,
    topicId,
  });
}

function checkShape(request: ProduceRequest): Failure | undefined {
  const { records, batches, producerHandle, sequence, expectedOffset } = request;
  if (records.length > 0 === batches.length > 0) {
    return invalid('A request holds either records or batches, and at least one.');
  }
  if (wire.Acks[request.acks] === undefined) return invalid(`acks cannot be ${request.acks}.`);
  if (request.transaction) {
    if (producerHandle) return invalid('transaction takes the place of producer_handle.');
    if (request.acks > wire.Acks.ACKS_ALL) return invalid('A transaction needs ACKS_ALL.');
    if (records.length > 0 === (sequence === null)) {
      return invalid('In a transaction, records need a sequence, and batches carry their own.');
    }
  } else if ((producerHandle === '') !== (sequence === null)) {
    return invalid('producer_handle and sequence go together.');
  }
  if (batches.length > 0 && (producerHandle || expectedOffset !== null)) {
    return invalid('An encoded batch carries its own producer and expected_offset.');
  }
  return (
    checkWholeNumber('sequence', sequence) ??
    checkWholeNumber('expected_offset', expectedOffset) ??
    checkWholeNumber('timeout_ms', request.timeoutMs)
  );
}

/** Turns plain records into one batch for each partition. */
export class RecordRouter {
  /** The next partition for a record with no key. It goes when the topic's state does. */
  readonly #turns = new WeakMap<TopicState, number>();

  plan(
    { request, handle, transaction }: CheckedRequest,
    topic: TopicState,
    nowMs: number,
  ): Result<PlannedBatch[]> {
    const baseSequence = request.sequence ?? 0;
    const count = handle?.partitionCount ?? topic.partitions.length;
    const turn = handle ? handle.producerId + baseSequence : (this.#turns.get(topic) ?? 0);
    const rotation = { count, turn };
    const producer = handle && {
      id: handle.producerId,
      epoch: handle.producerEpoch ?? 0,
      baseSequence,
    };
    const planned = batchRecords(request, rotation, nowMs, {
      producer,
      transactional: !!transaction,
    });
    if (planned.ok && !handle) this.#turns.set(topic, rotation.turn % count);
    return planned;
  }
}

/** Each record with no key and no partition takes the rotation's turn, and moves it on. */
export function batchRecords(
  { records, expectedOffset }: Pick<ProduceRequest, 'records' | 'expectedOffset'>,
  rotation: { readonly count: number; turn: number },
  nowMs: number,
  options?: BatchOptions,
): Result<PlannedBatch[]> {
  const { count } = rotation;
  const placesOf = new Map<number, number[]>();
  records.forEach(({ partition, key }, place) => {
    const chosen =
      partition ?? (key === null ? rotation.turn++ % count : partitionForKey(key, count));
    const places = placesOf.get(chosen);
    if (places) places.push(place);
    else placesOf.set(chosen, [place]);
  });
  if (expectedOffset !== null && placesOf.size > 1) {
    return invalid('With expected_offset, all records must go to one partition.');
  }
  return success(
    Array.from(placesOf, ([partition, places]) => {
      const batch = places.map((place) => toNewRecord(records[place]!, nowMs));
      return { partition, data: encodeBatch(batch, options), expectedOffset, places };
    }),
  );
}

function toNewRecord(record: keelson.v1.Record, nowMs: number): NewRecord {
  const { key, value, headers, timestampMs } = record;
  return { key, value, headers, timestampMs: timestampMs ?? nowMs };
}
