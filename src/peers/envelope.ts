import protobuf from 'protobufjs/minimal.js';
import { wire } from '#generated/internal';

/** Field 2, `batches`, with the wire type for bytes. */
const BATCH_TAG = (2 << 3) | 2;

/** Below this, a copy costs less than a piece of its own. */
const MIN_PIECE_BYTES = 16 * 1024;

/** The encoded envelope, in pieces of which each large batch is one, as it is and uncopied. */
export function encodeEnvelope(
  batches: readonly Buffer[],
  messages: wire.Envelope.$Properties,
  expectedBytes: number,
): Buffer[] {
  const writer = protobuf.Writer.create();
  const gaps: { at: number; batch: Buffer }[] = [];
  let copiedBytes = expectedBytes;
  for (const { length } of batches) if (length >= MIN_PIECE_BYTES) copiedBytes -= length;
  // Left to itself the writer grows by doubling, and copies all that it holds each time.
  writer.buf = Buffer.allocUnsafe(copiedBytes);
  for (const batch of batches) {
    writer.uint32(BATCH_TAG);
    if (batch.length < MIN_PIECE_BYTES) writer.bytes(batch);
    else gaps.push({ at: writer.uint32(batch.length).pos, batch });
  }
  const copied = wire.Envelope.encode(messages, writer).finish(true) as Buffer;

  const pieces: Buffer[] = [];
  let from = 0;
  for (const { at, batch } of gaps) pieces.push(copied.subarray(from, (from = at)), batch);
  pieces.push(copied.subarray(from));
  return pieces;
}
