/** `Consume` streams on a bare stub. */
import {
  decode,
  encode,
  pathOf,
  wire,
  type Received,
  type Sent,
} from '../../src/api/grpc/contract.ts';
import { dialGrpc } from '../../src/platform/grpc-connection.ts';
import type { Broker } from '../systems/cluster.ts';
import {
  RESPONSE_BYTES,
  type Consumers,
  type MemberListener,
  type ReadListener,
} from './consumers.ts';

type Request = Sent<'Consume', 'request'>;

let joinedCount = 0;

function consume(
  broker: Broker,
  first: Request,
  listener: ReadListener & Partial<MemberListener>,
): () => void {
  const connection = dialGrpc(broker.grpc!, RESPONSE_BYTES);
  const call = connection.client.makeBidiStreamRequest(
    pathOf('Consume'),
    (request: Request) => encode('Consume', 'request', request),
    (bytes) => decode('Consume', 'response', bytes),
  );
  let isClosed = false;
  let owedBytes = 0;
  call.on('error', (error) => isClosed || listener.failed(error));
  call.on('data', ({ partitions, assignment, errors, cursor }: Received<'Consume', 'response'>) => {
    if (isClosed) return;
    if (errors.length > 0) return listener.failed(new Error(JSON.stringify(errors[0])));
    if (assignment) listener.assigned?.(assignment.partitions!.map(({ partition }) => partition!));
    if (assignment?.revoked!.length) call.write({ release: cursor });
    for (const { partition, batches } of partitions) {
      for (const batch of batches!) {
        owedBytes += batch.length;
        listener.batch(partition!, batch as Buffer);
      }
    }
    if (owedBytes < RESPONSE_BYTES / 4) return;
    call.write({ creditBytes: owedBytes });
    owedBytes = 0;
  });
  call.write({ ...first, creditBytes: RESPONSE_BYTES });
  return () => {
    isClosed = true;
    // A member leaves by closing its side, so the connection has to outlast the call.
    call.on('status', connection.close).end();
  };
}

export const grpcConsumers: Consumers = {
  read(topic, listener) {
    const position = wire.Position.POSITION_START;
    const closers = [...new Set(topic.leaders)].map((leader) => {
      const seek = topic
        .ledBy(leader)
        .map((partition) => ({ topic: topic.name, partition, position }));
      return consume(leader, { subscription: { encoded: true }, seek }, listener);
    });
    return () => closers.forEach((close) => close());
  },

  join({ name, cluster: { brokers } }, listener) {
    const subscription = { group: name, topics: [name], assignor: 'uniform', encoded: true };
    return consume(brokers[joinedCount++ % brokers.length]!, { subscription }, listener);
  },
};
