/** All that a node must know to serve a member's next call. The caller keeps it, as text. */
import type protobuf from 'protobufjs/minimal.js';
import { KeelsonError } from '../../../model/errors.ts';
import {
  JOIN_EPOCH,
  type MemberClaim,
  type TopicPartition,
} from '../../../model/group-operations.ts';
import { quote, type Uuid } from '../../../model/ids.ts';
import { MAX_INT32, seal, unseal, within } from '../sealed-text.ts';

/** As an offset: not known yet. As a floor: the group had committed nothing. */
export const NO_OFFSET = -1;
/** As a floor: the member has sought, so the committed offset may be anywhere. */
export const SOUGHT = -2;

export interface Place extends TopicPartition {
  /** The next offset to read. */
  offset: number;
  /**
   * Where the last records that the member was given ended, or before any, the committed offset.
   * From here to `offset` there is nothing to read.
   */
  floor: number;
  isRevoked: boolean;
  /** Set if the response that carried the cursor moved it: what both numbers were before. */
  before?: { readonly offset: number; readonly floor: number } | undefined;
}

export interface Cursor {
  /** Empty for a reader with no group. */
  readonly groupId: string;
  readonly member: MemberClaim;
  /** Counts the responses that had records. */
  readonly serial: number;
  /** Once the member has sought, its commits may go back. */
  readonly hasSought: boolean;
  /** The one that was served longest ago comes first. */
  readonly places: Iterable<Place>;
}

export interface ParsedCursor extends Cursor {
  readonly places: readonly Place[];
}

const REVOKED = 1;
const MOVED = 2;
const FLAG_BITS = 2;

/** The most text that the header, a topic and a place take, with base64's third on top. */
export function cursorBytes({ groupId, member }: Cursor, topics: number, places: number): number {
  const textBytes = Buffer.byteLength(groupId + member.memberId + (member.instanceId ?? ''));
  return Math.ceil(((32 + textBytes + 23 * topics + 42 * places) * 4) / 3);
}

export const formatCursor = (cursor: Cursor): string =>
  seal('cursor', (writer) => write(writer, cursor));

function write(
  writer: protobuf.Writer,
  { groupId, member, serial, hasSought, places }: Cursor,
): void {
  writer
    .string(groupId)
    .string(member.memberId)
    .string(member.instanceId ?? '');
  writer.uint32(member.epoch).uint32(serial).bool(hasSought);
  // A floor is mostly its offset, so it is written as their distance.
  const writeOffsets = ({ offset, floor }: Pick<Place, 'offset' | 'floor'>) =>
    writeNumber(writeNumber(writer, offset - NO_OFFSET), offset - floor);
  const topics = new Map<Uuid, number>();
  for (const place of places) {
    const known = topics.get(place.topicId);
    const flags = (place.isRevoked ? REVOKED : 0) | (place.before ? MOVED : 0);
    writer.uint32(((known ?? topics.size) << FLAG_BITS) | flags);
    if (known === undefined) {
      topics.set(place.topicId, topics.size);
      writer.string(place.topicId);
    }
    writer.uint32(place.partition);
    writeOffsets(place);
    if (place.before) writeOffsets(place.before);
  }
}

const writeNumber = (writer: protobuf.Writer, value: number) =>
  value < 2 ** 32 ? writer.uint32(value) : writer.uint64(value);

/** Throws a `KeelsonError`. */
export function parseCursor(text: string): ParsedCursor {
  const cursor = unseal('cursor', text, read);
  if (cursor) return cursor;
  const message = `${quote(text)} is not a cursor. Pass on the whole of one from Poll or Consume.`;
  throw new KeelsonError('INVALID_REQUEST', message);
}

function read(reader: protobuf.Reader): ParsedCursor {
  const [groupId, memberId, instanceId] = [reader.string(), reader.string(), reader.string()];
  // Lower epochs mean joining, leaving, or being nobody, whom a transaction does not fence.
  const epoch = within(reader.int32(), groupId ? JOIN_EPOCH + 1 : 0);
  const member = { memberId, instanceId: instanceId || undefined, epoch };
  const [serial, hasSought] = [reader.uint32(), reader.bool()];
  const readNumber = () => {
    let value = 0;
    for (let scale = 1; reader.pos < reader.len && scale < 2 ** 53; scale *= 128) {
      const byte = reader.buf[reader.pos++]!;
      value += (byte & 127) * scale;
      if (byte < 128) return within(value, 0);
    }
    throw new RangeError('A number does not end.');
  };
  const readOffsets = () => {
    const offset = readNumber() + NO_OFFSET;
    return { offset, floor: within(offset - readNumber(), SOUGHT) };
  };
  const topicIds: Uuid[] = [];
  const places: Place[] = [];
  while (reader.pos < reader.len) {
    const head = reader.uint32();
    const topicId = (topicIds[head >>> FLAG_BITS] ??= reader.string());
    const partition = within(reader.uint32(), 0, MAX_INT32);
    const { offset, floor } = readOffsets();
    const before = head & MOVED ? readOffsets() : undefined;
    places.push({ topicId, partition, offset, floor, isRevoked: (head & REVOKED) !== 0, before });
  }
  return { groupId, member, serial, hasSought, places };
}
