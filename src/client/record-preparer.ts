import { KeelsonError } from '../model/errors.ts';
import { encodedRecordBytes, type NewRecord } from '../model/records.ts';
import type { Clock } from '../platform/ports.ts';
import { messageOf, notify } from './callbacks.ts';
import { toNewRecord, type Bytes, type RecordInput } from './inputs.ts';
import type { ProducerOptions, ProducerRecord, SendCallback } from './producer-options.ts';
import type { Serializer, Serializers } from './serialization.ts';

/** A record as bytes, with where it is to go. */
export interface PreparedRecord {
  readonly topic: string;
  readonly record: NewRecord;
  /** The most that it adds to a batch. */
  readonly bytes: number;
  /** A custom partitioner has to wait until the topic's partition count is known. */
  readonly partition: number | undefined | ((partitionCount: number) => number | undefined);
  readonly listener: SendCallback | undefined;
}

/** Runs the application's code on a record: the interceptors, and then the serializers. */
export class RecordPreparer<Key, Value> {
  readonly #defaultTopic: string | undefined;
  readonly #options: ProducerOptions<Key, Value>;
  readonly #clock: Clock;

  constructor(topic: string | undefined, options: ProducerOptions<Key, Value>, clock: Clock) {
    this.#defaultTopic = topic;
    this.#options = options;
    this.#clock = clock;
  }

  /** Throws a `KeelsonError` if the record is refused. */
  prepare(
    given: ProducerRecord<Key, Value>,
    listener?: SendCallback,
    nowMs = this.#clock.now(),
  ): PreparedRecord {
    const { interceptors, serializers, partitioner } = this.#options;
    const input = interceptors ? this.#intercept(given) : given;
    const topic = input.topic ?? this.#defaultTopic;
    if (typeof topic !== 'string') {
      const message = 'The record names no topic, and the producer was not opened for one.';
      throw new KeelsonError('INVALID_RECORD', message);
    }
    const record = toNewRecord(serializeRecord(serializers, input, topic), nowMs);
    return {
      topic,
      record,
      bytes: encodedRecordBytes(record),
      partition: input.partition ?? (partitioner && this.#partitionerOf({ ...input, topic })),
      listener: interceptors ? this.#acknowledgerOf(input, listener) : listener,
    };
  }

  #intercept(record: ProducerRecord<Key, Value>): ProducerRecord<Key, Value> {
    return this.#options.interceptors!.reduce(
      (sofar, each) => refusing('An interceptor', () => each.onSend?.(sofar)) ?? sofar,
      record,
    );
  }

  #partitionerOf(record: ProducerRecord<Key, Value> & { topic: string }) {
    return (count: number) =>
      refusing('The partitioner', () => this.#options.partitioner!(record, count));
  }

  #acknowledgerOf(record: ProducerRecord<Key, Value>, listener?: SendCallback): SendCallback {
    return (error, position) => {
      for (const each of this.#options.interceptors!) {
        notify(() => each.onAcknowledgement?.(record, error, position));
      }
      listener?.(error, position);
    };
  }
}

export function serializeRecord<Key, Value>(
  serializers: Serializers<Key, Value> | undefined,
  input: RecordInput<Key, Value>,
  topic: string,
): RecordInput {
  if (!serializers) return input as RecordInput;
  return {
    key: serialize(serializers.key, input.key, topic),
    value: serialize(serializers.value, input.value, topic),
    headers: input.headers,
    timestampMs: input.timestampMs,
  };
}

function serialize<Value>(
  serializer: Serializer<Value> | undefined,
  value: Value | null | undefined,
  topic: string,
): Bytes {
  if (!serializer || value === null || value === undefined) return value as Bytes;
  return refusing('A serializer', () => serializer.serialize(value, topic));
}

function refusing<Value>(who: string, step: () => Value): Value {
  try {
    return step();
  } catch (cause) {
    const message = `${who} refused the record: ${messageOf(cause)}`;
    throw new KeelsonError('INVALID_RECORD', message, 'failed', { cause });
  }
}
