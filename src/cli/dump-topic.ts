import { inspect } from 'node:util';
import type { Client, StoredRecord } from '../client/index.ts';
import { decodeGroupRecord } from '../groups/records.ts';
import { decodeRecords } from '../metadata/records.ts';
import * as header from '../model/batch-header.ts';
import { KeelsonError } from '../model/errors.ts';
import { OFFSETS_TOPIC, TRANSACTIONS_TOPIC } from '../model/internal-topics.ts';
import { decodeMarker, isMarker, isTransactional } from '../model/markers.ts';
import { compressionOf, decodeBatch } from '../model/records.ts';
import { decodeEntries } from '../transactions/records.ts';
import { counted, printed } from './output.ts';
import { jsonBytes, jsonRecord } from './record-lines.ts';
import { findSpans, type ReadFlags } from './topic-reader.ts';

const METADATA_LOG = '__cluster_metadata';

/** What each record of a batch means, for the logs that Keelson writes itself. */
const decoders = new Map<string, (batch: Buffer, records: StoredRecord[]) => readonly object[]>([
  [METADATA_LOG, decodeRecords],
  [TRANSACTIONS_TOPIC, decodeEntries],
  [OFFSETS_TOPIC, (_, records) => records.map(decodeGroupRecord)],
]);

/** Prints every batch up to the high watermark. */
export async function dumpTopic(client: Client, topic: string, flags: ReadFlags): Promise<void> {
  for await (const [partition, batch] of batchesOf(client, topic, flags)) {
    const shown = describeBatch(topic, partition, batch);
    if (!(await printed(`${flags.json ? JSON.stringify(shown) : textOf(shown)}\n`))) return;
  }
}

async function* batchesOf(client: Client, topic: string, flags: ReadFlags) {
  if (topic === METADATA_LOG) {
    const from = flags.from === 'start' ? 0 : flags.from;
    if (typeof from !== 'number') {
      throw new KeelsonError(
        'INVALID_REQUEST',
        'For the metadata log, --from is start or an offset.',
      );
    }
    for await (const batch of client.readMetadataLog(from)) yield [0, batch] as const;
    return;
  }
  const spans = await findSpans(client, topic, { ...flags, isolation: 'read_uncommitted' });
  for (const { partition, from, until } of spans) {
    if (from === until) continue;
    for await (const batch of client.readBatches(topic, partition, { from, until })) {
      yield [partition, batch] as const;
    }
  }
}

function describeBatch(topic: string, partition: number, batch: Buffer) {
  const marker = decodeMarker(batch);
  const records = isMarker(batch) ? [] : decodeBatch(batch);
  const decoded = records.length > 0 ? decoders.get(topic)?.(batch, records) : undefined;
  return {
    partition,
    baseOffset: header.baseOffsetOf(batch),
    lastOffset: header.endOffsetOf(batch) - 1,
    leaderEpoch: header.leaderEpochOf(batch),
    bytes: batch.length,
    compression: compressionOf(batch),
    producerId: header.producerIdOf(batch),
    producerEpoch: header.producerEpochOf(batch),
    baseSequence: header.baseSequenceOf(batch),
    transactional: isTransactional(batch),
    marker: marker
      ? { type: marker.commit ? 'commit' : 'abort', coordinatorEpoch: marker.coordinatorEpoch }
      : null,
    records: records.map((record, index) => {
      const { offset, timestampMs } = record;
      return decoded
        ? { offset, timestampMs, ...(plain(decoded[index]) as object) }
        : jsonRecord(record);
    }),
  };
}

/** A decoded message as JSON would have it, with its bytes shown as a record's are. */
function plain(value: unknown): unknown {
  if (typeof value !== 'object' || value === null) return value ?? null;
  if (value instanceof Uint8Array) return jsonBytes(value);
  if (Array.isArray(value)) return value.map(plain);
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, plain(field)]));
}

function textOf(batch: ReturnType<typeof describeBatch>): string {
  const { baseOffset, lastOffset, producerId, marker, records } = batch;
  const producer = `producer ${producerId} epoch ${batch.producerEpoch}`;
  const facts = [
    `partition ${batch.partition}`,
    baseOffset === lastOffset ? `offset ${baseOffset}` : `offsets ${baseOffset}-${lastOffset}`,
    `leader epoch ${batch.leaderEpoch}`,
    producerId !== header.NO_PRODUCER_ID &&
      (marker ? producer : `${producer} sequence ${batch.baseSequence}`),
    marker && `${marker.type.toUpperCase()} marker of coordinator epoch ${marker.coordinatorEpoch}`,
    !marker && batch.transactional && 'transactional',
    !marker && `${counted(records.length, 'record')} in ${counted(batch.bytes, 'byte')}`,
    batch.compression !== 'none' && batch.compression,
  ];
  const style = { breakLength: Infinity, depth: null, compact: true, maxStringLength: 200 };
  const lines = records.map(({ offset, ...rest }) => `  ${offset}: ${inspect(rest, style)}`);
  return [facts.filter(Boolean).join(', '), ...lines].join('\n');
}
