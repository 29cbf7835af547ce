/** From a produce request to the appends that it asks for. */
import type { keelson } from '#generated/api';
import type { TopicState } from '../../model/cluster.ts';
import { failure, success, type Failure, type Result } from '../../model/errors.ts';
import { quote } from '../../model/ids.ts';
import { partitionForKey } from '../../model/partitioner.ts';
import { encodeBatch, type NewRecord } from '../../model/records.ts';
import { wire, type Received } from './contract.ts';
import { parseHandle, type ProducerHandle } from './producer-handle.ts';
import { checkWholeNumber, invalid, type TopicNeed } from './requests.ts';

export type ProduceRequest = Received<'Produce', 'request'>;

export interface CheckedRequest extends TopicNeed {
  readonly request: ProduceRequest;
  readonly handle: ProducerHandle | undefined;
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
  if (request.producerHandle) {
    handle = parseHandle(request.producerHandle);
    if (!handle || (topicId && topicId !== handle.topicId)) {
      return invalid(`${quote(request.producerHandle)} is not a producer handle for this topic.`);
    }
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
  return success({ request, handle, topic: request.topic, partition: highest, topicId });
}

function checkShape(request: ProduceRequest): Failure | undefined {
  const { records, batches, producerHandle, sequence, expectedOffset } = request;
  if (records.length > 0 === batches.length > 0) {
    return invalid('A request holds either records or batches, and at least one.');
  }
  if (wire.Acks[request.acks] === undefined) return invalid(`acks cannot be ${request.acks}.`);
  if ((producerHandle === '') !== (sequence === null)) {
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
    { request, handle }: CheckedRequest,
    topic: TopicState,
    nowMs: number,
  ): Result<PlannedBatch[]> {
    const { expectedOffset } = request;
    const baseSequence = request.sequence ?? 0;
    const count = handle?.partitionCount ?? topic.partitions.length;
    let turn = handle ? handle.producerId + baseSequence : (this.#turns.get(topic) ?? 0);

    const placesOf = new Map<number, number[]>();
    request.records.forEach(({ partition, key }, place) => {
      const chosen = partition ?? (key === null ? turn++ % count : partitionForKey(key, count));
      const places = placesOf.get(chosen);
      if (places) places.push(place);
      else placesOf.set(chosen, [place]);
    });
    if (expectedOffset !== null && placesOf.size > 1) {
      return invalid('With expected_offset, all records must go to one partition.');
    }
    if (!handle) this.#turns.set(topic, turn % count);

    const producer = handle && { id: handle.producerId, epoch: 0, baseSequence };
    const batches: PlannedBatch[] = [];
    for (const [partition, places] of placesOf) {
      const records = places.map((place) => toNewRecord(request.records[place]!, nowMs));
      batches.push({ partition, data: encodeBatch(records, { producer }), expectedOffset, places });
    }
    return success(batches);
  }
}

function toNewRecord(record: keelson.v1.Record, nowMs: number): NewRecord {
  const { key, value, headers, timestampMs } = record;
  return { key, value, headers, timestampMs: timestampMs ?? nowMs };
}
