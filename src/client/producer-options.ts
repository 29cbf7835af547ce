import { compressions } from '../model/compression/codecs.ts';
import { KeelsonError } from '../model/errors.ts';
import type { Compression } from '../model/records.ts';
import { MAX_BATCH_BYTES } from '../model/settings.ts';
import {
  acksToWire,
  MAX_INT32,
  offsetNumber,
  oneOf,
  wholeNumber,
  type Acks,
  type Bytes,
  type RecordInput,
  type TopicPartition,
} from './inputs.ts';
import type { BatchOutcome } from './partition-queue.ts';
import type { Serializers } from './serialization.ts';

export interface ProducerRecord<Key = Bytes, Value = Bytes> extends RecordInput<Key, Value> {
  /** Left out, it is the topic that the producer was opened for. */
  readonly topic?: string | undefined;
  /** Left out, the partitioner decides, or else the key, or else the partitions take turns. */
  readonly partition?: number | undefined;
}

export interface RecordPosition extends TopicPartition {
  /** -1 with `acks: 'none'`. */
  readonly offset: number;
}

/** Gets an error or a position, never both. */
export type SendCallback = (error: KeelsonError | undefined, position?: RecordPosition) => void;

export interface ProducerInterceptor<Key = Bytes, Value = Bytes> {
  /** Runs before the serializers. It may return another record, or throw to refuse this one. */
  onSend?(record: ProducerRecord<Key, Value>): ProducerRecord<Key, Value> | void;
  /** Hears what became of each record that was taken, before the sender of the record does. */
  onAcknowledgement?(
    record: ProducerRecord<Key, Value>,
    error: KeelsonError | undefined,
    position?: RecordPosition,
  ): void;
}

/** Returns undefined to leave the choice to the key, or to the rotation. */
export type Partitioner<Key = Bytes, Value = Bytes> = (
  record: ProducerRecord<Key, Value> & { readonly topic: string },
  partitionCount: number,
) => number | undefined;

export interface ProducerOptions<Key = Bytes, Value = Bytes> {
  readonly interceptors?: readonly ProducerInterceptor<Key, Value>[] | undefined;
  readonly serializers?: Serializers<Key, Value> | undefined;
  readonly partitioner?: Partitioner<Key, Value> | undefined;
  /** With `all`, the default, the producer is idempotent and pipelines its batches. */
  readonly acks?: Acks | undefined;
  readonly compression?: Compression | undefined;
  /** The size at which a batch is closed, before compression. The default is 256 KiB. */
  readonly batchBytes?: number | undefined;
  /** How long a batch waits for more records. By default, only until the event loop's next turn. */
  readonly lingerMs?: number | undefined;
  /** With this much unsettled, `send` waits and `write` returns false. The default is 32 MiB. */
  readonly bufferBytes?: number | undefined;
  /** How long `send` waits for room in the buffer before it fails. The default is a minute. */
  readonly maxBlockMs?: number | undefined;
  /** A batch is not tried again once it is this old. The default is two minutes. */
  readonly deliveryTimeoutMs?: number | undefined;
  /** Hears what became of every record outside a transaction, a batch at a time and in order. */
  readonly onOutcome?: ((outcome: BatchOutcome) => void) | undefined;
  /** Allows `transaction`, and fences every earlier producer with this id. */
  readonly transactionalId?: string | undefined;
  /** The cluster aborts a transaction that is open for longer. The default is a minute. */
  readonly transactionTimeoutMs?: number | undefined;
}

export function producerSettings<Key, Value>(options: ProducerOptions<Key, Value>) {
  const idempotent = (options.acks ?? 'all') === 'all';
  if (options.transactionalId !== undefined && !idempotent) {
    throw new KeelsonError('INVALID_REQUEST', 'A producer with a transactionalId needs acks: all.');
  }
  return {
    acks: acksToWire(options.acks ?? 'all'),
    idempotent,
    compression: oneOf('compression', options.compression ?? 'none', compressions),
    batchBytes: wholeNumber('batchBytes', options.batchBytes ?? 256 * 1024, MAX_BATCH_BYTES),
    lingerMs: wholeNumber('lingerMs', options.lingerMs ?? 0),
    bufferBytes: offsetNumber('bufferBytes', options.bufferBytes ?? 32 * 1024 * 1024),
    maxBlockMs: wholeNumber('maxBlockMs', options.maxBlockMs ?? 60_000),
    deliveryTimeoutMs: wholeNumber('deliveryTimeoutMs', options.deliveryTimeoutMs ?? 120_000),
    onOutcome: options.transactionalId === undefined ? options.onOutcome : undefined,
    transactionalId: options.transactionalId,
    transactionTimeoutMs: wholeNumber(
      'transactionTimeoutMs',
      options.transactionTimeoutMs ?? 60_000,
      MAX_INT32,
      1,
    ),
  };
}

export type ProducerSettings = ReturnType<typeof producerSettings>;
