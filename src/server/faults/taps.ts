/** What a proxy learns from the bytes that pass it: who dialled, and which reply confirms a commit. */
import { createServer } from 'node:http2';
import { Duplex } from 'node:stream';
import { wire } from '#generated/internal';
import { decode } from '../../api/grpc/contract.ts';
import { decodeRequest, decodeResponse, peekRequestHeader } from '../../api/kafka/codec/frames.ts';
import { OffsetCommit } from '../../api/kafka/messages/offsets.ts';
import { EndTxn } from '../../api/kafka/messages/transactions.ts';
import { FrameSplitter } from '../../model/frame-splitter.ts';
import {
  END_STREAM,
  frameTypes,
  GrpcMessages,
  Http2Frames,
  PREFACE,
  type Frame,
} from './http2-frames.ts';

const MAX_KAFKA_FRAME_BYTES = 2 ** 31;
const EMPTY_SETTINGS = Buffer.of(0, 0, 0, 4, 0, 0, 0, 0, 0);
const UNARY_COMMITS = ['Commit', 'CommitTransaction', 'Transact'];

/** Its methods throw at bytes that are not its protocol. */
export interface Tap {
  /** Returns the id of the node that dialled, when it has just learnt that. */
  request(chunk: Buffer): number | undefined;
  /** Returns the name of a commit, if this chunk completes the reply that tells of its success. */
  reply?(chunk: Buffer): string | undefined;
  close?(): void;
}

/** Nodes all dial from loopback, and are told apart by their first message. */
export function peerTap(): Tap {
  let frames: Http2Frames | undefined = new Http2Frames('client');
  const messages = new GrpcMessages();
  return {
    request(chunk) {
      const data = frames?.push(chunk).filter(({ type }) => type === frameTypes.DATA) ?? [];
      const [first] = data.flatMap((frame) => [...messages.push(frame)]);
      if (!first) return undefined;
      frames = undefined;
      return wire.Envelope.decode(first).hello!.nodeId;
    },
  };
}

export function kafkaTap(): Tap {
  const requests = new FrameSplitter(MAX_KAFKA_FRAME_BYTES);
  const replies = new FrameSplitter(MAX_KAFKA_FRAME_BYTES);
  /** By correlation id. */
  const commits = new Map<number, { key: number; version: number }>();
  return {
    request(chunk) {
      requests.push(chunk);
      for (let frame; (frame = requests.next());) {
        const { key, version, correlationId } = peekRequestHeader(frame);
        const endsInCommit = key === EndTxn.key && decodeRequest(EndTxn, version, frame).committed;
        if (endsInCommit || key === OffsetCommit.key) commits.set(correlationId, { key, version });
      }
      return undefined;
    },
    reply(chunk) {
      let confirmed;
      replies.push(chunk);
      for (let frame; (frame = replies.next());) {
        const commit = commits.get(frame.readInt32BE());
        commits.delete(frame.readInt32BE());
        if (commit) confirmed ??= confirmedKafkaCommit(commit.key, commit.version, frame);
      }
      return confirmed;
    },
  };
}

function confirmedKafkaCommit(key: number, version: number, frame: Buffer): string | undefined {
  const outcomes =
    key === EndTxn.key
      ? [decodeResponse(EndTxn, version, frame).response]
      : decodeResponse(OffsetCommit, version, frame).response.topics.flatMap(
          ({ partitions }) => partitions,
        );
  if (!outcomes.some(({ errorCode }) => errorCode === 0)) return undefined;
  return (key === EndTxn.key ? EndTxn : OffsetCommit).name;
}

/** A `Consume` stream commits in some of its requests, and each response counts those handled. */
class ConsumeCall {
  readonly #requests = new GrpcMessages();
  readonly #responses = new GrpcMessages();
  #sent = 0;
  #unconfirmed: number[] = [];

  request(frame: Frame): void {
    for (const message of this.#requests.push(frame)) {
      this.#sent++;
      if (decode('Consume', 'request', message).commit) this.#unconfirmed.push(this.#sent);
    }
  }

  confirms(frame: Frame): boolean {
    const before = this.#unconfirmed.length;
    for (const message of this.#responses.push(frame)) {
      const { handledRequests } = decode('Consume', 'response', message);
      this.#unconfirmed = this.#unconfirmed.filter((number) => number > handledRequests);
    }
    return this.#unconfirmed.length < before;
  }
}

export function grpcTap(): Tap {
  const [requests, replies] = [new Http2Frames('client'), new Http2Frames('server')];
  /** By stream id. */
  const calls = new Map<number, string | ConsumeCall>();
  const headers = headerReader((streamId, method) => {
    if (method === 'Consume') calls.set(streamId, new ConsumeCall());
    else if (UNARY_COMMITS.includes(method)) calls.set(streamId, method);
  });
  /** Headers are decoded a moment after they pass, so the rest is looked at when replies come. */
  const unread: Frame[] = [];
  return {
    request(chunk) {
      for (const frame of requests.push(chunk)) {
        const { type } = frame;
        if (type === frameTypes.HEADERS || type === frameTypes.CONTINUATION)
          headers.push(frame.bytes);
        else if (type === frameTypes.DATA || type === frameTypes.RST_STREAM) unread.push(frame);
      }
      return undefined;
    },
    reply(chunk) {
      for (const frame of unread.splice(0)) {
        const call = calls.get(frame.streamId);
        if (frame.type === frameTypes.RST_STREAM) calls.delete(frame.streamId);
        else if (call instanceof ConsumeCall) call.request(frame);
      }
      let confirmed;
      for (const frame of replies.push(chunk)) {
        const { type, flags, streamId } = frame;
        const call = calls.get(streamId);
        // A call that fails has no message, only trailers.
        if (type === frameTypes.DATA && typeof call === 'string') confirmed = call;
        else if (type === frameTypes.DATA && call instanceof ConsumeCall && call.confirms(frame)) {
          confirmed = 'Consume';
        }
        const isLast = type === frameTypes.HEADERS && flags & END_STREAM;
        if (isLast || type === frameTypes.RST_STREAM) calls.delete(streamId);
      }
      return confirmed;
    },
    close: () => headers.destroy(),
  };
}

/** Headers are compressed against all earlier ones. A server that answers nobody decodes them. */
function headerReader(onCall: (streamId: number, method: string) => void): Duplex {
  const socket = new Duplex({ read() {}, write: (_chunk, _encoding, done) => done() });
  const server = createServer().on('stream', (stream, { ':path': path = '' }) => {
    onCall(stream.id!, path.slice(path.lastIndexOf('/') + 1));
    stream.on('error', () => {}).close();
  });
  server.emit('connection', socket);
  socket.push(Buffer.concat([PREFACE, EMPTY_SETTINGS]));
  return socket;
}
