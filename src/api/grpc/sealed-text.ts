/**
 * State that a caller keeps for the node, as text. A checksum catches one that was cut or mistyped.
 * Anyone can make one, so what is read from it is checked like any other input.
 */
import { crc32c } from '@node-rs/crc32';
import protobuf from 'protobufjs/minimal.js';

/** The first byte after the checksum. A new layout takes a new number. */
const kinds = { cursor: 1, producer: 2, transaction: 3 };

const CHECKSUM_BYTES = 4;

/** As much as `Poll` takes. A call with records may be far larger, and four bytes make an object. */
const MAX_TEXT_LENGTH = 1024 * 1024;

export const MAX_INT32 = 2 ** 31 - 1;

/** For `unseal`'s `read`: throws unless the value is a whole number in the range. */
export function within(value: number, min: number, max = Number.MAX_SAFE_INTEGER): number {
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  throw new RangeError(`${value} is out of range.`);
}

export function seal(kind: keyof typeof kinds, write: (writer: protobuf.Writer) => void): string {
  const writer = protobuf.Writer.create().fixed32(0).uint32(kinds[kind]);
  write(writer);
  const bytes = writer.finish() as Buffer;
  bytes.writeUInt32BE(crc32c(bytes.subarray(CHECKSUM_BYTES)));
  return bytes.toString('base64url');
}

/** Undefined if the text is not of that kind, or `read` throws. */
export function unseal<Value>(
  kind: keyof typeof kinds,
  text: string,
  read: (reader: protobuf.Reader) => Value,
): Value | undefined {
  if (text.length > MAX_TEXT_LENGTH) return undefined;
  const bytes = Buffer.from(text, 'base64url');
  const body = bytes.subarray(CHECKSUM_BYTES);
  if (body[0] !== kinds[kind] || bytes.readUInt32BE() !== crc32c(body)) return undefined;
  try {
    return read(protobuf.Reader.create(body.subarray(1)));
  } catch {
    return undefined;
  }
}
