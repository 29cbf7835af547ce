/** State that a caller keeps for the node, as text. A checksum catches one that was cut or mistyped. */
import { crc32c } from '@node-rs/crc32';
import protobuf from 'protobufjs/minimal.js';

/** The first byte after the checksum. A new layout takes a new number. */
const kinds = { cursor: 1, producer: 2, transaction: 3 };

const CHECKSUM_BYTES = 4;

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
  const bytes = Buffer.from(text, 'base64url');
  const body = bytes.subarray(CHECKSUM_BYTES);
  if (body[0] !== kinds[kind] || bytes.readUInt32BE() !== crc32c(body)) return undefined;
  try {
    return read(protobuf.Reader.create(body.subarray(1)));
  } catch {
    return undefined;
  }
}
