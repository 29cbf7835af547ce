import type { Client, Producer, ProducerOptions } from '../client/index.ts';
import { BATCH_HEADER_BYTES } from '../model/batch-header.ts';
import { encodedRecordBytes } from '../model/records.ts';
import type { WriteFlags } from './declare.ts';
import { choosePartitions } from './topic-reader.ts';

/** Enough to keep the cluster busy. A short record takes several times its size in memory. */
const BUFFER_BYTES = 8 * 1024 * 1024;

/** A producer as the flags describe it, and the largest keyless value that its topic takes. */
export async function openProducer(
  client: Client,
  topic: string,
  { partition, acks, compression, timeout }: WriteFlags,
  more: ProducerOptions,
): Promise<{ producer: Producer; maxValueBytes: number }> {
  const description = await client.describeTopic(topic, { copies: false });
  choosePartitions(description, partition);
  const setting = description.settings.find(({ name }) => name === 'max.message.bytes');
  const maxBatchBytes = Number(setting?.value);
  const value = new Uint8Array(maxBatchBytes);
  const framingBytes =
    encodedRecordBytes({ key: null, value, headers: [], timestampMs: 0 }) - value.length;
  const options = {
    acks,
    compression,
    bufferBytes: BUFFER_BYTES,
    deliveryTimeoutMs: timeout,
    ...more,
  };
  return {
    producer: await client.producer(topic, options),
    maxValueBytes: Math.max(0, maxBatchBytes - BATCH_HEADER_BYTES - framingBytes),
  };
}
