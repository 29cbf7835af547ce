/**
 * One journal commit: a header, a table of changes, the appended batches, and zeros up to a block
 * boundary, so that a torn commit never shares a block with an acknowledged one.
 *
 * A batch is not checksummed again. Its entry in the table repeats its first bytes, which are its
 * own checksum, the fields that this leaves out, and enough to know its offsets if it is damaged.
 */
import { crc32c } from '@node-rs/crc32';
import {
  batchField,
  declaredBytesAt,
  hasValidChecksum,
  readInt64,
  writeInt64,
} from '../model/batch-header.ts';
import type { EpochStart, LogName, SegmentLimits } from '../model/log.ts';
import { GrowingBuffer } from './growing-buffer.ts';
import type { LogRecord } from './log-record.ts';
import { BLOCK_BYTES, padded, paddingAfter } from './whole-blocks.ts';

const field = {
  checksum: 0,
  generation: 4,
  block: 12,
  tableBytes: 16,
  batchBytes: 20,
  tableChecksum: 24,
  isLast: 28,
} as const;

const HEADER_BYTES = 29;
const LOG_ID_BYTES = 4;
const BATCH_START_BYTES = batchField.baseTimestamp;
const APPEND = 0;
const OTHER_CHANGE = 1;

/** What happens to a log, other than an append. `describe` comes first, and binds its id to a name. */
export type Change =
  | { readonly type: 'describe'; readonly name: LogName; readonly limits: SegmentLimits }
  | { readonly type: 'truncate'; readonly offset: number }
  | { readonly type: 'trim'; readonly offset: number }
  | { readonly type: 'reset'; readonly offset: number; readonly epochs: readonly EpochStart[] }
  | { readonly type: 'suspect'; readonly isSuspect: boolean }
  /** Its own files now hold all of it, synced. Segments not listed are as last recorded. */
  | { readonly type: 'written'; readonly record: LogRecord }
  | { readonly type: 'delete' };

/** `start` is the table's copy of the batch's first bytes. */
export interface Append {
  readonly type: 'append';
  readonly start: Buffer;
  /** Undefined if it is not as it was written. */
  readonly batch: Buffer | undefined;
}

export interface JournalEntry {
  readonly logId: number;
  readonly change: Change | Append;
}

/** A frame is valid only in the place that it was written for. */
export interface JournalPlace {
  /** Drawn at each start, so that neither an older run's frame nor a record can pass for a frame. */
  readonly salt: number;
  readonly generation: number;
  readonly position: number;
}

export interface FrameHeader {
  /** With the padding. */
  readonly frameBytes: number;
  /** The journal goes on in the next generation's file. */
  readonly isLast: boolean;
}

const headerChecksum = (frame: Buffer, salt: number) =>
  crc32c(frame.subarray(field.generation, HEADER_BYTES), salt);

export class Frame {
  readonly #table = new GrowingBuffer();
  #batches: Buffer[] = [];
  #batchBytes = 0;

  get isEmpty(): boolean {
    return this.#table.length === 0;
  }

  get bytes(): number {
    return padded(HEADER_BYTES + this.#table.length + this.#batchBytes);
  }

  addBatch(logId: number, batch: Buffer): void {
    const at = this.#addEntry(logId, APPEND, BATCH_START_BYTES);
    const table = this.#table.bytes;
    for (let index = 0; index < BATCH_START_BYTES; index++) table[at + index] = batch[index]!;
    this.#batches.push(batch);
    this.#batchBytes += batch.length;
  }

  addChange(logId: number, change: Change): void {
    const text = Buffer.from(JSON.stringify(change));
    const at = this.#addEntry(logId, OTHER_CHANGE, 4);
    this.#table.bytes.writeUInt32BE(text.length, at);
    this.#table.add(text);
  }

  /** Empties the frame into the pieces of one write. */
  take(place: JournalPlace, isLast = false): Buffer[] {
    const table = this.#table.content;
    const head = Buffer.allocUnsafe(HEADER_BYTES + table.length);
    head.set(table, HEADER_BYTES);
    writeInt64(head, place.generation, field.generation);
    head.writeUInt32BE(place.position / BLOCK_BYTES, field.block);
    head.writeUInt32BE(table.length, field.tableBytes);
    head.writeUInt32BE(this.#batchBytes, field.batchBytes);
    head.writeUInt32BE(crc32c(table), field.tableChecksum);
    head[field.isLast] = Number(isLast);
    head.writeUInt32BE(headerChecksum(head, place.salt), field.checksum);

    const pieces = [head, ...this.#batches, paddingAfter(head.length + this.#batchBytes)];
    this.#table.length = 0;
    this.#batches = [];
    this.#batchBytes = 0;
    return pieces;
  }

  #addEntry(logId: number, kind: number, bodyBytes: number): number {
    const at = this.#table.extend(LOG_ID_BYTES + 1 + bodyBytes);
    this.#table.bytes.writeUInt32BE(logId, at);
    this.#table.bytes[at + LOG_ID_BYTES] = kind;
    return at + LOG_ID_BYTES + 1;
  }
}

/** Undefined unless `block` starts a frame that was written for this place. */
export function decodeFrameHeader(block: Buffer, place: JournalPlace): FrameHeader | undefined {
  const isValid =
    block.length >= HEADER_BYTES &&
    readInt64(block, field.generation) === place.generation &&
    block.readUInt32BE(field.block) * BLOCK_BYTES === place.position &&
    block.readUInt32BE(field.checksum) === headerChecksum(block, place.salt);
  if (!isValid) return undefined;
  const bodyBytes = block.readUInt32BE(field.tableBytes) + block.readUInt32BE(field.batchBytes);
  return { frameBytes: padded(HEADER_BYTES + bodyBytes), isLast: block[field.isLast] === 1 };
}

/** Takes a whole frame with a valid header. Undefined if its table is not as it was written. */
export function decodeFrameEntries(frame: Buffer): JournalEntry[] | undefined {
  let batchAt = HEADER_BYTES + frame.readUInt32BE(field.tableBytes);
  const table = frame.subarray(HEADER_BYTES, batchAt);
  if (crc32c(table) !== frame.readUInt32BE(field.tableChecksum)) return undefined;

  const entries: JournalEntry[] = [];
  for (let at = 0; at < table.length;) {
    const logId = table.readUInt32BE(at);
    const body = at + LOG_ID_BYTES + 1;
    if (table[at + LOG_ID_BYTES] === APPEND) {
      at = body + BATCH_START_BYTES;
      const batch = frame.subarray(batchAt, batchAt + declaredBytesAt(table, body));
      const start = table.subarray(body, at);
      const isIntact = start.compare(batch, 0, BATCH_START_BYTES) === 0 && hasValidChecksum(batch);
      batchAt += batch.length;
      entries.push({
        logId,
        change: { type: 'append', start, batch: isIntact ? batch : undefined },
      });
    } else {
      at = body + 4 + table.readUInt32BE(body);
      entries.push({ logId, change: JSON.parse(table.toString('utf8', body + 4, at)) as Change });
    }
  }
  return entries;
}
