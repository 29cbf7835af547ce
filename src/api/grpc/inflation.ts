import { createUnzip } from 'node:zlib';
import { status, type ServerInterceptingCallInterface } from '@grpc/grpc-js';
import { GRPC_PREFIX_BYTES, type Arrival } from '../../platform/grpc-socket-server.ts';

type Decompress = (message: Buffer, encoding: string) => Buffer | Promise<Buffer>;

/**
 * Counts a call's messages as partly received from when they begin to swell until they are read.
 * grpc-js inflates every message at once, each to a thousand times its size, and has no hook for it.
 */
export function meterInflation(
  call: ServerInterceptingCallInterface,
  { hold }: Arrival,
  maxRequestBytes: number,
): void {
  const decompress = (Reflect.get(call, 'decompressMessage') as Decompress).bind(call);
  /** What each message that is not yet read was counted as. */
  const counted: number[] = [];
  let last: Promise<unknown> = Promise.resolve();

  async function inflate(message: Buffer, encoding: string): Promise<Buffer> {
    if (encoding !== 'gzip' && encoding !== 'deflate') {
      counted.push(0);
      return decompress(message, encoding);
    }
    const pieces: Buffer[] = [];
    let bytes = 0;
    try {
      for await (const piece of createUnzip().end(message.subarray(GRPC_PREFIX_BYTES))) {
        bytes += (piece as Buffer).length;
        if (!hold((piece as Buffer).length) || bytes > maxRequestBytes) break;
        pieces.push(piece as Buffer);
      }
    } catch {
      throw { code: status.INTERNAL, details: 'The message is not what its encoding says.' };
    }
    if (!hold(0) || bytes > maxRequestBytes) {
      throw { code: status.RESOURCE_EXHAUSTED, details: 'The message inflates too far.' };
    }
    counted.push(bytes);
    return Buffer.concat(pieces);
  }

  // What follows a refused message is never inflated.
  const inTurn: Decompress = (message, encoding) => {
    const inflated = last.then(() => inflate(message, encoding));
    // This outlives the message, so it must not resolve to it.
    last = inflated.then(
      () => {},
      () => new Promise(() => {}),
    );
    return inflated;
  };
  Reflect.set(call, 'decompressMessage', inTurn);

  const start = call.start.bind(call);
  call.start = (listener) =>
    start({
      onReceiveMetadata: (headers) => listener.onReceiveMetadata(headers),
      onReceiveHalfClose: () => listener.onReceiveHalfClose(),
      onCancel: () => listener.onCancel(),
      onReceiveMessage(message) {
        hold(-counted.shift()!);
        listener.onReceiveMessage(message);
      },
    });
}
