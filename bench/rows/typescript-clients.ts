/** Our client against KafkaJS and @platformatic/kafka, all on Keelson and in this process. */
import assert from 'node:assert/strict';
import { counted, remark } from '../../src/cli/output.ts';
import { contenders, type Contender } from '../clients/contenders.ts';
import { describeFigures } from '../table/metrics.ts';
import type { Cluster } from '../systems/cluster.ts';
import { Topic } from '../topic.ts';
import { backToBack } from '../waiting.ts';
import { grpcProtocol } from '../wire/grpc-protocol.ts';
import { rehearsed, type Figures, type Row } from './row.ts';

const PARTITIONS = 6;
const value = Buffer.alloc(100, 'abcdefghijklmnopqrstuvwxyz');

interface Shape {
  /** Each awaits one call before it makes the next. */
  readonly callers: number;
  readonly recordsPerCall: number;
}

async function measure(contender: Contender, cluster: Cluster, shape: Shape, seconds: number) {
  const topic = await new Topic(cluster, PARTITIONS).create();
  const producer = await contender.openProducer(cluster.brokers, topic.name);
  let sentCount = 0;
  const caller = (number: number) => {
    const messages = Array.from({ length: shape.recordsPerCall }, (_, index) => ({
      key: Buffer.from(`key-${number}-${index}`),
      value,
    }));
    return async () => {
      await producer.send(messages);
      sentCount += messages.length;
    };
  };
  const callers = Array.from({ length: shape.callers }, (_, number) => caller(number));
  // The first call makes the connections.
  await callers[0]!();
  const { seconds: produceSeconds } = await backToBack(callers, seconds);
  await producer.close();
  assert.equal(await topic.recordCount(), sentCount);

  let readCount = 0;
  let consumeSeconds = 0;
  const startMs = performance.now();
  await contender.consume(cluster.brokers, topic.name, `group-${topic.name}`, (read) => {
    assert.equal(read.length, value.length);
    if (++readCount < sentCount) return true;
    consumeSeconds = (performance.now() - startMs) / 1000;
    return false;
  });
  assert.equal(readCount, sentCount);
  await topic.delete();
  const megabytes = (sentCount * value.length) / 1e6;
  return { produce: megabytes / produceSeconds, consume: megabytes / consumeSeconds };
}

/** In the column of Kafka's protocol, each figure is the better of the two other clients'. */
function row(name: string, shape: Shape, hasBacklog: boolean): Row {
  async function run(cluster: Cluster, seconds: number): Promise<Figures> {
    const isOurs = cluster.protocol === grpcProtocol;
    const best = { produce: 0, consume: 0 };
    const toFigures = ({ produce, consume }: typeof best): Figures =>
      hasBacklog
        ? { 'produce MB/s': produce, 'consume MB/s': consume }
        : { 'records/s': (produce * 1e6) / value.length };
    for (const [client, contender] of Object.entries(contenders)) {
      if ((contender === contenders.keelson) !== isOurs) continue;
      const rates = await measure(contender, cluster, shape, seconds);
      remark(`${name}, ${client}: ${describeFigures(toFigures(rates))}`);
      best.produce = Math.max(best.produce, rates.produce);
      best.consume = Math.max(best.consume, rates.consume);
    }
    return toFigures(best);
  }

  const measured: Row = {
    name,
    description: `Keelson’s client against the faster of KafkaJS and @platformatic/kafka, all on Keelson, ${shape.callers} callers, ${counted(shape.recordsPerCall, 'keyed record')} of ${value.length} B a call${hasBacklog ? ', then a new group reads them' : ''}`,
    systems: ['keelson-grpc', 'keelson-kafka'],
    rivals: ['keelson-kafka'],
    run: ({ cluster, seconds }) => run(cluster, seconds),
  };
  return rehearsed(measured, hasBacklog ? 'produce MB/s' : 'records/s');
}

export const typescriptClientRows: readonly Row[] = [
  row('client-chatty', { callers: 96, recordsPerCall: 1 }, false),
  row('client-batched', { callers: 4, recordsPerCall: 1000 }, true),
];
