import {
  decodeResponse,
  encodeRequest,
  FRAME_SIZE_BYTES,
} from '../../src/api/kafka/codec/frames.ts';
import type { Api, Decoded, Draft } from '../../src/api/kafka/codec/schema.ts';
import { Produce } from '../../src/api/kafka/messages/data.ts';
import type { Broker } from '../systems/cluster.ts';
import { framing, openSocket } from './framed-socket.ts';
import { REQUEST_TIMEOUT_MS, type Protocol } from './protocol.ts';

/** The last that names topics, as the gRPC requests do. */
const PRODUCE_VERSION = 12;

/** Replies come in order, and brokers only echo this. */
const CORRELATION_ID = 1;

const frames = (receive: (frame: Buffer) => void) =>
  framing(
    FRAME_SIZE_BYTES,
    (bytes, at) => bytes.readUInt32BE(at),
    (frame) => receive(frame.subarray(FRAME_SIZE_BYTES)),
  );

export function expectNoError(reply: { errorCode: number; errorMessage?: string | null }): void {
  if (reply.errorCode === 0) return;
  throw new Error(`Kafka error ${reply.errorCode}. ${reply.errorMessage ?? ''}`.trim());
}

export const kafkaProtocol: Protocol = {
  encode(name, batches) {
    const partitionData = batches.map(({ partition, data }) => ({
      index: partition,
      records: [data],
    }));
    const topicData = [{ name, partitionData }];
    const request = { acks: -1, timeoutMs: REQUEST_TIMEOUT_MS, topicData };
    return Buffer.concat(encodeRequest(Produce, PRODUCE_VERSION, CORRELATION_ID, request));
  },

  connect(broker, listener) {
    const receive = frames((frame) => {
      const { responses } = decodeResponse(Produce, PRODUCE_VERSION, frame).response;
      responses[0]!.partitionResponses.forEach(expectNoError);
      listener.acknowledged();
    });
    return openSocket(broker.kafka, broker.tls, receive, (error) => listener.failed(error));
  },
};

/** One request, on a connection of its own. */
export function ask<Of extends Api>(
  broker: Broker,
  api: Of,
  version: number,
  request: Draft<Of['request']>,
): Promise<Decoded<Of['response']>> {
  return new Promise((resolve, reject) => {
    const receive = frames((frame) => {
      resolve(decodeResponse(api, version, Buffer.from(frame)).response);
      connection.close();
    });
    const connection = openSocket(broker.kafka, broker.tls, receive, reject);
    connection.send(Buffer.concat(encodeRequest(api, version, CORRELATION_ID, request)));
  });
}
