/** Records and batches, in words. */
import type { wire } from '#generated/internal';
import { decodeGroupRecord } from '../../../groups/records.ts';
import { decodeRecords } from '../../../metadata/records.ts';
import * as header from '../../../model/batch-header.ts';
import { isFiller } from '../../../model/filler.ts';
import type { TopicPartitions } from '../../../model/group-operations.ts';
import { OFFSETS_TOPIC, TRANSACTIONS_TOPIC } from '../../../model/internal-topics.ts';
import { decodeMarker, isMarker, isTransactional } from '../../../model/markers.ts';
import { decodeBatch, type StoredRecord } from '../../../model/records.ts';
import { decodeEntries } from '../../../transactions/records.ts';
import { METADATA_LOG, type Batch, type TransactionEntry } from './trace.ts';

const MAX_VALUE_CHARACTERS = 48;
const MAX_RECORDS = 64;
const MAX_LISTED = 3;

type Bytes = Uint8Array | null | undefined;

/** A workload pads its values with dots. */
export function valueText({ key, value }: { key?: Bytes; value?: Bytes }): string {
  const text = (bytes: Uint8Array) => Buffer.from(bytes.subarray(0, 256)).toString();
  const whole = value
    ? text(value).replace(/(?<=:\d+)\.+$/, '')
    : `deletion of ${key ? text(key) : '?'}`;
  const characters = Array.from(whole);
  if (characters.length <= MAX_VALUE_CHARACTERS) return whole;
  return `${characters.slice(0, MAX_VALUE_CHARACTERS - 1).join('')}…`;
}

export function listed(texts: readonly string[]): string {
  const more = texts.length - MAX_LISTED;
  return texts.slice(0, MAX_LISTED).join(', ') + (more > 0 ? ` and ${more} more` : '');
}

export const quoted = (texts: readonly string[]): string => listed(texts.map((one) => `“${one}”`));

export function producerText({ producer, sequence }: Pick<Batch, 'producer' | 'sequence'>): string {
  if (!producer) return 'no producer id';
  const numbered = sequence === undefined ? '' : `, sequence ${sequence}`;
  return `PID ${producer.id}, epoch ${producer.epoch}${numbered}`;
}

/** Knows the topics' names, since records and messages carry only their ids. */
export class BatchWords {
  readonly topicNames = new Map<string, string>();

  /** A partition, as errors name it. The metadata log has no topic id. */
  logName(topicId: string, partition: number): string {
    return topicId ? `${this.topicNames.get(topicId) ?? 'a new topic'}/${partition}` : METADATA_LOG;
  }

  logNames(topics: readonly TopicPartitions[]): string[] {
    return topics.flatMap(({ topicId, partitions }) =>
      partitions.map((partition) => this.logName(topicId, partition)),
    );
  }

  describe(log: string, bytes: Buffer): Omit<Batch, 'previous'> {
    const [id, sequence] = [header.producerIdOf(bytes), header.baseSequenceOf(bytes)];
    const offset = header.baseOffsetOf(bytes);
    const batch = {
      offset,
      endOffset: header.endOffsetOf(bytes),
      leaderEpoch: header.leaderEpochOf(bytes),
      producer: id < 0 ? undefined : { id, epoch: header.producerEpochOf(bytes) },
    };
    if (isFiller(bytes)) return { ...batch, records: [] };
    if (isMarker(bytes)) {
      const role = decodeMarker(bytes)?.commit === false ? 'abort' : 'commit';
      return { ...batch, role, records: [[offset, role.toUpperCase()]] };
    }
    const stored = decodeBatch(bytes).slice(0, MAX_RECORDS);
    const entry = log.startsWith(`${TRANSACTIONS_TOPIC}/`) ? this.#entryOf(bytes) : undefined;
    const texts = entry ? [entry.state] : this.#textsOf(log, bytes, stored);
    return {
      ...batch,
      records: stored.map((record, index) => [record.offset, texts[index] ?? '']),
      sequence: sequence < 0 ? undefined : sequence,
      role: isTransactional(bytes) ? 'transactional' : undefined,
      entry,
      commits: log.startsWith(`${OFFSETS_TOPIC}/`) ? this.#commitsIn(stored) : undefined,
    };
  }

  #commitsIn(stored: readonly StoredRecord[]): Batch['commits'] {
    return stored
      .map(decodeGroupRecord)
      .flatMap(({ kind, groupId: group, id, partition, value }) =>
        kind === 'offset' && value
          ? { group, log: this.logName(id, partition), offset: value.offset }
          : [],
      );
  }

  #textsOf(log: string, bytes: Buffer, stored: readonly StoredRecord[]): string[] {
    if (log === METADATA_LOG) return decodeRecords(bytes).map((one) => this.#metadataText(one));
    if (!log.startsWith(`${OFFSETS_TOPIC}/`)) return stored.map(valueText);
    return stored.map(decodeGroupRecord).map((record) => {
      if (record.kind === 'milestone') return `group epoch ${record.value?.epoch ?? 'ends'}`;
      if (record.kind !== 'offset') return record.kind;
      return `${this.logName(record.id, record.partition)} → ${record.value?.offset ?? 'none'}`;
    });
  }

  #entryOf(bytes: Buffer): TransactionEntry | undefined {
    const [first] = decodeEntries(bytes);
    if (!first) return undefined;
    const { state = 'Dead', producer = { id: -1, epoch: -1 }, topics = [] } = first.record ?? {};
    const { id: producerId, epoch } = producer;
    const partitions = this.logNames(topics);
    return { transactionalId: first.transactionalId, state, producerId, epoch, partitions };
  }

  #metadataText({ kind, topic, broker, partition, deletion, epochBegan }: wire.MetadataRecord) {
    if (topic) this.topicNames.set(topic.id, topic.name);
    if (topic) return `topic ${topic.name}`;
    if (deletion) return `delete ${deletion.name}`;
    if (broker) return `node ${broker.id} ${broker.fenced ? 'fenced' : 'live'}`;
    if (partition) {
      const log = this.logName(partition.topicId, partition.partition);
      return `${log}: ${partition.leader < 0 ? 'no leader' : `led by ${partition.leader}`}`;
    }
    if (kind === 'epochBegan') return `node ${epochBegan} is controller`;
    return kind === 'nextProducerId' ? 'producer ids' : (kind ?? '');
  }
}
