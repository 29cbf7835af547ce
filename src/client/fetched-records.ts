import { baseOffsetOf } from '../model/batch-header.ts';
import { checkIntact } from '../model/batch-validation.ts';
import { KeelsonError } from '../model/errors.ts';
import { RecordCursor } from '../model/record-cursor.ts';
import { bytesOf } from './consume-stream.ts';
import { BadRecordError, PartitionError } from './consumer-errors.ts';
import type { ConsumerRecord } from './consumer-options.ts';
import { nameOf, type HeldPartition } from './held-partition.ts';
import type { Deserializers } from './serialization.ts';

/** What one response had for one partition. */
interface Chunk {
  readonly held: HeldPartition;
  readonly generation: number;
  readonly batches: readonly Buffer[];
  readonly nextOffset: number;
  /** Why the partition cannot be read beyond these batches. */
  error: PartitionError | undefined;
}

/** The records that a consumer has fetched, which stay encoded until they are handed out. */
export class FetchedRecords<Key, Value> {
  /** Counts the application's requests for records. Each says that it has finished with the last. */
  round = 0;
  readonly #deserializers: Deserializers<Key, Value> | undefined;
  readonly #free: (bytes: number) => void;
  readonly #chunks: Chunk[] = [];
  /** The place in the first chunk. The cursor is at a record that is yet to be looked at. */
  #batchIndex = 0;
  #baseOffset = 0;
  #cursor: RecordCursor | undefined;

  constructor(deserializers: Deserializers<Key, Value> | undefined, free: (bytes: number) => void) {
    this.#deserializers = deserializers;
    this.#free = free;
  }

  add(
    held: HeldPartition,
    batches: readonly Buffer[],
    nextOffset: number,
    error?: PartitionError,
  ): void {
    this.#chunks.push({ held, generation: held.generation, batches, nextOffset, error });
    held.fetchedOffset = nextOffset;
  }

  /** The next record, or the error that stands in its place each time, until that is dealt with. */
  take(): ConsumerRecord<Key, Value> | PartitionError | undefined {
    for (let chunk; (chunk = this.#chunks[0]);) {
      const { held } = chunk;
      if (chunk.generation === held.generation) {
        const offset = this.#findRecord(chunk);
        if (offset !== undefined) return this.#handOut(held, offset, this.#cursor!);
        if (chunk.error) return chunk.error;
        held.position = chunk.nextOffset;
      }
      this.#chunks.shift();
      this.#batchIndex = 0;
      this.#cursor = undefined;
      this.#free(bytesOf(chunk.batches));
    }
    return undefined;
  }

  /** Lets `take` pass the error that it has just given. */
  dismissError(): void {
    this.#chunks[0]!.error = undefined;
  }

  /** Leaves the cursor at the first record from the partition's position on, and gives its offset. */
  #findRecord(chunk: Chunk): number | undefined {
    const { held, batches, nextOffset } = chunk;
    try {
      for (;;) {
        const cursor = this.#cursor;
        if (cursor) {
          const offset = this.#baseOffset + cursor.offsetDelta;
          if (offset >= held.position) return offset < nextOffset ? offset : undefined;
          if (!cursor.next()) this.#cursor = undefined;
        } else if (this.#batchIndex < batches.length) this.#open(batches[this.#batchIndex++]!);
        else return undefined;
      }
    } catch (cause) {
      const { code, message } = cause as KeelsonError;
      chunk.error = new PartitionError(code, { ...nameOf(held), offset: held.position }, message, {
        cause,
      });
      this.#batchIndex = batches.length;
      return (this.#cursor = undefined);
    }
  }

  #open(batch: Buffer): void {
    const damage = checkIntact(batch);
    if (damage) throw KeelsonError.from(damage);
    const cursor = new RecordCursor(batch);
    this.#baseOffset = baseOffsetOf(batch);
    this.#cursor = cursor.next() ? cursor : undefined;
  }

  #handOut(held: HeldPartition, offset: number, cursor: RecordCursor) {
    const { topic, partition } = held;
    const key = cursor.key();
    const value = cursor.value();
    const headers = cursor.headers() as ConsumerRecord['headers'];
    const { timestampMs } = cursor;
    const record = {
      topic,
      partition,
      offset,
      timestampMs,
      key: key as Key | null,
      value: value as Value | null,
      headers,
    };
    const deserializers = this.#deserializers;
    try {
      if (key && deserializers?.key) record.key = deserializers.key.deserialize(key, topic);
      if (value && deserializers?.value)
        record.value = deserializers.value.deserialize(value, topic);
    } catch (cause) {
      return new BadRecordError({ ...record, key, value }, cause);
    }
    held.handOut(offset, this.round);
    return record;
  }
}
