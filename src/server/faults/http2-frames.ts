/** Just enough of HTTP/2 (RFC 9113) to follow a connection from outside. */
import { FrameSplitter } from '../../model/frame-splitter.ts';

export const PREFACE = Buffer.from('PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n');
export const frameTypes = { DATA: 0, HEADERS: 1, RST_STREAM: 3, CONTINUATION: 9 } as const;
export const END_STREAM = 0x1;

const PADDED = 0x8;
const HEADER_BYTES = 9;
const GRPC_PREFIX_BYTES = 5;
const MAX_MESSAGE_BYTES = 128 * 1024 * 1024;

export interface Frame {
  readonly type: number;
  readonly flags: number;
  readonly streamId: number;
  /** With its header. */
  readonly bytes: Buffer;
}

/** Cuts one direction of a connection into frames. */
export class Http2Frames {
  #rest: Buffer = Buffer.alloc(0);
  #skippedBytes: number;

  constructor(sender: 'client' | 'server') {
    this.#skippedBytes = sender === 'client' ? PREFACE.length : 0;
  }

  /** The frames that this chunk completes. */
  push(chunk: Buffer): Frame[] {
    let rest = Buffer.concat([this.#rest, chunk.subarray(this.#skippedBytes)]);
    this.#skippedBytes = Math.max(0, this.#skippedBytes - chunk.length);
    const frames = [];
    while (rest.length >= HEADER_BYTES && rest.length >= HEADER_BYTES + rest.readUIntBE(0, 3)) {
      const bytes = rest.subarray(0, HEADER_BYTES + rest.readUIntBE(0, 3));
      const streamId = bytes.readUInt32BE(5) & 0x7fff_ffff;
      frames.push({ type: bytes[3]!, flags: bytes[4]!, streamId, bytes });
      rest = rest.subarray(bytes.length);
    }
    this.#rest = rest;
    return frames;
  }
}

/** Joins the DATA frames of one direction of a gRPC call into its messages. */
export class GrpcMessages {
  readonly #messages = new FrameSplitter(MAX_MESSAGE_BYTES, GRPC_PREFIX_BYTES);

  /** The messages that this frame completes. */
  *push({ flags, bytes }: Frame): Iterable<Buffer> {
    const payload = bytes.subarray(HEADER_BYTES);
    this.#messages.push(
      flags & PADDED ? payload.subarray(1, payload.length - payload[0]!) : payload,
    );
    for (let message; (message = this.#messages.next());) yield message;
  }
}
