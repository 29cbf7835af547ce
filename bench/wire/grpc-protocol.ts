/**
 * One `ProduceStream` call per connection. It writes HTTP/2's frames itself (RFC 9113), so that a
 * request costs the sender one socket write, as over Kafka's protocol, and the brokers get the rest
 * of the machine.
 */
import { decode, encode, pathOf } from '../../src/api/grpc/contract.ts';
import { framing, openSocket } from './framed-socket.ts';
import { REQUEST_TIMEOUT_MS, type Protocol } from './protocol.ts';

const frameType = { data: 0, headers: 1, reset: 3, settings: 4, ping: 6, goAway: 7, window: 8 };
const flag = { ack: 1, endStream: 1, endHeaders: 4 };

const FRAME_HEADER_BYTES = 9;
const MAX_FRAME_BYTES = 16_384;
const MESSAGE_HEADER_BYTES = 5;
const INITIAL_WINDOW_SETTING = 4;
const FIRST_WINDOW_BYTES = 65_535;
/** Never topped up: a round's replies come to far less. */
const RECEIVE_WINDOW_BYTES = 2 ** 31 - 1;
const CONNECTION = 0;
const STREAM = 1;

function bigEndian(value: number, byteCount: number): Buffer {
  const bytes = Buffer.alloc(byteCount);
  bytes.writeUIntBE(value, 0, byteCount);
  return bytes;
}

function frameOf(type: number, flags: number, stream: number, ...pieces: Buffer[]): Buffer {
  const body = Buffer.concat(pieces);
  const header = [bigEndian(body.length, 3), Buffer.of(type, flags), bigEndian(stream, 4)];
  return Buffer.concat([...header, body]);
}

function opening(authority: string): Buffer {
  const text = (value: string) => [Buffer.of(value.length), Buffer.from(value)];
  // HPACK's literals without indexing.
  const headers = Object.entries({
    ':method': 'POST',
    ':scheme': 'http',
    ':path': pathOf('ProduceStream'),
    ':authority': authority,
    'content-type': 'application/grpc',
    te: 'trailers',
  }).flatMap(([name, value]) => [Buffer.of(0), ...text(name), ...text(value)]);
  const setting = [bigEndian(INITIAL_WINDOW_SETTING, 2), bigEndian(RECEIVE_WINDOW_BYTES, 4)];
  const increment = bigEndian(RECEIVE_WINDOW_BYTES - FIRST_WINDOW_BYTES, 4);
  return Buffer.concat([
    Buffer.from('PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n'),
    frameOf(frameType.settings, 0, CONNECTION, ...setting),
    frameOf(frameType.window, 0, CONNECTION, increment),
    frameOf(frameType.headers, flag.endHeaders, STREAM, ...headers),
  ]);
}

/** What counts against the windows: all but the frame headers. */
const payloadBytesOf = ({ length }: Buffer) =>
  length - FRAME_HEADER_BYTES * Math.ceil(length / (FRAME_HEADER_BYTES + MAX_FRAME_BYTES));

export const grpcProtocol: Protocol = {
  encode(topic, batches) {
    const request = { topic, batches: [...batches], timeoutMs: REQUEST_TIMEOUT_MS };
    const body = encode('ProduceStream', 'request', request);
    const message = Buffer.concat([bigEndian(body.length, MESSAGE_HEADER_BYTES), body]);
    const frames = [];
    for (let at = 0; at < message.length; at += MAX_FRAME_BYTES) {
      frames.push(frameOf(frameType.data, 0, STREAM, message.subarray(at, at + MAX_FRAME_BYTES)));
    }
    return Buffer.concat(frames);
  },

  connect({ grpc, tls }, listener) {
    const unsent: Buffer[] = [];
    let sentBytes = 0;
    let connectionLimit = FIRST_WINDOW_BYTES;
    let streamWindow = FIRST_WINDOW_BYTES;
    let streamIncrements = 0;

    function sendWithinWindows(): void {
      const limit = Math.min(connectionLimit, streamWindow + streamIncrements);
      while (unsent[0] && sentBytes + payloadBytesOf(unsent[0]) <= limit) {
        sentBytes += payloadBytesOf(unsent[0]);
        socket.send(unsent.shift()!);
      }
    }

    function receiveMessage(message: Buffer): void {
      const reply = decode('ProduceStream', 'response', message.subarray(MESSAGE_HEADER_BYTES));
      if (reply.failedCount > 0) {
        const error = reply.error ?? reply.results.find((result) => result.error)?.error;
        throw new Error(`${error?.code}. ${error?.message}`);
      }
      listener.acknowledged();
    }
    const receiveData = framing(
      MESSAGE_HEADER_BYTES,
      (bytes, at) => bytes.readUInt32BE(at + 1),
      receiveMessage,
    );

    function receiveFrame(frame: Buffer): void {
      const [type, flags] = [frame[3]!, frame[4]!];
      const body = frame.subarray(FRAME_HEADER_BYTES);
      if (type === frameType.data) return receiveData(body);
      const isTrailer = type === frameType.headers && flags & flag.endStream;
      if (isTrailer || type === frameType.reset || type === frameType.goAway) {
        throw new Error(`${grpc} ended the call, with a frame of type ${type}.`);
      }
      if (type === frameType.window) {
        if (frame.readUInt32BE(5) === CONNECTION) connectionLimit += body.readUInt32BE();
        else streamIncrements += body.readUInt32BE();
      } else if (type === frameType.settings && !(flags & flag.ack)) {
        for (let at = 0; at < body.length; at += 6) {
          if (body.readUInt16BE(at) !== INITIAL_WINDOW_SETTING) continue;
          streamWindow = body.readUInt32BE(at + 2);
        }
        socket.send(frameOf(type, flag.ack, CONNECTION));
      } else if (type === frameType.ping) {
        socket.send(frameOf(type, flag.ack, CONNECTION, body));
      }
      sendWithinWindows();
    }

    const receive = framing(
      FRAME_HEADER_BYTES,
      (bytes, at) => bytes.readUIntBE(at, 3),
      receiveFrame,
    );
    const socket = openSocket(grpc!, tls, receive, (error) => listener.failed(error));
    socket.send(opening(grpc!));
    return {
      send(request) {
        unsent.push(request);
        sendWithinWindows();
      },
      close: () => socket.close(),
    };
  },
};
