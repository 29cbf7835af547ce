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

// KafkaJS gathers no batches of its own, so each piece of input is one request.
let unfinished = '';
for await (const piece of process.stdin.setEncoding('utf8')) {
  const lines = (unfinished + piece).split('\n');
  unfinished = lines.pop();
  const messages = lines.map((line) => line.split('\t')).map(([key, value]) => ({ key, value }));
  await producer.send({ topic, compression, messages });
}
await producer.disconnect();
