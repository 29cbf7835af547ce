/** The producer of the contract in ../peers/clients.ts. It runs in the folder that has KafkaJS. */
import { createRequire } from 'node:module';
import { join } from 'node:path';

const require = createRequire(join(process.cwd(), 'package.json'));
const { CompressionTypes, Kafka, logLevel, Partitioners } = require('kafkajs');

const [bootstrap, topic, codec] = process.argv.slice(2);
const compression = { none: CompressionTypes.None, gzip: CompressionTypes.GZIP }[codec];

const producer = new Kafka({ brokers: bootstrap.split(','), logLevel: logLevel.WARN }).producer({
  idempotent: true,
  maxInFlightRequests: 1,
  createPartitioner: Partitioners.DefaultPartitioner,
});
await producer.connect();

// KafkaJS remembers which brokers have answered a send, not which partitions. If a leader moves in
// the middle of a send to several partitions, it repeats or drops some. So each send has one key.
let unfinished = '';
for await (const piece of process.stdin.setEncoding('utf8')) {
  const lines = (unfinished + piece).split('\n');
  unfinished = lines.pop();
  const all = lines.map((line) => line.split('\t')).map(([key, value]) => ({ key, value }));
  for (const key of new Set(all.map((message) => message.key))) {
    const messages = all.filter((message) => message.key === key);
    await producer.send({ topic, compression, messages });
  }
}
await producer.disconnect();
