/** What a reader is shown of stored batches. `Read`, `Poll` and `Consume` all go through here. */
import type { keelson } from '#generated/api';
import { baseOffsetOf, endOffsetOf, recordCountOf } from '../../../model/batch-header.ts';
import { checkIntact } from '../../../model/batch-validation.ts';
import type { Failure } from '../../../model/errors.ts';
import { BatchFilter } from '../../../model/markers.ts';
import type { Fetched, Isolation } from '../../../model/operations.ts';
import { RecordCursor, type RecordHeader } from '../../../model/record-cursor.ts';
import type { Room } from './room.ts';

/** `raw` is every batch. The others leave out markers, and the aborted ones that the fetch names. */
export type Form = 'records' | 'batches' | 'raw';

type WireRecord = keelson.v1.StoredRecord.$Properties;

export interface Taken {
  readonly records: WireRecord[];
  readonly batches: Buffer[];
  /** Why nothing more can be taken, now or later. */
  failure?: Failure | undefined;
}

/** The most that protobuf adds to a batch, to a record's key and value, and to a header's. */
const BATCH_BYTES = 8;
const RECORD_BYTES = 40;
const HEADER_BYTES = 16;

export const readableEndOf = (fetched: Fetched, isolation: Isolation): number =>
  isolation === 'committed' ? fetched.lastStableOffset : fetched.highWatermark;

/** The part of one fetch that has not been sent yet. It may take many responses. */
export class Unread {
  readonly fetched: Fetched;
  /** Everything before it was taken, or is not to be shown. */
  offset: number;
  readonly #form: Form;
  readonly #endOffset: number;
  readonly #filter: BatchFilter;
  #batchAt = 0;
  /** Stands on a record of the present batch that found no room. */
  #cursor: RecordCursor | undefined;

  constructor(fetched: Fetched, form: Form, offset: number, endOffset = Infinity) {
    this.fetched = fetched;
    this.offset = offset;
    this.#form = form;
    this.#filter = new BatchFilter(fetched.aborted);
    this.#endOffset = endOffset;
  }

  get isSpent(): boolean {
    return this.#batchAt === this.fetched.batches.length || this.offset >= this.#endOffset;
  }

  /** `ownBytes` is what the response has spent on this partition, and any response would. */
  take(room: Room, ownBytes = 0): Taken {
    const taken: Taken = { records: [], batches: [] };
    for (; !this.isSpent; this.#batchAt++) {
      const batch = this.fetched.batches[this.#batchAt]!;
      if (this.#shows(batch)) {
        const isWhole =
          this.#form === 'records'
            ? this.#takeRecords(batch, room, ownBytes, taken)
            : this.#takeBatch(batch, room, ownBytes, taken);
        if (!isWhole) break;
      }
      this.offset = Math.min(endOffsetOf(batch), this.#endOffset);
    }
    return taken;
  }

  #shows(batch: Buffer): boolean {
    if (this.#cursor || this.#form === 'raw') return true;
    return !this.#filter.skips(batch) && recordCountOf(batch) > 0;
  }

  #takeBatch(batch: Buffer, room: Room, ownBytes: number, taken: Taken): boolean {
    const bytes = batch.length + BATCH_BYTES;
    if (room.admit(bytes, recordCountOf(batch))) return taken.batches.push(batch) > 0;
    taken.failure = room.checkFits('batch', this.offset, ownBytes + bytes);
    return false;
  }

  #takeRecords(batch: Buffer, room: Room, ownBytes: number, taken: Taken): boolean {
    let cursor = this.#cursor;
    this.#cursor = undefined;
    if (!cursor) {
      if (room.isFull || (taken.failure = checkIntact(batch))) return false;
      cursor = new RecordCursor(batch);
      cursor.next();
    }
    const baseOffset = baseOffsetOf(batch);
    do {
      const offset = baseOffset + cursor.offsetDelta;
      if (offset < this.offset) continue;
      if (offset >= this.#endOffset) break;
      const key = cursor.key();
      const value = cursor.value();
      const headers = cursor.headers() as RecordHeader[];
      let bytes = RECORD_BYTES + (key?.length ?? 0) + (value?.length ?? 0);
      for (const header of headers) {
        bytes += HEADER_BYTES + Buffer.byteLength(header.key) + (header.value?.length ?? 0);
      }
      if (!room.admit(bytes, 1)) {
        this.#cursor = cursor;
        this.offset = offset;
        taken.failure = room.checkFits('record', offset, ownBytes + bytes);
        return false;
      }
      taken.records.push({ offset, key, value, headers, timestampMs: cursor.timestampMs });
    } while (cursor.next());
    return true;
  }
}
