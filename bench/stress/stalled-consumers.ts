/** Hundreds of consumers ask for a backlog and read none of it, while others write and read. */
import { connect as connectHttp2 } from 'node:http2';
import { connect } from 'node:net';
import { encode, pathOf } from '../../src/api/grpc/contract.ts';
import { encodeRequest } from '../../src/api/kafka/codec/frames.ts';
import { Fetch } from '../../src/api/kafka/messages/data.ts';
import { recordCountOf } from '../../src/model/batch-header.ts';
import { underLoad } from '../load.ts';
import { shapes } from '../rows/pre-encoded.ts';
import type { Broker } from '../systems/cluster.ts';
import { Topic } from '../topic.ts';
import { timed } from '../waiting.ts';
import { RESPONSE_BYTES } from '../wire/consumers.ts';
import { OpenLoad } from './open-load.ts';
import { countLogged, withSteadyCluster, type Trial } from './row.ts';

/** For each node and protocol. */
const STALLED_COUNT = 200;
const BACKLOG_RECORDS = 200_000;
const STALL_SECONDS = 10;
const WRITES_PER_SECOND = 1000;

const ignore = () => {};

/** Each gives the function that ends its consumers. */
function stallOverKafka(topic: Topic, leader: Broker): () => void {
  const [host, port] = leader.kafka.split(':');
  const partitions = topic
    .ledBy(leader)
    .map((partition) => ({ partition, fetchOffset: 0, partitionMaxBytes: RESPONSE_BYTES }));
  const request = { maxWaitMs: 0, minBytes: 0, topics: [{ topic: topic.name, partitions }] };
  // The kernel takes the first replies, so one fetch would not do.
  const fetches = Buffer.concat(
    Array.from({ length: 64 }, () => encodeRequest(Fetch, 12, 0, request)).flat(),
  );
  const sockets = Array.from({ length: STALLED_COUNT }, () => connect(Number(port), host));
  for (const socket of sockets) socket.on('error', ignore).pause().write(fetches);
  return () => sockets.forEach((socket) => socket.destroy());
}

function stallOverGrpc(topic: Topic, leader: Broker): () => void {
  const partition = topic.ledBy(leader)[0]!;
  const request = encode('Read', 'request', { topic: topic.name, partition, encoded: true });
  const prefix = Buffer.alloc(5);
  prefix.writeUInt32BE(request.length, 1);
  const headers = {
    ':method': 'POST',
    ':path': pathOf('Read'),
    'content-type': 'application/grpc',
  };
  const session = connectHttp2(`http://${leader.grpc}`).on('error', ignore);
  for (let count = 0; count < STALLED_COUNT; count++) {
    session
      .request(headers)
      .on('error', ignore)
      .end(Buffer.concat([prefix, request]));
  }
  return () => session.destroy();
}

/** In MB a second. */
async function readAll(topic: Topic, recordCount: number): Promise<string> {
  let [left, stop] = [recordCount, ignore];
  const read = () =>
    new Promise<void>((resolve, failed) => {
      const batch = (_: number, bytes: Buffer) => (left -= recordCountOf(bytes)) === 0 && resolve();
      stop = topic.cluster.consumers.read(topic, { batch, failed });
    });
  const seconds = await timed(read).finally(() => stop());
  return ((recordCount * shapes.bulk.recordBytes) / 1e6 / seconds).toFixed(0);
}

export function stalledConsumers(trial: Trial): Promise<void> {
  return withSteadyCluster(trial, {}, async (cluster) => {
    const backlog = await new Topic(cluster, shapes.bulk.partitions).create();
    await underLoad(backlog, shapes.bulk, async (load) => {
      while (load.recordCount() < BACKLOG_RECORDS) await load.run(0.1);
    });
    const recordCount = (await backlog.endOffsets()).reduce((sum, offset) => sum + offset);
    const alone = await readAll(backlog, recordCount);

    const topic = await new Topic(cluster, shapes.chatty.partitions).create();
    using load = new OpenLoad(topic, shapes.chatty);
    const ends = cluster.brokers.flatMap((leader) =>
      [stallOverKafka, stallOverGrpc].map((stall) => stall(backlog, leader)),
    );
    try {
      const write = (seconds: number) => load.offer(WRITES_PER_SECOND, (past) => past > seconds);
      const [onset, writes] = [await write(STALL_SECONDS), await write(2)];
      const beside = await readAll(backlog, recordCount);
      await load.check();
      trial.say(`Another reader took the backlog at ${beside} MB/s, and alone at ${alone}`);
      trial.say(`While the consumers arrived, writes had a p99 of ${onset.p99Ms.toFixed(0)} ms`);
      trial.claim(countLogged(cluster, 'reader.stalled') > 0, 'stalled consumers were cut off');
      trial.claim(
        writes.medianMs < 50,
        `writes went on: median ${writes.medianMs.toFixed(1)} ms, p99 ${writes.p99Ms.toFixed(0)}`,
      );
    } finally {
      for (const end of ends) end();
    }
  });
}
